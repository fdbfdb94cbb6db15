/* A block's segmented scan of one tile, with a run of consecutive elements in each thread. A flag
 * marks each element that begins a segment. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_BLOCK_SCAN_CUH
#define SEGOPS_IMPL_GPU_REWRITE_BLOCK_SCAN_CUH

#include "../base/launch.cuh"
#include "../base/warp_tile.cuh"

namespace segops_impl {

/* A thread's run of a tile. */
constexpr uint32_t scan_rows(size_t entry_bytes) {
    return entry_bytes <= 4 ? 16 : entry_bytes <= 8 ? 8 : 4;
}

template <class Op>
struct scan_tile_memory {
    struct of_entries {
        typedef typename Op::entries state;
        static SEGOPS_IMPL_DEVICE state identity() { return Op::filler(); }
    };
    static constexpr uint32_t rows = scan_rows(sizeof(typename Op::entries));
    static constexpr uint32_t slice = 32 * rows, length = slice * block_warps;
    static constexpr uint32_t marked_tiles = block_threads / block_warps - 1;

    scan_memory<of_entries, rows> values[block_warps];
    alignas(16) unsigned char flag_bytes[block_warps][slice];
    uint32_t marks[block_threads];
    struct {
        typename Op::state open;
        uint32_t first_flag, last_flag; /* in the tile; `length` if there is none */
    } of_warps[block_warps];
    typename Op::state closed[block_threads]; /* the segment that a thread's first flag ends */
    uint32_t nearest[2];
};

/* What the block's exchange tells a thread. */
template <class Op>
struct tile_summary {
    typename Op::state before;      /* the open segment's total up to the thread's run */
    uint32_t first_flag, last_flag; /* of the tile */
    uint32_t closer;                /* the next thread that has a flag */
};

/* The whole block calls this. `open` is the total of the thread's run from its last flag on, and
 * `carry` that of the open segment, before the tile and then after it. */
template <class Op>
SEGOPS_IMPL_DEVICE tile_summary<Op> exchange_runs(typename Op::state open, uint32_t flags,
                                                  typename Op::state &carry,
                                                  scan_tile_memory<Op> &memory) {
    typedef typename Op::state state;
    constexpr uint32_t none = scan_tile_memory<Op>::length, rows = scan_tile_memory<Op>::rows;
    const uint32_t lane = this_lane(), warp = this_warp();
    const uint32_t flagged = ballot(flags != 0);
    open = warp_scan<Op>(open, flagged);
    const uint32_t first = shuffle(threadIdx.x * rows + lowest_bit(flags), lowest_bit(flagged));
    const uint32_t last = shuffle(threadIdx.x * rows + highest_bit(flags), highest_bit(flagged));
    if (lane == 31)
        memory.of_warps[warp] = {open, flagged != 0 ? first : none, flagged != 0 ? last : none};
    __syncthreads();

    /* Lane 0 stands for the tiles before, and lane 1 + w for warp w. */
    const auto other = memory.of_warps[(lane - 1) % block_warps];
    const bool counts = lane - 1 < block_warps;
    const uint32_t warps = ballot(counts && other.first_flag != none);
    const state through =
        warp_scan<Op>(lane == 0 ? carry : other.open, warps | all_lanes << (block_warps + 1));
    const state before_warp = shuffle(through, warp), below = shuffle(open, lane - 1);
    carry = shuffle(through, block_warps);

    const uint32_t later = flagged >> lane >> 1;
    const uint32_t in_later_warp =
        shuffle(other.first_flag, lowest_bit(warps >> warp >> 2) + warp + 2);
    return {
        lane == 0                        ? before_warp
        : (flagged & lanes_below()) != 0 ? below
                                         : Op::join(before_warp, below),
        shuffle(other.first_flag, lowest_bit(warps)), shuffle(other.last_flag, highest_bit(warps)),
        later != 0 ? threadIdx.x + 1 + lowest_bit(later) : in_later_warp / rows % block_threads};
}

/* The whole block calls one of these two. Each turns the thread's run of inputs into outputs, which
 * are right for all that the tile and the carry decide. */
template <class Op, class Run>
SEGOPS_IMPL_DEVICE tile_summary<Op> rewrite_running(Run &place, uint32_t flags,
                                                    typename Op::state &carry,
                                                    scan_tile_memory<Op> &memory) {
    typedef typename Op::state state;
    constexpr uint32_t rows = scan_tile_memory<Op>::rows;
    Run run = place;
    const uint32_t last_flag = highest_bit(flags | 1);
    const state open = total_of_rows<Op, rows>(
        [&](uint32_t j) { return Op::lift(j >= last_flag ? run.at[j] : Op::filler()); });
    const tile_summary<Op> tile = exchange_runs<Op>(open, flags, carry, memory);
    state total = tile.before;
    SEGOPS_IMPL_UNROLL
    for (uint32_t j = 0; j < rows; ++j) {
        const state own = Op::lift(run.at[j]);
        total = (flags >> j) & 1 ? Op::identity() : total;
        run.at[j] = Op::value(run.at[j], total);
        total = Op::join(total, own);
    }
    __syncthreads();
    place = run;
    return tile;
}

template <class Op, class Run>
SEGOPS_IMPL_DEVICE tile_summary<Op> rewrite_shares(Run &place, uint32_t flags,
                                                   typename Op::state &carry,
                                                   scan_tile_memory<Op> &memory) {
    typedef typename Op::state state;
    constexpr uint32_t rows = scan_tile_memory<Op>::rows;
    Run run = place;
    state through[rows], head = Op::identity();
    SEGOPS_IMPL_UNROLL
    for (uint32_t j = 0; j < rows; ++j) {
        const state own = Op::lift(run.at[j]);
        through[j] =
            j == 0 ? own : Op::join((flags >> j) & 1 ? Op::identity() : through[j - (j > 0)], own);
        head = flags << (31 - j) == 0 ? through[j] : head;
    }
    const tile_summary<Op> tile = exchange_runs<Op>(through[rows - 1], flags, carry, memory);
    head = Op::join(tile.before, head);
    memory.closed[threadIdx.x] = head;
    __syncthreads();
    run = place;
    state total = memory.closed[tile.closer];
    const uint32_t later_flags = flags & (flags - 1);
    SEGOPS_IMPL_UNROLL
    for (uint32_t j = rows - 1; j < rows; --j) {
        if ((flags >> j >> 1) & 1)
            total = (later_flags >> j >> 1) & 1 ? through[j] : head;
        run.at[j] = Op::value(run.at[j], total);
    }
    place = run;
    return tile;
}

} // namespace segops_impl

#endif
