/* One warp's reduction of its chunk, a tile at a time. The layouts' walks say where segments end.
 *
 * Each lane joins a run of neighbouring elements, and queues a total wherever a segment ends. One
 * scan across the lanes then completes the first total of each. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_TILE_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_TILE_CUH

#include "positions.cuh"
#include "results.cuh"

namespace segops_impl {

/* Joins elements to earlier ones, unless a segment `restarts` between them. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state extend(typename Op::state earlier, typename Op::state later,
                                             bool restarts = false) {
    if constexpr (Op::is_positional) { /* constant positions leave only the values to compare */
        const bool wins = restarts | (Op::join({earlier.value, 0}, {later.value, 1}).position == 1);
        return {wins ? later.value : earlier.value, wins ? later.position : earlier.position};
    } else {
        const typename Op::state both = Op::join(earlier, later);
        return restarts ? later : both;
    }
}

/* The total of value_at(j) for `count` of them from `first` on, in pairs. */
template <class Op, uint32_t first, uint32_t count, class ValueAt>
SEGOPS_IMPL_DEVICE typename Op::state total_of_run(const ValueAt &value_at) {
    if constexpr (count == 1)
        return value_at(first);
    else
        return extend<Op>(total_of_run<Op, first, count / 2>(value_at),
                          total_of_run<Op, first + count / 2, count - count / 2>(value_at));
}

template <class Op>
SEGOPS_IMPL_DEVICE void load_tile(reducer<Op> &r, uint32_t length) {
    r.memory.staged().load(r.args, r.mine.first_element + r.position, length, r.streams);
}

/* Takes `count` full tiles, at most 32, that lie within the open segment. */
template <class Op>
SEGOPS_IMPL_DEVICE void absorb_tiles(reducer<Op> &r, uint32_t count) {
    constexpr uint32_t rows = tile<Op>::rows;
    if constexpr (stages_inputs<Op>) {
        typename Op::state total = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (; count > 0; --count, r.position += tile<Op>::length) {
            load_tile(r, tile<Op>::length);
            __syncwarp();
            const auto value_at =
                r.memory.staged().take_run(r.args, r.mine.first_element + r.position);
            total = Op::join(total, total_of_run<Op, 0, rows>(value_at));
            __syncwarp();
        }
        r.carry = Op::join(r.carry, warp_total<Op>(total));
    } else {
        if constexpr (Op::fetches)
            r.carry = Op::join(
                r.carry, total_of_tiles<Op, rows>(
                             count, fetch_from<Op>(r.args, r.mine.first_element + r.position)));
        r.position += count * tile<Op>::length;
    }
    __syncwarp(); /* or a branch in a join makes the whole walk look divergent */
}

/* In one instruction, where the compiler would take two or three. */
SEGOPS_IMPL_DEVICE void add_if(bool wanted, uint32_t &to, uint32_t amount) {
#ifdef __CUDA_ARCH__
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
        : "+r"(to)
        : "r"(uint32_t{wanted}), "r"(amount));
#else
    to += wanted ? amount : 0;
#endif
}

/* The lanes that are `active` queue a total for each of their `ends`, from `rank` on. */
template <class Op, class ValueAt>
SEGOPS_IMPL_DEVICE void queue_totals(reducer<Op> &r, bool active, uint32_t ends, uint32_t rank,
                                     const ValueAt &value_at) {
    const uint32_t lane = this_lane();
    ends = active ? ends : 0;
    rank = active ? rank : 0;
    if constexpr (tile<Op>::keeps_ends) {
        uint32_t *next = &r.memory.begin(rank + 1);
        SEGOPS_IMPL_ROLLED
        for (uint32_t left = ends; left != 0; left &= left - 1)
            *next-- = r.position + lane * tile<Op>::rows + lowest_bit(left);
    }
    if constexpr (Op::fetches) {
        typename Op::state *const first = r.memory.totals() + rank;
        auto *const bytes = reinterpret_cast<unsigned char *>(shared_memory);
        auto next = static_cast<uint32_t>(reinterpret_cast<unsigned char *>(first) - bytes);
        typename Op::state open = Op::identity();
        if (active) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < tile<Op>::rows; ++j) {
                const bool restarts = (ends >> j & 1) != 0;
                if (restarts)
                    *reinterpret_cast<typename Op::state *>(bytes + next) = open;
                add_if(restarts, next, sizeof open);
                open = j == 0 ? value_at(j) : extend<Op>(open, value_at(j), restarts);
            }
        }
        /* The first segment that a lane ends began in the lanes below it, or before them all. */
        if (lane == 0 && ends == 0)
            open = Op::join(r.carry, open);
        const auto rotated = shuffle(warp_scan<Op>(open, ballot(ends != 0)), lane - 1);
        if (ends != 0)
            *first = Op::join(lane == 0 ? r.carry : rotated, *first);
        r.carry = rotated;
    }
}

