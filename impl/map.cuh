/* The GPU's per-element engine.
 *
 * An Op is a map_shape with the types `args` and `held`, the hook `each`, and for_arrays, which
 * pairs each member of `held` with its array. */
#ifndef SEGOPS_IMPL_MAP_CUH
#define SEGOPS_IMPL_MAP_CUH

#include "locate.cuh"

namespace segops_impl {

/* The segment of element i under offsets or a uniform length, or any value outside [0, m). */
template <class Position>
SEGOPS_IMPL_DEVICE int64_t segment_at(const segops_impl_layout &seg, Position i) {
    if (seg.layout == segops_impl_uniform)
        return static_cast<int64_t>(i / static_cast<Position>(seg.length));
    const auto bisect = [&](const auto *offsets) {
        Position low = 0;
        for (auto high = static_cast<Position>(seg.m) + 1; low < high;) {
            const Position middle = (low + high) / 2;
            if (offsets[middle] <= static_cast<std::make_signed_t<Position>>(i))
                low = middle + 1;
            else
                high = middle;
        }
        return static_cast<int64_t>(low) - 1;
    };
    return seg.index_bytes == 4 ? bisect(static_cast<const int32_t *>(seg.index))
                                : bisect(static_cast<const int64_t *>(seg.index));
}

/* A thread for each element: the least delay for a small call, and no limit on m. Such a call is
 * over in a microsecond, so the commonest layout has a kernel with no branches to take. */
template <class Op, bool by_32_bit_ids>
__global__ void map_elements_kernel(segops_impl_layout seg, typename Op::args args) {
    const int64_t i = first_item();
    if (i >= seg.n)
        return;
    int64_t s = 0;
    if (by_32_bit_ids)
        s = static_cast<const int32_t *>(seg.index)[i];
    else if (segops_impl_has_ids(&seg))
        s = static_cast<const int64_t *>(seg.index)[i];
    else if ((seg.n | seg.m) < INT32_MAX)
        s = segment_at(seg, static_cast<uint32_t>(i));
    else
        s = segment_at(seg, static_cast<uint64_t>(i));
    if (static_cast<uint64_t>(s) < static_cast<uint64_t>(seg.m))
        Op::each(args, i, s);
}

template <class Op, bool by_offsets>
struct alignas(16) map_memory {
    uint4 staging[Op::staged_words + 1];
    uint32_t marks[by_offsets ? Op::length : 1];
};

template <class Op, class Locate>
SEGOPS_IMPL_DEVICE void map_tile(const segops_impl_layout &seg, const typename Op::args &args,
                                 int64_t first, uint4 *staging, Locate locate) {
    const tile_span span = {first, first < 0 ? static_cast<uint32_t>(-first) : 0,
                            static_cast<uint32_t>(segops_impl_min(seg.n - first, Op::length))};
    typename Op::held registers;
    tile_segments<Op> segments;
    load_inputs<Op>(registers, args, span);
    const bool sure = locate(segments, span) && span.end - span.begin == Op::length;
    const uint32_t missing =
        sure ? 0 : find_missing<Op>(segments, static_cast<uint32_t>(seg.m), span);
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
        return locate_by_offsets<Op>(segments, cursor, m, span, memory.marks);
    };
    SEGOPS_IMPL_ROLLED
    for (; first < end; first += Op::length)
        map_tile<Op>(seg, args, first, memory.staging, locate);
    if (cursor.rank != cursor.last_rank)
        work->broken = 1;
}

/* Each warp takes `chunk` elements, a whole number of tiles; without offsets, one. The grid is not
 * sized to the GPU, because a sweep through the arrays in order suits the memory best. */
template <class Op, bool by_offsets>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(Op::resident[by_offsets]))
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
            if (seg.layout == segops_impl_uniform)
                return locate_by_length<Op>(segments, seg, span);
            return seg.index_bytes == 4 ? locate_by_ids<Op, uint32_t>(segments, seg, span)
                                        : locate_by_ids<Op, uint64_t>(segments, seg, span);
        };
        map_tile<Op>(seg, args, first, memory.staging, locate);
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

/* Needs n > 0 and m > 0. */
template <class Op>
segops_status cuda_map(segops_context *ctx, segops_impl_layout seg, typename Op::args args) {
    const int64_t multiprocessors = ctx->impl.multiprocessors;
    if (seg.n <= map_small_call * multiprocessors || seg.m >= INT32_MAX)
        return launch(ctx,
                      segops_impl_has_ids(&seg) && seg.index_bytes == 4
                          ? map_elements_kernel<Op, true>
                          : map_elements_kernel<Op, false>,
                      divide_up(seg.n, block_threads), 0, seg, args);
    if (seg.layout != segops_impl_offsets)
        return launch_tiles<Op, false>(ctx, seg, args, 1);
    const int64_t share = divide_up(seg.n + 31, multiprocessors * Op::resident[true] * block_warps);
    return launch_tiles<Op, true>(ctx, seg, args,
                                  divide_up(segops_impl_min(share, Op::chunk), Op::length));
}

} // namespace segops_impl

#endif
