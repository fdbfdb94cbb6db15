/* One warp's reduction of its chunk, a tile at a time. The layouts' walks say where segments end;
 * the steps here do the arithmetic. Positions and segments are counted from the chunk's first. */
#ifndef SEGOPS_IMPL_TILE_CUH
#define SEGOPS_IMPL_TILE_CUH

#include "edges.cuh"
#include "partition.cuh"

namespace segops_impl {

/* A warp's shared memory, with one state for each element of a tile. It is written striped, as
 * elements are loaded, and scanned in runs of `rows` consecutive states for each lane. */
template <class Op>
struct alignas(16) tile {
    typedef typename Op::state state;
    static constexpr uint32_t rows = tile_rows(sizeof(state));
    static constexpr uint32_t length = 32 * rows;

    /* Runs move in 16-byte accesses. A gap after each group spreads those over the banks. */
    static constexpr uint32_t run_bytes = rows * sizeof(state);
    static constexpr uint32_t run_alignment = run_bytes & (0 - run_bytes);
    static constexpr uint32_t group_runs = run_alignment < 32    ? 32
                                           : run_alignment < 128 ? 128 / run_alignment
                                                                 : 1;
    struct alignas(run_alignment < 16 ? run_alignment : 16) run {
        state at[rows];
    };

    static SEGOPS_IMPL_DEVICE uint32_t offset_of(uint32_t element) {
        return element * uint32_t{sizeof(state)} + element / (group_runs * rows) * 16;
    }
    template <class Value>
    SEGOPS_IMPL_DEVICE Value &at(uint32_t offset) {
        return *reinterpret_cast<Value *>(states + offset);
    }

    unsigned char states[32 * run_bytes + 32 / group_runs * 16];
    /* Where segments end, in the form that the walk finds handy. All zero between tiles. */
    alignas(16) uint16_t marks[length];

    /* A ring of results that wait to be stored. */
    static constexpr uint32_t queue_length = queued_results(sizeof(state));
    state totals[queue_length];
    uint32_t lengths[queue_length];
};

template <class Op>
struct reducer {
    const typename Op::args &args;
    tile<Op> &memory;
    edge<Op> &record;
    chunk mine;
    uint32_t position;        /* the next element */
    uint32_t segment;         /* the open segment */
    uint32_t segment_begin;   /* its first element in the chunk */
    uint32_t stored;          /* the first segment whose result has not gone out */
    typename Op::state carry; /* in lane 0: its total up to `position` */
    uint32_t broken;
};

/* Takes `count` full tiles, at most 32, that lie within the open segment. Joining by tile, then by
 * lane, then by call keeps every serial chain short. */
template <class Op>
SEGOPS_IMPL_DEVICE void absorb_tiles(reducer<Op> &r, uint32_t count) {
    constexpr uint32_t rows = tile<Op>::rows;
    int64_t element = r.mine.first_element + r.position + this_lane();
    r.position += count * tile<Op>::length;
    if (!Op::fetches)
        return;
    typename Op::state total = Op::identity();
    SEGOPS_IMPL_ROLLED
    for (; count > 0; --count, element += tile<Op>::length) {
        typename Op::state values[rows];
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            values[row] = Op::fetch(r.args, element + int64_t{row} * 32);
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 1; row < rows; ++row)
            values[0] = Op::join(values[0], values[row]);
        total = Op::join(total, values[0]);
    }
    r.carry = Op::join(r.carry, warp_total<Op>(total));
}

/* Fetches the next `length` elements into shared memory. */
template <class Op>
SEGOPS_IMPL_DEVICE void fetch_tile(reducer<Op> &r, uint32_t length) {
    typedef typename Op::state state;
    constexpr uint32_t rows = tile<Op>::rows;
    if (!Op::fetches)
        return;
    const int64_t element = r.mine.first_element + r.position + this_lane();
    state values[rows];
    if (length == tile<Op>::length) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            values[row] = Op::fetch(r.args, element + int64_t{row} * 32);
    } else {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            values[row] = within(row, length) ? Op::fetch(r.args, element + int64_t{row} * 32)
                                              : Op::identity();
    }
    const uint32_t offset = tile<Op>::offset_of(this_lane());
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row)
        r.memory.template at<state>(offset + tile<Op>::offset_of(row * 32)) = values[row];
}

/* Bit j of `ends` says that a segment ends just before element j of the lane's run. Leaves that
 * segment's total in the element's place, and the total of the last, open one in the carry. The
 * warp must have synchronised since fetch_tile, and must again before it reads a total. */
