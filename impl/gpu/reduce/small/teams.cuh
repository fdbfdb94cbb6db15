/* Reduces a small call, whose time goes in waiting rather than in moving bytes.
 *
 * A block owns whole segments, so there is no chunk to search for and no edge to join. A team of
 * its threads takes each one. That only suits lengths that are roughly even across the call, so
 * every block looks at the same sample of them, and all accept the call or all decline it. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_SMALL_TEAMS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_SMALL_TEAMS_CUH

#include "../../../core/scope.h"
#include "../../base/arrays.cuh"
#include "../../base/index_view.cuh"
#include "../../split/carries.cuh"

namespace segops_impl {

/* A call is small up to this many tiles of elements for each multiprocessor, a quarter as many
 * segments, and this mean length. */
constexpr int64_t small_call_tiles = 32, small_call_length = 16384;

/* Inputs of more bytes than this are seldom in the L2 cache, and chunks read the memory better. */
constexpr int64_t small_call_bytes = int64_t{16} << 20;

/* A team is sized for a segment of twice the mean length to take one trip of this many rows. It
 * leaves those that take more than so many full trips to a larger team. */
constexpr uint32_t team_rows(size_t state_bytes) {
    return state_bytes <= 4 ? 8 : tile_rows(state_bytes);
}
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

constexpr uint32_t whole_block = 8; /* as a team_log2 */
static_assert(1U << whole_block == block_threads);

struct alignas(8) extent {
    uint32_t begin, end;
};

template <class Op>
struct team_memory {
    static constexpr uint32_t rows = tile_rows(Op::state_bytes),
                              last_rows = team_rows(Op::state_bytes);
    alignas(16) uint32_t votes[2][block_warps];
    extent extents[team_batch];
    uint16_t deferred[2][team_batch]; /* segments that need a larger team */
    uint32_t deferrals[whole_block];  /* their number, in each pass */
    typename Op::state totals[block_warps];
};

template <class Op>
SEGOPS_IMPL_DEVICE void clear_deferrals(team_memory<Op> &memory) {
    if (threadIdx.x < whole_block)
        memory.deferrals[threadIdx.x] = 0;
}

/* The first thread of each team gets the total of its elements. The whole block calls this. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state
team_total(const typename Op::args &args, team_memory<Op> &memory, extent of, uint32_t team_log2) {
    constexpr uint32_t rows = team_memory<Op>::rows, last_rows = team_memory<Op>::last_rows;
    const uint32_t team = 1U << team_log2, member = threadIdx.x & (team - 1);
    typename Op::state total = Op::identity();
    uint32_t first = of.begin + member;
    const auto fetch = [&](uint32_t row) {
        return Op::fetch(args, segops_impl_element(0, 0, int64_t{first} + int64_t{team} * row));
    };
    SEGOPS_IMPL_ROLLED
    for (; last_rows < rows && first + (rows - 1) * team < of.end; first += rows * team)
        total = Op::join(total, total_of_rows<Op, rows>(fetch));
    SEGOPS_IMPL_ROLLED
    for (; first < of.end; first += last_rows * team) {
        const uint32_t more = (of.end - first - 1) >> team_log2;
        total = Op::join(total, total_of_rows<Op, last_rows>([&](uint32_t row) {
                             return row <= more ? fetch(row) : Op::identity();
                         }));
    }
    total = warp_total<Op>(total, team);
    if (team <= 32)
        return total;
    if (this_lane() == 0)
        memory.totals[threadIdx.x / 32] = total;
    __syncthreads();
    SEGOPS_IMPL_UNROLL
    for (uint32_t warp = 1; warp < block_warps; ++warp)
        if (member == 0 && warp * 32 < team)
            total = Op::join(total, memory.totals[threadIdx.x / 32 + warp]);
    __syncthreads();
    return total;
}

/* The team_log2 of the largest teams that a block has `count` of, or else 0. */
SEGOPS_IMPL_DEVICE uint32_t team_for(uint32_t count) {
    return whole_block - least(highest_bit(2 * count - 1), whole_block);
}

/* A team leaves a segment that is longer than this to a larger one. */
template <class Op>
__host__ SEGOPS_IMPL_DEVICE uint32_t longest_for(uint32_t team_log2) {
    return Op::fetches && team_log2 < whole_block ? team_trips * team_memory<Op>::rows << team_log2
                                                  : UINT32_MAX;
}

SEGOPS_IMPL_DEVICE bool leads_team(uint32_t team_log2) {
    return (threadIdx.x & ((1U << team_log2) - 1)) == 0;
}

/* Reduces the `count` segments in memory.extents, from `first` on. Those that are too long for
 * their team wait for a pass with larger ones. Their order there varies, but changes no result. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_extents(const typename Op::args &args, team_memory<Op> &memory,
                                       int64_t first, uint32_t count, uint32_t team_log2) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t pass = 0;; ++pass) {
        const uint32_t longest = longest_for<Op>(team_log2);
        SEGOPS_IMPL_ROLLED
        for (uint32_t done = 0; done < count; done += block_threads >> team_log2) {
            const uint32_t turn = done + (threadIdx.x >> team_log2);
            const bool leads = turn < count && leads_team(team_log2);
            const uint32_t j = pass > 0 && turn < count ? memory.deferred[pass % 2][turn] : turn;
            const extent of = turn < count ? memory.extents[j] : extent{0, 0};
            const bool defers = of.end - of.begin > longest;
            typename Op::state total = Op::identity();
            if constexpr (Op::fetches)
                total = team_total<Op>(args, memory, {of.begin, defers ? 0 : of.end}, team_log2);
            if (leads && defers)
                memory.deferred[(pass + 1) % 2][atomicAdd(&memory.deferrals[pass], 1U)] =
                    static_cast<uint16_t>(j);
            else if (leads)
                Op::store(args, slot_of(first + j, of.end - of.begin), total);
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

template <class Op>
team_sizes size_teams(const segops_context *ctx, const segops_impl_layout &seg, int64_t full) {
    constexpr uint32_t tile_length = 32 * tile_rows(Op::state_bytes);
    const int64_t limit = ctx->impl.multiprocessors * small_call_tiles * tile_length;
    if (segops_impl_has(&seg, segops_impl_capped) || seg.n > limit || seg.m > limit / 4 ||
        seg.n > seg.m * small_call_length || seg.n * int64_t{input_bytes<Op>} > small_call_bytes)
        return {};
    return {static_cast<uint32_t>(segops_impl_min(full, max_blocks)),
            static_cast<uint32_t>(seg.n / seg.m + 1), team_slack * tile_length};
}

} // namespace segops_impl

#endif
