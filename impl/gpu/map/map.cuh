/* Chooses a map's route. An Op is a map_hooks, and one that `has_tiles` is also a map_shape. */
#ifndef SEGOPS_IMPL_GPU_MAP_MAP_CUH
#define SEGOPS_IMPL_GPU_MAP_MAP_CUH

#include "direct.cuh"
#include "rows.cuh"
#include "small.cuh"
#include "whole.cuh"

namespace segops_impl {

/* Up to this many elements for each multiprocessor, a thread each is quicker than tiles. Large
 * elements gain from tiles only outside the L2 cache, and only if there are offsets to search. */
constexpr int64_t map_small_call(size_t element_bytes, bool by_offsets, int64_t m) {
    if (by_offsets && m > 2)
        return 2048;
    return element_bytes < 12 ? 3072 : by_offsets ? INT32_MAX : 8192;
}

/* Up to this many elements for each multiprocessor, a thread each is quicker than whole segments.
 * With ids it always is, below this mean length. */
constexpr int64_t scoped_map_small_call(bool by_offsets) { return by_offsets ? 2048 : 8192; }
constexpr int64_t scoped_map_short_segment(bool narrowed, int64_t width) {
    return !narrowed ? 256 : width < 32 ? 8 : 1;
}

/* Up to this many, direct teams are quicker than tiles. */
constexpr int64_t direct_map_call = 4096;

/* The kernels that an Op has for whole segments. */
template <class Op>
constexpr bool maps_whole = Op::takes == map_takes::modifiers &&
                            (!Op::has_tiles || SEGOPS_IMPL_BUILDS(segops_impl_narrowed) ||
                             SEGOPS_IMPL_BUILDS(segops_impl_with_padded));
template <class Op>
constexpr bool maps_whole_cells =
    Op::takes == map_takes::modifiers &&
    SEGOPS_IMPL_BUILDS(segops_impl_with_rows | segops_impl_with_permute);

template <class Op>
constexpr bool maps_directly =
    Op::takes == map_takes::modifiers && SEGOPS_IMPL_BUILDS(segops_impl_with_offsets);

template <class Op>
int choose_map(segops_context *ctx, const segops_impl_layout &seg,
               [[maybe_unused]] const typename Op::args &args, const direct_plan &direct,
               const plain_call &threads) {
    const bool by_offsets = seg.layout == segops_impl_offsets;
    const bool listed = segops_impl_has(&seg, segops_impl_listed);
    const bool plain = Op::has_tiles && seg.modifiers == 0 && !segops_impl_is_padded(&seg);
    int64_t small_call = scoped_map_small_call(by_offsets);
    if constexpr (Op::has_tiles)
        small_call = plain ? map_small_call(Op::element_bytes, by_offsets, seg.m) : small_call;
    const bool is_large = seg.n * seg.width > small_call * ctx->impl.multiprocessors;
    const bool is_short =
        seg.layout == segops_impl_uniform
            ? !narrows<Op>(seg)
            : segops_impl_has_ids(&seg) &&
                  seg.n < seg.m * scoped_map_short_segment(narrows<Op>(seg), seg.width);
    /* Through an order, a row should be stored at once, which packs can do only if they fill it. */
    const bool dense = segops_impl_has(&seg, segops_impl_permuted) && seg.width > 1
                           ? seg.width % map_pack<Op>() != 0 && !narrows<Op>(seg)
                           : is_short;
    const bool cells = segops_impl_has_cells(&seg);
    const bool whole =
        (cells ? maps_whole_cells<Op> : maps_whole<Op>) && seg.layout != segops_impl_unsorted_ids;
    constexpr unsigned strays = segops_impl_listed | segops_impl_permuted | segops_impl_capped;
    bool rows = false;
    if constexpr (maps_rows<Op>)
        rows = seg.width > 1 && !segops_impl_has(&seg, strays) && seg.m < INT32_MAX &&
               seg.m * seg.width < UINT32_MAX && (!narrows<Op>(seg) || row_pack<Op>(seg, args) > 0);
    const bool has_few = seg.m <= (plain && !is_large ? lone_search : 2);
    const bool sweeps = !narrows<Op>(seg) || !whole || dense || !is_large;
    const bool is_light = seg.width > 1 && threads.items > 0;
    return choose_route(
        ctx,
        {{segops_impl_route_direct, direct.blocks > 0,
          !has_few && (!plain || seg.n <= direct_map_call * ctx->impl.multiprocessors)},
         {segops_impl_route_tiles, rows, sweeps && !is_light},
         {segops_impl_route_tiles, plain && seg.m < INT32_MAX, is_large},
         {segops_impl_route_whole, whole, listed || (!plain && is_large && !dense && !is_light)},
         {segops_impl_route_elements, !listed, true}});
}

/* Needs segments that the file is built for, n > 0 and m > 0. */
template <class Op>
segops_status cuda_map(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                       int64_t longest) {
    seg.modifiers &= static_cast<uint16_t>(~segops_impl_invariant); /* a map joins nothing */
    if (seg.width == 1)
        seg.modifiers &= static_cast<uint16_t>(~segops_impl_rowed);
    direct_plan direct = {};
    if constexpr (maps_directly<Op>)
        if (seg.layout == segops_impl_offsets && small_call_limit<direct_map<Op>>(ctx, seg) > 0)
            direct = plan_direct<direct_map<Op>>(ctx, seg, longest);
    const plain_call threads = plan_plain<Op>(ctx, seg, args);
    const int route = choose_map<Op>(ctx, seg, args, direct, threads);
    if constexpr (maps_directly<Op>)
        if (route == segops_impl_route_direct)
            return launch_direct<direct_map<Op>>(ctx, seg, args, direct);
    if constexpr (maps_rows<Op>)
        if (route == segops_impl_route_tiles && seg.width > 1)
            return launch_rows<Op>(ctx, seg, args);
    if constexpr (Op::has_tiles)
        if (route == segops_impl_route_tiles)
            return map_in_tiles<Op>(ctx, seg, args);
    if (route == segops_impl_route_whole)
        return take_whole<whole_map, Op, maps_whole<Op>, false, maps_whole_cells<Op>>(
            ctx, seg, args, longest);
    return launch_elements<Op>(ctx, seg, args, threads);
}

} // namespace segops_impl

#endif
