/* The body of a typed call, for each engine in ops.def: check, then hand over to a back end. */
#ifndef SEGOPS_IMPL_API_CALLS_H
#define SEGOPS_IMPL_API_CALLS_H

#include "../core/only_with.h"
#include "../cpu/convert.h"
#include "../cpu/rewrite.h"
#include "../cpu/unsorted.h"
#include "forms.h"
#include "hooks.h"

/* The rows that an array must have. Rows of no columns need no memory. */
#define SEGOPS_IMPL_PICK_ROWS(rows, read, written, at) SEGOPS_IMPL_ROWS_##rows
#define SEGOPS_IMPL_ROWS_n(array) seg.impl.n
#define SEGOPS_IMPL_ROWS_m(array) seg.impl.m
#define SEGOPS_IMPL_ROWS_m_plus_1(array) (seg.impl.m + 1)
#define SEGOPS_IMPL_ROWS_one(array) 1
#define SEGOPS_IMPL_ROWS_m_by_k(array) (seg.impl.m * k)
#define SEGOPS_IMPL_ROWS_optional(array) ((array) != NULL)

/* The check of each option. segops_impl_check_group sees to its own. */
#define SEGOPS_IMPL_ALLOWS_correction                                                              \
    (correction == 0 || correction == 1                                                            \
         ? SEGOPS_OK                                                                               \
         : segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED, "correction must be 0 or 1"))
#define SEGOPS_IMPL_ALLOWS_scratch SEGOPS_OK
#define SEGOPS_IMPL_ALLOWS_bytes SEGOPS_OK

/* Calls that take n or m in place of segments are always built. */
#define SEGOPS_IMPL_CHECK_BUILT(type, name) SEGOPS_IMPL_CHECK_BUILT_##type
#define SEGOPS_IMPL_CHECK_BUILT_segops_segments                                                    \
    SEGOPS_IMPL_TRY(segops_impl_check_built(ctx, &seg.impl));
#define SEGOPS_IMPL_CHECK_BUILT_int64_t

/* Returns from the call if it must be refused. */
#define SEGOPS_IMPL_ADMIT_ARRAY(type, role, shape, name)                                           \
    SEGOPS_IMPL_TRY(segops_impl_check_array(                                                       \
        ctx, #name, name,                                                                          \
        seg.impl.width != 0 ? SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_ROWS)(name) : 0,            \
        sizeof(SEGOPS_IMPL_PART(role, shape, type))));
#define SEGOPS_IMPL_ADMIT_ARRAY_OPTION(type, name) SEGOPS_IMPL_TRY(SEGOPS_IMPL_ALLOWS_##name);
#define SEGOPS_IMPL_ADMIT(op, type, fits)                                                          \
    SEGOPS_IMPL_TRY(segops_impl_check_call(ctx, #op, &seg));                                       \
    SEGOPS_IMPL_TRY(fits);                                                                         \
    SEGOPS_IMPL_WHERE(SEGOPS_IMPL_CHECK_BUILT, op)                                                 \
    SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_ADMIT_ARRAY, op, type)                                          \
    SEGOPS_IMPL_TRY(segops_impl_check_debug(ctx, &seg))

/* The same, and declares `args`. */
#define SEGOPS_IMPL_BIND_ARRAY(type, role, shape, name)                                            \
    args.name = (SEGOPS_IMPL_CONST(role) SEGOPS_IMPL_PART(role, shape, type) *)name;
#define SEGOPS_IMPL_BIND_ARRAY_OPTION(type, name) args.name = name;
#define SEGOPS_IMPL_BIND(op, pair, type, fits)                                                     \
    pair##_args args;                                                                              \
    SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_BIND_ARRAY, op, type)                                           \
    SEGOPS_IMPL_ADMIT(op, type, fits)

/* The status of running a pair's hooks on the context's back end. */
#define SEGOPS_IMPL_RUN_PAIR(pair, engine, per_element)                                            \
    (segops_impl_is_idle(&seg.impl, per_element)                                                   \
         ? SEGOPS_OK                                                                               \
         : SEGOPS_IMPL_RUN(ctx, pair##_on_cpu(seg.impl, args),                                     \
                           SEGOPS_IMPL_CUDA(engine<pair##_op>, ctx, seg.impl, args,                \
                                            segops_impl_longest(&seg))))

