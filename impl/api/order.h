/* The bodies of the typed calls that rank or filter a segment's elements. */
#ifndef SEGOPS_IMPL_API_ORDER_H
#define SEGOPS_IMPL_API_ORDER_H

#include "../cpu/order.h"
#include "calls.h"

/* ---- top_k, bottom_k, sort and quantile ----------------------------------------------------- */

/* segops_impl_check_ranking sees to these options. */
#define SEGOPS_IMPL_ALLOWS_k SEGOPS_OK
#define SEGOPS_IMPL_ALLOWS_q SEGOPS_OK
#define SEGOPS_IMPL_ALLOWS_descending SEGOPS_OK

#define SEGOPS_IMPL_RANK(op, type, wants, values, positions, k, q, descends, nan_leads)            \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        const segops_impl_key64_format format =                                                    \
            segops_impl_key_format(sizeof *x, SEGOPS_IMPL_INFINITY_##type, descends, nan_leads);   \
        const segops_impl_ranking call = {                                                         \
            x,                                                                                     \
            values,                                                                                \
            positions,                                                                             \
            seg.impl_notes.scratch != NULL ? segops_impl_aligned_scratch(&seg) : NULL,             \
            wants,                                                                                 \
            sizeof *x,                                                                             \
            k,                                                                                     \
            q,                                                                                     \
            seg.impl.fill,                                                                         \
            format,                                                                                \
            segops_impl_last_bits(format)};                                                        \
        SEGOPS_IMPL_ADMIT(op, type, segops_impl_check_ranking(ctx, &seg, &call));                  \
        if (segops_impl_is_idle(&seg.impl, (wants) == segops_impl_wants_all) ||                    \
            ((wants) == segops_impl_wants_best && (k) == 0))                                       \
            return SEGOPS_OK;                                                                      \
        return SEGOPS_IMPL_RUN(ctx, segops_impl_cpu_rank(seg.impl, call),                          \
                               SEGOPS_IMPL_CUDA_RANK(sizeof *x, wants, ctx, seg.impl, call,        \
                                                     segops_impl_longest(&seg)));                  \
    }

#define SEGOPS_IMPL_DEFINE_top(op, pair, type, ...)                                                \
    SEGOPS_IMPL_RANK(op, type, segops_impl_wants_best, values, positions, k, 0, true, true)
#define SEGOPS_IMPL_DEFINE_bottom(op, pair, type, ...)                                             \
    SEGOPS_IMPL_RANK(op, type, segops_impl_wants_best, values, positions, k, 0, false, true)
#define SEGOPS_IMPL_DEFINE_sort(op, pair, type, ...)                                               \
    SEGOPS_IMPL_RANK(op, type, segops_impl_wants_all, values, positions, 0, 0, descending != 0,    \
                     descending != 0)
#define SEGOPS_IMPL_DEFINE_quantile(op, pair, type, ...)                                           \
    SEGOPS_IMPL_RANK(op, type, segops_impl_wants_quantile, out, NULL, 0, q, false, false)

/* ---- compact ------------------------------------------------------------------------------- */

/* A reduction counts what each segment keeps, the counts become offsets, and a scan places the
 * elements. Broken segments can overlap, and then keep more than the index holds. */
#define SEGOPS_IMPL_COMPACT_HOOKS(pair, state)                                                     \
    SEGOPS_IMPL_FN state pair##_kept(const pair##_args *args, int64_t i) {                         \
        return args->keep == NULL || args->keep[i] != 0;                                           \
    }                                                                                              \
    SEGOPS_IMPL_FN void pair##_note(const pair##_args *args, segops_impl_slot slot, state total) { \
        args->offsets[slot.segment] = total;                                                       \
    }                                                                                              \
    SEGOPS_IMPL_FN void pair##_place(const pair##_args *args, segops_element element,              \
                                     state through) {                                              \
        const uint64_t at = (uint64_t)args->offsets[element.segment] + (uint64_t)through - 1;      \
        if (pair##_kept(args, element.index) && at < args->n)                                      \
            args->index[at] = (state)element.index;                                                \
    }                                                                                              \
    SEGOPS_IMPL_CPU_REDUCTION(pair##_count, pair##_args, state, pair##_kept, pair##_note,          \
                              segops_impl_always, segops_impl_whole_slot,                          \
                              segops_impl_needs_elements | segops_impl_no_rows)                    \
    SEGOPS_IMPL_CUDA_REDUCTION(pair##_count, pair##_args, state, pair##_kept, pair##_note,         \
                               segops_impl_always, segops_impl_whole_slot,                         \
                               segops_impl_needs_elements | segops_impl_no_rows)                   \
    SEGOPS_IMPL_CPU_USER_SCAN(pair, pair##_args, state, pair##_kept, pair##_place)                 \
    SEGOPS_IMPL_CUDA_USER_SCAN(pair, pair##_args, state, pair##_kept, pair##_place,                \
                               segops_impl_needs_elements | segops_impl_no_rows)

static inline segops_status segops_impl_check_compact(segops_context *ctx,
                                                      const segops_impl_layout *seg, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_no_axis(ctx, seg));
    SEGOPS_IMPL_TRY(segops_impl_check_elements(ctx, seg, 0));
    return segops_impl_check_holds(ctx, seg->n, bytes);
}

#define SEGOPS_IMPL_DEFINE_compact(op, pair, type, ...)                                            \
    SEGOPS_IMPL_ARGS(op, pair, type, uint64_t n;)                                                  \
    SEGOPS_IMPL_COMPACT_HOOKS(pair, segops_by_sum_##type)                                          \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type,                                                           \
                         segops_impl_check_compact(ctx, &seg.impl, sizeof *index));                \
        const int64_t m = seg.impl.m;                                                              \
        const size_t cleared =                                                                     \
            segops_impl_has(&seg.impl, segops_impl_narrowed) ? (size_t)m * sizeof *offsets : 0;    \
        args.n = (uint64_t)seg.impl.n;                                                             \
        if (cleared > 0)                                                                           \
            SEGOPS_IMPL_TRY(SEGOPS_IMPL_RUN(ctx, memset(offsets, 0, cleared) == offsets,           \
                                            SEGOPS_IMPL_CUDA(clear, ctx, offsets, cleared)));      \
        SEGOPS_IMPL_TRY(SEGOPS_IMPL_RUN_PAIR(pair##_count, reduce, false));                        \
        SEGOPS_IMPL_TRY(SEGOPS_IMPL_RUN(                                                           \
            ctx, segops_impl_cpu_counts_to_offsets(m, offsets, offsets, sizeof *offsets),          \
            SEGOPS_IMPL_CUDA(counts_to_offsets, ctx, m, offsets, offsets)));                       \
        return SEGOPS_IMPL_RUN_PAIR(pair, scan, true);                                             \
    }

#endif
