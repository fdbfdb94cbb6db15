/* SEGOPS_REDUCTION, SEGOPS_MAP and SEGOPS_SCAN, for a file that defines SEGOPS_CUSTOM. */
#ifndef SEGOPS_IMPL_API_CUSTOM_H
#define SEGOPS_IMPL_API_CUSTOM_H

#include "../core/only_with.h"
#include "../cpu/rewrite.h"
#include "../math/states.h"
#include "hooks.h"

/* nvcc only warns where a hook calls a function that lacks SEGOPS_FN, and drops the hook's code.
 * These make that an error, to the end of the file. */
#ifdef __NVCC__
#pragma nv_diag_error 20011, 20013, 20014, 20015
#endif

#ifndef SEGOPS_GPU_ONLY
#define SEGOPS_FN SEGOPS_IMPL_FN
#define SEGOPS_IMPL_UNLESS_GPU_ONLY(define, ...) define(__VA_ARGS__)
#define SEGOPS_IMPL_USER_ON_CPU(ctx, call) segops_impl_report(ctx, call)
#define SEGOPS_IMPL_USER_HAS_CPU true
#else
#ifndef __device__
#error "SEGOPS_GPU_ONLY: compile this file with nvcc -x cu"
#endif
#define SEGOPS_FN static inline __device__
#define SEGOPS_IMPL_UNLESS_GPU_ONLY(...)
#define SEGOPS_IMPL_USER_ON_CPU(ctx, call) SEGOPS_OK
#define SEGOPS_IMPL_USER_HAS_CPU false
#endif

#define SEGOPS_MAX_STATE_BYTES 128

/* The condition is optional, and C11 has no empty list of variable arguments. */
#define SEGOPS_REDUCTION(...) SEGOPS_IMPL_USER_REDUCTION(__VA_ARGS__, segops_impl_always, ~)
#define SEGOPS_MAP(...) SEGOPS_IMPL_USER_MAP(__VA_ARGS__, segops_impl_always, ~)

#ifdef __cplusplus
#define SEGOPS_IMPL_ALIGNMENT alignof
#else
#define SEGOPS_IMPL_ALIGNMENT _Alignof
#endif

SEGOPS_IMPL_FN segops_slot segops_impl_public_slot(segops_impl_slot slot) {
    const segops_slot told = {slot.segment, slot.column, slot.place, slot.length == 0};
    return told;
}

/* What an empty segment gets is up to the store hook, so segops_if_empty is refused. */
static inline segops_status segops_impl_check_user_reduction(segops_context *ctx,
                                                             const segops_impl_layout *seg) {
    SEGOPS_IMPL_TRY(segops_impl_check_ordered(ctx, seg));
    return segops_impl_check_without(ctx, seg, segops_impl_of_built_ins | segops_impl_reversed);
}

static inline segops_status segops_impl_check_user_scan(segops_context *ctx,
                                                        const segops_impl_layout *seg) {
    SEGOPS_IMPL_TRY(segops_impl_check_ordered(ctx, seg));
    return segops_impl_check_per_element(ctx, seg, true);
}

static inline segops_status
segops_impl_check_user_call(segops_context *ctx, const char *call, const segops_segments *seg,
                            segops_status (*check)(segops_context *, const segops_impl_layout *)) {
    SEGOPS_IMPL_TRY(segops_impl_check_call(ctx, call, seg));
    if (!SEGOPS_IMPL_USER_HAS_CPU && segops_impl_on_cpu(ctx))
        return segops_impl_refuse(ctx, SEGOPS_ERROR_NOT_BUILT, "SEGOPS_GPU_ONLY left out the CPU");
    SEGOPS_IMPL_TRY(check(ctx, &seg->impl));
    SEGOPS_IMPL_TRY(segops_impl_check_built(ctx, &seg->impl));
    return segops_impl_check_debug(ctx, seg);
}

