/* The arithmetic of every operation in ops.def, as plain C functions on values.
 *
 * families/ has a file for each family of dtypes.def. It is compiled once for each compute type and
 * number of parts among the family's members, so the arithmetic never sees memory or half types.
 *
 * The macros below are function headings. Their parameters are the arrays of the operation's form,
 * under the form's names: a value if the array is only read, and else a pointer to one. A `scalar`
 * is a segops_impl_number, a `whole` a segops_impl_whole, and a `matrix` a segops_impl_matrix. */
#ifndef SEGOPS_IMPL_MATH_OPERATIONS_H
#define SEGOPS_IMPL_MATH_OPERATIONS_H

#include "../core/element.h"
#include "statistics.h"

/* A reduction or scan: the state that it joins, and the result of an empty segment. For a scan,
 * that is an element that changes no result. */
#define SEGOPS_IMPL_STATE(op, type, empty)                                                         \
    SEGOPS_IMPL_STATE_AS(SEGOPS_IMPL_OF(op, state), type, empty)

/* The state of element `index`, from its entries of the arrays that are read. */
#define SEGOPS_IMPL_LIFT(op)                                                                       \
    SEGOPS_IMPL_FN SEGOPS_IMPL_OF(op, state) SEGOPS_IMPL_OF(op, lift)(                             \
        int64_t index SEGOPS_IMPL_UNUSED SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_LIFTED, op, ~))

/* A reduction's results, from the `total` of a segment and any options. Those of an empty segment
 * are replaced. Only the engines `average` and `tally` give more of `length` than whether it is 0.
 */
#define SEGOPS_IMPL_FINISH(op)                                                                     \
    SEGOPS_IMPL_RESUME(op, 0) { return total; }                                                    \
    SEGOPS_IMPL_FINISH_HEADING(op)

/* In place of that, where the one result `out` is the total itself. Such a reduction takes
 * segops_accumulate. */
#define SEGOPS_IMPL_TOTAL(op)                                                                      \
    SEGOPS_IMPL_RESUME(op, segops_impl_resumes) {                                                  \
        return SEGOPS_IMPL_OF(op, state_join)(*out, total);                                        \
    }                                                                                              \
    SEGOPS_IMPL_FINISH_HEADING(op) { *out = total; }

/* A scan's output, from an element's entries, its `own` state and a `total`: of its whole segment
 * for the engine `share`, and of the elements before it for `running`. */
#define SEGOPS_IMPL_VALUE(op)                                                                      \
    SEGOPS_IMPL_FN segops_impl_number SEGOPS_IMPL_OF(op, value)(                                   \
        SEGOPS_IMPL_OF(op, state) own SEGOPS_IMPL_UNUSED,                                          \
        SEGOPS_IMPL_OF(op, state) total SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_LIFTED, op, ~))

/* A map's outputs, for an element of `segment`. */
#define SEGOPS_IMPL_APPLY(op)                                                                      \
    SEGOPS_IMPL_FN void SEGOPS_IMPL_OF(op, apply)(                                                 \
        int64_t segment SEGOPS_IMPL_UNUSED SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_APPLIED, op, ~))

/* ---- What the arithmetic is written in ------------------------------------------------------ */

/* `name` with the suffix of the compute type, and the wide value of this many parts. */
#define SEGOPS_IMPL_TYPED(name) SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_TYPED, name)
#define SEGOPS_IMPL_SUMS(count) SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_SUMS, count)

#define segops_impl_number SEGOPS_IMPL_TYPED(segops)
#define segops_impl_whole SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_WHOLE, )
#define segops_impl_matrix SEGOPS_IMPL_SUMS(9)
#define segops_impl_parts SEGOPS_IMPL_KIND(SEGOPS_IMPL_PICK_PARTS, )

