/* Joins the pieces of segments that cross from one chunk to the next.
 *
 * A stretch of chunks is summed up by an edge record, and 32 neighbouring records merge into
 * one. Each block merges its warps' records into the workspace, and the last block to finish
 * merges those. So nothing waits, and the order of joins does not depend on who is last. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_CARRIES_CUH
#define SEGOPS_IMPL_GPU_SPLIT_CARRIES_CUH

#include "../../core/element.h"
#include "../base/grid_sync.cuh"
#include "../base/launch.cuh"

namespace segops_impl {

/* Edges of states up to this size are first tried in one step. Larger ones would spill. */
constexpr size_t neighbour_state_bytes = 16;

/* For a scope with no list. */
SEGOPS_IMPL_DEVICE segops_impl_slot slot_of(int64_t segment, int64_t length) {
    return segops_impl_slot_of(segment, length, segment);
}

/* Part of a segment. It is itself a state, for warp_scan. */
template <class Op>
struct piece {
    typedef piece state;

    int64_t length;
    typename Op::state total;

    static SEGOPS_IMPL_DEVICE piece none() { return {0, Op::identity()}; }
    static SEGOPS_IMPL_DEVICE piece join(piece a, piece b) {
        return {a.length + b.length, Op::join(a.total, b.total)};
    }
};

template <class Op>
struct edge {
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
            Op::store(args, slot_of(mine.segment, whole.length), whole.total);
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

/* If each of the `count` records closes a segment, as they usually do, that segment lies within it
 * and the one before. Then this stores them all, and otherwise returns false. */
template <class Op>
SEGOPS_IMPL_DEVICE bool join_neighbours(const typename Op::args &args, const edge<Op> *records,
                                        uint32_t count) {
    constexpr uint32_t rows = 2;
    int64_t segments[rows] = {};
    piece<Op> heads[rows] = {}, tails[rows] = {};
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        const uint32_t own = least(row * block_threads + threadIdx.x, count - 1);
        segments[row] = records[own].segment;
        heads[row] = records[own].head;
        tails[row] = own > 0 ? records[own - 1].tail : piece<Op>::none();
    }
    if (__syncthreads_or(count > rows * block_threads || (segments[0] | segments[1]) < 0))
        return false;
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        const piece<Op> whole = piece<Op>::join(tails[row], heads[row]);
        if (row * block_threads + threadIdx.x < count)
            Op::store(args, slot_of(segments[row], whole.length), whole.total);
    }
    return true;
}

/* The whole block calls this, once its warps have written `of_warps`. `of_groups` is shared memory
 * for max_blocks / 32 more records. */
template <class Op>
SEGOPS_IMPL_DEVICE void join_edges(const typename Op::args &args, const edge<Op> *of_warps,
                                   edge<Op> *of_groups, workspace *work) {
    static_assert(max_blocks <= 32 * 32, "two rounds of merging must cover the grid");
    static_assert(workspace_alignment + sizeof(workspace) + sizeof(edge<Op>) * max_blocks <=
                      SEGOPS_WORKSPACE_BYTES,
                  "the records must fit the workspace");
    edge<Op> *const of_blocks = reinterpret_cast<edge<Op> *>(work + 1);
    const uint32_t warp = this_warp();
    const uint32_t blocks = gridDim.x;
    const uint32_t groups = (blocks + 31) / 32;

    __syncthreads();
    if (warp == 0)
        merge_edges<Op>(args, of_warps, block_warps, blocks > 1 ? of_blocks + blockIdx.x : nullptr);
    if (blocks == 1)
        return;
    __syncwarp();
    if (!__syncthreads_or(threadIdx.x == 0 && arrives_last(&work->arrivals, blocks)))
        return;

    if constexpr (Op::state_bytes <= neighbour_state_bytes)
        if (join_neighbours<Op>(args, of_blocks, blocks))
            return;
    for (uint32_t group = warp; group < groups; group += block_warps)
        merge_edges<Op>(args, of_blocks + size_t{group} * 32, least(blocks - group * 32, 32),
                        groups > 1 ? of_groups + group : nullptr);
    if (groups == 1)
        return;
    __syncthreads();
    if (warp == 0)
        merge_edges<Op>(args, of_groups, groups, nullptr);
}

} // namespace segops_impl

#endif
