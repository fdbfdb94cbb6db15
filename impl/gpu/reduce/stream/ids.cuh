/* Reduces a chunk whose segments are given by sorted ids. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_IDS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_IDS_CUH

#include "../../base/index_view.cuh"
#include "tile.cuh"

namespace segops_impl {

/* After a tile that closes more segments than this, ids are read without looking ahead. */
constexpr uint32_t crowded_tile = 2;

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

/* The last element of each queued total has its segment's id. */
template <class Op>
SEGOPS_IMPL_DEVICE auto occupancy_by_ids(reducer<Op> &r, const index_view &ids) {
    return [&](uint32_t taken) -> occupancy {
        uint32_t ahead[occupancy_rows], occupied = 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < occupancy_rows; ++row) {
            const uint32_t rank = least(taken + row * 32 + this_lane(), r.queued - 1);
            ahead[row] = stored_entry(ids, most(r.memory.begin(rank + 1), 1) - 1) -
                         static_cast<uint32_t>(r.mine.first_segment) - r.stored;
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < occupancy_rows; ++row) {
            uint32_t bits = 0;
            SEGOPS_IMPL_UNROLL
            for (uint32_t from = 0; from <= row; ++from) /* later totals lie further on */
                bits |= ahead[from] / 32 == row ? 1U << ahead[from] % 32 : 0;
            bits = warp_or(bits);
            occupied = this_lane() == row ? bits : occupied;
        }
        const uint32_t first = shuffle(ahead[0], 0);
        return {occupied, first >= 32 * occupancy_rows ? first : 0};
    };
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
        stored_rows<true>(ids, r.position, length, 0, id);
        last_id = stored_entry(ids, r.position + length - 1);
        load_tile(r, length);
    } else {
        constexpr uint32_t part_rows = (rows + 3) / 4;
        const uint32_t part_last =
            stored_entry(ids, r.position + least((lane + 1) * part_rows * 32, length) - 1);
        load_tile(r, length);
        last_id = open_id;
        SEGOPS_IMPL_UNROLL
        for (uint32_t first = 0; first < rows; first += part_rows) {
            const uint32_t before = last_id;
            last_id = shuffle(part_last, first / part_rows);
            uint32_t part[part_rows];
            stored_rows<true>(ids, r.position + first * 32,
                              last_id != before ? length - first * 32 : 0, last_id, part);
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < part_rows; ++row)
                id[first + row] = part[row];
        }
    }

    /* An element whose id differs from the one before it ends that earlier segment. */
    uint32_t ends = 0;
    uint32_t above = open_id;
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        const uint32_t row_ends = ballot(id[row] != previous_entry(above, id[row]));
        ends = lane * rows / 32 == row ? row_ends : ends;
        above = id[row];
    }
    const auto own = static_cast<int32_t>(length - lane * rows); /* elements from the run's first */
    ends = own > 0 ? (ends >> (lane * rows % 32)) &
                         (all_lanes >> (32 - least(static_cast<uint32_t>(own), rows)))
                   : 0;

    const uint32_t closed = least(last_id - open_id, r.mine.segments - r.segment);
    report_if(r, closed != last_id - open_id);
    __syncwarp();
    reduce_tile(r, length, ends, closed, occupancy_by_ids(r, ids));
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
    finish_chunk(r, occupancy_by_ids(r, ids));
}

} // namespace segops_impl

#endif
