/* What a warp holds while it reduces its chunk. Positions and segments are counted from the
 * chunk's first. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_TILE_MEMORY_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_TILE_MEMORY_CUH

#include "../../split/carries.cuh"
#include "../../split/merge_path.cuh"
#include "staging.cuh"

namespace segops_impl {

/* A warp's shared memory. What its tile leaves holds results back, to store them together. More
 * would take from the L1 cache, which needs room for every load in flight. */
constexpr uint32_t warp_shared_bytes = 5632;

/* A warp's shared memory. The queue's totals grow up from one end and their segments' ends down
 * from the other. The tile lies between, and once the lanes hold their runs the queue may grow over
 * it. */
template <class Op>
struct tile {
    typedef typename Op::state state;
    static constexpr uint32_t rows = staging<Op>::rows, length = 32 * rows;
    static constexpr bool keeps_ends = Op::by_ids || Op::measures;

    static constexpr uint32_t flag_bytes = Op::by_ids ? 16 : length;
    static constexpr uint32_t bytes = warp_shared_bytes - flag_bytes;
    static constexpr uint32_t total_bytes = Op::fetches ? sizeof(state) : 0;
    static constexpr uint32_t entry_bytes = total_bytes + (keeps_ends ? 4 : 0);
    static constexpr uint32_t capacity = (bytes - 4) / entry_bytes; /* less begin(0) */
    /* Whether any tile's totals fit at once; how many fit beside a tile, less begin(0) and its
     * alignment; and how many may wait while the next one loads. */
    static constexpr bool fits_all = capacity >= length + least(length / 8, 32);
    static constexpr uint32_t beside = (bytes - 20 - sizeof(staging<Op>)) / entry_bytes;
    static constexpr uint32_t kept = least(beside, capacity - (fits_all ? length : rows));
    static constexpr uint32_t staged_at = (beside * total_bytes + 15) / 16 * 16;
    static_assert(sizeof(staging<Op>) + 20 <= bytes && capacity > rows);

    alignas(16) alignas(state) unsigned char memory[bytes];
    /* Where offsets end segments; zero between tiles. */
    alignas(16) unsigned char flags[flag_bytes];

    SEGOPS_IMPL_DEVICE state *totals() { return reinterpret_cast<state *>(memory); }
    /* Where the segment before queued total `rank` ends, and so where that one's begins. */
    SEGOPS_IMPL_DEVICE uint32_t &begin(uint32_t rank) {
        return *(reinterpret_cast<uint32_t *>(memory + bytes) - 1 - rank);
    }
    SEGOPS_IMPL_DEVICE staging<Op> &staged() {
        return *reinterpret_cast<staging<Op> *>(memory + staged_at);
    }
};

template <class Op>
struct reducer {
    const typename Op::args &args;
    tile<Op> &memory;
    edge<Op> &record;
    workspace *work;
    chunk mine;
    bool streams;             /* its inputs need not stay in the cache */
    typename Op::state carry; /* in lane 0: the open segment's total up to `position` */
    uint32_t position = 0;    /* the next element */
    uint32_t segment = 0;     /* the open segment */
    uint32_t stored = 0;      /* segments before this have been stored */
    uint32_t queued = 0;
};

template <class Op>
SEGOPS_IMPL_DEVICE void report_if(const reducer<Op> &r, bool broken) {
    if (broken)
        report_broken(r.work);
}

} // namespace segops_impl

#endif
