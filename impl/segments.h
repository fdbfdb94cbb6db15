/* Makes segops_segments values. A bad argument is kept in the value as its refusal. */
#ifndef SEGOPS_IMPL_SEGMENTS_H
#define SEGOPS_IMPL_SEGMENTS_H

#include "scope.h"

static inline bool segops_impl_is_size(int64_t size) {
    return size >= 0 && size <= SEGOPS_MAX_SIZE;
}

static inline segops_segments segops_impl_describe(uint8_t layout, const void *index,
                                                   uint8_t index_bytes, int64_t n, int64_t m) {
    segops_segments seg;
    memset(&seg, 0, sizeof seg);
    seg.impl.layout = layout;
    seg.impl.index = index;
    seg.impl.index_bytes = index_bytes;
    seg.impl.n = n;
    seg.impl.m = seg.impl.count = m;
    seg.impl.max_blocks = INT32_MAX;
    if (!segops_impl_is_size(n) || !segops_impl_is_size(m))
        seg.impl.refusal = SEGOPS_ERROR_SIZE;
    return seg;
}

#define SEGOPS_IMPL_DEFINE_LAYOUT(name, type)                                                      \
    segops_segments segops_##name##_##type(const segops_##type *index, int64_t n, int64_t m) {     \
        return segops_impl_describe(segops_impl_##name, index, sizeof *index, n, m);               \
    }
SEGOPS_IMPL_FAMILY_int(SEGOPS_IMPL_DEFINE_LAYOUT, sorted_ids)
SEGOPS_IMPL_FAMILY_int(SEGOPS_IMPL_DEFINE_LAYOUT, unsorted_ids)
SEGOPS_IMPL_FAMILY_int(SEGOPS_IMPL_DEFINE_LAYOUT, offsets)

segops_segments segops_uniform(int64_t length, int64_t m) {
    const bool fits = segops_impl_is_size(length) && (m <= 0 || length <= SEGOPS_MAX_SIZE / m);
    const int64_t n = fits && m >= 0 ? length * m : -1;
    segops_segments seg = segops_impl_describe(segops_impl_uniform, NULL, 0, n, m);
    seg.impl.length = length;
    return seg;
}

/* The first refusal stands. */
static inline segops_segments segops_impl_modify(segops_segments seg, uint8_t modifier, bool fits) {
    if (seg.impl.refusal == SEGOPS_OK && (!fits || segops_impl_has(&seg.impl, modifier)))
        seg.impl.refusal = SEGOPS_ERROR_MODIFIER;
    seg.impl.modifiers |= modifier;
    return seg;
}

segops_segments segops_range(segops_segments seg, int64_t begin, int64_t end) {
    const bool fits = begin >= 0 && begin <= end && end <= seg.impl.m;
    seg.impl.first = begin;
    seg.impl.count = fits ? end - begin : 0;
    return segops_impl_modify(seg, segops_impl_ranged, fits);
}

#define SEGOPS_IMPL_DEFINE_SCOPES(unused, type)                                                    \
    segops_segments segops_subset_##type(segops_segments seg, const segops_##type *list,           \
                                         int64_t count) {                                          \
        seg.impl.list = list;                                                                      \
        seg.impl.list_bytes = sizeof *list;                                                        \
        seg.impl.count = count;                                                                    \
        return segops_impl_modify(seg, segops_impl_listed, segops_impl_is_size(count));            \
    }                                                                                              \
    segops_segments segops_live_##type(segops_segments seg, const segops_##type *count) {          \
        seg.impl.live = count;                                                                     \
        seg.impl.live_bytes = sizeof *count;                                                       \
        return segops_impl_modify(seg, segops_impl_live, true);                                    \
    }
SEGOPS_IMPL_FAMILY_int(SEGOPS_IMPL_DEFINE_SCOPES, ~)

segops_segments segops_where(segops_segments seg, const uint8_t *mask) {
    seg.impl.mask = mask;
    return segops_impl_modify(seg, segops_impl_masked, true);
}

segops_segments segops_if_empty(segops_segments seg, double value) {
    seg.impl.fill = value;
    return segops_impl_modify(seg, segops_impl_filled, true);
}

segops_segments segops_max_blocks(segops_segments seg, int64_t blocks) {
    seg.impl.max_blocks = (int32_t)segops_impl_clamp(blocks, 1, INT32_MAX);
    return segops_impl_modify(seg, segops_impl_capped, blocks > 0);
}

#endif
