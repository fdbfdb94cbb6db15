/* The whole-segment route. Every segment has one owner, which knows it before it touches an element:
 * a team within a warp, or for a long one, a block. So the route takes any scope, rows, gathers and
 * orders, and a segment's order of joins can follow from its length alone.
 *
 * Warps go round the scope's places in batches, and run the short segments at once. The long ones
 * wait in a list for the block, or in the queue for a later launch. No block waits for another.
 *
 * A Verb is a reduction, a scan or a map. It has
 *   op, lane            its hooks, and its strip_lane
 *   shape, resident     its whole_shape, and its blocks on a multiprocessor
 *   queue_stages      how many times it goes through the queue
 *   board               the shared memory of take_long
 *   take_short(lane, team_seat)              which the whole warp calls
 *   take_long(long_segment, stage, board)    which the whole block calls */
#ifndef SEGOPS_IMPL_GPU_WHOLE_WHOLE_CUH
#define SEGOPS_IMPL_GPU_WHOLE_WHOLE_CUH

#include "plan.cuh"

namespace segops_impl {

struct job_list {
    uint32_t length, weight;
    uint32_t next_slot; /* of the queue */
    long_job jobs[block_warps * warp_jobs];
};

template <class Verb>
struct whole_memory {
    job_list list;
    union {
        whole_segment tables[block_warps][32];
        typename Verb::board board;
    };
};

/* The whole warp calls this, to list or queue the job of each lane that `has` one. Returns how many
 * it listed. */
SEGOPS_IMPL_DEVICE uint32_t set_aside(long_job job, bool has, bool wide, const whole_plan &plan,
                                      job_list &list, workspace *work) {
    bool queues = false;
    has &= job.begin >= plan.round.begin && job.begin < plan.round.end;
    if (has) {
        const auto own = static_cast<uint32_t>(job.length >> plan.weight_log2);
        const uint32_t weight = atomicAdd(&list.weight, own) + own;
        has = weight <= plan.whole_weight;
        if (!has) { /* overlapping segments could take n times too long */
            atomicAdd(&list.weight, 0 - own);
            report_broken(work);
        }
        queues = has && job.length >= plan.least_queued &&
                 (job.length > plan.pieces.longest_uncut || weight > plan.budget);
    }
    if (has && !queues)
        list.jobs[atomicAdd(&list.length, 1U)] = job;
    if (ballot(queues) != 0) {
        SEGOPS_IMPL_ROLLED
        do
            piece_queue{work, plan.pieces.capacity}.add(job,
                                                        queues ? plan.pieces.count(job.length) : 0);
        while (wide && (job.strip += plan.across) < plan.strips.count);
    }
    return count_bits(ballot(has && !queues));
}

/* The whole warp calls this, for its batches from the one with the lane's `place` on. Returns whether
 * it stopped early, for want of room in the list. */
template <class Verb>
SEGOPS_IMPL_DEVICE bool take_batches(const segops_impl_layout &seg,
                                     const typename Verb::op::args &args, const whole_plan &plan,
                                     uint32_t &place, uint32_t first_strip, whole_memory<Verb> &memory,
                                     workspace *work) {
    typedef typename Verb::op op;
    typedef typename Verb::lane lane;
    const team_limits limits = lane::wide ? plan.teams : team_limits(Verb::shape.teams);
    /* Segments for a single lane can stay with the one that found them. */
    constexpr bool keeps_ones = lane::is_plain && Verb::shape.has_teams;
    const bool is_range = plan.range.stride != 0;
    uint32_t places = plan.places;
    if (segops_impl_has(&seg, segops_impl_live))
        places = static_cast<uint32_t>(
            segops_impl_clamp(segops_impl_places(&seg) - plan.first_place, 0, places));
    const auto load = [&] {
        return is_range && place < places ? plan.range.load(place) : offset_range::entries{};
    };
    /* With one column, the next batch's offsets load during this one. Rows have no registers for it. */
    offset_range::entries ahead = lane::wide ? offset_range::entries{} : load();
    uint32_t listed = 0;
    SEGOPS_IMPL_ROLLED
    while (ballot(place < places) != 0) {
        const sighting seen =
            !is_range
                ? look_in_scope<op>(seg, args, place < places, plan.first_place + place,
                                    plan.lane_step == 1 && !segops_impl_has(&seg, segops_impl_listed),
                                    work)
                : look_in_range<op>(seg, args, lane::wide ? load() : ahead, place, work);
        const whole_segment mine = {seen.segment, seg.first + plan.first_place + place, seen.begin,
                                    seen.length};
        const int32_t length = seen.brief >= plan.shortest ? seen.brief : -1;
        place += plan.place_step;
        if (!lane::wide)
            ahead = load();
#if T_PF
        /* With no elements to wait for, the next batch's offsets are not enough in flight. */
        if (ballot(length > 0) == 0 && this_lane() == 0 && is_range &&
            place + T_PF * plan.place_step < places)
            plan.range.prefetch_at(place + T_PF * plan.place_step);
#endif

        team_table table = {memory.tables[threadIdx.x / 32], 0, 0, 0};
        if (Verb::shape.visits && ballot(length > (keeps_ones ? limits.for_one : -1)) != 0) {
            if (ballot(length > limits.for_all) != 0)
                listed += set_aside({mine.place, mine.begin, mine.length, first_strip, 0},
                                    length > limits.for_all, lane::wide, plan, memory.list, work);
            table.sort(limits, mine, length, !keeps_ones);
        }
        int64_t strip = first_strip;
        SEGOPS_IMPL_ROLLED
        do {
            const lane me = lane::of(seg, args, plan.strips, strip);
            if constexpr (Verb::shape.has_teams) {
                const bool is_own = length >= 0 && (length <= limits.for_one || !Verb::shape.visits);
                if (keeps_ones && ballot(is_own) != 0)
                    Verb::take_short(me, {mine, 0, 1, is_own});
                table.run(me, limits.few_log2,
                          [&](const team_seat &seat) { Verb::take_short(me, seat); });
            } else if (table.count > 0) {
                Verb::take_short(me, table);
            }
        } while (lane::wide && table.count > 0 && (strip += plan.across) < plan.strips.count);
        if (listed > plan.most_listed)
            return true;
    }
    return false;
}

/* The whole block calls this, for its list or else its slots of the queue. Both go through the same
 * instructions, so no result can depend on which it was. */
template <class Verb>
SEGOPS_IMPL_DEVICE void take_jobs(const segops_impl_layout &seg, const typename Verb::op::args &args,
                                  const whole_plan &plan, whole_memory<Verb> &memory,
                                  workspace *work) {
    typedef typename Verb::lane lane;
    const piece_queue queue = {work, plan.pieces.capacity};
    const bool queued = plan.stage > 0;
    const uint32_t count = queued ? queue.length() : memory.list.length;
    SEGOPS_IMPL_ROLLED
    for (uint32_t slot = queued ? blockIdx.x : 0; slot < count;) {
        const long_job &job = queued ? queue.jobs()[slot] : memory.list.jobs[slot];
        if (queued && threadIdx.x == 0)
            memory.list.next_slot = queue.draw(count);
        const uint32_t pieces = plan.pieces.count(job.length);
        const uint32_t first = queued ? slot - job.first_slot : 0;
        int64_t strip = job.strip;
        SEGOPS_IMPL_ROLLED
        while (job.length > 0) {
            const lane me = lane::of(seg, args, plan.strips, strip);
            Verb::take_long({me, job, queue, pieces, first, queued ? first + 1 : pieces},
                            plan.stage, memory.board);
            if (!lane::wide || queued || (strip += plan.across) >= plan.strips.count)
                break;
        }
        ++slot;
        if (queued) {
            __syncthreads();
            slot = memory.list.next_slot;
            __syncthreads();
        }
    }
    if (plan.stage == Verb::queue_stages && count > 0)
        queue.leave();
}

template <class Verb>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(Verb::resident))
    whole_kernel(segops_impl_layout seg, typename Verb::op::args args, whole_plan plan,
                 workspace *work) {
    auto &memory = *reinterpret_cast<whole_memory<Verb> *>(shared_memory);
    /* Neighbouring batches go to different blocks, so that a cluster of long segments is shared out. */
    const uint32_t number = threadIdx.x / 32 * gridDim.x + blockIdx.x;
    const uint32_t across = Verb::lane::wide ? plan.across : 1;
    uint32_t place = number < plan.warps && this_lane() < plan.batch
                         ? number / across * plan.warp_step + this_lane() * plan.lane_step
                         : plan.places;
    if (threadIdx.x == 0)
        memory.list.length = memory.list.weight = 0;
    __syncthreads();
    await_stream();
    for (;;) {
        const bool has_more = __syncthreads_or(
            plan.stage == 0 && take_batches<Verb>(seg, args, plan, place, number % across, memory, work));
        if constexpr (Verb::shape.visits)
            take_jobs<Verb>(seg, args, plan, memory, work);
        if (!has_more)
            return;
        __syncthreads();
        if (threadIdx.x == 0)
            memory.list.length = 0;
        __syncthreads();
    }
}

