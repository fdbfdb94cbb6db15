/* Finds the few items of a long segment that top_k or quantile needs, without sorting it.
 *
 * A band of items holds the wanted rank. Each sweep counts the band's items in bins, and narrows it
 * to one: by key, and among equal keys by place. Once few enough are left, a last sweep collects
 * them in any order, for the tile to sort.
 *
 * For top_k, that is first done on a sample, for a rank that should leave a little over k of all
 * the items. If it does, the one whole sweep is the last. */
#ifndef SEGOPS_IMPL_GPU_ORDER_SELECT_CUH
#define SEGOPS_IMPL_GPU_ORDER_SELECT_CUH

#include "tile.cuh"

namespace segops_impl {

/* A thread's keys in flight, and its bins. */
template <class Word>
constexpr uint32_t sweep_depth = 32 / sizeof(Word);

/* A sample is one trip in so many. */
constexpr uint32_t sample_step = 8;

/* What a sweep learns. All of it starts at zero, so a least key is kept as the greatest complement.
 */
template <class Word, class Count, uint32_t threads>
struct alignas(16) tally {
    Count bins[threads * sweep_depth<Word> +
               32]; /* each lane has one more, for items outside the band */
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
    static constexpr uint32_t depth = sweep_depth<Word>, trip = threads * depth;
    static constexpr uint32_t bins_log2 = log2_up(trip);
    static constexpr bool in_block = threads > 32;
    const segops_impl_layout &seg;
    const ranking<Word> &call;
    select_memory<Word, threads> &memory;
    int64_t begin, length;
    crew &team;

    item<Word> low = {0, 0}, high = {0, 0}; /* the band, with both ends */
    Word before = 0, within = 0;            /* the items before it, and in it */
    Word greatest = 0;                      /* of all keys */

    SEGOPS_IMPL_DEVICE uint32_t member() const { return this_thread() % threads; }
    SEGOPS_IMPL_DEVICE crew_area<Word> &area() const {
        return *static_cast<crew_area<Word> *>(team.area);
    }
    SEGOPS_IMPL_DEVICE bool is_shared() const { return in_block && team.size > 1; }
    SEGOPS_IMPL_DEVICE void await() const {
        if constexpr (in_block)
            __syncthreads();
        else
            __syncwarp();
    }

    /* The elements of the warp or block. Only the last share ends within a trip. */
    SEGOPS_IMPL_DEVICE window share() const {
        if (!is_shared())
            return {0, length};
        const window trips = team.share_of(divide_up(length, trip));
        return {trips.begin * trip, segops_impl_min(trips.end * trip, length)};
    }

    /* Calls visit(keys, first, left) for each trip of the thread, where key j is at first + j
     * threads. From `left` on they are past the end, and so follow every item. */
    template <class Visit>
    SEGOPS_IMPL_DEVICE void sweep(bool samples, Visit visit) const {
        const window part = share();
        const auto end = static_cast<Word>(samples ? part.end / trip * trip : part.end);
        SEGOPS_IMPL_ROLLED
        for (Word first = static_cast<Word>(part.begin) + member(); first < end;
             first += samples ? sample_step * trip : trip) {
            Word keys[depth];
            const auto left = static_cast<uint32_t>(end - first);
            call.template load<threads>(seg, begin + static_cast<int64_t>(first), left, keys);
            visit(keys, first, left);
        }
        __syncwarp();
    }

