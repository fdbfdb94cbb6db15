/* The GPU's engine for programs, in one launch.
 *
 * The places of the scope are taken in rounds. In each, one thread looks at each place, which is
 * the only time that its mask entry and condition are read. The block sorts its segments by the
 * size of their teams and runs them. Longer ones go through the queue, after those.
 *
 * Only a cooperative launch has the queue. In any other, one block takes a segment of any length.
 */
#ifndef SEGOPS_IMPL_GPU_PROGRAM_PROGRAM_CUH
#define SEGOPS_IMPL_GPU_PROGRAM_PROGRAM_CUH

#include "places.cuh"

namespace segops_impl {

template <class Op, team_kind kind>
SEGOPS_IMPL_DEVICE segops_team team_for(const segops_impl_layout &seg, int64_t place,
                                        found_segment of, uint32_t rank, uint32_t size) {
    segops_team team = segops_impl_team_of(&seg, of.segment, place, of.begin, of.length);
    team.rank = static_cast<int>(rank);
    team.size = static_cast<int>(size);
    team.impl.kind = kind;
    if constexpr (!Op::permutes)
        team.impl.order = nullptr;
    return team;
}

/* A program has one kernel with segops_permute and one without, because a test for an order in
 * every SEGOPS_FOR costs 5%. */
template <class Op, bool has_order>
struct ordered : Op {
    static constexpr bool permutes = has_order;
};

/* Calls run(constant) with the size, which is a power of two from `size` to 32. Shuffles are much
 * quicker in a team whose size the compiler knows. */
template <uint32_t size = 1U << least_team_log2, class Run>
SEGOPS_IMPL_DEVICE void with_constant_size(uint32_t log2, Run run) {
    if constexpr (size < 32)
        if (1U << log2 != size)
            return with_constant_size<2 * size>(log2, run);
    run(std::integral_constant<uint32_t, size>());
}

/* The whole block calls this. Teams are laid end to end from the largest down, round and round the
 * block's threads, which leaves each aligned to its size. A warp holds teams of one size. */
template <class Op>
SEGOPS_IMPL_DEVICE void run_own_teams(const segops_impl_layout &seg, const typename Op::args &args,
                                      const program_plan &plan, const program_memory &memory) {
    for (uint32_t position = hidden(threadIdx.x);; position += program_threads) {
        uint32_t log2 = 0, own = 0, laid = 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t size = program_block_log2; size >= least_team_log2; --size) {
            const uint32_t threads = memory.counts[size - least_team_log2] << size;
            if (position - laid < threads)
                log2 = size, own = position - laid;
            laid += size < 5 ? (threads + 31) / 32 * 32 : threads;
        }
        if (log2 != 0) {
            const uint32_t j = memory.by_size[log2 - least_team_log2][own >> log2];
            const found_segment of = memory.found[j];
            const int64_t place = memory.first_place + plan.place_in_round(j);
            if (log2 > 5) {
                const segops_team team = team_for<Op, team_of_warps>(
                    seg, place, of, own & ((1U << log2) - 1), 1U << log2);
                Op::run(args, team);
                await_warps(team); /* before any warp reuses its cells */
            } else {
                with_constant_size(log2, [&](auto size) {
                    /* It fits, and loops are shorter if the compiler knows. */
                    const found_segment brief = {of.segment, of.begin,
                                                 static_cast<uint16_t>(of.length)};
                    Op::run(args, team_for<Op, team_of_lanes>(seg, place, brief,
                                                              position % size.value, size.value));
                });
            }
        }
        if (position + program_threads >= laid)
            return;
        __syncwarp();
    }
}

/* The whole block calls this. The last blocks have the first seats, since they may have no places.
 */
