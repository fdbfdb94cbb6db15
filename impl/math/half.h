/* Conversions between float and the 16-bit and 8-bit types, with no CUDA header. */
#ifndef SEGOPS_IMPL_MATH_HALF_H
#define SEGOPS_IMPL_MATH_HALF_H

#include <string.h>

SEGOPS_IMPL_FN uint32_t segops_impl_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SEGOPS_IMPL_FN float segops_impl_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* bits / 2^shift to the nearest integer, ties to even. */
SEGOPS_IMPL_FN uint32_t segops_impl_round_shift(uint32_t bits, uint32_t shift) {
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

SEGOPS_IMPL_FN float segops_f16_to_f32(segops_f16 value) {
#ifdef __CUDA_ARCH__
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
    return result;
#else
    const uint32_t sign = (value.bits & 0x8000U) << 16;
    const uint32_t size = value.bits & 0x7fffU;
    if (size < 0x400) /* subnormal: a multiple of 2^-24 */
        return segops_impl_bits_float(sign | segops_impl_float_bits((float)size / 16777216.0F));
    const uint32_t rebias = size < 0x7c00 ? 127 - 15 : 255 - 31;
    return segops_impl_bits_float(sign | ((size << 13) + (rebias << 23)));
#endif
}

SEGOPS_IMPL_FN segops_f16 segops_f32_to_f16(float value) {
    segops_f16 result;
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
#else
    const uint32_t bits = segops_impl_float_bits(value);
    const uint32_t size = bits & 0x7fffffffU;
    const uint32_t exponent = size >> 23;
    uint32_t narrow = 0;
    if (size > 0x7f800000U)
        narrow = 0x7e00;
    else if (exponent > 127 + 15)
        narrow = 0x7c00;
    else if (exponent >= 127 - 14) /* a carry out of the fraction lands in the exponent */
        narrow = segops_impl_round_shift(size - ((127U - 15) << 23), 13);
    else if (exponent >= 127 - 25)
        narrow = segops_impl_round_shift((size & 0x7fffffU) | 0x800000U, 126 - exponent);
    result.bits = (uint16_t)(((bits >> 16) & 0x8000U) | narrow);
#endif
    return result;
}

SEGOPS_IMPL_FN float segops_bf16_to_f32(segops_bf16 value) {
    return segops_impl_bits_float((uint32_t)value.bits << 16);
}

SEGOPS_IMPL_FN segops_bf16 segops_f32_to_bf16(float value) {
    segops_bf16 result;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
#else
    const uint32_t bits = segops_impl_float_bits(value);
    const int is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    result.bits = (uint16_t)(is_nan ? (bits >> 16) | 0x40 : segops_impl_round_shift(bits, 16));
#endif
    return result;
}

SEGOPS_IMPL_FN float segops_impl_e5m2_to_f32(segops_e5m2 value) {
    const segops_f16 widened = {(uint16_t)(value.bits << 8)};
    return segops_f16_to_f32(widened);
}

/* An f16 with the same fields is 2^8 times too small. Only all ones is NaN. */
SEGOPS_IMPL_FN float segops_impl_e4m3_to_f32(segops_e4m3 value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    uint32_t halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"((uint16_t)value.bits));
    return segops_f16_to_f32({(uint16_t)halves});
#else
    const uint32_t size = value.bits & 0x7fU;
    const segops_f16 widened = {
        (uint16_t)((value.bits & 0x80U) << 8 | (size < 0x7f ? size << 7 : 0x7e00))};
    return segops_f16_to_f32(widened) * 256;
#endif
}

#endif
