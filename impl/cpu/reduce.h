/* The CPU's reduction engine. C has no templates, so it sees states as bytes and hooks as
 * pointers. It is inlined into each operation, where those pointers are constants and inline too.
 */
#ifndef SEGOPS_IMPL_CPU_REDUCE_H
#define SEGOPS_IMPL_CPU_REDUCE_H

#include "../core/only_with.h"
#include "scope.h"

enum {
    segops_impl_leaf = 64, /* the longest serial chain of joins, which bounds rounding error */
    segops_impl_depth = 40 /* states that a cascade over SEGOPS_MAX_SIZE elements can hold */
};

/* One column of one segment. */
typedef struct segops_impl_cpu_run {
    int64_t segment, begin, length, column;
    const segops_impl_layout *cells; /* null unless segops_impl_has_cells */
} segops_impl_cpu_run;

typedef struct segops_impl_cpu_hooks {
    void (*reset)(void *state);
    void (*absorb)(void *state, const void *args, segops_impl_cell cell);
    void (*merge)(void *state, const void *other);
    void (*emit)(const void *args, segops_impl_slot slot, const void *state);
    void (*extend)(void *state, const void *args, segops_impl_cpu_run run);
    segops_impl_cpu_condition *wanted;
    const void *args;
    void *state;
} segops_impl_cpu_hooks;

/* Sets *h.state to the total of the run's leaf from `local` on. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_leaf(segops_impl_cpu_hooks h, segops_impl_cpu_run run,
                                             int64_t local) {
    const segops_impl_layout *const seg = run.cells;
    const int64_t end = run.begin + segops_impl_min(local + segops_impl_leaf, run.length);
    h.reset(h.state);
    for (int64_t i = run.begin + local; i < end && seg == NULL; ++i)
        h.absorb(h.state, h.args, segops_impl_element(run.segment, run.begin, i));
    for (int64_t i = run.begin + local; i < end && seg != NULL; ++i)
        h.absorb(
            h.state, h.args,
            segops_impl_placed(seg, segops_impl_element(run.segment, run.begin, i), run.column));
}

/* Moves *h.state, the total of leaf number `leaf`, onto the stack, and returns the new top. The
 * stack is a binary counter of leaves, so totals of equal size meet. */
SEGOPS_IMPL_INLINE char *segops_impl_cpu_push(segops_impl_cpu_hooks h, char *top,
                                              size_t state_bytes, int64_t leaf) {
    for (; leaf & 1; leaf >>= 1) {
        top -= state_bytes;
        h.merge(h.state, top);
    }
    memcpy(top, h.state, state_bytes);
    return top + state_bytes;
}

SEGOPS_IMPL_INLINE void segops_impl_cpu_join_stack(segops_impl_cpu_hooks h, const char *bottom,
                                                   const char *top, size_t state_bytes) {
    for (; top != bottom; top -= state_bytes)
        h.merge(h.state, top - state_bytes);
}

/* What h.extend does: joins the segment's other leaves to *h.state, which holds the first. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_cascade(segops_impl_cpu_hooks h, void *stack,
                                                size_t state_bytes, segops_impl_cpu_run run) {
    char *top = (char *)stack;
    for (int64_t leaf = 0; (leaf + 1) * segops_impl_leaf < run.length; ++leaf) {
        top = segops_impl_cpu_push(h, top, state_bytes, leaf);
        segops_impl_cpu_leaf(h, run, (leaf + 1) * segops_impl_leaf);
    }
    segops_impl_cpu_join_stack(h, (char *)stack, top, state_bytes);
}

/* Sets *h.state to the run's total. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_total(segops_impl_cpu_hooks h, segops_impl_cpu_run run) {
    segops_impl_cpu_leaf(h, run, 0);
    if (run.length > segops_impl_leaf)
        h.extend(h.state, h.args, run);
}

/* With every segment in scope, ids are read as the elements are. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_by_ids(segops_impl_cpu_hooks h, segops_impl_layout seg,
                                               int index_bytes) {
    int64_t i = segops_impl_cpu_skip(&seg, 0, 0);
    for (int64_t s = 0; s < seg.m; ++s) {
        if (!h.wanted(h.args, s)) {
            i = segops_impl_cpu_skip(&seg, s + 1, i);
            continue;
        }
        const int64_t begin = i;
        const int64_t limit = segops_impl_min(begin + segops_impl_leaf, seg.n);
        h.reset(h.state);
        for (; i < limit && segops_impl_read(seg.index, index_bytes, i) == s; ++i)
            h.absorb(h.state, h.args, segops_impl_element(s, begin, i));
        if (i == begin + segops_impl_leaf)
            i = segops_impl_cpu_skip(&seg, s + 1, i);
        const segops_impl_cpu_run run = {s, begin, i - begin, 0, NULL};
        if (i > limit)
            h.extend(h.state, h.args, run);
        h.emit(h.args, segops_impl_slot_of(s, run.length, s), h.state);
    }
    /* An id that is out of order stops i, as padding does. */
    return i == seg.n || segops_impl_read(seg.index, index_bytes, i) >= seg.m;
}

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_reduce(segops_impl_cpu_hooks h, segops_impl_layout seg) {
    const bool has_cells = segops_impl_has_cells(&seg);
    if (SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids) && seg.layout == segops_impl_sorted_ids &&
        !has_cells && !segops_impl_has(&seg, segops_impl_narrowed | segops_impl_invariant))
        return seg.index_bytes == 8 ? segops_impl_cpu_by_ids(h, seg, 8)
                                    : segops_impl_cpu_by_ids(h, seg, 4);
    segops_impl_cpu_cursor at = segops_impl_cpu_open(&seg);
    while (segops_impl_cpu_next(&at, &seg, h.wanted, h.args)) {
        const segops_impl_slot slot =
            segops_impl_slot_of(at.segment, at.end - at.begin, seg.first + at.place);
        segops_impl_cpu_run run = {at.segment, at.begin, slot.length, 0, has_cells ? &seg : NULL};
        for (; run.column < seg.width; ++run.column) {
            segops_impl_cpu_total(h, run);
            h.emit(h.args, segops_impl_slot_in_column(slot, run.column, seg.width), h.state);
        }
    }
    return at.sound;
}

#endif
