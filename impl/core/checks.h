/* The checks that come before any call does its work. */
#ifndef SEGOPS_IMPL_CORE_CHECKS_H
#define SEGOPS_IMPL_CORE_CHECKS_H

#include "scope.h"

/* Unlikely values, so that a context that was never initialised is likely to be noticed. */
enum { segops_impl_cpu = 0x5e60c901, segops_impl_cuda = 0x5e60c902 };

#define SEGOPS_IMPL_TRY(call)                                                                      \
    do {                                                                                           \
        const segops_status segops_impl_status = (call);                                           \
        if (segops_impl_status != SEGOPS_OK)                                                       \
            return segops_impl_status;                                                             \
    } while (0)

/* launch.cuh defines this, or else without_cuda.h does, to say that CUDA was not built. */
static inline segops_status segops_impl_cuda_check_device(segops_context *ctx);

static inline bool segops_impl_on_cpu(const segops_context *ctx) {
    return ctx->impl.backend == segops_impl_cpu;
}

static inline segops_status segops_impl_check_context(segops_context *ctx) {
    if (ctx == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    if (ctx->impl.backend == segops_impl_cuda)
        return segops_impl_cuda_check_device(ctx);
    return segops_impl_on_cpu(ctx) ? SEGOPS_OK : SEGOPS_ERROR_CONTEXT;
}

static inline segops_status segops_impl_check_array(const void *array, int64_t count,
                                                    size_t alignment) {
    if (count == 0)
        return SEGOPS_OK;
    if (array == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    return (uintptr_t)array % alignment == 0 ? SEGOPS_OK : SEGOPS_ERROR_MISALIGNED;
}

static inline segops_status segops_impl_check_modifiers(const segops_impl_layout *seg) {
    SEGOPS_IMPL_TRY(seg->refusal);
    if (seg->layout == segops_impl_no_layout)
        return SEGOPS_ERROR_UNSUPPORTED;
    if (seg->axis && segops_impl_has(seg, ~(0U | segops_impl_live | segops_impl_filled)))
        return SEGOPS_ERROR_UNSUPPORTED;
    if (segops_impl_has(seg, segops_impl_listed) && segops_impl_has(seg, segops_impl_ranged))
        return SEGOPS_ERROR_UNSUPPORTED;
    const bool needs_order = segops_impl_has(seg, segops_impl_listed | segops_impl_permuted);
    return needs_order && seg->layout == segops_impl_unsorted_ids ? SEGOPS_ERROR_UNSORTED
                                                                  : SEGOPS_OK;
}

/* Axes and gathers are for reductions, and only their results can be empty. */
static inline bool segops_impl_suits_map(const segops_impl_layout *seg) {
    return !seg->axis && !segops_impl_has(seg, segops_impl_filled | segops_impl_gathered);
}

/* `largest` is the greatest index that the output may have to hold. */
static inline segops_status segops_impl_fits_conversion(const segops_impl_layout *seg,
                                                        bool from_ids, int64_t largest,
                                                        size_t index_bytes) {
    if (seg->layout == segops_impl_unsorted_ids)
        return SEGOPS_ERROR_UNSORTED;
    if (segops_impl_has_ids(seg) != from_ids || seg->modifiers != 0 || seg->axis)
        return SEGOPS_ERROR_UNSUPPORTED;
    return index_bytes < 8 && largest > INT32_MAX ? SEGOPS_ERROR_SIZE : SEGOPS_OK;
}

static inline segops_status segops_impl_check_call(segops_context *ctx,
                                                   const segops_impl_layout *seg) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx));
    SEGOPS_IMPL_TRY(segops_impl_check_modifiers(seg));
    if (segops_impl_has(seg, segops_impl_listed))
        SEGOPS_IMPL_TRY(segops_impl_check_array(seg->list, seg->count, seg->list_bytes));
    if (segops_impl_has(seg, segops_impl_gathered))
        SEGOPS_IMPL_TRY(segops_impl_check_array(seg->gather, seg->n, seg->gather_bytes));
    if (segops_impl_has(seg, segops_impl_permuted))
        SEGOPS_IMPL_TRY(segops_impl_check_array(seg->order, seg->n, seg->order_bytes));
    if (segops_impl_has(seg, segops_impl_live))
        SEGOPS_IMPL_TRY(segops_impl_check_array(seg->live, 1, seg->live_bytes));
    if (segops_impl_has(seg, segops_impl_masked))
        SEGOPS_IMPL_TRY(segops_impl_check_array(seg->mask, seg->m, 1));
    return segops_impl_check_array(seg->index, segops_impl_entries(seg), seg->index_bytes);
}

/* The last check, because it is the only one that waits. The implementation file defines it, so
 * that its SEGOPS_DEBUG covers the operations of every file. */
#ifdef __cplusplus
extern "C"
#endif
    segops_status segops_impl_check_debug(segops_context *ctx, const segops_segments *seg);

#endif
