/* One warp's tile of a map, held in registers: load the inputs, apply the hook, store the output.
 *
 * A lane holds `rows` packs of `width` consecutive elements. Scalars pack to 16 bytes. Vectors and
 * matrices go one to a pack, or two if that fills the words of a half vector, so that neighbouring
 * lanes read neighbouring segments' values. They pass through shared memory to be stored 16 bytes
 * at a time. */
#ifndef SEGOPS_IMPL_GPU_MAP_TILE_CUH
#define SEGOPS_IMPL_GPU_MAP_TILE_CUH

#include "../base/arrays.cuh"
#include "../base/warp.cuh"

#include <type_traits>

namespace segops_impl {

/* Elements that a lane holds of each tile, at most. */
constexpr size_t map_lane_elements(size_t element_bytes) {
    return element_bytes <= 4 ? 16 : 64 / element_bytes;
}

/* As many as leave those in registers. Offsets need the most, to hide their searches. */
constexpr uint32_t map_resident_blocks(size_t element_bytes, int inputs, bool by_offsets) {
    if (inputs > 1)
        return element_bytes == 4 || element_bytes == 8 ? 3 : 4;
    if (element_bytes == 6 || (element_bytes == 2 && by_offsets))
        return 6;
    return element_bytes == 12 || (element_bytes < 12 && by_offsets) ? 5 : 4;
}

/* With offsets, a warp searches once and then takes up to this many elements. Fewer would mean
 * more searches, and more would stray further from a sweep in order. */
constexpr int64_t map_chunk(size_t element_bytes) { return element_bytes <= 6 ? 2048 : 1024; }

constexpr uint32_t power_of_two_up_to(size_t limit) {
    uint32_t power = 1;
    while (size_t{power} * 2 <= limit)
        power *= 2;
    return power;
}

/* The tile of a built-in map. It suits the first array that the map writes. */
template <class Arrays, auto most>
struct map_shape {
    static constexpr auto takes = most;
    typedef Arrays arrays;
    typedef having<Arrays, segops_impl_role_input | segops_impl_role_update> read;
    typedef having<Arrays, segops_impl_role_output | segops_impl_role_update> written;
    typedef having<Arrays, segops_impl_role_value> values; /* the hook reads them where they lie */
    typedef having<Arrays, ~unsigned{segops_impl_role_value}> tiled;
    typedef first_of<written> lead;

    static constexpr bool takes_rows = Arrays::are_scalars;
    static constexpr int inputs = read::count;
    static constexpr size_t element_bytes = lead::entry_bytes;
    static constexpr uint32_t width = lead::parts == 1     ? 16 / element_bytes
                                      : element_bytes == 6 ? 2
                                                           : 1;
    static constexpr uint32_t rows = power_of_two_up_to(map_lane_elements(element_bytes)) / width;
    static constexpr uint32_t length = 32 * rows * width;
    static constexpr uint32_t staged_words =
        width * element_bytes != 16 ? length * element_bytes / 16 : 0;
    static constexpr bool has_inputs = inputs > 0;
    /* Beside two inputs, the registers cannot hold 16 searches at once. */
    static constexpr uint32_t search_passes = inputs > 1 && rows *width >= 16 ? 2 : 1;
    static constexpr int64_t chunk = map_chunk(element_bytes);
    static constexpr uint32_t resident[] = {map_resident_blocks(element_bytes, inputs, false),
                                            map_resident_blocks(element_bytes, inputs, true)};

    /* Where the lane's pack of this row starts in the tile. */
    static SEGOPS_IMPL_DEVICE uint32_t place(uint32_t row) {
        return (row * 32 + this_lane()) * width;
    }
};

/* A tile's place in the arrays. Tiles start where the output is aligned, so the first may begin
 * before element 0. Its elements [begin, end) exist. */
struct tile_span {
    int64_t first;
    uint32_t begin, end;

