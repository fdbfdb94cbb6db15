/* Loads a tile's elements in the order that suits memory, and hands them to the lanes in runs of
 * neighbours, through shared memory.
 *
 * What passes is each element's state, or else a built-in's inputs as they are. Those move 16 bytes
 * at a time where they are aligned, and its fetch then runs on copies in registers. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_STAGING_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_STAGING_CUH

#include "../../../core/element.h"
#include "../../base/arrays.cuh"
#include "../../base/warp_tile.cuh"

namespace segops_impl {

/* Whether a tile passes through shared memory as inputs rather than as states. Halves are too small
 * to load one by one. Larger inputs would leave a lane less than a word of each, or no room. */
constexpr bool suits_staging(size_t scalar_bytes, size_t input_bytes, size_t state_bytes) {
    return scalar_bytes <= 2 ? input_bytes <= 36 : input_bytes <= state_bytes && input_bytes <= 72;
}

/* Then a lane's run is up to 96 bytes, but for the largest inputs, and up to 144 where the
 * registers allow. */
constexpr uint32_t staged_rows(size_t input_bytes, size_t state_bytes, uint32_t resident) {
    const bool has_room = resident == 2 || state_bytes <= 16;
    return input_bytes <= 3                      ? 32
           : input_bytes <= 6                    ? 16
           : input_bytes <= (has_room ? 18 : 12) ? 8
           : input_bytes <= 36                   ? 4
                                                 : 2;
}

/* One input of a tile. */
template <class Array, uint32_t rows>
struct alignas(16) staged_array {
    typedef typename Array::scalar scalar;
    static constexpr uint32_t parts = Array::parts;
    static constexpr uint32_t run_bytes = sizeof(scalar) * rows * parts, bytes = 32 * run_bytes;
    static constexpr uint32_t word_rows = (bytes + 511) / 512;
    /* A gap after every 128 bytes spreads such runs over the banks. */
    static constexpr uint32_t gap = run_bytes >= 32 && (run_bytes & (run_bytes - 1)) == 0 ? 16 : 0;
    typedef std::conditional_t<run_bytes % 16 == 0, uint4, uint2> run_word;
    union run {
        run_word words[run_bytes / sizeof(run_word)];
        scalar at[rows * parts];
    };
    struct loaded {
        uint4 words[word_rows];
    };

    unsigned char memory[bytes + bytes / 128 * gap];

    template <class Value>
    SEGOPS_IMPL_DEVICE Value *at(uint32_t byte, uint32_t later = 0) {
        return reinterpret_cast<Value *>(memory + (byte + byte / 128 * gap) +
                                         (later + later / 128 * gap));
    }
    static SEGOPS_IMPL_DEVICE bool has_word(uint32_t row) {
        return (row + 1) * 512 <= bytes || within(row, bytes / 16);
    }

    template <bool streams>
    static SEGOPS_IMPL_DEVICE loaded load(const scalar *from) {
        const uint4 *const own = reinterpret_cast<const uint4 *>(from) + this_lane();
        loaded mine = {};
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < word_rows; ++row)
            if (has_word(row))
                mine.words[row] = streams ? __ldcs(own + size_t{row} * 32) : own[size_t{row} * 32];
        return mine;
    }
    SEGOPS_IMPL_DEVICE void put(const loaded &mine) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < word_rows; ++row)
            if (has_word(row))
                *at<uint4>(this_lane() * 16, row * 512) = mine.words[row];
    }

    /* Any number of elements, at any alignment. Zeros follow them. */
    SEGOPS_IMPL_DEVICE void copy(const scalar *from, uint32_t count) {
        constexpr uint32_t batch =
            rows * parts * (sizeof(scalar) == 8 ? 2 : 1) <= 24 ? rows * parts : rows * parts / 2;
        static_assert(rows * parts % batch == 0 && batch * sizeof(scalar) % 4 == 0);
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < 32 * rows * parts; first += 32 * batch) {
            scalar mine[batch] = {};
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < batch; ++row)
                if (within(row, count * parts - first))
                    mine[row] = (from + first + this_lane())[row * 32];
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < batch; ++row)
                *at<scalar>((first + this_lane()) * uint32_t{sizeof(scalar)},
                            row * 32 * uint32_t{sizeof(scalar)}) = mine[row];
        }
    }

    SEGOPS_IMPL_DEVICE run run_of_lane() {
        run mine;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < run_bytes / sizeof(run_word); ++k)
            mine.words[k] = at<run_word>(this_lane() * run_bytes)[k];
        return mine;
    }
    SEGOPS_IMPL_DEVICE const scalar *element(uint32_t e) {
        return at<scalar>(e * parts * uint32_t{sizeof(scalar)});
    }
};

template <class Op, bool = (input_bytes<Op> > 0)>
constexpr bool stages_inputs = false;
template <class Op>
constexpr bool stages_inputs<Op, true> =
    suits_staging(first_of<inputs_of<Op>>::scalar_bytes, input_bytes<Op>, Op::state_bytes);

