/* The checks that come before any call does its work. */
#ifndef SEGOPS_IMPL_CORE_CHECKS_H
#define SEGOPS_IMPL_CORE_CHECKS_H

#include "errors.h"
#include "scope.h"

/* Unlikely values, so that a context that was never initialised is likely to be noticed. */
enum { segops_impl_cpu = 0x5e60c901, segops_impl_cuda = 0x5e60c902 };

/* launch.cuh defines this, or else without_cuda.h does, to say that CUDA was not built. */
static inline segops_status segops_impl_cuda_check_device(segops_context *ctx);

static inline bool segops_impl_on_cpu(const segops_context *ctx) {
    return ctx->impl.backend == segops_impl_cpu;
}

static inline segops_status segops_impl_check_context(segops_context *ctx, const char *call) {
    SEGOPS_IMPL_TRY(segops_impl_enter(ctx, call));
    if (ctx->impl.backend == segops_impl_cuda)
        return segops_impl_cuda_check_device(ctx);
    return segops_impl_on_cpu(ctx) ? SEGOPS_OK : segops_impl_fail(ctx, SEGOPS_ERROR_CONTEXT);
}

/* Tells the compiler that the array may be read and written here, as any type. The caller's
 * long long or __half is our int64_t or segops_f16, and where the implementation is in the
 * caller's file, strict aliasing would let accesses of the two pass each other. */
static inline void segops_impl_alias_barrier(const void *array) {
#ifdef __GNUC__
    __asm__ volatile("" : : "r"(array) : "memory");
#else
    (void)array;
#endif
}

static inline segops_status segops_impl_check_array(segops_context *ctx, const char *name,
                                                    const void *array, int64_t count,
                                                    size_t alignment) {
    if (count == 0)
        return SEGOPS_OK;
    if (array == NULL)
        return segops_impl_refuse_with(ctx, SEGOPS_ERROR_NULL_POINTER, name, " is null", "");
    if ((uintptr_t)array % alignment != 0)
        return segops_impl_refuse_with(ctx, SEGOPS_ERROR_MISALIGNED, name,
                                       " is not aligned to its scalar type", "");
    segops_impl_alias_barrier(array);
    return SEGOPS_OK;
}

/* Refuses the first of these modifiers that the segments have, in the words before and after. */
static inline segops_status segops_impl_forbid(segops_context *ctx, const segops_impl_layout *seg,
                                               unsigned modifiers, segops_status status,
                                               const char *before, const char *after) {
    if (!segops_impl_has(seg, modifiers))
        return SEGOPS_OK;
    return segops_impl_refuse_with(ctx, status, before,
                                   segops_impl_modifier_name(seg->modifiers & modifiers), after);
}

/* For an operation that takes none of these modifiers. */
static inline segops_status
segops_impl_check_without(segops_context *ctx, const segops_impl_layout *seg, unsigned modifiers) {
    return segops_impl_forbid(ctx, seg, modifiers, SEGOPS_ERROR_UNSUPPORTED, "does not take ", "");
}

/* For an operation that is neither a reduction nor a scan. */
static inline segops_status segops_impl_check_no_axis(segops_context *ctx,
                                                      const segops_impl_layout *seg) {
    return seg->axis
               ? segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED, "does not take segops_axis")
               : SEGOPS_OK;
}

static inline segops_status segops_impl_check_ordered(segops_context *ctx,
                                                      const segops_impl_layout *seg) {
    if (seg->layout != segops_impl_unsorted_ids)
        return SEGOPS_OK;
    return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSORTED,
                              "does not take unsorted ids: order them with segops_group");
}

static inline segops_status segops_impl_check_modifiers(segops_context *ctx,
                                                        const segops_segments *segments) {
    const segops_impl_layout *const seg = &segments->impl;
    const segops_impl_notes *const notes = &segments->impl_notes;
    if (notes->refusal != SEGOPS_OK)
        return segops_impl_refuse_with(ctx, notes->refusal, notes->culprit, " ", notes->fault);
    if (seg->layout == segops_impl_no_layout)
        return segops_impl_refuse(
            ctx, SEGOPS_ERROR_UNSUPPORTED,
            "the segments are blank: make them with segops_offsets or the like");
    if (segops_impl_has(seg, segops_impl_filled))
        SEGOPS_IMPL_TRY(segops_impl_forbid(ctx, seg, segops_impl_accumulated,
                                           SEGOPS_ERROR_UNSUPPORTED, "",
                                           " cannot be combined with segops_if_empty"));
    if (seg->axis)
        return segops_impl_forbid(
            ctx, seg,
            ~(0U | segops_impl_live | segops_impl_filled | segops_impl_accumulated |
              segops_impl_invariant | segops_impl_reversed),
            SEGOPS_ERROR_UNSUPPORTED, "", " cannot be combined with segops_axis");
    if (!segops_impl_has(seg, segops_impl_rowed) || seg->width % seg->heads != 0)
        SEGOPS_IMPL_TRY(segops_impl_forbid(ctx, seg, segops_impl_headed, SEGOPS_ERROR_MODIFIER, "",
                                           " needs segops_rows, with a width that it divides"));
    if (segops_impl_has(seg, segops_impl_ranged))
        SEGOPS_IMPL_TRY(segops_impl_forbid(ctx, seg, segops_impl_listed, SEGOPS_ERROR_UNSUPPORTED,
                                           "", " cannot be combined with segops_range"));
    if (seg->layout != segops_impl_unsorted_ids)
        return SEGOPS_OK;
    return segops_impl_forbid(ctx, seg, segops_impl_listed | segops_impl_permuted,
                              SEGOPS_ERROR_UNSORTED, "", " cannot be combined with unsorted ids");
}

