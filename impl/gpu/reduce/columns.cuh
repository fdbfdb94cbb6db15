/* Reduces short segments of one length, whose rows the slices would load in narrow packs: those of
 * small scalars or large states. A thread owns a pack of one segment's columns, so nothing is
 * joined across lanes, and any scope will do. In a small call, a few lanes share its rows. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_COLUMNS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_COLUMNS_CUH

#include "../../core/scope.h"
#include "../whole/packs.cuh"

namespace segops_impl {

/* The longest segment, by whether the threads fill the GPU. */
constexpr int64_t longest_column(bool fills_gpu) { return fills_gpu ? 64 : 16; }

/* As many as 16 bytes of input and 64 bytes of states hold. */
template <class Op>
constexpr uint32_t column_cells =
    runs_on_copies<Op>
        ? least(16 / cell_inputs_of<Op>::widest_scalar(), Op::state_bytes <= 8    ? 8
                                                          : Op::state_bytes <= 16 ? 4
                                                                                  : 1)
        : 1;

/* The rows that a thread has in flight. */
template <class Op>
constexpr uint32_t column_rows =
    least(64 / (column_cells<Op> * cell_inputs_of<Op>::entry_bytes), 8);

/* Smaller blocks spread a small call over more multiprocessors. */
template <bool is_small>
constexpr uint32_t column_threads = is_small ? 64 : block_threads;

/* A large call has a kernel without teams, whose registers would cost it a resident block. */
template <class Op, bool is_small>
__global__ void __launch_bounds__(column_threads<is_small>)
    columns_kernel(segops_impl_layout seg, typename Op::args args, uint32_t small_log2,
                   bool aligned, workspace *work) {
    constexpr int64_t threads = column_threads<is_small>;
    const uint32_t team_log2 = is_small ? small_log2 : 0;
    constexpr uint32_t cells = column_cells<Op>, rows = column_rows<Op>;
    typedef pack_states<Op, cells> states;
    const int64_t packs = seg.width / cells;
    const auto length = static_cast<uint32_t>(seg.length);
    const uint32_t team = 1U << team_log2, member = threadIdx.x & (team - 1);
    await_stream();
    SEGOPS_IMPL_ROLLED
    for (int64_t item = (blockIdx.x * threads + threadIdx.x) >> team_log2;
         item < segops_impl_places(&seg) * packs; item += gridDim.x * threads >> team_log2) {
        const int64_t place = item / packs, column = (item - place * packs) * cells;
        const int64_t s = segops_impl_segment_at(&seg, place);
        if (s < 0 || s >= seg.m) {
            report_broken(work);
            continue;
        }
        if (!segops_impl_unmasked(&seg, s))
            continue;
        states total = states::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t row = member * rows; row < length; row += team * rows)
            fetch_packs<Op, cells, rows, true>(
                args, {cells, aligned}, [&](uint32_t p) { return row + p < length; },
                [&](uint32_t p, uint32_t k) {
                    return segops_impl_in_column(
                        segops_impl_element(s, s * length, s * length + row + p), column + k,
                        seg.width);
                },
                [&](uint32_t, const states &value) { total = states::join(total, value); });
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = 1; step < team; step *= 2)
            total = states::join(total, move_words(total, [&](uint32_t word) {
                                     return __shfl_xor_sync(((1U << team) - 1)
                                                                << (this_lane() - member),
                                                            word, static_cast<int>(step));
                                 }));
        if (member == 0)
            store_pack<Op, cells, results_of<Op>>(
                args, {cells, aligned},
                Op::accumulates && segops_impl_has(&seg, segops_impl_accumulated),
                s * seg.width + column, [&](const typename Op::args &to, uint32_t k, int64_t at) {
                    Op::store(to, {s, seg.length, seg.first + place, column + k, at}, total.at[k]);
                });
    }
}

template <class Op>
bool fits_columns(const segops_context *ctx, const segops_impl_layout &seg) {
    constexpr unsigned others = segops_impl_indirect | segops_impl_invariant | segops_impl_headed;
    const int64_t packs = seg.width / column_cells<Op>;
    return seg.layout == segops_impl_uniform && !segops_impl_has(&seg, others) && packs >= 2 &&
           seg.width % column_cells<Op> == 0 &&
           seg.length <= longest_column(seg.count * packs >= full_grid(ctx, 4, 0) * block_threads);
}

template <class Op>
segops_status launch_columns(segops_context *ctx, segops_impl_layout seg, typename Op::args args) {
    int64_t items = seg.count * (seg.width / column_cells<Op>);
    uint32_t team_log2 = 0; /* teams grow until each member makes one trip, or they fill the GPU */
    for (; team_log2 < 3 && column_rows<Op> << team_log2 < seg.length &&
           2 * items <= full_grid(ctx, 2, 0) * block_threads;
         items *= 2)
        ++team_log2;
    const bool is_small = team_log2 > 0;
    const uint32_t threads = is_small ? column_threads<true> : column_threads<false>;
    const int64_t blocks = segops_impl_has(&seg, segops_impl_live) && !is_small
                               ? stride_blocks(ctx, items)
                               : divide_up(items, threads);
    return launch_early(ctx, is_small ? columns_kernel<Op, true> : columns_kernel<Op, false>,
                        {segops_impl_min(blocks, seg.max_blocks), threads}, 0, seg, args, team_log2,
                        both<cell_inputs_of<Op>, results_of<Op>>::aligned(args, column_cells<Op>),
                        workspace_of(ctx));
}

} // namespace segops_impl

#endif
