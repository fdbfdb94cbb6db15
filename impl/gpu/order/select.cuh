/* Finds the few items of a long segment that top_k or quantile needs, without sorting it.
 *
 * A band of items holds the wanted rank. Each sweep counts the band's items in bins, and narrows it
 * to one: by key, and among equal keys by place. Once few enough are left, a last sweep collects
 * them in any order, for the tile to sort. */
#ifndef SEGOPS_IMPL_GPU_ORDER_SELECT_CUH
#define SEGOPS_IMPL_GPU_ORDER_SELECT_CUH

#include "tile.cuh"

namespace segops_impl {

/* A thread's keys in flight, and its bins. */
template <class Word>
constexpr uint32_t sweep_depth = 32 / sizeof(Word);

/* What a sweep learns. All of it starts at zero, so a least key is kept as the greatest complement.
 */
template <class Word, class Count, uint32_t threads>
struct alignas(16) tally {
    Count bins[threads * sweep_depth<Word>];
    Word not_least, greatest;
};

/* The shared memory of a warp or a block. */
template <class Word, uint32_t threads>
struct select_memory {
    tally<Word, uint32_t, threads> own;
    Word sums[threads / 32];
    Word before, within; /* the items of the band before the chosen bin, and in it */
    uint32_t chosen, collected;
};

/* Where a crew meets, in the workspace. A block can be one sweep ahead of another. */
template <class Word>
struct crew_area {
    union {
        tally<Word, Word, block_threads> tallies[2];
        item<Word> items[tile_items];
    };
    Word not_next;
    uint32_t collected;
};

template <class Word>
struct greatest_word {
    typedef Word state;
    static SEGOPS_IMPL_DEVICE Word join(Word a, Word b) { return a > b ? a : b; }
};

/* The whole warp calls this. */
template <class Word>
SEGOPS_IMPL_DEVICE void raise_to(Word *greatest, Word own) {
    own = warp_total<greatest_word<Word>>(own);
    if (this_lane() == 0)
        atomicMax(greatest, own);
}

struct selection {
    uint32_t count; /* of items in the tile */
    uint32_t rank;  /* of a quantile, among those */
};

/* All `threads` of a warp, or of each block of a crew, call its functions. */
template <class Word, uint32_t threads>
struct selector {
    static constexpr uint32_t depth = sweep_depth<Word>, bins_log2 = log2_up(threads * depth);
    static constexpr bool in_block = threads > 32;
    const segops_impl_layout &seg;
    const ranking<Word> &call;
    select_memory<Word, threads> &memory;
    int64_t begin, length;
    crew team = {};
    crew_area<Word> *area = nullptr;

    item<Word> low = {0, 0}, high = {0, 0}; /* the band, with both ends */
    Word before = 0, within = 0;            /* the items before it, and in it */
    Word greatest = 0;                      /* of all keys */

    SEGOPS_IMPL_DEVICE uint32_t member() const { return threadIdx.x % threads; }
    SEGOPS_IMPL_DEVICE bool is_shared() const { return in_block && team.size > 1; }
    SEGOPS_IMPL_DEVICE void await() const {
        if constexpr (in_block)
            __syncthreads();
        else
            __syncwarp();
    }

    /* Calls visit(keys, first, left) for each trip of the thread: key j is at first + j threads, if
     * j threads is below `left`. */
    template <class Visit>
    SEGOPS_IMPL_DEVICE void sweep(Visit visit) const {
        const window part = in_block ? team.share_of(length) : window{0, length};
        const auto end = static_cast<Word>(part.end);
        SEGOPS_IMPL_ROLLED
        for (Word first = static_cast<Word>(part.begin) + member(); first < end;
             first += threads * depth) {
            Word keys[depth];
            const auto left = static_cast<uint32_t>(end - first);
            call.template load<threads>(seg, begin + static_cast<int64_t>(first), left, keys);
            visit(keys, first, left);
        }
        __syncwarp();
    }

