/* Finds the segments of a small call's block from sorted ids.
 *
 * A block has a stretch of the elements. It owns the segments that begin there, and the empty ones
 * before each. A thread has a run of that stretch, and reads its ids only if its two ends differ.
 */
#ifndef SEGOPS_IMPL_GPU_TEAMS_IDS_CUH
#define SEGOPS_IMPL_GPU_TEAMS_IDS_CUH

#include "teams.cuh"

namespace segops_impl {

/* A thread takes up to this many ids before a multiprocessor gets a second block. */
constexpr uint32_t team_run = 4;

/* A block probes past its stretch at steps of which this many make the mean length. */
constexpr uint32_t probed_mean = 96;

struct id_team_plan : team_plan {
    uint32_t probe_step; /* between the first looks for the end of a block's last segment */
    uint32_t too_long;   /* a segment that holds two samples this many apart */
};

/* An element's rank is 1 + its segment; 0 before the range, and one more than the last after it. */
template <class Id>
struct id_ranks {
    const Id *ids;
    uint32_t n;
    Id low, high;

    SEGOPS_IMPL_DEVICE uint32_t of(Id id) const {
        const Id above = id > low ? id : low;
        return static_cast<uint32_t>((above < high ? above : high) - low);
    }
    /* Element -1, as unsigned, comes before the range, and those from n on after it. */
    SEGOPS_IMPL_DEVICE uint32_t at(uint32_t i) const {
        Id id = i == UINT32_MAX ? low : high;
        if (i < n)
            id = ids[i];
        return of(id);
    }
};

template <class Use>
SEGOPS_IMPL_DEVICE void with_ranks(const segops_impl_layout &seg, uint32_t places, Use use) {
    with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
        typedef std::decay_t<decltype(*ids)> id;
        use(id_ranks<id>{ids, static_cast<uint32_t>(seg.n), static_cast<id>(seg.first - 1),
                         static_cast<id>(seg.first + places)});
    });
}

/* Elements [first, last], with the ranks of the one before them and of the last. */
struct ranked_run {
    uint32_t first, last, rank_before, last_rank;
};

/* Adds up a number from each warp, with one barrier. Calls in a row must alternate `votes`. */
SEGOPS_IMPL_DEVICE uint32_t add_votes(uint32_t (&votes)[block_warps], uint32_t vote) {
    if (this_lane() == 0)
        votes[threadIdx.x / 32] = vote;
    __syncthreads();
    uint32_t sum = 0;
    SEGOPS_IMPL_UNROLL
    for (uint32_t warp = 0; warp < block_warps; ++warp)
        sum += votes[warp];
    return sum;
}

/* The thread's look at the elements from `end` on, `step` apart. */
SEGOPS_IMPL_DEVICE uint32_t probe_at(uint32_t end, uint32_t step) {
    return end + (threadIdx.x + 1) * step - 1;
}

/* Where the block's last segment ends, given that `same` of the looks `step` apart were in it. */
SEGOPS_IMPL_DEVICE uint32_t follow_last(const segops_impl_layout &seg, uint32_t places,
                                        ranked_run block, uint32_t step, uint32_t same,
                                        uint32_t (&votes)[2][block_warps]) {
    uint32_t end = block.last + 1;
    for (uint32_t turn = 1;; turn ^= 1) {
        end += same * step;
        if (same < block_threads && step == 1)
            return end;
        step = same < block_threads ? 1 : block_threads;
        uint32_t probed = 0;
        with_ranks(seg, places, [&](auto ranks) { probed = ranks.at(probe_at(end, step)); });
        same = add_votes(votes[turn], count_bits(ballot(probed == block.last_rank)));
    }
}

/* Writes the bounds that lie in this run, of the `count` segments from `first` on. It passes over
 * ids that are out of order, so that no two threads write one bound. */
SEGOPS_IMPL_DEVICE void mark_extents(const segops_impl_layout &seg, uint32_t places, ranked_run run,
                                     uint32_t first, uint32_t count, extent *extents,
                                     workspace *work) {
    const uint32_t base = first + 1,
                   closing = run.last_rank - base; /* ranks count from the batch */
    uint32_t open = run.rank_before - base;
    bool broken = false;
    const auto meet = [&](uint32_t i, uint32_t rank) {
        const bool ordered = rank - open <= closing - open, rises = ordered & (rank != open);
        if (rises & (open < count))
            extents[open].end = i;
        if (rises & (rank < count))
            extents[rank].begin = i;
        open = ordered ? rank : open;
        broken |= !ordered;
    };
    const uint32_t last = least(run.last, static_cast<uint32_t>(seg.n));
    SEGOPS_IMPL_ROLLED
    for (uint32_t i = run.first; i < last && open != closing; i += team_run - 1) {
        uint32_t found[team_run - 1] = {};
        with_ranks(seg, places, [&](auto ranks) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < team_run - 1; ++k)
                found[k] = ranks.of(ranks.ids[least(i + k, last - 1)]) - base;
        });
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < team_run - 1; ++k)
            meet(i + k, found[k]);
    }
    meet(last, closing);
    if (broken)
        report_broken(work);
}

