/* The CPU's per-element engine. Like the reduction engine, it is inlined into each pair. */
#ifndef SEGOPS_IMPL_CPU_MAP_H
#define SEGOPS_IMPL_CPU_MAP_H

#include "layout.h"

/* Needs m > 0. Returns false if it met broken offsets. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_map(void (*each)(const void *args, int64_t i, int64_t s),
                                            const void *args, segops_impl_layout seg) {
    if (segops_impl_has_ids(&seg)) {
        for (int64_t i = 0; i < seg.n; ++i) {
            const int64_t s = segops_impl_id(&seg, i);
            if ((uint64_t)s < (uint64_t)seg.m)
                each(args, i, s);
        }
        return true;
    }
    int64_t i = segops_impl_offset(&seg, 0);
    for (int64_t s = 0; s < seg.m; ++s) {
        const int64_t end = segops_impl_offset(&seg, s + 1);
        if (i < 0 || end < i || end > seg.n)
            return false;
        for (; i < end; ++i)
            each(args, i, s);
    }
    return true;
}

/* Defines pair_on_cpu from the pair's hook. */
#define SEGOPS_IMPL_CPU_MAP(pair)                                                                  \
    static inline void pair##_visit(const void *args, int64_t i, int64_t s) {                      \
        pair##_each((const pair##_args *)args, i, s);                                              \
    }                                                                                              \
    static bool pair##_on_cpu(segops_impl_layout seg, pair##_args args) {                          \
        return segops_impl_cpu_map(pair##_visit, &args, seg);                                      \
    }

#endif
