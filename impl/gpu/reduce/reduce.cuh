/* Chooses a reduction's route, and holds the one kernel of the teams and the chunks. That kernel
 * fetches an element before it knows its segment, so calls that need it go to whole.cuh.
 *
 * An Op is a reduction_hooks. Without `fetches`, no element is read. Without `measures`, the length
 * in a slot may only be compared with 0. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_REDUCE_CUH
#define SEGOPS_IMPL_GPU_REDUCE_REDUCE_CUH

#include "../teams/direct.cuh"
#include "../teams/route.cuh"
#include "columns.cuh"
#include "lengths.cuh"
#include "slices.cuh"
#include "stream/ids.cuh"
#include "stream/offsets.cuh"
#include "teams.cuh"
#include "whole.cuh"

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
        team_memory<team_reduction<Op>> teams;
        tile<Op> tiles[block_warps];
        edge<Op> group_records[max_blocks / 32]; /* once the tiles are done with */
    };
    edge<Op> records[block_warps];
};

/* Kept short: a small call takes 3% longer once the kernel's parameters pass 240 bytes. */
template <class Op>
struct reduce_plan {
    team_plan_by<Op::by_ids> teams;
    bool streams;
    grid_plan grid;
};

/* An Op and the walk that its kernel takes. */
template <class Op, bool ids>
struct walked : Op {
    static constexpr bool by_ids = ids;
    static constexpr bool is_light = Op::is_built_in && input_bytes<Op> <= 8 && !Op::joins_heavily;
    static constexpr uint32_t resident =
        widens<Op> && (input_bytes<Op> >= 12 || Op::joins_heavily)
            ? 2
            : resident_blocks(Op::state_bytes, ids, Op::measures,
                              (cell_inputs_of<Op>::count > 1) && stages_inputs<Op> &&
                                  !Op::takes_rows,
                              is_light);
};

template <class Op>
__global__ void __launch_bounds__(block_threads, Op::resident)
    reduce_kernel(segops_impl_layout seg, typename Op::args args, reduce_plan<Op> plan,
                  workspace *work) {
    reduce_memory<Op> &memory = *reinterpret_cast<reduce_memory<Op> *>(shared_memory);
    await_stream();
    if (take_in_teams<team_reduction<Op>, Op::by_ids>(seg, args, plan.teams, memory.teams, work))
        return;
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
auto plan_team_reduction(const segops_context *ctx, const segops_impl_layout &seg) {
    return plan_teams<team_reduction<Op>, Op::by_ids>(
        ctx, seg, full_grid(ctx, Op::resident, sizeof(reduce_memory<Op>)));
}

template <class Op>
segops_status launch_reduction(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                               bool tries_teams) {
    constexpr size_t bytes = sizeof(reduce_memory<Op>);
    static_assert(bytes <= size_t{48} << 10, "a block may have 48 KiB without asking");
    const int64_t full = full_grid(ctx, Op::resident, bytes);
    reduce_plan<Op> plan = {};
    if (tries_teams)
        plan.teams = plan_team_reduction<Op>(ctx, seg);
    plan.grid = plan_grid(seg, tile<Op>::length, full, Op::fetches, Op::is_built_in);
    if (plan.teams.blocks > 0) /* with enough blocks for the chunks too, should the teams decline */
        plan.grid = grid_of(most(plan.teams.blocks, plan.grid.blocks / declined_share),
                            plan.grid.segment_log2);
    plan.streams = (seg.modifiers & segops_impl_narrowed) == 0 &&
                   seg.n * int64_t{input_bytes<Op>} >= streamed_bytes &&
                   seg.n >= seg.m * streamed_length;
    return launch_early(ctx, reduce_kernel<Op>, {plan.grid.blocks}, bytes, seg, args, plan,
                        workspace_of(ctx));
}

/* A user's state that is any larger would spill in the chunks. */
constexpr size_t streamed_state_bytes = 64;

/* Each end of a segment costs the chunks a scan of states. So below this mean length, a user's
 * state of 32 bytes or more is quicker taken whole. */
constexpr int64_t bulky_length = 1024;
template <class Op>
constexpr bool is_bulky = !Op::is_built_in && Op::state_bytes >= 32;

/* The kernels that an Op has, in a file that may define SEGOPS_ONLY_WITH. */
template <class Op>
struct reduction_kernels {
    static constexpr bool streams = !Op::locates && !Op::has_condition &&
                                    (Op::is_built_in || Op::state_bytes <= streamed_state_bytes);
    /* A built-in with offsets and no mask gains too little from it for its time to compile. */
    static constexpr bool direct =
        Op::fetches && SEGOPS_IMPL_BUILDS(needs_direct) &&
        (!Op::is_built_in || SEGOPS_IMPL_BUILDS(segops_impl_with_where | segops_impl_with_uniform |
                                                segops_impl_with_axis | segops_impl_with_padded));
    static constexpr bool has_offsets =
        streams && SEGOPS_IMPL_BUILDS(segops_impl_with_offsets | segops_impl_with_uniform |
                                      segops_impl_with_axis);
    static constexpr bool by_ids = streams && SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids);
    static constexpr bool by_offsets = has_offsets && Op::fetches,
                          lengths = has_offsets && !Op::fetches;
    static constexpr bool slices =
        Op::fetches && SEGOPS_IMPL_BUILDS(segops_impl_with_uniform | segops_impl_with_axis);
    static constexpr bool whole =
        !streams || Op::is_positional || is_bulky<Op> || SEGOPS_IMPL_BUILDS(segops_impl_narrowed) ||
        SEGOPS_IMPL_BUILDS(segops_impl_with_invariant | segops_impl_with_accumulate |
                           segops_impl_with_padded);
    static constexpr bool indirect = Op::fetches && SEGOPS_IMPL_BUILDS(needs_indirect);
    static constexpr bool rows = Op::fetches && Op::takes_rows && SEGOPS_IMPL_BUILDS(needs_rows);
    static constexpr bool direct_rows = direct && rows && Op::state_bytes <= 16;
    static constexpr bool columns =
        slices && rows && !Op::joins_heavily && column_cells<Op> > pack_cells<Op>;

    template <bool ids>
    using walk = walked<std::conditional_t<Op::is_positional, short_positions<Op>, Op>, ids>;
};

