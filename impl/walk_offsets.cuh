/* Reduces a chunk whose segments are given by offsets or a uniform length. */
#ifndef SEGOPS_IMPL_WALK_OFFSETS_CUH
#define SEGOPS_IMPL_WALK_OFFSETS_CUH

#include "index_view.cuh"
#include "tile.cuh"

namespace segops_impl {

/* The position at which a segment ends; the chunk's end for the one that it leaves open. Entry s
 * of `ends` is the offset that ends segment s. */
SEGOPS_IMPL_DEVICE uint32_t end_of(const chunk &mine, const index_view &ends, uint32_t segment) {
    return segment < mine.segments
               ? entry(ends, segment) - static_cast<uint32_t>(mine.first_element)
               : mine.elements;
}

/* How many segments from `segment` on are surely empty, given the offset that ends the one before.
 * It reads one entry in each batch, so that a long run takes few trips to memory. */
SEGOPS_IMPL_DEVICE uint32_t empty_run(const chunk &mine, const index_view &ends, uint32_t segment,
                                      uint32_t offset) {
    const uint32_t probe = segment + (this_lane() + 1) * offset_batch - 1;
    const uint32_t same =
        ballot((entry(ends, least(probe, mine.segments - 1)) == offset) & (probe < mine.segments));
    return least(lowest_bit(~same), 32) * offset_batch;
}

/* Reduces the next `length` elements, and returns where the segment then open ends. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t reduce_offset_tile(reducer<Op> &r, const index_view &ends,
                                               uint32_t length) {
    const uint32_t origin = static_cast<uint32_t>(r.mine.first_element) + r.position;
    const uint32_t remaining = r.mine.segments - r.segment;
    unsigned char *const flags = reinterpret_cast<unsigned char *>(r.memory.marks);
    uint32_t batch[offset_rows];
    entry_rows(ends, r.segment, remaining, origin + length, batch);
    fetch_tile(r, length);

    /* Flag each element before which a segment ends, until a batch reaches past the tile. */
    uint32_t closed = 0;
    for (;;) {
        const uint32_t before = closed;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < offset_rows; ++row) {
            const uint32_t end = batch[row] - origin;
            if (end < length)
                flags[end] = 1;
            closed += count_bits(ballot(end < length));
        }
        if (closed - before < offset_batch)
            break;
        const uint32_t last = shuffle(batch[offset_rows - 1], 31);
        if (last == shuffle(batch[0], 0))
            closed += empty_run(r.mine, ends, r.segment + closed, last);
        entry_rows(ends, r.segment + closed, remaining - closed, origin + length, batch);
    }
    const uint32_t next_end = end_of(r.mine, ends, r.segment + closed);
    __syncwarp();
    scan_tile(r, length, take_flags<tile<Op>::rows>(flags));
    __syncwarp();

    /* Now a lane for each segment. The offsets are still in cache, except in long empty runs. */
    for (const uint32_t stop = r.segment + closed; r.segment < stop;) {
        const uint32_t count = least(stop - r.segment, tile<Op>::length);
        const uint32_t last = entry(ends, r.segment + count - 1);
        close_segments(r, count, [&](uint32_t j) -> result<Op> {
            const uint32_t end = entry(ends, r.segment + j) - origin;
            const uint32_t before = entry(ends, r.segment + j - (j != 0)) - origin;
            const uint32_t elements = end - (j != 0 ? before : r.segment_begin - r.position);
            r.broken |= elements >> 31;
            return {elements,
                    elements != 0 ? total_before(r, end % tile<Op>::length) : Op::identity()};
        });
        r.segment_begin = r.position + (last - origin);
        if (stop - r.segment >= offset_batch)
            close_empty_segments(r,
                                 least(empty_run(r.mine, ends, r.segment, last), stop - r.segment));
    }
    __syncwarp();
    r.position += length;
    return next_end;
}

template <class Op>
SEGOPS_IMPL_DEVICE void walk_offsets(reducer<Op> &r, const segops_impl_layout &seg) {
    const index_view ends = view_from(seg, r.mine.first_segment + 1);
    uint32_t open_end = end_of(r.mine, ends, 0);
    while (r.position < r.mine.elements) {
        const uint32_t length = tile_length(r.mine, r.position, tile<Op>::length);
        const uint32_t clear = least(open_end - r.position, r.mine.elements - r.position);
        if (length == tile<Op>::length && clear >= length)
            absorb_tiles(r, least(clear / tile<Op>::length, 32));
        else
            open_end = reduce_offset_tile(r, ends, length);
    }
    r.broken |= open_end != r.mine.elements;
}

} // namespace segops_impl

#endif
