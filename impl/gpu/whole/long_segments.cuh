/* Segments that are too long for a warp.
 *
 * One is cut into equal pieces, and a block finds the total of each. The block that came across the
 * segment may take them all. Or it queues them in the workspace, and a later launch shares them
 * out. The cuts and the order of joins are the same either way. */
#ifndef SEGOPS_IMPL_GPU_WHOLE_LONG_SEGMENTS_CUH
#define SEGOPS_IMPL_GPU_WHOLE_LONG_SEGMENTS_CUH

#include "../base/block.cuh"
#include "../base/grid_sync.cuh"
#include "teams.cuh"

namespace segops_impl {

struct piece_plan {
    int64_t longest_uncut;
    uint32_t length_log2, most;
    uint32_t capacity; /* of the queue */

    SEGOPS_IMPL_DEVICE uint32_t count(int64_t length) const {
        return length <= longest_uncut
                   ? 1
                   : static_cast<uint32_t>(segops_impl_min(length >> length_log2, most));
    }
};

/* A long segment from one strip on. The queue has a copy for each piece of each strip. */
struct alignas(16) long_job {
    int64_t place, begin, length; /* a length of 0 is no job */
    uint32_t strip, first_slot;
};

/* It follows the workspace's header. Each slot has a job, a count and a strip's totals. */
struct piece_queue {
    workspace *work;
    uint32_t capacity;

    static constexpr size_t slot_bytes = sizeof(long_job) + sizeof(uint32_t);

    SEGOPS_IMPL_DEVICE long_job *jobs() const { return reinterpret_cast<long_job *>(work + 1); }
    /* At a job's first slot: its pieces that are done. */
    SEGOPS_IMPL_DEVICE uint32_t *arrivals() const {
        return reinterpret_cast<uint32_t *>(jobs() + capacity);
    }
    SEGOPS_IMPL_DEVICE void *totals() const { return arrivals() + capacity; }
    SEGOPS_IMPL_DEVICE uint32_t length() const {
        return work->queued < capacity ? static_cast<uint32_t>(work->queued) : capacity;
    }

    /* The whole warp calls this, each lane for so many `pieces` of its job, or none. Only broken
     * segments can fill the queue. */
    SEGOPS_IMPL_DEVICE void add(long_job mine, uint32_t pieces) const {
        const uint32_t through = warp_prefix(pieces);
        const unsigned long long first =
            shuffle(this_lane() == 31 ? atomicAdd(&work->queued, 0ULL + through) : 0, 31) +
            (through - pieces);
        mine.first_slot = first < capacity ? static_cast<uint32_t>(first) : capacity;
        if (pieces > capacity - mine.first_slot) {
            report_broken(work);
            mine.length = 0;
        } else if (pieces > 0) {
            arrivals()[mine.first_slot] = 0;
        }
        SEGOPS_IMPL_ROLLED
        for (uint32_t waiting = ballot(pieces > 0); waiting != 0; waiting &= waiting - 1) {
            const long_job job = shuffle(mine, lowest_bit(waiting));
            const uint32_t end =
                least(job.first_slot + shuffle(pieces, lowest_bit(waiting)), capacity);
            SEGOPS_IMPL_ROLLED
            for (uint32_t slot = job.first_slot + this_lane(); slot < end; slot += 32)
                jobs()[slot] = job;
        }
    }

    /* Each block starts on the slot of its own number, and then whoever is free takes the next. One
     * draw for each of the `count` slots wraps the tickets to zero. */
    SEGOPS_IMPL_DEVICE uint32_t draw(uint32_t count) const {
        const uint32_t slot =
            count > gridDim.x ? gridDim.x + atomicInc(&work->tickets, count - 1) : count;
        if (slot < count)
            prefetch(jobs() + slot);
        return slot;
    }

