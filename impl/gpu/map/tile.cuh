/* One warp's tile of a map, held in registers: load the inputs, apply the hook, store the output.
 *
 * A lane holds `rows` packs of `width` consecutive elements. Scalars pack to 16 bytes. Vectors and
 * matrices go one to a pack, or two if that fills the words of a half vector, so that neighbouring
 * lanes read neighbouring segments' values. They pass through shared memory to be stored 16 bytes
 * at a time. */
#ifndef SEGOPS_IMPL_GPU_MAP_TILE_CUH
#define SEGOPS_IMPL_GPU_MAP_TILE_CUH

#include "../../core/element.h"
#include "../base/launch.cuh"
#include "../base/warp.cuh"

#include <type_traits>

namespace segops_impl {

constexpr uint32_t power_of_two_up_to(size_t limit) {
    uint32_t power = 1;
    while (size_t{power} * 2 <= limit)
        power *= 2;
    return power;
}

/* The tile of a map whose output has this type, and that reads `inputs` per-element arrays. */
template <class Scalar, class Element, int inputs>
struct map_shape {
    static constexpr uint32_t width = sizeof(Element) == sizeof(Scalar) ? 16 / sizeof(Scalar)
                                      : sizeof(Element) == 6            ? 2
                                                                        : 1;
    static constexpr uint32_t rows = power_of_two_up_to(map_lane_elements(sizeof(Element))) / width;
    static constexpr uint32_t length = 32 * rows * width;
    static constexpr uint32_t staged_words =
        width * sizeof(Element) != 16 ? length * sizeof(Element) / 16 : 0;
    static constexpr bool has_inputs = inputs > 0;
    /* Beside two inputs, the registers cannot hold 16 searches at once. */
    static constexpr uint32_t search_passes = inputs > 1 && rows *width >= 16 ? 2 : 1;
    static constexpr size_t element_bytes = sizeof(Element);
    static constexpr uint32_t span_rows = map_span_rows(sizeof(Element));
    static constexpr int64_t chunk = map_chunk(sizeof(Element));
    static constexpr uint32_t resident[] = {map_resident_blocks(sizeof(Element), inputs, false),
                                            map_resident_blocks(sizeof(Element), inputs, true)};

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
template <class Scalar, class Element, uint32_t width, uint32_t rows, bool is_read, bool is_written>
struct held_array {
    static constexpr bool reads = is_read, writes = is_written;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a scalar has one part */
    static constexpr uint32_t parts = sizeof(Element) / sizeof(Scalar);
    static constexpr uint32_t bytes = width * sizeof(Element);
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

/* One for each role that a map's form may have. */
template <class Scalar, class Element, uint32_t width, uint32_t rows>
using held_input = held_array<Scalar, Element, width, rows, true, false>;
template <class Scalar, class Element, uint32_t width, uint32_t rows>
using held_output = held_array<Scalar, Element, width, rows, false, true>;
template <class Scalar, class Element, uint32_t width, uint32_t rows>
using held_update = held_array<Scalar, Element, width, rows, true, true>;
template <class Scalar, class Element, uint32_t width, uint32_t rows>
struct held_value {
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a scalar has one part */
    static constexpr uint32_t parts = sizeof(Element) / sizeof(Scalar);
    static constexpr bool reads = false, writes = false; /* the hook reads it where it lies */
};

template <class Op>
using held_tile = typename Op::template held<Op::width, Op::rows>;
template <class Held>
using held_type = std::remove_reference_t<Held>;

/* How far before element 0 the tiles start, below 32, so that the output of each is aligned. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t tile_skew(const typename Op::args &args) {
    uint32_t skew = 0;
    held_tile<Op> unused;
    Op::for_arrays(unused, args, [&](auto &held, auto *array) {
        if constexpr (held_type<decltype(held)>::writes) {
            /* An odd number's seventh power is its inverse modulo 32. */
            constexpr uint32_t parts = held_type<decltype(held)>::parts;
            constexpr uint32_t inverse = parts * parts * parts * parts * parts * parts * parts;
            skew = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(array) / sizeof *array) *
                   inverse % 32;
        }
    });
    return skew;
}

template <class Op>
SEGOPS_IMPL_DEVICE void load_inputs(held_tile<Op> &registers, const typename Op::args &args,
                                    const tile_span &span) {
    Op::for_arrays(registers, args, [&](auto &held, auto *array) {
        if constexpr (held_type<decltype(held)>::reads)
            held.load(array, span);
    });
}

/* Starts the values of segments [begin, end) on their way. Registers are too few to load them all
 * at once, so each row of a tile would otherwise wait for memory in turn. */
template <class Op>
SEGOPS_IMPL_DEVICE void prefetch_values(const typename Op::args &args, uint32_t begin,
                                        uint32_t end) {
    held_tile<Op> unused;
    Op::for_arrays(unused, args, [&](auto &held, auto *array) {
        typedef held_type<decltype(held)> kind;
        if constexpr (!kind::reads && !kind::writes) {
            constexpr uint32_t step = 1 + 63 / (kind::parts * sizeof *array);
            SEGOPS_IMPL_ROLLED
            for (uint32_t s = begin + this_lane() * step; s < end; s += 32 * step)
                prefetch(array + size_t{s} * kind::parts);
        }
    });
}

/* The hook gets arrays that point at the registers. */
template <class Op>
SEGOPS_IMPL_DEVICE void apply_hook(held_tile<Op> &registers, typename Op::args args,
                                   const uint32_t (&segments)[Op::rows][Op::width]) {
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < Op::rows; ++row) {
        Op::for_arrays(registers, args, [&](auto &held, auto *&array) {
            if constexpr (held_type<decltype(held)>::reads || held_type<decltype(held)>::writes)
                array = held.packs[row].at;
        });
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
    Op::for_arrays(registers, args, [&](auto &held, auto *array) {
        if constexpr (held_type<decltype(held)>::writes) {
            auto *const to = array + span.first * held_type<decltype(held)>::parts;
            if (!all) {
                held.store_some(to, missing);
            } else if constexpr (Op::staged_words == 0) {
                held.store_all(to);
            } else {
                held.store_all(reinterpret_cast<decltype(array)>(staging));
                copy_words<Op::staged_words>(reinterpret_cast<uint4 *>(to), staging);
            }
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
    typename Op::template held<1, 1> registers[rows];
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        typename Op::args copies = args;
        Op::for_arrays(registers[row], copies, [&](auto &held, auto *&array) {
            typedef held_type<decltype(held)> kind;
            if constexpr (kind::reads)
                for (uint32_t k = 0; k < kind::parts; ++k)
                    held.packs[0].at[k] = array[index[row] * kind::parts + k];
            if constexpr (kind::reads || kind::writes)
                array = held.packs[0].at;
        });
        Op::each(copies, segops_impl_element(found[row].segment, 0, 0));
    }
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        Op::for_arrays(registers[row], args, [&](auto &held, auto *array) {
            typedef held_type<decltype(held)> kind;
            if constexpr (kind::writes) {
                for (uint32_t k = 0; k < kind::parts; ++k)
                    compute_now(held.packs[0].at[k]);
                if (found[row].belongs)
                    for (uint32_t k = 0; k < kind::parts; ++k)
                        array[index[row] * kind::parts + k] = held.packs[0].at[k];
            }
        });
    }
}

} // namespace segops_impl

#endif
