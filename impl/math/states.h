/* The ready-made states: each a type T, with T_identity() and T_join(a, b). The built-in
 * reductions use them too. docs/custom.md lists them. */
#ifndef SEGOPS_IMPL_MATH_STATES_H
#define SEGOPS_IMPL_MATH_STATES_H

#include "arithmetic.h"

#define SEGOPS_IMPL_BY(state, type, identity, joined)                                              \
    typedef type state;                                                                            \
    SEGOPS_IMPL_FN state state##_identity(void) { return (state)(identity); }                      \
    SEGOPS_IMPL_FN state state##_join(state a, state b) { return (state)(joined); }

/* Keeps NaN. For f32, sm_80 has that as one instruction. */
#define SEGOPS_IMPL_BEST(beats, suffix) (a beats b || segops_impl_is_nan_##suffix(a) ? a : b)
SEGOPS_IMPL_FN float segops_impl_greater_f32(float a, float b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return SEGOPS_IMPL_BEST(>, f32);
#endif
}
SEGOPS_IMPL_FN float segops_impl_lesser_f32(float a, float b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return SEGOPS_IMPL_BEST(<, f32);
#endif
}

/* The earlier of two elements stays unless the later one beats it, and nothing beats NaN. As
 * unsigned, the identity's position is later than all. */
#define SEGOPS_IMPL_BY_POSITION(state, suffix, extreme, or_equal)                                  \
    typedef struct state {                                                                         \
        segops_##suffix value;                                                                     \
        int64_t position;                                                                          \
    } state;                                                                                       \
    SEGOPS_IMPL_FN state state##_identity(void) {                                                  \
        const state none = {extreme##_identity(), -1};                                             \
        return none;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN state state##_join(state a, state b) {                                          \
        const bool a_holds = segops_impl_is_nan_##suffix(a.value) || a.value or_equal b.value;     \
        const bool b_holds = segops_impl_is_nan_##suffix(b.value) || b.value or_equal a.value;     \
        const bool a_wins = (uint64_t)a.position < (uint64_t)b.position ? a_holds : !b_holds;      \
        const state best = {a_wins ? a.value : b.value, a_wins ? a.position : b.position};         \
        return best;                                                                               \
    }
#define SEGOPS_IMPL_BY_POSITIONS(suffix)                                                           \
    SEGOPS_IMPL_BY_POSITION(segops_by_argmax_##suffix, suffix, segops_by_max_##suffix, >=)         \
    SEGOPS_IMPL_BY_POSITION(segops_by_argmin_##suffix, suffix, segops_by_min_##suffix, <=)

#define SEGOPS_IMPL_BY_REAL(suffix, greater, lesser)                                               \
    SEGOPS_IMPL_BY(segops_by_sum_##suffix, segops_##suffix, 0, a + b)                              \
    SEGOPS_IMPL_BY(segops_by_prod_##suffix, segops_##suffix, 1, (a) * (b))                         \
    SEGOPS_IMPL_BY(segops_by_max_##suffix, segops_##suffix, -INFINITY, greater)                    \
    SEGOPS_IMPL_BY(segops_by_min_##suffix, segops_##suffix, INFINITY, lesser)                      \
    SEGOPS_IMPL_BY_POSITIONS(suffix)

/* Sums and products wrap. */
#define SEGOPS_IMPL_BY_INTEGER(suffix, type, bits, lowest, highest)                                \
    SEGOPS_IMPL_BY(segops_by_sum_##suffix, type, 0, (bits)a + (bits)b)                             \
    SEGOPS_IMPL_BY(segops_by_prod_##suffix, type, 1, ((bits)a) * ((bits)b))                        \
    SEGOPS_IMPL_BY(segops_by_max_##suffix, type, lowest, a > b ? a : b)                            \
    SEGOPS_IMPL_BY(segops_by_min_##suffix, type, highest, a < b ? a : b)                           \
    SEGOPS_IMPL_BY(segops_by_bit_and_##suffix, type, ~(bits)0, ((bits)a) & ((bits)b))              \
    SEGOPS_IMPL_BY(segops_by_bit_or_##suffix, type, 0, (bits)a | (bits)b)                          \
    SEGOPS_IMPL_BY(segops_by_bit_xor_##suffix, type, 0, (bits)a ^ (bits)b)

#define SEGOPS_IMPL_BY_VECTOR(state, type)                                                         \
    typedef type state;                                                                            \
    SEGOPS_IMPL_FN state state##_identity(void) {                                                  \
        const state zero = {0, 0, 0};                                                              \
        return zero;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN state state##_join(state a, state b) {                                          \
        const state sum = {a.x + b.x, a.y + b.y, a.z + b.z};                                       \
        return sum;                                                                                \
    }

SEGOPS_IMPL_BY_REAL(f32, segops_impl_greater_f32(a, b), segops_impl_lesser_f32(a, b))
SEGOPS_IMPL_BY_REAL(f64, SEGOPS_IMPL_BEST(>, f64), SEGOPS_IMPL_BEST(<, f64))
SEGOPS_IMPL_BY_INTEGER(i32, int32_t, uint32_t, INT32_MIN, INT32_MAX)
SEGOPS_IMPL_BY_INTEGER(i64, int64_t, uint64_t, INT64_MIN, INT64_MAX)
SEGOPS_IMPL_BY_INTEGER(u32, uint32_t, uint32_t, 0, UINT32_MAX)
SEGOPS_IMPL_BY_INTEGER(u64, uint64_t, uint64_t, 0, UINT64_MAX)
SEGOPS_IMPL_BY_POSITIONS(i32)
SEGOPS_IMPL_BY_POSITIONS(i64)
SEGOPS_IMPL_BY_VECTOR(segops_by_sum_vec3f, segops_vec3f)
SEGOPS_IMPL_BY_VECTOR(segops_by_sum_vec3d, segops_vec3d)
SEGOPS_IMPL_BY(segops_by_logical_and, bool, true, (a) && (b))
SEGOPS_IMPL_BY(segops_by_logical_or, bool, false, a || b)

#endif
