/* Fetches and stores a reduction's cells in packs: a few that are neighbours in memory.
 *
 * A built-in hook runs on copies in registers, which move in one access where the arrays are
 * aligned. The arithmetic is the same where they are not. Any other hook reads where it likes. */
#ifndef SEGOPS_IMPL_GPU_WHOLE_PACKS_CUH
#define SEGOPS_IMPL_GPU_WHOLE_PACKS_CUH

#include "../../core/element.h"
#include "../base/arrays.cuh"
#include "../base/warp.cuh"

#include <type_traits>

namespace segops_impl {

/* A lane's neighbouring columns, and the rows of them that it has in flight. */
constexpr uint32_t lane_columns(size_t state_bytes, size_t scalar_bytes) {
    const size_t bytes = state_bytes > scalar_bytes ? state_bytes : scalar_bytes;
    return bytes <= 4 ? 4 : bytes <= 8 ? 2 : 1;
}
constexpr uint32_t worker_rows(size_t state_bytes) {
    return state_bytes <= 16 ? 4 : state_bytes <= 40 ? 2 : 1;
}

/* A single result is stored a pack at a time. Several would take too many registers. */
template <class Op>
using packed_results = std::conditional_t<runs_on_copies<Op> && results_of<Op>::count == 1,
                                          results_of<Op>, array_list<>>;
template <class Op>
using packed_arrays = both<cell_inputs_of<Op>, packed_results<Op>>;

template <class Op>
constexpr uint32_t pack_cells =
    Op::takes_rows ? lane_columns(Op::state_bytes, packed_arrays<Op>::widest_scalar()) : 1;

/* Whether packs that start at multiples of their length can move in one access. */
template <class Op>
bool aligns_packs(const typename Op::args &args) {
    return !runs_on_copies<Op> || packed_arrays<Op>::aligned(args, pack_cells<Op>);
}

/* A state for each cell of a pack. It is itself an Op's state, with its identity and join. */
template <class Op, uint32_t cells>
struct pack_states {
    typedef pack_states state;
    static constexpr size_t state_bytes = cells * Op::state_bytes;
    alignas(typename Op::state) alignas(state_bytes == 16 ? 16 : 1) typename Op::state at[cells];

    static SEGOPS_IMPL_DEVICE state identity() {
        state none;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < cells; ++k)
            none.at[k] = Op::identity();
        return none;
    }
    static SEGOPS_IMPL_DEVICE state join(state a, const state &b) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < cells; ++k)
            a.at[k] = Op::join(a.at[k], b.at[k]);
        return a;
    }
};

struct pack_fit {
    uint32_t cells; /* that exist */
    bool aligned;   /* and then they all do */
};

template <class Scalar, uint32_t cells>
union pack_copy {
    static constexpr size_t bytes = cells * sizeof(Scalar);
    struct words {
        uint4 at[(bytes + 15) / 16];
    };
    typedef std::conditional_t<bytes == 8, uint2,
                               std::conditional_t<bytes == 4, uint32_t, uint16_t>>
        narrow_word;
    typedef std::conditional_t<bytes == 16, uint4,
                               std::conditional_t<(bytes > 16), words, narrow_word>>
        wide_word;
    typedef std::conditional_t<cells == 1, Scalar, wide_word> word;
    word whole;
    Scalar at[cells];
};

template <uint32_t cells, uint32_t packs>
struct input_packs {
    template <class Array>
    using of = pack_copy<typename Array::scalar, cells>[packs];
};

template <class Scalar, uint32_t cells, uint32_t packs, class Present, class Place>
SEGOPS_IMPL_DEVICE void load_packs(pack_copy<Scalar, cells> (&copies)[packs], const Scalar *array,
                                   pack_fit fit, Present present, Place place) {
    typedef typename pack_copy<Scalar, cells>::word word;
    const Scalar *const first = array + place(0); /* so that even steps cost one instruction */
    if (cells == 1 || fit.aligned) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < packs; ++p)
            if (present(p))
                copies[p].whole = *reinterpret_cast<const word *>(first + (place(p) - place(0)));
    } else {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < packs * cells; ++k)
            if (present(k / cells) && k % cells < fit.cells)
                copies[k / cells].at[k % cells] = first[place(k / cells) - place(0) + k % cells];
    }
}

/* Calls take(p, states) for each pack p, once all their loads have started. cell_at(p, k) is cell k
 * of pack p. A pack that is not present(p) gives the identity, and the first must be present. */