/* It ends with a declaration, which takes the user's semicolon. */
#define SEGOPS_IMPL_USER_CALL(name, args, check, per_element, on_gpu)                              \
    static inline segops_status name(segops_context *segops_impl_ctx,                              \
                                     segops_segments segops_impl_seg, args segops_impl_a) {        \
        SEGOPS_IMPL_TRY(                                                                           \
            segops_impl_check_user_call(segops_impl_ctx, #name, &segops_impl_seg, check));         \
        if (segops_impl_is_idle(&segops_impl_seg.impl, per_element))                               \
            return SEGOPS_OK;                                                                      \
        return segops_impl_on_cpu(segops_impl_ctx)                                                 \
                   ? SEGOPS_IMPL_USER_ON_CPU(                                                      \
                         segops_impl_ctx,                                                          \
                         segops_impl_user_##name##_on_cpu(segops_impl_seg.impl, segops_impl_a))    \
                   : on_gpu;                                                                       \
    }                                                                                              \
    struct segops_impl_semicolon
#define SEGOPS_IMPL_USER_ON_GPU(engine, name)                                                      \
    SEGOPS_IMPL_CUDA(engine<segops_impl_user_##name##_op>, segops_impl_ctx, segops_impl_seg.impl,  \
                     segops_impl_a, segops_impl_longest(&segops_impl_seg))

#define SEGOPS_IMPL_ASSERT_FETCH(name, args, state, fetch)                                         \
    SEGOPS_IMPL_ASSERT(sizeof(state) <= SEGOPS_MAX_STATE_BYTES,                                    \
                       #name ": the state " #state " is larger than 128 bytes");                   \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_ALIGNMENT(state) <= 16,                                         \
                       #name ": the state " #state " is aligned to more than 16 bytes");           \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_IS(fetch, state (*)(const args *, int64_t)) ||                  \
                           SEGOPS_IMPL_IS(fetch, state (*)(const args *, segops_element)),         \
                       #name ": " #fetch " must return " #state " and take const " #args           \
                             " *, then int64_t or segops_element")

#define SEGOPS_IMPL_USER_REDUCTION(name, args, state, fetch, store, condition, ...)                \
    SEGOPS_IMPL_ASSERT_FETCH(name, args, state, fetch);                                            \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_IS(store, void (*)(const args *, segops_slot, state)),          \
                       #name ": " #store " must return void and take const " #args                 \
                             " *, segops_slot and " #state);                                       \
    SEGOPS_IMPL_ASSERT_CONDITION(name, args, condition);                                           \
    SEGOPS_IMPL_UNLESS_GPU_ONLY(SEGOPS_IMPL_CPU_REDUCTION, segops_impl_user_##name, args, state,   \
                                fetch, store, condition, segops_impl_public_slot,                  \
                                segops_impl_needs_elements)                                        \
    SEGOPS_IMPL_CUDA_REDUCTION(segops_impl_user_##name, args, state, fetch, store, condition,      \
                               segops_impl_public_slot, segops_impl_needs_elements)                \
    SEGOPS_IMPL_USER_CALL(name, args, segops_impl_check_user_reduction, false,                     \
                          SEGOPS_IMPL_USER_ON_GPU(reduce, name))

#define SEGOPS_IMPL_USER_MAP(name, args, each, condition, ...)                                     \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_IS(each, void (*)(const args *, segops_element)),               \
                       #name ": " #each " must return void and take const " #args                  \
                             " * and segops_element");                                             \
    SEGOPS_IMPL_ASSERT_CONDITION(name, args, condition);                                           \
    SEGOPS_IMPL_CUDA_USER_MAP(segops_impl_user_##name, args, each, condition)                      \
    SEGOPS_IMPL_UNLESS_GPU_ONLY(SEGOPS_IMPL_CPU_MAP, segops_impl_user_##name, args, each,          \
                                condition)                                                         \
    SEGOPS_IMPL_USER_CALL(name, args, segops_impl_check_map, true,                                 \
                          SEGOPS_IMPL_USER_ON_GPU(map, name))

#define SEGOPS_SCAN(name, args, state, fetch, put)                                                 \
    SEGOPS_IMPL_ASSERT_FETCH(name, args, state, fetch);                                            \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_IS(put, void (*)(const args *, segops_element, state)),         \
                       #name ": " #put " must return void and take const " #args                   \
                             " *, segops_element and " #state);                                    \
    SEGOPS_IMPL_UNLESS_GPU_ONLY(SEGOPS_IMPL_CPU_USER_SCAN, segops_impl_user_##name, args, state,   \
                                fetch, put)                                                        \
    SEGOPS_IMPL_CUDA_USER_SCAN(segops_impl_user_##name, args, state, fetch, put,                   \
                               segops_impl_needs_elements)                                         \
    SEGOPS_IMPL_USER_CALL(name, args, segops_impl_check_user_scan, true,                           \
                          SEGOPS_IMPL_USER_ON_GPU(scan, name))

#define SEGOPS_IMPL_ASSERT_CONDITION(name, args, condition)                                        \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_IS(condition, bool (*)(const args *, int64_t)) ||               \
                           SEGOPS_IMPL_IS(condition, bool (*)(const void *, int64_t)),             \
                       #name ": " #condition " must return bool and take const " #args             \
                             " * and int64_t")

#endif
