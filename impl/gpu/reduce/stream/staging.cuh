/* Loads a tile's elements in the order that suits memory, and hands them to the lanes in runs of
 * neighbours, through shared memory.
 *
 * What passes is each element's state, or else a built-in's inputs as they are. Those move 16 bytes
 * at a time where they are aligned, and its fetch then runs on copies in registers. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_STAGING_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_STAGING_CUH

#include "../../../core/element.h"
#include "../../base/traits.cuh"
#include "../../base/warp_tile.cuh"

namespace segops_impl {

/* One input of a tile, with `parts` scalars to an element: none if the Op lacks this input. */
template <class Scalar, uint32_t parts, uint32_t rows>
struct alignas(16) staged_array {
    static constexpr uint32_t run_bytes = sizeof(Scalar) * rows * parts, bytes = 32 * run_bytes;
    static constexpr uint32_t word_rows = (bytes + 511) / 512;
    /* A gap after every 128 bytes spreads such runs over the banks. */
    static constexpr uint32_t gap = run_bytes >= 32 && (run_bytes & (run_bytes - 1)) == 0 ? 16 : 0;
    typedef std::conditional_t<run_bytes % 16 == 0, uint4, uint2> run_word;
    union run {
        run_word words[run_bytes / sizeof(run_word)];
        Scalar at[rows * parts];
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
    static SEGOPS_IMPL_DEVICE loaded load(const Scalar *from) {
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
    SEGOPS_IMPL_DEVICE void copy(const Scalar *from, uint32_t count) {
        constexpr uint32_t batch =
            rows * parts * (sizeof(Scalar) == 8 ? 2 : 1) <= 24 ? rows * parts : rows * parts / 2;
        static_assert(rows * parts % batch == 0 && batch * sizeof(Scalar) % 4 == 0);
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < 32 * rows * parts; first += 32 * batch) {
            Scalar mine[batch] = {};
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < batch; ++row)
                if (within(row, count * parts - first))
                    mine[row] = (from + first + this_lane())[row * 32];
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < batch; ++row)
                *at<Scalar>((first + this_lane()) * uint32_t{sizeof(Scalar)},
                            row * 32 * uint32_t{sizeof(Scalar)}) = mine[row];
        }
    }

    SEGOPS_IMPL_DEVICE run run_of_lane() {
        run mine;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < run_bytes / sizeof(run_word); ++k)
            mine.words[k] = at<run_word>(this_lane() * run_bytes)[k];
        return mine;
    }
    SEGOPS_IMPL_DEVICE const Scalar *element(uint32_t e) {
        return at<Scalar>(e * parts * uint32_t{sizeof(Scalar)});
    }
};

template <class Op, bool = (input_bytes<Op> > 0)>
constexpr bool stages_inputs = false;
template <class Op>
constexpr bool stages_inputs<Op, true> =
    suits_staging(sizeof(*Op::args::x), input_bytes<Op>, Op::state_bytes);

template <class Op>
struct staged_inputs {
    typedef typename Op::args args;
    typedef std::remove_const_t<std::remove_pointer_t<decltype(args::x)>> scalar;
    static constexpr uint32_t second_parts = parts_of_second<Op>();
    static constexpr bool has_second = second_parts > 0;
    static constexpr uint32_t rows = staged_rows(input_bytes<Op>, Op::state_bytes, Op::resident);
    typedef staged_array<scalar, args::x_parts, rows> x_array;
    typedef staged_array<scalar, has_second ? second_parts : args::x_parts, rows> second_array;

    alignas(16) unsigned char memory[sizeof(x_array) + (has_second ? sizeof(second_array) : 0)];
    SEGOPS_IMPL_DEVICE x_array &x() { return *reinterpret_cast<x_array *>(memory); }
    SEGOPS_IMPL_DEVICE second_array &other() { return *reinterpret_cast<second_array *>(&x() + 1); }

    SEGOPS_IMPL_DEVICE void load(const args &a, int64_t first, uint32_t count, bool streams) {
        const scalar *const from = a.x + first * args::x_parts, *from_other = from;
        if constexpr (has_second)
            from_other = second_of<Op>(a) + first * second_parts;
        if (count == 32 * rows &&
            (reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(from_other)) % 16 ==
                0) {
            const auto pass = [&](auto hint) {
                const auto words = x_array::template load<decltype(hint)::value>(from);
                if constexpr (has_second)
                    other().put(second_array::template load<decltype(hint)::value>(from_other));
                x().put(words);
            };
            if (streams)
                pass(std::true_type());
            else
                pass(std::false_type());
        } else {
            start(a, first, count);
            x().copy(from, count);
            if constexpr (has_second)
                other().copy(from_other, count);
        }
    }

    /* Starts up to a tile on its way to the L2 cache. */
    static SEGOPS_IMPL_DEVICE void start(const args &a, int64_t first, uint32_t count) {
        const uint32_t at = this_lane() * uint32_t{128 / sizeof(scalar)};
        if (at < count * args::x_parts)
            prefetch(a.x + first * args::x_parts + at);
        if constexpr (has_second)
            if (at < count * second_parts)
                prefetch(second_of<Op>(a) + first * second_parts + at);
    }

    static SEGOPS_IMPL_DEVICE typename Op::state
    fetch(args copies, const scalar *of_x, [[maybe_unused]] const scalar *of_other, int64_t index) {
        copies.x = of_x;
        if constexpr (has_second)
            second_of<Op>(copies) = of_other;
        segops_impl_cell cell = segops_impl_element(0, 0, index);
        cell.in_x = cell.in_elements = 0;
        if constexpr (has_w<Op>)
            cell.index = 0; /* where a weight lies */
        return Op::fetch(copies, cell);
    }

    /* Gives the states of a lane's run. */
    struct run {
        const args &a;
        typename x_array::run of_x;
        typename second_array::run of_other;
        int64_t first;

        SEGOPS_IMPL_DEVICE typename Op::state operator()(uint32_t j) const {
            return fetch(a, of_x.at + size_t{j} * args::x_parts,
                         of_other.at + size_t{j} * second_parts, first + j);
        }
        /* Keeps the compiler from fetching them all ahead of a loop, which takes more registers. */
        SEGOPS_IMPL_DEVICE void hide() {
            of_x = hidden(of_x);
            if constexpr (has_second)
                of_other = hidden(of_other);
        }
    };
    SEGOPS_IMPL_DEVICE run take_run(const args &a, int64_t first) {
        return {a, x().run_of_lane(),
                has_second ? other().run_of_lane() : typename second_array::run(),
                first + int64_t{this_lane()} * rows};
    }

    SEGOPS_IMPL_DEVICE typename Op::state state_of(const args &a, int64_t first, uint32_t e) {
        return fetch(a, x().element(e), has_second ? other().element(e) : nullptr, first + e);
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
        return memory.total_before(e);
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
