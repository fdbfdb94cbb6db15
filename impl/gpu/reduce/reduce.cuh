/* The GPU's reduction engine, in one launch: teams if the call is small, and otherwise partition,
 * reduce each chunk and join the edges.
 *
 * An Op is a reduction_hooks. Without `fetches`, no element is read. Without `measures`, the length
 * in a slot may only be compared with 0. These kernels fetch an element before they know its
 * segment, so calls that need it go to batched.cuh. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_REDUCE_CUH
#define SEGOPS_IMPL_GPU_REDUCE_REDUCE_CUH

#include "batched.cuh"
#include "columns.cuh"
#include "lengths.cuh"
#include "small/ids.cuh"
#include "small/offsets.cuh"
#include "stream/ids.cuh"
#include "stream/offsets.cuh"

namespace segops_impl {

/* Resident blocks on a multiprocessor, which caps the registers of a thread. A light operation has
 * small inputs and a short join. */
constexpr uint32_t resident_blocks(size_t state_bytes, bool by_ids, bool measures,
                                   bool stages_two_vectors, bool is_light) {
    if (by_ids)
        return state_bytes <= (is_light ? 16 : 12) && !stages_two_vectors ? 3 : 2;
    return state_bytes <= (measures ? 16 : 24) ? 3 : 2;
}

/* Inputs of this many bytes cannot stay in the L2 cache. If segments average this length, their
 * offsets and results can, so the inputs are marked to leave it first. */
constexpr int64_t streamed_bytes = int64_t{96} << 20, streamed_length = 32;

/* A small call has at least 1 in this many of the blocks that its chunks would like. */
constexpr uint32_t declined_share = 4;

template <class Op>
struct reduce_memory {
    union {
        team_memory<Op> teams;
        tile<Op> tiles[block_warps];
        edge<Op> group_records[max_blocks / 32]; /* once the tiles are done with */
    };
    edge<Op> records[block_warps];
};

/* Kept short: a small call takes 3% longer once the kernel's parameters pass 240 bytes. */
template <class Op>
struct reduce_plan {
    std::conditional_t<Op::by_ids, id_team_plan, offset_team_plan> teams;
    bool streams;
    grid_plan grid;
};

/* An Op and the walk that its kernel takes. */
template <class Op, bool ids>
struct walked : Op {
    static constexpr bool by_ids = ids;
    static constexpr bool is_light = Op::is_built_in && input_bytes<Op> <= 8 && !Op::joins_heavily;
    static constexpr uint32_t resident = resident_blocks(
        Op::state_bytes, ids, Op::measures,
        (cell_inputs_of<Op>::count > 1) && stages_inputs<Op> && !Op::takes_rows, is_light);
};

template <class Op>
__global__ void __launch_bounds__(block_threads, Op::resident)
    reduce_kernel(segops_impl_layout seg, typename Op::args args, reduce_plan<Op> plan,
                  workspace *work) {
    reduce_memory<Op> &memory = *reinterpret_cast<reduce_memory<Op> *>(shared_memory);
    await_stream();
    if (plan.teams.blocks > 0) {
        if constexpr (Op::by_ids) {
            if (reduce_ids_in_teams<Op>(seg, args, plan.teams, memory.teams, work))
                return;
        } else if (reduce_offsets_in_teams<Op>(seg, args, plan.teams, memory.teams, work)) {
            return;
        }
        __syncthreads();
    }
    const uint32_t warp = this_warp();
    if (this_lane() == 0) {
        memory.tiles[warp].begin(0) = 0;
        memory.records[warp].head = piece<Op>::none();
    }
    __syncwarp();

    const chunk mine = find_chunk(seg, Op::by_ids, plan.grid, own_chunk(), work);
    reducer<Op> r = {args, memory.tiles[warp], memory.records[warp], work,
                     mine, plan.streams,       Op::identity()};
    if constexpr (Op::by_ids)
        walk_ids(r, seg);
    else
        walk_offsets(r, seg);
    join_edges<Op>(args, memory.records, memory.group_records, work);
}

template <class Op>
segops_status launch_reduction(segops_context *ctx, segops_impl_layout seg,
                               typename Op::args args) {
    constexpr size_t bytes = sizeof(reduce_memory<Op>);
    static_assert(bytes <= size_t{48} << 10, "a block may have 48 KiB without asking");
    const int64_t full = full_grid(ctx, Op::resident, bytes);
    reduce_plan<Op> plan = {};
    if constexpr (Op::by_ids)
        plan.teams = plan_id_teams<Op>(ctx, seg, full);
    else
        plan.teams = plan_offset_teams<Op>(ctx, seg, full);
    plan.grid = plan_grid(seg, tile<Op>::length, full, Op::fetches,
                          Op::is_built_in ? segment_weight_log2 : brief_segment_weight_log2);
    if (plan.teams.blocks > 0) /* with enough blocks for the chunks too, should the teams decline */
        plan.grid = grid_of(most(plan.teams.blocks, plan.grid.blocks / declined_share),
                            plan.grid.segment_log2);
    plan.streams = (seg.modifiers & segops_impl_narrowed) == 0 &&
                   seg.n * int64_t{input_bytes<Op>} >= streamed_bytes &&
                   seg.n >= seg.m * streamed_length;
    return launch_early(ctx, reduce_kernel<Op>, {plan.grid.blocks}, bytes, seg, args, plan,
                        workspace_of(ctx));
}

template <class Op>
segops_status reduce_range(segops_context *ctx, const segops_impl_layout &seg,
                           const typename Op::args &args) {
    if (seg.layout == segops_impl_sorted_ids)
        return launch_reduction<walked<Op, true>>(ctx, seg, args);
    if constexpr (Op::fetches)
        return launch_reduction<walked<Op, false>>(ctx, seg, args);
    else
        return launch_lengths<Op>(ctx, seg, args);
}

/* Needs ordered segments, and m > 0. */
template <class Op>
segops_status cuda_reduce(segops_context *ctx, segops_impl_layout seg, typename Op::args args) {
    if constexpr (Op::fetches) {
        const slice_plan slices = plan_slices<Op>(seg, full_row_grid<Op>(ctx) * block_warps);
        if (slices.items > 0)
            return launch_slices<Op>(ctx, seg, args, slices);
        if (segops_impl_has_cells(&seg))
            return reduce_rows<Op>(ctx, seg, args);
    }
    if constexpr (!Op::locates && !Op::has_condition) {
        const bool picks = segops_impl_has(&seg, segops_impl_listed | segops_impl_masked);
        if (!picks && !(narrows<Op>(seg) && suits_places(seg, full_scoped_grid<Op>(ctx)))) {
            if constexpr (!Op::is_positional)
                return reduce_range<Op>(ctx, seg, args);
            else if (seg.n <= UINT32_MAX)
                return reduce_range<short_positions<Op>>(ctx, seg, args);
        }
    }
    return scoped_reduce<Op>(ctx, seg, args);
}

} // namespace segops_impl

#endif
