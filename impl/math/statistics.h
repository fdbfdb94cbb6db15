/* The states of min_max, logsumexp, softmax and mean_var, which are more than sums. */
#ifndef SEGOPS_IMPL_MATH_STATISTICS_H
#define SEGOPS_IMPL_MATH_STATISTICS_H

#include "states.h"

#include <float.h>

/* ---- Extremes ------------------------------------------------------------------------------ */

#define SEGOPS_IMPL_EXTREMES(state, compute)                                                       \
    typedef struct state {                                                                         \
        segops_##compute least, greatest;                                                          \
    } state;                                                                                       \
    SEGOPS_IMPL_FN state state##_identity(void) {                                                  \
        const state none = {segops_by_min_##compute##_identity(),                                  \
                            segops_by_max_##compute##_identity()};                                 \
        return none;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN state state##_join(state a, state b) {                                          \
        const state both = {segops_by_min_##compute##_join(a.least, b.least),                      \
                            segops_by_max_##compute##_join(a.greatest, b.greatest)};               \
        return both;                                                                               \
    }
SEGOPS_IMPL_EXTREMES(segops_impl_extremes_f32, f32)
SEGOPS_IMPL_EXTREMES(segops_impl_extremes_f64, f64)
SEGOPS_IMPL_EXTREMES(segops_impl_extremes_i32, i32)
SEGOPS_IMPL_EXTREMES(segops_impl_extremes_i64, i64)

/* ---- Sums of exponentials ------------------------------------------------------------------ */

/* Needs x <= 0, or NaN. On a GPU, a result below FLT_MIN is 0. */
SEGOPS_IMPL_FN float segops_impl_exp_f32(float x) {
#ifdef __CUDA_ARCH__
    x *= 1.44269504F;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return expf(x);
#endif
}

/* These two need a sum of 1 or more, which keeps the GPU's single instructions accurate. */
SEGOPS_IMPL_FN float segops_impl_log_f32(float sum) {
#ifdef __CUDA_ARCH__
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(sum));
    return sum * 0.693147181F;
#else
    return logf(sum);
#endif
}
SEGOPS_IMPL_FN float segops_impl_over_f32(float part, float sum) {
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(sum));
    return part * sum;
#else
    return part / sum;
#endif
}

SEGOPS_IMPL_FN double segops_impl_exp_f64(double x) { return exp(x); }
SEGOPS_IMPL_FN double segops_impl_log_f64(double sum) { return log(sum); }
SEGOPS_IMPL_FN double segops_impl_over_f64(double part, double sum) { return part / sum; }

/* The state stands for sum * exp(top). Only `top` can be NaN or infinite: equal infinities differ
 * by NaN, and are joined as any equals are. `shift` is what softmax takes from each element: finite
 * if they are all -infinity, and NaN if one is +infinity. */
#define SEGOPS_IMPL_EXPONENTIALS(state, compute, number, size, largest)                            \
    typedef struct state {                                                                         \
        number top, sum;                                                                           \
    } state;                                                                                       \
    SEGOPS_IMPL_FN state state##_identity(void) {                                                  \
        const state none = {-INFINITY, 0};                                                         \
        return none;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN state segops_impl_exps_of_##compute(number x) {                                 \
        const state one = {x, 1};                                                                  \
        return one;                                                                                \
    }                                                                                              \
    SEGOPS_IMPL_FN state state##_join(state a, state b) {                                          \
        const number ratio = segops_impl_exp_##compute(-size(a.top - b.top));                      \
        const number scale = ratio < 1 ? ratio : 1;                                                \
        const state both = {segops_by_max_##compute##_join(a.top, b.top),                          \
                            segops_impl_fused_##compute(a.top > b.top ? b.sum : a.sum, scale,      \
                                                        a.top > b.top ? a.sum : b.sum)};           \
        return both;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN number segops_impl_shift_##compute(state total) {                               \
        const number top = segops_by_max_##compute##_join(total.top, -(largest));                  \
        return segops_impl_fused_##compute(top, 0, top);                                           \
    }
SEGOPS_IMPL_EXPONENTIALS(segops_impl_exps_f32, f32, float, fabsf, FLT_MAX)
SEGOPS_IMPL_EXPONENTIALS(segops_impl_exps_f64, f64, double, fabs, DBL_MAX)

/* ---- Moments ------------------------------------------------------------------------------- */

typedef struct segops_impl_spread {
    double mean, var;
} segops_impl_spread;

/* Up to f32, these are plain sums of x and its square, in f64. With mean / deviation = r, the
 * variance is off by about r^2 2^-53, where updating a mean in f32 would leave r 2^-24. One below
 * 2^-47 of the mean square could be all rounding, so it counts as 0, as that of equal values must.
 */
#define segops_impl_moments_f32 segops_impl_f64x2
SEGOPS_IMPL_FN segops_impl_moments_f32 segops_impl_moments_of_f32(float x) {
    const double wide = (double)x;
    const segops_impl_moments_f32 one = {{wide, wide * wide}};
    return one;
}
SEGOPS_IMPL_FN segops_impl_spread segops_impl_spread_f32(segops_impl_moments_f32 total,
                                                         double count, double divisor) {
    const double inverse = segops_impl_inverse_f64(count * divisor);
    const double squares = count * total.part[1];
    const double scaled = segops_impl_fused_f64(-total.part[0], total.part[0], squares);
    const segops_impl_spread spread = {total.part[0] * divisor * inverse,
                                       (scaled < squares / 140737488355328.0 ? 0 : scaled) *
                                           inverse};
    return spread;
}

/* f64 has nothing wider, so it updates the mean, by the formula of Chan, Golub and LeVeque. */
typedef struct segops_impl_moments_f64 {
    double count, mean, squares; /* of deviations from it */
} segops_impl_moments_f64;
SEGOPS_IMPL_FN segops_impl_moments_f64 segops_impl_moments_f64_identity(void) {
    const segops_impl_moments_f64 none = {0, 0, 0};
    return none;
}
SEGOPS_IMPL_FN segops_impl_moments_f64 segops_impl_moments_of_f64(double x) {
    const segops_impl_moments_f64 one = {1, x, x * 0}; /* NaN for an infinity */
    return one;
}
SEGOPS_IMPL_FN segops_impl_moments_f64 segops_impl_moments_f64_join(segops_impl_moments_f64 a,
                                                                    segops_impl_moments_f64 b) {
    const double count = a.count + b.count;
    /* Where a is the identity, the product could fall short of 1. */
    const double part = b.count * segops_impl_inverse_f64(count > 0 ? count : 1);
    const double share = a.count > 0 ? part : 1;
    const double gap = b.mean - a.mean;
    const double updated = segops_impl_fused_f64(gap, share, a.mean);
    const double blended = segops_impl_fused_f64(a.mean, 1 - share, b.mean * share);
    const segops_impl_moments_f64 both = {
        count, fabs(gap) <= DBL_MAX ? updated : blended,
        segops_impl_fused_f64(gap * (a.count * share), gap, a.squares + b.squares)};
    return both;
}
SEGOPS_IMPL_FN segops_impl_spread segops_impl_spread_f64(segops_impl_moments_f64 total,
                                                         double count, double divisor) {
    const segops_impl_spread spread = {total.mean, total.squares / divisor};
    return (void)count, spread;
}

#endif