/* Leaves `seg` with offsets and an order in place of its unsorted ids. */
#define SEGOPS_IMPL_REGROUP(pair)                                                                  \
    const segops_impl_grouping grouping = segops_impl_regroup(&seg);                               \
    SEGOPS_IMPL_TRY(SEGOPS_IMPL_RUN(                                                               \
        ctx,                                                                                       \
        segops_impl_cpu_group(grouping.ids, grouping.offsets, grouping.order, grouping.bytes),     \
        SEGOPS_IMPL_CUDA(regroup<pair##_op>, ctx, grouping)))

/* Rows and axes are made of scalars. */
static inline segops_status segops_impl_check_parts(segops_context *ctx,
                                                    const segops_impl_layout *seg, int parts) {
    if (parts == 1 || !(seg->axis || segops_impl_has(seg, segops_impl_rowed)))
        return SEGOPS_OK;
    return segops_impl_refuse_with(ctx, SEGOPS_ERROR_UNSUPPORTED,
                                   seg->axis ? "segops_axis" : "segops_rows",
                                   " cannot be combined with a vector or matrix type", "");
}

/* ---- Reductions ---------------------------------------------------------------------------- */

/* One that reads no element also drops the modifiers that only concern elements. */
static inline segops_status segops_impl_admit_reduction(segops_context *ctx,
                                                        segops_segments *segments, int needs,
                                                        bool weighs, int parts, int digits,
                                                        bool holds_fill) {
    segops_impl_layout *const seg = &segments->impl;
    const bool reads = (needs & segops_impl_needs_elements) != 0;
    SEGOPS_IMPL_TRY(segops_impl_check_without(
        ctx, seg,
        segops_impl_reversed | (weighs ? 0U : 0U | segops_impl_headed) |
            (needs & segops_impl_resumes ? 0U : 0U | segops_impl_accumulated)));
    if (!reads && seg->axis && seg->width != 1) /* count has no columns to fill */
        return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED,
                                  "does not take segops_axis along dim 1, unless d1 is 1");
    SEGOPS_IMPL_TRY(segops_impl_check_parts(ctx, seg, parts));
    if (reads) {
        SEGOPS_IMPL_TRY(segops_impl_check_scratch(ctx, segments, parts, digits));
    } else {
        seg->width = 1;
        seg->modifiers &=
            (uint16_t)~(segops_impl_rowed | segops_impl_indirect | segops_impl_invariant);
    }
    return segops_impl_forbid(ctx, seg, holds_fill ? 0 : segops_impl_filled, SEGOPS_ERROR_MODIFIER,
                              "the value of ", " is not a whole number that the result can hold");
}

SEGOPS_IMPL_FN segops_impl_slot segops_impl_whole_slot(segops_impl_slot slot) { return slot; }

#define SEGOPS_IMPL_NEEDS(needs, math, parts)                                                      \
    ((needs) | (0 + math##_needs) | ((parts) > 1 ? segops_impl_no_rows : 0))
#define SEGOPS_IMPL_DEFINE_FOLD(op, pair, needs, unsorted, type, math, compute, parts)             \
    SEGOPS_IMPL_ARGS(op, pair, type, segops_##compute fill; bool is_filled; bool accumulates;      \
                     int64_t axis_length;)                                                         \
    SEGOPS_IMPL_REDUCTION_HOOKS(op, pair, math, type)                                              \
    SEGOPS_IMPL_CPU_REDUCTION(pair, pair##_args, math##_state, pair##_fetch, pair##_store,         \
                              segops_impl_always, segops_impl_whole_slot,                          \
                              SEGOPS_IMPL_NEEDS(needs, math, parts))                               \
    SEGOPS_IMPL_IF_ADDS(op)(SEGOPS_IMPL_CPU_SUM(pair, math, compute, parts))                       \
        SEGOPS_IMPL_CUDA_FOLD(op, pair, math, type, SEGOPS_IMPL_NEEDS(needs, math, parts))         \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(                                                                          \
            op, pair, type,                                                                        \
            segops_impl_admit_reduction(                                                           \
                ctx, &seg, SEGOPS_IMPL_NEEDS(needs, math, parts),                                  \
                SEGOPS_IMPL_HAVING(op, segops_impl_role_weight) > 0, parts,                        \
                SEGOPS_IMPL_DIGITS(sizeof(segops_##compute)),                                      \
                SEGOPS_IMPL_SHAPED(segops_impl_holds_, result, whole, type)(seg.impl.fill)));      \
        args.is_filled = segops_impl_has(&seg.impl, segops_impl_filled);                           \
        args.fill = args.is_filled ? (segops_##compute)seg.impl.fill : math##_state_empty();       \
        args.accumulates = segops_impl_has(&seg.impl, segops_impl_accumulated);                    \
        args.axis_length = seg.impl.axis ? seg.impl.length : 0;                                    \
        if (SEGOPS_IMPL_BUILDS(segops_impl_with_unsorted_ids) &&                                   \
            seg.impl.layout == segops_impl_unsorted_ids &&                                         \
            !segops_impl_is_idle(&seg.impl, false)) {                                              \
            unsorted(op, pair, compute);                                                           \
        }                                                                                          \
        return SEGOPS_IMPL_RUN_PAIR(pair, reduce, false);                                          \
    }

/* The two ways with unsorted ids. Each returns from the call, or orders the segments. */
#define SEGOPS_IMPL_SCATTER(op, pair, compute)                                                     \
    SEGOPS_IMPL_IF_SCATTERS(op)(SEGOPS_IMPL_SCATTER_ON_GPU(pair))                                  \
        SEGOPS_IMPL_IF_ADDS(op)(SEGOPS_IMPL_SCATTER_ON_CPU(pair, compute))                         \
            SEGOPS_IMPL_REGROUP(pair)
#define SEGOPS_IMPL_SCATTER_ON_GPU(pair)                                                           \
    if (segops_impl_scatters(&seg.impl) && !segops_impl_on_cpu(ctx))                               \
        return SEGOPS_IMPL_CUDA(scatter<pair##_op>, ctx, seg, args);
#define SEGOPS_IMPL_SCATTER_ON_CPU(pair, compute)                                                  \
    if (segops_impl_scatters(&seg.impl) && segops_impl_rounds_##compute != 0)                      \
        return segops_impl_report(ctx, pair##_in_fixed_point(&seg, args));
#define SEGOPS_IMPL_TALLY(op, pair, compute)                                                       \
    return SEGOPS_IMPL_RUN(ctx, segops_impl_cpu_histogram(seg.impl, out, sizeof *out, args.fill),  \
                           SEGOPS_IMPL_CUDA(histogram, ctx, seg.impl, out, args.fill))

#define SEGOPS_IMPL_DEFINE_reduction(op, pair, ...)                                                \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, segops_impl_needs_elements, SEGOPS_IMPL_SCATTER, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_average(op, pair, ...)                                                  \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, segops_impl_needs_elements | segops_impl_needs_lengths,      \
                            SEGOPS_IMPL_SCATTER, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_tally(op, pair, ...)                                                    \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, segops_impl_needs_lengths, SEGOPS_IMPL_TALLY, __VA_ARGS__)

/* ---- Maps ---------------------------------------------------------------------------------- */

static inline segops_status
segops_impl_check_built_in_map(segops_context *ctx, const segops_impl_layout *seg, int parts) {
    SEGOPS_IMPL_TRY(segops_impl_check_map(ctx, seg));
    return segops_impl_check_parts(ctx, seg, parts);
}

#define SEGOPS_IMPL_MAP_ENGINES(op, pair, hooks, takes, type, math, compute, parts)                \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    hooks(op, pair, math, type, parts) SEGOPS_IMPL_CUDA_MAP(op, pair, type, takes)                 \
    SEGOPS_IMPL_CPU_MAP(pair, pair##_args, pair##_each, segops_impl_always)

#define SEGOPS_IMPL_DEFINE_map(...) SEGOPS_IMPL_DEFINE_MAP(SEGOPS_IMPL_MAP_HOOKS, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_copy(...) SEGOPS_IMPL_DEFINE_MAP(SEGOPS_IMPL_COPY_HOOKS, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_MAP(hooks, op, pair, type, math, compute, parts)                        \
    SEGOPS_IMPL_MAP_ENGINES(op, pair, hooks, modifiers, type, math, compute, parts)                \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type, segops_impl_check_built_in_map(ctx, &seg.impl, parts));   \
        return SEGOPS_IMPL_RUN_PAIR(pair, map, true);                                              \
    }

#define SEGOPS_IMPL_DEFINE_elementwise(op, pair, type, ...)                                        \
    SEGOPS_IMPL_MAP_ENGINES(op, pair, SEGOPS_IMPL_MAP_HOOKS, one_segment, type, __VA_ARGS__)       \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        const segops_segments seg = segops_uniform(n, 1);                                          \
        SEGOPS_IMPL_BIND(op, pair, type, SEGOPS_OK);                                               \
        return SEGOPS_IMPL_RUN_PAIR(pair, map, true);                                              \
    }

/* Rows of no columns still have their heads, so BIND cannot check the output. */
static inline segops_status segops_impl_check_contraction(segops_context *ctx,
                                                          const segops_impl_layout *seg, int parts,
                                                          const void *out, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_no_axis(ctx, seg));
    SEGOPS_IMPL_TRY(segops_impl_check_without(
        ctx, seg, segops_impl_filled | segops_impl_accumulated | segops_impl_reversed));
    SEGOPS_IMPL_TRY(segops_impl_check_parts(ctx, seg, parts));
    return segops_impl_check_array(ctx, "out", out, seg->n, bytes);
}

#define SEGOPS_IMPL_DEFINE_contraction(...) SEGOPS_IMPL_DEFINE_CONTRACTION(__VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_CONTRACTION(op, pair, type, math, compute, parts)                       \
    SEGOPS_IMPL_ARGS(op, pair, type, const void *gather; int64_t columns; int32_t heads;           \
                     int gather_bytes;)                                                            \
    SEGOPS_IMPL_CONTRACTION_HOOKS(op, pair, math, type)                                            \
    SEGOPS_IMPL_CUDA_CONTRACTION(op, pair, math, type)                                             \
    SEGOPS_IMPL_CPU_MAP(pair, pair##_args, pair##_each, segops_impl_always)                        \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type,                                                           \
                         segops_impl_check_contraction(ctx, &seg.impl, parts, out, sizeof *out));  \
        args.gather = seg.impl.gather;                                                             \
        args.gather_bytes = seg.impl.gather_bytes;                                                 \
        args.heads = seg.impl.heads;                                                               \
        args.columns = seg.impl.width / args.heads;                                                \
        const segops_impl_layout heads = segops_impl_by_heads(seg.impl);                           \
        return segops_impl_is_idle(&heads, true)                                                   \
                   ? SEGOPS_OK                                                                     \
                   : SEGOPS_IMPL_RUN(ctx, pair##_on_cpu(heads, args),                              \
                                     SEGOPS_IMPL_CUDA(contraction<pair##_op>, ctx, seg.impl, args, \
                                                      segops_impl_longest(&seg)));                 \
    }

/* ---- Scans --------------------------------------------------------------------------------- */

static inline segops_status segops_impl_check_scan(segops_context *ctx, const segops_segments *seg,
                                                   bool runs, int digits) {
    SEGOPS_IMPL_TRY(segops_impl_check_per_element(ctx, &seg->impl, runs));
    return runs ? segops_impl_check_ordered(ctx, &seg->impl)
                : segops_impl_check_scratch(ctx, seg, 1, digits);
}

#define SEGOPS_IMPL_DEFINE_SCAN(op, pair, runs, type, math, compute, parts)                        \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_SCAN_HOOKS(op, pair, math, type, compute)                                          \
    SEGOPS_IMPL_CPU_FOLD(pair, pair##_args, math##_state, pair##_fetch, true)                      \
    SEGOPS_IMPL_CPU_SCAN(pair, math, runs)                                                         \
    SEGOPS_IMPL_CUDA_SCAN(op, pair, math, type, runs)                                              \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type,                                                           \
                         segops_impl_check_scan(ctx, &seg, runs,                                   \
                                                SEGOPS_IMPL_DIGITS(sizeof(segops_##compute))));    \
        if (!(runs) && SEGOPS_IMPL_BUILDS(segops_impl_with_unsorted_ids) &&                        \
            seg.impl.layout == segops_impl_unsorted_ids &&                                         \
            !segops_impl_is_idle(&seg.impl, true)) {                                               \
            if (segops_impl_scatters_softmax(&seg.impl) && !segops_impl_on_cpu(ctx))               \
                return SEGOPS_IMPL_CUDA(scatter_softmax<pair##_op>, ctx, seg, args);               \
            SEGOPS_IMPL_REGROUP(pair);                                                             \
        }                                                                                          \
        return SEGOPS_IMPL_RUN_PAIR(pair, scan, true);                                             \
    }
#define SEGOPS_IMPL_DEFINE_share(op, pair, ...)                                                    \
    SEGOPS_IMPL_DEFINE_SCAN(op, pair, false, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_running(op, pair, ...)                                                  \
    SEGOPS_IMPL_DEFINE_SCAN(op, pair, true, __VA_ARGS__)

/* ---- Conversions --------------------------------------------------------------------------- */

#define SEGOPS_IMPL_DEFINE_offsets(op, pair, type, ...)                                            \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(                                                                          \
            op, pair, type,                                                                        \
            segops_impl_check_conversion(ctx, &seg.impl, true, seg.impl.n, sizeof *offsets));      \
        return SEGOPS_IMPL_RUN(                                                                    \
            ctx, segops_impl_cpu_ids_to_offsets(seg.impl, args.offsets, sizeof *offsets),          \
            SEGOPS_IMPL_CUDA(ids_to_offsets, ctx, seg.impl, args.offsets));                        \
    }

#define SEGOPS_IMPL_DEFINE_ids(op, pair, type, ...)                                                \
    SEGOPS_IMPL_MAP_ENGINES(op, pair, SEGOPS_IMPL_MAP_HOOKS, layouts, type, __VA_ARGS__)           \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(                                                                          \
            op, pair, type,                                                                        \
            segops_impl_check_conversion(ctx, &seg.impl, false, seg.impl.m, sizeof *ids));         \
        SEGOPS_IMPL_TRY(SEGOPS_IMPL_RUN_PAIR(pair, map, true));                                    \
        return SEGOPS_IMPL_RUN(ctx, segops_impl_cpu_pad_ids(seg.impl, ids, sizeof *ids),           \
                               SEGOPS_IMPL_CUDA(pad_ids, ctx, seg.impl, ids));                     \
    }

#define SEGOPS_IMPL_DEFINE_prefix(op, pair, type, ...)                                             \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        const segops_segments seg = segops_uniform(0, m);                                          \
        SEGOPS_IMPL_BIND(op, pair, type, SEGOPS_OK);                                               \
        return SEGOPS_IMPL_RUN(                                                                    \
            ctx, segops_impl_cpu_counts_to_offsets(m, args.counts, args.offsets, sizeof *offsets), \
            SEGOPS_IMPL_CUDA(counts_to_offsets, ctx, m, args.counts, args.offsets));               \
    }

#define SEGOPS_IMPL_DEFINE_select(op, pair, type, ...)                                             \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        const segops_segments seg = segops_uniform(0, m);                                          \
        SEGOPS_IMPL_BIND(op, pair, type,                                                           \
                         segops_impl_check_conversion(ctx, &seg.impl, false, m, sizeof *list));    \
        return SEGOPS_IMPL_RUN(                                                                    \
            ctx, segops_impl_cpu_select(m, args.mask, args.list, args.count, sizeof *list),        \
            SEGOPS_IMPL_CUDA(select, ctx, m, args.mask, args.list, args.count));                   \
    }

#define SEGOPS_IMPL_DEFINE_group(op, pair, type, ...)                                              \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type,                                                           \
                         segops_impl_check_group(ctx, &seg.impl, sizeof *order, scratch, bytes));  \
        return SEGOPS_IMPL_RUN(                                                                    \
            ctx, segops_impl_cpu_group(seg.impl, args.offsets, args.order, sizeof *order),         \
            SEGOPS_IMPL_CUDA(group, ctx, seg.impl, args.offsets, args.order, args.scratch));       \
    }

#endif
