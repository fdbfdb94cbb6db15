/* Chooses the route of a scan, and holds the one kernel of the teams and the tiles. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_REWRITE_CUH
#define SEGOPS_IMPL_GPU_REWRITE_REWRITE_CUH

#include "../teams/direct.cuh"
#include "../teams/route.cuh"
#include "teams.cuh"
#include "tiles.cuh"
#include "whole.cuh"

namespace segops_impl {

constexpr uint32_t scan_resident_blocks(size_t state_bytes) {
    return state_bytes <= 4 ? 4 : state_bytes <= 8 ? 3 : 2;
}

/* A running sum holds its inputs in registers, and the others a state for each. */
template <class Op>
constexpr uint32_t scan_resident =
    scan_resident_blocks(most(sizeof(Op::filler()), Op::runs ? 0 : Op::state_bytes));

/* On the teams route, packs gain only where each member loads its own run of elements. */
template <class Op>
using small_scan = team_scan<Op, Op::runs>;

/* Teams hold copies of a built-in's arrays, so a user's scan has none. */
template <class Op>
union scan_block_memory {
    std::conditional_t<Op::is_built_in, team_memory<small_scan<Op>>, char> teams;
    scan_tile_memory<Op> tiles;
};

/* Where the teams take the call, they leave the second launch records that owe nothing. */
template <class Op, bool by_ids>
__global__ void __launch_bounds__(block_threads, scan_resident<Op>)
    scan_kernel(segops_impl_layout seg, pack_args<Op> args, team_plan_by<by_ids> teams,
                uint32_t blocks, bool is_second, workspace *work) {
    auto &memory = *reinterpret_cast<scan_block_memory<Op> *>(shared_memory);
    await_stream();
    if constexpr (Op::is_built_in) {
        if (take_in_teams<small_scan<Op>, by_ids>(seg, args, teams, memory.teams, work)) {
            if (threadIdx.x == 0)
                records_in<Op>(work)[blockIdx.x] = {};
            return;
        }
    }
    if (blockIdx.x < blocks)
        scan_chunk<Op, by_ids>(seg, args, blocks, is_second, memory.tiles, work);
}

template <class Op>
int64_t full_scan_grid(const segops_context *ctx) {
    return full_grid(ctx, scan_resident<Op>, sizeof(scan_block_memory<Op>));
}

/* The longest chunk overrides a cap on blocks. */
template <class Op, bool by_ids>
segops_status launch_scan(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                          bool tries_teams) {
    const int64_t tiles = divide_up(seg.n, scan_tile_memory<Op>::length);
    const int64_t full = full_scan_grid<Op>(ctx);
    const auto blocks = static_cast<uint32_t>(
        segops_impl_min(segops_impl_clamp(segops_impl_min(full, seg.max_blocks),
                                          divide_up(tiles, longest_chain), tiles),
                        max_blocks));
    const auto pass = [&](team_plan_by<by_ids> plan, bool is_second) {
        return launch_early(ctx, scan_kernel<Op, by_ids>, {most(blocks, plan.blocks)},
                            sizeof(scan_block_memory<Op>), seg, args_for_packs<Op>(seg, args), plan,
                            blocks, is_second, workspace_of(ctx));
    };
    const team_plan_by<by_ids> none = {};
    team_plan_by<by_ids> teams = none;
    if constexpr (Op::is_built_in)
        teams = tries_teams ? plan_teams<small_scan<Op>, by_ids>(ctx, seg, full) : none;
    SEGOPS_IMPL_TRY(pass(teams, false));
    return blocks > 1 ? pass(none, true) : SEGOPS_OK;
}

/* In a large call, a direct team must cover this many bytes with each load or store. */
constexpr int64_t direct_scan_bytes = 16;

/* Tiles beat teams beyond this many elements for each multiprocessor. For a running sum they also
 * do beyond this mean length, unless one trip takes it in packs. */
constexpr int64_t team_scan_call(bool by_ids) { return by_ids ? 4096 : 8192; }
constexpr int64_t team_run_length = 2048;

/* A user's state that is any larger would not fit a tile. */
template <class Op>
constexpr bool scans_in_tiles = Op::is_built_in || (!Op::locates && Op::state_bytes <= 16);

static inline bool fits_tiles(const segops_impl_layout &seg) {
    return !segops_impl_has_cells(&seg) && seg.m < INT32_MAX && !segops_impl_is_padded(&seg) &&
           !segops_impl_has(&seg, segops_impl_listed | segops_impl_masked | segops_impl_invariant);
}

