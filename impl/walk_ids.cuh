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

/* Closes `count` segments, which are those from `done` on of the ones that the tile ends.
 * ended[row] says which of those ends before the lane's element of that row. */
template <class Op, uint32_t rows>
SEGOPS_IMPL_DEVICE void close_ended(reducer<Op> &r, const uint32_t (&ended)[rows], uint32_t done,
                                    uint32_t count) {
    /* A mark is 1 + an element of the tile, and 0 is none. */
    uint32_t latest = 0;
    bool marked = done == 0;
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        uint32_t begin = 0;
        if (Op::measures) {
            const uint32_t ends = ballot(ended[row] != all_lanes);
            const uint32_t earlier = ends & lanes_below();
            begin = earlier != 0 ? row * 32 + highest_bit(earlier) + 1 : latest;
            latest = ends != 0 ? row * 32 + highest_bit(ends) + 1 : latest;
        }
        if (ended[row] - done < count) {
            r.memory.marks[ended[row] - done] = static_cast<uint16_t>(row * 32 + this_lane() + 1);
            if (Op::measures)
                r.memory.begins[ended[row] - done] = static_cast<uint16_t>(begin);
            marked = true;
        }
    }
    __syncwarp();
    if (ballot(marked) == 0) {
        close_empty_segments(r, count);
        return;
    }
    close_segments(r, count, [&](uint32_t j) -> result<Op> {
        const uint32_t end = r.memory.marks[j];
        r.memory.marks[j] = 0;
        if (end == 0)
            return {0, Op::identity()};
        const uint32_t begin = Op::measures ? r.memory.begins[j] : 0;
        return {end - (begin != 0 ? begin : r.segment_begin - r.position + 1),
                total_before(r, end - 1)};
    });
    if (latest != 0)
        r.segment_begin = r.position + latest - 1;
    __syncwarp();
}

/* Reduces the next `length` elements, and returns how many segments that closed. Unless `crowded`,
 * it first looks at the last id of each quarter, and reads only the quarters where ids change. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t reduce_id_tile(reducer<Op> &r, const index_view &ids, uint32_t length,
                                           bool crowded) {
    constexpr uint32_t rows = tile<Op>::rows;
    const uint32_t lane = this_lane();
    const uint32_t open_id = static_cast<uint32_t>(r.mine.first_segment) + r.segment;
    uint32_t id[rows];
    uint32_t last_id;
    if (crowded) {
        stored_rows(ids, r.position, length, 0, id);
        last_id = stored_entry(ids, r.position + length - 1);
        fetch_tile(r, length);
    } else {
        constexpr uint32_t part_rows = (rows + 3) / 4;
        const uint32_t part_last =
            stored_entry(ids, r.position + least((lane + 1) * part_rows * 32, length) - 1);
        fetch_tile(r, length);
        last_id = open_id;
        SEGOPS_IMPL_UNROLL
        for (uint32_t first = 0; first < rows; first += part_rows) {
            const uint32_t before = last_id;
            last_id = shuffle(part_last, first / part_rows);
            uint32_t part[part_rows];
            stored_rows(ids, r.position + first * 32, last_id != before ? length - first * 32 : 0,
                        last_id, part);
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < part_rows; ++row)
                id[first + row] = part[row];
        }
    }

    /* An element whose id differs from the one before it ends that earlier segment. */
    uint32_t ended[rows]; /* which, counted from the open one; all ones for none */
    uint32_t ends = 0;
    uint32_t above = open_id;
    bool falls = false;
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        const uint32_t before = shuffle(lane == 31 ? above : id[row], lane - 1);
        const bool differs = within(row, length) && id[row] != before;
        falls |= differs && id[row] - open_id < before - open_id;
        ended[row] = differs ? before - open_id : all_lanes;
        const uint32_t row_ends = ballot(differs);
        ends = lane * rows / 32 == row ? row_ends : ends;
        above = id[row];
    }
    __syncwarp();
    scan_tile(r, length, (ends >> (lane * rows % 32)) & (all_lanes >> (32 - rows)));

    /* Turn that round, from elements to segments. One round does unless many are empty. */
    const bool sorted = ballot(falls) == 0; /* or two lanes could mark one segment */
    const uint32_t closed = sorted ? least(last_id - open_id, r.mine.segments - r.segment) : 0;
    r.broken |= !sorted || closed != last_id - open_id;
    for (uint32_t done = 0; done < closed; done += tile<Op>::length)
        close_ended(r, ended, done, least(closed - done, tile<Op>::length));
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
            crowded = reduce_id_tile(r, ids, length, crowded) > crowded_tile;
    }
}

} // namespace segops_impl

#endif
