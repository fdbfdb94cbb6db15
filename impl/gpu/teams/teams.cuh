/* The teams route, for a small call, whose time goes in waiting rather than in moving bytes.
 *
 * A block owns whole segments, so there is no chunk to search for and no edge to join. A team of
 * its threads takes each one. That only suits lengths that are roughly even across the call, so
 * every block looks at the same sample of them, and all accept the call or all decline it. */
#ifndef SEGOPS_IMPL_GPU_TEAMS_TEAMS_CUH
#define SEGOPS_IMPL_GPU_TEAMS_TEAMS_CUH

#include "team.cuh"

namespace segops_impl {

/* The greatest mean length. A user's fetch may be heavy, and then needs more blocks. */
constexpr int64_t small_call_length = 16384, hook_call_length = 1024;

/* A team is sized for a segment of twice the mean length to take one usual trip. It leaves those
 * that take more than so many full trips to a larger team. */
constexpr uint32_t team_trips = 4;

/* Teams take a call whose lengths are uneven by up to this many tiles. */
constexpr uint32_t team_slack = 24;

/* Segments that a block takes at a time. */
constexpr uint32_t team_batch = 2048;

/* Elements and segments are few enough for 32 bits. Segments are counted from the range's first. */
struct team_plan {
    uint32_t blocks;      /* 0 if the call is not of this kind */
    uint32_t each;        /* with offsets a block's segments, and with ids a thread's elements */
    uint32_t sample_step; /* entries of the index from one sample to the next */
    uint32_t most_rise;   /* in their values: about half as much again as is usual */
};

template <class Verb>
struct team_memory {
    alignas(16) uint32_t votes[2][block_warps];
    extent extents[team_batch];
    uint16_t deferred[2][team_batch]; /* segments that need a larger team */
    uint32_t deferrals[whole_block];  /* their number, in each pass */
    typename Verb::state board[block_warps];
};

template <class Verb>
SEGOPS_IMPL_DEVICE void clear_deferrals(team_memory<Verb> &memory) {
    if (threadIdx.x < whole_block)
        memory.deferrals[threadIdx.x] = 0;
}

/* A team leaves a segment that is longer than this to a larger one. */
template <class Verb>
__host__ SEGOPS_IMPL_DEVICE uint32_t longest_for(uint32_t team_log2) {
    return Verb::visits && team_log2 < whole_block ? team_trips * Verb::rows << team_log2
                                                   : UINT32_MAX;
}

/* Takes the `count` segments in memory.extents, from `first` on. Those that are too long for
 * their team wait for a pass with larger ones. Their order there varies, but changes no result. */
template <class Verb>
SEGOPS_IMPL_DEVICE void take_extents(const typename Verb::op::args &args, team_memory<Verb> &memory,
                                     int64_t first, uint32_t count, uint32_t team_log2) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t pass = 0;; ++pass) {
        const uint32_t longest = longest_for<Verb>(team_log2);
        SEGOPS_IMPL_ROLLED
        for (uint32_t done = 0; done < count; done += block_threads >> team_log2) {
            const uint32_t turn = done + (threadIdx.x >> team_log2);
            const uint32_t j = pass > 0 && turn < count ? memory.deferred[pass % 2][turn] : turn;
            const extent of = turn < count ? memory.extents[j] : extent{0, 0};
            const bool defers = of.end - of.begin > longest;
            const team_job job = {
                first + j, 0, {of.begin, defers ? 0 : of.end}, team_log2, turn < count && !defers};
            Verb::take(args, job, memory.board);
            if (defers && job.member() == 0)
                memory.deferred[(pass + 1) % 2][atomicAdd(&memory.deferrals[pass], 1U)] =
                    static_cast<uint16_t>(j);
        }
        __syncthreads();
        count = memory.deferrals[pass];
        if (count == 0)
            return;
        team_log2 = most(least(team_log2 + 2, whole_block), team_for(count));
    }
}

/* Whether the values of neighbouring lanes rise by at most `limit`, and so do not fall. */
SEGOPS_IMPL_DEVICE bool rises_evenly(uint32_t value, uint32_t limit) {
    return ballot(value - shuffle(value, most(this_lane(), 1) - 1) > limit) == 0;
}

/* What both layouts' plans start from. */
struct team_sizes {
    uint32_t blocks; /* that can run at once; 0 if the call is not small */
    uint32_t mean;   /* length, rounded up */
    uint32_t slack;  /* elements that a block takes in the time of a search and a join */
};

template <class Verb>
team_sizes size_teams(const segops_context *ctx, const segops_impl_layout &seg, int64_t full) {
    const int64_t limit = small_call_limit<Verb>(ctx, seg);
    if (seg.m > limit / 4 ||
        seg.n > seg.m * (Verb::op::is_built_in ? small_call_length : hook_call_length))
        return {};
    return {static_cast<uint32_t>(segops_impl_min(full, max_blocks)),
            static_cast<uint32_t>(seg.n / seg.m + 1), team_slack * 32 * Verb::tile_rows};
}

} // namespace segops_impl

#endif
