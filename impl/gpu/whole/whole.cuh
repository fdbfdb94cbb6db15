/* The whole-segment route. Every segment has one owner, which knows it before it touches an
 * element: a team within a warp, or for a long one, a block. So the route takes any scope, rows,
 * gathers and orders, and a segment's order of joins can follow from its length alone.
 *
 * Warps go round the scope's places in batches, and run the short segments at once. The long ones
 * wait in a list for the block, or in the queue for a later launch. No block waits for another.
 *
 * A Verb is a reduction, a scan or a map. It has
 *   op, lane            its hooks, and its strip_lane
 *   shape, resident     its whole_shape, and its blocks on a multiprocessor
 *   queue_stages        how many times it goes through the queue
 *   aligns              whether the arrays let its packs move in one access
 *   board               the shared memory of take_long
 *   staging             a warp's shared memory that takes the shortest segments, or no_staging
 *   take_short          which the whole warp calls for each pass of teams, or else for each batch
 *   take_long           which the whole block calls */
#ifndef SEGOPS_IMPL_GPU_WHOLE_WHOLE_CUH
#define SEGOPS_IMPL_GPU_WHOLE_WHOLE_CUH

#include "plan.cuh"

namespace segops_impl {

struct no_staging {};

struct job_list {
    uint32_t length, weight;
    uint32_t next_slot; /* of the queue */
    long_job jobs[block_warps * warp_jobs];
};

template <class Verb>
struct whole_memory {
    job_list list;
    uint32_t places[block_threads]; /* where each lane stopped */
    outlook outlooks[block_warps];
    typename Verb::staging stagings[block_warps];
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
    if (any_lane(queues)) {
        SEGOPS_IMPL_ROLLED
        do
            piece_queue{work, plan.pieces.capacity}.add(job,
                                                        queues ? plan.pieces.count(job.length) : 0);
        while (wide && (job.strip += plan.across) < plan.strips.count);
    }
    return count_bits(ballot(has && !queues));
}

/* The whole warp calls this, for its batches. Returns whether it stopped early, for want of room in
 * the list, and then the next call `resumes`. */
template <class Verb>
SEGOPS_IMPL_DEVICE bool take_batches(const segops_impl_layout &seg,
                                     const typename Verb::op::args &args, const whole_plan &plan,
                                     bool resumes, whole_memory<Verb> &memory, workspace *work) {
    typedef typename Verb::op op;
    typedef typename Verb::lane lane;
    const team_limits limits =
        lane::wide || Verb::shape.staged_cells > 0 ? plan.teams : team_limits(Verb::shape.teams);
    /* Segments for a single lane can stay with the one that found them. */
    constexpr bool keeps_ones = lane::is_plain && Verb::shape.has_teams;
    /* If warps are left over, neighbouring batches go to different blocks. */
    const uint32_t warp = hidden(threadIdx.x) / 32;
    const uint32_t number =
        plan.spreads ? warp * gridDim.x + blockIdx.x : blockIdx.x * block_warps + warp;
    const uint32_t across = lane::wide ? plan.across : 1, first_strip = number % across;
    uint32_t place = number < plan.warps && this_lane() < plan.batch
                         ? number / across * plan.warp_step + this_lane() * plan.lane_step
                         : plan.places;
    if (resumes)
        place = memory.places[threadIdx.x];
    const bool is_range = plan.range.stride != 0;
    uint32_t places = plan.places;
    if (segops_impl_has(&seg, segops_impl_live))
        places = static_cast<uint32_t>(
            segops_impl_clamp(segops_impl_places(&seg) - plan.first_place, 0, places));
    const auto load = [&](uint32_t at) {
        return is_range && at < places ? plan.range.load(at) : offset_range::entries{};
    };
    /* The next batch's offsets load during this one, unless rows need the registers. */
    offset_range::entries ahead = lane::wide ? offset_range::entries{} : load(place);
    uint32_t listed = 0, turn = 0;
    SEGOPS_IMPL_ROLLED
    while (any_lane(place < places)) {
        outlook &coming = memory.outlooks[hidden(threadIdx.x) / 32];
        uint32_t here = place;
        bool consecutive = plan.lane_step == 1 && !segops_impl_has(&seg, segops_impl_listed);
        if (plan.looks_ahead && turn++ % outlook_batches == 0) {
            /* Hidden, or what follows from them would hold registers all through the loop. */
            const int64_t first = hidden(seg.first) + plan.first_place;
            const uint32_t step = hidden(plan.place_step);
            if (SEGOPS_IMPL_BUILDS(segops_impl_masked) &&
                segops_impl_has(&seg, segops_impl_masked) &&
                coming.sift(seg.mask + first, here, step, places, plan.batch)) {
                place += (outlook_batches - 1) * plan.place_step;
                turn = 0, consecutive = false;
                ahead = lane::wide ? ahead : load(here);
            } else if (SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids) &&
                       segops_impl_has_ids(&seg) &&
                       !coming.search(seg, first, place, step, places, plan.batch) &&
                       !Verb::shape.stores) {
                place += outlook_batches * plan.place_step;
                turn = 0;
                continue;
            }
        }
        sighting seen;
        if (is_range) {
            seen = look_in_range<op>(seg, args, lane::wide ? load(here) : ahead, here, work);
        } else {
            const bool is_found = SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids) &&
                                  plan.looks_ahead && consecutive && segops_impl_has_ids(&seg);
            const window all =
                is_found ? coming.elements[(turn - 1) % outlook_batches] : window{0, -1};
            if (!Verb::shape.stores && all.begin == all.end) {
                place += plan.place_step;
                continue;
            }
            if (all.is_short()) {
                const int64_t first =
                    hidden(seg.first) + hidden(plan.first_place) + shuffle(here, 0);
                seen = look_among<op>(seg, args, here < places, first, all, work);
            } else {
                seen = look_in_scope<op>(seg, args, here < places, plan.first_place + here,
                                         consecutive, work);
            }
        }
        const whole_segment mine = {seen.segment, seen.begin, seen.length, here};
        const int32_t length = seen.brief;
        place += plan.place_step;
        if (!lane::wide)
            ahead = load(place);

