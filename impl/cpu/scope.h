/* Steps through the segments of a scope on the CPU, and finds the elements of each. */
#ifndef SEGOPS_IMPL_CPU_SCOPE_H
#define SEGOPS_IMPL_CPU_SCOPE_H

#include "../core/only_with.h"

typedef bool segops_impl_cpu_condition(const void *args, int64_t s);

typedef struct segops_impl_cpu_cursor {
    int64_t place, places;
    int64_t segment, begin, end;
    int64_t unvisited; /* elements; broken segments that overlap run out of them */
    bool sound;
} segops_impl_cpu_cursor;

static inline segops_impl_cpu_cursor segops_impl_cpu_open(const segops_impl_layout *seg) {
    const segops_impl_cpu_cursor cursor = {-1, segops_impl_places(seg), -1, 0, 0, seg->n, true};
    return cursor;
}

/* The first element from `known` on whose id is `bound` or more. It gallops, so long runs go mostly
 * unread. */
static inline int64_t segops_impl_cpu_skip(const segops_impl_layout *seg, int64_t bound,
                                           int64_t known) {
    int64_t step = 1;
    for (; known + step <= seg->n && segops_impl_id(seg, known + step - 1) < bound; step *= 2)
        known += step;
    for (step /= 2; step > 0; step /= 2)
        if (known + step <= seg->n && segops_impl_id(seg, known + step - 1) < bound)
            known += step;
    return known;
}

/* Moves to the next segment in scope. Returns false after the last, or at broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_next(segops_impl_cpu_cursor *at,
                                             const segops_impl_layout *seg,
                                             segops_impl_cpu_condition *wanted, const void *args) {
    while (++at->place < at->places) {
        const int64_t s = segops_impl_segment_at(seg, at->place);
        if (s < 0 || s >= seg->m)
            return at->sound = false;
        if (!segops_impl_unmasked(seg, s) || !wanted(args, s))
            continue;
        if (segops_impl_has_ids(seg)) {
            at->begin = segops_impl_cpu_skip(seg, s, s > at->segment ? at->end : 0);
            at->end = segops_impl_cpu_skip(seg, s + 1, at->begin);
        } else {
            at->begin = segops_impl_offset(seg, s);
            at->end = segops_impl_end(seg, s);
        }
        if (at->begin < 0 || at->end < at->begin || at->end > seg->n)
            return at->sound = false;
        at->segment = s;
        at->unvisited -= at->end - at->begin;
        return at->sound = at->unvisited >= 0;
    }
    return false;
}

#endif
