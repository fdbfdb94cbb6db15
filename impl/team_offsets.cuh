/* Finds the segments of a small call's block from offsets or a uniform length. */
#ifndef SEGOPS_IMPL_TEAM_OFFSETS_CUH
#define SEGOPS_IMPL_TEAM_OFFSETS_CUH

#include "teams.cuh"

namespace segops_impl {

/* Returns false, having done nothing, if it declines the call. */
template <class Op>
SEGOPS_IMPL_DEVICE bool
reduce_offsets_in_teams(const segops_impl_layout &seg, const typename Op::args &args,
                        const team_plan &plan, team_memory<Op> &memory, workspace *work) {
    const auto places = static_cast<uint32_t>(segops_impl_places(&seg));
    const auto n = static_cast<uint32_t>(seg.n);
    const uint32_t first = least(blockIdx.x * plan.each, places);
    const uint32_t count = least(plan.each, places - first);
    uint32_t sampled = 0;
    bool sound = true;
    const auto read_with = [&](auto offset) {
        sampled = offset(threadIdx.x < 32 ? least(threadIdx.x * plan.sample_step, places) : 0);
        SEGOPS_IMPL_ROLLED
        for (uint32_t j = threadIdx.x; j < count; j += block_threads) {
            extent of = {offset(first + j), offset(first + j + 1)};
            if ((of.end > n) | (of.begin > of.end) | (of.end - of.begin > plan.most_rise)) {
                sound = false;
                of = {0, 0};
            }
            memory.extents[j] = of;
        }
    };
    if (seg.layout == segops_impl_uniform) {
        read_with([&](uint32_t s) {
            return (static_cast<uint32_t>(seg.first) + s) * static_cast<uint32_t>(seg.length);
        });
    } else {
        with_entries(seg.index, seg.index_bytes, [&](const auto *offsets) {
            read_with([&](uint32_t s) {
                const auto offset = offsets[seg.first + s];
                return sizeof offset > 4 && int64_t{offset} >> 32 != 0
                           ? UINT32_MAX
                           : static_cast<uint32_t>(offset);
            });
        });
    }
    clear_deferrals(memory);
    if (__syncthreads_or(!rises_evenly(sampled, plan.most_rise)))
        return false;
    if (!sound)
        work->broken = 1;
    reduce_extents<Op>(args, memory, seg.first + first, count, plan.team_log2);
    return true;
}

/* Teams grow until a typical segment takes one trip, or they fill the GPU. */
template <class Op>
team_plan plan_offset_teams(const segops_context *ctx, const segops_impl_layout &seg) {
    const team_sizes size = size_teams<Op>(ctx, seg);
    if (size.blocks == 0)
        return {};
    const auto count = static_cast<uint32_t>(seg.count);
    team_plan plan = {};
    while (plan.team_log2 < whole_block &&
           team_rows(Op::state_bytes) << plan.team_log2 < 2 * size.mean &&
           count << (plan.team_log2 + 1) <= size.blocks * block_threads)
        ++plan.team_log2;
    const uint32_t teams = block_threads >> plan.team_log2;
    plan.each = ((count - 1) / (teams * size.blocks) + 1) * teams;
    plan.blocks = plan.each <= team_batch ? (count - 1) / plan.each + 1 : 0;
    plan.sample_step = (count - 1) / 31 + 1;
    plan.most_rise = (plan.sample_step + 1) * size.mean * 3 / 2 + size.slack;
    return plan;
}

} // namespace segops_impl

#endif
