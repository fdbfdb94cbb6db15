/* The CPU's engine for operations that reduce, and then rewrite. It is inlined into each. */
#ifndef SEGOPS_IMPL_CPU_REWRITE_H
#define SEGOPS_IMPL_CPU_REWRITE_H

#include "reduce.h"

typedef struct segops_impl_cpu_scan_hooks {
    segops_impl_cpu_hooks fold;
    /* Writes a cell's output. A running total is *base and *part joined, and *part takes the cell.
     */
    void (*rewrite)(const void *args, segops_impl_cell cell, const void *base, void *part);
    bool runs;
    void *part, *stack;
    size_t state_bytes;
} segops_impl_cpu_scan_hooks;

/* The base is *h.fold.state. A running one moves on after each leaf, which bounds rounding error.
 */
SEGOPS_IMPL_INLINE void segops_impl_cpu_rewrite(segops_impl_cpu_scan_hooks h,
                                                segops_impl_cpu_run run) {
    char *top = (char *)h.stack;
    for (int64_t local = 0; local < run.length; ++local) {
        if (h.runs && local % segops_impl_leaf == 0) {
            if (local > 0) {
                memcpy(h.fold.state, h.part, h.state_bytes);
                top =
                    segops_impl_cpu_push(h.fold, top, h.state_bytes, local / segops_impl_leaf - 1);
            }
            h.fold.reset(h.fold.state);
            h.fold.reset(h.part);
            segops_impl_cpu_join_stack(h.fold, (char *)h.stack, top, h.state_bytes);
        }
        const segops_impl_cell cell =
            segops_impl_element(run.segment, run.begin, run.begin + local);
        h.rewrite(h.fold.args,
                  run.cells != NULL ? segops_impl_placed(run.cells, cell, run.column) : cell,
                  h.fold.state, h.part);
    }
}

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_scan(segops_impl_cpu_scan_hooks h, segops_impl_layout seg) {
    segops_impl_cpu_cursor at = segops_impl_cpu_open(&seg);
    while (segops_impl_cpu_next(&at, &seg, segops_impl_always, NULL)) {
        segops_impl_cpu_run run = {at.segment, at.begin, at.end - at.begin, 0,
                                   segops_impl_has_cells(&seg) ? &seg : NULL};
        for (; run.column < seg.width && run.length > 0; ++run.column) {
            if (!h.runs)
                segops_impl_cpu_total(h.fold, run);
            segops_impl_cpu_rewrite(h, run);
        }
    }
    return at.sound;
}

/* Defines pair_on_cpu(layout, args) from the hooks of a scan and of SEGOPS_IMPL_CPU_FOLD. */
#define SEGOPS_IMPL_CPU_SCAN(pair, math, runs)                                                     \
    static inline void pair##_rewrite(const void *args, segops_impl_cell cell, const void *base,   \
                                      void *part) {                                                \
        const math##_state own = pair##_fetch((const pair##_args *)args, cell);                    \
        math##_state total = *(const math##_state *)base;                                          \
        if (runs) {                                                                                \
            total = math##_state_join(total, *(math##_state *)part);                               \
            *(math##_state *)part = math##_state_join(*(math##_state *)part, own);                 \
        }                                                                                          \
        pair##_save((const pair##_args *)args, cell.in_elements, math##_value(own, total));        \
    }                                                                                              \
    static inline bool pair##_on_cpu(segops_impl_layout seg, pair##_args args) {                   \
        math##_state base = math##_state_identity(), part = base, stack[segops_impl_depth];        \
        const segops_impl_cpu_scan_hooks hooks = {                                                 \
            {pair##_reset, pair##_absorb, pair##_merge, NULL, pair##_extend, NULL, &args, &base},  \
            pair##_rewrite,                                                                        \
            runs,                                                                                  \
            &part,                                                                                 \
            stack,                                                                                 \
            sizeof base};                                                                          \
        return segops_impl_cpu_scan(hooks, seg);                                                   \
    }

#endif
