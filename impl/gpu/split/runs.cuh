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

/* The run of each lane's segments among all the sorted ids. The fewer lanes ask, the more of them
 * share each search, and the fewer steps it takes. */
SEGOPS_IMPL_DEVICE window find_runs(const segops_impl_layout &seg, bool asks, window segments) {
    const uint32_t asking = ballot(asks);
    if (asking == 0)
        return {0, 0};
    const uint32_t lane = this_lane();
    const bool alone = count_bits(asking) > 8;
    const int group_log2 = alone ? 0 : __clz(static_cast<int>(count_bits(asking) - 1)) - 27;
    const uint32_t group = all_lanes >> (32 - (1 << group_log2))
                                            << (lane >> group_log2 << group_log2);
    uint32_t served = alone ? asking & (1U << lane) : asking;
    SEGOPS_IMPL_ROLLED
    for (uint32_t passed = 0; !alone && passed < lane >> group_log2; ++passed)
        served &= served - 1;
    const window bounds = shuffle(segments, lowest_bit(served));

    /* A group's last lane rests, so that a step cannot reach into the next one up. */
    const int bits = alone ? 1 : group_log2;
    const int64_t probe = alone ? 1 : (lane + 1) % (1U << group_log2);
    window run = {0, 0};
    with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
        SEGOPS_IMPL_ROLLED
        for (int shift = (63 - __clzll(seg.n | 1)) / bits * bits; shift >= 0; shift -= bits) {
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
    return shuffle(run, alone ? lane : count_bits(asking & lanes_below()) << group_log2);
}

/* The same for lane j's segment `first` + j, if its run lies within `all`. The warp takes 32
 * samples there, which leaves each lane a short search of its own. */
SEGOPS_IMPL_DEVICE window find_next_runs(const segops_impl_layout &seg, int64_t first, window all) {
    const int64_t id = first + this_lane(), length = segops_impl_max(all.end - all.begin, 0);
    const int shift = 59 - __clzll(length | 31);
    int64_t passed = 0; /* elements of this segment or an earlier one */
    with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
        const auto last_of = [&](int64_t elements) {
            return elements <= length ? int64_t{ids[all.begin + elements - 1]} : INT64_MAX;
        };
        const auto sample = static_cast<uint32_t>(
            segops_impl_clamp(last_of(int64_t{this_lane() + 1} << shift), first, first + 32) -
            first);
        uint32_t samples = 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t step = 16; step > 0; step /= 2)
            samples += shuffle(sample, samples + step - 1) <= this_lane() ? step : 0;
        passed = int64_t{samples} << shift;
        SEGOPS_IMPL_ROLLED
        for (int64_t step = int64_t{1} << shift >> 1; step > 0; step /= 2)
            passed += last_of(passed + step) <= id ? step : 0;
    });
    const int64_t before = shuffle(passed, this_lane() - 1);
    return {all.begin + (this_lane() > 0 ? before : 0), all.begin + passed};
}

} // namespace segops_impl

#endif