/* Gathers are for reductions, and only those have results and weights. Only a scan that `runs` has
 * a direction. */
static inline segops_status
segops_impl_check_per_element(segops_context *ctx, const segops_impl_layout *seg, bool runs) {
    return segops_impl_check_without(ctx, seg,
                                     segops_impl_of_built_ins | segops_impl_gathered |
                                         (runs ? 0U : 0U | segops_impl_reversed));
}

static inline segops_status segops_impl_check_map(segops_context *ctx,
                                                  const segops_impl_layout *seg) {
    SEGOPS_IMPL_TRY(segops_impl_check_no_axis(ctx, seg));
    return segops_impl_check_per_element(ctx, seg, false);
}

/* `largest` is the greatest index that the output may have to hold. */
static inline segops_status segops_impl_check_holds(segops_context *ctx, int64_t largest,
                                                    size_t index_bytes) {
    if (index_bytes < 8 && largest > INT32_MAX)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_SIZE, "the output needs int64_t at this size");
    return SEGOPS_OK;
}

/* For an operation that takes ordered segments of single elements, with a scope and an order. */
static inline segops_status segops_impl_check_elements(segops_context *ctx,
                                                       const segops_impl_layout *seg,
                                                       unsigned also_takes) {
    SEGOPS_IMPL_TRY(segops_impl_check_ordered(ctx, seg));
    if (seg->axis && seg->width != 1)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED,
                                  "does not take segops_axis along dim 1, unless d1 is 1");
    return segops_impl_check_without(ctx, seg,
                                     ~(also_takes | segops_impl_narrowed | segops_impl_permuted |
                                       segops_impl_capped | segops_impl_invariant));
}

static inline segops_status segops_impl_check_conversion(segops_context *ctx,
                                                         const segops_impl_layout *seg,
                                                         bool from_ids, int64_t largest,
                                                         size_t index_bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_ordered(ctx, seg));
    if (segops_impl_has_ids(seg) != from_ids)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED,
                                  from_ids ? "takes only ids" : "does not take ids");
    if (seg->layout == segops_impl_padded)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED, "does not take segops_padded");
    SEGOPS_IMPL_TRY(segops_impl_check_no_axis(ctx, seg));
    SEGOPS_IMPL_TRY(segops_impl_check_without(ctx, seg, ~0U));
    return segops_impl_check_holds(ctx, largest, index_bytes);
}

static inline segops_status segops_impl_check_call(segops_context *ctx, const char *call,
                                                   const segops_segments *segments) {
    const segops_impl_layout *const seg = &segments->impl;
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx, call));
    SEGOPS_IMPL_TRY(segops_impl_check_modifiers(ctx, segments));
    if (segops_impl_has(seg, segops_impl_listed))
        SEGOPS_IMPL_TRY(segops_impl_check_array(ctx, "the list of segops_subset", seg->list,
                                                seg->count, seg->list_bytes));
    if (segops_impl_has(seg, segops_impl_gathered))
        SEGOPS_IMPL_TRY(segops_impl_check_array(ctx, "the index of segops_gather", seg->gather,
                                                seg->n, seg->gather_bytes));
    if (segops_impl_has(seg, segops_impl_permuted))
        SEGOPS_IMPL_TRY(segops_impl_check_array(ctx, "the order of segops_permute", seg->order,
                                                seg->n, seg->order_bytes));
    if (segops_impl_has(seg, segops_impl_live))
        SEGOPS_IMPL_TRY(segops_impl_check_array(ctx, "the count of segops_live", seg->live, 1,
                                                seg->live_bytes));
    if (segops_impl_has(seg, segops_impl_masked))
        SEGOPS_IMPL_TRY(
            segops_impl_check_array(ctx, "the mask of segops_where", seg->mask, seg->m, 1));
    const char *const index = segops_impl_has_ids(seg)            ? "ids"
                              : seg->layout == segops_impl_padded ? "lengths"
                                                                  : "offsets";
    return segops_impl_check_array(ctx, index, seg->index, segops_impl_entries(seg),
                                   seg->index_bytes);
}

/* The last check, because it is the only one that waits. The implementation file defines it, so
 * that its SEGOPS_DEBUG covers the operations of every file. */
#ifdef __cplusplus
extern "C"
#endif
    segops_status segops_impl_check_debug(segops_context *ctx, const segops_segments *seg);

#endif
