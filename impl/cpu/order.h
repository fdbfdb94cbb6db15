/* top_k, sort and quantile on the CPU. */
#ifndef SEGOPS_IMPL_CPU_ORDER_H
#define SEGOPS_IMPL_CPU_ORDER_H

#include "../core/ranking.h"
#include "scope.h"

#include <stdlib.h>

typedef struct segops_impl_item {
    uint64_t key;
    int64_t local;
} segops_impl_item;

/* Items on the C stack, and the longest segment that is sorted for its quantile. */
enum { segops_impl_held_items = 3072, segops_impl_sorted_length = 64 };

static inline int segops_impl_compare_items(const void *first, const void *second) {
    const segops_impl_item a = *(const segops_impl_item *)first,
                           b = *(const segops_impl_item *)second;
    return a.key != b.key ? (a.key > b.key) - (a.key < b.key)
                          : (a.local > b.local) - (a.local < b.local);
}

static inline uint64_t segops_impl_cpu_key(const segops_impl_layout *seg,
                                           const segops_impl_ranking *call, int64_t i) {
    return segops_impl_key64_of(
        call->format, segops_impl_load_bits(call->x, call->bytes, segops_impl_ordered(seg, i)));
}

/* Sorts the k first items of the segment into `items`. Whenever its `room` fills, which must be for
 * more than k or for all, it drops the others. */
static inline void segops_impl_cpu_best(const segops_impl_layout *seg,
                                        const segops_impl_ranking *call, segops_impl_cpu_cursor at,
                                        int64_t k, segops_impl_item *items, int64_t room) {
    int64_t count = 0;
    bool has_dropped = false;
    for (int64_t i = at.begin; i < at.end; ++i) {
        const segops_impl_item item = {segops_impl_cpu_key(seg, call, i), i - at.begin};
        if (has_dropped && item.key >= items[k - 1].key)
            continue;
        if (count == room) {
            qsort(items, (size_t)count, sizeof *items, segops_impl_compare_items);
            count = k;
            has_dropped = true;
        }
        items[count++] = item;
    }
    if (count > 1)
        qsort(items, (size_t)count, sizeof *items, segops_impl_compare_items);
}

/* The key of this rank, found a byte at a time. */
static inline uint64_t segops_impl_cpu_select_key(const segops_impl_layout *seg,
                                                  const segops_impl_ranking *call,
                                                  segops_impl_cpu_cursor at, int64_t rank) {
    uint64_t found = 0;
    for (int shift = 56; shift >= 64 - 8 * call->bytes; shift -= 8) {
        int64_t counts[256] = {0};
        for (int64_t i = at.begin; i < at.end; ++i) {
            const uint64_t digit = (segops_impl_cpu_key(seg, call, i) ^ found) >> shift;
            counts[digit % 256] += digit < 256;
        }
        uint64_t digit = 0;
        for (; digit < 255 && rank >= counts[digit]; ++digit)
            rank -= counts[digit];
        found |= digit << shift;
    }
    return found;
}

static inline double segops_impl_cpu_quantile(const segops_impl_layout *seg,
                                              const segops_impl_ranking *call,
                                              segops_impl_cpu_cursor at, segops_impl_item *items) {
    const int64_t length = at.end - at.begin;
    if (length <= 0)
        return call->fill;
    const int64_t rank = (int64_t)segops_impl_quantile_rank(call->q, length);
    if (length <= segops_impl_sorted_length) {
        segops_impl_cpu_best(seg, call, at, length, items, length);
        return segops_impl_quantile_of(call, length, items[rank].key,
                                       items[segops_impl_min(rank + 1, length - 1)].key,
                                       items[length - 1].key);
    }
    const uint64_t own = segops_impl_cpu_select_key(seg, call, at, rank);
    uint64_t next = call->format.used, last = 0;
    int64_t through = 0; /* the keys up to its own */
    for (int64_t i = at.begin; i < at.end; ++i) {
        const uint64_t key = segops_impl_cpu_key(seg, call, i);
        through += key <= own;
        next = key > own && key < next ? key : next;
        last = key > last ? key : last;
    }
    return segops_impl_quantile_of(call, length, own, through > rank + 1 ? own : next, last);
}

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_UNUSED SEGOPS_IMPL_OUTLINE bool segops_impl_cpu_rank(segops_impl_layout seg,
                                                                 segops_impl_ranking call) {
    segops_impl_item held[segops_impl_held_items];
    const bool sorts = segops_impl_sorts(&call), wants_all = call.wants == segops_impl_wants_all;
    segops_impl_item *const items = sorts ? (segops_impl_item *)call.scratch : held;
    segops_impl_cpu_cursor at = segops_impl_cpu_open(&seg);
    while (segops_impl_cpu_next(&at, &seg, segops_impl_always, NULL)) {
        if (call.wants == segops_impl_wants_quantile) {
            segops_impl_put_real(&call, at.segment,
                                 segops_impl_cpu_quantile(&seg, &call, at, held));
            continue;
        }
        const int64_t length = at.end - at.begin, k = wants_all ? length : call.k;
        segops_impl_cpu_best(
            &seg, &call, at, k, items,
            segops_impl_min(2 * k + 32, sorts ? length : 0 + segops_impl_held_items));
        for (int64_t rank = 0; rank < k; ++rank) {
            const int64_t to =
                wants_all ? segops_impl_ordered(&seg, at.begin + rank) : at.segment * k + rank;
            if (rank < length)
                segops_impl_put_ranked(&seg, &call, to, at.begin, items[rank].local, 0, true);
            else
                segops_impl_put_filler(&call, to);
        }
    }
    return at.sound;
}

#endif
