/* The tiles route for one column. Tiles run the hook on copies, and on padding too, so they serve
 * only built-in maps with every segment in scope. */
#ifndef SEGOPS_IMPL_GPU_MAP_TILES_CUH
#define SEGOPS_IMPL_GPU_MAP_TILES_CUH

#include "locate.cuh"

namespace segops_impl {

/* The most that a built-in map can be called with. It gets no kernels for more. */
enum class map_takes : uint8_t { one_segment, layouts, modifiers };

/* With more than four blocks, offsets_to_ids would spill. */
template <class Op, bool by_offsets>
constexpr uint32_t map_resident =
    Op::takes == map_takes::layouts ? least(Op::resident[by_offsets], 4) : Op::resident[by_offsets];

template <class Op, bool by_offsets>
struct alignas(16) map_memory {
    uint4 staging[Op::staged_words + 1];
    uint32_t marks[by_offsets ? Op::length : 1];
};

template <class Op, class Locate>
SEGOPS_IMPL_DEVICE void map_tile(const typename Op::args &args, int64_t first, int64_t n,
                                 uint32_t m, uint4 *staging, Locate locate) {
    const tile_span span = {first, first < 0 ? static_cast<uint32_t>(-first) : 0,
                            static_cast<uint32_t>(segops_impl_min(n - first, Op::length))};
    held_tile<Op> registers;
    tile_segments<Op> segments;
    load_inputs<Op>(registers, args, span);
    const bool sure = locate(segments, span) && span.end - span.begin == Op::length;
    const uint32_t missing = sure ? 0 : find_missing<Op>(segments, m, span);
    apply_hook<Op>(registers, args, segments);
    store_output<Op>(registers, args, span, missing, staging);
}

template <class Op>
SEGOPS_IMPL_DEVICE void map_by_offsets(const segops_impl_layout &seg, const typename Op::args &args,
                                       int64_t first, int64_t end, map_memory<Op, true> &memory,
                                       workspace *work) {
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < Op::length / 32; ++row)
        memory.marks[row * 32 + this_lane()] = 0;
    __syncwarp();
    const auto m = static_cast<uint32_t>(seg.m);
    offset_cursor cursor = open_cursor(seg, first, end - 1);
    const auto locate = [&](auto &segments, const tile_span &span) {
        const uint32_t begin = cursor.rank;
        const bool sure = locate_by_offsets<Op>(segments, cursor, m, span, memory.marks);
        /* With no input to wait for, there is time to guess at the next tile's values too. */
        const uint32_t count = cursor.rank - begin;
        const uint32_t reach = cursor.rank + (Op::has_inputs ? 0 : count);
        if (count < Op::length / 2)
            prefetch_values<Op>(args, begin, least(reach, least(cursor.last_rank, m)));
        return sure;
    };
    SEGOPS_IMPL_ROLLED
    for (auto left = static_cast<int32_t>(end - first); left > 0; left -= int32_t{Op::length}) {
        map_tile<Op>(args, first, seg.n, m, memory.staging, locate);
        first += Op::length;
    }
    if (cursor.rank != cursor.last_rank)
        report_broken(work);
}

/* Each warp takes `chunk` elements, a whole number of tiles; without offsets, one. The grid is not
 * sized to the GPU, because a sweep through the arrays in order suits the memory best. */
template <class Op, bool by_offsets>
__global__ void __launch_bounds__(block_threads,
                                  SEGOPS_IMPL_RESIDENT((map_resident<Op, by_offsets>)))
    map_tiles_kernel(segops_impl_layout seg, typename Op::args args, uint32_t chunk,
                     workspace *work) {
    const uint32_t warp = this_warp();
    auto &memory = reinterpret_cast<map_memory<Op, by_offsets> *>(shared_memory)[warp];
    const int64_t first = (int64_t{blockIdx.x} * block_warps + warp) * chunk - tile_skew<Op>(args);
    if (first >= seg.n)
        return;
    if constexpr (by_offsets) {
        map_by_offsets<Op>(seg, args, first, segops_impl_min(first + chunk, seg.n), memory, work);
    } else {
        const auto locate = [&](auto &segments, const tile_span &span) {
            if (Op::takes == map_takes::one_segment || seg.layout == segops_impl_uniform)
                return locate_by_length<Op>(segments, seg, span);
            return seg.index_bytes == 4 ? locate_by_ids<Op, uint32_t>(segments, seg, span)
                                        : locate_by_ids<Op, uint64_t>(segments, seg, span);
        };
        map_tile<Op>(args, first, seg.n, static_cast<uint32_t>(seg.m), memory.staging, locate);
    }
}

template <class Op, bool by_offsets>
segops_status launch_tiles(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                           int64_t tiles_each) {
    const int64_t chunk = tiles_each * Op::length;
    return launch(ctx, map_tiles_kernel<Op, by_offsets>, divide_up(seg.n + 31, chunk * block_warps),
                  sizeof(map_memory<Op, by_offsets>) * block_warps, seg, args,
                  static_cast<uint32_t>(chunk), workspace_of(ctx));
}

template <class Op>
segops_status map_in_tiles([[maybe_unused]] segops_context *ctx,
                           [[maybe_unused]] const segops_impl_layout &seg,
                           [[maybe_unused]] const typename Op::args &args) {
    constexpr bool has_layouts = Op::takes != map_takes::one_segment;
    if constexpr (has_layouts && SEGOPS_IMPL_BUILDS(segops_impl_with_offsets)) {
        const int64_t full =
            full_grid(ctx, map_resident<Op, true>, sizeof(map_memory<Op, true>) * block_warps);
        const int64_t share = divide_up(seg.n + 31, full * block_warps);
        if (seg.layout == segops_impl_offsets)
            return launch_tiles<Op, true>(ctx, seg, args,
                                          divide_up(segops_impl_min(share, Op::chunk), Op::length));
    }
    if constexpr (!has_layouts ||
                  SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids | segops_impl_with_unsorted_ids |
                                     segops_impl_with_uniform))
        return launch_tiles<Op, false>(ctx, seg, args, 1);
    else
        return SEGOPS_ERROR_NOT_BUILT;
}

} // namespace segops_impl

#endif
