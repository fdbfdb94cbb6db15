/* segops_reduce: the reductions from x to out, chosen at run time among those that were built. */
#ifndef SEGOPS_IMPL_API_BY_ENUM_H
#define SEGOPS_IMPL_API_BY_ENUM_H

#include "../core/checks.h"

/* A build that spreads the pairs over several files names them all here. */
#if !defined(SEGOPS_IMPL_BUILT) && defined(SEGOPS_ONLY)
#define SEGOPS_IMPL_BUILT SEGOPS_ONLY
#elif !defined(SEGOPS_IMPL_BUILT)
#define SEGOPS_IMPL_BUILT SEGOPS_IMPL_PAIRS
#endif

#define SEGOPS_IMPL_OP_CODE(unused, op) segops_impl_op_##op,
enum { SEGOPS_IMPL_OPS(SEGOPS_IMPL_OP_CODE, ~) segops_impl_no_op };

#define SEGOPS_IMPL_CODE_OF_OP(name, op) name == wanted ? segops_impl_op_##op:
static inline int segops_impl_code_of_op(segops_op wanted) {
    return SEGOPS_IMPL_OP_NAMES(SEGOPS_IMPL_CODE_OF_OP) segops_impl_no_op;
}

static inline int segops_impl_code_of_type(segops_type wanted) {
    return (unsigned)wanted < segops_impl_code_other ? (int)wanted + 1 : segops_impl_code_other;
}

#define SEGOPS_IMPL_KEY(op, type) ((op) * (segops_impl_code_other + 1) + (type))
#define SEGOPS_IMPL_CASE(op, type)                                                                 \
    case SEGOPS_IMPL_KEY(segops_impl_op_##op, segops_impl_code_##type):

/* Only pairs of these forms get a case: the comma puts SEGOPS_IMPL_FOLD_CASE second. */
#define SEGOPS_IMPL_CASE_FOR_fold ~, SEGOPS_IMPL_FOLD_CASE
#define SEGOPS_IMPL_CASE_FOR_statistic ~, SEGOPS_IMPL_FOLD_CASE
#define SEGOPS_IMPL_PICK_CASE(engine, family, form)                                                \
    SEGOPS_IMPL_SECOND(SEGOPS_IMPL_CASE_FOR_##form, SEGOPS_IMPL_NO_CASE, ~)
#define SEGOPS_IMPL_NO_CASE(op, type)
#define SEGOPS_IMPL_FOLD_CASE(op, type)                                                            \
    SEGOPS_IMPL_CASE(op, type)                                                                     \
    return segops_##op##_##type(ctx, seg,                                                          \
                                (const SEGOPS_IMPL_SHAPED(segops_, source, whole, type) *)x,       \
                                (SEGOPS_IMPL_SHAPED(segops_, result, whole, type) *)out);
#define SEGOPS_IMPL_BUILT_CASE(op, type) SEGOPS_IMPL_OP_##op(SEGOPS_IMPL_PICK_CASE)(op, type)

segops_status segops_reduce(segops_context *ctx, segops_segments seg, segops_op op,
                            segops_type type, const void *x, void *out) {
    const int key = SEGOPS_IMPL_KEY(segops_impl_code_of_op(op), segops_impl_code_of_type(type));
    (void)seg, (void)x, (void)out; /* none may have been built */
    switch (key) {
        SEGOPS_IMPL_BUILT(SEGOPS_IMPL_BUILT_CASE)
    default:
        break;
    }
    (void)segops_impl_enter(ctx, "reduce");
    switch (key) {
        SEGOPS_IMPL_PAIRS(SEGOPS_IMPL_CASE)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_NOT_BUILT,
                                  "SEGOPS_ONLY left out this op and type");
    default:
        return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED, "this op does not take this type");
    }
}

#endif
