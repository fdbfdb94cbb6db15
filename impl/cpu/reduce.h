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

/* Rows are read in memory order, a strip of columns at a time. This many states on the C stack make
 * most strips a page or more. */
#define SEGOPS_IMPL_ROOM(state) (65536 / sizeof(state))

/* One segment, from one column on. */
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
    void *state; /* one for each of the columns at hand */
    int64_t state_bytes, columns;
    int64_t room; /* for states, from `state` on; 0 unless there are rows */
} segops_impl_cpu_hooks;

SEGOPS_IMPL_INLINE void *segops_impl_cpu_at(segops_impl_cpu_hooks h, void *states, int64_t k) {
    return (char *)states + k * h.state_bytes;
}

SEGOPS_IMPL_INLINE void segops_impl_cpu_reset(segops_impl_cpu_hooks h, void *states) {
    for (int64_t k = 0; k < h.columns; ++k)
        h.reset(segops_impl_cpu_at(h, states, k));
}

/* Element i of the run, wherever the modifiers put it. */
SEGOPS_IMPL_INLINE segops_impl_cell segops_impl_cpu_element(segops_impl_cpu_run run, int64_t i) {
    const segops_impl_cell cell = segops_impl_element(run.segment, run.begin, i);
    return run.cells != NULL ? segops_impl_placed(run.cells, cell, run.column) : cell;
}

/* Sets h.state to the totals of the run's leaf from `local` on. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_leaf(segops_impl_cpu_hooks h, segops_impl_cpu_run run,
                                             int64_t local) {
    const int64_t end = run.begin + segops_impl_min(local + segops_impl_leaf, run.length);
    segops_impl_cpu_reset(h, h.state);
    for (int64_t i = run.begin + local; i < end && run.cells == NULL; ++i)
        h.absorb(h.state, h.args, segops_impl_element(run.segment, run.begin, i));
    for (int64_t i = run.begin + local; i < end && run.cells != NULL; ++i) {
        const segops_impl_cell first = segops_impl_cpu_element(run, i);
        const int64_t width = run.cells->width;
        for (int64_t k = 0; k < h.columns; ++k)
            h.absorb(segops_impl_cpu_at(h, h.state, k), h.args,
                     segops_impl_in_head(segops_impl_in_column(first, run.column + k, width),
                                         segops_impl_head_of(run.cells, run.column + k),
                                         run.cells->heads));
    }
}

/* Joins the totals below `top` to h.state, and returns the new top. */
SEGOPS_IMPL_INLINE void *segops_impl_cpu_pop(segops_impl_cpu_hooks h, void *top) {
    top = segops_impl_cpu_at(h, top, -h.columns);
    for (int64_t k = 0; k < h.columns; ++k)
        h.merge(segops_impl_cpu_at(h, h.state, k), segops_impl_cpu_at(h, top, k));
    return top;
}

/* Moves h.state, the totals of leaf number `leaf`, onto the stack, and returns the new top. The
 * stack is a binary counter of leaves, so totals of equal size meet. */
SEGOPS_IMPL_INLINE void *segops_impl_cpu_push(segops_impl_cpu_hooks h, void *top, int64_t leaf) {
    for (; leaf & 1; leaf >>= 1)
        top = segops_impl_cpu_pop(h, top);
    memcpy(top, h.state, (size_t)(h.columns * h.state_bytes));
    return segops_impl_cpu_at(h, top, h.columns);
}

SEGOPS_IMPL_INLINE void segops_impl_cpu_join_stack(segops_impl_cpu_hooks h, const void *bottom,
                                                   void *top) {
    while (top != bottom)
        top = segops_impl_cpu_pop(h, top);
}

/* What h.extend does: joins the segment's other leaves to h.state, which holds the first. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_cascade(segops_impl_cpu_hooks h, void *stack,
                                                segops_impl_cpu_run run) {
    void *top = stack;
    for (int64_t leaf = 0; (leaf + 1) * segops_impl_leaf < run.length; ++leaf) {
        top = segops_impl_cpu_push(h, top, leaf);
        segops_impl_cpu_leaf(h, run, (leaf + 1) * segops_impl_leaf);
    }
    segops_impl_cpu_join_stack(h, stack, top);
}

/* The columns of a strip. Each needs a total, a scan's part and a stack. */
SEGOPS_IMPL_INLINE int64_t segops_impl_cpu_strip(segops_impl_cpu_hooks h, int64_t length,
                                                 int64_t leaf, int64_t width) {
    int64_t states = 2;
    for (; length > leaf; length -= length / 2)
        ++states;
    return h.room == 0 ? 1 : width * states <= h.room ? width : h.room / states;
}

/* Sets h.state to the run's totals. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_total(segops_impl_cpu_hooks h, segops_impl_cpu_run run) {
    segops_impl_cpu_leaf(h, run, 0);
    if (run.length > segops_impl_leaf && h.room == 0)
        h.extend(h.state, h.args, run);
    else if (run.length > segops_impl_leaf)
        segops_impl_cpu_cascade(h, segops_impl_cpu_at(h, h.state, h.columns), run);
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

static inline bool segops_impl_cpu_has_rows(const segops_impl_layout *seg) {
    return SEGOPS_IMPL_BUILDS(segops_impl_with_rows | segops_impl_with_axis) && seg->width > 1;
}

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_reduce(segops_impl_cpu_hooks h, segops_impl_layout seg) {
    const bool has_cells = segops_impl_has_cells(&seg);
    const int64_t width = h.room == 0 ? 1 : seg.width;
    if (SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids) && seg.layout == segops_impl_sorted_ids &&
        h.room == 0 && !has_cells &&
        !segops_impl_has(&seg, segops_impl_narrowed | segops_impl_invariant))
        return seg.index_bytes == 8 ? segops_impl_cpu_by_ids(h, seg, 8)
                                    : segops_impl_cpu_by_ids(h, seg, 4);
    segops_impl_cpu_cursor at = segops_impl_cpu_open(&seg);
    while (segops_impl_cpu_next(&at, &seg, h.wanted, h.args)) {
        const segops_impl_slot slot =
            segops_impl_slot_of(at.segment, at.end - at.begin, seg.first + at.place);
        segops_impl_cpu_run run = {at.segment, at.begin, slot.length, 0, has_cells ? &seg : NULL};
        const int64_t strip = segops_impl_cpu_strip(h, run.length, segops_impl_leaf, width);
        for (; run.column < width; run.column += strip) {
            h.columns = segops_impl_min(strip, width - run.column);
            segops_impl_cpu_total(h, run);
            for (int64_t k = 0; k < h.columns; ++k)
                h.emit(h.args, segops_impl_slot_in_column(slot, run.column + k, width),
                       segops_impl_cpu_at(h, h.state, k));
        }
    }
    return at.sound;
}

#endif
