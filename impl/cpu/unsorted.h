/* Real sums over unsorted ids on the CPU. core/fixed_point.h has the method. */
#ifndef SEGOPS_IMPL_CPU_UNSORTED_H
#define SEGOPS_IMPL_CPU_UNSORTED_H

#include "../core/scratch_plan.h"

enum { segops_impl_most_parts = 9 };

typedef struct segops_impl_cpu_sum_hooks {
    void (*terms)(const void *args, segops_impl_cell cell, double *parts);
    void (*emit)(const void *args, segops_impl_slot slot, const double *parts);
    const void *args;
    int parts, kept_bits;
} segops_impl_cpu_sum_hooks;

SEGOPS_IMPL_INLINE void segops_impl_cpu_add_terms(segops_impl_cpu_sum_hooks h,
                                                  segops_impl_cell cell,
                                                  segops_impl_fixed_sums table, bool has_scales) {
    double terms[segops_impl_most_parts];
    h.terms(h.args, cell, terms);
    for (int k = 0; k < h.parts; ++k) {
        uint32_t *const scale = table.scales + cell.in_segments * h.parts + k;
        segops_impl_fixed *const sum = table.sums + cell.in_segments * h.parts + k;
        if (!has_scales) {
            *scale = (uint32_t)segops_impl_max(*scale, segops_impl_scale_of(terms[k]));
            continue;
        }
        const segops_impl_fixed term = segops_impl_to_fixed(terms[k], *scale, h.kept_bits);
        sum->low += term.low;
        sum->high += term.high + (sum->low < term.low);
    }
}

/* Any ids are sound. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_sum(segops_impl_cpu_sum_hooks h, segops_impl_layout seg,
                                            segops_impl_fixed_sums table) {
    const int64_t places = segops_impl_places(&seg);
    memset(table.sums, 0, (size_t)segops_impl_fixed_bytes(&seg, h.parts));
    for (int pass = 0; pass < 2; ++pass) {
        for (int64_t i = 0; i < seg.n; ++i) {
            const int64_t s = segops_impl_id(&seg, i);
            if (!segops_impl_in_scope(&seg, places, s))
                continue;
            table.lengths[s] += pass;
            for (int64_t column = 0; column < seg.width; ++column)
                segops_impl_cpu_add_terms(h, segops_impl_unsorted_cell(&seg, s, i, column), table,
                                          pass > 0);
        }
    }
    for (int64_t s = seg.first; s < seg.first + places; ++s) {
        for (int64_t column = 0; column < seg.width && segops_impl_unmasked(&seg, s); ++column) {
            const segops_impl_slot slot = segops_impl_slot_in_column(
                segops_impl_slot_of(s, table.lengths[s], s), column, seg.width);
            double totals[segops_impl_most_parts];
            for (int k = 0; k < h.parts; ++k)
                totals[k] =
                    segops_impl_from_fixed(table.sums[slot.at * h.parts + k],
                                           table.scales[slot.at * h.parts + k], h.kept_bits);
            h.emit(h.args, slot, totals);
        }
    }
    return true;
}

/* Defines pair_in_fixed_point(layout, args, table), where the state is a sum of so many parts. */
#define SEGOPS_IMPL_CPU_SUM(pair, math, compute, parts)                                            \
    static inline void pair##_terms(const void *args, segops_impl_cell cell, double *terms) {      \
        const math##_state own = pair##_fetch((const pair##_args *)args, cell);                    \
        for (int k = 0; k < (parts); ++k)                                                          \
            terms[k] = (double)own.part[k];                                                        \
    }                                                                                              \
    static inline void pair##_round(const void *args, segops_impl_slot slot,                       \
                                    const double *totals) {                                        \
        math##_state total;                                                                        \
        for (int k = 0; k < (parts); ++k)                                                          \
            total.part[k] = (segops_##compute)totals[k];                                           \
        pair##_store((const pair##_args *)args, slot, total);                                      \
    }                                                                                              \
    static inline bool pair##_in_fixed_point(segops_impl_layout seg, pair##_args args,             \
                                             segops_impl_fixed_sums table) {                       \
        const segops_impl_cpu_sum_hooks hooks = {pair##_terms, pair##_round, &args, parts,         \
                                                 segops_impl_kept_bits(sizeof(segops_##compute))}; \
        return segops_impl_cpu_sum(hooks, seg, table);                                             \
    }

#endif
