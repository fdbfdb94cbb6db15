/* How a reduction or a softmax takes unsorted ids, and what it keeps in scratch memory.
 *
 * Real sums join their terms as integers, wherever those lie. So do the GPU's integer sums,
 * extremes and softmax. Anything else, and a large call with wide rows, groups the ids first, and
 * then runs through offsets and an order. */
#ifndef SEGOPS_IMPL_CORE_SCRATCH_PLAN_H
#define SEGOPS_IMPL_CORE_SCRATCH_PLAN_H

#include "fixed_point.h"
#include "group_plan.h"

/* Atomics take fewer launches than grouping, but each further column costs them more. So rows
 * beyond the first width are grouped if they have many cells, and from the second always. */
enum {
    segops_impl_scattered_width = 4,
    segops_impl_grouped_width = 64,
    segops_impl_scattered_cells = 1 << 21
};

static inline bool segops_impl_suits_atomics(const segops_impl_layout *seg) {
    return seg->width <= segops_impl_scattered_width ||
           (seg->width < segops_impl_grouped_width &&
            seg->n * seg->width <= segops_impl_scattered_cells);
}

/* An invariant sum must not depend on the elements' order. */
static inline bool segops_impl_scatters(const segops_impl_layout *seg) {
    return segops_impl_suits_atomics(seg) || segops_impl_has(seg, segops_impl_invariant);
}

/* An invariant softmax must have the bits of the ordered layouts. */
static inline bool segops_impl_scatters_softmax(const segops_impl_layout *seg) {
    return segops_impl_suits_atomics(seg) && !segops_impl_has(seg, segops_impl_invariant);
}

static inline uint8_t segops_impl_order_bytes(const segops_impl_layout *seg) {
    return seg->n > INT32_MAX ? 8 : 4;
}

/* Both are whole 16-byte words. */
static inline int64_t segops_impl_length_bytes(const segops_impl_layout *seg) {
    return (seg->m + 1) / 2 * 16;
}
static inline int64_t segops_impl_fixed_bytes(int64_t sums, int64_t digits) {
    return sums * digits * 16; /* a softmax keeps a whole term in the place of a scale */
}

/* Enough for every operation on a type of so many `parts` and `digits`, also with fewer
 * elements. */
static inline int64_t segops_impl_unsorted_bytes(const segops_impl_layout *seg, int parts,
                                                 int digits) {
    const int64_t grouped = (seg->m + 1 + seg->n) * segops_impl_order_bytes(seg) +
                            segops_impl_plan_group(seg).scratch_bytes;
    const int64_t fixed = seg->width < segops_impl_grouped_width || segops_impl_scatters(seg)
                              ? segops_impl_length_bytes(seg) +
                                    segops_impl_fixed_bytes(seg->m * seg->width * parts, digits)
                              : 0;
    return seg->layout == segops_impl_unsorted_ids
               ? segops_impl_max(grouped, fixed) + segops_impl_scratch_alignment
               : 0;
}

static inline segops_status segops_impl_check_lent(segops_context *ctx, const segops_segments *seg,
                                                   int64_t needed) {
    if (seg->impl_notes.scratch_bytes < (uint64_t)needed)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_WORKSPACE,
                                  seg->impl_notes.has_scratch
                                      ? "segops_scratch is smaller than segops_scratch_bytes gives"
                                      : "needs segops_scratch");
    return segops_impl_check_array(ctx, "the memory of segops_scratch", seg->impl_notes.scratch,
                                   needed, 1);
}

/* For an operation that takes unsorted ids if it has scratch. */
static inline segops_status
segops_impl_check_scratch(segops_context *ctx, const segops_segments *seg, int parts, int digits) {
    if (seg->impl.layout != segops_impl_unsorted_ids)
        return SEGOPS_OK;
    if (!seg->impl_notes.has_scratch)
        return segops_impl_refuse(
            ctx, SEGOPS_ERROR_UNSORTED,
            "does not take unsorted ids: lend it segops_scratch, or order them with segops_group");
    return segops_impl_check_lent(ctx, seg, segops_impl_unsorted_bytes(&seg->impl, parts, digits));
}

static inline void *segops_impl_aligned_scratch(const segops_segments *seg) {
    char *const start = (char *)seg->impl_notes.scratch;
    return start + (0 - (uintptr_t)start) % segops_impl_scratch_alignment;
}

/* Each segment's length comes first, and then the table. */
static inline int64_t *segops_impl_scattered_lengths(const segops_segments *seg) {
    return (int64_t *)segops_impl_aligned_scratch(seg);
}

static inline segops_impl_fixed_sums segops_impl_lay_out_sums(const segops_segments *seg,
                                                              int64_t sums, int64_t digits) {
    segops_impl_fixed_sums table;
    table.digits = segops_impl_scattered_lengths(seg) + segops_impl_length_bytes(&seg->impl) / 8;
    table.wraps = (int32_t *)(table.digits + sums * digits);
    table.scales = (uint32_t *)(table.wraps + sums * digits);
    return table;
}

/* A call of segops_group. */
typedef struct segops_impl_grouping {
    segops_impl_layout ids;
    void *offsets, *order, *scratch;
    uint8_t bytes;
} segops_impl_grouping;

/* Turns unsorted ids into the offsets and the order that the returned call will write. */
static inline segops_impl_grouping segops_impl_regroup(segops_segments *segments) {
    segops_impl_layout *const seg = &segments->impl;
    segops_impl_grouping call;
    call.ids = *seg;
    call.ids.modifiers = 0;
    call.ids.first = 0;
    call.ids.count = seg->m;
    call.bytes = segops_impl_order_bytes(seg);
    call.offsets = segops_impl_aligned_scratch(segments);
    call.order = (char *)call.offsets + (seg->m + 1) * call.bytes;
    call.scratch = (char *)call.order + seg->n * call.bytes;
    seg->layout = segops_impl_offsets;
    seg->index = call.offsets;
    seg->order = call.order;
    seg->index_bytes = seg->order_bytes = call.bytes;
    seg->modifiers |= segops_impl_permuted;
    return call;
}

#endif
