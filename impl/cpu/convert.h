/* Turns one description of segments into another on the CPU. Outputs are int32_t or int64_t, by
 * `bytes`. Each function returns false if it met broken input. */
#ifndef SEGOPS_IMPL_CPU_CONVERT_H
#define SEGOPS_IMPL_CPU_CONVERT_H

#include "../core/group_plan.h"
#include "../core/scope.h"

#include <string.h>

static inline bool segops_impl_cpu_ids_to_offsets(segops_impl_layout seg, void *offsets,
                                                  int bytes) {
    bool sound = true;
    int64_t s = 0; /* the next offset to write */
    for (int64_t i = 0; i < seg.n && seg.m > 0; ++i) {
        const int64_t id = segops_impl_padded_id(&seg, i);
        sound &= id + 1 >= s;
        for (; s <= id; ++s)
            segops_impl_write(offsets, bytes, s, i);
    }
    for (; s <= seg.m; ++s)
        segops_impl_write(offsets, bytes, s, seg.m > 0 ? seg.n : 0);
    return sound;
}

/* Gives ids to the elements that the offsets leave out. */
static inline bool segops_impl_cpu_pad_ids(segops_impl_layout seg, void *ids, int bytes) {
    for (int64_t i = 0, end = segops_impl_covered(&seg, 0); i < end; ++i)
        segops_impl_write(ids, bytes, i, -1);
    for (int64_t i = segops_impl_covered(&seg, seg.m); i < seg.n; ++i)
        segops_impl_write(ids, bytes, i, seg.m);
    return true;
}

static inline bool segops_impl_cpu_counts_to_offsets(int64_t m, const void *counts, void *offsets,
                                                     int bytes) {
    uint64_t total = 0;
    uint64_t signs =
        0; /* a negative count, or a total that has just overflowed, sets the top bit */
    for (int64_t s = 0; s < m; ++s) {
        const uint64_t count = (uint64_t)segops_impl_read(counts, bytes, s);
        segops_impl_write(offsets, bytes, s, (int64_t)total);
        total += count;
        signs |= count | total;
    }
    segops_impl_write(offsets, bytes, m, (int64_t)total);
    return signs >> (8 * bytes - 1) == 0;
}

static inline bool segops_impl_cpu_select(int64_t m, const uint8_t *mask, void *list, void *count,
                                          int bytes) {
    int64_t found = 0;
    for (int64_t s = 0; s < m; ++s)
        if (mask[s] != 0)
            segops_impl_write(list, bytes, found++, s);
    segops_impl_write(count, bytes, 0, found);
    return true;
}

/* Counts unsorted ids. */
static inline bool segops_impl_cpu_histogram(segops_impl_layout seg, void *counts, int bytes,
                                             int64_t fill) {
    const int64_t places = segops_impl_places(&seg);
    for (int64_t s = seg.first; s < seg.first + places; ++s)
        if (segops_impl_unmasked(&seg, s))
            segops_impl_write(counts, bytes, s, 0);
    for (int64_t i = 0; i < seg.n; ++i) {
        const int64_t s = segops_impl_id(&seg, i);
        if (segops_impl_in_scope(&seg, places, s))
            segops_impl_write(counts, bytes, s, segops_impl_read(counts, bytes, s) + 1);
    }
    for (int64_t s = seg.first; s < seg.first + places && fill != 0; ++s)
        if (segops_impl_unmasked(&seg, s) && segops_impl_read(counts, bytes, s) == 0)
            segops_impl_write(counts, bytes, s, fill);
    return true;
}

/* A counting sort. Each offset serves as its segment's cursor, and so ends up as the next one. */
static inline bool segops_impl_cpu_group(segops_impl_layout seg, void *offsets, void *order,
                                         int bytes) {
    segops_impl_cpu_histogram(seg, offsets, bytes, 0);
    segops_impl_cpu_counts_to_offsets(seg.m, offsets, offsets, bytes);
    for (int64_t i = 0; i < seg.n; ++i) {
        const int64_t key = segops_impl_group_key(segops_impl_id(&seg, i), seg.m);
        const int64_t place = segops_impl_read(offsets, bytes, key);
        segops_impl_write(order, bytes, place, i);
        segops_impl_write(offsets, bytes, key, place + 1);
    }
    memmove((char *)offsets + bytes, offsets, (size_t)(seg.m * bytes));
    segops_impl_write(offsets, bytes, 0, 0);
    return true;
}

#endif
