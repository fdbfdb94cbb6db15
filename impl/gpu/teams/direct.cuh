/* The direct route, for calls whose longest segment the host knows to be short enough: from a
 * uniform length, a stride, segops_longest or just n. Every segment gets a team of one size, and
 * the kernel neither searches nor balances. So it has the least delay, and few registers.
 *
 * Beyond team.cuh, a Verb says what its largest teams are:
 *   block_log2   the threads of its largest block
 *   resident     its blocks on a multiprocessor, or 0 to let the compiler aim for many
 *   spread       the threads for each multiprocessor beyond which teams shrink, to fill their trips
 *   piece        what one block takes of a segment that is cut, or 0 if none can be
 *   uncut        the longest that is not */
#ifndef SEGOPS_IMPL_GPU_TEAMS_DIRECT_CUH
#define SEGOPS_IMPL_GPU_TEAMS_DIRECT_CUH

#include "team.cuh"

namespace segops_impl {

/* The most trips to memory that the longest segment may take. */
constexpr int64_t direct_trips = 8;

struct direct_plan {
    uint32_t blocks; /* 0 if the call is not of this kind */
    uint32_t team_log2, block_log2, pieces;
    uint32_t longest; /* for a team, or all ones if it cannot be exceeded or the team is a block */
    uint32_t trips;   /* of a typical segment */
    team_cells cells;
};

template <class Op>
SEGOPS_IMPL_DEVICE team_job job_at(const segops_impl_layout &seg, const typename Op::args &args,
                                   uint32_t place, workspace *work) {
    team_job job = {seg.first + place, 0, {0, 0}, 0, place < segops_impl_places(&seg)};
    if (!job.is_busy)
        return job;
    bool sound = true;
    if (seg.layout >= segops_impl_uniform) {
        job.origin = job.segment * seg.length;
        job.length = static_cast<uint32_t>(segops_impl_is_padded(&seg)
                                               ? segops_impl_padded_length(&seg, job.segment)
                                               : seg.length);
    } else {
        extent found = {};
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

/* If segops_longest was wrong, teams leave what is too long for them, and the block then looks
 * through their places for it. That keeps serial chains short enough to be accurate. */
template <class Verb>
__global__ void __launch_bounds__(1 << Verb::block_log2, Verb::resident)
    direct_kernel(segops_impl_layout seg, typename Verb::op::args args, direct_plan plan,
                  workspace *work) {
    const uint32_t teams = blockDim.x >> plan.team_log2, first = blockIdx.x * teams;
    uint32_t place = first + (threadIdx.x >> plan.team_log2);
    await_stream();
    SEGOPS_IMPL_ROLLED
    for (uint32_t pass = 0, unvisited = static_cast<uint32_t>(seg.n);; place = first + pass++) {
        team_job job = job_at<typename Verb::op>(seg, args, place, work);
        const bool is_long = job.is_busy & (job.length > plan.longest);
        job.is_busy &= is_long == (pass > 0);
        if (pass > 0 && is_long && !segops_impl_is_padded(&seg)) {
            if (job.length > unvisited) /* overlapping segments could take n times too long */
                return report_broken(work);
            unvisited -= job.length;
        }
        job.of.end = job.is_busy ? job.length : 0;
        job.team_log2 = pass > 0 ? plan.block_log2 : plan.team_log2;
        job.cells = plan.cells;
        job.work = work;
        if (Verb::piece > 0 && plan.pieces > 1) {
            const uint32_t each = (job.of.end / plan.pieces / 32 + 1) * 32;
            job.of = {least(each * blockIdx.y, job.of.end),
                      least(each * (blockIdx.y + 1), job.of.end)};
            job.pieces = plan.pieces;
        }
        Verb::take(args, job, reinterpret_cast<typename Verb::state *>(shared_memory));
        if (plan.longest == UINT32_MAX || (pass == 0 ? !__syncthreads_or(is_long) : pass == teams))
            return;
    }
}

/* A team is sized for twice the mean length, so segops_longest may be far above that. */
template <class Verb>
direct_plan plan_direct(const segops_context *ctx, const segops_impl_layout &seg, int64_t longest,
                        team_cells cells = {}) {
    constexpr unsigned others = segops_impl_headed | segops_impl_listed | segops_impl_indirect |
                                segops_impl_invariant | segops_impl_capped;
    if (segops_impl_has_ids(&seg) || segops_impl_has(&seg, others) || seg.width != cells.width ||
        seg.count > INT32_MAX / 2 || seg.length > INT32_MAX / 2)
        return {};
    const int64_t typical = segops_impl_min(longest, 2 * (seg.n / seg.m) + 1);
    const int64_t threads = Verb::spread * ctx->impl.multiprocessors;
    uint32_t log2 = cells.lanes_log2;
    const auto takes = [&](int64_t rows) { return rows << log2 >> cells.lanes_log2; };
    while (log2 < Verb::block_log2 &&
           takes(seg.count << (log2 + 1) <= threads ? Verb::usual_rows : Verb::rows) < typical)
        ++log2;

    const int64_t reach = direct_trips * takes(Verb::rows);
    int64_t pieces = 1;
    if constexpr (Verb::piece > 0)
        if (log2 == Verb::block_log2 && cells.width == 1 && typical > Verb::uncut)
            pieces = segops_impl_min(divide_up(typical, Verb::piece),
                                     segops_impl_max(Verb::most_pieces / seg.count, 1));
    if (longest > reach * pieces)
        return {};
    const uint32_t block_log2 = most(log2, whole_block);
    const bool may_exceed =
        log2 < block_log2 && (seg.layout >= segops_impl_uniform ? seg.length : seg.n) > reach;
    return {static_cast<uint32_t>(divide_up(seg.count << log2, int64_t{1} << block_log2)),
            log2,
            block_log2,
            static_cast<uint32_t>(pieces),
            may_exceed ? static_cast<uint32_t>(reach) : UINT32_MAX,
            static_cast<uint32_t>(divide_up(typical, takes(Verb::rows) * pieces)),
            cells};
}

template <class Verb>
segops_status launch_direct(segops_context *ctx, segops_impl_layout seg,
                            typename Verb::op::args args, direct_plan plan) {
    const size_t states = (size_t{1} << plan.block_log2) / 32 << plan.cells.lanes_log2;
    return launch_early(ctx, direct_kernel<Verb>,
                        {{plan.blocks, plan.pieces}, 1U << plan.block_log2},
                        states * sizeof(typename Verb::state), seg, args, plan, workspace_of(ctx));
}

/* The layouts that it takes. */
constexpr int needs_direct = segops_impl_with_offsets | segops_impl_with_uniform |
                             segops_impl_with_axis | segops_impl_with_padded;

} // namespace segops_impl

#endif