/* This sets the order of joins, so it must not follow from the arrays' alignment. */
template <class Op>
bool takes_packs(const segops_impl_layout &seg) {
    const bool fills = seg.layout == segops_impl_uniform && seg.length % scan_pack<Op> == 0;
    return seg.width == 1 && !segops_impl_is_reversed(&seg) &&
           (fills || seg.n >= seg.m * packed_length);
}

template <class Op>
int choose_scan(segops_context *ctx, const segops_impl_layout &seg, const direct_plan &direct) {
    typedef small_scan<Op> verb;
    const bool packed = takes_packs<Op>(seg);
    const bool plain = fits_tiles(seg);
    const int64_t full = full_scan_grid<Op>(ctx);
    const uint32_t teams = segops_impl_has_ids(&seg)
                               ? plan_teams<verb, true>(ctx, seg, full).blocks
                               : plan_teams<verb, false>(ctx, seg, full).blocks;
    const bool is_small = small_call_limit<verb>(ctx, seg) > 0;
    const bool strides = Op::runs && plain && seg.n > seg.m * team_run_length;
    /* It cannot cut a segment, so a few long ones would leave most of the GPU idle. */
    const bool spreads = direct.trips <= 2 || 2 * blocks_of(direct) >= ctx->impl.multiprocessors;
    const int64_t neighbours = packed ? verb::trip::pack << direct.team_log2
                               : Op::runs
                                   ? seg.width
                                   : seg.width << direct.team_log2 >> direct.cells.lanes_log2;
    const bool coalesces = neighbours * int64_t{scalar_bytes<Op>} >= direct_scan_bytes;
    /* Whole segments are slow where padding parts them. */
    const bool crowds =
        seg.width > 1 && is_crowded(ctx, seg, direct) && !segops_impl_is_padded(&seg);
    return choose_route(
        ctx, {{segops_impl_route_direct,
               direct.blocks > 0 && (is_small || seg.layout >= segops_impl_uniform),
               spreads && (!strides || (packed && (direct.trips == 1 || !is_small))) &&
                   (is_small ? !crowds : coalesces && !narrows<Op>(seg))},
              {segops_impl_route_teams, plain && teams > 0 && !segops_impl_is_reversed(&seg),
               !strides &&
                   seg.n <= team_scan_call(segops_impl_has_ids(&seg)) * ctx->impl.multiprocessors},
              {segops_impl_route_tiles, plain, true},
              {segops_impl_route_whole, true, true}});
}

/* Needs ordered segments that the file is built for, n > 0 and m > 0. */
template <class Op>
segops_status cuda_scan(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                        int64_t longest) {
    constexpr bool ids = scans_in_tiles<Op> && SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids);
    constexpr bool offsets =
        scans_in_tiles<Op> && SEGOPS_IMPL_BUILDS(needs_direct & ~segops_impl_with_padded);
    int route = segops_impl_no_route;
    if constexpr (Op::is_built_in) {
        const direct_plan direct = plan_direct<small_scan<Op>, true>(ctx, seg, longest);
        route = choose_scan<Op>(ctx, seg, direct);
        if constexpr (SEGOPS_IMPL_BUILDS(needs_direct) && SEGOPS_IMPL_BUILDS(needs_rows))
            if (route == segops_impl_route_direct && seg.width > 1)
                return launch_direct_rows<team_scan<Op, false>, whole_scan<Op, cell_kind::rows>>(
                    ctx, seg, args, direct);
        if constexpr (SEGOPS_IMPL_BUILDS(needs_direct))
            if (route == segops_impl_route_direct)
                return takes_packs<Op>(seg)
                           ? launch_direct<team_scan<Op, true>>(
                                 ctx, seg, args_for_packs<Op>(seg, args), direct)
                           : launch_direct<team_scan<Op, false>>(ctx, seg, args, direct);
    } else {
        route = choose_route(
            ctx, {{segops_impl_route_tiles, scans_in_tiles<Op> && fits_tiles(seg), true},
                  {segops_impl_route_whole, true, true}});
    }
    if (route == segops_impl_route_whole)
        return take_whole < whole_scan, Op, false, true,
               Op::takes_rows && SEGOPS_IMPL_BUILDS(needs_rows) > (ctx, seg, args, longest);
    if constexpr (ids)
        if (segops_impl_has_ids(&seg))
            return launch_scan<Op, true>(ctx, seg, args, route == segops_impl_route_teams);
    if constexpr (offsets)
        return launch_scan<Op, false>(ctx, seg, args, route == segops_impl_route_teams);
    else
        return SEGOPS_ERROR_NOT_BUILT;
}

} // namespace segops_impl

#endif
