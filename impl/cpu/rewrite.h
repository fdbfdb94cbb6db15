/* The CPU's engine for operations that reduce, and then rewrite. It is inlined into each. */
#ifndef SEGOPS_IMPL_CPU_REWRITE_H
#define SEGOPS_IMPL_CPU_REWRITE_H

#include "reduce.h"

/* Running sums are kept in f64, so they can have longer chains, a lower stack and wider strips. */
enum { segops_impl_running_leaf = 4096 };

typedef struct segops_impl_cpu_scan_hooks {
    segops_impl_cpu_hooks fold;
    /* Writes a cell's output. A running total is *base and *part joined, and *part takes the cell.
     */
    void (*rewrite)(const void *args, segops_impl_cell cell, const void *base, void *part);
    bool runs;
    void *part, *stack; /* with rows, in the fold's room */
} segops_impl_cpu_scan_hooks;

/* The bases are h.fold.state. Running ones move on after each leaf, which bounds rounding error. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_rewrite(segops_impl_cpu_scan_hooks h,
                                                segops_impl_cpu_run run, int64_t width) {
    void *top = h.stack;
    for (int64_t local = 0; local < run.length; ++local) {
        if (h.runs && local % segops_impl_running_leaf == 0) {
            if (local > 0) {
                memcpy(h.fold.state, h.part, (size_t)(h.fold.columns * h.fold.state_bytes));
                top = segops_impl_cpu_push(h.fold, top, local / segops_impl_running_leaf - 1);
            }
            segops_impl_cpu_reset(h.fold, h.fold.state);
            segops_impl_cpu_reset(h.fold, h.part);
            segops_impl_cpu_join_stack(h.fold, h.stack, top);
        }
        const segops_impl_cell first = segops_impl_cpu_element(run, run.begin + local);
        for (int64_t k = 0; k < h.fold.columns; ++k)
            h.rewrite(h.fold.args, segops_impl_in_column(first, run.column + k, width),
                      segops_impl_cpu_at(h.fold, h.fold.state, k),
                      segops_impl_cpu_at(h.fold, h.part, k));
    }
}

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_scan(segops_impl_cpu_scan_hooks h, segops_impl_layout seg) {
    const int64_t width = h.fold.room == 0 ? 1 : seg.width;
    segops_impl_cpu_cursor at = segops_impl_cpu_open(&seg);
    while (segops_impl_cpu_next(&at, &seg, segops_impl_always, NULL)) {
        segops_impl_cpu_run run = {at.segment, at.begin, at.end - at.begin, 0,
                                   segops_impl_has_cells(&seg) ? &seg : NULL};
        const int64_t strip = segops_impl_cpu_strip(
            h.fold, run.length, h.runs ? 0 + segops_impl_running_leaf : 0 + segops_impl_leaf,
            width);
        if (h.fold.room > 0) {
            h.part = segops_impl_cpu_at(h.fold, h.fold.state, strip);
            h.stack = segops_impl_cpu_at(h.fold, h.part, strip);
        }
        for (; run.column < width && run.length > 0; run.column += strip) {
            h.fold.columns = segops_impl_min(strip, width - run.column);
            if (!h.runs)
                segops_impl_cpu_total(h.fold, run);
            segops_impl_cpu_rewrite(h, run, width);
        }
    }
    return at.sound;
}

/* Defines pair_on_cpu(layout, args) from the hooks of a scan and of SEGOPS_IMPL_CPU_FOLD. */
#define SEGOPS_IMPL_CPU_SCAN(pair, math, runs)                                                     \
    static inline void pair##_rewrite(const void *args, segops_impl_cell cell, const void *base,   \
                                      void *part) {                                                \
        const pair##_entries own = pair##_load((const pair##_args *)args, cell.in_elements);       \
        math##_state total = *(const math##_state *)base;                                          \
        if (runs) {                                                                                \
            total = math##_state_join(total, *(math##_state *)part);                               \
            *(math##_state *)part = math##_state_join(*(math##_state *)part, pair##_lift(own));    \
        }                                                                                          \
        pair##_save((const pair##_args *)args, cell.in_elements, pair##_value(own, total));        \
    }                                                                                              \
    SEGOPS_IMPL_CPU_SCAN_OF(static inline, pair##_of_column, pair, math##_state, runs, 0)          \
    SEGOPS_IMPL_CPU_SCAN_OF(SEGOPS_IMPL_OUTLINE, pair##_of_rows, pair, math##_state, runs,         \
                            SEGOPS_IMPL_ROOM(math##_state))                                        \
    static inline bool pair##_on_cpu(segops_impl_layout seg, pair##_args args) {                   \
        return segops_impl_cpu_has_rows(&seg) ? pair##_of_rows(seg, args)                          \
                                              : pair##_of_column(seg, args);                       \
    }
#define SEGOPS_IMPL_CPU_SCAN_OF(kind, name, pair, state, runs, room)                               \
    kind bool name(segops_impl_layout seg, pair##_args args) {                                     \
        state base[1 + (room)], part = state##_identity(), stack[segops_impl_depth];               \
        const segops_impl_cpu_scan_hooks hooks = {{pair##_reset, pair##_absorb, pair##_merge,      \
                                                   NULL, pair##_extend, NULL, &args, base,         \
                                                   sizeof *base, 1, room},                         \
                                                  pair##_rewrite,                                  \
                                                  runs,                                            \
                                                  &part,                                           \
                                                  stack};                                          \
        base[0] = part;                                                                            \
        return segops_impl_cpu_scan(hooks, seg);                                                   \
    }

#endif
