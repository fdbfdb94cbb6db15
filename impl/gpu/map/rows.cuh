/* Tiles for a built-in map with rows. They sweep the cells in order, whatever the width. A warp
 * first finds the segment of each row in its chunk. Needs m * width < 2^32. Unless the rows are
 * aligned, it reads them all, so it takes no scope. */
#ifndef SEGOPS_IMPL_GPU_MAP_ROWS_CUH
#define SEGOPS_IMPL_GPU_MAP_ROWS_CUH

#include "packs.cuh"
#include "tiles.cuh"

namespace segops_impl {

template <class Op>
constexpr bool maps_rows = Op::takes == map_takes::modifiers && Op::takes_rows &&
                           SEGOPS_IMPL_BUILDS(segops_impl_with_rows);

/* A chunk has up to this many whole rows, and this many bytes of each array: more where it must
 * search. Prefetching a chunk loses. */
constexpr uint32_t chunk_rows = 512;
constexpr int64_t row_chunk_bytes(bool by_offsets) { return by_offsets ? 8192 : 4096; }

/* Where each row's values begin, or all ones if it is not in scope. */
typedef uint32_t row_table[chunk_rows + 2];

struct rows_plan {
    uint32_t chunk;
    uint32_t divisor, reciprocal; /* the width, or the chunk if that is less */
    uint32_t pack;                /* the cells that lie in one row and move in one access, or 0 */
};

/* The whole warp calls this, for `count` rows from `first` on. */
SEGOPS_IMPL_DEVICE void find_rows(const segops_impl_layout &seg, int64_t first, uint32_t count,
                                  row_table &table) {
    constexpr uint32_t depth = 4;
    const bool by_offsets =
        SEGOPS_IMPL_BUILDS(segops_impl_with_offsets) && seg.layout == segops_impl_offsets;
    const int64_t places = segops_impl_places(&seg);
    const extent ranks =
        by_offsets ? find_ranks(seg, {seg.first, seg.first + places}, first, first + count - 1)
                   : extent{};
    SEGOPS_IMPL_ROLLED
    for (uint32_t own = this_lane(); own < count; own += 32 * depth) {
        const auto row = [&](uint32_t k) { return first + least(own + 32 * k, count - 1); };
        int64_t segments[depth];
        const auto set = [&](auto segment) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < depth; ++k)
                segments[k] = segment(k);
        };
        if (by_offsets) {
            uint32_t rank[depth] = {ranks.begin, ranks.begin, ranks.begin, ranks.begin};
            const index_view offsets = view_from(seg, seg.first);
            if (ranks.end > ranks.begin)
                bisect_each<depth>([&](uint32_t k) -> uint32_t & { return rank[k]; },
                                   ranks.end - ranks.begin, ranks.end,
                                   [&](uint32_t k, uint32_t at) {
                                       return static_cast<int32_t>(stored_entry(offsets, at - 1) -
                                                                   static_cast<uint32_t>(row(k))) <=
                                              0;
                                   });
            set([&](uint32_t k) { return seg.first + rank[k] - 1; });
        } else if (segops_impl_has_ids(&seg)) {
            with_entries(seg.index, seg.index_bytes,
                         [&](const auto *ids) { set([&](uint32_t k) { return ids[row(k)]; }); });
        } else {
            set([&](uint32_t k) -> int64_t {
                const int64_t s = own + 32 * k < count ? row(k) / seg.length : 0;
                return segops_impl_is_padded(&seg) && row(k) >= segops_impl_end(&seg, s) ? -1 : s;
            });
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k)
            if (own + 32 * k < count)
                table[own + 32 * k] = segops_impl_in_scope(&seg, places, segments[k])
                                          ? static_cast<uint32_t>(segments[k] * seg.width)
                                          : UINT32_MAX;
    }
    __syncwarp();
}

/* Rows of halves often fill packs of 8 bytes, but not of 16. */
template <class Op>
constexpr uint32_t short_pack = least(Op::width, 4);

template <class Op>
constexpr uint32_t map_rows_resident =
    Op::values::count > 1 ? 2 : 4 - (Op::inputs > 1 || (Op::has_inputs && Op::element_bytes == 4));

