/* A map that folds each head's columns, as element_dot does. An Op is a map_hooks with a cell for
 * each head, and its `fold` is a reduction_hooks for the columns.
 *
 * On the tiles route a warp takes up to 32 rows, and a team of its lanes each of their heads. */
#ifndef SEGOPS_IMPL_GPU_MAP_CONTRACTION_CUH
#define SEGOPS_IMPL_GPU_MAP_CONTRACTION_CUH

#include "map.cuh"

namespace segops_impl {

constexpr uint32_t heads_in_flight = 4; /* for each team */

/* A warp's chunk has about this many packs. Narrower rows or heads get a thread for each head. */
constexpr int64_t contracted_packs = 1024, contracted_width = 16, contracted_columns = 4;

/* The most columns of a head. With more, a lane's serial sum would lose accuracy. */
constexpr int64_t most_contracted = 4096;

struct contraction_plan {
    uint32_t rows; /* of a chunk */
    uint32_t columns, team_log2, aligned;
    uint64_t reciprocal; /* 2^32 / heads, rounded up */
};

template <class Fold>
using factors_of = having<typename Fold::arrays, segops_impl_role_source | segops_impl_role_value>;
template <class Fold>
constexpr uint32_t factor_pack = 16 / factors_of<Fold>::widest_scalar();

template <class Fold>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(3))
    contraction_kernel(segops_impl_layout seg, typename Fold::args args, contraction_plan plan) {
    constexpr uint32_t pack = factor_pack<Fold>, depth = heads_in_flight;
    const uint32_t warp = this_warp();
    row_table &table = reinterpret_cast<row_table *>(shared_memory)[warp];
    const int64_t first = (int64_t{blockIdx.x} * block_warps + warp) * plan.rows;
    if (first >= seg.n)
        return;
    const auto rows = static_cast<uint32_t>(segops_impl_min(seg.n - first, plan.rows));
    await_stream();
    if (segops_impl_has(&seg, segops_impl_gathered))
        prefetch(static_cast<const char *>(seg.gather) +
                 (first + least(this_lane(), rows - 1)) * seg.gather_bytes);
    find_rows(seg, first, rows, table);
    const bool belongs = this_lane() < rows && table[this_lane()] != UINT32_MAX;
    const int64_t index = belongs ? segops_impl_ordered(&seg, first + this_lane()) : 0;
    const int64_t source = belongs ? segops_impl_row_of(&seg, index) * seg.width : 0;

    const auto heads = static_cast<uint32_t>(seg.heads);
    const uint32_t size = 1U << plan.team_log2, teams = 32 >> plan.team_log2;
    SEGOPS_IMPL_ROLLED
    for (uint32_t done = 0; done < rows * heads; done += depth * teams) {
        const auto job = [&](uint32_t p) {
            return done + p * teams + (this_lane() >> plan.team_log2);
        };
        const auto row = [&](uint32_t p) {
            return static_cast<uint32_t>(job(p) * plan.reciprocal >> 32);
        };
        int64_t in_source[depth];
        uint32_t in_values[depth]; /* or all ones */
        typename Fold::state totals[depth];
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < depth; ++p) {
            const uint32_t skipped = (job(p) - row(p) * heads) * plan.columns;
            const uint32_t start = row(p) < rows ? table[row(p)] : UINT32_MAX;
            in_source[p] = shuffle(source, row(p)) + skipped;
            in_values[p] = start != UINT32_MAX ? start + skipped : start;
            totals[p] = Fold::identity();
        }
        SEGOPS_IMPL_ROLLED
        for (uint32_t column = (this_lane() & (size - 1)) * pack; column < plan.columns;
             column += size * pack) {
            const pack_fit fit = {least(plan.columns - column, pack), plan.aligned != 0};
            one_each<input_packs<pack, depth>::template of, factors_of<Fold>> held = {};
            factors_of<Fold>::each([&](auto array) {
                load_packs(
                    held.of(array), array.in(args) + column, fit,
                    [&](uint32_t p) { return in_values[p] != UINT32_MAX; },
                    [&](uint32_t p) -> int64_t {
                        return decltype(array)::role == segops_impl_role_value ? in_values[p]
                                                                               : in_source[p];
                    });
            });
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < depth; ++p) {
                typename Fold::args copies = args;
                factors_of<Fold>::each(
                    [&](auto array) { array.redirect(copies, held.of(array)[p].at); });
                SEGOPS_IMPL_UNROLL
                for (uint32_t k = 0; k < pack; ++k)
                    if (k < fit.cells)
                        totals[p] = Fold::join(totals[p],
                                               Fold::fetch(copies, segops_impl_element(k, 0, k)));
            }
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < depth; ++p) {
            const auto total = warp_total<Fold>(totals[p], size);
            const int64_t at = shuffle(index, row(p)) * heads + (job(p) - row(p) * heads);
            if (in_values[p] != UINT32_MAX && (this_lane() & (size - 1)) == 0)
                Fold::store(args, {0, plan.columns, 0, 0, at}, total);
        }
    }
}

template <class Fold>
segops_status launch_contraction(segops_context *ctx, segops_impl_layout seg,
                                 typename Fold::args args) {
    constexpr int64_t pack = factor_pack<Fold>;
    const int64_t columns = seg.width / seg.heads;
    const uint32_t team_log2 = least(log2_up(divide_up(columns, pack)), 5);
    const int64_t warps = full_grid(ctx, 3, block_warps * sizeof(row_table)) * block_warps;
    const int64_t one_trip = (32 >> team_log2) * int64_t{heads_in_flight} / seg.heads;
    const int64_t rows =
        segops_impl_clamp(segops_impl_min(contracted_packs * pack / seg.width,
                                          segops_impl_max(divide_up(seg.n, warps), one_trip)),
                          1, 32);
    const contraction_plan plan = {static_cast<uint32_t>(rows), static_cast<uint32_t>(columns),
                                   team_log2,
                                   columns % pack == 0 && factors_of<Fold>::aligned(args, pack),
                                   uint64_t{UINT32_MAX} / static_cast<uint64_t>(seg.heads) + 1};
    return launch_early(ctx, contraction_kernel<Fold>, {divide_up(seg.n, rows * block_warps)},
                        block_warps * sizeof(row_table), seg, args, plan);
}

/* Needs segments that the file is built for, n > 0 and m > 0. A thread for each head has the same
 * bits in any scope, so it also serves segops_invariant. */
template <class Op>
segops_status cuda_contraction(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                               int64_t longest) {
    if constexpr (Op::fold::arrays::are_scalars && SEGOPS_IMPL_BUILDS(segops_impl_with_rows)) {
        constexpr unsigned others = segops_impl_listed | segops_impl_capped | segops_impl_invariant;
        const bool can = !segops_impl_has(&seg, others) && seg.width >= contracted_width &&
                         seg.width >= seg.heads * contracted_columns && seg.heads <= 4096 &&
                         seg.width <= seg.heads * most_contracted && seg.m * seg.width < INT32_MAX;
        if (choose_route(ctx, {{segops_impl_route_tiles, can, true},
                               {segops_impl_route_elements, true, true}}) ==
            segops_impl_route_tiles)
            return launch_contraction<typename Op::fold>(ctx, seg, args);
    }
    return cuda_map<Op>(ctx, segops_impl_by_heads(seg), args, longest);
}

} // namespace segops_impl

#endif