template <class Op>
SEGOPS_IMPL_DEVICE void run_booked_teams(const segops_impl_layout &seg,
                                         const typename Op::args &args, queue_round round,
                                         program_memory &memory) {
    uint32_t unseen = 0; /* the first booking that may hold the next seat */
    for (uint32_t seat = gridDim.x - 1 - blockIdx.x; seat < memory.tally.seats();
         seat += gridDim.x) {
        const uint32_t end = least(unseen + gridDim.x, memory.tally.bookings());
        SEGOPS_IMPL_ROLLED
        for (uint32_t at = unseen + threadIdx.x; at < end; at += program_threads) {
            const booking &other = round.bookings()[at];
            const booking found = {other.place, other.begin, other.length, other.first_seat, 0};
            if (seat - found.first_seat < blocks_of_team(found.length))
                memory.booked = found, memory.booked_at = at;
        }
        __syncthreads();
        const booking booked = memory.booked;
        segops_team team = team_for<Op, team_of_blocks>(
            seg, booked.place,
            {segops_impl_segment_at(&seg, booked.place), booked.begin, booked.length},
            (seat - booked.first_seat) * program_threads + threadIdx.x,
            blocks_of_team(booked.length) * program_threads);
        team.impl.first_seat = booked.first_seat % gridDim.x;
        team.impl.cells = program_queue_of(round.work).cells;
        team.impl.arrivals = &round.bookings()[memory.booked_at].arrivals;
        unseen = memory.booked_at + 1;
        team.impl.turn = Op::run(args, team);
        /* A block must not take another seat while the rest of this team may still read its cells.
         */
        if (memory.tally.seats() > gridDim.x)
            await_team(team);
    }
}

template <class Op>
__global__ void __launch_bounds__(program_threads)
    program_kernel(segops_impl_layout seg, typename Op::args args, program_plan plan,
                   workspace *work) {
    auto &memory = *reinterpret_cast<program_memory *>(shared_memory);
    const bool keeps_tally = threadIdx.x == program_threads - 1; /* the last warp has least to do */
    await_stream();
    queue_round round = {work, plan.cooperates ? work->round : 0};
    for (int64_t first_place = 0;;) {
        if (threadIdx.x < size_classes)
            memory.counts[threadIdx.x] = 0;
        __syncthreads();
        if (keeps_tally && first_place == 0) /* here, it overlaps the first warps' loads */
            set_up_barriers();
        const bool books = sort_places<Op>(seg, args, plan, first_place, round, memory);
        if (keeps_tally)
            memory.round = round.number, memory.first_place = first_place;
        const bool any_books = __syncthreads_or(books);
        if (plan.cooperates && keeps_tally)
            round.arrive(any_books || plan.has_rounds);
        run_own_teams<Op>(seg, args, plan, memory);

        if (plan.cooperates) {
            if (keeps_tally)
                memory.tally = queue_round{work, memory.round}.await_bookings(plan.has_rounds);
            __syncthreads();
            run_booked_teams<Op>(seg, args, {work, memory.round}, memory);
        }
        if (!plan.has_rounds)
            return;
        first_place = memory.first_place + int64_t{plan.hosts} * plan.each;
        if (first_place >= segops_impl_places(&seg))
            return;
        round = queue_round{work, memory.round}.next();
        __syncthreads();
    }
}

/* Needs ordered segments, and a place. No segment should be longer than `longest`. The grid has
 * room for the team of all n elements, so only the device and the cap can limit a team. */
template <class Op>
segops_status launch_program(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                             int64_t longest) {
    int64_t full = 0;
    SEGOPS_IMPL_TRY(
        count_resident<program_kernel<Op>>(ctx, program_threads, sizeof(program_memory), &full));
    full = segops_impl_min(full, seg.max_blocks);
    const bool cooperates = longest > longest_for_block && full > 1;
    const program_plan plan = plan_program(seg, full, cooperates);
    const int64_t blocks =
        segops_impl_min(plan.hosts + (cooperates ? team_blocks(seg.n) : 0), full);
    return launch_early(ctx, program_kernel<Op>, {blocks, program_threads, cooperates},
                        sizeof(program_memory), seg, args, plan, workspace_of(ctx));
}

template <class Op>
segops_status cuda_program(segops_context *ctx, const segops_impl_layout &seg,
                           const typename Op::args &args, int64_t longest) {
    if constexpr (SEGOPS_IMPL_BUILDS(segops_impl_with_permute))
        if (segops_impl_has(&seg, segops_impl_permuted))
            return launch_program<ordered<Op, true>>(ctx, seg, args, longest);
    return launch_program<ordered<Op, false>>(ctx, seg, args, longest);
}

} // namespace segops_impl

#endif