template <class Op>
SEGOPS_IMPL_DEVICE void scan_tile(reducer<Op> &r, uint32_t ends) {
    typedef typename Op::state state;
    typedef typename tile<Op>::run run;
    if (!Op::fetches)
        return;
    const uint32_t lane = this_lane();
    run &place = r.memory.template at<run>(tile<Op>::offset_of(lane * tile<Op>::rows));
    run values = place;
    state open = Op::identity();
    SEGOPS_IMPL_UNROLL
    for (uint32_t j = 0; j < tile<Op>::rows; ++j) {
        const state value = values.at[j];
        values.at[j] = open;
        open = (ends >> j) & 1 ? value : Op::join(open, value);
    }
    if (ends != 0)
        place = values;

    /* The first segment that a lane ends began in the lanes below it, or before the tile. */
    if (lane == 0 && ends == 0)
        open = Op::join(r.carry, open);
    const state rotated = shuffle(warp_scan<Op>(open, ballot(ends != 0)), lane - 1);
    if (ends != 0) {
        state &first = place.at[lowest_bit(ends)];
        first = Op::join(lane == 0 ? r.carry : rotated, first);
    }
    r.carry = rotated;
}

/* The total of the segment that ends just before this element of the scanned tile. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state total_before(reducer<Op> &r, uint32_t element) {
    if (!Op::fetches)
        return Op::identity();
    return r.memory.template at<typename Op::state>(tile<Op>::offset_of(element));
}

/* Where a segment's result waits. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t queue_place(const reducer<Op> &r, uint32_t segment) {
    return (static_cast<uint32_t>(r.mine.first_segment) + segment) % tile<Op>::queue_length;
}

/* Stores the waiting results of the segments before `end`. The chunk's first segment may have
 * begun earlier, so it goes to the edge record instead. */
template <class Op>
SEGOPS_IMPL_DEVICE void store_results(reducer<Op> &r, uint32_t end) {
    __syncwarp();
    for (uint32_t s = r.stored + this_lane(); s < end; s += 32) {
        const uint32_t length = r.memory.lengths[queue_place(r, s)];
        const typename Op::state total = r.memory.totals[queue_place(r, s)];
        if (s == 0)
            r.record.head = {length, total};
        else
            Op::store(r.args, {r.mine.first_segment + s, length}, total);
    }
    r.stored = end;
    __syncwarp();
}

/* Closes the next `count` segments, at most 32, with a result from each of the first lanes.
 *
 * Results wait until the queue is full, because even a trickle of small writes makes the memory
 * turn round so often that reads lose a tenth of their speed. They then go out in whole sectors. */
template <class Op>
SEGOPS_IMPL_DEVICE void close_segments(reducer<Op> &r, uint32_t count, uint32_t length,
                                       typename Op::state total) {
    constexpr uint32_t room = tile<Op>::queue_length;
    if (r.segment + count - r.stored > room)
        store_results(r, r.segment - (room > 32 ? queue_place(r, r.segment) % 8 : 0));
    if (this_lane() < count) {
        r.memory.lengths[queue_place(r, r.segment + this_lane())] = length;
        r.memory.totals[queue_place(r, r.segment + this_lane())] = total;
    }
    r.segment += count;
}

/* Stores all that wait, then closes `count` empty segments, which need no queue. */
template <class Op> SEGOPS_IMPL_DEVICE void close_empty_segments(reducer<Op> &r, uint32_t count) {
    store_results(r, r.segment);
    const uint32_t skew = queue_place(r, r.segment) % 32; /* keeps the rows aligned */
    for (uint32_t j = this_lane(); j < count + skew; j += 32)
        if (j >= skew)
            Op::store(r.args, {r.mine.first_segment + (r.segment + j - skew), 0}, Op::identity());
    r.segment += count;
    r.stored = r.segment;
}

/* After the last tile: closes the segments that remain, of which all but the first are empty, and
 * completes the edge record. */
template <class Op>
SEGOPS_IMPL_DEVICE void finish_chunk(reducer<Op> &r) {
    const uint32_t length = r.position - r.segment_begin;
    const bool ends_here = r.segment < r.mine.segments;
    if (this_lane() == 0) {
        r.record.segment = r.mine.segments > 0 ? r.mine.first_segment : -1;
        r.record.tail = ends_here ? piece<Op>::none() : piece<Op>{length, r.carry};
    }
    close_segments(r, ends_here, length, r.carry);
    close_empty_segments(r, r.mine.segments - r.segment);
}

} // namespace segops_impl

#endif
