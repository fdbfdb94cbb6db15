/* A map with a thread for each element or pack: the least delay for a small call, and the only way
 * for unsorted ids in a scope. It has no limit on m, and takes no list. */
#ifndef SEGOPS_IMPL_GPU_MAP_SMALL_CUH
#define SEGOPS_IMPL_GPU_MAP_SMALL_CUH

#include "../../core/element.h"
#include "../split/runs.cuh"
#include "rows.cuh"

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

/* A call with no scope but a mask, and with 32-bit sizes: one column with a 32-bit index, or a
 * built-in's few rows with any. A thread takes one item: an element, or a pack of a row. */
struct plain_call {
    const void *index;
    uint32_t items; /* 0 for any other call */
    uint32_t m, layout, row_items;
};

/* Rows are few up to this many items for each multiprocessor. */
constexpr int64_t few_row_items(bool by_offsets) { return by_offsets ? 1024 : 8192; }

template <class Op>
plain_call plan_plain(const segops_context *ctx, const segops_impl_layout &seg,
                      [[maybe_unused]] const typename Op::args &args) {
    int64_t row_items = seg.width;
    if constexpr (maps_rows<Op>)
        if (seg.width % Op::width == 0 && Op::arrays::aligned(args, Op::width))
            row_items /= Op::width;
    const bool has_few_rows =
        maps_rows<Op> && seg.n * row_items <= few_row_items(seg.layout == segops_impl_offsets) *
                                                  ctx->impl.multiprocessors;
    if (segops_impl_has(&seg, ~unsigned{segops_impl_rowed | segops_impl_masked}) ||
        (seg.width > 1 ? !has_few_rows : seg.index_bytes > 4) || Op::has_condition ||
        (seg.n * row_items | seg.m) >= INT32_MAX)
        return {};
    return {seg.index, static_cast<uint32_t>(seg.n * row_items), static_cast<uint32_t>(seg.m),
            seg.layout, static_cast<uint32_t>(row_items)};
}

/* Among more offsets than this, a warp narrows its lanes' searches together. */
constexpr uint32_t lone_search = 64;

/* The whole warp calls this, with its elements in order. It gives m or more for padding. */
template <class Index>
SEGOPS_IMPL_DEVICE uint32_t plain_segment(const plain_call &plain, const segops_impl_layout &seg,
                                          const Index *index, uint32_t i) {
    if (plain.layout < segops_impl_offsets) {
        const uint64_t id = static_cast<std::make_unsigned_t<Index>>(index[i]);
        return id >> 32 == 0 ? static_cast<uint32_t>(id) : plain.m;
    }
    if (plain.layout == segops_impl_offsets) {
        extent ranks = {0, plain.m + 1};
        if (plain.m > lone_search)
            ranks = find_ranks(seg, {0, plain.m}, shuffle(i, 0), shuffle(i, 31));
        return rank_among(index, ranks, static_cast<int32_t>(i)) - 1;
    }
    const auto stride = static_cast<uint32_t>(seg.length);
    const uint32_t s = i / stride;
    return segops_impl_is_padded(&seg) && static_cast<int32_t>(i - s * stride) >= index[s] ? plain.m
                                                                                           : s;
}

/* A small call is over in a microsecond, and each jump to code that is not yet cached adds a tenth
 * of that. So a plain call comes first, and runs straight through. */
template <class Op>
__global__ void map_elements_kernel(plain_call plain, typename Op::args args,
                                    segops_impl_layout seg) {
    const uint32_t i = blockIdx.x * block_threads + threadIdx.x;
    await_stream();
    if (i - this_lane() < plain.items) {
        const uint32_t own = least(i, plain.items - 1);
        const uint32_t s =
            plain_segment(plain, seg, static_cast<const int32_t *>(plain.index), own);
        const membership found = {s < plain.m ? s : 0,
                                  static_cast<bool>((s < plain.m) & (i == own))};
        if (!segops_impl_unmasked(&seg, found.segment))
            return;
        if constexpr (Op::has_tiles)
            map_copies<Op, 1>(args, {own}, {found});
        else if (found.belongs)
            Op::each(args, element_of(seg, found.segment, i));
    }
    if (plain.items == 0)
        map_any_elements<Op>(args, seg);
}

template <class Op>
__global__ void map_row_items_kernel(plain_call plain, typename Op::args args,
                                     segops_impl_layout seg) {
    const uint32_t item = blockIdx.x * block_threads + threadIdx.x;
    const uint32_t i = least(item, plain.items - 1) / plain.row_items;
    await_stream();
    uint32_t s = 0;
    with_entries(plain.index, seg.index_bytes,
                 [&](const auto *index) { s = plain_segment(plain, seg, index, i); });
    if (s >= plain.m || item >= plain.items || !segops_impl_unmasked(&seg, s))
        return;
    const int64_t value = int64_t{s} * plain.row_items + (item - i * plain.row_items);
    if (plain.row_items < seg.width)
        map_packs<Op, Op::width, 1>(args, {Op::width, true}, {int64_t{item} * Op::width},
                                    {{value * Op::width, true}});
    else
        map_copies<Op, 1>(args, {item}, {{value, true}});
}

template <class Op>
segops_status launch_elements(segops_context *ctx, const segops_impl_layout &seg,
                              const typename Op::args &args, const plain_call &plain) {
    auto *kernel = map_elements_kernel<Op>;
    if constexpr (maps_rows<Op>)
        kernel = plain.items > 0 && seg.width > 1 ? map_row_items_kernel<Op> : kernel;
    const int64_t threads = plain.items > 0 ? plain.items : seg.n * row_threads(seg);
    return launch_early(ctx, kernel,
                        {segops_impl_min(divide_up(threads, block_threads), seg.max_blocks)}, 0,
                        plain, args, seg);
}

} // namespace segops_impl

#endif