template <class Op, class Inputs = inputs_of<Op>>
struct staged_inputs;
template <class Op, class... Arrays>
struct staged_inputs<Op, array_list<Arrays...>> {
    typedef typename Op::args args;
    typedef array_list<Arrays...> inputs;
    static constexpr uint32_t rows = staged_rows(input_bytes<Op>, Op::state_bytes, Op::resident);
    template <class Array>
    using staged = staged_array<Array, rows>;
    template <class Array>
    using lane_run = typename staged<Array>::run;

    one_each<staged, inputs> memory;

    template <class Array>
    static SEGOPS_IMPL_DEVICE auto *from(const args &a, int64_t first) {
        return Array::in(a) + first * Array::parts;
    }

    /* Every load starts before the first word is put. */
    template <bool streams, class Array, class... Others>
    SEGOPS_IMPL_DEVICE void pass(const args &a, int64_t first) {
        const auto words = staged<Array>::template load<streams>(from<Array>(a, first));
        if constexpr (sizeof...(Others) > 0)
            pass<streams, Others...>(a, first);
        memory.of(Array()).put(words);
    }

    SEGOPS_IMPL_DEVICE void load(const args &a, int64_t first, uint32_t count, bool streams) {
        const uintptr_t addresses = (... | reinterpret_cast<uintptr_t>(from<Arrays>(a, first)));
        if (count == 32 * rows && addresses % 16 == 0) {
            if (streams)
                pass<true, Arrays...>(a, first);
            else
                pass<false, Arrays...>(a, first);
        } else {
            start(a, first, count);
            (memory.of(Arrays()).copy(from<Arrays>(a, first), count), ...);
        }
    }

    /* Starts up to a tile on its way to the L2 cache. */
    static SEGOPS_IMPL_DEVICE void start(const args &a, int64_t first, uint32_t count) {
        inputs::each([&](auto array) {
            typedef decltype(array) input;
            const uint32_t at = this_lane() * uint32_t{128 / input::scalar_bytes};
            if (at < count * input::parts)
                prefetch(from<input>(a, first) + at);
        });
    }

    /* The state of element `index`, from copies of its entries. */
    static SEGOPS_IMPL_DEVICE typename Op::state fetch(args copies, int64_t index,
                                                       const typename Arrays::scalar *...entries) {
        (Arrays::redirect(copies, entries), ...);
        segops_impl_cell cell = segops_impl_element(0, 0, index);
        cell.in_source = cell.in_elements = cell.in_weights = 0;
        return Op::fetch(copies, cell);
    }

    /* Gives the states of a lane's run. */
    struct run {
        const args &a;
        one_each<lane_run, inputs> entries;
        int64_t first;

        SEGOPS_IMPL_DEVICE typename Op::state operator()(uint32_t j) const {
            return fetch(a, first + j, entries.of(Arrays()).at + size_t{j} * Arrays::parts...);
        }
        /* Keeps the compiler from fetching them all ahead of a loop, which takes more registers. */
        SEGOPS_IMPL_DEVICE void hide() {
            ((entries.of(Arrays()) = hidden(entries.of(Arrays()))), ...);
        }
    };
    SEGOPS_IMPL_DEVICE run take_run(const args &a, int64_t first) {
        return {a, {{memory.of(Arrays()).run_of_lane()}...}, first + int64_t{this_lane()} * rows};
    }

    SEGOPS_IMPL_DEVICE typename Op::state state_of(const args &a, int64_t first, uint32_t e) {
        return fetch(a, first + e, memory.of(Arrays()).element(e)...);
    }
};

/* A brief fetch of the elements from the lane's first on. */
template <class Op>
SEGOPS_IMPL_DEVICE auto fetch_from(const typename Op::args &args, int64_t first) {
    return [&args, own = first + this_lane()](int64_t k) {
        return Op::fetch(args, segops_impl_element(0, 0, own + k));
    };
}

template <class Op>
struct staged_states {
    typedef typename Op::args args;
    static constexpr uint32_t rows = tile_rows(Op::state_bytes);
    scan_memory<Op, rows> memory;

    SEGOPS_IMPL_DEVICE void load(const args &a, int64_t first, uint32_t count, bool) {
        memory.fill(count, fetch_from<Op>(a, first));
    }
    SEGOPS_IMPL_DEVICE auto take_run(const args &, int64_t) {
        return [states = memory.run_of_lane()](uint32_t j) { return states.at[j]; };
    }
    SEGOPS_IMPL_DEVICE typename Op::state state_of(const args &, int64_t, uint32_t e) {
        return memory.state_of(e);
    }
};

template <class Op>
struct staged_nothing {
    typedef typename Op::args args;
    static constexpr uint32_t rows = 32;

    SEGOPS_IMPL_DEVICE void load(const args &, int64_t, uint32_t, bool) {}
    SEGOPS_IMPL_DEVICE auto take_run(const args &, int64_t) {
        return [](uint32_t) { return Op::identity(); };
    }
    SEGOPS_IMPL_DEVICE typename Op::state state_of(const args &, int64_t, uint32_t) {
        return Op::identity();
    }
};

template <class Op>
using staging =
    std::conditional_t<stages_inputs<Op>, staged_inputs<Op>,
                       std::conditional_t<Op::fetches, staged_states<Op>, staged_nothing<Op>>>;

} // namespace segops_impl

#endif
