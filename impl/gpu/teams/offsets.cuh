/* Finds the segments of a small call's block from offsets or a uniform length. */
#ifndef SEGOPS_IMPL_GPU_TEAMS_OFFSETS_CUH
#define SEGOPS_IMPL_GPU_TEAMS_OFFSETS_CUH

#include "teams.cuh"

namespace segops_impl {

struct offset_team_plan : team_plan {
    uint32_t team_log2;
    uint32_t direct_length; /* the most that a team takes at once; 0 if teams are too few */
};

/* Returns false, having done nothing, if it declines the call. */
template <class Verb>
SEGOPS_IMPL_DEVICE bool
take_offsets_in_teams(const segops_impl_layout &seg, const typename Verb::op::args &args,
                      const offset_team_plan &plan, team_memory<Verb> &memory, workspace *work) {
    const auto places = static_cast<uint32_t>(segops_impl_places(&seg));
    const auto fits = [&](extent of, uint32_t longest) {
        return (of.end <= static_cast<uint32_t>(seg.n)) & (of.begin <= of.end) &
               (of.end - of.begin <= longest);
    };
    const uint32_t first = blockIdx.x * plan.each, own = first + (threadIdx.x >> plan.team_log2);
    extent mine = {};
    uint32_t sampled = 0;
    with_offsets(seg, [&](auto offset) {
        sampled = offset(threadIdx.x < 32 ? least(threadIdx.x * plan.sample_step, places) : 0);
        mine = {offset(least(own, places)), offset(least(own + 1, places))};
    });

    /* Most blocks have a team for each segment and none to defer, so they need not share their
     * bounds. That saves a tenth of the time, and the order of joins is the same. */
    if (plan.direct_length != 0) {
        const bool even = rises_evenly(sampled, plan.most_rise),
                   kept = fits(mine, plan.direct_length);
        if (!__syncthreads_or(!even || !kept)) {
            Verb::take(args, {seg.first + own, 0, mine, plan.team_log2, own < places},
                       memory.board);
            return true;
        }
    }

    const uint32_t count = least(plan.each, places - least(first, places));
    bool sound = true;
    with_offsets(seg, [&](auto offset) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t j = threadIdx.x; j < count; j += block_threads) {
            const extent of = {offset(first + j), offset(first + j + 1)};
            sound &= fits(of, plan.most_rise);
            memory.extents[j] = fits(of, plan.most_rise) ? of : extent{0, 0};
        }
    });
    clear_deferrals(memory);
    if (__syncthreads_or(!rises_evenly(sampled, plan.most_rise)))
        return false;
    if (!sound)
        report_broken(work);
    take_extents<Verb>(args, memory, seg.first + first, count, plan.team_log2);
    return true;
}

/* Teams grow until a typical segment takes one trip, or they fill the GPU. */
template <class Verb>
offset_team_plan plan_offset_teams(const segops_context *ctx, const segops_impl_layout &seg,
                                   int64_t full) {
    const team_sizes size = size_teams<Verb>(ctx, seg, full);
    if (size.blocks == 0)
        return {};
    const auto count = static_cast<uint32_t>(seg.count);
    offset_team_plan plan = {};
    while (plan.team_log2 < whole_block && Verb::usual_rows << plan.team_log2 < 2 * size.mean &&
           count << (plan.team_log2 + 1) <= size.blocks * block_threads)
        ++plan.team_log2;
    const uint32_t teams = block_threads >> plan.team_log2;
    plan.each = ((count - 1) / (teams * size.blocks) + 1) * teams;
    plan.blocks = plan.each <= team_batch ? (count - 1) / plan.each + 1 : 0;
    plan.sample_step = (count - 1) / 31 + 1;
    plan.most_rise = (plan.sample_step + 1) * size.mean * 3 / 2 + size.slack;
    if (plan.each == teams)
        plan.direct_length = least(longest_for<Verb>(plan.team_log2), plan.most_rise);
    return plan;
}

} // namespace segops_impl

#endif
