/* The body of a typed call, for each engine in ops.def: check, then hand over to a back end.
 * The front door has defined SEGOPS_IMPL_CUDA, SEGOPS_IMPL_CUDA_REDUCTION and _MAP. */
#ifndef SEGOPS_IMPL_CALLS_H
#define SEGOPS_IMPL_CALLS_H

#include "checks.h"
#include "cpu_convert.h"
#include "cpu_map.h"
#include "cpu_reduce.h"
#include "maps.h"
#include "reductions.h"

/* The hooks see each array as its scalar components. */
#define SEGOPS_IMPL_PART(shape, type) SEGOPS_IMPL_SHAPED(segops_impl_part_of_, shape, type)
#define SEGOPS_IMPL_PART_OF(unused, type, scalar, compute, parts)                                  \
    typedef segops_##scalar segops_impl_part_of_##type;
SEGOPS_IMPL_TYPES(SEGOPS_IMPL_PART_OF)

#define SEGOPS_IMPL_MEMBER(type, role, shape, name)                                                \
    SEGOPS_IMPL_CONST_##role SEGOPS_IMPL_PART(shape, type) * name;
#define SEGOPS_IMPL_ARGS(op, pair, type, more)                                                     \
    typedef struct pair##_args {                                                                   \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_MEMBER, op, type)                                           \
        more                                                                                       \
    } pair##_args;

#define SEGOPS_IMPL_LENGTH_input seg.impl.n
#define SEGOPS_IMPL_LENGTH_output seg.impl.n
#define SEGOPS_IMPL_LENGTH_update seg.impl.n
#define SEGOPS_IMPL_LENGTH_value seg.impl.m
#define SEGOPS_IMPL_LENGTH_result seg.impl.m
#define SEGOPS_IMPL_LENGTH_bounds (seg.impl.m + 1)