    /* Counts the band in bins of 2^shift, from `from` on. Later items may swell its last bin. */
    SEGOPS_IMPL_DEVICE void count(bool samples, bool by_place, Word from, uint32_t shift,
                                  bool finds_ends) const {
        auto &own = memory.own;
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < depth; ++j)
            own.bins[member() * depth + j] = 0;
        if (member() == 0 && finds_ends)
            own.not_least = own.greatest = 0;
        await();
        Word lowest = ~Word{0}, highest = 0;
        sweep(samples, [&](Word(&keys)[depth], Word first, uint32_t left) {
            if (finds_ends) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t j = 0; j < depth; ++j) {
                    lowest = keys[j] < lowest ? keys[j] : lowest;
                    highest = j * threads < left && keys[j] > highest ? keys[j] : highest;
                }
            } else if (by_place) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t j = 0; j < depth; ++j)
                    keys[j] = keys[j] == low.key ? first + j * threads : ~Word{0};
            }
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j) {
                const Word bin = (keys[j] - from) >> shift, spare = trip + this_lane();
                atomicAdd(&own.bins[bin < spare ? bin : spare], 1U);
            }
        });
        if (finds_ends) {
            raise_to(&own.not_least, ~lowest);
            raise_to(&own.greatest, highest);
        }
        await();
    }

    /* Adds the block's tally to the crew's. */
    SEGOPS_IMPL_DEVICE const tally<Word, Word, block_threads> &pool(uint32_t pass) {
        auto &all = area().tallies[pass % 2];
        if (team.member == 0) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j)
                all.bins[j * threads + member()] = 0;
            if (member() == 0)
                all.not_least = all.greatest = area().not_next = area().collected = 0;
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

    SEGOPS_IMPL_DEVICE void narrow(Word rank, bool samples, uint32_t pass) {
        const bool by_place = low.key == high.key;
        Word from = by_place ? low.local : low.key;
        Word span = (by_place ? high.local : high.key) - from;
        const uint32_t shift =
            most(static_cast<uint32_t>(64 - __clzll(static_cast<long long>(span))), bins_log2) -
            bins_log2;
        count(samples, by_place, from, shift, pass == 0);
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

    /* Narrows the band until it has at most `room` items, with those before it unless it is
     * `alone`.
     */
    SEGOPS_IMPL_DEVICE void find_band(Word rank, uint32_t room, bool alone, bool samples) {
        low = {0, 0}, high = {static_cast<Word>(length - 1), call.used()};
        before = 0;
        uint32_t pass = 0; /* its limit only matters if x changes meanwhile */
        SEGOPS_IMPL_ROLLED
        do
            narrow(rank, samples, pass);
        while ((alone ? within : before + within) > room && ++pass < 32);
    }

    /* Counts the band, and those before it unless it is `alone`, and puts as many as fit in `to`.
     * If it is, returns the least key after it. */
    SEGOPS_IMPL_DEVICE Word collect(item<Word> *to, uint32_t *collected, uint32_t room,
                                    bool alone) const {
        Word next = greatest;
        sweep(false, [&](const Word(&keys)[depth], Word first, uint32_t) {
            uint32_t kept = 0;
            SEGOPS_IMPL_UNROLL
            for (uint32_t j = 0; j < depth; ++j)
                kept |= high.precedes({first + j * threads, keys[j]}) ? 0 : 1U << j;
            if (alone) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t j = 0; j < depth; ++j) {
                    next = ((kept >> j & 1) == 0) & (keys[j] < next) ? keys[j] : next;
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

    SEGOPS_IMPL_DEVICE void await_all() const {
        if (is_shared())
            team.await();
        else
            await();
    }

    /* The ranks of a sample that hold from k to `room` of all the items, with a margin of three and
     * two standard deviations. They are none unless a sample would pay. */
    SEGOPS_IMPL_DEVICE extent sample_ranks(uint32_t room) const {
        const int64_t own = is_shared() ? length / team.size : length, trips = own / trip;
        const float part = __fdividef(static_cast<float>(divide_up(trips, sample_step) * trip),
                                      static_cast<float>(own));
        const float fewest = part * static_cast<float>(call.k),
                    most_kept = part * static_cast<float>(room);
        const auto first = least(static_cast<uint32_t>(fewest + 3 * sqrtf(fewest)) + 2,
                                 static_cast<uint32_t>(call.k) - 1);
        return trips < 2 || call.k == 0
                   ? extent{0, 0}
                   : extent{first,
                            static_cast<uint32_t>(fmaxf(most_kept - 2 * sqrtf(most_kept), 0))};
    }

    /* Leaves at most `room` items in the tile of the crew's first block: the k best, with a few
     * more, or those of the quantile's band and then the next key and the greatest. */
    SEGOPS_IMPL_DEVICE selection run(item<Word> *tile, uint32_t room) {
        const bool is_quantile = call.wants == segops_impl_wants_quantile;
        const auto rank = static_cast<Word>(
            is_quantile ? static_cast<int64_t>(segops_impl_quantile_rank(call.q, length))
                        : call.k - 1);
        room -= is_quantile ? 2 : 0;
        uint32_t *const collected = is_shared() ? &area().collected : &memory.collected;
        Word *const not_next = is_shared() ? &area().not_next : &memory.own.not_least;
        uint32_t found = 0;
        SEGOPS_IMPL_ROLLED
        for (extent sample = sample_ranks(room);; sample = {0, 0}) {
            const bool samples = sample.end > sample.begin + 1;
            find_band(samples ? sample.begin : rank, samples ? sample.end : room, is_quantile,
                      samples);
            if (member() == 0)
                memory.collected = 0, memory.own.not_least = 0;
            await_all();
            const Word next =
                collect(is_shared() ? area().items : tile, collected, room, is_quantile);
            if (is_quantile)
                raise_to(not_next, ~next);
            await_all();
            found = *collected;
            if (!samples || (found > rank && found <= room))
                break;
            await_all();
        }
        found = least(found, room);
        SEGOPS_IMPL_ROLLED
        for (uint32_t j = member(); is_shared() && team.member == 0 && j < found; j += threads)
            tile[j] = area().items[j];
        if (is_quantile && member() == 0)
            tile[found] = {0, ~*not_next}, tile[found + 1] = {0, greatest};
        await();
        return {found + (is_quantile ? 2 : 0), least(static_cast<uint32_t>(rank - before), found)};
    }
};

} // namespace segops_impl

#endif
