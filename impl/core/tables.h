/* Walks dtypes.def and ops.def, and turns a pair (operation, type) into a prototype. */
#ifndef SEGOPS_IMPL_CORE_TABLES_H
#define SEGOPS_IMPL_CORE_TABLES_H

#include "../../dtypes.def"
#include "../../ops.def"

#define SEGOPS_IMPL_PICK_FAMILY(engine, family, form) SEGOPS_IMPL_FAMILY_##family
#define SEGOPS_IMPL_PICK_FORM(engine, family, form) SEGOPS_IMPL_FORM_##form

/* X(op, type) for each type of one operation, and for every pair. */
#define SEGOPS_IMPL_PAIRS_OF(X, op)                                                                \
    SEGOPS_IMPL_OP_##op(SEGOPS_IMPL_PICK_FAMILY)(X, op)                                            \
        SEGOPS_IMPL_WIDER_PAIRS(X, op, SEGOPS_IMPL_ALSO_##op, SEGOPS_IMPL_WIDEN_none,              \
                                SEGOPS_IMPL_WIDEN_none, SEGOPS_IMPL_WIDEN_none, ~)
#define SEGOPS_IMPL_PAIRS(X) SEGOPS_IMPL_OPS(SEGOPS_IMPL_PAIRS_OF, X)

/* A row of either table of wider results expands to more arguments than a name without one. */
#define SEGOPS_IMPL_WIDENED(a, b, c)                                                               \
    ~, SEGOPS_IMPL_WIDEN_##a, SEGOPS_IMPL_WIDEN_##b, SEGOPS_IMPL_WIDEN_##c
#define SEGOPS_IMPL_WIDEN_none(X, op)
#define SEGOPS_IMPL_WIDER_PAIRS(...) SEGOPS_IMPL_LIST_WIDER(__VA_ARGS__)
#define SEGOPS_IMPL_LIST_WIDER(X, op, unused, a, b, c, ...) a(X, op) b(X, op) c(X, op)
#define SEGOPS_IMPL_WIDENS(input, result) ~, input, f32, result

/* The plain type that a pair's type has in arrays of this role. */
#define SEGOPS_IMPL_HELD(role, type)                                                               \
    SEGOPS_IMPL_HOLD(SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_HELD), SEGOPS_IMPL_WIDER_##type,     \
                     type, type, type, ~)
#define SEGOPS_IMPL_HOLD(pick, ...) pick(__VA_ARGS__)
#define SEGOPS_IMPL_PICK_HELD(rows, read, written, at) SEGOPS_IMPL_HELD_##at
#define SEGOPS_IMPL_HELD_in_source(unused, input, ...) input
#define SEGOPS_IMPL_HELD_in_elements(unused, input, ...) input
#define SEGOPS_IMPL_HELD_in_weights(unused, input, weight, ...) weight
#define SEGOPS_IMPL_HELD_in_segments(unused, input, weight, result, ...) result

/* X(type, role, shape, name) for each array that a pair takes, and X_OPTION(type, name) for each
 * other argument after the segments. */
#define SEGOPS_IMPL_ARRAYS(X, op, type) SEGOPS_IMPL_OP_##op(SEGOPS_IMPL_PICK_FORM)(X, type)

/* X(with, type, scalar, compute, parts) for one type. Passed to a family, it walks the rows. */
#define SEGOPS_IMPL_ROW(X, type) SEGOPS_IMPL_TYPE_##type(X, ~)
#define SEGOPS_IMPL_TYPES(X) SEGOPS_IMPL_FAMILY_all(SEGOPS_IMPL_ROW, X)
#define SEGOPS_IMPL_READABLE_TYPES(X)                                                              \
    SEGOPS_IMPL_TYPES(X) SEGOPS_IMPL_FAMILY_fp8(SEGOPS_IMPL_ROW, X)

