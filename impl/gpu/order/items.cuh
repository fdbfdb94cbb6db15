/* The items that top_k, sort and quantile compare: how they are loaded, and written out.
 *
 * A Word is 32 bits where a key and a place in a segment both fit that, and else 64. The kernels
 * learn the scalar type as they run, so that all types share them. */
#ifndef SEGOPS_IMPL_GPU_ORDER_ITEMS_CUH
#define SEGOPS_IMPL_GPU_ORDER_ITEMS_CUH

#include "../../core/ranking.h"
#include "../whole/long_segments.cuh"

namespace segops_impl {

template <class Word>
struct alignas(2 * sizeof(Word)) item {
    Word local, key;

    /* It follows every real one. */
    static SEGOPS_IMPL_DEVICE item none() { return {~Word{0}, ~Word{0}}; }

    SEGOPS_IMPL_DEVICE bool precedes(const item &other) const {
        if constexpr (sizeof(Word) == 4)
            return (uint64_t{key} << 32 | local) < (uint64_t{other.key} << 32 | other.local);
        else
            return (key < other.key) | ((key == other.key) & (local < other.local));
    }
};

template <class Word>
SEGOPS_IMPL_FN uint64_t top_aligned(Word word) {
    return uint64_t{word} << (64 - 8 * sizeof(Word));
}

template <class Word>
struct ranking : segops_impl_ranking {
    static constexpr bool is_wide = sizeof(Word) == 8;

    SEGOPS_IMPL_DEVICE segops_impl_key32_format narrow() const {
        const auto top = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
        return {top(format.used), top(format.negated), top(format.infinity), top(format.flipped),
                top(format.nan)};
    }
    SEGOPS_IMPL_DEVICE Word used() const {
        return static_cast<Word>(is_wide ? format.used : narrow().used);
    }

    /* keys[j] is that of element first + j step, if j step is below `left`, which must be positive.
     * Any other is the last key that there can be. */
    template <uint32_t step, uint32_t count>
    SEGOPS_IMPL_DEVICE void load(const segops_impl_layout &seg, int64_t first, uint32_t left,
                                 Word (&keys)[count]) const {
        const auto load_as = [&](auto scalar, auto at) {
            const auto *const from = static_cast<const decltype(scalar) *>(x) + at(0);
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < count; ++j)
                keys[j] =
                    j == 0 || j * step < left
                        ? from[at(j) - at(0)]
                        : static_cast<decltype(scalar)>(last_bits >> (64 - 8 * sizeof scalar));
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < count; ++j)
                keys[j] <<= 8 * (sizeof(Word) - sizeof scalar);
        };
        const auto load_at = [&](auto at) {
            if (bytes == sizeof(Word))
                load_as(Word(), at);
            else if (!is_wide || bytes == 2)
                load_as(uint16_t(), at); /* NOLINT(bugprone-branch-clone): the types differ */
            else
                load_as(uint32_t(), at);
        };
        if (SEGOPS_IMPL_BUILDS(segops_impl_with_permute) &&
            segops_impl_has(&seg, segops_impl_permuted)) {
            int64_t index[count];
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < count; ++j)
                index[j] = first + (j * step < left ? j * step : 0);
            look_up(seg.order, seg.order_bytes, index);
            load_at([&](uint32_t j) { return index[j]; });
        } else {
            load_at([&](uint32_t j) { return first + int64_t{step} * j; });
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < count; ++j) {
            if constexpr (is_wide)
                keys[j] = segops_impl_key64_of(format, keys[j]);
            else
                keys[j] = segops_impl_key32_of(narrow(), keys[j]);
        }
    }

    /* Writes output `at`, from an item of the segment that starts at `begin`. */
    SEGOPS_IMPL_DEVICE void put(const segops_impl_layout &seg, int64_t at, int64_t begin,
                                item<Word> ranked) const {
        const auto local = static_cast<int64_t>(ranked.local);
        if constexpr (is_wide)
            segops_impl_put_ranked(&seg, this, at, begin, local,
                                   segops_impl_key64_bits(format, ranked.key),
                                   segops_impl_key64_is_shared(format, ranked.key));
        else
            segops_impl_put_ranked(&seg, this, at, begin, local,
                                   top_aligned(segops_impl_key32_bits(narrow(), ranked.key)),
                                   segops_impl_key32_is_shared(narrow(), ranked.key));
    }
};

/* Hidden, or all that follows from it would hold registers through the kernel's outer loops. */
SEGOPS_IMPL_DEVICE uint32_t this_thread() { return hidden(threadIdx.x); }

/* The blocks that share a long segment. If they are several, their launch is cooperative. It lies
 * in shared memory, to spare registers. */
struct crew {
    uint32_t member, size;
    uint32_t *arrivals;
    uint32_t awaited; /* arrivals, at all barriers so far */
    void *area;       /* in the workspace, for a selection */

    /* All their threads call this. */
    SEGOPS_IMPL_DEVICE void await() {
        __syncthreads();
        if (size == 1)
            return;
        if (threadIdx.x == 0)
            meet(arrivals, awaited += size);
        __syncthreads();
    }

    /* This member's part of so many things. */
    SEGOPS_IMPL_DEVICE window share_of(int64_t count) const {
        if (size == 1)
            return {0, count};
        return {count * member / size, count * (member + 1) / size};
    }
};

} // namespace segops_impl

#endif
