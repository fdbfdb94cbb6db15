/* One warp's reduction of its chunk, a tile at a time. The layouts' walks say where segments end;
 * the steps here do the arithmetic. Positions and segments are counted from the chunk's first. */
#ifndef SEGOPS_IMPL_TILE_CUH
#define SEGOPS_IMPL_TILE_CUH

#include "edges.cuh"
#include "partition.cuh"

#include <type_traits>

namespace segops_impl {

/* A warp's shared memory, with one state for each element of a tile. It is written striped, as
 * elements are loaded, and scanned in runs of `rows` consecutive states for each lane. */
template <class Op>
struct alignas(16) tile {
    typedef typename Op::state state;
    static constexpr uint32_t rows = tile_rows(sizeof(state));
    static constexpr uint32_t length = 32 * rows;
    static constexpr uint32_t direct_rows = result_rows(sizeof(state));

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
    /* Where segments end: two bytes an element for ids, one for offsets. Zero between tiles. */
    static constexpr uint32_t mark_count = Op::by_ids ? length : length / 2;
    alignas(16) uint16_t marks[mark_count];
    uint16_t begins[Op::by_ids && Op::measures ? length : 2];

    /* Results that wait to be stored, in the rest of the warp's share. */
    typedef typename std::conditional<Op::measures, uint32_t, bool>::type queued_length;
    static constexpr uint32_t queue_length = (warp_shared_bytes(sizeof(state), Op::by_ids) -
                                              sizeof states - sizeof marks - sizeof begins) /
                                             (sizeof(state) + sizeof(queued_length));
    state totals[queue_length];
    queued_length lengths[queue_length];
};

template <class Op>
struct reducer {
    const typename Op::args &args;
    tile<Op> &memory;
    edge<Op> &record;
    chunk mine;
    typename Op::state carry;   /* in lane 0: the open segment's total up to `position` */
    uint32_t position = 0;      /* the next element */
    uint32_t segment = 0;       /* the open segment */
    uint32_t segment_begin = 0; /* its first element in the chunk */
    uint32_t queued = 0;        /* results that wait: those of the segments just before it */
    uint32_t broken = 0;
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

/* What the walks give for each segment that they close. */
template <class Op>
struct result {
    uint32_t length;
    typename Op::state total;
};

/* The chunk's first segment may have begun earlier, so it goes to the edge record instead. */
template <class Op>
SEGOPS_IMPL_DEVICE void store_result(reducer<Op> &r, uint32_t segment, result<Op> of) {
    if (segment != 0)
        Op::store(r.args, {r.mine.first_segment + segment, of.length}, of.total);
    else
        r.record.head = {of.length, of.total};
}

template <class Op>
SEGOPS_IMPL_DEVICE void store_queue(reducer<Op> &r) {
    __syncwarp();
    SEGOPS_IMPL_ROLLED
    for (uint32_t j = this_lane(); j < r.queued; j += 32)
        store_result(r, r.segment - r.queued + j, {r.memory.lengths[j], r.memory.totals[j]});
    r.queued = 0;
    __syncwarp();
}

/* Closes the next `count` segments, calling result_of(j) once for each.
 *
 * A few results wait in the queue, because even a trickle of small writes makes the memory turn
 * round so often that reads lose a tenth of their speed. Many go straight out, in whole sectors. */
template <class Op, class Results>
SEGOPS_IMPL_DEVICE void close_segments(reducer<Op> &r, uint32_t count, Results result_of) {
    if (r.queued + count > tile<Op>::queue_length)
        store_queue(r);
    if (count <= tile<Op>::queue_length) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t j = this_lane(); j < count; j += 32) {
            const result<Op> of = result_of(j);
            r.memory.lengths[r.queued + j] = of.length;
            r.memory.totals[r.queued + j] = of.total;
        }
        r.queued += count;
    } else {
        constexpr uint32_t rows = tile<Op>::direct_rows;
        const uint32_t skew = (static_cast<uint32_t>(r.mine.first_segment) + r.segment) % 8;
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < count + skew; first += 32 * rows) {
            const uint32_t j = first + this_lane() - skew;
            result<Op> of[rows];
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row)
                of[row] = j + row * 32 < count ? result_of(j + row * 32) : result<Op>();
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row)
                if (j + row * 32 < count)
                    store_result(r, r.segment + j + row * 32, of[row]);
        }
    }
    r.segment += count;
}

/* Stores the queue, then closes `count` empty segments. The chunk's first is not among them. */
template <class Op>
SEGOPS_IMPL_DEVICE void close_empty_segments(reducer<Op> &r, uint32_t count) {
    store_queue(r);
    const uint32_t skew = (static_cast<uint32_t>(r.mine.first_segment) + r.segment) % 32;
    SEGOPS_IMPL_ROLLED
    for (uint32_t j = this_lane(); j < count + skew; j += 32)
        if (j >= skew)
            Op::store(r.args, {r.mine.first_segment + (r.segment + j - skew), 0}, Op::identity());
    r.segment += count;
}

/* After the last tile: closes the segments that remain, of which all but the first are empty, and
 * completes the edge record. */
template <class Op>
SEGOPS_IMPL_DEVICE void finish_chunk(reducer<Op> &r) {
    const uint32_t length = r.position - r.segment_begin;
    const bool ends_here = r.segment < r.mine.segments;
    store_queue(r);
    if (this_lane() == 0) {
        r.record.segment = r.mine.segments > 0 ? r.mine.first_segment : -1;
        r.record.tail = ends_here ? piece<Op>::none() : piece<Op>{length, r.carry};
        if (ends_here)
            store_result(r, r.segment, {length, r.carry});
    }
    r.segment += ends_here;
    close_empty_segments(r, r.mine.segments - r.segment);
}

} // namespace segops_impl

#endif
