/* Real sums over unsorted ids on the CPU. core/fixed_point.h has the method. */
#ifndef SEGOPS_IMPL_CPU_UNSORTED_H
#define SEGOPS_IMPL_CPU_UNSORTED_H

#include "../core/scratch_plan.h"

enum { segops_impl_most_parts = 9 };

typedef struct segops_impl_cpu_sum_hooks {
    void (*terms)(const void *args, segops_impl_cell cell, double *parts);
    void (*emit)(const void *args, segops_impl_slot slot, const double *parts);
    const void *args;
    int parts, digits;
} segops_impl_cpu_sum_hooks;

SEGOPS_IMPL_INLINE void segops_impl_cpu_add_terms(segops_impl_cpu_sum_hooks h,
                                                  segops_impl_cell cell,
                                                  segops_impl_fixed_sums table, bool has_scales) {
    double terms[segops_impl_most_parts];
    h.terms(h.args, cell, terms);
    for (int k = 0; k < h.parts; ++k) {
        const int64_t at = cell.in_segments * h.parts + k;
        if (!has_scales)
            table.scales[at] =
                (uint32_t)segops_impl_max(table.scales[at], segops_impl_scale_of(terms[k]));
        for (int d = 0; d < h.digits && has_scales; ++d) {
            const int64_t digit = segops_impl_digit_of(terms[k], table.scales[at], d);
            int64_t *const sum = table.digits + at * h.digits + d;
            table.wraps[at * h.digits + d] += segops_impl_wrap_of(*sum, digit);
            *sum = (int64_t)((uint64_t)*sum + (uint64_t)digit);
        }
    }
}

/* Any ids are sound. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_sum(segops_impl_cpu_sum_hooks h,
                                            const segops_segments *segments) {
    const segops_impl_layout seg = segments->impl;
    const int64_t places = segops_impl_places(&seg), sums = seg.m * seg.width * h.parts;
    const segops_impl_fixed_sums table = segops_impl_lay_out_sums(segments, sums, h.digits);
    int64_t *const lengths = segops_impl_scattered_lengths(segments);
    memset(lengths, 0,
           (size_t)(segops_impl_length_bytes(&seg) + segops_impl_fixed_bytes(sums, h.digits)));
    for (int pass = 0; pass < 2; ++pass) {
        for (int64_t i = 0; i < seg.n; ++i) {
            const int64_t s = segops_impl_id(&seg, i);
            if (!segops_impl_in_scope(&seg, places, s))
                continue;
            lengths[s] += pass;
            for (int64_t column = 0; column < seg.width; ++column)
                segops_impl_cpu_add_terms(h, segops_impl_unsorted_cell(&seg, s, i, column), table,
                                          pass > 0);
        }
    }
    for (int64_t s = seg.first; s < seg.first + places; ++s) {
        for (int64_t column = 0; column < seg.width && segops_impl_unmasked(&seg, s); ++column) {
            const segops_impl_slot slot = segops_impl_slot_in_column(
                segops_impl_slot_of(s, lengths[s], s), column, seg.width);
            double totals[segops_impl_most_parts];
            for (int k = 0; k < h.parts; ++k)
                totals[k] = segops_impl_from_fixed(table, slot.at * h.parts + k, h.digits);
            h.emit(h.args, slot, totals);
        }
    }
    return true;
}

/* Defines pair_in_fixed_point(segments, args), where the state is a sum of so many parts. */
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
    static inline bool pair##_in_fixed_point(const segops_segments *seg, pair##_args args) {       \
        const segops_impl_cpu_sum_hooks hooks = {pair##_terms, pair##_round, &args, parts,         \
                                                 SEGOPS_IMPL_DIGITS(sizeof(segops_##compute))};    \
        return segops_impl_cpu_sum(hooks, seg);                                                    \
    }

#endif
