/* Turns hooks into an operation on both back ends. Built-in and user-defined operations alike
 * come through here. with_cuda.cuh or without_cuda.h has defined the SEGOPS_IMPL_CUDA macros.
 *
 * A hook may have any name, so every name in these macros has the prefix. */
#ifndef SEGOPS_IMPL_API_HOOKS_H
#define SEGOPS_IMPL_API_HOOKS_H

#include "../core/checks.h"
#include "../cpu/map.h"
#include "../cpu/reduce.h"

/* Runs `on_cpu`, which says whether the segments were sound, or else `on_gpu`. */
#define SEGOPS_IMPL_RUN(ctx, on_cpu, on_gpu)                                                       \
    (segops_impl_on_cpu(ctx) ? segops_impl_report(ctx, on_cpu) : (on_gpu))

static inline segops_status segops_impl_report(segops_context *ctx, bool sound) {
    segops_impl_alias_barrier(ctx); /* which covers the arrays too, since their checks */
    ctx->impl.broken |= !sound;
    return SEGOPS_OK;
}

/* Whether `function` has this type, and a cell as a hook that returns `result` takes it. */
#ifdef __cplusplus
#define SEGOPS_IMPL_IS(function, ...) segops_impl::same<decltype(&(function)), __VA_ARGS__>::value
#define SEGOPS_IMPL_AS_TAKEN(hook, args, result, cell) (segops_impl::as_taken{cell})
#else
#define SEGOPS_IMPL_IS(function, ...) _Generic(&(function), __VA_ARGS__: 1, default: 0)
#define SEGOPS_IMPL_AS_TAKEN(hook, args, result, cell)                                             \
    _Generic(&(hook),                                                                              \
        result (*)(const args *, segops_impl_cell): cell,                                          \
        result (*)(const args *, segops_element): segops_impl_public_element(cell),                \
        default: cell.in_source)
#endif

#define SEGOPS_IMPL_CONDITION(op, args, condition)                                                 \
    static inline bool op##_wanted(const void *segops_impl_a, int64_t segops_impl_s) {             \
        return condition((const args *)segops_impl_a, segops_impl_s);                              \
    }
/* Runs the operation on the CPU, and says whether the segments were sound. */
#define SEGOPS_IMPL_ON_CPU(op, args)                                                               \
    static inline bool op##_on_cpu(segops_impl_layout segops_impl_seg, args segops_impl_a)

/* The CPU's hooks that find a total. The cascade takes copies, so that the loop over short segments
 * keeps its state in registers. */
#define SEGOPS_IMPL_CPU_FOLD(op, args, state, fetch, fetches)                                      \
    static inline void op##_reset(void *segops_impl_to) {                                          \
        *(state *)segops_impl_to = state##_identity();                                             \
    }                                                                                              \
    static inline void op##_merge(void *segops_impl_to, const void *segops_impl_from) {            \
        *(state *)segops_impl_to =                                                                 \
            state##_join(*(const state *)segops_impl_from, *(state *)segops_impl_to);              \
    }                                                                                              \
    static inline void op##_absorb(void *segops_impl_to, const void *segops_impl_a,                \
                                   segops_impl_cell segops_impl_e) {                               \
        *(state *)segops_impl_to =                                                                 \
            state##_join(*(state *)segops_impl_to,                                                 \
                         fetch((const args *)segops_impl_a,                                        \
                               SEGOPS_IMPL_AS_TAKEN(fetch, args, state, segops_impl_e)));          \
    }                                                                                              \
    SEGOPS_IMPL_OUTLINE state op##_cascade(state segops_impl_total, args segops_impl_a,            \
                                           segops_impl_cpu_run segops_impl_r) {                    \
        state segops_impl_stack[segops_impl_depth];                                                \
        const segops_impl_cpu_hooks segops_impl_h = {                                              \
            op##_reset,     op##_absorb,        op##_merge,    NULL, NULL, NULL,                   \
            &segops_impl_a, &segops_impl_total, sizeof(state), 1,    0};                           \
        segops_impl_cpu_cascade(segops_impl_h, segops_impl_stack, segops_impl_r);                  \
        return segops_impl_total;                                                                  \
    }                                                                                              \
    static inline void op##_extend(void *segops_impl_to, const void *segops_impl_a,                \
                                   segops_impl_cpu_run segops_impl_r) {                            \
        if (fetches)                                                                               \
            *(state *)segops_impl_to = op##_cascade(*(state *)segops_impl_to,                      \
                                                    *(const args *)segops_impl_a, segops_impl_r);  \
    }

/* Defines op_on_cpu, which needs checked, ordered segments. `tell` turns a segops_impl_slot into
 * what the store takes, and `needs` is a set of segops_impl_needs_ bits. */
#define SEGOPS_IMPL_CPU_REDUCTION(op, args, state, fetch, store, condition, tell, needs)           \
    SEGOPS_IMPL_CONDITION(op, args, condition)                                                     \
    SEGOPS_IMPL_CPU_FOLD(op, args, state, fetch, (needs) & segops_impl_needs_elements)             \
    static inline void op##_emit(const void *segops_impl_a, segops_impl_slot segops_impl_at,       \
                                 const void *segops_impl_from) {                                   \
        store((const args *)segops_impl_a, tell(segops_impl_at),                                   \
              *(const state *)segops_impl_from);                                                   \
    }                                                                                              \
    SEGOPS_IMPL_CPU_REDUCE(static inline, op##_of_column, op, args, state, 0)                      \
    SEGOPS_IMPL_CPU_REDUCE(SEGOPS_IMPL_OUTLINE, op##_of_rows, op, args, state,                     \
                           SEGOPS_IMPL_ROOM(state))                                                \
    SEGOPS_IMPL_ON_CPU(op, args) {                                                                 \
        return ((needs) & segops_impl_no_rows) == 0 && segops_impl_cpu_has_rows(&segops_impl_seg)  \
                   ? op##_of_rows(segops_impl_seg, segops_impl_a)                                  \
                   : op##_of_column(segops_impl_seg, segops_impl_a);                               \
    }
#define SEGOPS_IMPL_CPU_REDUCE(kind, name, op, args, state, room)                                  \
    kind bool name(segops_impl_layout segops_impl_seg, args segops_impl_a) {                       \
        state segops_impl_totals[1 + (room)];                                                      \
        const segops_impl_cpu_hooks segops_impl_h =                                                \
            {                                                                                      \
                op##_reset,  op##_absorb,    op##_merge,         op##_emit,     op##_extend,       \
                op##_wanted, &segops_impl_a, segops_impl_totals, sizeof(state), 1,                 \
                room};                                                                             \
        return segops_impl_cpu_reduce(segops_impl_h, segops_impl_seg);                             \
    }

/* The same for a map, on any checked segments. */
#define SEGOPS_IMPL_CPU_MAP(op, args, each, condition)                                             \
    SEGOPS_IMPL_CONDITION(op, args, condition)                                                     \
    static inline void op##_visit(const void *segops_impl_a, segops_impl_cell segops_impl_e) {     \
        each((const args *)segops_impl_a, SEGOPS_IMPL_AS_TAKEN(each, args, void, segops_impl_e));  \
    }                                                                                              \
    SEGOPS_IMPL_ON_CPU(op, args) {                                                                 \
        return segops_impl_cpu_map(op##_visit, op##_wanted, &segops_impl_a, segops_impl_seg);      \
    }

#endif
