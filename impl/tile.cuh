/* One warp's reduction of its chunk, a tile at a time. The layouts' walks say where segments end;
 * the steps here fetch and store. Positions and segments are counted from the chunk's first. */
#ifndef SEGOPS_IMPL_TILE_CUH
#define SEGOPS_IMPL_TILE_CUH

#include "edges.cuh"
#include "packs.cuh"
#include "partition.cuh"
#include "scan.cuh"

#include <type_traits>

namespace segops_impl {

/* A state larger than its input would cost more to pass through shared memory. So a tile passes
 * the inputs, in the memory of the states, and each lane fetches from its copies. */
template <class Op>
constexpr bool widens = runs_on_copies<Op> && !has_y<Op> && !has_w<Op> && Op::state_bytes > 4 &&
                        Op::state_bytes > scalar_bytes<Op>;

/* A warp's shared memory. */
template <class Op>
struct tile : scan_memory<Op, tile_rows(Op::state_bytes, widens<Op>)> {
    typedef typename Op::state state;
    typedef scan_memory<Op, tile_rows(sizeof(state), widens<Op>)> scanned;
    using scanned::length;
    static constexpr uint32_t direct_rows = result_rows(sizeof(state));

    /* Where segments end: two bytes an element for ids, one for offsets. Zero between tiles. */
    static constexpr uint32_t mark_count = Op::by_ids ? length : length / 2;
    alignas(16) uint16_t marks[mark_count];
    uint16_t begins[Op::by_ids && Op::measures ? length : 2];

    /* Results that wait to be stored, in the rest of the warp's share. */
    typedef typename std::conditional<Op::measures, uint32_t, bool>::type queued_length;
    static constexpr uint32_t queue_length = (warp_shared_bytes(Op::resident, widens<Op>) -
                                              sizeof(scanned) - sizeof marks - sizeof begins) /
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

/* A brief fetch of the elements from the lane's next on. */
template <class Op>
SEGOPS_IMPL_DEVICE auto fetch_from(const reducer<Op> &r) {
    const int64_t first = r.mine.first_element + r.position + this_lane();
    return [&args = r.args, first](int64_t k) {
        return Op::fetch(args, segops_impl_element(0, 0, first + k));
    };
}

/* Takes `count` full tiles, at most 32, that lie within the open segment. */
template <class Op>
SEGOPS_IMPL_DEVICE void absorb_tiles(reducer<Op> &r, uint32_t count) {
    if (Op::fetches)
        r.carry = Op::join(r.carry, total_of_tiles<Op, tile<Op>::rows>(count, fetch_from(r)));
    r.position += count * tile<Op>::length;
}

template <class Op>
struct inputs_of {
    typedef std::remove_const_t<std::remove_pointer_t<decltype(Op::args::x)>> state;
    static SEGOPS_IMPL_DEVICE state identity() { return {}; }
    static SEGOPS_IMPL_DEVICE auto &in(tile<Op> &memory) {
        return reinterpret_cast<scan_memory<inputs_of, tile<Op>::rows> &>(memory);
    }
};

/* The steps of scan_memory, which an Op that fetches nothing can skip. */
template <class Op>
SEGOPS_IMPL_DEVICE void fetch_tile(reducer<Op> &r, uint32_t length) {
    if constexpr (widens<Op>) {
        const auto *const x = r.args.x + (r.mine.first_element + r.position + this_lane());
        inputs_of<Op>::in(r.memory).fill(length, [x](uint32_t k) { return x[k]; });
        /* Such a scan is slow, so memory starts on the next tile meanwhile. */
        prefetch_lines<Op>(r.args, r.mine.first_element, r.position + length,
                           least(r.position + length + tile<Op>::length, r.mine.elements));
    } else if constexpr (Op::fetches) {
        r.memory.fill(length, fetch_from(r));
    }
}

template <class Op>
SEGOPS_IMPL_DEVICE void scan_tile(reducer<Op> &r, uint32_t length, uint32_t ends) {
    if constexpr (widens<Op>) {
        const auto inputs = inputs_of<Op>::in(r.memory).run_of_lane();
        __syncwarp();
        const uint32_t first = this_lane() * tile<Op>::rows;
        const auto fetch = [&](uint32_t j) {
            typename Op::args copies = r.args;
            copies.x = inputs.at;
            segops_impl_cell cell =
                segops_impl_element(0, 0, r.mine.first_element + (r.position + first + j));
            cell.in_x = j;
            return Op::fetch(copies, cell);
        };
        if (length == tile<Op>::length)
            r.memory.scan_from(ends, r.carry, fetch);
        else
            r.memory.scan_from(ends, r.carry, [&](uint32_t j) {
                return first + j < length ? fetch(j) : Op::identity();
            });
    } else if constexpr (Op::fetches) {
        r.memory.scan(ends, r.carry);
    }
}

template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state total_before(reducer<Op> &r, uint32_t element) {
    return Op::fetches ? r.memory.total_before(element) : Op::identity();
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
        Op::store(r.args, slot_of(r.mine.first_segment + segment, of.length), of.total);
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
            Op::store(r.args, slot_of(r.mine.first_segment + (r.segment + j - skew), 0),
                      Op::identity());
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