/* `prefix` pasted to the name of the type that an array of this role and shape holds. */
#define SEGOPS_IMPL_SHAPED(prefix, role, shape, type)                                              \
    SEGOPS_IMPL_WITH_ROW(SEGOPS_IMPL_HELD(role, type), SEGOPS_IMPL_SHAPE_##shape, prefix)
#define SEGOPS_IMPL_WITH_ROW(...) SEGOPS_IMPL_WITH_ROW_OF(__VA_ARGS__)
#define SEGOPS_IMPL_WITH_ROW_OF(type, X, with) SEGOPS_IMPL_TYPE_##type(X, with)
#define SEGOPS_IMPL_SHAPE_whole(prefix, type, scalar, compute, parts) prefix##type
#define SEGOPS_IMPL_SHAPE_scalar(prefix, type, scalar, compute, parts) prefix##scalar
#define SEGOPS_IMPL_SHAPE_extreme SEGOPS_IMPL_SHAPE_scalar
#define SEGOPS_IMPL_SHAPE_matrix(prefix, type, scalar, compute, parts)                             \
    SEGOPS_IMPL_MATRIX_##type(prefix)
#define SEGOPS_IMPL_SHAPE_int32(prefix, type, scalar, compute, parts) prefix##i32
#define SEGOPS_IMPL_SHAPE_position(prefix, type, scalar, compute, parts) prefix##i64
#define SEGOPS_IMPL_SHAPE_mask(prefix, type, scalar, compute, parts) prefix##u8

/* Each keeps its arguments if arrays of this role are read, or written, or not. */
#define SEGOPS_IMPL_IF_READ(role) SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_READ)
#define SEGOPS_IMPL_IF_WRITTEN(role) SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_WRITTEN)
#define SEGOPS_IMPL_IF_UNREAD(role) SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_UNREAD)
#define SEGOPS_IMPL_IF_UNWRITTEN(role) SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_UNWRITTEN)
#define SEGOPS_IMPL_PICK_READ(rows, read, written, at) SEGOPS_IMPL_IF_##read
#define SEGOPS_IMPL_PICK_WRITTEN(rows, read, written, at) SEGOPS_IMPL_IF_##written
#define SEGOPS_IMPL_PICK_UNREAD(rows, read, written, at) SEGOPS_IMPL_UNLESS_##read
#define SEGOPS_IMPL_PICK_UNWRITTEN(rows, read, written, at) SEGOPS_IMPL_UNLESS_##written
#define SEGOPS_IMPL_IF_yes(...) __VA_ARGS__
#define SEGOPS_IMPL_IF_no(...)
#define SEGOPS_IMPL_UNLESS_yes(...)
#define SEGOPS_IMPL_UNLESS_no(...) __VA_ARGS__
#define SEGOPS_IMPL_CONST(role) SEGOPS_IMPL_IF_UNWRITTEN(role)(const)

/* Keep their arguments if the operation has a row SEGOPS_IMPL_SCATTERS_, and if that is a sum. */
#define SEGOPS_IMPL_IF_SCATTERS(op)                                                                \
    SEGOPS_IMPL_SECOND(SEGOPS_IMPL_SCATTERS_##op, SEGOPS_IMPL_IF_no, ~)
#define SEGOPS_IMPL_IF_ADDS(op)                                                                    \
    SEGOPS_IMPL_THIRD(SEGOPS_IMPL_SCATTERS_##op, ~, SEGOPS_IMPL_IF_no, ~)
#define SEGOPS_IMPL_AS_SUM ~, SEGOPS_IMPL_IF_yes, SEGOPS_IMPL_IF_yes
#define SEGOPS_IMPL_AS_EXTREME ~, SEGOPS_IMPL_IF_yes, SEGOPS_IMPL_IF_no
#define SEGOPS_IMPL_THIRD(...) SEGOPS_IMPL_THIRD_OF(__VA_ARGS__)
#define SEGOPS_IMPL_THIRD_OF(first, second, third, ...) third
#define SEGOPS_IMPL_SECOND(...) SEGOPS_IMPL_SECOND_OF(__VA_ARGS__)
#define SEGOPS_IMPL_SECOND_OF(first, second, ...) second

/* X(type, name) for the parameter that comes after the context. */
#define SEGOPS_IMPL_WHERE(X, op) SEGOPS_IMPL_OP_##op(SEGOPS_IMPL_PICK_WHERE)(X)
#define SEGOPS_IMPL_PICK_WHERE(engine, family, form) SEGOPS_IMPL_WHERE_##engine
#define SEGOPS_IMPL_WHERE_reduction(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_average(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_tally(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_map(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_copy(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_contraction(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_share(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_running(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_offsets(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_ids(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_group(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_compact(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_top(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_bottom(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_sort(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_quantile(X) X(segops_segments, seg)
#define SEGOPS_IMPL_WHERE_elementwise(X) X(int64_t, n)
#define SEGOPS_IMPL_WHERE_prefix(X) X(int64_t, m)
#define SEGOPS_IMPL_WHERE_select(X) X(int64_t, m)
#define SEGOPS_IMPL_DECLARATOR(type, name) type name
#define SEGOPS_IMPL_NAME(type, name) name

/* Each type's segops_type plus 1. None is 0, so each can be an array's length. */
#define SEGOPS_IMPL_TYPE_CODE(name, type) segops_impl_code_##type = (name) + 1,
enum {
    SEGOPS_IMPL_TYPE_NAMES(SEGOPS_IMPL_TYPE_CODE) segops_impl_code_u8,
    segops_impl_code_e4m3,
    segops_impl_code_e5m2,
    segops_impl_code_other
};

#define SEGOPS_IMPL_PARAMETER(type, role, shape, name)                                             \
    , SEGOPS_IMPL_CONST(role) SEGOPS_IMPL_SHAPED(segops_, role, shape, type) * name
#define SEGOPS_IMPL_PARAMETER_OPTION(type, name) , type name
#define SEGOPS_IMPL_PROTOTYPE(op, type)                                                            \
    segops_status segops_##op##_##type(segops_context *ctx,                                        \
                                       SEGOPS_IMPL_WHERE(SEGOPS_IMPL_DECLARATOR, op)               \
                                           SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_PARAMETER, op, type))
#define SEGOPS_IMPL_DECLARE(op, type) SEGOPS_IMPL_PROTOTYPE(op, type);

#ifdef __cplusplus
#define SEGOPS_IMPL_ASSERT static_assert
#else
#define SEGOPS_IMPL_ASSERT _Static_assert
#endif

/* Qualifies a function that both back ends share. */
#ifdef __CUDACC__
#define SEGOPS_IMPL_SHARED __host__ __device__
#else
#define SEGOPS_IMPL_SHARED
#endif
#define SEGOPS_IMPL_FN static inline SEGOPS_IMPL_SHARED

/* Host functions that must, and must not, be inlined; and a parameter that may go unused. */
#ifdef __GNUC__
#define SEGOPS_IMPL_UNUSED __attribute__((unused))
#define SEGOPS_IMPL_INLINE static inline __attribute__((always_inline))
#define SEGOPS_IMPL_OUTLINE static __attribute__((noinline))
#else
#define SEGOPS_IMPL_UNUSED
#define SEGOPS_IMPL_INLINE static inline
#define SEGOPS_IMPL_OUTLINE static
#endif

#endif