        team_table table = {memory.tables[threadIdx.x / 32], 0, 0, 0};
        if (Verb::shape.visits && any_lane(length > (keeps_ones ? limits.for_one : -1))) {
            if (any_lane(length > limits.for_all))
                listed += set_aside(
                    {plan.first_place + mine.place, mine.begin, mine.length, first_strip, 0},
                    length > limits.for_all, lane::wide, plan, memory.list, work);
            table.sort(limits, mine, length >= plan.shortest ? length : -1, !keeps_ones);
        }
        uint32_t staged = 0;
        if constexpr (Verb::shape.staged_cells > 0) {
            staged = plan.staged_width.value != 0 ? table.ones : 0;
            if (staged > 0)
                memory.stagings[hidden(threadIdx.x) / 32].take(seg, args, table, plan.staged_width);
        }
        int64_t strip = first_strip;
        SEGOPS_IMPL_ROLLED
        do {
            const lane me = lane::of(seg, args, plan.strips, strip);
            if constexpr (Verb::shape.has_teams) {
                const bool is_own =
                    length >= plan.shortest && (length <= limits.for_one || !Verb::shape.visits);
                if constexpr (keeps_ones)
                    Verb::take_short(me, {mine, 0, 1, is_own}, plan.first_place);
                table.run(me, limits.few_log2, staged, [&](const team_seat &seat) {
                    Verb::take_short(me, seat, plan.first_place);
                });
            } else if (table.count > 0) {
                Verb::take_short(me, table);
            }
        } while (lane::wide && table.count > 0 && (strip += plan.across) < plan.strips.count);
        if (listed > plan.most_listed)
            break;
    }
    memory.places[threadIdx.x] = place;
    return listed > plan.most_listed;
}

/* The whole block calls this, for its list or else its slots of the queue. Both go through the same
 * instructions, so no result can depend on which it was. */
template <class Verb>
SEGOPS_IMPL_DEVICE void take_jobs(const segops_impl_layout &seg,
                                  const typename Verb::op::args &args, const whole_plan &plan,
                                  whole_memory<Verb> &memory, workspace *work) {
    typedef typename Verb::lane lane;
    const piece_queue queue = {work, plan.pieces.capacity};
    const bool queued = plan.stage > 0;
    /* Read each time, to spare a register. */
    const auto count = [&] { return queued ? queue.length() : memory.list.length; };
    SEGOPS_IMPL_ROLLED
    for (uint32_t slot = queued ? blockIdx.x : 0; slot < count();) {
        const long_job &job = queued ? queue.jobs()[slot] : memory.list.jobs[slot];
        if (queued && threadIdx.x == 0)
            memory.list.next_slot = queue.draw(count());
        const uint32_t pieces = plan.pieces.count(job.length);
        const uint32_t first = queued ? slot - job.first_slot : 0;
        int64_t strip = job.strip;
        SEGOPS_IMPL_ROLLED
        while (job.length > 0) {
            const lane me = lane::of(seg, args, plan.strips, strip);
            Verb::take_long({me, job, queue, pieces, first, queued ? first + 1 : pieces},
                            plan.stage, memory.board);
            strip += plan.across;
            if (!lane::wide || queued || strip >= plan.strips.count)
                break;
        }
        ++slot;
        if (queued) {
            __syncthreads();
            slot = memory.list.next_slot;
            __syncthreads();
        }
    }
    if (plan.stage == Verb::queue_stages && count() > 0)
        queue.leave();
}

template <class Verb>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(Verb::resident))
    whole_kernel(segops_impl_layout seg, typename Verb::op::args args, whole_plan plan,
                 workspace *work) {
    auto &memory = *reinterpret_cast<whole_memory<Verb> *>(shared_memory);
    if (threadIdx.x == 0)
        memory.list.length = memory.list.weight = 0;
    __syncthreads();
    await_stream();
    for (bool resumes = false;; resumes = true) {
        const bool has_more = __syncthreads_or(
            plan.stage == 0 && take_batches<Verb>(seg, args, plan, resumes, memory, work));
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

} // namespace segops_impl

#endif