    SEGOPS_IMPL_DEVICE bool has(uint32_t place) const { return place - begin < end - begin; }
};

/* A lane's share of one per-element array. */
template <class Scalar, uint32_t parts, uint32_t width, uint32_t rows>
struct held_array {
    static constexpr uint32_t bytes = sizeof(Scalar) * width * parts;
    typedef std::conditional_t<bytes % 16 == 0, uint4,
                               std::conditional_t<bytes % 8 == 0, uint2, uint32_t>>
        wide_word;
    typedef std::conditional_t<width == 1, Scalar, wide_word> word;
    static constexpr uint32_t word_count = bytes / sizeof(word);

    union pack {
        word words[word_count];
        Scalar at[width * parts];
    } packs[rows];

    /* Where word k of the lane's share lies, counted from its first. */
    static SEGOPS_IMPL_DEVICE uint32_t word_place(uint32_t k) {
        return k / word_count * 32 * word_count + k % word_count;
    }

    /* `from` is the first element of a whole, aligned tile, in global or shared memory. */
    SEGOPS_IMPL_DEVICE void load_all(const Scalar *from) {
        const word *const mine = reinterpret_cast<const word *>(from) + this_lane() * word_count;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < rows * word_count; ++k)
            packs[k / word_count].words[k % word_count] = mine[word_place(k)];
    }

    /* Elements that do not exist read as zero. */
    SEGOPS_IMPL_DEVICE void load(const Scalar *array, const tile_span &span) {
        const Scalar *const from = array + span.first * parts;
        const bool aligned = width == 1 || reinterpret_cast<uintptr_t>(from) % sizeof(word) == 0;
        if (aligned && span.end - span.begin == 32 * rows * width) {
            load_all(from);
            return;
        }
        const Scalar *const mine = from + this_lane() * width * parts;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < width * parts; ++k)
                packs[row].at[k] = span.has((row * 32 + this_lane()) * width + k / parts)
                                       ? mine[row * 32 * width * parts + k]
                                       : Scalar();
        }
    }

    SEGOPS_IMPL_DEVICE void store_all(Scalar *to) const {
        word *const mine = reinterpret_cast<word *>(to) + this_lane() * word_count;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < rows * word_count; ++k)
            mine[word_place(k)] = packs[k / word_count].words[k % word_count];
    }

    SEGOPS_IMPL_DEVICE void store_some(Scalar *to, uint32_t missing) const {
        Scalar *const mine = to + this_lane() * width * parts;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < width * parts; ++k)
                if (((missing >> (row * width + k / parts)) & 1) == 0)
                    mine[row * 32 * width * parts + k] = packs[row].at[k];
        }
    }
};

template <class Op, uint32_t width, uint32_t rows>
struct held_arrays {
    template <class Array>
    using held = held_array<typename Array::scalar, Array::parts, width, rows>;
    typedef one_each<held, typename Op::tiled> type;
};
template <class Op>
using held_tile = typename held_arrays<Op, Op::width, Op::rows>::type;

/* How far before element 0 the tiles start, below 32, so that the lead of each is aligned. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t tile_skew(const typename Op::args &args) {
    /* An odd number's seventh power is its inverse modulo 32. */
    constexpr uint32_t parts = Op::lead::parts;
    constexpr uint32_t inverse = parts * parts * parts * parts * parts * parts * parts;
    const auto address = reinterpret_cast<uintptr_t>(Op::lead::in(args));
    return static_cast<uint32_t>(address / Op::lead::scalar_bytes) * inverse % 32;
}

template <class Op>
SEGOPS_IMPL_DEVICE void load_inputs(held_tile<Op> &registers, const typename Op::args &args,
                                    const tile_span &span) {
    Op::read::each([&](auto array) { registers.of(array).load(array.in(args), span); });
}

/* Starts the values of segments [begin, end) on their way. Registers are too few to load them all
 * at once, so each row of a tile would otherwise wait for memory in turn. */
template <class Op>
SEGOPS_IMPL_DEVICE void prefetch_values(const typename Op::args &args, uint32_t begin,
                                        uint32_t end) {
    Op::values::each([&](auto array) {
        constexpr uint32_t step = 1 + 63 / decltype(array)::entry_bytes;
        SEGOPS_IMPL_ROLLED
        for (uint32_t s = begin + this_lane() * step; s < end; s += 32 * step)
            prefetch(array.in(args) + size_t{s} * decltype(array)::parts);
    });
}

