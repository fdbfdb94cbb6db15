/* Sorts several segments side by side in a block's shared memory.
 *
 * Each takes a whole number of runs, and each thread owns one run. It sorts that in registers, and
 * then the runs of a segment merge in pairs. So a short segment costs few merges, and the tile is
 * nearly full whatever the lengths. */
#ifndef SEGOPS_IMPL_GPU_ORDER_TILE_CUH
#define SEGOPS_IMPL_GPU_ORDER_TILE_CUH

#include "items.cuh"

namespace segops_impl {

/* An odd length spreads the runs over the banks. */
constexpr uint32_t run_items = 9, tile_items = run_items * block_threads;
static_assert(tile_items >= segops_impl_most_selected);

__host__ SEGOPS_IMPL_DEVICE constexpr uint32_t runs_for(uint32_t items) {
    return (items + run_items - 1) / run_items;
}

template <class Word>
struct item_run {
    item<Word> at[run_items];

    /* The elements from `local` on of the segment at `begin`, of which `left` exist. */
    SEGOPS_IMPL_DEVICE void load(const segops_impl_layout &seg, const ranking<Word> &call,
                                 int64_t begin, Word local, uint32_t left) {
        Word keys[run_items];
        call.template load<1>(seg, begin + static_cast<int64_t>(local), left, keys);
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < run_items; ++j)
            at[j] = j < left ? item<Word>{local + j, keys[j]} : item<Word>::none();
    }

    SEGOPS_IMPL_DEVICE void store(item<Word> *tile) const {
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < run_items; ++j)
            tile[this_thread() * run_items + j] = at[j];
    }

    /* A network of 25 exchanges, each given by its two digits. */
    SEGOPS_IMPL_DEVICE void sort() {
        constexpr uint32_t network[] = {1,  34, 67, 12, 45, 78, 1,  34, 67, 3,  36, 3, 14,
                                        47, 14, 25, 58, 25, 13, 57, 26, 46, 24, 23, 56};
        SEGOPS_IMPL_UNROLL
        for (const uint32_t pair : network) {
            const item<Word> a = at[pair / 10], b = at[pair % 10];
            const bool swaps = b.precedes(a);
            at[pair / 10] = swaps ? b : a;
            at[pair % 10] = swaps ? a : b;
        }
    }

    /* Takes what follows the first `skipped` in the merge of the tile's [begin, middle) and
     * [middle, end). */
    SEGOPS_IMPL_DEVICE void merge(const item<Word> *tile, uint32_t begin, uint32_t middle,
                                  uint32_t end, uint32_t skipped) {
        const uint32_t both = begin + middle + skipped; /* the sum of the two positions */
        uint32_t first = most(both, begin + end) - end;
        SEGOPS_IMPL_ROLLED
        for (uint32_t last = least(begin + skipped, middle); first < last;) {
            const uint32_t probe = (first + last) / 2;
            if (tile[probe].precedes(tile[both - 1 - probe]))
                first = probe + 1;
            else
                last = probe;
        }
        /* The fresh item is at `first`, in the stretch that ends at `limit`. The other stretch's
         * position and end follow from their sums. */
        uint32_t limit = middle;
        item<Word> held = both - first < end ? tile[both - first] : item<Word>::none();
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < run_items; ++j, ++first) {
            const item<Word> fresh = first < limit ? tile[first] : item<Word>::none();
            const bool swaps = held.precedes(fresh);
            at[j] = swaps ? held : fresh;
            held = swaps ? fresh : held;
            first = swaps ? both + j - first : first;
            limit = swaps ? middle + end - limit : limit;
        }
    }

    /* The whole block calls this, each thread with run `own` of its segment's `runs`, or with no
     * runs. It ends with a barrier, after which the tile holds the `wanted` first runs of each
     * segment sorted. */
    SEGOPS_IMPL_DEVICE void sort_in(item<Word> *tile, uint32_t own, uint32_t runs,
                                    uint32_t wanted = block_threads) {
        const uint32_t origin = this_thread() - own;
        if (runs > 0) {
            sort();
            store(tile);
        }
        SEGOPS_IMPL_ROLLED
        for (uint32_t width = 1; __syncthreads_or(width < runs); width *= 2) {
            const uint32_t first = own & (0 - 2 * width);
            const bool merges = (first + width < runs) & (own - first < wanted);
            if (merges)
                merge(tile, (origin + first) * run_items, (origin + first + width) * run_items,
                      (origin + least(first + 2 * width, runs)) * run_items,
                      (own - first) * run_items);
            __syncthreads();
            if (merges)
                store(tile);
        }
    }
};

} // namespace segops_impl

#endif
