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

    /* A thread also counts a run of one id by itself, which covers one that comes too late. */
    const int64_t places = segops_impl_places(&seg);
    uint64_t id = UINT64_MAX;
    uint32_t run = 0;
    const auto end_run = [&] {
        if (!segops_impl_in_scope(&seg, places, static_cast<int64_t>(id)))
            return;
        const auto owner = static_cast<uint32_t>(id / slots + 1);
        const uint32_t found = atomicCAS(&cache.owners[id % slots], 0U, owner);
        if (found == 0 || found == owner)
            atomicAdd(&cache.counts[id % slots], run);
        else
            add_count(out + id, run);
    };
    for (int64_t i = first_item(); i < seg.n; i += item_step()) {
        const auto next = static_cast<uint64_t>(segops_impl_id(&seg, i));
        if (next != id) {
            end_run();
            id = next;
            run = 0;
        }
        ++run;
    }
    end_run();

    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < slots; slot += block_threads)
        if (cache.owners[slot] != 0)
            add_count(out + uint64_t{cache.owners[slot] - 1} * slots + slot, cache.counts[slot]);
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
