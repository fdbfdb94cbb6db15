/* A map with a thread for each element: the least delay for a small call, and the only way for
 * unsorted ids in a scope. It has no limit on m, and takes no list. */
#ifndef SEGOPS_IMPL_MAP_ELEMENTS_CUH
#define SEGOPS_IMPL_MAP_ELEMENTS_CUH

#include "element.h"
#include "map_tile.cuh"
#include "run_begin.cuh"

namespace segops_impl {

/* Under offsets or a uniform length. The search does not wait for the two outermost offsets. */
template <class Position>
SEGOPS_IMPL_DEVICE membership member_at(const segops_impl_layout &seg, int64_t first, int64_t count,
                                        Position i) {
    const auto bisect = [&](const auto *offsets) -> membership {
        const auto element = static_cast<std::make_signed_t<Position>>(i);
        const auto begin = offsets[0], end = offsets[count];
        Position low = 0;
        for (auto high = static_cast<Position>(count); high - low > 1;) {
            const Position middle = (low + high) / 2;
            (offsets[middle] <= element ? low : high) = middle;
        }
        return {first + static_cast<int64_t>(low),
                static_cast<bool>((begin <= element) & (element < end))};
    };
    if (seg.layout == segops_impl_uniform) {
        const auto s = static_cast<int64_t>(i / static_cast<Position>(seg.length));
        return {s, s >= first && s < first + count};
    }
    return seg.index_bytes == 4 ? bisect(static_cast<const int32_t *>(seg.index) + first)
                                : bisect(static_cast<const int64_t *>(seg.index) + first);
}

/* Among `count` segments from `first` on. */
SEGOPS_IMPL_DEVICE membership member_of(const segops_impl_layout &seg, int64_t first, int64_t count,
                                        int64_t i) {
    if (segops_impl_has_ids(&seg)) {
        const int64_t id = segops_impl_id(&seg, i);
        const bool belongs = id >= first && id < first + count;
        return {belongs ? id : first, belongs};
    }
    return (seg.n | seg.m) < INT32_MAX ? member_at(seg, first, count, static_cast<uint32_t>(i))
                                       : member_at(seg, first, count, static_cast<uint64_t>(i));
}

SEGOPS_IMPL_DEVICE segops_element element_of(const segops_impl_layout &seg, int64_t s, int64_t i) {
    return segops_impl_element(
        s, seg.layout == segops_impl_unsorted_ids ? i + 1 : begin_of(seg, s, i), i);
}

/* A small call is over in a microsecond, so the commonest kinds come first and do the least. */
enum class element_path : uint8_t { by_32_bit_ids, unscoped, any };

template <class Op>
__global__ void map_elements_kernel(element_path path, typename Op::args args,
                                    segops_impl_layout seg) {
    int64_t i = first_item();
    if (i >= seg.n)
        return;
    if (path == element_path::by_32_bit_ids) {
        const int64_t s = static_cast<const int32_t *>(seg.index)[i];
        if (static_cast<uint64_t>(s) < static_cast<uint64_t>(seg.m))
            Op::each(args, element_of(seg, s, i));
    }
    if constexpr (Op::has_tiles) {
        if (path == element_path::unscoped) {
            const int64_t index[] = {i};
            map_copies<Op>(args, index, [&](uint32_t) { return member_of(seg, 0, seg.m, i); });
        }
    }
    if (path != element_path::any)
        return;
    const int64_t places = segops_impl_places(&seg);
    SEGOPS_IMPL_ROLLED
    for (; i < seg.n; i += item_step()) {
        const membership found = member_of(seg, seg.first, places, i);
        if (found.belongs && segops_impl_unmasked(&seg, found.segment) &&
            Op::wanted(args, found.segment))
            Op::each(args, element_of(seg, found.segment, i));
    }
}

template <class Op>
segops_status launch_elements(segops_context *ctx, const segops_impl_layout &seg,
                              const typename Op::args &args) {
    const element_path path = seg.modifiers != 0 || Op::has_condition ? element_path::any
                              : segops_impl_has_ids(&seg) && seg.index_bytes == 4
                                  ? element_path::by_32_bit_ids
                              : Op::has_tiles ? element_path::unscoped
                                              : element_path::any;
    return launch(ctx, map_elements_kernel<Op>,
                  segops_impl_min(divide_up(seg.n, block_threads), seg.max_blocks), 0, path, args,
                  seg);
}

} // namespace segops_impl

#endif
