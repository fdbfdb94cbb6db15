/* Sorts a segment that is longer than a tile. A crew sorts its tiles into scratch memory, and then
 * merges those in pairs, back and forth. The last pass writes the outputs. */
#ifndef SEGOPS_IMPL_GPU_ORDER_MERGE_CUH
#define SEGOPS_IMPL_GPU_ORDER_MERGE_CUH

#include "tile.cuh"

namespace segops_impl {

/* A tile of a pass's output is made of two stretches of its input. */
struct tile_sources {
    int64_t first, second;
    uint32_t from_first;
};

/* All threads of the crew call its functions. */
template <class Word>
struct long_sort {
    const segops_impl_layout &seg;
    const ranking<Word> &call;
    int64_t segment, begin, length;
    item<Word> *tile;
    tile_sources *sources; /* one for each warp */

    SEGOPS_IMPL_DEVICE uint32_t items_of(int64_t t) const {
        return static_cast<uint32_t>(segops_impl_min(length - t * tile_items, tile_items));
    }

    /* From shared memory to tile t of `to`, or with none to the outputs. */
    SEGOPS_IMPL_DEVICE void flush(int64_t t, item<Word> *to) const {
        const int64_t first = t * tile_items;
        const bool wants_all = call.wants == segops_impl_wants_all;
        const uint32_t count = items_of(t);
        SEGOPS_IMPL_UNROLL_3
        for (uint32_t j = this_thread(); j < count && to != nullptr; j += block_threads)
            to[first + j] = tile[j];
        SEGOPS_IMPL_ROLLED
        for (uint32_t j = this_thread();
             j < count && to == nullptr && (wants_all || first + j < call.k); j += block_threads) {
            item<Word> ranked = tile[j];
            /* Broken segments can overlap, and so share their scratch. */
            ranked.local = ranked.local < static_cast<Word>(length) ? ranked.local : 0;
            call.put(seg,
                     wants_all ? segops_impl_ordered(&seg, begin + first + j)
                               : segment * call.k + first + j,
                     begin, ranked);
        }
        __syncthreads();
    }

    /* Each half of the warp finds one end of tile t, where sorted stretches are `width` tiles long.
     */
    SEGOPS_IMPL_DEVICE tile_sources locate(const item<Word> *from, int64_t t, int64_t width) const {
        const int64_t first = (t & -(2 * width)) * tile_items;
        const int64_t second = segops_impl_min(first + width * tile_items, length);
        const int64_t end = segops_impl_min(second + width * tile_items, length);
        const int64_t done = t * tile_items + (this_lane() < 16 ? 0 : items_of(t)) - first;
        const int64_t fewest = segops_impl_max(done - (end - second), 0);
        const auto belongs = [&](int64_t more) {
            return from[first + fewest + more - 1].precedes(from[second + done - fewest - more])
                       ? 0
                       : -1;
        };
        const int64_t taken =
            fewest +
            search(belongs, 0, segops_impl_min(done, second - first) - fewest, end - second, 0);
        const int64_t earlier = shuffle(taken, 0), through = shuffle(taken, 16);
        const int64_t later = second + (t * tile_items - first) - earlier;
        /* Whatever the scratch holds, both stretches stay within the segment. */
        const int64_t count = segops_impl_clamp(
            through - earlier, segops_impl_max(later + items_of(t) - end, 0), items_of(t));
        return {first + earlier, later, static_cast<uint32_t>(count)};
    }

    SEGOPS_IMPL_DEVICE void merge_tile(const item<Word> *from, tile_sources of,
                                       uint32_t count) const {
        item_run<Word> run;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < run_items; ++k) {
            const uint32_t j = least(k * block_threads + this_thread(), count - 1);
            run.at[k] = from[j < of.from_first ? of.first + j : of.second + (j - of.from_first)];
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < run_items; ++k)
            tile[k * block_threads + this_thread()] = run.at[k];
        __syncthreads();
        run.merge(tile, 0, of.from_first, count, least(this_thread() * run_items, count));
        __syncthreads();
        run.store(tile);
        __syncthreads();
    }

    SEGOPS_IMPL_DEVICE void run(crew &team) const {
        const int64_t tiles = divide_up(length, tile_items);
        const window own = team.share_of(tiles);
        item<Word> *from = static_cast<item<Word> *>(call.scratch) + begin, *to = from + seg.n;
        SEGOPS_IMPL_ROLLED
        for (int64_t t = own.begin; t < own.end; ++t) {
            const uint32_t count = items_of(t), skipped = this_thread() * run_items;
            item_run<Word> mine = {};
            if (skipped < count)
                mine.load(seg, call, begin, static_cast<Word>(t) * tile_items + skipped,
                          count - skipped);
            mine.sort_in(tile, this_thread(), skipped < count ? runs_for(count) : 0);
            flush(t, from);
        }
        SEGOPS_IMPL_ROLLED
        for (int64_t width = 1; width < tiles; width *= 2) {
            team.await();
            SEGOPS_IMPL_ROLLED
            for (int64_t t = own.begin; t < own.end; ++t) {
                const uint32_t turn = static_cast<uint32_t>(t - own.begin) % block_warps;
                if (turn == 0) {
                    const uint32_t warp = this_warp();
                    if (t + warp < own.end) {
                        const tile_sources found = locate(from, t + warp, width);
                        if (this_lane() == 0)
                            sources[warp] = found;
                    }
                    __syncthreads();
                }
                merge_tile(from, sources[turn], items_of(t));
                flush(t, 2 * width < tiles ? to : nullptr);
            }
            item<Word> *const written = to;
            to = from, from = written;
        }
        SEGOPS_IMPL_ROLLED
        for (int64_t rank = length + int64_t{team.member} * block_threads + this_thread();
             rank < call.k; rank += int64_t{team.size} * block_threads)
            segops_impl_put_filler(&call, segment * call.k + rank);
    }
};

} // namespace segops_impl

#endif
