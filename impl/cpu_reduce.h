/* The CPU's reduction engine. C has no templates, so it sees states as bytes and hooks as
 * pointers. It is inlined into each pair, where those pointers are constants and inline too. */
#ifndef SEGOPS_IMPL_CPU_REDUCE_H
#define SEGOPS_IMPL_CPU_REDUCE_H

#include "layout.h"
#include "reductions.h"

enum {
    segops_impl_leaf = 64, /* the longest serial chain of joins, which bounds rounding error */
    segops_impl_depth = 40 /* states that a cascade over SEGOPS_MAX_SIZE elements can hold */
};

typedef struct segops_impl_cpu_hooks {
    void (*reset)(void *state);
    void (*absorb)(void *state, const void *args, int64_t i);
    void (*merge)(void *state, const void *other);
    void (*emit)(const void *args, segops_impl_slot slot, const void *state);
    void (*extend)(void *state, const void *args, int64_t begin, int64_t end); /* by a cascade */
    const void *args;
    void *state;
} segops_impl_cpu_hooks;

/* Sets *h.state to the total of at most one leaf of elements. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_leaf(segops_impl_cpu_hooks h, int64_t begin, int64_t end) {
    h.reset(h.state);
    for (int64_t i = begin; i < end; ++i)
        h.absorb(h.state, h.args, i);
}

/* Joins the elements [begin, end) to *h.state. The stack is a binary counter of leaves, so
 * totals of equal size meet. */
SEGOPS_IMPL_INLINE void segops_impl_cpu_cascade(segops_impl_cpu_hooks h, void *stack,
                                                size_t state_bytes, int64_t begin, int64_t end) {
    char *const bottom = (char *)stack;
    char *top = bottom;
    for (int64_t leaves = 0; begin < end; ++leaves, begin += segops_impl_leaf) {
        for (int64_t carry = leaves; carry & 1; carry >>= 1) {
            top -= state_bytes;
            h.merge(h.state, top);
        }
        memcpy(top, h.state, state_bytes);
        top += state_bytes;
        segops_impl_cpu_leaf(h, begin, segops_impl_min(begin + segops_impl_leaf, end));
    }
    while (top != bottom) {
        top -= state_bytes;
        h.merge(h.state, top);
    }
}

/* Where the run of id `s` that reaches `known` ends. It gallops, so long runs go mostly unread. */
static inline int64_t segops_impl_cpu_run_end(const segops_impl_layout *seg, int64_t s,
                                              int64_t known) {
    int64_t step = 1;
    for (; known + step <= seg->n && segops_impl_id(seg, known + step - 1) == s; step *= 2)
        known += step;
    for (step /= 2; step > 0; step /= 2)
        if (known + step <= seg->n && segops_impl_id(seg, known + step - 1) == s)
            known += step;
    return known;
}

SEGOPS_IMPL_INLINE bool segops_impl_cpu_by_ids(segops_impl_cpu_hooks h, segops_impl_layout seg,
                                               int index_bytes) {
    int64_t i = 0;
    while (i < seg.n && segops_impl_read(seg.index, index_bytes, i) < 0)
        ++i;
    for (int64_t s = 0; s < seg.m; ++s) {
        const int64_t begin = i;
        const int64_t limit = segops_impl_min(begin + segops_impl_leaf, seg.n);
        h.reset(h.state);
        for (; i < limit && segops_impl_read(seg.index, index_bytes, i) == s; ++i)
            h.absorb(h.state, h.args, i);
        if (i == begin + segops_impl_leaf) {
            i = segops_impl_cpu_run_end(&seg, s, i);
            h.extend(h.state, h.args, limit, i);
        }
        const segops_impl_slot slot = {s, i - begin};
        h.emit(h.args, slot, h.state);
    }
    /* An id that is out of order stops i, as padding does. */
    return i == seg.n || segops_impl_read(seg.index, index_bytes, i) >= seg.m;
}

SEGOPS_IMPL_INLINE bool segops_impl_cpu_by_offsets(segops_impl_cpu_hooks h,
                                                   segops_impl_layout seg) {
    int64_t begin = segops_impl_offset(&seg, 0);
    if (begin < 0)
        return false;
    for (int64_t s = 0; s < seg.m; ++s) {
        const int64_t end = segops_impl_offset(&seg, s + 1);
        if (end < begin || end > seg.n)
            return false;
        const int64_t limit = segops_impl_min(begin + segops_impl_leaf, end);
        segops_impl_cpu_leaf(h, begin, limit);
        if (limit < end)
            h.extend(h.state, h.args, limit, end);
        const segops_impl_slot slot = {s, end - begin};
        h.emit(h.args, slot, h.state);
        begin = end;
    }
    return true;
}

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_reduce(segops_impl_cpu_hooks h, segops_impl_layout seg) {
    if (seg.layout != segops_impl_sorted_ids)
        return segops_impl_cpu_by_offsets(h, seg);
    return seg.index_bytes == 8 ? segops_impl_cpu_by_ids(h, seg, 8)
                                : segops_impl_cpu_by_ids(h, seg, 4);
}

/* Defines pair_on_cpu from the pair's hooks. The cascade takes copies, so that the loop over short
 * segments can keep its state in registers. */
#define SEGOPS_IMPL_CPU_REDUCTION(pair, fetches)                                                   \
    static inline void pair##_reset(void *state) { *(pair##_state *)state = pair##_identity(); }   \
    static inline void pair##_absorb(void *state, const void *args, int64_t i) {                   \
        *(pair##_state *)state =                                                                   \
            pair##_join(*(pair##_state *)state, pair##_fetch((const pair##_args *)args, i));       \
    }                                                                                              \
    static inline void pair##_merge(void *state, const void *other) {                              \
        *(pair##_state *)state =                                                                   \
            pair##_join(*(const pair##_state *)other, *(pair##_state *)state);                     \
    }                                                                                              \
    static inline void pair##_emit(const void *args, segops_impl_slot slot, const void *state) {   \
        pair##_store((const pair##_args *)args, slot, *(const pair##_state *)state);               \
    }                                                                                              \
    SEGOPS_IMPL_OUTLINE pair##_state pair##_cascade(pair##_state state, pair##_args args,          \
                                                    int64_t begin, int64_t end) {                  \
        pair##_state stack[segops_impl_depth];                                                     \
        const segops_impl_cpu_hooks hooks = {pair##_reset, pair##_absorb, pair##_merge, NULL,      \
                                             NULL,         &args,         &state};                 \
        segops_impl_cpu_cascade(hooks, stack, sizeof state, begin, end);                           \
        return state;                                                                              \
    }                                                                                              \
    static inline void pair##_extend(void *state, const void *args, int64_t begin, int64_t end) {  \
        if (fetches)                                                                               \
            *(pair##_state *)state =                                                               \
                pair##_cascade(*(pair##_state *)state, *(const pair##_args *)args, begin, end);    \
    }                                                                                              \
    static bool pair##_on_cpu(segops_impl_layout seg, pair##_args args) {                          \
        pair##_state state;                                                                        \
        const segops_impl_cpu_hooks hooks = {                                                      \
            pair##_reset, pair##_absorb, pair##_merge, pair##_emit, pair##_extend, &args, &state}; \
        return segops_impl_cpu_reduce(hooks, seg);                                                 \
    }

#endif