/* Stores a tile in which every element begins a segment. Its totals would all crowd into the same
 * few banks of the queue, which must be empty. */
template <class Op>
SEGOPS_IMPL_DEVICE void store_singles(reducer<Op> &r) {
    constexpr uint32_t length = tile<Op>::length;
    const auto state_of = [&](uint32_t e) {
        return r.memory.staged().state_of(r.args, r.mine.first_element + r.position, e);
    };
    const result<Op> open = {Op::measures ? r.position - r.memory.begin(0) : 1,
                             shuffle(r.carry, 0)};
    r.carry = state_of(length - 1);
    store_next(r, length,
               [&](uint32_t j) { return j > 0 ? result<Op>{1, state_of(j - 1)} : open; });
    __syncwarp();
    if (tile<Op>::keeps_ends && this_lane() == 0)
        r.memory.begin(0) = r.position + length - 1;
}

/* Reduces the `length` elements that have been loaded, among which `closed` segments end. Bit j of
 * `ends` says that one ends just before element j of the lane's run. */
template <class Op, class Occupancy>
SEGOPS_IMPL_DEVICE void reduce_tile(reducer<Op> &r, uint32_t length, uint32_t ends, uint32_t closed,
                                    Occupancy occupancy_after) {
    constexpr uint32_t rows = tile<Op>::rows;
    const uint32_t lane = this_lane();
    r.segment += closed;
    if (r.position == 0 && (shuffle(ends, 0) & 1) != 0 && closed > 0) {
        ends &= lane == 0 ? ~1U : ~0U; /* that segment has nothing in this chunk to store */
        r.stored = 1;
        --closed;
    }
    /* An extra end after a short tile keeps whatever follows out of the open segment. */
    const bool is_short = length < tile<Op>::length;
    if (length - lane * rows < rows)
        ends |= 1U << (length - lane * rows);
    const uint32_t own = count_bits(ends), through = warp_prefix(own), count = shuffle(through, 31);
    const bool dense = closed == count - is_short;

    if (closed == tile<Op>::length && dense && r.queued == 0) {
        store_singles(r);
    } else {
        auto value_at = r.memory.staged().take_run(r.args, r.mine.first_element + r.position);
        __syncwarp();
        /* If the totals do not all fit the queue, the lanes take turns. */
        bool waits = true;
        SEGOPS_IMPL_ROLLED
        for (uint32_t done = 0;;) {
            const uint32_t limit = done + tile<Op>::capacity - r.queued;
            const bool more = !tile<Op>::fits_all && count > limit;
            const bool active = tile<Op>::fits_all || (waits && through <= limit);
            waits = through > limit;
            if constexpr (stages_inputs<Op> && !tile<Op>::fits_all)
                value_at.hide();
            queue_totals(r, active, ends, r.queued + (through - own - done), value_at);
            const uint32_t now = more ? shuffle(through, lowest_bit(ballot(waits)) - 1) : count;
            r.queued += now - done;
            done = now;
            if (is_short && !more) {
                __syncwarp();
                r.carry = queued_result(r, --r.queued).total;
            }
            /* After single elements, the next tile may well want an empty queue. */
            if (more || !dense || r.queued > tile<Op>::kept || closed + 1 >= length)
                store_queue(r, dense, more, occupancy_after);
            if (!more)
                break;
        }
    }
    __syncwarp();
    r.position += length;
}

} // namespace segops_impl

#endif
