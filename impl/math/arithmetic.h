/* Arithmetic on the types of dtypes.def, shared by both back ends. */
#ifndef SEGOPS_IMPL_MATH_ARITHMETIC_H
#define SEGOPS_IMPL_MATH_ARITHMETIC_H

#include <math.h>

/* ---- Compute types ------------------------------------------------------------------------- */

/* a b + c. Left to itself, nvcc may fuse a sum of products one way on one path and another way on
 * the next, and results would depend on alignment. On a CPU, fma may be a slow library call. */
#ifdef __CUDA_ARCH__
#define SEGOPS_IMPL_FUSES true
#else
#define SEGOPS_IMPL_FUSES false
#endif

/* These two need a count of moderate size, between 2^-100 and 2^100, which spares a GPU the branch
 * of a division. There, the last bit of an f64 may be wrong. */
SEGOPS_IMPL_FN float segops_impl_inverse_f32(float count) {
#ifdef __CUDA_ARCH__
    float guess;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(count));
    return fmaf(guess, fmaf(-guess, count, 1.0F), guess);
#else
    return 1 / count;
#endif
}
SEGOPS_IMPL_FN double segops_impl_inverse_f64(double count) {
#ifdef __CUDA_ARCH__
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(count));
    const double error = fma(-guess, count, 1.0);
    return fma(guess, fma(error, error, error), guess);
#else
    return 1 / count;
#endif
}

/* `root` keeps 0, which every empty segment has, from a GPU's slow path. `divide` needs a count of
 * moderate size. On a GPU it corrects a product, so that quotients by one count share a division.
 */
#define SEGOPS_IMPL_FLOATING(compute, root, fused, size)                                           \
    SEGOPS_IMPL_FN segops_##compute segops_impl_add_##compute(segops_##compute a,                  \
                                                              segops_##compute b) {                \
        return a + b;                                                                              \
    }                                                                                              \
    SEGOPS_IMPL_FN bool segops_impl_is_nan_##compute(segops_##compute a) { return a != a; }        \
    SEGOPS_IMPL_FN segops_##compute segops_impl_root_##compute(segops_##compute a) {               \
        const segops_##compute found = root(a != 0 ? a : 1);                                       \
        return a != 0 ? found : a;                                                                 \
    }                                                                                              \
    SEGOPS_IMPL_FN segops_##compute segops_impl_fused_##compute(                                   \
        segops_##compute a, segops_##compute b, segops_##compute c) {                              \
        return SEGOPS_IMPL_FUSES ? fused(a, b, c) : a * b + c;                                     \
    }                                                                                              \
    SEGOPS_IMPL_FN segops_##compute segops_impl_divide_##compute(segops_##compute a,               \
                                                                 segops_##compute count) {         \
        if (!SEGOPS_IMPL_FUSES)                                                                    \
            return a / count;                                                                      \
        const segops_##compute inverse = segops_impl_inverse_##compute(count),                     \
                               guess = a * inverse;                                                \
        const segops_##compute rest = fused(-guess, count, a);                                     \
        return size(rest) < (segops_##compute)INFINITY ? fused(rest, inverse, guess) : guess;      \
    }                                                                                              \
    SEGOPS_IMPL_FN bool segops_impl_is_moderate_##compute(segops_##compute a) {                    \
        return size(a) > (segops_##compute)1e-30 && size(a) < (segops_##compute)1e30;              \
    }                                                                                              \
    static inline bool segops_impl_converts_##compute(double value) { return (void)value, true; }  \
    enum { segops_impl_rounds_##compute = 1 };

#define SEGOPS_IMPL_INTEGER(compute, unsigned_type, lowest)                                        \
    SEGOPS_IMPL_FN segops_##compute segops_impl_add_##compute(segops_##compute a,                  \
                                                              segops_##compute b) {                \
        return (segops_##compute)((unsigned_type)a + (unsigned_type)b);                            \
    }                                                                                              \
    SEGOPS_IMPL_FN bool segops_impl_is_nan_##compute(segops_##compute a) {                         \
        return (void)a, false;                                                                     \
    }                                                                                              \
    enum { segops_impl_rounds_##compute = 0 };                                                     \
    static inline bool segops_impl_converts_##compute(double value) {                              \
        return value >= (double)(lowest) && value < -(double)(lowest) &&                           \
               value == (double)(segops_##compute)value;                                           \
    }

SEGOPS_IMPL_FLOATING(f32, sqrtf, fmaf, fabsf)
SEGOPS_IMPL_FLOATING(f64, sqrt, fma, fabs)
SEGOPS_IMPL_INTEGER(i32, uint32_t, INT32_MIN)
SEGOPS_IMPL_INTEGER(i64, uint64_t, INT64_MIN)

/* ---- Wide values: an element's components in their compute type ---------------------------- */

/* segops_impl_f32x3 and so on. As a state, each is the sum. */
#define SEGOPS_IMPL_WIDE(compute, parts)                                                           \
    SEGOPS_IMPL_WIDE_NAMED(segops_impl_##compute##x##parts, compute, parts)
#define SEGOPS_IMPL_WIDE_NAMED(wide, compute, parts)                                               \
    typedef struct wide {                                                                          \
        segops_##compute part[parts];                                                              \
    } wide;                                                                                        \
    SEGOPS_IMPL_FN wide wide##_identity(void) {                                                    \
        const wide zero = {{0}};                                                                   \
        return zero;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN wide wide##_join(wide a, wide b) {                                              \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            a.part[k] = segops_impl_add_##compute(a.part[k], b.part[k]);                           \
        return a;                                                                                  \
    }

#define SEGOPS_IMPL_WIDE_FLOATING(compute, parts)                                                  \
    SEGOPS_IMPL_WIDE(compute, parts)                                                               \
    SEGOPS_IMPL_ALGEBRA(segops_impl_##compute##x##parts, compute, segops_##compute, parts)
#define SEGOPS_IMPL_ALGEBRA(wide, compute, number, parts)                                          \
    SEGOPS_IMPL_FN number wide##_dot(wide a, wide b) {                                             \
        number dot = a.part[0] * b.part[0];                                                        \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            dot = k > 0 ? segops_impl_fused_##compute(a.part[k], b.part[k], dot) : dot;            \
        return dot;                                                                                \
    }                                                                                              \
    SEGOPS_IMPL_FN wide wide##_scale(wide a, number by) {                                          \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            a.part[k] *= by;                                                                       \
        return a;                                                                                  \
    }                                                                                              \
    SEGOPS_IMPL_FN wide wide##_add_scaled(wide a, number by, wide b) {                             \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            a.part[k] = segops_impl_fused_##compute(by, b.part[k], a.part[k]);                     \
        return a;                                                                                  \
    }                                                                                              \
    SEGOPS_IMPL_FN wide wide##_divide(wide a, number by) {                                         \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            a.part[k] = segops_impl_divide_##compute(a.part[k], by);                               \
        return a;                                                                                  \
    }