#define segops_impl_dot SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_WHOLE, _dot)
#define segops_impl_scale SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_WHOLE, _scale)
#define segops_impl_add_scaled SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_WHOLE, _add_scaled)
#define segops_impl_divide_whole SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_WHOLE, _divide)
#define segops_impl_divide SEGOPS_IMPL_TYPED(segops_impl_divide)
#define segops_impl_root SEGOPS_IMPL_TYPED(segops_impl_root)
#define segops_impl_exp SEGOPS_IMPL_TYPED(segops_impl_exp)
#define segops_impl_log SEGOPS_IMPL_TYPED(segops_impl_log)

/* An operation's own `state`, or one of its functions, such as `state_join`. */
#define SEGOPS_IMPL_OF(op, what) SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_OF, op, what)

/* The length to divide by. An empty segment's quotient is not used, but 0 / 0 could trap. */
SEGOPS_IMPL_FN int64_t segops_impl_divisor(int64_t length) { return length != 0 ? length : 1; }

/* Neighbouring outputs of a running sum come from different trees of joins. In f32 their rounding
 * would differ, and the sum could fall, or change at a zero. So it is kept in f64. */
#define segops_impl_running_f32 segops_by_sum_f64
#define segops_impl_running_f64 segops_by_sum_f64
#define segops_impl_running_i32 segops_by_sum_i32
#define segops_impl_running_i64 segops_by_sum_i64

/* So is a running product, where a part of the tree could overflow though no output does. */
#define segops_impl_running_product_f32 segops_by_prod_f64
#define segops_impl_running_product_f64 segops_by_prod_f64
#define segops_impl_running_product_i32 segops_by_prod_i32
#define segops_impl_running_product_i64 segops_by_prod_i64

/* A whole, and then its weight. */
#define segops_impl_f32x1_weighted segops_impl_f32x2
#define segops_impl_f32x3_weighted segops_impl_f32x4
#define segops_impl_f64x1_weighted segops_impl_f64x2
#define segops_impl_f64x3_weighted segops_impl_f64x4
#define segops_impl_weighted SEGOPS_IMPL_KIND(SEGOPS_IMPL_NAME_WHOLE, _weighted)

/* ---- How those expand ---------------------------------------------------------------------- */

#define SEGOPS_IMPL_NAME_TYPED(compute, parts, name) name##_##compute
#define SEGOPS_IMPL_NAME_SUMS(compute, parts, count) segops_impl_##compute##x##count
#define SEGOPS_IMPL_NAME_WHOLE(compute, parts, suffix) segops_impl_##compute##x##parts##suffix
#define SEGOPS_IMPL_NAME_OF(compute, parts, op, what)                                              \
    segops_impl_##op##_##compute##x##parts##_##what
#define SEGOPS_IMPL_PICK_PARTS(compute, parts, unused) (parts)

#define SEGOPS_IMPL_STATE_AS(...) SEGOPS_IMPL_NAMED_STATE(__VA_ARGS__)
#define SEGOPS_IMPL_NAMED_STATE(name, state, empty)                                                \
    typedef state name;                                                                            \
    SEGOPS_IMPL_FN state name##_identity(void) { return state##_identity(); }                      \
    SEGOPS_IMPL_FN state name##_join(state a, state b) { return state##_join(a, b); }              \
    SEGOPS_IMPL_FN segops_impl_number name##_empty(void) { return empty; }

#define SEGOPS_IMPL_FINISH_HEADING(op)                                                             \
    SEGOPS_IMPL_FN void SEGOPS_IMPL_OF(op, finish)(                                                \
        SEGOPS_IMPL_OF(op, state) total SEGOPS_IMPL_UNUSED,                                        \
        int64_t length SEGOPS_IMPL_UNUSED SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_FINISHED, op, ~))
#define SEGOPS_IMPL_RESUME(op, bits)                                                               \
    enum { SEGOPS_IMPL_OF(op, needs) = (bits) };                                                   \
    SEGOPS_IMPL_FN SEGOPS_IMPL_OF(op, state) SEGOPS_IMPL_OF(op, resume)(                           \
        SEGOPS_IMPL_OF(op, state) total SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_RESUMED, op, ~))

