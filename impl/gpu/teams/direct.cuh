/* The direct route, for calls whose longest segment the host knows to be short enough: from a
 * uniform length, a stride, segops_longest or just n. Every segment gets a team of one size, and
 * the kernel does not balance. So it has the least delay, and few registers.
 *
 * With rows it also searches sorted ids, and needs no bound on the lengths: what is too long for a
 * team goes to the queue of the whole-segment route.
 *
 * Beyond team.cuh, a Verb says what its largest teams are:
 *   has_rows     whether it reads a job's cells
 *   block_log2   the threads of its largest block
 *   resident     its blocks on a multiprocessor, or 0 to let the compiler aim for many
 *   spread       the threads for each multiprocessor beyond which teams shrink, to fill their trips
 *   lean_length  the mean length from which teams on one column take two trips, to fit one wave
 *   piece        what one block takes of a segment that is cut, or 0 if none can be
 *   uncut        the longest that is not */
#ifndef SEGOPS_IMPL_GPU_TEAMS_DIRECT_CUH
#define SEGOPS_IMPL_GPU_TEAMS_DIRECT_CUH

#include "../whole/launch.cuh"
#include "direct_plan.cuh"

namespace segops_impl {

/* Where teams leave the segments that are too long for them. */
struct direct_queue {
    piece_plan pieces;
    uint32_t strips; /* of the whole-segment route, or 0 if their own block takes them */

    /* The whole warp calls this. */
    SEGOPS_IMPL_DEVICE void add(const team_job &job, uint32_t place, bool has) const {
        SEGOPS_IMPL_ROLLED
        for (uint32_t strip = 0; strip < strips; ++strip)
            piece_queue{job.work, pieces.capacity}.add({place, job.origin, job.length, strip, 0},
                                                       has ? pieces.count(job.length) : 0);
    }
};

/* The whole warp calls this, if it `searches`. */
template <class Op, bool searches>
SEGOPS_IMPL_DEVICE team_job job_at(const segops_impl_layout &seg, const typename Op::args &args,
                                   uint32_t place, uint32_t team_log2, workspace *work) {
    team_job job = {seg.first + place, 0, {0, 0}, team_log2, place < segops_impl_places(&seg)};
    const bool by_ids = searches && segops_impl_has_ids(&seg);
    extent found = {};
    if (by_ids)
        found = find_team_run(seg, job.segment, team_log2);
    if (!job.is_busy)
        return job;
    bool sound = true;
    if (seg.layout >= segops_impl_uniform) {
        job.origin = job.segment * seg.length;
        job.length = static_cast<uint32_t>(segops_impl_is_padded(&seg)
                                               ? segops_impl_padded_length(&seg, job.segment)
                                               : seg.length);
    } else {
        if (!by_ids)
            with_offsets(seg, [&](auto offset) { found = {offset(place), offset(place + 1)}; });
        sound = (found.begin <= found.end) & (found.end <= static_cast<uint32_t>(seg.n));
        job.origin = found.begin;
        job.length = found.end - found.begin;
    }
    job.is_busy = segops_impl_unmasked(&seg, job.segment) && Op::wanted(args, job.segment);
    if (job.is_busy & !sound)
        report_broken(work);
    job.is_busy &= sound;
    return job;
}

/* What a block's teams have left for it, in shared memory. The whole block calls each function. */
struct alignas(16) leftovers {
    uint32_t marks[32]; /* a bit for the first thread of each such team */
    uint32_t taken[32]; /* elements so far, with a copy for each warp */

    /* Returns whether there are any. */
    SEGOPS_IMPL_DEVICE bool note(bool leaves) {
        if (!__syncthreads_or(leaves))
            return false;
        const uint32_t votes = ballot(leaves);
        if (this_lane() == 0)
            marks[threadIdx.x / 32] = votes, taken[threadIdx.x / 32] = 0;
        __syncthreads();
        return true;
    }

    /* The first marked thread from this one on, or blockDim.x. */
    SEGOPS_IMPL_DEVICE uint32_t next(uint32_t thread) const {
        while (thread < blockDim.x && marks[thread / 32] >> thread % 32 == 0)
            thread = (thread | 31) + 1;
        return thread < blockDim.x ? thread + lowest_bit(marks[thread / 32] >> thread % 32)
                                   : thread;
    }

