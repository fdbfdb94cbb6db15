/* A map with a thread for each element: the least delay for a small call, and the only way for
 * unsorted ids in a scope. It has no limit on m, and takes no list. */
#ifndef SEGOPS_IMPL_GPU_MAP_SMALL_CUH
#define SEGOPS_IMPL_GPU_MAP_SMALL_CUH

#include "../../core/element.h"
#include "../split/runs.cuh"
#include "tile.cuh"

namespace segops_impl {

constexpr int64_t map_thread_columns = 4;

/* Among `count` segments from `first` on. */
SEGOPS_IMPL_DEVICE membership member_of(const segops_impl_layout &seg, int64_t first, int64_t count,
                                        int64_t i) {
    if (seg.layout != segops_impl_offsets) {
        const int64_t s = segops_impl_has_ids(&seg) ? segops_impl_id(&seg, i) : i / seg.length;
        return {s, s >= first && s < first + count &&
                       (!segops_impl_is_padded(&seg) || i < segops_impl_end(&seg, s))};
    }
    int64_t rank = 0;
    with_entries(seg.index, seg.index_bytes, [&](const auto *offsets) {
        rank = rank_among(offsets + first, window{0, count + 1}, i);
    });
    return {first + rank - 1, rank > 0 && rank <= count};
}

SEGOPS_IMPL_DEVICE segops_impl_cell element_of(const segops_impl_layout &seg, int64_t s,
                                               int64_t i) {
    return segops_impl_element(
        s, seg.layout == segops_impl_unsorted_ids ? i + 1 : begin_of(seg, s, i), i);
}

/* The threads that share a row. Each takes a few columns, to spread the cost of its search. But
 * through an order, each store to a part of a sector can cost a trip to memory. */
SEGOPS_IMPL_FN int64_t row_threads(const segops_impl_layout &seg) {
    return segops_impl_has(&seg, segops_impl_permuted) ? seg.width
                                                       : divide_up(seg.width, map_thread_columns);
}

template <class Op>
SEGOPS_IMPL_DEVICE void map_any_elements(const typename Op::args &args,
                                         const segops_impl_layout &seg) {
    const int64_t places = segops_impl_places(&seg);
    const int64_t threads = row_threads(seg);
    SEGOPS_IMPL_ROLLED
    for (int64_t item = first_item(); item < seg.n * threads; item += item_step()) {
        const int64_t i = threads > 1 ? item / threads : item;
        const membership found = member_of(seg, seg.first, places, i);
        if (!found.belongs || !segops_impl_unmasked(&seg, found.segment) ||
            !Op::wanted(args, found.segment))
            continue;
        segops_impl_cell cell = element_of(seg, found.segment, i);
        cell.index = cell.row = segops_impl_ordered(&seg, i);
        if (seg.width == 1) {
            Op::each(args, segops_impl_in_column(cell, 0, 1));
            continue;
        }
        SEGOPS_IMPL_ROLLED
        for (int64_t column = item - i * threads; column < seg.width; column += threads)
            Op::each(args, segops_impl_in_column(cell, column, seg.width));
    }
}

/* A call with no scope, and with 32-bit sizes and any ids or offsets. For any other, n is 0. */
struct plain_call {
    const int32_t *index;
    uint32_t n, m, layout;
};

/* Among more offsets than this, a warp narrows its lanes' searches together. */
constexpr uint32_t lone_search = 64;

/* A small call is over in a microsecond, and each jump to code that is not yet cached adds a tenth
 * of that. So a plain call comes first, and runs straight through. */
template <class Op>
__global__ void map_elements_kernel(plain_call plain, typename Op::args args,
                                    segops_impl_layout seg) {
    const uint32_t i = blockIdx.x * block_threads + threadIdx.x;
    await_stream();
    if (i - this_lane() < plain.n) {
        const uint32_t own = least(i, plain.n - 1);
        uint32_t s = 0;
        if (plain.layout == segops_impl_offsets) {
            extent ranks = {0, plain.m + 1};
            if (plain.m > lone_search)
                ranks = find_ranks(seg, {0, plain.m}, shuffle(own, 0), shuffle(own, 31));
            s = rank_among(plain.index, ranks, static_cast<int32_t>(own)) - 1;
        } else {
            s = plain.index != nullptr ? static_cast<uint32_t>(plain.index[own])
                                       : own / static_cast<uint32_t>(seg.length);
        }
        const membership found = {s < plain.m ? s : 0,
                                  static_cast<bool>((s < plain.m) & (i == own))};
        if constexpr (Op::has_tiles)
            map_copies<Op, 1>(args, {own}, {found});
        else if (found.belongs)
            Op::each(args, element_of(seg, found.segment, i));
    }
    if (plain.n == 0)
        map_any_elements<Op>(args, seg);
}

template <class Op>
segops_status launch_elements(segops_context *ctx, const segops_impl_layout &seg,
                              const typename Op::args &args) {
    plain_call plain = {};
    if (seg.modifiers == 0 && !Op::has_condition && seg.index_bytes <= 4 &&
        !segops_impl_is_padded(&seg) && (seg.n | seg.m) < INT32_MAX)
        plain = {static_cast<const int32_t *>(seg.index), static_cast<uint32_t>(seg.n),
                 static_cast<uint32_t>(seg.m), seg.layout};
    return launch_early(
        ctx, map_elements_kernel<Op>,
        {segops_impl_min(divide_up(seg.n * row_threads(seg), block_threads), seg.max_blocks)}, 0,
        plain, args, seg);
}

} // namespace segops_impl

#endif
