/* Sizes the teams of the direct route. direct.cuh says what a Verb gives. */
#ifndef SEGOPS_IMPL_GPU_TEAMS_DIRECT_PLAN_CUH
#define SEGOPS_IMPL_GPU_TEAMS_DIRECT_PLAN_CUH

#include "team.cuh"

namespace segops_impl {

/* A file builds the route if it has one of these layouts. */
constexpr int needs_direct = segops_impl_with_offsets | segops_impl_with_uniform |
                             segops_impl_with_axis | segops_impl_with_padded;

/* The most trips to memory that a team may take, and the most if there is a queue anyway. */
constexpr int64_t direct_trips = 8, queued_trips = 4;

/* A block takes one queued segment at a time, so few must be long enough to go there: at most this
 * many for each multiprocessor. */
constexpr int64_t most_queued = 32;

/* A small call with rows is quickest in one wave of this many threads for each multiprocessor. To
 * fit that, its teams may take two trips. Beyond the second number, whole segments are quicker. */
constexpr int64_t row_wave = 1024, most_row_threads = 2560;

/* A small built-in call may have strips, up to this width, so that a trip's cells count in 31 bits.
 * For a long segment they narrow to a sector, which gives it more workers and more blocks. */
constexpr int64_t widest_direct = 65536, narrowest_strip_bytes = 32;

struct direct_plan {
    uint32_t blocks; /* 0 if the call is not of this kind */
    uint32_t team_log2, block_log2, pieces;
    uint32_t longest; /* for a team, or all ones if it takes any */
    uint16_t trips;   /* of a typical segment */
    bool queues;      /* whether longer ones need later launches */
    team_cells cells;
};

static inline int64_t strips_of(const team_cells &cells) {
    return ((cells.width - 1) >> cells.lanes_log2) + 1;
}

static inline int64_t blocks_of(const direct_plan &plan) {
    return plan.blocks * strips_of(plan.cells);
}

/* Whether a small call with rows has too many threads. Small teams are slow to search ids. */
static inline bool is_crowded(const segops_context *ctx, const segops_impl_layout &seg,
                              const direct_plan &plan) {
    const int64_t cost = segops_impl_has_ids(&seg) && plan.team_log2 < 5 ? 2 : 1;
    return cost * (blocks_of(plan) << plan.block_log2) >
           most_row_threads * ctx->impl.multiprocessors;
}

struct team_shape {
    uint32_t log2;
    team_cells cells;

    /* The rows that the team takes, at so many for each worker. */
    int64_t takes(int64_t rows) const { return rows << log2 >> cells.lanes_log2; }
};

/* Teams grow until a `typical` segment takes one trip, or two if they must be `lean`. */
template <class Verb>
team_shape shape_teams(const segops_context *ctx, const segops_impl_layout &seg, int64_t typical,
                       bool lean, uint32_t narrowest_log2) {
    const auto width = static_cast<int32_t>(seg.width);
    const uint32_t lanes_log2 = least(log2_up(width), 5);
    team_shape team = {
        lanes_log2,
        {static_cast<uint32_t>(width), lanes_log2, segops_impl_is_reversed(&seg) ? -width : width}};
    const int64_t threads = (lean ? row_wave : Verb::spread) * ctx->impl.multiprocessors;
    const auto has_room = [&] {
        return seg.count * strips_of(team.cells) << (team.log2 + 1) <= threads;
    };
    while (team.takes(has_room() ? Verb::usual_rows : Verb::rows * (lean ? 2 : 1)) < typical) {
        if (team.log2 >= whole_block && team.cells.lanes_log2 > narrowest_log2)
            --team.cells.lanes_log2;
        else if (team.log2 < Verb::block_log2)
            ++team.log2;
        else
            break;
    }
    return team;
}

/* A team is sized for twice the mean length, so segops_longest may be far above that. */
template <class Verb, bool takes_rows = false>
direct_plan plan_direct(const segops_context *ctx, const segops_impl_layout &seg, int64_t longest) {
    constexpr unsigned others = segops_impl_headed | segops_impl_listed | segops_impl_indirect |
                                segops_impl_invariant | segops_impl_capped;
    const bool is_small = small_call_limit<Verb>(ctx, seg) > 0;
    const bool has_few_rows = is_small && seg.width > 1;
    int64_t widest = takes_rows ? 32 : 1;
    uint32_t narrowest_log2 = 5;
    if constexpr (takes_rows) {
        if (Verb::op::is_built_in && has_few_rows) {
            widest = widest_direct;
            narrowest_log2 = log2_up(narrowest_strip_bytes / scalar_bytes<typename Verb::op>);
        }
    }
    if (!SEGOPS_IMPL_BUILDS(needs_direct) || segops_impl_has(&seg, others) ||
        (segops_impl_has_ids(&seg) && !has_few_rows) || seg.width > widest ||
        seg.count > INT32_MAX / 2 || seg.length > INT32_MAX / 2)
        return {};
    const int64_t mean = seg.n / seg.m, typical = segops_impl_min(longest, 2 * mean + 1);
    const team_shape team = shape_teams<Verb>(
        ctx, seg, typical, has_few_rows || (is_small && mean >= Verb::lean_length), narrowest_log2);

    const int64_t trip = team.takes(Verb::rows), reach = direct_trips * trip;
    int64_t pieces = 1;
    if constexpr (Verb::piece > 0)
        if (team.log2 == Verb::block_log2 && seg.width == 1 && typical > Verb::uncut)
            pieces = segops_impl_min(divide_up(typical, Verb::piece),
                                     segops_impl_max(Verb::most_pieces / seg.count, 1));
    const uint32_t block_log2 = most(team.log2, whole_block);
    const int64_t kept =
        segops_impl_max(typical, seg.n / (most_queued * ctx->impl.multiprocessors));
    const bool outruns = longest > reach * pieces;
    if (outruns && (!has_few_rows || kept > reach))
        return {};
    const bool queues = outruns && seg.n > reach << (block_log2 - team.log2);
    const bool may_exceed =
        team.log2 < block_log2 && (seg.layout >= segops_impl_uniform ? seg.length : seg.n) > reach;
    const int64_t limit = queues       ? segops_impl_max(queued_trips * trip, kept)
                          : may_exceed ? reach
                                       : UINT32_MAX;
    return {static_cast<uint32_t>(divide_up(seg.count << team.log2, int64_t{1} << block_log2)),
            team.log2,
            block_log2,
            static_cast<uint32_t>(pieces),
            static_cast<uint32_t>(limit),
            static_cast<uint16_t>(divide_up(typical, trip * pieces)),
            queues,
            team.cells};
}

} // namespace segops_impl

#endif
