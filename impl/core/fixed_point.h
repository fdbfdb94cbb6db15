/* Sums that do not depend on the order of their terms, for both back ends.
 *
 * One pass finds the greatest exponent among each sum's terms, which is its scale. A second cuts
 * every term into digits of 52 bits from there down, and adds each digit as an integer. An f32 has
 * one digit, so a sum of 2^26 terms is off by at most 2^-26 of the greatest. An f64 has two. */
#ifndef SEGOPS_IMPL_CORE_FIXED_POINT_H
#define SEGOPS_IMPL_CORE_FIXED_POINT_H

#include "scope.h"

#include <math.h>
#include <string.h>

#define SEGOPS_IMPL_DIGITS(number_bytes) ((number_bytes) > 4 ? 2 : 1)

/* A scale is 0 for no terms, and else an f64's biased exponent, from 1, or one of these. */
enum { segops_impl_minus_infinity = 2047, segops_impl_plus_infinity, segops_impl_not_a_number };

/* In scratch memory, with a scale for each scalar of the results. The sum of a digit is
 * wraps * 2^64 + digits. Few sums ever wrap, so a pass touches only 8 bytes of each. */
typedef struct segops_impl_fixed_sums {
    int64_t *digits;
    int32_t *wraps;
    uint32_t *scales;
} segops_impl_fixed_sums;

SEGOPS_IMPL_FN uint32_t segops_impl_scale_of(double term) {
    uint64_t bits;
    memcpy(&bits, &term, sizeof bits);
    const uint32_t exponent = (uint32_t)(bits >> 52) & 2047;
    return term != term    ? (uint32_t)segops_impl_not_a_number
           : exponent == 0 ? 1
                           : exponent + (term == (double)INFINITY);
}

SEGOPS_IMPL_FN double segops_impl_two_to(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Beside +infinity, a digit counts the terms that are -infinity. */
SEGOPS_IMPL_FN int64_t segops_impl_digit_of(double term, uint32_t scale, int digit) {
    if (scale >= segops_impl_minus_infinity)
        return term == -(double)INFINITY;
    const int shift = 1023 + 52 - (int)scale; /* which one power of two may not reach */
    const double scaled =
        term * segops_impl_two_to(shift / 2) * segops_impl_two_to(shift - shift / 2);
    return (int64_t)(digit == 0 ? scaled : (scaled - trunc(scaled)) * 4503599627370496.0);
}

/* What wraps gains when `term` is added to `old`. */
SEGOPS_IMPL_FN int32_t segops_impl_wrap_of(int64_t old, int64_t term) {
    const int64_t sum = (int64_t)((uint64_t)old + (uint64_t)term);
    return ((old ^ sum) & (term ^ sum)) >= 0 ? 0 : term < 0 ? -1 : 1;
}

/* Sum number `at`, which has so many digits, in units of its first. */
SEGOPS_IMPL_FN double segops_impl_digits_value(segops_impl_fixed_sums table, int64_t at,
                                               int digits) {
    double value = 0;
    for (int64_t k = (at + 1) * digits; k-- > at * digits;)
        value = value / 4503599627370496.0 +
                (table.wraps[k] * 18446744073709551616.0 + (double)table.digits[k]);
    return value;
}

/* The same at its scale. */
SEGOPS_IMPL_FN double segops_impl_from_fixed(segops_impl_fixed_sums table, int64_t at, int digits) {
    const uint32_t scale = table.scales[at];
    const double value = segops_impl_digits_value(table, at, digits);
    if (scale < segops_impl_minus_infinity)
        return ldexp(value, (int)scale - 1023 - 52);
    if (scale == segops_impl_minus_infinity)
        return -(double)INFINITY;
    return scale == segops_impl_plus_infinity && value == 0 ? (double)INFINITY : (double)NAN;
}

/* A column of element i, which unsorted ids put in segment s. */
SEGOPS_IMPL_FN segops_impl_cell segops_impl_unsorted_cell(const segops_impl_layout *seg, int64_t s,
                                                          int64_t i, int64_t column) {
    return segops_impl_in_head(segops_impl_placed(seg, segops_impl_element(s, i + 1, i), column),
                               segops_impl_head_of(seg, column), seg->heads);
}

#endif
