/* A block's steps on a queued piece of a long segment, in one strip of columns. */
#ifndef SEGOPS_IMPL_GPU_COLUMNS_LONG_SEGMENTS_CUH
#define SEGOPS_IMPL_GPU_COLUMNS_LONG_SEGMENTS_CUH

#include "jobs.cuh"

namespace segops_impl {

/* The whole block calls this. Worker 0 of each warp gets the join of every worker of every warp. */
template <class Op>
SEGOPS_IMPL_DEVICE pack_states<Op> join_block(const strip_lane<Op> &me, pack_states<Op> total,
                                              row_memory<Op> &memory) {
    const uint32_t warp = this_warp();
    memory.pieces.totals[warp][this_lane()] = me.join_workers(total);
    __syncthreads();
    total = pack_states<Op>::identity();
    SEGOPS_IMPL_ROLLED
    for (uint32_t other = 0; other < block_warps; ++other)
        total = pack_states<Op>::join(total, memory.pieces.totals[other][this_lane()]);
    return total;
}

/* Of every `step`-th piece from `first` on. The call waits on this, so several load at once. */
template <class Op>
SEGOPS_IMPL_DEVICE pack_states<Op> total_of_pieces(const pack_states<Op> *of_pieces, uint32_t first,
                                                   uint32_t step, uint32_t count, uint32_t lanes) {
    typedef pack_states<Op> states;
    constexpr uint32_t depth = 2 * rows_in_flight<Op>;
    states total = states::identity();
    SEGOPS_IMPL_ROLLED
    for (; first < count; first += depth * step) {
        states values[depth];
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k)
            values[k] = first + k * step < count ? of_pieces[size_t{first + k * step} * lanes]
                                                 : states::identity();
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 1; k < depth; ++k)
            values[0] = states::join(values[0], values[k]);
        total = states::join(total, values[0]);
    }
    return total;
}

template <class Op>
struct row_piece {
    typedef pack_states<Op> states;
    strip_lane<Op> me;
    queued_piece *queue;
    states *records;             /* a strip's totals for each slot of the queue */
    uint32_t slot, leading_slot; /* its own, and that of its segment's first piece */
    uint32_t worker, workers;    /* of the block */
    int64_t first;
    int32_t length;

    static SEGOPS_IMPL_DEVICE row_piece of(const segops_impl_layout &seg,
                                           const typename Op::args &args, const row_plan &plan,
                                           uint32_t slot, workspace *work) {
        queued_piece *const queue = queue_of(work);
        const queued_piece &piece = queue[slot];
        const auto me = strip_lane<Op>::of(seg, args, plan.strips, piece.strip);
        const int64_t share = divide_up(piece.length, piece.count);
        const int64_t first = share * (slot - piece.first);
        return {me,
                queue,
                reinterpret_cast<states *>(queue + plan.spans.queue.capacity),
                slot,
                piece.first,
                this_warp() * plan.strips.workers + me.worker,
                block_warps * plan.strips.workers,
                piece.begin + first,
                static_cast<int32_t>(segops_impl_min(piece.length - first, share))};
    }

    SEGOPS_IMPL_DEVICE queued_piece &leader() const { return queue[leading_slot]; }
    SEGOPS_IMPL_DEVICE uint32_t number() const { return slot - leading_slot; }

    /* In the lane's columns. */
    SEGOPS_IMPL_DEVICE states *record_of(uint32_t any_slot) const {
        return records + (any_slot * me.plan.lanes.value + me.plan.lanes.remainder(this_lane()));
    }

    /* Or each trip would wait for memory twice. */
    SEGOPS_IMPL_DEVICE void prefetch_index() const {
        const int64_t at = int64_t{threadIdx.x} * 16;
        if (at < length && segops_impl_has(&me.seg, segops_impl_permuted))
            prefetch(static_cast<const char *>(me.seg.order) + (first + at) * me.seg.order_bytes);
        else if (at < length && segops_impl_has(&me.seg, segops_impl_gathered))
            prefetch(static_cast<const char *>(me.seg.gather) + (first + at) * me.seg.gather_bytes);
    }

    /* The whole block calls these, and they give what join_block does. */
    SEGOPS_IMPL_DEVICE states total(row_memory<Op> &memory) const {
        prefetch_index();
        return join_block(me,
                          me.template total<piece_rows<Op>>(
                              segops_impl_element(leader().segment, leader().begin, first + worker),
                              length - static_cast<int32_t>(worker), workers),
                          memory);
    }
    SEGOPS_IMPL_DEVICE states total_of_first(uint32_t pieces, row_memory<Op> &memory) const {
        return join_block(me,
                          total_of_pieces<Op>(record_of(leading_slot), worker, workers,
                                              me.columns > 0 ? pieces : 0, me.plan.lanes.value),
                          memory);
    }

    SEGOPS_IMPL_DEVICE void record(const states &total) const {
        if (worker == 0)
            *record_of(slot) = total;
    }
};

} // namespace segops_impl

#endif