/* From this mean length on, a live count or a range of this small a part is quicker taken whole. */
constexpr int64_t sparse_length = 256, sparse_part = 8;

/* Teams on ids balance too roughly for a heavy fetch beyond this many elements for each
 * multiprocessor. */
constexpr int64_t hook_id_call = 2048;

/* Slices beat a thread for each segment up to this length, and from this many results for each
 * multiprocessor. */
constexpr int64_t sliced_length = 4, sliced_results = 512;

/* With rows, slices and columns beat direct teams from this many cells for each multiprocessor. */
constexpr int64_t sliced_cells = 4096;

/* A user's fetch may be heavy, so with rows its direct teams take at most this many trips. */
constexpr int64_t hook_row_trips = 2;

template <class Op>
int choose_reduction(segops_context *ctx, const segops_impl_layout &seg, const direct_plan &direct,
                     const slice_plan &slices) {
    typedef reduction_kernels<Op> built;
    const bool ids = seg.layout == segops_impl_sorted_ids;
    const bool cells = segops_impl_has_cells(&seg);
    /* The chunks store a result of several parts by way of copies, which cannot accumulate. */
    const bool reloads = out_parts<Op> > 1 && segops_impl_has(&seg, segops_impl_accumulated);
    const bool streams =
        built::streams && !reloads && !cells && !segops_impl_is_padded(&seg) &&
        (!Op::is_positional || seg.n <= UINT32_MAX) &&
        !segops_impl_has(&seg, segops_impl_listed | segops_impl_masked | segops_impl_invariant);
    const bool sparse =
        narrows<Op>(seg) && seg.n >= seg.m * sparse_length &&
        seg.n > ctx->impl.multiprocessors * small_call_length &&
        (seg.count <= seg.m / sparse_part || segops_impl_has(&seg, segops_impl_live));
    bool is_small = false;
    if constexpr (built::by_ids)
        if (streams && ids &&
            (Op::is_built_in || is_bulky<Op> || seg.n <= hook_id_call * ctx->impl.multiprocessors))
            is_small =
                plan_team_reduction<typename built::template walk<true>>(ctx, seg).blocks > 0;
    if constexpr (built::by_offsets)
        if (streams && !ids)
            is_small =
                plan_team_reduction<typename built::template walk<false>>(ctx, seg).blocks > 0;
    const bool bulky = is_bulky<Op> && !is_small && seg.n < seg.m * bulky_length;
    /* A user's fetch is cut finely, which only pays while the blocks are few. */
    const bool splinters =
        !Op::is_built_in && !streams && direct.pieces > 1 &&
        int64_t{direct.blocks} * direct.pieces > 4 * int64_t{ctx->impl.multiprocessors};
    const bool swarms = slices.items > 0 && seg.length <= sliced_length &&
                        seg.count * seg.width > sliced_results * ctx->impl.multiprocessors;
    const bool columns = built::columns && fits_columns<Op>(ctx, seg);
    const bool crowds = cells && (is_crowded(ctx, seg, direct) ||
                                  (!Op::is_built_in && direct.trips > hook_row_trips) ||
                                  ((columns || slices.items > 0) &&
                                   seg.n * seg.width > sliced_cells * ctx->impl.multiprocessors));
    return choose_route(
        ctx, {{segops_impl_route_direct, direct.blocks > 0,
               !is_small && !swarms && !splinters && !crowds},
              {segops_impl_route_columns, columns, true},
              {segops_impl_route_slices, slices.items > 0, !is_small || swarms},
              {segops_impl_route_whole, built::whole || cells, !streams || sparse || bulky},
              {segops_impl_route_lengths, streams && !ids && !Op::fetches, true},
              {segops_impl_route_teams, is_small, true},
              {segops_impl_route_chunks, streams && (ids || Op::fetches), true}});
}

