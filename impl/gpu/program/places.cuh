/* Deals a program's places out to the blocks, which find each one's segment and sort it by the size
 * of its team. */
#ifndef SEGOPS_IMPL_GPU_PROGRAM_PLACES_CUH
#define SEGOPS_IMPL_GPU_PROGRAM_PLACES_CUH

#include "../split/places.cuh"
#include "queue.cuh"

namespace segops_impl {

/* Place j of a block's round is in run j >> run_log2, and the runs go round the blocks. So
 * neighbours share cache lines, but a cluster of long or selected segments is shared out. */
struct program_plan {
    uint32_t hosts; /* blocks that have places; any others only take seats */
    uint32_t each;  /* places of a host in a round */
    uint32_t run_log2;
    /* Flags are words, which a kernel can test straight from its parameters. */
    uint32_t cooperates, has_rounds;
    offset_range range; /* unless there is a live count */

    SEGOPS_IMPL_DEVICE uint32_t place_in_round(uint32_t j) const {
        return (((j >> run_log2) * hosts + blockIdx.x) << run_log2) + (j & ((1U << run_log2) - 1));
    }
    SEGOPS_IMPL_DEVICE bool has(uint32_t j) const { return (blockIdx.x < hosts) & (j < each); }
};

/* For a grid of up to `full` blocks. */
static inline program_plan plan_program(const segops_impl_layout &seg, int64_t full,
                                        bool cooperates) {
    const int64_t hosts = segops_impl_min(divide_up(seg.n + seg.count, spread_elements),
                                          segops_impl_min(seg.count, full));
    const int64_t share = divide_up(seg.count, hosts);
    const int64_t room = segops_impl_min(most_round_places / hosts, program_threads);
    program_plan plan = {};
    plan.hosts = static_cast<uint32_t>(hosts);
    plan.run_log2 = place_run_log2(share);
    plan.each = static_cast<uint32_t>(
        segops_impl_min(divide_up(share, 1 << plan.run_log2), room >> plan.run_log2)
        << plan.run_log2);
    plan.cooperates = cooperates;
    plan.has_rounds = plan.each < share;
    if (!segops_impl_has(&seg, segops_impl_live))
        plan.range = offset_range::of(seg);
    return plan;
}

struct found_segment {
    int64_t segment, begin, length;
};

constexpr uint32_t size_classes = program_block_log2 - least_team_log2 + 1;

/* What a block must remember stays here, so that a routine has the registers to itself. */
struct program_memory {
    team_commons commons;
    alignas(16) uint32_t counts[size_classes]; /* of teams, from the smallest size */
    found_segment found[program_threads];
    uint16_t by_size[size_classes][program_threads];
    int64_t first_place;
    uint32_t round, booked_at;
    round_tally tally;
    booking booked;
};

/* The whole block calls this, for its places of the round. Returns whether the thread booked its
 * segment in the queue. Here and in run_own_teams, `hidden` keeps the compiler from holding what
 * follows from the thread's index in registers, across the routines. */
template <class Op>
SEGOPS_IMPL_DEVICE bool sort_places(const segops_impl_layout &seg, const typename Op::args &args,
                                    const program_plan &plan, int64_t first_place,
                                    queue_round round, program_memory &memory) {
    uint32_t j = hidden(threadIdx.x);
    int64_t place = first_place + plan.place_in_round(j);
    sighting seen;
    if (plan.range.stride != 0) {
        if (!(plan.has(j) & (place < seg.count)))
            return false;
        const auto at = static_cast<uint32_t>(place);
        seen = look_in_range<Op>(seg, args, plan.range.load(at), at, round.work);
    } else {
        /* With ids, the fewer places a warp has, the more of its lanes share each search. */
        j = j % 32 * program_warps + j / 32;
        place = first_place + plan.place_in_round(j);
        seen = look_in_scope<Op>(seg, args, plan.has(j) && place < segops_impl_places(&seg), place,
                                 false, round.work);
    }
    const auto [segment, begin, length, brief] = seen;
    if (brief < 0)
        return false;
    if (plan.cooperates && length > longest_for_block) {
        round.book(place, begin, length);
        return true;
    }
    const uint32_t size_class = team_size_log2(length) - least_team_log2;
    memory.found[j] = {segment, begin, length};
    memory.by_size[size_class][atomicAdd(&memory.counts[size_class], 1U)] =
        static_cast<uint16_t>(j);
    return false;
}

} // namespace segops_impl

#endif
