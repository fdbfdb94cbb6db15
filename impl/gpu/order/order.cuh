/* top_k, sort and quantile on the GPU: one kernel, in up to two launches.
 *
 * In the first, each block takes a batch of places, and queues the long segments that it finds. In
 * the second, which is cooperative, blocks draw seats in those segments' crews. Seats are drawn in
 * order, so the first crew that is waiting always gets its blocks. The numbers were chosen on an
 * H100. */
#ifndef SEGOPS_IMPL_GPU_ORDER_ORDER_CUH
#define SEGOPS_IMPL_GPU_ORDER_ORDER_CUH

#include "../split/places.cuh"
#include "batch.cuh"

namespace segops_impl {

/* A segment goes into the tile whole up to this length, and half as much again as k. */
constexpr int64_t unselected_length = 160;

/* The longest that a warp selects from, in a batch that has work for several. */
constexpr int64_t warp_selection = 2048;

/* A selection is queued from the first of these lengths on, and may get a crew from the second. */
constexpr int64_t queued_selection = 4096, shared_selection = 16384;

/* A block of a large call gets about this many batches, and this many seats. */
constexpr int64_t block_batches = 3, select_seats = 2, sort_seats = 4;

/* The least work for a batch, in elements and outputs. */
constexpr int64_t least_batch = 512;

constexpr int64_t most_seats = 32768;

struct order_plan {
    /* Lane j of warp w in batch b looks at place (w batches + b) each + j, so that a cluster of
     * long segments is shared out. */
    int64_t batches;
    uint32_t warps, each;
    order_limits limits;
    int64_t longest_kept, longest_alone; /* in its batch, and for one block */
    int64_t share;                       /* the elements of a seat */
    uint32_t crew_blocks;                /* the second launch's */
    uint32_t seats, areas;               /* that the workspace holds */
    uint32_t stage;

    SEGOPS_IMPL_DEVICE uint32_t seats_for(int64_t length) const {
        return length <= longest_alone
                   ? 1
                   : static_cast<uint32_t>(segops_impl_min(divide_up(length, share), crew_blocks));
    }
};

/* `file` keeps the kernel local to a file, which may have its own SEGOPS_ONLY_WITH. */
template <auto file, class Word, bool is_selection>
struct order_op {
    typedef Word word;
    typedef ranking<Word> args;
    static constexpr bool selects = is_selection;
    static constexpr uint32_t resident = sizeof(Word) == 4 ? 4 : 2;

    static SEGOPS_IMPL_DEVICE bool wanted(const args &, int64_t) { return true; }
};

constexpr size_t area_offset = sizeof(workspace) + most_seats * piece_queue::slot_bytes;

/* The whole warp calls this, to queue each lane's segment if that `is_long`. A job's strip is its
 * area, which only broken segments can run out of. */
template <class Op>
SEGOPS_IMPL_DEVICE void queue_segments(sighting own, int64_t place, bool is_long,
                                       const order_plan &plan, workspace *work) {
    uint32_t seats = is_long ? plan.seats_for(own.length) : 0;
    const uint32_t area = Op::selects && seats > 1 ? atomicAdd(&work->areas, 1U) : 0;
    if (area >= plan.areas) {
        report_broken(work);
        seats = 0;
    }
    piece_queue{work, plan.seats}.add({place, own.begin, own.length, area, 0}, seats);
}

template <class Op>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(Op::resident))
    order_kernel(segops_impl_layout seg, typename Op::args call, order_plan plan, workspace *work) {
    typedef typename Op::word word;
    auto &memory = *reinterpret_cast<order_memory<word, Op::selects> *>(shared_memory);
    const piece_queue queue = {work, plan.seats};
    await_stream();
    const auto turns = [&] { return plan.stage == 0 ? plan.batches : int64_t{queue.length()}; };
    SEGOPS_IMPL_ROLLED
    for (int64_t turn = blockIdx.x; turn < turns(); turn = memory.turn) {
        crew team = {0, 1, nullptr, 0, nullptr};
        sighting own = {};
        bool has = false;
        if (plan.stage == 0) {
            const uint32_t warp = this_thread() / 32;
            const int64_t place = (warp * plan.batches + turn) * plan.each + this_lane();
            const bool has_place =
                warp < plan.warps && this_lane() < plan.each && place < segops_impl_places(&seg);
            own = look_in_scope<Op>(seg, call, has_place, place,
                                    !segops_impl_has(&seg, segops_impl_listed), work);
            has = own.length >= 0 && own.length <= plan.longest_kept;
            if (any_lane(own.length > plan.longest_kept))
                queue_segments<Op>(own, place, own.length > plan.longest_kept, plan, work);
        } else if (const long_job job = queue.jobs()[turn]; job.length > 0) {
            own = {segops_impl_segment_at(&seg, job.place), job.begin, job.length, 0};
            has = threadIdx.x == 0;
            team = {static_cast<uint32_t>(turn) - job.first_slot, plan.seats_for(job.length),
                    queue.arrivals() + job.first_slot, 0,
                    reinterpret_cast<char *>(work) + area_offset +
                        job.strip * sizeof(crew_area<word>)};
        }
        __syncthreads();
        if (threadIdx.x == 0)
            memory.team = team, memory.turn = turn + gridDim.x;
        order_batch<word, Op::selects>{seg, call, plan.limits, memory}.run(own, has);
        if (plan.stage > 0 && threadIdx.x == 0)
            memory.turn = queue.draw(queue.length());
        __syncthreads();
    }
    if (plan.stage > 0 && first_item() == 0)
        work->areas = 0;
    if (plan.stage > 0 && turns() > 0)
        queue.leave();
}