/* Declares `args`, and returns from the call if it must be refused. */
#define SEGOPS_IMPL_BIND_ARRAY(type, role, shape, name)                                            \
    SEGOPS_IMPL_TRY(segops_impl_check_array(name, SEGOPS_IMPL_LENGTH_##role, sizeof *args.name));  \
    args.name = (SEGOPS_IMPL_CONST_##role SEGOPS_IMPL_PART(shape, type) *)name;
#define SEGOPS_IMPL_BIND(op, pair, type, fits)                                                     \
    pair##_args args;                                                                              \
    SEGOPS_IMPL_TRY(segops_impl_check_call(ctx, &seg.impl));                                       \
    SEGOPS_IMPL_TRY(fits);                                                                         \
    SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_BIND_ARRAY, op, type)                                           \
    SEGOPS_IMPL_TRY(segops_impl_check_debug(ctx, seg))

/* Runs `on_cpu`, which says whether the segments were sound, or else `on_gpu`. */
#define SEGOPS_IMPL_RUN(on_cpu, on_gpu)                                                            \
    (segops_impl_on_cpu(ctx) ? segops_impl_report(ctx, on_cpu) : (on_gpu))

static inline segops_status segops_impl_report(segops_context *ctx, bool sound) {
    ctx->impl.broken |= !sound;
    return SEGOPS_OK;
}

/* ---- Reductions ---------------------------------------------------------------------------- */

static inline segops_status segops_impl_fits_reduction(const segops_impl_layout *seg,
                                                       bool needs_order, bool holds_fill) {
    if (needs_order && seg->layout == segops_impl_unsorted_ids)
        return SEGOPS_ERROR_UNSORTED;
    return seg->has_fill && !holds_fill ? SEGOPS_ERROR_MODIFIER : SEGOPS_OK;
}

#define SEGOPS_IMPL_DEFINE_FOLD(op, pair, fetches, measures, unsorted, type, scalar, compute,      \
                                parts)                                                             \
    SEGOPS_IMPL_ARGS(op, pair, type, segops_##compute fill;)                                       \
    SEGOPS_IMPL_HOOKS(op, pair, type, scalar, compute, parts)                                      \
    SEGOPS_IMPL_CPU_REDUCTION(pair, fetches)                                                       \
    SEGOPS_IMPL_CUDA_REDUCTION(pair, fetches, measures)                                            \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type,                                                           \
                         segops_impl_fits_reduction(&seg.impl, fetches,                            \
                                                    segops_impl_holds_##compute(seg.impl.fill)));  \
        args.fill = seg.impl.has_fill ? (segops_##compute)seg.impl.fill : pair##_empty();          \
        if (seg.impl.m == 0)                                                                       \
            return SEGOPS_OK;                                                                      \
        if (seg.impl.layout == segops_impl_unsorted_ids)                                           \
            return unsorted;                                                                       \
        return SEGOPS_IMPL_RUN(pair##_on_cpu(seg.impl, args),                                      \
                               SEGOPS_IMPL_CUDA(reduce<pair##_op>, ctx, seg.impl, args));          \
    }
#define SEGOPS_IMPL_HOOKS(op, ...) SEGOPS_IMPL_HOOKS_##op(__VA_ARGS__)

#define SEGOPS_IMPL_DEFINE_reduction(op, pair, ...)                                                \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, true, false, SEGOPS_ERROR_UNSORTED, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_average(op, pair, ...)                                                  \
    SEGOPS_IMPL_DEFINE_FOLD(op, pair, true, true, SEGOPS_ERROR_UNSORTED, __VA_ARGS__)
#define SEGOPS_IMPL_DEFINE_tally(op, pair, ...)                                                    \
    SEGOPS_IMPL_DEFINE_FOLD(                                                                       \
        op, pair, false, true,                                                                     \
        SEGOPS_IMPL_RUN(segops_impl_cpu_histogram(seg.impl, out, sizeof *out, args.fill),          \
                        SEGOPS_IMPL_CUDA(histogram, ctx, seg.impl, out, args.fill)),               \
        __VA_ARGS__)

/* ---- Maps ---------------------------------------------------------------------------------- */

/* Only results of segments can be empty. */
static inline segops_status segops_impl_fits_map(const segops_impl_layout *seg) {
    return seg->has_fill ? SEGOPS_ERROR_UNSUPPORTED : SEGOPS_OK;
}

#define SEGOPS_IMPL_MAP_ENGINES(op, pair, type, scalar, compute, parts)                            \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_HOOKS(op, pair, type, scalar, compute, parts)                                      \
    SEGOPS_IMPL_CPU_MAP(pair)                                                                      \
    SEGOPS_IMPL_CUDA_MAP(op, pair, type)                                                           \
    static segops_status pair##_run(segops_context *ctx, segops_impl_layout seg,                   \
                                    pair##_args args) {                                            \
        if (seg.n == 0 || seg.m == 0)                                                              \
            return SEGOPS_OK;                                                                      \
        return SEGOPS_IMPL_RUN(pair##_on_cpu(seg, args),                                           \
                               SEGOPS_IMPL_CUDA(map<pair##_op>, ctx, seg, args));                  \
    }

#define SEGOPS_IMPL_DEFINE_map(op, pair, type, ...)                                                \
    SEGOPS_IMPL_MAP_ENGINES(op, pair, type, __VA_ARGS__)                                           \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type, segops_impl_fits_map(&seg.impl));                         \
        return pair##_run(ctx, seg.impl, args);                                                    \
    }

#define SEGOPS_IMPL_DEFINE_elementwise(op, pair, type, ...)                                        \
    SEGOPS_IMPL_MAP_ENGINES(op, pair, type, __VA_ARGS__)                                           \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        const segops_segments seg = segops_uniform(n, 1);                                          \
        SEGOPS_IMPL_BIND(op, pair, type, SEGOPS_OK);                                               \
        return pair##_run(ctx, seg.impl, args);                                                    \
    }

/* ---- Conversions --------------------------------------------------------------------------- */

/* `largest` is the greatest index that the output may have to hold. */
static inline segops_status segops_impl_fits_conversion(const segops_impl_layout *seg,
                                                        bool from_ids, int64_t largest,
                                                        size_t index_bytes) {
    if (seg->layout == segops_impl_unsorted_ids)
        return SEGOPS_ERROR_UNSORTED;
    if (segops_impl_has_ids(seg) != from_ids)
        return SEGOPS_ERROR_UNSUPPORTED;
    return index_bytes < 8 && largest > INT32_MAX ? SEGOPS_ERROR_SIZE : segops_impl_fits_map(seg);
}

#define SEGOPS_IMPL_DEFINE_offsets(op, pair, type, ...)                                            \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(                                                                          \
            op, pair, type,                                                                        \
            segops_impl_fits_conversion(&seg.impl, true, seg.impl.n, sizeof *offsets));            \
        return SEGOPS_IMPL_RUN(                                                                    \
            segops_impl_cpu_ids_to_offsets(seg.impl, args.offsets, sizeof *offsets),               \
            SEGOPS_IMPL_CUDA(ids_to_offsets, ctx, seg.impl, args.offsets));                        \
    }

#define SEGOPS_IMPL_DEFINE_ids(op, pair, type, ...)                                                \
    SEGOPS_IMPL_MAP_ENGINES(op, pair, type, __VA_ARGS__)                                           \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        SEGOPS_IMPL_BIND(op, pair, type,                                                           \
                         segops_impl_fits_conversion(&seg.impl, false, seg.impl.m, sizeof *ids));  \
        SEGOPS_IMPL_TRY(pair##_run(ctx, seg.impl, args));                                          \
        return SEGOPS_IMPL_RUN(segops_impl_cpu_pad_ids(seg.impl, ids, sizeof *ids),                \
                               SEGOPS_IMPL_CUDA(pad_ids, ctx, seg.impl, ids));                     \
    }

#define SEGOPS_IMPL_DEFINE_prefix(op, pair, type, ...)                                             \
    SEGOPS_IMPL_ARGS(op, pair, type, )                                                             \
    SEGOPS_IMPL_PROTOTYPE(op, type) {                                                              \
        const segops_segments seg = segops_uniform(0, m);                                          \
        SEGOPS_IMPL_BIND(op, pair, type, SEGOPS_OK);                                               \
        return SEGOPS_IMPL_RUN(                                                                    \
            segops_impl_cpu_counts_to_offsets(m, args.counts, args.offsets, sizeof *offsets),      \
            SEGOPS_IMPL_CUDA(counts_to_offsets, ctx, m, args.counts, args.offsets));               \
    }

#endif
