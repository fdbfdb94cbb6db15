/* Counts unsorted ids. Integer atomics give the same bits in any order. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_HISTOGRAM_CUH
#define SEGOPS_IMPL_GPU_CONVERT_HISTOGRAM_CUH

#include "../base/launch.cuh"
#include "../base/warp.cuh"

#include <type_traits>

namespace segops_impl {

/* Atomics on one address take turns, so each block first gathers what it can in shared memory.
 * A slot serves the first key that reaches it, which is likely to be a common one. */
template <class Value, uint32_t slots>
struct block_cache {
    uint32_t owners[slots]; /* 1 + key / slots, or 0 */
    Value values[slots];

    /* Keeps keys that are a power of two apart from wanting the same slot. */
    static SEGOPS_IMPL_DEVICE uint32_t skew(uint32_t owner) { return owner * 0x9e3779b1U >> 20; }

    /* The whole block calls this, and close. */
    static SEGOPS_IMPL_DEVICE block_cache &open() {
        auto &cache = *reinterpret_cast<block_cache *>(shared_memory);
        for (uint32_t slot = threadIdx.x; slot < slots; slot += block_threads)
            cache.owners[slot] = 0, cache.values[slot] = {};
        __syncthreads();
        return cache;
    }

    /* Null if another key has its slot. */
    SEGOPS_IMPL_DEVICE Value *find(int64_t key) {
        const auto owner = static_cast<uint32_t>(static_cast<uint64_t>(key) / slots + 1);
        const uint32_t slot = (static_cast<uint32_t>(key) + skew(owner)) % slots;
        const uint32_t found = atomicCAS(&owners[slot], 0U, owner);
        return found == 0 || found == owner ? values + slot : nullptr;
    }

    /* Calls flush(key, value) for each slot in use. */
    template <class Flush>
    SEGOPS_IMPL_DEVICE void close(Flush flush) const {
        __syncthreads();
        for (uint32_t slot = threadIdx.x; slot < slots; slot += block_threads)
            if (const uint32_t owner = owners[slot]; owner != 0)
                flush(int64_t{owner - 1} * slots + (slot - skew(owner)) % slots, values[slot]);
    }

    /* A block takes at least as many items as it has slots. */
    static int64_t blocks(const segops_context *ctx, int64_t items, int64_t cap) {
        return segops_impl_clamp(
            divide_up(items, slots), 1,
            segops_impl_min(full_grid(ctx, convert_blocks, sizeof(block_cache)), cap));
    }
};
typedef block_cache<uint32_t, 4096> histogram_cache;

template <class Count>
SEGOPS_IMPL_DEVICE void add_count(Count *total, uint32_t count) {
    typedef std::conditional_t<sizeof(Count) == 4, unsigned, unsigned long long> atomic;
    atomicAdd(reinterpret_cast<atomic *>(total), atomic{count});
}

template <class Count>
__global__ void histogram_kernel(segops_impl_layout seg, Count *out) {
    histogram_cache &cache = histogram_cache::open();
    const int64_t places = segops_impl_places(&seg);
    for (int64_t i = first_item(); any_lane(i < seg.n); i += item_step()) {
        const int64_t id = i < seg.n ? segops_impl_id(&seg, i) : -1;
        /* Lane 0 counts for all that have its id, in case one id is everywhere. */
        const uint32_t like_first = ballot(id == shuffle(id, 0));
        const uint32_t count =
            this_lane() == 0 ? count_bits(like_first) : ~like_first >> this_lane() & 1;
        bool misses = false;
        if (count > 0 && segops_impl_in_scope(&seg, places, id)) {
            uint32_t *const total = cache.find(id);
            misses = total == nullptr;
            if (!misses)
                atomicAdd(total, count);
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
    const int64_t fewest = (seg.n >> 31) + 1; /* a block counts in 32 bits */
    return launch(ctx, histogram_kernel<Count>,
                  segops_impl_max(histogram_cache::blocks(ctx, seg.n, seg.max_blocks), fewest),
                  sizeof(histogram_cache), seg, out);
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
