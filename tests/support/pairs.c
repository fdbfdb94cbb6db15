#include "pairs.h"

#ifdef SAMPLE_PAIRS
#include "../shim/pairs.h"
#define BUILT_PAIRS SEGOPS_ONLY
#else
#define BUILT_PAIRS SEGOPS_IMPL_PAIRS
#endif

#define TYPE_INFO(unused, type, scalar, compute, parts)                                            \
    static const type_info info_##type = {#type, kind_##scalar, sizeof(segops_##scalar), parts};   \
    _Static_assert(sizeof(segops_##type) == (parts) * sizeof(segops_##scalar), #type " is "        \
                                                                                     "packed");
SEGOPS_IMPL_READABLE_TYPES(TYPE_INFO)
TYPE_INFO(~, u8, u8, u8, 1)

int pair_correction = 1, pair_descending;
int64_t pair_k = 1;
double pair_q;

#define TAKE_ARRAY(type, role, shape, name) void *const name = *arrays++;
#define PASS_ARRAY(type, role, shape, name) , name
#define TAKE_ARRAY_OPTION(type, name)
#define PASS_ARRAY_OPTION(type, name) , OPTION_##name
#define OPTION_correction pair_correction
#define OPTION_descending pair_descending
#define OPTION_k pair_k
#define OPTION_q pair_q
#define OPTION_scratch NULL
#define OPTION_bytes 0
#define PASS_WHERE(type, name) WHERE_##name
#define WHERE_seg seg
#define WHERE_n seg.impl.n
#define WHERE_m seg.impl.m
#define CALL(op, type)                                                                             \
    static segops_status call_##op##_##type(segops_context *ctx, segops_segments seg,              \
                                            void *const *arrays) {                                 \
        SEGOPS_IMPL_ARRAYS(TAKE_ARRAY, op, type)                                                   \
        return segops_##op##_##type(ctx, SEGOPS_IMPL_WHERE(PASS_WHERE, op)                         \
                                             SEGOPS_IMPL_ARRAYS(PASS_ARRAY, op, type));            \
    }
BUILT_PAIRS(CALL)

#define ARRAY_INFO(type, role, shape, name)                                                        \
    {role_##role, &SEGOPS_IMPL_SHAPED(info_, role, shape, type), #name},
#define ARRAY_INFO_OPTION(type, name)
#define ENGINE(engine, family, form) engine_##engine
#define PAIR_INFO(op, type)                                                                        \
    {#op "_" #type,                                                                                \
     #op,                                                                                          \
     SEGOPS_IMPL_OP_##op(ENGINE),                                                                  \
     &SEGOPS_IMPL_SHAPED(info_, result, whole, type),                                              \
     (segops_type)(segops_impl_code_##type - 1),                                                   \
     call_##op##_##type,                                                                           \
     {SEGOPS_IMPL_ARRAYS(ARRAY_INFO, op, type)}},
const pair_info pairs[] = {BUILT_PAIRS(PAIR_INFO){0}};

const pair_info *find_pair(const char *name) {
    for (const pair_info *pair = pairs; pair->name != NULL; ++pair)
        if (strcmp(pair->name, name) == 0)
            return pair;
    return NULL;
}
