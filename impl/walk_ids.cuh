/* Reduces a chunk whose segments are given by sorted ids. */
#ifndef SEGOPS_IMPL_WALK_IDS_CUH
#define SEGOPS_IMPL_WALK_IDS_CUH

#include "index_view.cuh"
#include "tile.cuh"

namespace segops_impl {

/* The last id of each of 32 consecutive tiles, one in each lane. A tile that ends in the open
 * segment lies wholly within it, so its other ids need not be read. */
struct lookahead {
    uint32_t end; /* the position after those tiles */
    uint32_t last_id;
};

/* How many full tiles from here, up to 32, lie within the open segment. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t clear_tiles(const reducer<Op> &r, const index_view &ids,
                                        lookahead &ahead) {
    constexpr uint32_t length = tile<Op>::length;
    const uint32_t full_tiles = least((r.mine.elements - r.position) / length, 32);
    if (r.segment == r.mine.segments)
        return full_tiles;
    if (r.position >= ahead.end) {
        ahead.end = r.position + 32 * length;
        if (this_lane() < full_tiles)
            ahead.last_id = stored_entry(ids, r.position + (this_lane() + 1) * length - 1);
    }
    const uint32_t open_id = static_cast<uint32_t>(r.mine.first_segment) + r.segment;
    const uint32_t passed = 32 - (ahead.end - r.position) / length;
    return least(lowest_bit(~(ballot(ahead.last_id == open_id) >> passed)), full_tiles);
}

/* Closes `count` segments from the open one. marks[j] is 1 + the element before which the jth of
 * them ends, or 0 if it is empty. */
template <class Op>
SEGOPS_IMPL_DEVICE void close_marked(reducer<Op> &r, uint32_t count) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t row = 0; row < count; row += 32) {
        const uint32_t mark = r.memory.marks[row + this_lane()];
        r.memory.marks[row + this_lane()] = 0;
        const uint32_t end = r.position + mark - 1;
        const uint32_t filled = ballot(mark != 0);
        const uint32_t earlier = filled & lanes_below();
        const uint32_t earlier_end = shuffle(end, highest_bit(earlier));
        const uint32_t length =
            mark != 0 ? end - (earlier != 0 ? earlier_end : r.segment_begin) : 0;
        const uint32_t last_end = shuffle(end, highest_bit(filled));
        r.segment_begin = filled != 0 ? last_end : r.segment_begin;
        close_segments(r, least(count - row, 32), length,
                       mark != 0 ? total_before(r, mark - 1) : Op::identity());
    }
}

/* Reduces the next `length` elements, and returns how many segments that closed. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t reduce_id_tile(reducer<Op> &r, const index_view &ids, uint32_t length) {
    constexpr uint32_t rows = tile<Op>::rows;
    const uint32_t lane = this_lane();
    const uint32_t open_id = static_cast<uint32_t>(r.mine.first_segment) + r.segment;
    uint32_t id[rows];
    stored_rows(ids, r.position, length, 0, id);
    const uint32_t last_id = stored_entry(ids, r.position + length - 1);
    fetch_tile(r, length);

    /* An element whose id differs from the one before it ends that earlier segment. */
    uint32_t ended[rows]; /* which, counted from the open one; all ones for none */
    uint32_t ends = 0;
    uint32_t above = open_id;
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        const uint32_t before = shuffle(lane == 31 ? above : id[row], lane - 1);
        const bool differs = within(row, length) && id[row] != before;
        r.broken |= differs && static_cast<int32_t>(id[row] - before) < 0;
        ended[row] = differs ? before - open_id : all_lanes;
        const uint32_t row_ends = ballot(differs);
        ends = lane * rows / 32 == row ? row_ends : ends;
        above = id[row];
    }
    __syncwarp();
    scan_tile(r, (ends >> (lane * rows % 32)) & (all_lanes >> (32 - rows)));

    /* Turn that round, from elements to segments. One round does unless many are empty. */
    const uint32_t closed = least(last_id - open_id, r.mine.segments - r.segment);
    r.broken |= closed != last_id - open_id;
    for (uint32_t done = 0; done < closed; done += tile<Op>::length) {
        const uint32_t count = least(closed - done, tile<Op>::length);
        bool marked = done == 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            if (ended[row] - done < count) {
                r.memory.marks[ended[row] - done] = static_cast<uint16_t>(row * 32 + lane + 1);
                marked = true;
            }
        }
        __syncwarp();
        if (ballot(marked) != 0)
            close_marked(r, count);
        else
            close_empty_segments(r, count);
        __syncwarp();
    }
    __syncwarp();
    r.position += length;
    return closed;
}

template <class Op>
SEGOPS_IMPL_DEVICE void walk_ids(reducer<Op> &r, const segops_impl_layout &seg) {
    const index_view ids = view_from(seg, r.mine.first_element);
    lookahead ahead = {0, 0};
    bool crowded = r.mine.segments > r.mine.elements / tile<Op>::length * crowded_tile;
    while (r.position < r.mine.elements) {
        const uint32_t length = tile_length(r.mine, r.position, tile<Op>::length);
        const uint32_t clear =
            length < tile<Op>::length || crowded ? 0 : clear_tiles(r, ids, ahead);
        if (clear > 0)
            absorb_tiles(r, clear);
        else
            crowded = reduce_id_tile(r, ids, length) > crowded_tile;
    }
}

} // namespace segops_impl

#endif