/* Makes the segments [first, stop) empty, as far as a batch goes. */
template <class Verb>
SEGOPS_IMPL_DEVICE void clear_extents(team_memory<Verb> &memory, uint32_t first, uint32_t stop) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t j = threadIdx.x; j < team_batch && first + j < stop; j += block_threads)
        memory.extents[j] = {0, 0};
    clear_deferrals(memory);
}

/* Returns false, having done nothing, if it declines the call. */
template <class Verb>
SEGOPS_IMPL_DEVICE bool
take_ids_in_teams(const segops_impl_layout &seg, const typename Verb::op::args &args,
                  const id_team_plan &plan, team_memory<Verb> &memory, workspace *work) {
    const auto places = static_cast<uint32_t>(segops_impl_places(&seg));
    const uint32_t begin = blockIdx.x * block_threads * plan.each,
                   own = begin + threadIdx.x * plan.each;
    ranked_run block = {begin, begin + block_threads * plan.each - 1, 0, 0};
    ranked_run run = {own, own + plan.each - 1, 0, 0};
    uint32_t sampled = 0, probed = 0;
    with_ranks(seg, places, [&](auto ranks) {
        sampled = ranks.at((threadIdx.x < 32 ? threadIdx.x * plan.sample_step : 0) - 1);
        block.rank_before = ranks.at(block.first - 1);
        block.last_rank = ranks.at(block.last);
        run.rank_before = ranks.at(run.first - 1);
        run.last_rank = ranks.at(run.last);
        probed = ranks.at(probe_at(block.last + 1, plan.probe_step));
    });
    const uint32_t stop = least(block.last_rank, places);
    clear_extents(memory, block.rank_before, stop);

    /* One sum says whether to decline, whether ids fall, and how many looks were in the last
     * segment. */
    constexpr uint32_t declines = 1U << 24, falls = 1U << 16;
    const bool too_long = (sampled == shuffle(sampled, this_lane() - plan.too_long)) &
                          (this_lane() >= plan.too_long) & (sampled - 1 < places);
    const bool even = rises_evenly(sampled, plan.most_rise),
               sorted = ballot(run.last_rank < run.rank_before) == 0;
    const uint32_t votes = add_votes(
        memory.votes[0], (ballot(too_long) == 0 && even ? 0 : declines) + (sorted ? 0 : falls) +
                             count_bits(ballot(probed == block.last_rank)));
    if (votes >= declines)
        return false;
    if (votes >= falls)
        report_broken(work);
    if (votes >= falls || block.rank_before >= stop)
        return true;

    const uint32_t end = block.last_rank == stop
                             ? follow_last(seg, places, block, plan.probe_step, votes, memory.votes)
                             : 0;
    SEGOPS_IMPL_ROLLED
    for (uint32_t first = block.rank_before;;) {
        const uint32_t count = least(stop - first, team_batch);
        mark_extents(seg, places, run, first, count, memory.extents, work);
        if (threadIdx.x == 0 && block.last_rank - 1 - first < count)
            memory.extents[block.last_rank - 1 - first].end = end;
        __syncthreads();
        take_extents<Verb>(args, memory, seg.first + first, count,
                           Verb::visits ? team_for(count) : 0);
        first += count;
        if (first == stop)
            return true;
        __syncthreads();
        clear_extents(memory, first, stop);
        __syncthreads();
    }
}

/* The stretches cover n + 1 elements, so that the last has the empty segments at the end. */
template <class Verb>
id_team_plan plan_id_teams(const segops_context *ctx, const segops_impl_layout &seg, int64_t full) {
    const team_sizes size = size_teams<Verb>(ctx, seg, full);
    if (size.blocks == 0)
        return {};
    const auto n = static_cast<uint32_t>(seg.n);
    const uint32_t rows = n / block_threads;
    const uint32_t spread = rows / static_cast<uint32_t>(ctx->impl.multiprocessors) + 1;
    id_team_plan plan = {};
    plan.each = most(rows / size.blocks + 1, least(spread, least(size.mean / 4 + 1, team_run)));
    plan.blocks = rows / plan.each + 1;
    if (seg.count > int64_t{plan.blocks} * team_batch) /* nearly all are empty */
        return {};
    plan.sample_step = n / 31 + 2;
    plan.most_rise = static_cast<uint32_t>(seg.m) / 20 + team_batch;
    plan.probe_step = size.mean <= block_threads / 2 ? 1 : size.mean / probed_mean + 1;
    plan.too_long = least((3 * size.mean + size.slack) / plan.sample_step + 1, 32);
    return plan;
}

} // namespace segops_impl

#endif
