/* The spans of a scope's places, dealt out to the warps without regard to their lengths.
 *
 * A long segment would hold up its warp, so that warp only cuts it into pieces and queues them in
 * the workspace. A second launch gives each piece a block. The order of the queue varies from run
 * to run, but the cuts and the order of their joins do not. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_BATCH_BY_LIST_CUH
#define SEGOPS_IMPL_GPU_SPLIT_BATCH_BY_LIST_CUH

#include "batch_by_chunk.cuh"
#include "carries.cuh"

namespace segops_impl {

struct queued_piece {
    int64_t segment, place, begin, length; /* of the whole segment */
    uint32_t first, count;                 /* its pieces in the queue; none if it did not fit */
    uint32_t arrivals;                     /* in the first: pieces that are done */
    uint32_t strip;                        /* of columns */
};

/* The queue follows the workspace's header, and a state for each piece follows that. */
struct queue_plan {
    int64_t longest_kept;
    uint32_t piece_log2, capacity, most_pieces;
};

SEGOPS_IMPL_DEVICE queued_piece *queue_of(workspace *work) {
    return reinterpret_cast<queued_piece *>(work + 1);
}

SEGOPS_IMPL_DEVICE uint32_t queued_pieces(const queue_plan &plan, const workspace *work) {
    return work->queued < plan.capacity ? static_cast<uint32_t>(work->queued) : plan.capacity;
}

/* Every block of a second launch that found pieces ends with this. The last empties the queue. */
SEGOPS_IMPL_DEVICE void leave_queue(workspace *work) {
    __syncthreads();
    if (threadIdx.x == 0 && arrives_last(&work->arrivals, gridDim.x))
        work->queued = 0;
}

/* Of one segment, before rounding up to whole waves. Fewer would cost a sum its promised accuracy.
 * A scan takes the fewest that do not, because each of its pieces reads the totals of the others.
 */
constexpr int64_t most_segment_pieces = 1024, most_scan_pieces = 384;

/* Segments that do not overlap cannot fill it: they are fewer than n / longest_kept, and each has
 * at most one piece that is short. */
static inline queue_plan plan_queue(int64_t n, size_t state_bytes, int64_t kept, int64_t blocks,
                                    int64_t most_pieces, int64_t factor) {
    const size_t room = SEGOPS_WORKSPACE_BYTES - workspace_alignment - sizeof(workspace);
    const auto capacity =
        static_cast<uint32_t>(room / (sizeof(queued_piece) + state_bytes)) / 16 * 16;
    const int64_t longest = segops_impl_max(kept, divide_up((factor + 1) * n, factor * capacity));
    uint32_t piece_log2 = 0;
    while (int64_t{1} << piece_log2 < factor * longest)
        ++piece_log2;
    return {longest, piece_log2, capacity,
            static_cast<uint32_t>(divide_up(most_pieces, blocks) * blocks)};
}

/* Queues the spans that are long, and takes them out of the batch. */
SEGOPS_IMPL_DEVICE void defer_long_spans(span &mine, uint32_t strip, const queue_plan &plan,
                                         workspace *work) {
    const bool is_long = mine.length > plan.longest_kept;
    uint32_t waiting = ballot(is_long);
    if (waiting == 0)
        return;
    const auto count = static_cast<uint32_t>(
        is_long ? segops_impl_min(((mine.length - 1) >> plan.piece_log2) + 1, plan.most_pieces)
                : 0);
    const uint32_t through = warp_scan<wrapping_sum<uint32_t>>(count, 0);
    const unsigned long long queued =
        shuffle(this_lane() == 31 ? atomicAdd(&work->queued, 0ULL + through) : 0, 31) +
        (through - count);
    const uint32_t first = queued < plan.capacity ? static_cast<uint32_t>(queued) : plan.capacity;
    for (; waiting != 0; waiting &= waiting - 1) {
        const uint32_t lane = lowest_bit(waiting);
        queued_piece piece = shuffle(
            queued_piece{mine.segment, mine.place, mine.begin, mine.length, first, count, 0, strip},
            lane);
        const uint32_t end = least(piece.first + piece.count, plan.capacity);
        if (end - piece.first < piece.count) {
            report_broken(work);
            piece.count = 0;
        }
        SEGOPS_IMPL_ROLLED
        for (uint32_t slot = piece.first + this_lane(); slot < end; slot += 32)
            queue_of(work)[slot] = piece;
    }
    if (is_long)
        mine = span();
}

