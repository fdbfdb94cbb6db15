/* Finds the segment of each element that a lane holds of a map's tile. Needs 0 < m < 2^31.
 * Each locate_ function may give any value outside [0, m) for an element in no segment, and
 * returns whether it is sure that it gave none. */
#ifndef SEGOPS_IMPL_GPU_MAP_LOCATE_CUH
#define SEGOPS_IMPL_GPU_MAP_LOCATE_CUH

#include "../base/index_view.cuh"
#include "../split/merge_path.cuh"
#include "tile.cuh"

namespace segops_impl {

template <class Op>
using tile_segments = uint32_t[Op::rows][Op::width];

/* Sets each element's segment to segment_of(row, k). */
template <class Op, class SegmentOf>
SEGOPS_IMPL_DEVICE void assign(tile_segments<Op> &segments, SegmentOf segment_of) {
    SEGOPS_IMPL_UNROLL
    for (uint32_t k = 0; k < Op::rows * Op::width; ++k)
        segments[k / Op::width][k % Op::width] = segment_of(k / Op::width, k % Op::width);
}

/* Returns a bit for each element that is in no segment or does not exist. Those are moved to
 * segment 0, so that the hook can run on every element alike. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t find_missing(tile_segments<Op> &segments, uint32_t m,
                                         const tile_span &span) {
    uint32_t missing = 0;
    assign<Op>(segments, [&](uint32_t row, uint32_t k) {
        const bool present = segments[row][k] < m && span.has(Op::place(row) + k);
        missing |= uint32_t{!present} << (row * Op::width + k);
        return present ? segments[row][k] : 0;
    });
    return missing;
}

template <class Op, class Id>
SEGOPS_IMPL_DEVICE bool locate_by_ids(tile_segments<Op> &segments, const segops_impl_layout &seg,
                                      const tile_span &span) {
    held_array<Id, 1, Op::width, Op::rows> ids;
    ids.load(static_cast<const Id *>(seg.index), span);
    uint32_t highest = 0;
    assign<Op>(segments, [&](uint32_t row, uint32_t k) {
        const uint64_t id = ids.packs[row].at[k];
        const uint32_t segment = id >> 32 == 0 ? static_cast<uint32_t>(id) : UINT32_MAX;
        highest = most(highest, segment);
        return segment;
    });
    return highest < static_cast<uint32_t>(seg.m);
}

/* One division for the tile leaves quotients small enough for a product and a shift. */
template <class Op>
SEGOPS_IMPL_DEVICE bool locate_by_length(tile_segments<Op> &segments, const segops_impl_layout &seg,
                                         const tile_span &span) {
    static_assert(2 * Op::length * Op::length <= 1U << 21, "the reciprocal must be exact");
    const auto length = static_cast<uint64_t>(seg.length);
    const auto first = static_cast<uint64_t>(span.first + span.begin);
    const uint64_t segment = first / length;
    const uint64_t left = length - (first - segment * length);

    /* Beyond the tile's own, a length makes no difference. */
    const uint32_t divisor = length < Op::length ? static_cast<uint32_t>(length) : Op::length;
    const uint32_t passed =
        (left < divisor ? divisor - static_cast<uint32_t>(left) : 0) - span.begin;
    const uint32_t reciprocal = ((1U << 21) + divisor - 1) / divisor;
    assign<Op>(segments, [&](uint32_t row, uint32_t k) {
        return static_cast<uint32_t>(segment) + ((passed + Op::place(row) + k) * reciprocal >> 21);
    });
    return true;
}

/* A warp's way through the offsets that fall within its chunk. Ranks are those of find_ranks. */
struct offset_cursor {
    index_view offsets;
    uint32_t rank, last_rank;    /* of the element before the tile, and of the chunk's last */
    uint32_t beyond;             /* an offset that lies in none of the chunk's tiles */
    uint32_t ahead[offset_rows]; /* the offsets from number `rank` on */
};

/* The batch loads while the rest of the tile is worked on. */
SEGOPS_IMPL_DEVICE void advance(offset_cursor &cursor, uint32_t rank) {
    cursor.rank = rank;
    stored_rows(cursor.offsets, rank, least(cursor.last_rank - rank, offset_batch), cursor.beyond,
                cursor.ahead);
}

/* For the elements [first, last]. */
SEGOPS_IMPL_DEVICE offset_cursor open_cursor(const segops_impl_layout &seg, int64_t first,
                                             int64_t last) {
    const extent ranks = find_ranks(seg, {0, seg.m}, first, last);
    offset_cursor cursor = {view_from(seg, 0), 0, ranks.end, static_cast<uint32_t>(first - 1), {}};
    advance(cursor, least(ranks.begin, ranks.end));
    return cursor;
}

/* Leaves each offset's rank at its place in the tile, and moves the cursor past them. Gives up, and
 * returns false, if empty segments make the offsets far outnumber the elements. */
template <class Op>
SEGOPS_IMPL_DEVICE bool mark_offsets(offset_cursor &cursor, uint32_t origin, uint32_t *marks) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t read = 0; read < 2 * Op::length + 4 * offset_batch; read += offset_batch) {
        uint32_t inside = 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < offset_rows; ++row) {
            const uint32_t place = cursor.ahead[row] - origin;
            if (place < Op::length) /* of several at one place, only the last begins elements */
                atomicMax(marks + place, cursor.rank + row * 32 + this_lane() + 1);
            inside += count_bits(ballot(place < Op::length));
        }
        advance(cursor, cursor.rank + inside);
        if (inside < offset_batch)
            return true;
    }
    return false;
}

