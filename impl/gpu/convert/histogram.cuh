/* Counts unsorted ids. Integer atomics give the same bits in any order. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_HISTOGRAM_CUH
#define SEGOPS_IMPL_GPU_CONVERT_HISTOGRAM_CUH

#include "../base/launch.cuh"
#include "../base/warp.cuh"

#include <type_traits>

namespace segops_impl {

/* Atomics on one address take turns, so each block first gathers what it can in shared memory.
 * A slot serves the first id that reaches it, which is likely to be a common one. */
struct histogram_cache {
    static constexpr uint32_t slots = 4096;
    uint32_t owners[slots]; /* 1 + id / slots, or 0 */
    uint32_t counts[slots];

    /* Keeps ids that are a power of two apart from wanting the same slot. */
    static SEGOPS_IMPL_DEVICE uint32_t skew(uint32_t owner) { return owner * 0x9e3779b1U >> 20; }
};

template <class Count>
SEGOPS_IMPL_DEVICE void add_count(Count *total, uint32_t count) {
    typedef std::conditional_t<sizeof(Count) == 4, unsigned, unsigned long long> atomic;
    atomicAdd(reinterpret_cast<atomic *>(total), atomic{count});
}

template <class Count>
__global__ void histogram_kernel(segops_impl_layout seg, Count *out) {
    constexpr uint32_t slots = histogram_cache::slots;
    auto &cache = *reinterpret_cast<histogram_cache *>(shared_memory);
    for (uint32_t slot = threadIdx.x; slot < slots; slot += block_threads)
        cache.owners[slot] = cache.counts[slot] = 0;
    __syncthreads();

    const int64_t places = segops_impl_places(&seg);
    for (int64_t i = first_item(); any_lane(i < seg.n); i += item_step()) {
        const int64_t id = i < seg.n ? segops_impl_id(&seg, i) : -1;
        /* Lane 0 counts for all that have its id, in case one id is everywhere. */
        const uint32_t like_first = ballot(id == shuffle(id, 0));
        const uint32_t count =
            this_lane() == 0 ? count_bits(like_first) : ~like_first >> this_lane() & 1;
        bool misses = false;
        if (count > 0 && segops_impl_in_scope(&seg, places, id)) {
            const auto owner = static_cast<uint32_t>(id / slots + 1);
            const uint32_t slot =
                (static_cast<uint32_t>(id) + histogram_cache::skew(owner)) % slots;
            const uint32_t found = atomicCAS(&cache.owners[slot], 0U, owner);
            misses = found != 0 && found != owner;
            if (!misses)
                atomicAdd(&cache.counts[slot], count);
        }
        /* A common id may come too late for a slot. */
        const uint32_t missing = ballot(misses);
        if (misses) {
            const uint32_t same = __match_any_sync(missing, static_cast<unsigned long long>(id));
            if ((same & lanes_below()) == 0)
                add_count(out + id, count_bits(same) - 1 + count);
        }
    }

    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < slots; slot += block_threads)
        if (const uint32_t owner = cache.owners[slot]; owner != 0)
            add_count(out + uint64_t{owner - 1} * slots +
                          (slot - histogram_cache::skew(owner)) % slots,
                      cache.counts[slot]);
}

/* Zeroes the counts in scope, or else replaces those that are zero. */
template <class Count>
__global__ void fill_counts_kernel(segops_impl_layout seg, Count *out, Count fill) {
    const int64_t stop = seg.first + segops_impl_places(&seg);
    for (int64_t s = seg.first + first_item(); s < stop; s += item_step())
        if (segops_impl_unmasked(&seg, s) && (fill == 0 || out[s] == 0))
            out[s] = fill;
}

/* Needs m > 0. */
template <class Count>
segops_status cuda_histogram(segops_context *ctx, segops_impl_layout seg, Count *out, Count fill) {
    const auto fill_with = [&](Count value) {
        return launch(ctx, fill_counts_kernel<Count>, stride_blocks(ctx, seg.count, seg.max_blocks),
                      0, seg, out, value);
    };
    const int64_t most_blocks =
        segops_impl_min(full_grid(ctx, convert_blocks, sizeof(histogram_cache)), seg.max_blocks);
    const int64_t wanted = segops_impl_min(divide_up(seg.n, histogram_cache::slots), most_blocks);
    const int64_t fewest = (seg.n >> 31) + 1; /* a block counts in 32 bits */
    SEGOPS_IMPL_TRY(fill_with(0));
    SEGOPS_IMPL_TRY(launch(ctx, histogram_kernel<Count>, segops_impl_max(wanted, fewest),
                           sizeof(histogram_cache), seg, out));
    return fill != 0 ? fill_with(fill) : SEGOPS_OK;
}

} // namespace segops_impl

#endif