/* For a GPU that holds `full` blocks. No segment should be longer than `longest`. */
template <class Op>
order_plan plan_order(const segops_impl_layout &seg, const segops_impl_ranking &call, int64_t full,
                      int64_t longest) {
    typedef typename Op::word word;
    order_plan plan = {};
    const int64_t effort = seg.n / seg.m + call.k / 2 + 1; /* for a place */
    const int64_t places =
        segops_impl_clamp(segops_impl_max(seg.count / (block_batches * full), least_batch / effort),
                          1, batch_jobs<word>);
    plan.warps = static_cast<uint32_t>(segops_impl_min(places, block_warps));
    plan.each = static_cast<uint32_t>(divide_up(places, plan.warps));
    plan.batches = divide_up(seg.count, int64_t{plan.warps} * plan.each);
    plan.limits.whole =
        Op::selects ? segops_impl_min(unselected_length + call.k * 3 / 2, tile_items) : tile_items;
    plan.limits.for_warp = segops_impl_max(places >= 4 ? +warp_selection : 0, plan.limits.whole);

    /* A block counts in 32 bits, which overrides both a cap on blocks and segops_longest. */
    const int64_t fewest = (seg.n >> 31) + 1;
    plan.crew_blocks =
        static_cast<uint32_t>(segops_impl_min(segops_impl_max(seg.max_blocks, fewest), full));
    plan.areas =
        (SEGOPS_WORKSPACE_BYTES - workspace_alignment - area_offset) / sizeof(crew_area<word>);
    const int64_t finest =
        segops_impl_max(Op::selects ? +queued_selection : tile_items, 2 * seg.n / most_seats + 1);
    const int64_t mean = seg.n / seg.m,
                  crowded = segops_impl_max(shared_selection, seg.n / plan.areas + 1);
    /* Batches of one segment are shared out as well as seats are. */
    const int64_t kept = Op::selects && places == 1 && 2 * mean <= crowded ? crowded : finest;
    plan.share = segops_impl_clamp(seg.n / (full * (Op::selects ? +select_seats : +sort_seats)),
                                   finest, 1 << 30);
    if (!Op::selects)
        plan.share = divide_up(plan.share, tile_items) * tile_items;
    plan.longest_alone = Op::selects ? crowded : plan.share;
    plan.longest_kept = longest <= kept && fewest == 1 ? INT64_MAX : kept;
    /* A segment has at most two seats for each `finest` of its length. */
    plan.seats = static_cast<uint32_t>(2 * seg.n / finest + 1);
    return plan;
}

template <class Op>
segops_status launch_order(segops_context *ctx, segops_impl_layout seg, segops_impl_ranking call,
                           int64_t longest) {
    constexpr size_t bytes = sizeof(order_memory<typename Op::word, Op::selects>);
    static_assert(bytes <= size_t{48} << 10, "a block may have 48 KiB without asking");
    int64_t full = 0;
    SEGOPS_IMPL_TRY(count_resident<order_kernel<Op>>(ctx, block_threads, bytes, &full));
    order_plan plan = plan_order<Op>(seg, call, full, longest);
    const typename Op::args args = {call};
    workspace *const work = workspace_of(ctx);
    SEGOPS_IMPL_TRY(launch_early(ctx, order_kernel<Op>,
                                 {segops_impl_min(plan.batches, seg.max_blocks)}, bytes, seg, args,
                                 plan, work));
    if (plan.longest_kept == INT64_MAX)
        return SEGOPS_OK;
    plan.stage = 1;
    const segops_status status = launch_early(
        ctx, order_kernel<Op>, {segops_impl_min(plan.crew_blocks, plan.seats), block_threads, true},
        bytes, seg, args, plan, work);
    if (status != SEGOPS_OK)
        abandon_queue(ctx);
    return status;
}

/* Needs ordered segments, and a place. `bytes` are those of a scalar, and `wants` is the call's. */
template <auto file, size_t bytes, int wants>
segops_status cuda_rank(segops_context *ctx, const segops_impl_layout &seg,
                        const segops_impl_ranking &call, int64_t longest) {
    const auto launch_with = [&](auto word) {
        typedef decltype(word) Word;
        if constexpr (wants != segops_impl_wants_quantile)
            if (segops_impl_sorts(&call))
                return launch_order<order_op<file, Word, false>>(ctx, seg, call, longest);
        if constexpr (wants != segops_impl_wants_all)
            return launch_order<order_op<file, Word, true>>(ctx, seg, call, longest);
        else
            return SEGOPS_ERROR_NOT_BUILT;
    };
    if constexpr (bytes < 8)
        if (!segops_impl_has_wide_items(&seg, bytes))
            return launch_with(0U);
    return launch_with(0ULL);
}

} // namespace segops_impl

#endif
