/* What segops_group accepts, and how it divides its scratch memory. An element's key is its id, or
 * m if it is dropped. The GPU sorts the keys a digit at a time, from the lowest. */
#ifndef SEGOPS_IMPL_CORE_GROUP_PLAN_H
#define SEGOPS_IMPL_CORE_GROUP_PLAN_H

#include "checks.h"

/* Where there are several passes, they write keys as well as indices. Shorter digits then pay,
 * because their longer runs leave fewer sectors half written. */
enum {
    segops_impl_most_digit_bits = 8,
    segops_impl_repeated_digit_bits = 6,
    segops_impl_scratch_alignment = 256
};

/* Scratch holds two arrays of keys and one of indices, each with room for `capacity`. A single
 * pass needs none. */
typedef struct segops_impl_group_plan {
    uint32_t passes, digit_bits;
    uint8_t key_bytes, index_bytes;
    int64_t capacity, scratch_bytes;
} segops_impl_group_plan;

SEGOPS_IMPL_FN int64_t segops_impl_group_key(int64_t id, int64_t m) {
    return (uint64_t)id < (uint64_t)m ? id : m;
}

static inline segops_impl_group_plan segops_impl_plan_group(const segops_impl_layout *seg) {
    const int64_t unit = segops_impl_scratch_alignment / sizeof(int32_t);
    uint32_t bits = 1;
    while (seg->m >> bits != 0)
        ++bits;
    segops_impl_group_plan plan;
    plan.passes =
        bits <= segops_impl_most_digit_bits ? 1 : (bits - 1) / segops_impl_repeated_digit_bits + 1;
    plan.digit_bits = (bits - 1) / plan.passes + 1;
    plan.key_bytes = seg->m > INT32_MAX ? 8 : 4;
    plan.index_bytes = seg->n > INT32_MAX ? 8 : 4;
    plan.capacity = plan.passes > 1 ? (seg->n + unit - 1) / unit * unit : 0;
    plan.scratch_bytes = plan.capacity * (2 * plan.key_bytes + plan.index_bytes) +
                         (plan.capacity > 0 ? segops_impl_scratch_alignment : 0);
    return plan;
}

/* The ids may be in any order. Otherwise it takes what segops_ids_to_offsets does. */
static inline segops_status segops_impl_check_keys(segops_context *ctx, segops_impl_layout seg,
                                                   size_t index_bytes) {
    if (seg.layout == segops_impl_unsorted_ids)
        seg.layout = segops_impl_sorted_ids;
    return segops_impl_check_conversion(ctx, &seg, true, seg.n, index_bytes);
}

/* The CPU uses no scratch, but asks for it too, so that a call which works there works anywhere. */
static inline segops_status segops_impl_check_group(segops_context *ctx,
                                                    const segops_impl_layout *seg,
                                                    size_t index_bytes, const void *scratch,
                                                    size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_keys(ctx, *seg, index_bytes));
    const int64_t needed = segops_impl_plan_group(seg).scratch_bytes;
    if (bytes < (uint64_t)needed)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_WORKSPACE,
                                  "the scratch is smaller than segops_group_bytes gives");
    return segops_impl_check_array(ctx, "scratch", scratch, needed, 1);
}

#endif
