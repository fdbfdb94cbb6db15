/* Defines the typed call of each pair in SEGOPS_ONLY, or of every pair. The front door that
 * includes this has defined SEGOPS_IMPL_CUDA and the SEGOPS_IMPL_CUDA_<engine> macros. */
#ifndef SEGOPS_IMPL_PAIRS_H
#define SEGOPS_IMPL_PAIRS_H

#include "checks.h"
#include "cpu_reduce.h"
#include "reductions.h"

#ifdef SEGOPS_ONLY
/* Checked before anything is expanded from it, so that a mistake is named in the first error. */
#ifdef __cplusplus
#define SEGOPS_IMPL_ASSERT static_assert
#else
#define SEGOPS_IMPL_ASSERT _Static_assert
#endif
#define SEGOPS_IMPL_TYPE_BIT(op, type) | (1 << segops_impl_code_##type)
#define SEGOPS_IMPL_TYPE_SET(unused, op)                                                           \
    segops_impl_types_of_##op = 0 SEGOPS_IMPL_PAIRS_OF(SEGOPS_IMPL_TYPE_BIT, op),
enum { SEGOPS_IMPL_OPS(SEGOPS_IMPL_TYPE_SET, ~) };
#define SEGOPS_IMPL_ASSERT_PAIR(op, type)                                                          \
    SEGOPS_IMPL_ASSERT((segops_impl_types_of_##op >> segops_impl_code_##type) & 1,                 \
                       "SEGOPS_ONLY: " #op " does not take " #type);
SEGOPS_ONLY(SEGOPS_IMPL_ASSERT_PAIR)
#endif

#define SEGOPS_IMPL_MEMBER(type, role, shape, name)                                                \
    SEGOPS_IMPL_CONST_##role SEGOPS_IMPL_SHAPED(segops_, scalar, type) * name;

#define SEGOPS_IMPL_LENGTH_input seg.impl.n
#define SEGOPS_IMPL_LENGTH_result seg.impl.m

#define SEGOPS_IMPL_BIND(type, role, shape, name)                                                  \
    SEGOPS_IMPL_TRY(segops_impl_check_array(name, SEGOPS_IMPL_LENGTH_##role, sizeof *args.name));  \
    args.name = (SEGOPS_IMPL_CONST_##role SEGOPS_IMPL_SHAPED(segops_, scalar, type) *)name;

#define SEGOPS_IMPL_DEFINE_FOLD(op, pair, fetches, measures, type, scalar, compute, parts)         \
    typedef struct pair##_args {                                                                   \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_MEMBER, op, type)                                           \
        segops_##compute fill;                                                                     \
    } pair##_args;                                                                                 \
    SEGOPS_IMPL_HOOKS_##op(pair, type, scalar, compute, parts)                                     \
        SEGOPS_IMPL_CPU_REDUCTION(pair, fetches)                                                   \
    SEGOPS_IMPL_CUDA_REDUCTION(pair, fetches, measures)                                            \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        pair##_args args;                                                                          \
        SEGOPS_IMPL_TRY(segops_impl_check_call(ctx, &seg.impl));                                   \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_BIND, op, type)                                             \
        if (seg.impl.has_fill && !segops_impl_holds_##compute(seg.impl.fill))                      \
            return SEGOPS_ERROR_MODIFIER;                                                          \
        args.fill = seg.impl.has_fill ? (segops_##compute)seg.impl.fill : pair##_empty();          \
        SEGOPS_IMPL_TRY(segops_impl_check_debug(ctx, seg));                                        \
        if (seg.impl.m == 0)                                                                       \
            return SEGOPS_OK;                                                                      \
        if (!segops_impl_on_cpu(ctx))                                                              \
            return pair##_on_gpu(ctx, seg.impl, args);                                             \
        ctx->impl.broken |= !pair##_on_cpu(seg.impl, args);                                        \
        return SEGOPS_OK;                                                                          \
    }

/* One for each engine in ops.def. */
#define SEGOPS_IMPL_DEFINE_reduction(op, pair, ...)                                                \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, true, false, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_average(op, pair, ...)                                                  \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, true, true, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_tally(op, pair, ...)                                                    \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, false, true, __VA_ARGS__)

/* The engine's macro is reached through both tables, so an unknown name never invokes it. */
#define SEGOPS_IMPL_PICK_ENGINE(engine, family, form) SEGOPS_IMPL_DEFINE_##engine
#define SEGOPS_IMPL_ENGINE_OF(op, ...) SEGOPS_IMPL_OP_##op(SEGOPS_IMPL_PICK_ENGINE)
#define SEGOPS_IMPL_ROW_OF(unused, ...) __VA_ARGS__
#define SEGOPS_IMPL_DEFINE(op, type)                                                               \
    SEGOPS_IMPL_TYPE_##type(SEGOPS_IMPL_ENGINE_OF, op)(op, segops_impl_##op##_##type,              \
                                                       SEGOPS_IMPL_ROW(SEGOPS_IMPL_ROW_OF, type))

#ifdef SEGOPS_ONLY
SEGOPS_ONLY(SEGOPS_IMPL_DEFINE)
#else
SEGOPS_IMPL_PAIRS(SEGOPS_IMPL_DEFINE)
#endif

/* A build that spreads the pairs over several files defines this in all but one. */
#ifndef SEGOPS_IMPL_PAIRS_ALONE
#include "context.h"
#include "segments.h"
#endif

#endif
