/* Sums that do not depend on the order of their terms, for both back ends.
 *
 * One pass finds the greatest exponent among each sum's terms. A second cuts every term off a fixed
 * number of bits below that, and adds them as 128-bit integers. So each sum has its own scale. */
#ifndef SEGOPS_IMPL_CORE_FIXED_POINT_H
#define SEGOPS_IMPL_CORE_FIXED_POINT_H

#include "scope.h"

#include <math.h>
#include <string.h>

/* Beside an infinity, `low` counts the positive ones and `high` the negative. */
typedef struct segops_impl_fixed {
    uint64_t low, high;
} segops_impl_fixed;

/* A scale is 0 for no terms, and else an f64's biased exponent, from 1, or one of these. */
enum { segops_impl_infinite_scale = 2047, segops_impl_nan_scale = 2048 };

/* In scratch memory: a sum and a scale for each scalar of the results, and each segment's length.
 */
typedef struct segops_impl_fixed_sums {
    segops_impl_fixed *sums;
    int64_t *lengths;
    uint32_t *scales;
} segops_impl_fixed_sums;

/* The bits kept below the greatest term's first. With 52, an f32 sum of 2^26 terms is off by 2^-26
 * of that term. With 88, SEGOPS_MAX_SIZE terms still fit. */
SEGOPS_IMPL_FN int segops_impl_kept_bits(size_t number_bytes) { return number_bytes < 8 ? 52 : 88; }

SEGOPS_IMPL_FN uint64_t segops_impl_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SEGOPS_IMPL_FN uint32_t segops_impl_scale_of(double term) {
    const uint32_t exponent = (uint32_t)(segops_impl_double_bits(term) >> 52) & 2047;
    return exponent == 0 ? 1 : exponent + (term != term);
}

SEGOPS_IMPL_FN segops_impl_fixed segops_impl_negated(segops_impl_fixed value) {
    const segops_impl_fixed negated = {0 - value.low, ~value.high + (value.low == 0)};
    return negated;
}

SEGOPS_IMPL_FN segops_impl_fixed segops_impl_to_fixed(double term, uint32_t scale, int kept) {
    const uint64_t bits = segops_impl_double_bits(term), one = (uint64_t)1 << 52;
    const uint64_t digits = (bits & (one - 1)) | (bits << 1 >> 53 != 0 ? one : 0);
    const int shift = kept - 52 - (int)(scale - segops_impl_scale_of(term));
    segops_impl_fixed size = {0, 0};
    if (scale >= segops_impl_infinite_scale) {
        size.low = term == (double)INFINITY;
        size.high = term == -(double)INFINITY;
        return size;
    }
    size.low = shift > 0 ? digits << shift : shift > -64 ? digits >> -shift : 0;
    size.high = shift > 0 ? digits >> (64 - shift) : 0;
    return term < 0 ? segops_impl_negated(size) : size;
}

SEGOPS_IMPL_FN double segops_impl_from_fixed(segops_impl_fixed sum, uint32_t scale, int kept) {
    if (scale == segops_impl_infinite_scale && (sum.low == 0 || sum.high == 0))
        return sum.high == 0 ? (double)INFINITY : -(double)INFINITY;
    if (scale >= segops_impl_infinite_scale)
        return (double)NAN;
    const bool is_negative = sum.high >> 63 != 0;
    const segops_impl_fixed size = is_negative ? segops_impl_negated(sum) : sum;
    const double value = ldexp((double)size.high * 18446744073709551616.0 + (double)size.low,
                               (int)scale - 1023 - kept);
    return is_negative ? -value : value;
}

/* A column of element i, which unsorted ids put in segment s. */
SEGOPS_IMPL_FN segops_impl_cell segops_impl_unsorted_cell(const segops_impl_layout *seg, int64_t s,
                                                          int64_t i, int64_t column) {
    return segops_impl_in_head(segops_impl_placed(seg, segops_impl_element(s, i + 1, i), column),
                               segops_impl_head_of(seg, column), seg->heads);
}

#endif