    /* Every block of the last launch calls this, if there were pieces. */
    SEGOPS_IMPL_DEVICE void leave() const {
        __syncthreads();
        if (threadIdx.x == 0 && arrives_last(&work->arrivals, gridDim.x))
            work->queued = 0;
    }
};

/* Where a block's warps meet. */
template <class Lane>
struct alignas(16) block_board {
    static constexpr size_t stride = Lane::wide ? 32 : 1;
    typename Lane::states of_warps[block_warps * stride];
};

/* The whole block calls this. Every worker gets the join of all. */
template <class Lane, class States>
SEGOPS_IMPL_DEVICE States join_block(const Lane &me, States total, block_board<Lane> &board) {
    return join_warps<States>(me.join_team(total, me.worker, me.workers()), me.worker == 0,
                              board.of_warps + me.lane_in_worker(), block_board<Lane>::stride);
}

/* A block's part in one strip of a long segment: the pieces [first, end). The whole block calls
 * each of these functions.
 *
 * To join the pieces' totals, each worker of the block takes a run of neighbours, in order, as its
 * `share`. Then the workers join their shares. */
template <class Lane>
struct long_segment {
    typedef typename Lane::states states;
    const Lane &me;
    const long_job &job;
    piece_queue queue;
    uint32_t pieces, first, end;

    SEGOPS_IMPL_DEVICE bool is_shared() const { return end - first < pieces; }
    SEGOPS_IMPL_DEVICE int64_t segment() const {
        return segops_impl_segment_at(&me.seg, job.place);
    }

    /* Piece p, from the row that lies `skipped` into it. */
    SEGOPS_IMPL_DEVICE row_walk walk(uint32_t p, uint32_t skipped) const {
        const int64_t each =
            pieces > 1 ? divide_up(job.length, int64_t{32} * pieces) * 32 : job.length;
        const int64_t length = segops_impl_min(job.length - each * p, each);
        return {segment(),
                job.begin,
                job.begin + each * p + skipped,
                static_cast<int32_t>(length - skipped),
                me.block_workers(),
                job.length};
    }

    SEGOPS_IMPL_DEVICE states &record(uint32_t p) const {
        return static_cast<states *>(
            queue.totals())[(job.first_slot + p) * me.lanes() + me.lane_in_worker()];
    }

    SEGOPS_IMPL_DEVICE uint32_t share_length() const {
        return Lane::wide ? (pieces - 1) / me.block_workers() + 1
                          : (pieces - 1) / block_threads + 1;
    }

    /* Joins the total of piece p to the workers' shares, or records it for other blocks. */
    SEGOPS_IMPL_DEVICE void add_total(uint32_t p, const states &total, states &share) const {
        const uint32_t worker = me.worker_in_block();
        if (pieces == 1)
            share = total;
        else if (is_shared() && worker == 0)
            record(p) = total;
        else if (!is_shared() && p - worker * share_length() < share_length())
            share = states::join(share, total);
    }

    /* The same, and finds that total, if the join commutes. */
    template <uint32_t rows>
    SEGOPS_IMPL_DEVICE void add_piece(uint32_t p, states &share, block_board<Lane> &board) const {
        me.prefetch_index(walk(p, 0));
        add_total(
            p, join_block(me, me.template total<rows, true>(walk(p, me.worker_in_block())), board),
            share);
    }

    /* Whether the other blocks have recorded all their pieces. It is so for exactly one. */
    SEGOPS_IMPL_DEVICE bool arrives_last() const {
        __syncwarp();
        return __syncthreads_or(threadIdx.x == 0 && segops_impl::arrives_last(
                                                        queue.arrivals() + job.first_slot, pieces));
    }

    /* The worker's share of the first `count` recorded totals. Nothing overlaps this step, so
     * several load at once. */
    SEGOPS_IMPL_DEVICE states recorded_share(uint32_t count) const {
        constexpr uint32_t depth = sizeof(states) > 16 ? 1 : Lane::wide ? 4 : 2;
        const uint32_t own = me.worker_in_block() * share_length();
        count = least(count, own + share_length());
        states share = states::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t p = own; p < count; p += depth) {
            states values[depth];
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < depth; ++k)
                values[k] = record(least(p + k, count - 1));
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < depth; ++k)
                if (p + k < count)
                    share = states::join(share, values[k]);
        }
        return share;
    }

    SEGOPS_IMPL_DEVICE states join_shares(const states &share, block_board<Lane> &board) const {
        return pieces > 1 ? join_block(me, share, board) : share;
    }
};

} // namespace segops_impl

#endif