#define SEGOPS_IMPL_SEEN_whole segops_impl_whole
#define SEGOPS_IMPL_SEEN_scalar segops_impl_number
#define SEGOPS_IMPL_SEEN_extreme segops_impl_number
#define SEGOPS_IMPL_SEEN_matrix segops_impl_matrix
#define SEGOPS_IMPL_SEEN_int32 int32_t
#define SEGOPS_IMPL_SEEN_position int64_t
#define SEGOPS_IMPL_APPLIED(type, role, shape, name)                                               \
    , SEGOPS_IMPL_SEEN_##shape SEGOPS_IMPL_IF_WRITTEN(role)(*) name
#define SEGOPS_IMPL_APPLIED_OPTION(type, name) , type name
#define SEGOPS_IMPL_LIFTED(type, role, shape, name)                                                \
    SEGOPS_IMPL_IF_READ(role)(, SEGOPS_IMPL_SEEN_##shape name SEGOPS_IMPL_UNUSED)
#define SEGOPS_IMPL_LIFTED_OPTION(type, name)
#define SEGOPS_IMPL_FINISHED(type, role, shape, name)                                              \
    SEGOPS_IMPL_IF_WRITTEN(role)(, SEGOPS_IMPL_SEEN_##shape * name SEGOPS_IMPL_UNUSED)
#define SEGOPS_IMPL_RESUMED(type, role, shape, name)                                               \
    SEGOPS_IMPL_IF_WRITTEN(role)(, const SEGOPS_IMPL_SEEN_##shape *name SEGOPS_IMPL_UNUSED)
#define SEGOPS_IMPL_RESUMED_OPTION SEGOPS_IMPL_FINISHED_OPTION
#define SEGOPS_IMPL_FINISHED_OPTION(type, name) , type name SEGOPS_IMPL_UNUSED

/* ---- Each compute type and number of parts ------------------------------------------------- */

/* NOLINTBEGIN(readability-duplicate-include) */
#define SEGOPS_IMPL_KIND(X, ...) X(f32, 1, __VA_ARGS__)
#include "families/all.h"
#include "families/real.h"
#include "families/real_int.h"
#include "families/real_vec.h"
#undef SEGOPS_IMPL_KIND

#define SEGOPS_IMPL_KIND(X, ...) X(f32, 3, __VA_ARGS__)
#include "families/all.h"
#include "families/real_vec.h"
#include "families/vec.h"
#undef SEGOPS_IMPL_KIND

#define SEGOPS_IMPL_KIND(X, ...) X(f32, 9, __VA_ARGS__)
#include "families/all.h"
#undef SEGOPS_IMPL_KIND

#define SEGOPS_IMPL_KIND(X, ...) X(f64, 1, __VA_ARGS__)
#include "families/all.h"
#include "families/real.h"
#include "families/real_int.h"
#include "families/real_vec.h"
#undef SEGOPS_IMPL_KIND

#define SEGOPS_IMPL_KIND(X, ...) X(f64, 3, __VA_ARGS__)
#include "families/all.h"
#include "families/real_vec.h"
#include "families/vec.h"
#undef SEGOPS_IMPL_KIND

#define SEGOPS_IMPL_KIND(X, ...) X(f64, 9, __VA_ARGS__)
#include "families/all.h"
#undef SEGOPS_IMPL_KIND

#define SEGOPS_IMPL_KIND(X, ...) X(i32, 1, __VA_ARGS__)
#include "families/all.h"
#include "families/index.h"
#include "families/real_int.h"
#undef SEGOPS_IMPL_KIND

#define SEGOPS_IMPL_KIND(X, ...) X(i64, 1, __VA_ARGS__)
#include "families/all.h"
#include "families/index.h"
#include "families/real_int.h"
#undef SEGOPS_IMPL_KIND
/* NOLINTEND(readability-duplicate-include) */

#endif
