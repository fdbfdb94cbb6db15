/* The queue of one round's segments that need several blocks.
 *
 * Such a segment books as many consecutive seats as it needs blocks, and the seats go round the
 * grid. Each holds about the same work, and every block takes its seats in order, so the first
 * unfinished team always has all of its blocks. Which blocks those are varies from run to run, but
 * nothing that a routine can see does. */
#ifndef SEGOPS_IMPL_GPU_PROGRAM_QUEUE_CUH
#define SEGOPS_IMPL_GPU_PROGRAM_QUEUE_CUH

#include "team.cuh"

namespace segops_impl {

struct booking {
    int64_t place, begin, length;
    uint32_t first_seat;
    uint32_t arrivals; /* at the team's barriers */
};

/* A round has no more places than this, so its queue cannot overflow. */
constexpr uint32_t most_round_places = 120 << 10;

/* It follows the workspace's header. A block can be one round ahead of another. */
struct program_queue {
    exchange_cell cells[2 * max_blocks];
    booking bookings[2][most_round_places];
};
static_assert(workspace_alignment + sizeof(workspace) + sizeof(program_queue) <=
              SEGOPS_WORKSPACE_BYTES);

SEGOPS_IMPL_DEVICE program_queue &program_queue_of(workspace *work) {
    return *reinterpret_cast<program_queue *>(work + 1);
}

/* Three counts in one word, so that one atomic books a segment and one load reads them all. */
struct round_tally {
    static constexpr uint32_t booking_shift = 12, seat_shift = 32;
    unsigned long long word;

    SEGOPS_IMPL_DEVICE uint32_t arrivals() const { return word % (1U << booking_shift); }
    SEGOPS_IMPL_DEVICE uint32_t bookings() const {
        return static_cast<uint32_t>(word) >> booking_shift;
    }
    SEGOPS_IMPL_DEVICE uint32_t seats() const { return static_cast<uint32_t>(word >> seat_shift); }
};

SEGOPS_IMPL_DEVICE uint32_t blocks_of_team(int64_t length) {
    return static_cast<uint32_t>(segops_impl_min(team_blocks(length), gridDim.x));
}

/* Rounds are numbered from launch to launch, modulo 6, to pick one of two queues and one of three
 * tallies. Once all have arrived in a round, nobody reads the tally of the round before, so block 0
 * clears it for the round after next. */
struct queue_round {
    workspace *work;
    uint32_t number;

    SEGOPS_IMPL_DEVICE unsigned long long *tally() const { return &work->tallies[number % 3]; }
    SEGOPS_IMPL_DEVICE booking *bookings() const {
        return program_queue_of(work).bookings[number % 2];
    }
    SEGOPS_IMPL_DEVICE queue_round next() const { return {work, (number + 1) % 6}; }

    SEGOPS_IMPL_DEVICE void book(int64_t place, int64_t begin, int64_t length) const {
        const unsigned long long seats = blocks_of_team(length);
        const round_tally before = {atomicAdd(tally(), seats << round_tally::seat_shift |
                                                           1U << round_tally::booking_shift)};
        bookings()[before.bookings()] = {place, begin, length, before.seats(), 0};
    }

    /* One thread of each block calls these two, once the block has booked all that it will. Its
     * arrival needs no fence unless it `publishes` bookings, or ends the use of an earlier queue.
     */
    SEGOPS_IMPL_DEVICE void arrive(bool publishes) const {
        if (publishes)
            add_release(tally(), 1);
        else
            atomicAdd(tally(), 1ULL);
    }
    SEGOPS_IMPL_DEVICE round_tally await_bookings(bool has_rounds) const {
        const round_tally all = {await_value(tally(), [](unsigned long long word) {
            return round_tally{word}.arrivals() == gridDim.x;
        })};
        if (all.seats() > 0 || has_rounds)
            acquire();
        if (blockIdx.x == 0) {
            work->tallies[(number + 2) % 3] = 0;
            work->round = next().number;
        }
        return all;
    }
};

} // namespace segops_impl

#endif