template <class Op, uint32_t cells, uint32_t packs, class Present, class CellAt, class Take>
SEGOPS_IMPL_DEVICE void fetch_present(const typename Op::args &args, pack_fit fit, Present present,
                                      CellAt cell_at, Take take) {
    pack_states<Op, cells> values[packs];
    const auto fetch_all = [&](auto fetch) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < packs; ++p) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < cells; ++k)
                values[p].at[k] = (p == 0 || present(p)) && (runs_on_copies<Op> || k < fit.cells)
                                      ? fetch(p, k)
                                      : Op::identity();
        }
    };
    if constexpr (runs_on_copies<Op>) {
        one_each<input_packs<cells, packs>::template of, cell_inputs_of<Op>> held = {};
        cell_inputs_of<Op>::each([&](auto array) {
            load_packs(held.of(array), array.in(args), fit, present, [&](uint32_t p) {
                const segops_impl_cell cell = cell_at(p, 0);
                return decltype(array)::role == segops_impl_role_source ? cell.in_source
                                                                        : cell.in_elements;
            });
        });
        fetch_all([&](uint32_t p, uint32_t k) {
            typename Op::args copies = args;
            cell_inputs_of<Op>::each(
                [&](auto array) { array.redirect(copies, held.of(array)[p].at); });
            segops_impl_cell cell = cell_at(p, k);
            cell.in_source = cell.in_elements = k;
            return Op::fetch(copies, cell);
        });
    } else {
        fetch_all([&](uint32_t p, uint32_t k) { return Op::fetch(args, cell_at(p, k)); });
    }
    SEGOPS_IMPL_UNROLL
    for (uint32_t p = 0; p < packs; ++p)
        take(p, values[p]);
}

/* The same, where those present come first. If they are `mostly_all`, that case gets its own code.
 * It always does without copies, because a branch between two hooks keeps their loads apart. */
template <class Op, uint32_t cells, uint32_t packs, bool mostly_all, class Present, class CellAt,
          class Take>
SEGOPS_IMPL_DEVICE void fetch_packs(const typename Op::args &args, pack_fit fit, Present present,
                                    CellAt cell_at, Take take) {
    if (runs_on_copies<Op> ? mostly_all && present(packs - 1)
                           : present(packs - 1) && fit.cells == cells)
        fetch_present<Op, cells, packs>(
            args, {runs_on_copies<Op> ? fit.cells : cells, fit.aligned},
            [](uint32_t) { return true; }, cell_at, take);
    else
        fetch_present<Op, cells, packs>(args, fit, present, cell_at, take);
}

/* To global memory, in one access. The compiler would split a plain store, to share the code of
 * narrower ones on another path. */
template <class Word>
SEGOPS_IMPL_DEVICE void store_word(Word *to, Word word) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Word, uint4>)
        asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(word.x), "r"(word.y),
                     "r"(word.z), "r"(word.w)
                     : "memory");
    else if constexpr (std::is_same_v<Word, uint2>)
        asm volatile("st.global.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(word.x), "r"(word.y)
                     : "memory");
    else
#endif
        *to = word;
}

template <class Scalar, uint32_t cells>
SEGOPS_IMPL_DEVICE void put_pack(Scalar *to, const pack_copy<Scalar, cells> &copy, pack_fit fit) {
    if (fit.aligned)
        store_word(reinterpret_cast<decltype(copy.whole) *>(to), copy.whole);
    SEGOPS_IMPL_UNROLL
    for (uint32_t k = 0; k < cells; ++k)
        if (!fit.aligned && k < fit.cells)
            to[k] = copy.at[k];
}

/* store(args, k, at) must write cell k at `at` in those arrays. The first belongs at `first`. If it
 * `accumulates`, it also reads what is there. */
template <class Op, uint32_t cells, class Packed = packed_results<Op>, class Store>
SEGOPS_IMPL_DEVICE void store_pack(const typename Op::args &args, pack_fit fit, bool accumulates,
                                   int64_t first, Store store) {
    if constexpr (Packed::count > 0 && cells > 1) {
        one_each<input_packs<cells, 1>::template of, Packed> held = {};
        typename Op::args copies = args;
        Packed::each([&](auto array) {
            load_packs(
                held.of(array), array.in(args), fit, [&](uint32_t) { return accumulates; },
                [&](uint32_t) { return first; });
            array.redirect(copies, held.of(array)[0].at);
        });
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < cells; ++k)
            store(copies, k, k);
        Packed::each([&](auto array) { put_pack(array.in(args) + first, held.of(array)[0], fit); });
    } else {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < cells; ++k)
            if (k < fit.cells)
                store(args, k, first + k);
    }
}

/* Divides where the product of the two is below 65536, in two instructions. */
struct small_divisor {
    uint32_t value, reciprocal;

    static small_divisor of(int64_t by) {
        const auto value = static_cast<uint32_t>(by);
        return {value, (65535 + value) / value};
    }
    SEGOPS_IMPL_DEVICE uint32_t quotient(uint32_t of) const { return of * reciprocal >> 16; }
    SEGOPS_IMPL_DEVICE uint32_t remainder(uint32_t of) const { return of - quotient(of) * value; }
};

} // namespace segops_impl

#endif
