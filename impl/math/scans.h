/* The arithmetic of each operation in ops.def that reduces, and then rewrites.
 *
 * SEGOPS_IMPL_HOOKS_<op> gets the pair's prefix and its row of dtypes.def, and defines
 *   STATE  the type that is joined, and an x that changes no result
 *   LIFT   the state of one x
 *   VALUE  an element's output, from its `own` state and a `total`: of its whole segment for the
 *          engine `share`, and of the elements before it for `running`
 */
#ifndef SEGOPS_IMPL_MATH_SCANS_H
#define SEGOPS_IMPL_MATH_SCANS_H

#include "statistics.h"

#define SEGOPS_IMPL_LIFT(pair, compute) SEGOPS_IMPL_FN pair##_state pair##_lift(segops_##compute x)
#define SEGOPS_IMPL_VALUE(pair, compute)                                                           \
    SEGOPS_IMPL_FN segops_##compute pair##_value(pair##_state own, pair##_state total)

#define SEGOPS_IMPL_SHARE_HOOKS(pair, compute, result)                                             \
    SEGOPS_IMPL_STATE(pair, segops_impl_exps_##compute, compute, -INFINITY)                        \
    SEGOPS_IMPL_LIFT(pair, compute) { return segops_impl_exps_##compute##_of(x); }                 \
    SEGOPS_IMPL_VALUE(pair, compute) {                                                             \
        const segops_##compute below = own.top - segops_impl_exps_##compute##_shift(total);        \
        return result;                                                                             \
    }
#define SEGOPS_IMPL_HOOKS_softmax(pair, type, scalar, compute, parts)                              \
    SEGOPS_IMPL_SHARE_HOOKS(                                                                       \
        pair, compute, segops_impl_over_##compute(segops_impl_exp_##compute(below), total.sum))
#define SEGOPS_IMPL_HOOKS_log_softmax(pair, type, scalar, compute, parts)                          \
    SEGOPS_IMPL_SHARE_HOOKS(pair, compute, below - segops_impl_log_##compute(total.sum))

/* Neighbouring outputs come from different trees of joins. In f32 their rounding would differ, and
 * a running sum could fall, or change at a zero. So the state is f64, and is rounded for each. */
#define SEGOPS_IMPL_RUNNING_f32 segops_by_sum_f64
#define SEGOPS_IMPL_RUNNING_f64 segops_by_sum_f64
#define SEGOPS_IMPL_RUNNING_i32 segops_by_sum_i32
#define SEGOPS_IMPL_RUNNING_i64 segops_by_sum_i64
#define SEGOPS_IMPL_RUNNING_HOOKS(pair, compute, result)                                           \
    SEGOPS_IMPL_STATE_OF(pair, SEGOPS_IMPL_RUNNING_##compute, compute, 0)                          \
    SEGOPS_IMPL_LIFT(pair, compute) { return (pair##_state)x; }                                    \
    SEGOPS_IMPL_VALUE(pair, compute) { return (void)own, (segops_##compute)(result); }
#define SEGOPS_IMPL_HOOKS_cumsum(pair, type, scalar, compute, parts)                               \
    SEGOPS_IMPL_RUNNING_HOOKS(pair, compute, pair##_state_join(total, own))
#define SEGOPS_IMPL_HOOKS_cumsum_exclusive(pair, type, scalar, compute, parts)                     \
    SEGOPS_IMPL_RUNNING_HOOKS(pair, compute, total)

/* What they all share. */
#define SEGOPS_IMPL_SCAN_ACCESS(pair, type, compute)                                               \
    SEGOPS_IMPL_FN segops_##compute pair##_load(const pair##_args *a, int64_t at) {                \
        return segops_impl_load_##type(a->x, at).part[0];                                          \
    }                                                                                              \
    SEGOPS_IMPL_FN void pair##_save(const pair##_args *a, int64_t at, segops_##compute x) {        \
        const segops_impl_##compute##x1 value = {{x}};                                             \
        segops_impl_save_##type(a->out, at, value);                                                \
    }                                                                                              \
    SEGOPS_IMPL_FETCH(pair) { return pair##_lift(pair##_load(a, cell.in_x)); }

#endif
