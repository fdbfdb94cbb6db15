/* Joins the pieces of segments that cross from one chunk to the next.
 *
 * A stretch of chunks is summed up by an edge record, and 32 neighbouring records merge into
 * one. Warps merge into a block, and blocks up a tree in the workspace. The last block to reach
 * a node merges it, so nothing waits, and the order of joins does not depend on who that is. */
#ifndef SEGOPS_IMPL_EDGES_CUH
#define SEGOPS_IMPL_EDGES_CUH

#include "launch.cuh"
#include "reductions.h"
#include "warp.cuh"

namespace segops_impl {

/* Part of a segment. It is itself a state, for warp_scan. */
template <class Op> struct piece {
    typedef piece state;

    int64_t length;
    typename Op::state total;

    static SEGOPS_IMPL_DEVICE piece none() { return {0, Op::identity()}; }
    static SEGOPS_IMPL_DEVICE piece join(piece a, piece b) {
        return {a.length + b.length, Op::join(a.total, b.total)};
    }
};

template <class Op> struct edge {
    int64_t segment; /* the first segment that the stretch closes, or -1 if it closes none */
    piece<Op> head;  /* what the stretch holds of that segment */
    piece<Op> tail;  /* what it holds of the segment that is open at its end */
};

/* Merges `count` records into *merged, and stores the segments that this completes. With no
 * `merged`, the records cover the whole call, so the first segment is complete too. */
template <class Op>
SEGOPS_IMPL_DEVICE void merge_edges(const typename Op::args &args, const edge<Op> *records,
                                    uint32_t count, edge<Op> *merged) {
    const uint32_t lane = this_lane();
    edge<Op> mine = {-1, piece<Op>::none(), piece<Op>::none()};
    if (lane < count)
        mine = records[lane];
    const uint32_t closers = ballot(mine.segment >= 0);
    const uint32_t unused = count < 32 ? all_lanes << count : 0;
    const piece<Op> open = warp_scan<piece<Op>>(mine.tail, closers | unused);
    const piece<Op> before = shuffle(open, lane - 1);
    if (mine.segment >= 0) {
        const piece<Op> whole = lane > 0 ? piece<Op>::join(before, mine.head) : mine.head;
        if (merged != nullptr && (closers & lanes_below()) == 0) {
            merged->segment = mine.segment;
            merged->head = whole;
        } else {
            Op::store(args, {mine.segment, whole.length}, whole.total);
        }
    }
    if (merged != nullptr && lane == count - 1) {
        merged->tail = open;
        if (closers == 0) {
            merged->segment = -1;
            merged->head = piece<Op>::none();
        }
    }
}

/* Whether this warp is the last of `count` to arrive. If so, it sees what the others wrote before
 * they arrived, and the ticket has wrapped to zero for the next launch. */
SEGOPS_IMPL_DEVICE bool arrives_last(uint32_t *ticket, uint32_t count) {
    uint32_t earlier = 0;
    __syncwarp();
    if (this_lane() == 0) {
#ifdef __CUDA_ARCH__
        asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "l"(ticket), "r"(count - 1)
                     : "memory");
#else
        earlier = atomicInc(ticket, count - 1);
#endif
    }
    __syncwarp();
    return shuffle(earlier, 0) == count - 1;
}

/* One warp of each block calls this, with the records of the block's warps. */
template <class Op>
SEGOPS_IMPL_DEVICE void join_edges(const typename Op::args &args, const edge<Op> *records,
                                   workspace *work) {
    static_assert(workspace_alignment + sizeof(workspace) + sizeof(edge<Op>) * 2 * max_blocks <=
                      SEGOPS_WORKSPACE_BYTES,
                  "the tree of edge records must fit the workspace");
    edge<Op> *level = reinterpret_cast<edge<Op> *>(work + 1);
    uint32_t *tickets = work->tickets;
    uint32_t count = block_warps;
    uint32_t node = blockIdx.x;
    uint32_t nodes = gridDim.x;
    for (;;) {
        merge_edges<Op>(args, records, count, nodes > 1 ? level + node : nullptr);
        if (nodes == 1)
            return;
        node /= 32;
        count = least(32, nodes - node * 32);
        if (!arrives_last(tickets + node, count))
            return;
        records = level + size_t{node} * 32;
        level += nodes;
        nodes = (nodes + 31) / 32;
        tickets += nodes;
    }
}

} // namespace segops_impl

#endif