    /* Counts the band in bins of 2^shift, from `from` up to `span` above that. */
    SEGOPS_IMPL_DEVICE void count(bool by_place, Word from, Word span, uint32_t shift,
                                  bool finds_ends) const {
        auto &own = memory.own;
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < depth; ++j)
            own.bins[member() * depth + j] = 0;
        if (member() == 0 && finds_ends)
            own.not_least = own.greatest = 0;
        await();
        Word lowest = ~Word{0}, highest = 0;
        sweep([&](Word(&keys)[depth], Word first, uint32_t left) {
            if (finds_ends) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t j = 0; j < depth; ++j) {
                    lowest = j * threads < left && keys[j] < lowest ? keys[j] : lowest;
                    highest = j * threads < left && keys[j] > highest ? keys[j] : highest;
                }
            } else if (by_place) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t j = 0; j < depth; ++j)
                    keys[j] = keys[j] == low.key ? first + j * threads : ~Word{0};
            }
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j)
                if ((j * threads < left) & (keys[j] - from <= span))
                    atomicAdd(&own.bins[(keys[j] - from) >> shift], 1U);
        });
        if (finds_ends) {
            raise_to(&own.not_least, ~lowest);
            raise_to(&own.greatest, highest);
        }
        await();
    }

    /* Adds the block's tally to the crew's. */
    SEGOPS_IMPL_DEVICE const tally<Word, Word, block_threads> &pool(uint32_t pass) {
        auto &all = area->tallies[pass % 2];
        if (team.member == 0) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j)
                all.bins[j * threads + member()] = 0;
            if (member() == 0)
                all.not_least = all.greatest = area->not_next = area->collected = 0;
        }
        team.await();
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < depth; ++j)
            if (memory.own.bins[j * threads + member()] != 0)
                atomicAdd(&all.bins[j * threads + member()],
                          Word{memory.own.bins[j * threads + member()]});
        if (member() == 0) {
            atomicMax(&all.not_least, memory.own.not_least);
            atomicMax(&all.greatest, memory.own.greatest);
        }
        team.await();
        return all;
    }

    /* Notes the bin that holds this rank of the band. */
    SEGOPS_IMPL_DEVICE void choose(const Word (&counts)[depth], Word rank) const {
        Word own = 0;
        SEGOPS_IMPL_UNROLL
        for (const Word count : counts)
            own += count;
        Word passed = in_block ? block_sum_below(own, memory.sums)
                               : warp_scan<wrapping_sum<Word>>(own, 0) - own;
        if (rank - passed < own) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; passed += counts[j++])
                if (rank - passed < counts[j])
                    memory.chosen = member() * depth + j, memory.before = passed,
                    memory.within = counts[j];
        }
        await();
    }

    SEGOPS_IMPL_DEVICE void narrow(Word rank, uint32_t pass) {
        const bool by_place = low.key == high.key;
        Word from = by_place ? low.local : low.key;
        Word span = (by_place ? high.local : high.key) - from;
        const uint32_t shift =
            most(static_cast<uint32_t>(64 - __clzll(static_cast<long long>(span))), bins_log2) -
            bins_log2;
        count(by_place, from, span, shift, pass == 0);
        Word counts[depth], lowest = 0;
        const auto read = [&](const auto &found) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j)
                counts[j] = found.bins[member() * depth + j];
            if (pass == 0)
                lowest = ~found.not_least, greatest = found.greatest;
        };
        if (is_shared())
            read(pool(pass));
        else
            read(memory.own);
        choose(counts, rank - before);
        before += memory.before;
        within = memory.within;
        const Word skipped = Word{memory.chosen} << shift, last = (Word{1} << shift) - 1;
        from += skipped;
        span = span - skipped < last ? span - skipped : last;
        if (by_place) {
            low.local = from, high.local = from + span;
        } else {
            low.key = from > lowest ? from : lowest;
            high.key = (from + span < greatest ? from + span : greatest) & call.used();
        }
    }

    /* Puts the band in `to`, and returns the least key after it. */
    SEGOPS_IMPL_DEVICE Word collect(item<Word> *to, uint32_t *collected, uint32_t room,
                                    bool wants_next) const {
        Word next = greatest;
        sweep([&](const Word(&keys)[depth], Word first, uint32_t left) {
            uint32_t kept = 0;
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j)
                kept |= (j * threads < left) & !high.precedes({first + j * threads, keys[j]})
                            ? 1U << j
                            : 0;
            if (wants_next) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t j = 0; j < depth; ++j) {
                    next = (j * threads < left) & ((kept >> j & 1) == 0) & (keys[j] < next)
                               ? keys[j]
                               : next;
                    kept &=
                        item<Word>{first + j * threads, keys[j]}.precedes(low) ? ~(1U << j) : ~0U;
                }
            }
            if (kept == 0)
                return;
            uint32_t slot = atomicAdd(collected, count_bits(kept));
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j)
                if ((kept >> j & 1) != 0 && slot < room)
                    to[slot++] = {first + j * threads, keys[j]};
        });
        return next;
    }

    /* Leaves at most `room` items in the tile of the crew's first block: the k best, with a few
     * more, or those of the quantile's band and then the next key and the greatest. */
    SEGOPS_IMPL_DEVICE selection run(item<Word> *tile, uint32_t room) {
        const bool is_quantile = call.wants == segops_impl_wants_quantile;
        const auto rank = static_cast<Word>(
            is_quantile ? static_cast<int64_t>(segops_impl_quantile_rank(call.q, length))
                        : call.k - 1);
        room -= is_quantile ? 2 : 0;
        high = {static_cast<Word>(length - 1), call.used()};
        /* The limit on passes only matters if x changes meanwhile. */
        uint32_t pass = 0;
        SEGOPS_IMPL_ROLLED
        do
            narrow(rank, pass);
        while ((is_quantile ? within : before + within) > room && ++pass < 32);

        if (member() == 0)
            memory.collected = 0, memory.own.not_least = 0;
        if (is_shared())
            team.await();
        else
            await();
        uint32_t *const collected = is_shared() ? &area->collected : &memory.collected;
        Word *const not_next = is_shared() ? &area->not_next : &memory.own.not_least;
        const Word next = collect(is_shared() ? area->items : tile, collected, room, is_quantile);
        if (is_quantile)
            raise_to(not_next, ~next);
        if (is_shared())
            team.await();
        else
            await();
        const uint32_t found = least(*collected, room);
        SEGOPS_IMPL_ROLLED
        for (uint32_t j = member(); is_shared() && team.member == 0 && j < found; j += threads)
            tile[j] = area->items[j];
        if (is_quantile && member() == 0)
            tile[found] = {0, ~*not_next}, tile[found + 1] = {0, greatest};
        await();
        return {found + (is_quantile ? 2 : 0), least(static_cast<uint32_t>(rank - before), found)};
    }
};

} // namespace segops_impl

#endif
