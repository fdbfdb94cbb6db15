/* Searches in sorted ids or offsets: by a warp together, or by each thread alone. Whatever the
 * array holds, they stay within it. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_SEARCH_CUH
#define SEGOPS_IMPL_GPU_SPLIT_SEARCH_CUH

#include "../base/launch.cuh"
#include "../base/warp.cuh"

#include <type_traits>

namespace segops_impl {

/* Among this many offsets or more, a search first tries where even lengths would put its answer. */
constexpr int64_t guessed_search = 65536;

/* A half-open range of elements, or of segments. */
struct window {
    int64_t begin, end;

    SEGOPS_IMPL_DEVICE bool lies_within(int64_t count) const {
        return (begin >= 0) & (begin <= end) & (end <= count);
    }
    /* Whether its length fits 31 bits. */
    SEGOPS_IMPL_DEVICE bool is_short() const {
        return static_cast<uint64_t>(end - begin) <= INT32_MAX;
    }
};

/* The same in 32 bits. */
struct alignas(8) extent {
    uint32_t begin, end;
};

/* The last position in [low, high] whose margin is not negative, or any whose margin is in
 * [0, slack). Margins fall as positions rise, and the one at `low` is taken to qualify, unread.
 * Each half of the warp makes its own search, but both give the same `span`, a bound on high - low.
 * Margins that are out of order still give a position in [0, high]. */
template <class Margin>
SEGOPS_IMPL_DEVICE int64_t search(Margin margin, int64_t low, int64_t high, int64_t span,
                                  uint32_t slack) {
    const uint32_t own_half = 0xffffU << (this_lane() & 16);
    int shift = 60 - __clzll(span | 15);
    low = low >> shift << shift; /* so that neighbouring warps probe the same cache lines */
    for (;; shift = shift > 4 ? shift - 4 : 0) {
        const int64_t position = low + (int64_t{this_lane() % 16 + 1} << shift);
        const int64_t found = position <= high ? margin(position) : -1;
        low += int64_t{count_bits(ballot(found >= 0) & own_half)} << shift;
        const uint32_t within_slack = ballot(static_cast<uint64_t>(found) < slack);
        high = (within_slack & own_half) != 0 ? low : high;
        if (shift == 0 || ballot(low < high) == 0)
            return low;
    }
}

/* The same over [0, high], in three steps if the answer is within about 2,000 of the guess. */
template <class Margin>
SEGOPS_IMPL_DEVICE int64_t search_near(Margin margin, int64_t guess, int64_t high) {
    constexpr int64_t step = 256;
    int64_t low = 0, span = high;
    if (high >= guessed_search) {
        const int64_t first = (guess / step - 8) * step;
        const int64_t position = first + this_lane() % 16 * step;
        const uint32_t votes = ballot(position <= 0 || (position <= high && margin(position) >= 0));
        const uint32_t passed = count_bits(votes & (0xffffU << (this_lane() & 16)));
        if (ballot(passed % 16 == 0) == 0) {
            low = segops_impl_max(first + (passed - 1) * step, 0);
            span = step - 1;
        }
    }
    return search(margin, low, segops_impl_min(low + span, high), span, 0);
}

/* The elements that belong to these segments. Broken ids can put the end first. */
SEGOPS_IMPL_DEVICE window search_ids(const segops_impl_layout &seg, window segments) {
    const int64_t bound = this_lane() < 16 ? segments.begin : segments.end;
    const auto below_bound = [&](int64_t i) {
        return segops_impl_id(&seg, i - 1) < bound ? 0 : -1;
    };
    const int64_t found = search(below_bound, 0, seg.n, seg.n, 0);
    return {shuffle(found, 0), shuffle(found, 16)};
}

/* An element's rank is the number of these segments' offsets at or before it: 0 in front of them,
 * and one more than their number behind. This finds those of two elements, whose order broken
 * offsets can turn round. Needs m < 2^31. */
SEGOPS_IMPL_DEVICE extent find_ranks(const segops_impl_layout &seg, window segments, int64_t first,
                                     int64_t last) {
    const int64_t element = this_lane() < 16 ? first : last;
    const auto reached = [&](int64_t rank) {
        return segops_impl_read(seg.index, seg.index_bytes, segments.begin + rank - 1) <= element
                   ? 0
                   : -1;
    };
    const float density = __fdividef(static_cast<float>(seg.m), static_cast<float>(seg.n));
    const auto guess = static_cast<int64_t>(static_cast<float>(element) * density);
    const auto rank = static_cast<uint32_t>(
        search_near(reached, guess - segments.begin, segments.end - segments.begin + 1));
    return {shuffle(rank, 0), shuffle(rank, 16)};
}

/* The rank of element i, which must be one of these, the end included. */
template <class Offset, class Ranks, class Element>
SEGOPS_IMPL_DEVICE auto rank_among(const Offset *offsets, Ranks ranks, Element i) {
    while (ranks.begin < ranks.end) {
        const auto middle = (ranks.begin + ranks.end) / 2;
        if (offsets[middle] <= i)
            ranks.begin = middle + 1;
        else
            ranks.end = middle;
    }
    return ranks.begin;
}

/* Several bisections in step, so that their loads overlap. Moves each at(k) up to the last position
 * that has `reached(k, position)`, at most `span` further and not beyond `last`. */
template <uint32_t count, class At, class Reached>
SEGOPS_IMPL_DEVICE void bisect_each(At at, uint32_t span, uint32_t last, Reached reached) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t step = 1U << highest_bit(span); step > 0; step /= 2) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < count; ++k) {
            const uint32_t further = least(at(k) + step, last);
            at(k) = reached(k, further) ? further : at(k);
        }
    }
}

} // namespace segops_impl

#endif
