/* Finds where a segment begins and ends when only the sorted ids can tell. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_RUNS_CUH
#define SEGOPS_IMPL_GPU_SPLIT_RUNS_CUH

#include "../base/index_view.cuh"
#include "search.cuh"

#ifdef __GNUC__
#define SEGOPS_IMPL_PURE __attribute__((pure, noinline))
#else
#define SEGOPS_IMPL_PURE
#endif

namespace segops_impl {

/* Where the run of sorted ids s that reaches element i begins. As a pure call it is dropped when a
 * hook does not read `local`; inlined, its loops would stay. */
SEGOPS_IMPL_PURE static __device__ int64_t run_begin(const void *ids, int id_bytes, int64_t s,
                                                     int64_t i) {
    int64_t step = 1;
    for (; step <= i && segops_impl_read(ids, id_bytes, i - step) == s; step *= 2)
        i -= step;
    for (step /= 2; step > 0; step /= 2)
        if (step <= i && segops_impl_read(ids, id_bytes, i - step) == s)
            i -= step;
    return i;
}

/* The first element of segment s, which holds element i or ends there. */
static inline __device__ int64_t begin_of(const segops_impl_layout &seg, int64_t s, int64_t i) {
    return segops_impl_has_ids(&seg) ? run_begin(seg.index, seg.index_bytes, s, i)
                                     : segops_impl_clamp(segops_impl_offset(&seg, s), 0, i);
}

/* A thread's own bisection for the run of these segments. */
SEGOPS_IMPL_DEVICE window bisect_runs(const segops_impl_layout &seg, window segments) {
    window run = {};
    with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
        SEGOPS_IMPL_ROLLED
        for (int64_t left = seg.n + 1; left > 1; left -= left >> 1) {
            const auto *const last = ids + (left >> 1) - 1;
            run.begin += last[run.begin] < segments.begin ? left >> 1 : 0;
            run.end += last[run.end] < segments.end ? left >> 1 : 0;
        }
    });
    return run;
}

/* The run of segment s, for which each team of 2^team_log2 lanes, 2 or more, asks with the whole
 * warp. Half of a team searches for each end, with a probe from every lane. Needs n < 2^30. */
SEGOPS_IMPL_DEVICE extent find_team_run(const segops_impl_layout &seg, int64_t s,
                                        uint32_t team_log2) {
    /* Hidden, or what follows from it would hold registers all through a caller's loop. */
    const uint32_t lane = hidden(threadIdx.x) % 32;
    const uint32_t half = 1U << (least(team_log2, 5) - 1), own = lane & (half - 1);
    const uint32_t group = ((1U << half) - 1) << (lane - own);
    const uint32_t reciprocal = UINT32_MAX / (half + 1) + 1;
    const int64_t bound = s + ((lane & half) != 0);
    const auto n = static_cast<uint32_t>(seg.n);
    uint32_t below = 0;
    with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t unknown = n; unknown > 0;) {
            unknown = static_cast<uint32_t>(uint64_t{unknown} * reciprocal >> 32);
            const uint32_t probe = below + own * (unknown + 1) + unknown;
            below += count_bits(ballot(probe < n && ids[probe] < bound) & group) * (unknown + 1);
        }
    });
    return {shuffle(below, lane & ~half), shuffle(below, lane | half)};
}

/* The run of each lane's segments among all the sorted ids. The fewer lanes ask, the more of them
 * share each search, and the fewer steps it takes. */
SEGOPS_IMPL_DEVICE window find_runs(const segops_impl_layout &seg, bool asks, window segments) {
    const uint32_t asking = ballot(asks);
    if (asking == 0)
        return {0, 0};
    if (count_bits(asking) > 8)
        return bisect_runs(seg, asks ? segments : window{0, 0});
    const uint32_t lane = this_lane();
    const int group_log2 = __clz(static_cast<int>(count_bits(asking) - 1)) - 27;
    const uint32_t group = all_lanes >> (32 - (1 << group_log2))
                                            << (lane >> group_log2 << group_log2);
    uint32_t served = asking;
    SEGOPS_IMPL_ROLLED
    for (uint32_t passed = 0; passed < lane >> group_log2; ++passed)
        served &= served - 1;
    const window bounds = shuffle(segments, lowest_bit(served));

    /* A group's last lane rests, so that a step cannot reach into the next one up. */
    const int64_t probe = (lane + 1) % (1U << group_log2);
    window run = {0, 0};
    with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
        /* Hidden, or it would hold a register all through a caller's loop. */
        const int top_bit = 63 - __clzll(hidden(seg.n) | 1);
        SEGOPS_IMPL_ROLLED
        for (int shift = top_bit / group_log2 * group_log2; shift >= 0; shift -= group_log2) {
            const auto below = [&](int64_t known, int64_t bound) {
                const int64_t position = known + (probe << shift);
                const bool probes = served != 0 && probe != 0 && position <= seg.n;
                return (probes ? int64_t{ids[position - 1]} : INT64_MAX) < bound;
            };
            const bool before_begin = below(run.begin, bounds.begin);
            const bool before_end = below(run.end, bounds.end);
            run.begin += int64_t{count_bits(ballot(before_begin) & group)} << shift;
            run.end += int64_t{count_bits(ballot(before_end) & group)} << shift;
        }
    });
    return shuffle(run, count_bits(asking & lanes_below()) << group_log2);
}

/* The same for lane j's segment `first` + j, if its run lies among the `length` elements from
 * `begin` on, which are fewer than 2^31. It counts from there. The warp takes 32 samples there,
 * which leaves each lane a short search of its own. */
SEGOPS_IMPL_DEVICE extent find_next_runs(const segops_impl_layout &seg, int64_t first,
                                         int64_t begin, uint32_t length) {
    if (length == 0)
        return {0, 0};
    const index_view ids = view_from(seg, begin);
    const auto lane_of_last = [&](uint32_t elements) {
        return elements <= length ? stored_entry(ids, elements - 1) - static_cast<uint32_t>(first)
                                  : UINT32_MAX;
    };
    const uint32_t shift = highest_bit(length | 31) - 4;
    const uint32_t sample = lane_of_last((this_lane() + 1) << shift);
    uint32_t passed = 0; /* samples, and then elements, of this segment or an earlier one */
    SEGOPS_IMPL_UNROLL
    for (uint32_t step = 16; step > 0; step /= 2)
        passed += shuffle(sample, passed + step - 1) <= this_lane() ? step : 0;
    passed <<= shift;
    SEGOPS_IMPL_ROLLED
    for (uint32_t step = 1U << shift >> 1; step > 0; step /= 2)
        passed += lane_of_last(passed + step) <= this_lane() ? step : 0;
    const uint32_t before = shuffle(passed, this_lane() - 1);
    return {this_lane() > 0 ? before : 0, passed};
}

} // namespace segops_impl

#endif