/* An element's rank is the nearest mark at or before it. Marks that earlier tiles left are no
 * greater than `rank`, so they need no clearing. */
template <class Op>
SEGOPS_IMPL_DEVICE void spread_marks(tile_segments<Op> &ranks, uint32_t rank,
                                     const uint32_t *marks) {
    held_array<uint32_t, 1, Op::width, Op::rows> mine;
    mine.load_all(marks);
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < Op::rows; ++row) {
        uint32_t latest = rank;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < Op::width; ++k)
            ranks[row][k] = latest = most(latest, mine.packs[row].at[k]);
        const uint32_t marked = ballot(latest != rank) | 1;
        const uint32_t below = shuffle(latest, highest_bit(marked & lanes_below()));
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < Op::width; ++k)
            ranks[row][k] = most(ranks[row][k], this_lane() > 0 ? below : 0);
        rank = shuffle(latest, highest_bit(marked));
    }
}

/* A search for each element, all in step, from a rank that none is below. */
template <class Op>
SEGOPS_IMPL_DEVICE void search_ranks(tile_segments<Op> &ranks, const offset_cursor &cursor,
                                     uint32_t rank, uint32_t origin) {
    assign<Op>(ranks, [&](uint32_t, uint32_t) { return rank; });
    SEGOPS_IMPL_UNROLL
    for (uint32_t pass = 0; pass < Op::search_passes; ++pass) {
        const auto row_of = [&](uint32_t k) { return k / Op::width * Op::search_passes + pass; };
        bisect_each<Op::rows / Op::search_passes * Op::width>(
            [&](uint32_t k) -> uint32_t & { return ranks[row_of(k)][k % Op::width]; },
            cursor.last_rank - rank, cursor.last_rank,
            [&](uint32_t k, uint32_t at) {
                return stored_entry(cursor.offsets, at - 1) - origin <=
                       Op::place(row_of(k)) + k % Op::width;
            });
    }
}

/* `marks` is the warp's Op::length words of shared memory, zero before its first tile. */
template <class Op>
SEGOPS_IMPL_DEVICE bool locate_by_offsets(tile_segments<Op> &segments, offset_cursor &cursor,
                                          uint32_t m, const tile_span &span, uint32_t *marks) {
    const auto origin = static_cast<uint32_t>(span.first);
    const uint32_t rank = cursor.rank;
    if (ballot(cursor.ahead[0] - origin < Op::length) == 0) {
        assign<Op>(segments, [&](uint32_t, uint32_t) { return rank - 1; });
    } else {
        const bool marked = mark_offsets<Op>(cursor, origin, marks);
        __syncwarp();
        if (marked) {
            spread_marks<Op>(segments, rank, marks);
        } else {
            search_ranks<Op>(segments, cursor, rank, origin);
            advance(cursor, shuffle(segments[Op::rows - 1][Op::width - 1], 31));
        }
        __syncwarp();
        assign<Op>(segments, [&](uint32_t row, uint32_t k) { return segments[row][k] - 1; });
    }
    /* Broken offsets can leave marks above the cursor, but none above last_rank. */
    return rank > 0 && cursor.last_rank <= m;
}

} // namespace segops_impl

#endif
