/* The GPU's per-element engine.
 *
 * An Op is a map_shape with the types `args` and `held`, the hook `each`, and for_arrays, which
 * pairs each member of `held` with its array. */
#ifndef SEGOPS_IMPL_MAP_CUH
#define SEGOPS_IMPL_MAP_CUH

#include "locate.cuh"

namespace segops_impl {

/* Element i's segment. If it has none, `segment` is still one of [0, m). */
struct membership {
    int64_t segment;
    bool belongs;
};

SEGOPS_IMPL_DEVICE membership member_by_id(int64_t id, int64_t m) {
    const bool belongs = static_cast<uint64_t>(id) < static_cast<uint64_t>(m);
    return {belongs ? id : 0, belongs};
}

/* Under offsets or a uniform length. The search does not wait for the two outermost offsets. */
template <class Position>
SEGOPS_IMPL_DEVICE membership member_at(const segops_impl_layout &seg, Position i) {
    if (seg.layout == segops_impl_uniform)
        return {static_cast<int64_t>(i / static_cast<Position>(seg.length)), true};
    const auto bisect = [&](const auto *offsets) -> membership {
        const auto element = static_cast<std::make_signed_t<Position>>(i);
        const auto begin = offsets[0], end = offsets[seg.m];
        Position low = 0;
        for (auto high = static_cast<Position>(seg.m); high - low > 1;) {
            const Position middle = (low + high) / 2;
            (offsets[middle] <= element ? low : high) = middle;
        }
        return {static_cast<int64_t>(low), static_cast<bool>((begin <= element) & (element < end))};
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
    if constexpr (by_32_bit_ids) {
        const int64_t s = static_cast<const int32_t *>(seg.index)[i];
        if (static_cast<uint64_t>(s) < static_cast<uint64_t>(seg.m))
            Op::each(args, i, s);
    } else {
        map_element<Op>(args, i, [&] {
            if (segops_impl_has_ids(&seg))
                return member_by_id(static_cast<const int64_t *>(seg.index)[i], seg.m);
            return (seg.n | seg.m) < INT32_MAX ? member_at(seg, static_cast<uint32_t>(i))
                                               : member_at(seg, static_cast<uint64_t>(i));
        });
    }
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
    held_tile<Op> registers;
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
    const int64_t small =
        map_small_call(Op::element_bytes, seg.layout == segops_impl_offsets, seg.m);
    if (seg.n <= small * multiprocessors || seg.m >= INT32_MAX)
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
