/* Defines the typed call of each pair in SEGOPS_ONLY, or of every pair. */
#ifndef SEGOPS_IMPL_API_PAIRS_H
#define SEGOPS_IMPL_API_PAIRS_H

#include "calls.h"
#include "order.h"

#ifdef SEGOPS_ONLY
/* Checked before anything is expanded from it, so that a mistake is named in the first error. */
#define SEGOPS_IMPL_TYPE_BIT(op, type) | (1 << segops_impl_code_##type)
#define SEGOPS_IMPL_TYPE_SET(unused, op)                                                           \
    segops_impl_types_of_##op = 0 SEGOPS_IMPL_PAIRS_OF(SEGOPS_IMPL_TYPE_BIT, op),
enum { SEGOPS_IMPL_OPS(SEGOPS_IMPL_TYPE_SET, ~) };
#define SEGOPS_IMPL_ASSERT_PAIR(op, type)                                                          \
    SEGOPS_IMPL_ASSERT((segops_impl_types_of_##op >> segops_impl_code_##type) & 1,                 \
                       "SEGOPS_ONLY: " #op " does not take " #type);
SEGOPS_ONLY(SEGOPS_IMPL_ASSERT_PAIR)
#endif

/* The engine's macro is reached through both tables, so an unknown name never invokes it. */
#define SEGOPS_IMPL_PICK_ENGINE(engine, family, form) SEGOPS_IMPL_DEFINE_##engine
#define SEGOPS_IMPL_ENGINE_OF(op, ...) SEGOPS_IMPL_OP_##op(SEGOPS_IMPL_PICK_ENGINE)
#define SEGOPS_IMPL_ROW_OF(op, type, scalar, compute, parts)                                       \
    segops_impl_##op##_##compute##x##parts, compute, parts
#define SEGOPS_IMPL_DEFINE(op, type)                                                               \
    SEGOPS_IMPL_WITH_ROW(SEGOPS_IMPL_HELD(result, type), SEGOPS_IMPL_ENGINE_OF, op)(               \
        op, segops_impl_##op##_##type, type,                                                       \
        SEGOPS_IMPL_WITH_ROW(SEGOPS_IMPL_HELD(result, type), SEGOPS_IMPL_ROW_OF, op))

#ifdef SEGOPS_ONLY
SEGOPS_ONLY(SEGOPS_IMPL_DEFINE)
#else
SEGOPS_IMPL_PAIRS(SEGOPS_IMPL_DEFINE)
#endif

/* A build that spreads the pairs over several files defines this in all but one. */
#ifndef SEGOPS_IMPL_PAIRS_ALONE
#include "by_enum.h"
#include "context.h"
#include "segments.h"
#include "validate.h"
#endif

#endif
