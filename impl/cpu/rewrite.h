/* The CPU's engine for operations that reduce, and then rewrite. It is inlined into each. */
#ifndef SEGOPS_IMPL_CPU_REWRITE_H
#define SEGOPS_IMPL_CPU_REWRITE_H

#include "reduce.h"

/* Built-in running totals are f64 or exact, so they can have longer chains, a lower stack and wider
 * strips. */
enum { segops_impl_running_leaf = 4096 };

typedef struct segops_impl_cpu_scan_hooks {
    segops_impl_cpu_hooks fold;
    /* Writes a cell's output. A running total is *base and *part joined, and *part takes the cell.
     */
    void (*rewrite)(const void *args, segops_impl_cell cell, const void *base, void *part);
    int64_t leaf;       /* of a running total, or 0 if outputs need the whole segment's */
    void *part, *stack; /* with rows, in the fold's room */
} segops_impl_cpu_scan_hooks;

/* The bases are h.fold.state. Running ones move on after each leaf, which bounds rounding error. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_rewrite(segops_impl_cpu_scan_hooks h,
                                                segops_impl_cpu_run run, int64_t width,
                                                bool is_reversed) {
    void *top = h.stack;
    for (int64_t local = 0; local < run.length; ++local) {
        if (h.leaf > 0 && local % h.leaf == 0) {
            if (local > 0) {
                memcpy(h.fold.state, h.part, (size_t)(h.fold.columns * h.fold.state_bytes));
                top = segops_impl_cpu_push(h.fold, top, local / h.leaf - 1);
            }
            segops_impl_cpu_reset(h.fold, h.fold.state);
            segops_impl_cpu_reset(h.fold, h.part);
            segops_impl_cpu_join_stack(h.fold, h.stack, top);
        }
        const segops_impl_cell first = segops_impl_cpu_element(
            run, run.begin + (is_reversed ? run.length - 1 - local : local));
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
            h.fold, run.length, h.leaf > 0 ? h.leaf : 0 + segops_impl_leaf, width);
        if (h.fold.room > 0) {
            h.part = segops_impl_cpu_at(h.fold, h.fold.state, strip);
            h.stack = segops_impl_cpu_at(h.fold, h.part, strip);
        }
        for (; run.column < width && run.length > 0; run.column += strip) {
            h.fold.columns = segops_impl_min(strip, width - run.column);
            if (h.leaf == 0)
                segops_impl_cpu_total(h.fold, run);
            segops_impl_cpu_rewrite(h, run, width, h.leaf > 0 && segops_impl_is_reversed(&seg));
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
    SEGOPS_IMPL_CPU_SCANS(pair, pair##_args, math##_state,                                         \
                          (runs) ? 0 + segops_impl_running_leaf : 0)

/* The same for a user's scan. A hook may have any name, so every name here has the prefix. */
#define SEGOPS_IMPL_CPU_USER_SCAN(op, args, state, fetch, put)                                     \
    SEGOPS_IMPL_CPU_FOLD(op, args, state, fetch, false)                                            \
    static inline void op##_rewrite(const void *segops_impl_a, segops_impl_cell segops_impl_e,     \
                                    const void *segops_impl_base, void *segops_impl_part) {        \
        op##_absorb(segops_impl_part, segops_impl_a, segops_impl_e);                               \
        put((const args *)segops_impl_a, segops_impl_public_element(segops_impl_e),                \
            state##_join(*(const state *)segops_impl_base, *(state *)segops_impl_part));           \
    }                                                                                              \
    SEGOPS_IMPL_CPU_SCANS(op, args, state, segops_impl_leaf)

#define SEGOPS_IMPL_CPU_SCANS(op, args, state, leaf)                                               \
    SEGOPS_IMPL_CPU_SCAN_OF(static inline, op##_of_column, op, args, state, leaf, 0)               \
    SEGOPS_IMPL_CPU_SCAN_OF(SEGOPS_IMPL_OUTLINE, op##_of_rows, op, args, state, leaf,              \
                            SEGOPS_IMPL_ROOM(state))                                               \
    SEGOPS_IMPL_ON_CPU(op, args) {                                                                 \
        return segops_impl_cpu_has_rows(&segops_impl_seg)                                          \
                   ? op##_of_rows(segops_impl_seg, segops_impl_a)                                  \
                   : op##_of_column(segops_impl_seg, segops_impl_a);                               \
    }
#define SEGOPS_IMPL_CPU_SCAN_OF(kind, name, op, args, state, leaf, room)                           \
    kind bool name(segops_impl_layout segops_impl_seg, args segops_impl_a) {                       \
        state segops_impl_base[1 + (room)], segops_impl_part = state##_identity(),                 \
                                            segops_impl_stack[segops_impl_depth];                  \
        const segops_impl_cpu_scan_hooks segops_impl_h = {                                         \
            {op##_reset, op##_absorb, op##_merge, NULL, op##_extend, NULL, &segops_impl_a,         \
             segops_impl_base, sizeof(state), 1, room},                                            \
            op##_rewrite,                                                                          \
            leaf,                                                                                  \
            &segops_impl_part,                                                                     \
            segops_impl_stack};                                                                    \
        segops_impl_base[0] = segops_impl_part;                                                    \
        return segops_impl_cpu_scan(segops_impl_h, segops_impl_seg);                               \
    }

#endif