/* A loop over components k. Left rolled, as gcc -O2 leaves it, it keeps the value in memory. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(__NVCC__)
#define SEGOPS_IMPL_EACH(parts) _Pragma("GCC unroll 9") for (int k = 0; k < (parts); ++k)
#else
#define SEGOPS_IMPL_EACH(parts) for (int k = 0; k < (parts); ++k)
#endif

SEGOPS_IMPL_WIDE_FLOATING(f32, 1)
SEGOPS_IMPL_WIDE_FLOATING(f32, 3)
SEGOPS_IMPL_WIDE_FLOATING(f32, 9)
SEGOPS_IMPL_WIDE_FLOATING(f64, 1)
SEGOPS_IMPL_WIDE_FLOATING(f64, 3)
SEGOPS_IMPL_WIDE_FLOATING(f64, 9)
SEGOPS_IMPL_WIDE(f32, 2)
SEGOPS_IMPL_WIDE(f32, 4)
SEGOPS_IMPL_WIDE(f64, 2)
SEGOPS_IMPL_WIDE(f64, 4)
SEGOPS_IMPL_WIDE(i32, 1)
SEGOPS_IMPL_WIDE(i64, 1)

/* ---- Memory -------------------------------------------------------------------------------- */

/* Element i of an array, which the engines see as its scalar components. */
#define SEGOPS_IMPL_LOADING(name, scalar, own, compute, parts)                                     \
    SEGOPS_IMPL_FN segops_impl_##compute##x##parts name(const segops_##scalar *array, int64_t i) { \
        segops_impl_##compute##x##parts value;                                                     \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            value.part[k] =                                                                        \
                (segops_##compute)SEGOPS_IMPL_CONVERT_##scalar##_##own(array[i * (parts) + k]);    \
        return value;                                                                              \
    }
#define SEGOPS_IMPL_READING(unused, type, scalar, compute, parts)                                  \
    typedef segops_impl_##compute##x##parts segops_impl_wide_##type;                               \
    SEGOPS_IMPL_LOADING(segops_impl_##compute##_from_##type, scalar, compute, compute, parts)
SEGOPS_IMPL_READABLE_TYPES(SEGOPS_IMPL_READING)

/* For the wider results that compute in more than their input does. */
SEGOPS_IMPL_LOADING(segops_impl_f64_from_f32, f32, f32, f64, 1)
SEGOPS_IMPL_LOADING(segops_impl_f64_from_vec3f, f32, f32, f64, 3)
SEGOPS_IMPL_LOADING(segops_impl_i64_from_i32, i32, i32, i64, 1)

/* `holds` says whether a double converts to a component; for integers, exactly. */
#define SEGOPS_IMPL_WRITING(unused, type, scalar, compute, parts)                                  \
    static inline bool segops_impl_holds_##type(double value) {                                    \
        if (!segops_impl_converts_##compute(value))                                                \
            return false;                                                                          \
        const segops_##compute wide = (segops_##compute)value;                                     \
        const segops_##scalar narrow = SEGOPS_IMPL_CONVERT_##compute##_##scalar(wide);             \
        return segops_impl_rounds_##compute ||                                                     \
               wide == SEGOPS_IMPL_CONVERT_##scalar##_##compute(narrow);                           \
    }                                                                                              \
    SEGOPS_IMPL_FN void segops_impl_save_##type(segops_##scalar *array, int64_t i,                 \
                                                segops_impl_##compute##x##parts value) {           \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            array[i * (parts) + k] = SEGOPS_IMPL_CONVERT_##compute##_##scalar(value.part[k]);      \
    }
SEGOPS_IMPL_TYPES(SEGOPS_IMPL_WRITING)

#endif