/* Needs ordered segments that the file is built for, and m > 0. */
template <class Op>
segops_status cuda_reduce(segops_context *ctx, segops_impl_layout seg,
                          [[maybe_unused]] typename Op::args args,
                          [[maybe_unused]] int64_t longest) {
    typedef reduction_kernels<Op> built;
    direct_plan direct = {};
    if constexpr (built::direct)
        if (small_call_limit<direct_reduction<Op>>(ctx, seg) > 0)
            direct = plan_direct<direct_reduction<Op>, built::direct_rows>(ctx, seg, longest);
    slice_plan slices = {};
    if constexpr (built::slices)
        slices = plan_slices<Op>(ctx, seg);
    [[maybe_unused]] const int route = choose_reduction<Op>(ctx, seg, direct, slices);
    if constexpr (built::direct_rows)
        if (route == segops_impl_route_direct && seg.width > 1)
            return launch_direct_rows<direct_reduction<Op, true>,
                                      whole_reduction<Op, cell_kind::rows>>(ctx, seg, args, direct);
    if constexpr (built::direct)
        if (route == segops_impl_route_direct)
            return launch_direct<direct_reduction<Op>>(ctx, seg, args, direct);
    if constexpr (built::columns)
        if (route == segops_impl_route_columns)
            return launch_columns<Op>(ctx, seg, args);
    if constexpr (built::slices)
        if (route == segops_impl_route_slices)
            return launch_slices<Op>(ctx, seg, args, slices);
    if (route == segops_impl_route_whole)
        return take_whole<whole_reduction, Op, built::whole, built::indirect, built::rows>(
            ctx, seg, args, longest);
    if constexpr (built::lengths)
        if (route == segops_impl_route_lengths)
            return launch_lengths<Op>(ctx, seg, args);
    if constexpr (built::by_ids)
        if (seg.layout == segops_impl_sorted_ids)
            return launch_reduction<typename built::template walk<true>>(
                ctx, seg, args, route == segops_impl_route_teams);
    if constexpr (built::by_offsets)
        return launch_reduction<typename built::template walk<false>>(
            ctx, seg, args, route == segops_impl_route_teams);
    else
        return SEGOPS_ERROR_NOT_BUILT;
}

} // namespace segops_impl

#endif