template <class Op>
constexpr bool narrows(const segops_impl_layout &seg) {
    return Op::has_condition || (seg.modifiers & segops_impl_narrowed) != 0;
}

/* Needs ordered segments, and a place. */
template <class Verb>
segops_status launch_whole(segops_context *ctx, segops_impl_layout seg,
                           typename Verb::op::args args, int64_t longest) {
    typedef typename Verb::op op;
    constexpr size_t bytes = sizeof(whole_memory<Verb>);
    static_assert(bytes <= size_t{48} << 10, "a block may have 48 KiB without asking");
    constexpr whole_shape shape = Verb::shape;
    const int64_t full = segops_impl_min(full_grid(ctx, Verb::resident, bytes), seg.max_blocks);
    whole_plan plan = {};
    bool aligns = true, may_leave = false;
    if constexpr (Verb::lane::pack > 1)
        aligns = aligns_packs<op>(args);
    if constexpr (shape.stores)
        may_leave =
            !op::is_built_in && (op::has_condition || segops_impl_has(&seg, segops_impl_masked));
    plan.strips = plan_strips(seg.width, Verb::lane::pack, aligns);
    plan.teams = Verb::lane::wide ? plan_row_teams(plan.strips.workers) : shape.teams;
    if (!shape.has_teams)
        plan.teams.for_one = plan.teams.for_few = plan.teams.for_all;
    const int64_t blocks = plan_batches(plan, seg, shape, full, narrows<op>(seg), may_leave);
    plan_pieces(plan, seg, shape, full, blocks, longest);

    const int64_t pieces = (seg.n * plan.strips.count >> plan.pieces.length_log2) + 1;
    const uint32_t stages = plan.least_queued == INT64_MAX ? 1 : 1 + Verb::queue_stages;
    workspace *const work = workspace_of(ctx);
    const auto launch_round = [&] {
        for (plan.stage = 0; plan.stage < stages; ++plan.stage) {
            const int64_t grid = plan.stage == 0 ? blocks : segops_impl_min(pieces, full);
            const segops_status status =
                launch_early(ctx, whole_kernel<Verb>, {grid}, bytes, seg, args, plan, work);
            if (status != SEGOPS_OK && plan.stage > 0) /* or the next call would take the pieces */
                (void)checked(
                    ctx, cudaMemsetAsync(&work->queued, 0, sizeof work->queued, ctx->impl.stream));
            SEGOPS_IMPL_TRY(status);
        }
        return SEGOPS_OK;
    };
    const int64_t rows = plan.round.end;
    for (; plan.first_place < seg.count; plan.first_place += most_launch_places) {
        plan.places =
            static_cast<uint32_t>(segops_impl_min(seg.count - plan.first_place, most_launch_places));
        for (int64_t first = 0; first == 0 || first < seg.n; first += rows) {
            plan.round = {first, first + rows};
            plan.shortest = first > 0 ? plan.teams.for_all + 1 : !shape.stores;
            SEGOPS_IMPL_TRY(launch_round());
        }
    }
    return SEGOPS_OK;
}

/* Launches the first of a verb's kernels that is built, and allows for the call's cells. */
template <template <class, cell_kind> class Verb, class Op, bool plain, bool indirect, bool rows>
segops_status take_whole([[maybe_unused]] segops_context *ctx,
                         [[maybe_unused]] const segops_impl_layout &seg,
                         [[maybe_unused]] const typename Op::args &args,
                         [[maybe_unused]] int64_t longest) {
    if constexpr (plain)
        if (!segops_impl_has_cells(&seg))
            return launch_whole<Verb<Op, cell_kind::plain>>(ctx, seg, args, longest);
    if constexpr (indirect)
        if (seg.width == 1)
            return launch_whole<Verb<Op, cell_kind::indirect>>(ctx, seg, args, longest);
    if constexpr (rows)
        return launch_whole<Verb<Op, cell_kind::rows>>(ctx, seg, args, longest);
    else
        return SEGOPS_ERROR_NOT_BUILT;
}

/* The layouts and modifiers that need each kind of kernel. */
constexpr int needs_rows = segops_impl_with_rows | segops_impl_with_axis;
constexpr int needs_indirect = segops_impl_with_gather | segops_impl_with_permute;

} // namespace segops_impl

#endif