/* Deals the block's wanted places out evenly among its warps, and returns the thread's, or -1. The
 * whole block calls it. The tables are borrowed as plain memory. */
SEGOPS_IMPL_DEVICE int64_t deal_places(uint32_t place, bool wanted, span_table *tables) {
    const uint32_t warp = this_warp();
    const uint32_t mine = ballot(wanted);
    if (this_lane() == 0)
        tables[warp].filled[0].start = count_bits(mine);
    __syncthreads();
    uint32_t rank = count_bits(mine & lanes_below());
    uint32_t count = 0;
    SEGOPS_IMPL_UNROLL
    for (uint32_t other = 0; other < block_warps; ++other) {
        rank += other < warp ? tables[other].filled[0].start : 0;
        count += tables[other].filled[0].start;
    }
    if (wanted)
        tables[rank % block_warps].ends[rank / block_warps] = place;
    __syncthreads();
    return this_lane() * block_warps + warp < count ? int64_t{tables[warp].ends[this_lane()]} : -1;
}

/* Batch number `number`. If one batch for each warp is enough, neighbouring places go to different
 * warps, so that a cluster of long or selected segments is shared out. */
template <class Op>
SEGOPS_IMPL_DEVICE batch batch_of_places(const segops_impl_layout &seg,
                                         const typename Op::args &args, int64_t places,
                                         int64_t number, span_table *tables, workspace *work) {
    const uint32_t warps = gridDim.x * block_warps;
    const bool one_each = places <= int64_t{warps} * 32;
    int64_t place =
        one_each ? this_lane() * warps + (static_cast<uint32_t>(number) + this_lane()) % warps
                 : number * 32 + this_lane();
    int64_t s = place < places ? segops_impl_segment_at(&seg, place) : -1;
    const bool exists = s >= 0 && s < seg.m;
    const bool broken = place < places && !exists;
    bool wanted = exists && segops_impl_unmasked(&seg, s) && Op::wanted(args, s);
    if (one_each && (Op::has_condition || segops_impl_has(&seg, segops_impl_masked))) {
        place = deal_places(static_cast<uint32_t>(place), wanted, tables);
        wanted = place >= 0;
        s = wanted ? segops_impl_segment_at(&seg, place) : -1;
    }
    window run = {0, 0};
    if (segops_impl_has_ids(&seg))
        run = find_runs(seg, wanted, s);
    else if (wanted)
        run = {segops_impl_offset(&seg, s), segops_impl_offset(&seg, s + 1)};
    const bool sound = (run.begin >= 0) & (run.begin <= run.end) & (run.end <= seg.n);
    if (broken || (wanted && !sound))
        report_broken(work);
    if (!wanted || !sound)
        return batch();
    return {{s, seg.first + place, run.begin, run.end - run.begin, span_kind::whole}, 0};
}

/* The warp's share of a queued piece, in lane 0. */
SEGOPS_IMPL_DEVICE batch batch_of_piece(const queued_piece *queue, uint32_t slot) {
    const queued_piece &piece = queue[slot];
    const auto rows = static_cast<uint32_t>((piece.length - 1) / block_threads);
    const int64_t share = int64_t{rows / most(piece.count, 1) + 1} * 32;
    const int64_t earlier = share * ((slot - piece.first) * block_warps + this_warp());
    const bool takes = this_lane() == 0 && piece.count > 0;
    return {{piece.segment, piece.place, piece.begin + earlier,
             takes ? segops_impl_clamp(piece.length - earlier, 0, share) : 0, span_kind::piece},
            earlier};
}

} // namespace segops_impl

#endif
