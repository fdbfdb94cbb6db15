/* Atomics on one address take turns, so each block first gathers what it can in shared memory. A
 * slot serves the first key that reaches it, which is likely to be a common one. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_BLOCK_CACHE_CUH
#define SEGOPS_IMPL_GPU_CONVERT_BLOCK_CACHE_CUH

#include "../base/launch.cuh"
#include "../base/warp.cuh"

namespace segops_impl {

/* A cache pays for its set-up if it can hold 1 in `cached_share` of the keys, and a block sees most
 * of those. Any other only has to catch the hot keys. From `coalesced_width` on, a row's atomics
 * share their sectors, and then it must hold all. */
constexpr int64_t most_slots = 4096, fewest_slots = 256, cached_share = 4, coalesced_width = 8;

/* A block takes at least this many items, and once every multiprocessor has one, so many for each
 * slot. */
constexpr int64_t block_items = 1024, slot_items = 4;

constexpr uint32_t no_slot = UINT32_MAX;

struct cache_plan {
    uint32_t blocks, slots_log2;
    uint32_t is_complete; /* every key has its own slot */
};

/* Values start as zeros. */
template <class Value>
struct block_cache {
    cache_plan plan;
    Value *values;
    uint32_t *owners; /* 1 + key / slots, or 0 */

    static size_t bytes(uint32_t slots_log2) {
        return (sizeof(Value) + sizeof(uint32_t)) << slots_log2;
    }

    static cache_plan plan_for(const segops_context *ctx, int64_t items, int64_t keys,
                               int64_t width, int64_t resident, int64_t most_blocks) {
        const int64_t spread =
            segops_impl_clamp(divide_up(items, block_items), 1, ctx->impl.multiprocessors);
        const int64_t held = segops_impl_clamp(keys, fewest_slots, most_slots);
        const bool pays = keys <= (width < coalesced_width ? cached_share : 1) * most_slots &&
                          items / spread >= keys / 2;
        const uint32_t log2 = log2_up(pays ? held : fewest_slots);
        const int64_t blocks =
            segops_impl_clamp(divide_up(items, segops_impl_max(slot_items << log2, block_items)),
                              spread, full_grid(ctx, resident, bytes(log2)));
        return {static_cast<uint32_t>(segops_impl_min(blocks, most_blocks)), log2,
                keys <= int64_t{1} << log2};
    }

    SEGOPS_IMPL_DEVICE uint32_t slots() const { return 1U << plan.slots_log2; }

    /* Keeps keys that are a power of two apart from wanting the same slot. */
    static SEGOPS_IMPL_DEVICE uint32_t skew(uint32_t lap) { return lap * 0x9e3779b1U >> 20; }

    /* The whole block calls this, and close. */
    static SEGOPS_IMPL_DEVICE block_cache open(cache_plan plan) {
        auto *const values = reinterpret_cast<Value *>(shared_memory);
        const block_cache cache = {plan, values,
                                   reinterpret_cast<uint32_t *>(values + (1U << plan.slots_log2))};
        SEGOPS_IMPL_ROLLED
        for (uint32_t slot = threadIdx.x; slot < cache.slots(); slot += block_threads)
            cache.owners[slot] = plan.is_complete, cache.values[slot] = {};
        __syncthreads();
        return cache;
    }

    /* The key's slot, or no_slot if another key has it. */
    template <class Key>
    SEGOPS_IMPL_DEVICE uint32_t find(Key key) const {
        const auto lap = static_cast<uint32_t>(key >> plan.slots_log2);
        const uint32_t slot = (static_cast<uint32_t>(key) + skew(lap)) & (slots() - 1);
        const uint32_t found = plan.is_complete ? 0 : atomicCAS(&owners[slot], 0U, lap + 1);
        return found == 0 || found == lap + 1 ? slot : no_slot;
    }

    /* Calls flush(key, value) for each value that is not zero. */
    template <class Flush>
    SEGOPS_IMPL_DEVICE void close(Flush flush) const {
        __syncthreads();
        SEGOPS_IMPL_ROLLED
        for (uint32_t slot = threadIdx.x; slot < slots(); slot += block_threads)
            if (const uint32_t lap = owners[slot] - 1; values[slot] != 0)
                flush(int64_t{lap} << plan.slots_log2 | ((slot - skew(lap)) & (slots() - 1)),
                      values[slot]);
    }
};

} // namespace segops_impl

#endif
