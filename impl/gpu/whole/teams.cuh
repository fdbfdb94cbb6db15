/* Gives each short segment of a warp's batch a team of neighbouring workers.
 *
 * A team is one worker, a few or the whole warp, by its segment's length alone. The warp runs the
 * teams of each size together, as many at a time as fit. */
#ifndef SEGOPS_IMPL_GPU_WHOLE_TEAMS_CUH
#define SEGOPS_IMPL_GPU_WHOLE_TEAMS_CUH

#include "strips.cuh"

namespace segops_impl {

struct alignas(16) whole_segment {
    int64_t segment, begin, length;
    uint32_t place; /* from the launch's first */
};

/* The longest segment for a team of each size. */
struct team_limits {
    int32_t for_one, for_few, for_all;
    uint32_t few_log2;
};

/* A worker's part in a team. */
struct team_seat {
    const whole_segment &of;
    uint32_t member, size;
    bool is_busy;

    SEGOPS_IMPL_DEVICE row_walk walk() const {
        const auto left = static_cast<int32_t>(of.length - member);
        return {of.segment, of.begin, of.begin + member, is_busy ? left : 0, size, of.length};
    }
};

/* A warp's batch, sorted by the size of the teams. */
struct team_table {
    whole_segment (&segments)[32];
    uint32_t ones, fews, count; /* the end of those of each size */

    /* The whole warp calls this, each lane with a segment of this `length`, or none if that is
     * negative. */
    SEGOPS_IMPL_DEVICE void sort(const team_limits &sizes, const whole_segment &mine,
                                 int32_t length, bool with_ones) {
        const bool is_listed = length > (with_ones ? -1 : sizes.for_one) && length <= sizes.for_all;
        const uint32_t all = ballot(is_listed), few = all & ballot(length <= sizes.for_few);
        const uint32_t one = with_ones ? all & ballot(length <= sizes.for_one) : 0;
        const uint32_t before = length <= sizes.for_one   ? one & lanes_below()
                                : length <= sizes.for_few ? one | (few & lanes_below())
                                                          : few | (all & lanes_below());
        __syncwarp();
        if (is_listed)
            segments[count_bits(before)] = mine;
        __syncwarp();
        ones = count_bits(one), fews = count_bits(few), count = count_bits(all);
    }

    /* Calls visit(team_seat) for one pass of teams of 2^log2 workers, or all, over the segments
     * from `first` on. Returns the next. */
    template <class Lane, class Visit>
    SEGOPS_IMPL_DEVICE uint32_t pass(const Lane &me, uint32_t log2, uint32_t first, uint32_t end,
                                     Visit visit) const {
        const uint32_t next = least(first + most(me.workers() >> log2, 1), end);
        const uint32_t at = first + (me.worker >> log2);
        visit(team_seat{segments[least(at, next - 1)], me.worker & ((1U << log2) - 1),
                        least(1U << log2, me.workers()), at < next});
        return next;
    }

    /* Takes the segments from `next` on. For one column in order, each size has its own code, with
     * constant steps between rows. */
    template <class Lane, class Visit>
    SEGOPS_IMPL_DEVICE void run(const Lane &me, uint32_t few_log2, uint32_t next,
                                Visit visit) const {
        if constexpr (Lane::is_plain) {
            SEGOPS_IMPL_ROLLED
            while (next < fews)
                next = pass(me, few_log2, next, fews, visit);
            SEGOPS_IMPL_ROLLED
            while (next < count)
                next = pass(me, 5, next, count, visit);
        } else {
            SEGOPS_IMPL_ROLLED
            while (next < count)
                next = pass(me,
                            next < ones   ? 0
                            : next < fews ? few_log2
                                          : 5,
                            next,
                            next < ones   ? ones
                            : next < fews ? fews
                                          : count,
                            visit);
        }
    }
};

/* The items of several segments, laid end to end. Workers that take them in turn are all busy, and
 * their accesses coalesce. The whole warp calls `of` and `next`. */
struct end_to_end {
    uint32_t begin;      /* of the lane's segment, or all ones */
    uint32_t count, all; /* segments and items */
    uint32_t first = 0, passed = 0;

    /* The first lanes each give a segment's length, above 0, and the others 0. It takes as many as
     * fit the `capacity`. */
    static SEGOPS_IMPL_DEVICE end_to_end of(uint32_t length, uint32_t capacity = UINT32_MAX) {
        const uint32_t end = warp_prefix(length);
        const bool has = length > 0 && end <= capacity;
        const uint32_t count = count_bits(ballot(has));
        /* With no capacity, lane 31 has the total. A fixed lane saves a register. */
        const uint32_t last = capacity == UINT32_MAX ? 31 : count - 1;
        return {has ? end - length : UINT32_MAX, count, shuffle(end, last)};
    }

    SEGOPS_IMPL_DEVICE bool is_done() const { return first >= all; }

    struct spot {
        uint32_t number, local; /* the last item's, if the worker's is not present */
        bool is_present;
    };
    SEGOPS_IMPL_DEVICE spot next(uint32_t worker, uint32_t workers) {
        const uint32_t heads = warp_or(begin - first < workers ? 1U << (begin - first) : 0);
        const uint32_t number = passed + count_bits(heads << (31 - worker)) - 1;
        const uint32_t own = first + worker;
        passed += count_bits(heads);
        first += workers;
        return {number, least(own, all - 1) - shuffle(begin, number), own < all};
    }
};

} // namespace segops_impl

#endif
