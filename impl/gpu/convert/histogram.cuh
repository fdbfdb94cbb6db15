/* Counts unsorted ids. Integer atomics give the same bits in any order. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_HISTOGRAM_CUH
#define SEGOPS_IMPL_GPU_CONVERT_HISTOGRAM_CUH

#include "block_cache.cuh"

#include <type_traits>

namespace segops_impl {

template <class Count>
SEGOPS_IMPL_DEVICE void add_count(Count *total, uint32_t count) {
    typedef std::conditional_t<sizeof(Count) == 4, unsigned, unsigned long long> atomic;
    atomicAdd(reinterpret_cast<atomic *>(total), atomic{count});
}

template <class Count>
__global__ void histogram_kernel(segops_impl_layout seg, Count *out, cache_plan caching) {
    const auto cache = block_cache<uint32_t>::open(caching);
    await_stream();
    const int64_t places = segops_impl_places(&seg);
    for (int64_t i = first_item(); any_lane(i < seg.n); i += item_step()) {
        const int64_t id = i < seg.n ? segops_impl_id(&seg, i) : -1;
        /* Lane 0 counts for all that have its id, in case one id is everywhere. */
        const uint32_t like_first = ballot(id == shuffle(id, 0));
        const uint32_t count =
            this_lane() == 0 ? count_bits(like_first) : ~like_first >> this_lane() & 1;
        bool misses = false;
        if (count > 0 && segops_impl_in_scope(&seg, places, id)) {
            const uint32_t slot = cache.find(id);
            misses = slot == no_slot;
            if (!misses)
                atomicAdd(cache.values + slot, count);
        }
        /* A common id may come too late for a slot. */
        const uint32_t missing = ballot(misses);
        if (misses) {
            const uint32_t same = __match_any_sync(missing, static_cast<unsigned long long>(id));
            if ((same & lanes_below()) == 0)
                add_count(out + id, count_bits(same) - 1 + count);
        }
    }
    cache.close([&](int64_t id, uint32_t count) { add_count(out + id, count); });
}

template <class Count>
segops_status add_counts(segops_context *ctx, segops_impl_layout seg, Count *out) {
    typedef block_cache<uint32_t> cache;
    const cache_plan caching =
        cache::plan_for(ctx, seg.n, seg.m, 1, convert_blocks, seg.max_blocks);
    const int64_t fewest = (seg.n >> 31) + 1; /* a block counts in 32 bits */
    return launch_early(ctx, histogram_kernel<Count>, {segops_impl_max(caching.blocks, fewest)},
                        cache::bytes(caching.slots_log2), seg, out, caching);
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
    SEGOPS_IMPL_TRY(fill_with(0));
    SEGOPS_IMPL_TRY(add_counts(ctx, seg, out));
    return fill != 0 ? fill_with(fill) : SEGOPS_OK;
}

} // namespace segops_impl

#endif
