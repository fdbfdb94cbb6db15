/* The teams route for either kind of layout. It opens another route's kernel, which goes on if the
 * teams decline. */
#ifndef SEGOPS_IMPL_GPU_TEAMS_ROUTE_CUH
#define SEGOPS_IMPL_GPU_TEAMS_ROUTE_CUH

#include "ids.cuh"
#include "offsets.cuh"

namespace segops_impl {

template <bool by_ids>
using team_plan_by = std::conditional_t<by_ids, id_team_plan, offset_team_plan>;

template <class Verb, bool by_ids>
team_plan_by<by_ids> plan_teams(const segops_context *ctx, const segops_impl_layout &seg,
                                int64_t full) {
    if constexpr (by_ids)
        return plan_id_teams<Verb>(ctx, seg, full);
    else
        return plan_offset_teams<Verb>(ctx, seg, full);
}

/* The whole grid calls this. If it returns false, it has done nothing, and `memory` is free. */
template <class Verb, bool by_ids>
SEGOPS_IMPL_DEVICE bool
take_in_teams(const segops_impl_layout &seg, const typename Verb::op::args &args,
              const team_plan_by<by_ids> &plan, team_memory<Verb> &memory, workspace *work) {
    if (plan.blocks == 0)
        return false;
    if constexpr (by_ids) {
        if (take_ids_in_teams<Verb>(seg, args, plan, memory, work))
            return true;
    } else if (take_offsets_in_teams<Verb>(seg, args, plan, memory, work)) {
        return true;
    }
    __syncthreads();
    return false;
}

} // namespace segops_impl

#endif
