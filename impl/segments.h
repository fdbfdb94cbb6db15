/* Makes segops_segments values. A bad argument is kept in the value as its refusal. */
#ifndef SEGOPS_IMPL_SEGMENTS_H
#define SEGOPS_IMPL_SEGMENTS_H

#include "layout.h"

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
    seg.impl.m = m;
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

segops_segments segops_if_empty(segops_segments seg, double value) {
    if (seg.impl.has_fill && seg.impl.refusal == SEGOPS_OK)
        seg.impl.refusal = SEGOPS_ERROR_MODIFIER;
    seg.impl.has_fill = true;
    seg.impl.fill = value;
    return seg;
}

#endif