template <class Op>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(map_rows_resident<Op>))
    map_rows_kernel(segops_impl_layout seg, typename Op::args args, rows_plan plan) {
    static_assert(Op::length <= chunk_rows, "the table must hold a tile's rows");
    const uint32_t warp = this_warp();
    row_table &table = reinterpret_cast<row_table *>(shared_memory)[warp];
    const int64_t cells = seg.n * seg.width;
    int64_t first = (int64_t{blockIdx.x} * block_warps + warp) * plan.chunk - tile_skew<Op>(args);
    if (first >= cells)
        return;

    /* Places count from the chunk's first cell that exists. */
    const int64_t begin = segops_impl_max(first, 0), first_row = begin / seg.width;
    const auto count = static_cast<uint32_t>(segops_impl_min(first + plan.chunk, cells) - begin);
    const auto width = static_cast<uint32_t>(seg.width);
    const auto column = static_cast<uint32_t>(begin - first_row * seg.width);
    const uint32_t passed = plan.divisor - least(width - column, plan.divisor);
    const auto row_at = [&](uint32_t place) {
        return static_cast<uint32_t>(uint64_t{passed + place} * plan.reciprocal >> 32);
    };
    const auto value_at = [&](uint32_t place) {
        const uint32_t row = row_at(least(place, count - 1)), start = table[row];
        return start != UINT32_MAX ? start + (column + place - row * width) : start;
    };
    await_stream();
    find_rows(seg, first_row, row_at(count - 1) + 1, table);

    SEGOPS_IMPL_ROLLED
    for (auto place = static_cast<int32_t>(first - begin); place < static_cast<int32_t>(count);
         place += int32_t{Op::length}, first += Op::length) {
        const auto place_of = [&](uint32_t row) {
            return static_cast<uint32_t>(place) + Op::place(row);
        };
        const auto in_packs = [&](auto length) {
            constexpr uint32_t pack = decltype(length)::value, packs = Op::length / 32 / pack;
            int64_t index[packs];
            membership found[packs];
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < packs; ++p) {
                const uint32_t in_tile = (p * 32 + this_lane()) * pack;
                const uint32_t own = static_cast<uint32_t>(place) + in_tile, value = value_at(own);
                index[p] = first + in_tile;
                found[p] = {value, value != UINT32_MAX && own < count};
            }
            map_packs<Op, pack>(args, {pack, true}, index, found);
        };
        if (plan.pack == Op::width) {
            in_packs(std::integral_constant<uint32_t, Op::width>());
        } else if (short_pack<Op> < Op::width && plan.pack != 0) {
            in_packs(std::integral_constant<uint32_t, short_pack<Op>>());
        } else {
            map_tile<Op>(args, first, cells, static_cast<uint32_t>(seg.m) * width, nullptr,
                         [&](auto &values, const tile_span &) {
                             assign<Op>(values, [&](uint32_t row, uint32_t k) {
                                 return value_at(place_of(row) + k);
                             });
                             return false;
                         });
        }
    }
}

template <class Op>
uint32_t row_pack(const segops_impl_layout &seg, const typename Op::args &args) {
    for (const uint32_t pack : {Op::width, short_pack<Op>})
        if (seg.width % pack == 0 && Op::arrays::aligned(args, pack))
            return pack;
    return 0;
}

/* A small call gets a tile for each warp. */
template <class Op>
segops_status launch_rows(segops_context *ctx, segops_impl_layout seg, typename Op::args args) {
    const int64_t cells = seg.n * seg.width + 31, tile = Op::length;
    const int64_t warps =
        full_grid(ctx, map_rows_resident<Op>, block_warps * sizeof(row_table)) * block_warps;
    const int64_t tiles =
        segops_impl_min(divide_up(cells, warps * tile), chunk_rows * seg.width / tile);
    const int64_t most_tiles =
        row_chunk_bytes(seg.layout == segops_impl_offsets) / (tile * int64_t{Op::element_bytes});
    const int64_t chunk = tile * segops_impl_clamp(tiles, 1, most_tiles);
    const auto divisor = static_cast<uint32_t>(segops_impl_min(seg.width, chunk));
    const rows_plan plan = {static_cast<uint32_t>(chunk), divisor, UINT32_MAX / divisor + 1,
                            row_pack<Op>(seg, args)};
    return launch_early(ctx, map_rows_kernel<Op>, {divide_up(cells, chunk * block_warps)},
                        block_warps * sizeof(row_table), seg, args, plan);
}

} // namespace segops_impl

#endif