    /* Returns the elements so far, with these. */
    SEGOPS_IMPL_DEVICE uint32_t take(uint32_t length) {
        return shuffle(this_lane() == 0 ? taken[threadIdx.x / 32] += length : 0, 0);
    }
};

/* Teams leave what is too long for them. Unless there is a queue, the block then takes each of
 * those in a pass of its own. That keeps serial chains short enough to be accurate. */
template <class Verb>
__global__ void __launch_bounds__(1 << Verb::block_log2, SEGOPS_IMPL_RESIDENT(Verb::resident))
    direct_kernel(segops_impl_layout seg, typename Verb::op::args args, direct_plan plan,
                  workspace *work, direct_queue queue) {
    constexpr bool has_rows = Verb::has_rows && SEGOPS_IMPL_BUILDS(needs_rows);
    constexpr bool searches = has_rows && SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids);
    auto &left = *reinterpret_cast<leftovers *>(shared_memory);
    await_stream();
    SEGOPS_IMPL_ROLLED
    for (uint32_t passed = 0;;) { /* later, 1 + the thread whose segment the block takes */
        const uint32_t thread = passed > 0 ? passed - 1 : threadIdx.x;
        const uint32_t place =
            (blockIdx.x << (plan.block_log2 - plan.team_log2)) + (thread >> plan.team_log2);
        team_job job = job_at<typename Verb::op, searches>(
            seg, args, place, passed > 0 ? plan.block_log2 : plan.team_log2, work);
        const bool is_long = job.is_busy & (job.length > plan.longest);
        job.is_busy &= is_long == (passed > 0);
        /* Overlapping segments could take n times too long. */
        if (passed > 0 && !segops_impl_is_padded(&seg) && left.take(job.length) > seg.n)
            return report_broken(work);
        job.of.end = job.is_busy ? job.length : 0;
        job.cells = plan.cells;
        job.work = work;
        if (Verb::piece > 0 && plan.pieces > 1) {
            const uint32_t each = (job.of.end / plan.pieces / 32 + 1) * 32;
            job.of = {least(each * blockIdx.y, job.of.end),
                      least(each * (blockIdx.y + 1), job.of.end)};
            job.pieces = plan.pieces;
        } else if (has_rows) {
            job.first_column = blockIdx.y << plan.cells.lanes_log2;
        }
        const bool queues = has_rows && queue.strips > 0, leaves = is_long && job.member() == 0;
        if (queues && blockIdx.y == 0 && any_lane(leaves))
            queue.add(job, place, leaves);
        Verb::take(args, job, reinterpret_cast<typename Verb::state *>(&left + 1));
        if (plan.longest == UINT32_MAX || queues || (passed == 0 && !left.note(leaves)))
            return;
        passed = left.next(passed) + 1;
        if (passed > blockDim.x)
            return;
    }
}

template <class Verb>
segops_status launch_direct(segops_context *ctx, segops_impl_layout seg,
                            typename Verb::op::args args, direct_plan plan,
                            direct_queue queue = {}) {
    const size_t states = (size_t{1} << plan.block_log2) / 32 << plan.cells.lanes_log2;
    return launch_early(ctx, direct_kernel<Verb>,
                        {{plan.blocks, plan.pieces * strips_of(plan.cells)}, 1U << plan.block_log2},
                        sizeof(leftovers) + states * sizeof(typename Verb::state), seg, args, plan,
                        workspace_of(ctx), queue);
}

/* The teams replace the first launch of the whole-segment route, whose verb is Whole. If its queue
 * might not hold what they leave, that route takes the entire call instead. */
template <class Verb, class Whole>
segops_status launch_direct_rows(segops_context *ctx, const segops_impl_layout &seg,
                                 const typename Verb::op::args &args, const direct_plan &plan) {
    if (!plan.queues)
        return launch_direct<Verb>(ctx, seg, args, plan);
    whole_call rest = plan_whole<Whole>(ctx, seg, args, seg.n);
    if (rest.plan.least_queued > plan.longest || rest.plan.round.end < seg.n) {
        ctx->impl.route = segops_impl_route_whole;
        return launch_whole<Whole>(ctx, seg, args, seg.n);
    }
    SEGOPS_IMPL_TRY(launch_direct<Verb>(
        ctx, seg, args, plan, {rest.plan.pieces, static_cast<uint32_t>(rest.plan.strips.count)}));
    rest.plan.stage = 1;
    return launch_stages<Whole>(ctx, seg, args, rest);
}

} // namespace segops_impl

#endif
