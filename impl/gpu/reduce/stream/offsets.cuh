/* Reduces a chunk whose segments are given by offsets or a uniform length. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_OFFSETS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_OFFSETS_CUH

#include "../../base/index_view.cuh"
#include "tile.cuh"

namespace segops_impl {

/* How many segments from `segment` on are surely empty, given the offset that ends the one before.
 * It reads one entry in each batch, so that a long run takes few trips to memory. */
SEGOPS_IMPL_DEVICE uint32_t empty_run(const chunk &mine, const index_view &ends, uint32_t segment,
                                      uint32_t offset) {
    const uint32_t probe = segment + (this_lane() + 1) * offset_batch - 1;
    const uint32_t same =
        ballot((entry(ends, least(probe, mine.segments - 1)) == offset) & (probe < mine.segments));
    return least(lowest_bit(~same), 32) * offset_batch;
}

template <class Op>
SEGOPS_IMPL_DEVICE auto occupancy_by_offsets(reducer<Op> &r, const index_view &ends) {
    return [&](uint32_t) -> occupancy {
        uint32_t end[occupancy_rows], occupied = 0;
        const uint32_t left = r.segment - r.stored;
        entry_rows<true>(ends, r.stored, left, 0, end);
        uint32_t above =
            r.stored > 0 ? entry(ends, r.stored - 1) : static_cast<uint32_t>(r.mine.first_element);
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < occupancy_rows; ++row) {
            const uint32_t bits =
                ballot((end[row] != previous_entry(above, end[row])) & within(row, left));
            occupied = this_lane() == row ? bits : occupied;
            above = end[row];
        }
        if (ballot(occupied != 0) != 0)
            return {occupied, 0};
        constexpr uint32_t seen = 32 * occupancy_rows;
        return {0, seen + empty_run(r.mine, ends, r.stored + seen, shuffle(end[0], 0))};
    };
}

/* Reduces the next `length` elements, and returns where the segment then open ends. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t reduce_offset_tile(reducer<Op> &r, const index_view &ends,
                                               uint32_t length, uint32_t &closed) {
    const uint32_t origin = static_cast<uint32_t>(r.mine.first_element) + r.position;
    const uint32_t remaining = r.mine.segments - r.segment;
    const uint32_t chunk_end = static_cast<uint32_t>(r.mine.first_element) + r.mine.elements;
    uint32_t batch[offset_rows];
    entry_rows<true>(ends, r.segment, remaining, chunk_end, batch);
    /* This tile probably needs as many batches as the last. */
    const uint32_t soon = offset_batch + this_lane() * 32;
    if (soon < least(closed + 32, remaining) && ends.stride != 0)
        prefetch(ends.words + size_t{r.segment + soon} * ends.stride);
    load_tile(r, length);

    /* Flag each element before which a segment ends, until a row reaches past the tile. */
    closed = 0;
    uint32_t end = 0;
    bool falls = false;
    for (;;) {
        bool full = true;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < offset_rows && full; ++row) {
            const uint32_t above = end;
            end = batch[row] - origin;
            const uint32_t before = previous_entry(above, end);
            const uint32_t inside = ballot(end < length);
            if (end < length)
                r.memory.flags[end] = 1;
            falls |= end < before;
            closed += count_bits(inside);
            full = inside == all_lanes;
        }
        if (!full)
            break;
        const uint32_t last = shuffle(batch[offset_rows - 1], 31);
        if (last == shuffle(batch[0], 0))
            closed += empty_run(r.mine, ends, r.segment + closed, last);
        entry_rows<true>(ends, r.segment + closed, remaining - closed, chunk_end, batch);
        __syncwarp(); /* or the compiler takes the whole walk to be divergent */
    }
    const uint32_t next_end = r.position + shuffle(end, closed);
    report_if(r, falls);
    __syncwarp();
    reduce_tile(r, length, take_flags<tile<Op>::rows>(r.memory.flags), closed,
                occupancy_by_offsets(r, ends));
    return next_end;
}

template <class Op>
SEGOPS_IMPL_DEVICE void walk_offsets(reducer<Op> &r, const segops_impl_layout &seg) {
    const index_view ends = view_from(seg, r.mine.first_segment + 1);
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row * 128 < tile<Op>::length; ++row)
        if (within(row, tile<Op>::length / 4))
            reinterpret_cast<uint32_t *>(r.memory.flags)[row * 32 + this_lane()] = 0;
    __syncwarp();
    uint32_t open_end = r.mine.elements, closed = 0;
    if (r.mine.segments > 0)
        open_end = shuffle(entry(ends, 0), 0) - static_cast<uint32_t>(r.mine.first_element);
    while (r.position < r.mine.elements) {
        const uint32_t length = tile_length(r.mine, r.position, tile<Op>::length);
        const uint32_t clear = least(open_end - r.position, r.mine.elements - r.position);
        if (length == tile<Op>::length && clear >= length)
            absorb_tiles(r, least(clear / tile<Op>::length, 32));
        else
            open_end = reduce_offset_tile(r, ends, length, closed);
    }
    report_if(r, open_end != r.mine.elements);
    finish_chunk(r, occupancy_by_offsets(r, ends));
}

} // namespace segops_impl

#endif
