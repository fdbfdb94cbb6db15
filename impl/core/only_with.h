/* SEGOPS_ONLY_WITH: the layouts and modifiers that this file's operations are built for. */
#ifndef SEGOPS_IMPL_CORE_ONLY_WITH_H
#define SEGOPS_IMPL_CORE_ONLY_WITH_H

#include "checks.h"

/* A modifier keeps its own bit. Those of value 0 need no listing. */
enum {
    segops_impl_with_range = segops_impl_ranged,
    segops_impl_with_subset = segops_impl_listed,
    segops_impl_with_live = segops_impl_live,
    segops_impl_with_where = segops_impl_masked,
    segops_impl_with_rows = segops_impl_rowed,
    segops_impl_with_gather = segops_impl_gathered,
    segops_impl_with_permute = segops_impl_permuted,
    segops_impl_with_invariant = segops_impl_invariant,
    segops_impl_with_accumulate = segops_impl_accumulated,
    segops_impl_with_heads = segops_impl_headed,
    segops_impl_with_reversed = segops_impl_reversed,
    segops_impl_with_longest = 0,
    segops_impl_with_max_blocks = 0,
    segops_impl_with_if_empty = 0,
    segops_impl_with_scratch = 0,
    segops_impl_with_axis = 1 << 16,
    segops_impl_with_sorted_ids = segops_impl_with_axis << segops_impl_sorted_ids,
    segops_impl_with_unsorted_ids = segops_impl_with_axis << segops_impl_unsorted_ids,
    segops_impl_with_offsets = segops_impl_with_axis << segops_impl_offsets,
    segops_impl_with_uniform = segops_impl_with_axis << segops_impl_uniform,
    segops_impl_with_padded = segops_impl_with_axis << segops_impl_padded,

#ifdef SEGOPS_ONLY_WITH
#define SEGOPS_IMPL_WITH(name) | segops_impl_with_##name
    segops_impl_built = 0 SEGOPS_ONLY_WITH(SEGOPS_IMPL_WITH)
#else
    segops_impl_built = -1
#endif
};

/* Whether any of these is built, as a constant. */
#define SEGOPS_IMPL_BUILDS(any) ((segops_impl_built & (int)(any)) != 0)

/* These cost nothing in a file that leaves them out. */
SEGOPS_IMPL_FN bool segops_impl_is_padded(const segops_impl_layout *seg) {
    return SEGOPS_IMPL_BUILDS(segops_impl_with_padded) && seg->layout == segops_impl_padded;
}
SEGOPS_IMPL_FN bool segops_impl_is_reversed(const segops_impl_layout *seg) {
    return SEGOPS_IMPL_BUILDS(segops_impl_with_reversed) &&
           segops_impl_has(seg, segops_impl_reversed);
}

/* Where segment s ends, in any layout but ids. */
SEGOPS_IMPL_FN int64_t segops_impl_end(const segops_impl_layout *seg, int64_t s) {
    return segops_impl_is_padded(seg) ? s * seg->length + segops_impl_padded_length(seg, s)
                                      : segops_impl_offset(seg, s + 1);
}

static inline segops_status segops_impl_check_built(segops_context *ctx,
                                                    const segops_impl_layout *seg) {
    static const char *const layouts[] = {"segops_axis",         "segops_sorted_ids",
                                          "segops_unsorted_ids", "segops_offsets",
                                          "segops_uniform",      "segops_padded"};
    const int layout = seg->axis ? 0 : seg->layout;
    const unsigned always = 0U | segops_impl_capped | segops_impl_filled;
    if (!SEGOPS_IMPL_BUILDS(segops_impl_with_axis << layout))
        return segops_impl_refuse_with(ctx, SEGOPS_ERROR_NOT_BUILT, "SEGOPS_ONLY_WITH left out ",
                                       layouts[layout], "");
    return segops_impl_forbid(ctx, seg, ~((unsigned)segops_impl_built | always),
                              SEGOPS_ERROR_NOT_BUILT, "SEGOPS_ONLY_WITH left out ", "");
}

#endif
