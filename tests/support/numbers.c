#include "numbers.h"
#include "shapes.h"

#include <math.h>

static int fraction_bits(scalar_kind kind) { return kind == kind_f16 ? 10 : 7; }
static int bias(scalar_kind kind) { return kind == kind_f16 ? 15 : 127; }

static number decode_half(scalar_kind kind, uint16_t bits) {
    const int one = 1 << fraction_bits(kind);
    const int exponent = (bits & 0x7fff) / one;
    const int fraction = bits % one;
    double size = fraction == 0 ? INFINITY : NAN;
    if (exponent <= 2 * bias(kind))
        size = ldexp(exponent > 0 ? one + fraction : 2 * fraction,
                     exponent - bias(kind) - fraction_bits(kind));
    return bits & 0x8000 ? -size : size;
}

static uint16_t encode_half(scalar_kind kind, double value) {
    const int infinity = (2 * bias(kind) + 1) << fraction_bits(kind);
    int bits = isnan(value) ? 0x7fff : infinity;
    if (isfinite(value)) {
        const int exponent = ilogb(fmax(fabs(value), ldexp(1, 1 - bias(kind))));
        const int steps = (int)nearbyint(ldexp(fabs(value), fraction_bits(kind) - exponent));
        bits = ((exponent + bias(kind) - 1) << fraction_bits(kind)) + steps;
        bits = bits < infinity ? bits : infinity;
    }
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

/* e4m3 has no infinity. */
static number decode_fp8(scalar_kind kind, uint8_t bits) {
    const int fraction = bits % 8, exponent = bits / 8 % 16;
    const double size =
        bits % 128 == 127 ? NAN : ldexp(exponent > 0 ? 8 + fraction : 2 * fraction, exponent - 10);
    return kind == kind_e5m2 ? decode_half(kind_f16, (uint16_t)(bits << 8))
           : bits >= 128     ? -size
                             : size;
}

/* The first code that is not smaller, which may be NaN. */
static uint8_t encode_fp8(scalar_kind kind, number value) {
    uint8_t bits = 0;
    for (int step = 64; step > 0; step /= 2)
        if (isnan(value) || decode_fp8(kind, (uint8_t)(bits + step - 1)) < fabsl(value))
            bits = (uint8_t)(bits + step);
    return signbit(value) ? bits | 0x80 : bits;
}

number read_number(scalar_kind kind, const void *array, int64_t i) {
    switch (kind) {
    case kind_f32:
        return ((const float *)array)[i];
    case kind_f64:
        return ((const double *)array)[i];
    case kind_i32:
        return ((const int32_t *)array)[i];
    case kind_i64:
        return (number)((const int64_t *)array)[i];
    case kind_e4m3:
    case kind_e5m2:
        return decode_fp8(kind, ((const uint8_t *)array)[i]);
    default:
        return decode_half(kind, ((const uint16_t *)array)[i]);
    }
}

void write_number(scalar_kind kind, void *array, int64_t i, number value) {
    switch (kind) {
    case kind_f32:
        ((float *)array)[i] = (float)value;
        break;
    case kind_f64:
        ((double *)array)[i] = (double)value;
        break;
    case kind_i32:
        ((int32_t *)array)[i] = (int32_t)value;
        break;
    case kind_i64:
        ((int64_t *)array)[i] = (int64_t)value;
        break;
    case kind_e4m3:
    case kind_e5m2:
        ((uint8_t *)array)[i] = encode_fp8(kind, value);
        break;
    default:
        ((uint16_t *)array)[i] = encode_half(kind, (double)value);
    }
}

void fill_random(scalar_kind kind, void *array, int64_t count, uint64_t *seed) {
    for (int64_t i = 0; i < count; ++i) {
        const uint64_t bits = next_random(seed);
        const double size = 0.25 + 1.75 * (double)(int64_t)(bits >> 11) / 0x1p53;
        if (kind == kind_u8)
            ((uint8_t *)array)[i] = (uint8_t)bits;
        else if (kind == kind_i32)
            ((uint32_t *)array)[i] = (uint32_t)bits;
        else if (kind == kind_i64)
            ((uint64_t *)array)[i] = bits;
        else
            write_number(kind, array, i, bits & 1 ? size : -size);
    }
}

static number rounded(scalar_kind kind, number value) {
    switch (kind) {
    case kind_f32:
        return (float)value;
    case kind_f64:
        return (double)value;
    default:
        return decode_half(kind, encode_half(kind, (double)value));
    }
}

bool is_close(scalar_kind kind, number got, number want, number scale) {
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got);
    if (got == want || is_integer(kind) || isinf(want))
        return got == want;
    const number error = scale * (kind == kind_f64 ? 2e-14L : 1e-5L);
    return rounded(kind, want - error) <= got && got <= rounded(kind, want + error);
}