/* The hook gets arrays that point at the registers. */
template <class Op>
SEGOPS_IMPL_DEVICE void apply_hook(held_tile<Op> &registers, typename Op::args args,
                                   const uint32_t (&segments)[Op::rows][Op::width]) {
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < Op::rows; ++row) {
        Op::tiled::each(
            [&](auto array) { array.redirect(args, registers.of(array).packs[row].at); });
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < Op::width; ++k)
            Op::each(args, segops_impl_element(segments[row][k], 0, k));
    }
}

/* From the warp's shared memory, which it has just written and may then write again. */
template <uint32_t count>
SEGOPS_IMPL_DEVICE void copy_words(uint4 *to, const uint4 *staging) {
    __syncwarp();
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row * 32 < count; ++row)
        if (row * 32 + this_lane() < count)
            to[row * 32 + this_lane()] = staging[row * 32 + this_lane()];
    __syncwarp();
}

/* `missing` has a bit for each of the lane's elements that is not to be stored. `staging` is the
 * warp's Op::staged_words of shared memory. */
template <class Op>
SEGOPS_IMPL_DEVICE void store_output(held_tile<Op> &registers, const typename Op::args &args,
                                     const tile_span &span, uint32_t missing, uint4 *staging) {
    const bool all = ballot(missing != 0) == 0;
    Op::written::each([&](auto array) {
        typedef decltype(array) output;
        constexpr bool leads = std::is_same_v<output, typename Op::lead>;
        const auto &held = registers.of(array);
        auto *const to = output::in(args) + span.first * output::parts;
        if (!all || (!leads && reinterpret_cast<uintptr_t>(to) % 16 != 0)) {
            held.store_some(to, missing);
        } else if constexpr (!leads || Op::staged_words == 0) {
            held.store_all(to);
        } else {
            held.store_all(reinterpret_cast<typename output::scalar *>(staging));
            copy_words<Op::staged_words>(reinterpret_cast<uint4 *>(to), staging);
        }
    });
}

/* Keeps the compiler from moving the loads behind `value` into the branch that uses it. */
template <class Scalar>
SEGOPS_IMPL_DEVICE void compute_now([[maybe_unused]] Scalar value) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof value == 2)
        asm volatile("" ::"h"(value.bits));
    else if constexpr (std::is_same_v<Scalar, float>)
        asm volatile("" ::"f"(value));
    else if constexpr (std::is_same_v<Scalar, double>)
        asm volatile("" ::"d"(value));
    else
        asm volatile("" ::"l"(int64_t{value}));
#endif
}

/* An element's segment. If it has none, map_copies needs this still to be some segment. */
struct membership {
    int64_t segment;
    bool belongs;
};

/* The same steps for a few elements that lie anywhere. No load waits for a store, or to hear
 * whether its element belongs. */
template <class Op, uint32_t rows>
SEGOPS_IMPL_DEVICE void map_copies(const typename Op::args &args, const int64_t (&index)[rows],
                                   const membership (&found)[rows]) {
    typename held_arrays<Op, 1, 1>::type registers[rows];
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        typename Op::args copies = args;
        Op::read::each([&](auto array) {
            constexpr uint32_t parts = decltype(array)::parts;
            for (uint32_t k = 0; k < parts; ++k)
                registers[row].of(array).packs[0].at[k] = array.in(args)[index[row] * parts + k];
        });
        Op::tiled::each(
            [&](auto array) { array.redirect(copies, registers[row].of(array).packs[0].at); });
        Op::each(copies, segops_impl_element(found[row].segment, 0, 0));
    }
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        Op::written::each([&](auto array) {
            constexpr uint32_t parts = decltype(array)::parts;
            const auto &entry = registers[row].of(array).packs[0].at;
            for (uint32_t k = 0; k < parts; ++k)
                compute_now(entry[k]);
            if (found[row].belongs)
                for (uint32_t k = 0; k < parts; ++k)
                    array.in(args)[index[row] * parts + k] = entry[k];
        });
    }
}

} // namespace segops_impl

#endif
