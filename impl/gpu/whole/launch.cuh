/* Plans and launches a call on the whole-segment route. */
#ifndef SEGOPS_IMPL_GPU_WHOLE_LAUNCH_CUH
#define SEGOPS_IMPL_GPU_WHOLE_LAUNCH_CUH

#include "whole.cuh"

namespace segops_impl {

template <class Op>
constexpr bool narrows(const segops_impl_layout &seg) {
    return Op::has_condition || (seg.modifiers & segops_impl_narrowed) != 0;
}

struct whole_call {
    whole_plan plan;
    int64_t blocks, queue_blocks; /* of the first launch, and of those that follow */
};

/* Needs ordered segments, and a place. */
template <class Verb>
whole_call plan_whole(const segops_context *ctx, const segops_impl_layout &seg,
                      [[maybe_unused]] const typename Verb::op::args &args, int64_t longest) {
    typedef typename Verb::op op;
    constexpr size_t bytes = sizeof(whole_memory<Verb>);
    static_assert(bytes <= size_t{48} << 10, "a block may have 48 KiB without asking");
    whole_shape shape = Verb::shape;
    if constexpr (Verb::shape.has_teams)
        shape.state_bytes = op::state_bytes, shape.pack_bytes = sizeof(typename Verb::lane::states);
    const int64_t full = segops_impl_min(full_grid(ctx, Verb::resident, bytes), seg.max_blocks);
    whole_plan plan = {};
    bool aligns = true, may_leave = false;
    if constexpr (Verb::lane::pack > 1)
        aligns = Verb::aligns(args);
    if constexpr (Verb::shape.stores)
        may_leave =
            !op::is_built_in && (op::has_condition || segops_impl_has(&seg, segops_impl_masked));
    plan.strips = plan_strips(seg.width, seg.heads, Verb::lane::pack, aligns);
    plan.teams =
        Verb::lane::wide ? plan_row_teams(plan.strips.workers, shape.has_teams) : shape.teams;
    if (!shape.has_teams)
        plan.teams.for_one = plan.teams.for_few = plan.teams.for_all;
    plan_staging(plan, seg.width, Verb::lane::pack, shape.staged_cells);
    const int64_t blocks = plan_batches(plan, seg, shape, full, narrows<op>(seg), may_leave);
    plan_pieces(plan, seg, shape, full, blocks, longest, narrows<op>(seg));

    const int64_t pieces = (seg.n * plan.strips.count >> plan.pieces.length_log2) + 1;
    return {plan, blocks, segops_impl_min(pieces, full)};
}

/* One round's launches, from call.plan.stage on. */
template <class Verb>
segops_status launch_stages(segops_context *ctx, const segops_impl_layout &seg,
                            const typename Verb::op::args &args, whole_call call) {
    whole_plan &plan = call.plan;
    const uint32_t stages = plan.least_queued == INT64_MAX ? 1 : 1 + Verb::queue_stages;
    for (; plan.stage < stages; ++plan.stage) {
        const segops_status status = launch_early(
            ctx, whole_kernel<Verb>, {plan.stage == 0 ? call.blocks : call.queue_blocks},
            sizeof(whole_memory<Verb>), seg, args, plan, workspace_of(ctx));
        if (status != SEGOPS_OK && plan.stage > 0)
            abandon_queue(ctx);
        SEGOPS_IMPL_TRY(status);
    }
    return SEGOPS_OK;
}

template <class Verb>
segops_status launch_whole(segops_context *ctx, const segops_impl_layout &seg,
                           const typename Verb::op::args &args, int64_t longest) {
    whole_call call = plan_whole<Verb>(ctx, seg, args, longest);
    whole_plan &plan = call.plan;
    const int64_t rows = plan.round.end;
    for (; plan.first_place < seg.count; plan.first_place += most_launch_places) {
        plan.places = static_cast<uint32_t>(
            segops_impl_min(seg.count - plan.first_place, most_launch_places));
        for (int64_t first = 0; first == 0 || first < seg.n; first += rows) {
            plan.round = {first, first + rows};
            plan.shortest = first > 0 ? plan.teams.for_all + 1 : !Verb::shape.stores;
            SEGOPS_IMPL_TRY(launch_stages<Verb>(ctx, seg, args, call));
        }
    }
    return SEGOPS_OK;
}

/* Launches the first of a verb's kernels that is built, and allows for the call's cells. */
template <template <class, cell_kind> class Verb, class Op, bool plain, bool indirect, bool rows>
segops_status
take_whole([[maybe_unused]] segops_context *ctx, [[maybe_unused]] const segops_impl_layout &seg,
           [[maybe_unused]] const typename Op::args &args, [[maybe_unused]] int64_t longest) {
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
constexpr int needs_indirect =
    segops_impl_with_gather | segops_impl_with_permute | segops_impl_with_unsorted_ids;

} // namespace segops_impl

#endif
