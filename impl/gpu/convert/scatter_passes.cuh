/* The passes of scatter.cuh over the terms.
 *
 * A Pass joins words into a table, where each scalar of the results has `words` of them. It has
 *   word       an unsigned type, whose 0 changes nothing
 *   look       which loads what it must know of a key
 *   word_of    which then gives a term's word
 *   gather     which joins a word to a slot of the block's cache
 *   send       which joins it to the table, and returns what was there
 *   settle     which finishes that, once several sends are under way */
#ifndef SEGOPS_IMPL_GPU_CONVERT_SCATTER_PASSES_CUH
#define SEGOPS_IMPL_GPU_CONVERT_SCATTER_PASSES_CUH

#include "../../core/fixed_point.h"
#include "../base/warp.cuh"

#include <type_traits>

namespace segops_impl {

struct scatter_plan {
    segops_impl_fixed_sums table;
    const int64_t *lengths; /* null unless a store needs them */
    int64_t first, count;   /* the window, in cells of the results */
    uint32_t peeks;
};

/* Keeps the greatest of Ranks::rank(term), in Ranks::in(table). */
template <class Ranks>
struct greatest_pass {
    typedef typename Ranks::word word;
    static constexpr uint32_t words = 1;

    /* A stale read costs only an atomic. */
    static SEGOPS_IMPL_DEVICE word look(const scatter_plan &plan, uint32_t key, bool is_cached) {
        return plan.peeks && !is_cached ? __ldcg(Ranks::in(plan.table) + key) : 0;
    }
    template <class Number>
    static SEGOPS_IMPL_DEVICE word word_of(Number term, uint32_t, word best) {
        return Ranks::rank(term) > best ? Ranks::rank(term) : 0;
    }
    static SEGOPS_IMPL_DEVICE void gather(const scatter_plan &, uint32_t, word *slot, word rank) {
        atomicMax(slot, rank);
    }
    static SEGOPS_IMPL_DEVICE word send(const scatter_plan &plan, uint32_t key, word rank) {
        return atomicMax(Ranks::in(plan.table) + key, rank);
    }
    static SEGOPS_IMPL_DEVICE void settle(const scatter_plan &, uint32_t, word, word) {}
};

struct scale_ranks {
    typedef uint32_t word;
    static SEGOPS_IMPL_DEVICE word *in(segops_impl_fixed_sums table) { return table.scales; }
    static SEGOPS_IMPL_DEVICE word rank(double term) { return segops_impl_scale_of(term); }
};

/* The bits of max's or min's terms, in order from the worst. NaN is the best. Only an integer can
 * have the rank 0, which is then the identity. */
template <class Op>
struct extreme_ranks {
    typedef typename Op::state number;
    typedef std::conditional_t<sizeof(number) == 4, uint32_t, unsigned long long> word;
    static constexpr word sign = word{1} << (8 * sizeof(word) - 1);
    static constexpr bool is_real = std::is_floating_point_v<number>;

    static SEGOPS_IMPL_DEVICE word *in(segops_impl_fixed_sums table) {
        return reinterpret_cast<word *>(table.digits);
    }
    static SEGOPS_IMPL_DEVICE word reversal() { return Op::identity() > 0 ? ~word{0} : 0; }
    static SEGOPS_IMPL_DEVICE word rank(number term) {
        word bits = 0;
        memcpy(&bits, &term, sizeof bits);
        /* NOLINTNEXTLINE(misc-redundant-expression): NaN */
        return term != term ? ~word{0}
                            : bits ^ (is_real && bits >= sign ? ~word{0} : sign) ^ reversal();
    }
    static SEGOPS_IMPL_DEVICE number total(word rank) {
        word bits = rank ^ reversal();
        bits ^= is_real && bits < sign ? ~word{0} : sign;
        number term = 0;
        memcpy(&term, &bits, sizeof term);
        return rank != 0 ? term : Op::identity();
    }
};

/* An integer is its own digit, and its sum just wraps. */
template <class Number>
struct digit_pass {
    typedef unsigned long long word;
    static constexpr bool is_real = std::is_floating_point_v<Number>;
    static constexpr uint32_t words = is_real ? SEGOPS_IMPL_DIGITS(sizeof(Number)) : 1;

    static SEGOPS_IMPL_DEVICE word look(const scatter_plan &plan, uint32_t key, bool) {
        return is_real ? plan.table.scales[key / words] : 0;
    }
    static SEGOPS_IMPL_DEVICE word word_of(Number term, [[maybe_unused]] uint32_t key,
                                           [[maybe_unused]] word scale) {
        if constexpr (is_real)
            return static_cast<word>(segops_impl_digit_of(term, static_cast<uint32_t>(scale),
                                                          static_cast<int>(key % words)));
        else
            return static_cast<word>(term);
    }
    /* Shared memory has no 64-bit atomic sum of its own. */
    static SEGOPS_IMPL_DEVICE void gather(const scatter_plan &plan, uint32_t key, word *slot,
                                          word digit) {
        auto *const halves = reinterpret_cast<uint32_t *>(slot);
        const auto low = static_cast<uint32_t>(digit);
        const uint32_t high =
            static_cast<uint32_t>(digit >> 32) + (low != 0 && atomicAdd(halves, low) + low < low);
        if (high != 0)
            settle(plan, key, word{atomicAdd(halves + 1, high)} << 32, word{high} << 32);
    }
    static SEGOPS_IMPL_DEVICE word send(const scatter_plan &plan, uint32_t key, word digit) {
        return atomicAdd(reinterpret_cast<word *>(plan.table.digits) + key, digit);
    }
    static SEGOPS_IMPL_DEVICE void settle(const scatter_plan &plan, uint32_t key, word old,
                                          word digit) {
        const int32_t wrap =
            segops_impl_wrap_of(static_cast<int64_t>(old), static_cast<int64_t>(digit));
        if (is_real && wrap != 0)
            atomicAdd(plan.table.wraps + key, wrap);
    }
};

} // namespace segops_impl

#endif
