/* The CPU's per-element engine. Like the reduction engine, it is inlined into each operation. */
#ifndef SEGOPS_IMPL_CPU_MAP_H
#define SEGOPS_IMPL_CPU_MAP_H

#include "scope.h"

typedef void segops_impl_cpu_each(const void *args, segops_impl_cell cell);

/* The elements [first, end) of segment s, which starts at `begin`. Each case has its own loop. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_rows(segops_impl_cpu_each *each, const void *args,
                                             const segops_impl_layout *seg, int64_t s,
                                             int64_t begin, int64_t first, int64_t end) {
    if (!segops_impl_has_cells(seg)) {
        for (int64_t i = first; i < end; ++i)
            each(args, segops_impl_element(s, begin, i));
    } else if (!segops_impl_has(seg, segops_impl_permuted)) {
        for (int64_t i = first; i < end; ++i)
            for (int64_t column = 0; column < seg->width; ++column)
                each(args,
                     segops_impl_in_column(segops_impl_element(s, begin, i), column, seg->width));
    } else {
        for (int64_t i = first; i < end; ++i)
            for (int64_t column = 0; column < seg->width; ++column)
                each(args, segops_impl_placed(seg, segops_impl_element(s, begin, i), column));
    }
}

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_map(segops_impl_cpu_each *each,
                                            segops_impl_cpu_condition *wanted, const void *args,
                                            segops_impl_layout seg) {
    segops_impl_cpu_cursor at = segops_impl_cpu_open(&seg);
    const bool sorted = seg.layout == segops_impl_sorted_ids;
    if (sorted ? segops_impl_has(&seg, segops_impl_narrowed) : !segops_impl_has_ids(&seg)) {
        while (segops_impl_cpu_next(&at, &seg, wanted, args))
            segops_impl_cpu_rows(each, args, &seg, at.segment, at.begin, at.begin, at.end);
        return at.sound;
    }
    for (int64_t i = 0; i < seg.n; ++i) {
        const int64_t s = segops_impl_id(&seg, i);
        at.begin = !sorted ? i + 1 : s != at.segment ? i : at.begin;
        at.segment = s;
        if (segops_impl_in_scope(&seg, at.places, s) && wanted(args, s))
            segops_impl_cpu_rows(each, args, &seg, s, at.begin, i, i + 1);
    }
    return true;
}

#endif
