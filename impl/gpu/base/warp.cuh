/* Warp-wide steps on any plain type. All 32 lanes must call them together. */
#ifndef SEGOPS_IMPL_GPU_BASE_WARP_CUH
#define SEGOPS_IMPL_GPU_BASE_WARP_CUH

#include <cuda_runtime.h>

#define SEGOPS_IMPL_DEVICE __device__ __forceinline__

#ifdef __CUDA_ARCH__
#define SEGOPS_IMPL_UNROLL _Pragma("unroll")
#define SEGOPS_IMPL_UNROLL_3 _Pragma("unroll 3")
#define SEGOPS_IMPL_UNROLL_4 _Pragma("unroll 4")
#define SEGOPS_IMPL_ROLLED _Pragma("unroll 1")
#else
#define SEGOPS_IMPL_UNROLL
#define SEGOPS_IMPL_UNROLL_3
#define SEGOPS_IMPL_UNROLL_4
#define SEGOPS_IMPL_ROLLED
#endif

namespace segops_impl {

/* A tile is `rows` loads of 32 elements, all in flight together. A power of two. */
constexpr uint32_t tile_rows(size_t state_bytes) {
    return state_bytes <= 4    ? 16
           : state_bytes <= 12 ? 8
           : state_bytes <= 24 ? 4
           : state_bytes <= 40 ? 2
                               : 1;
}

constexpr uint32_t all_lanes = 0xffffffffU;

SEGOPS_IMPL_DEVICE uint32_t this_lane() { return threadIdx.x % 32; }
SEGOPS_IMPL_DEVICE uint32_t lanes_below() { return (1U << this_lane()) - 1; }
SEGOPS_IMPL_DEVICE uint32_t ballot(bool vote) { return __ballot_sync(all_lanes, vote); }
SEGOPS_IMPL_DEVICE bool any_lane(bool vote) { return __any_sync(all_lanes, vote) != 0; }
SEGOPS_IMPL_DEVICE uint32_t count_bits(uint32_t bits) {
    return static_cast<uint32_t>(__popc(bits));
}
__host__ SEGOPS_IMPL_DEVICE constexpr uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}
__host__ SEGOPS_IMPL_DEVICE constexpr uint32_t most(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

/* The position of a set bit, or all ones if there is none. */
SEGOPS_IMPL_DEVICE uint32_t lowest_bit(uint32_t bits) {
    return static_cast<uint32_t>(__ffs(static_cast<int>(bits)) - 1);
}
SEGOPS_IMPL_DEVICE uint32_t highest_bit(uint32_t bits) {
    return static_cast<uint32_t>(31 - __clz(static_cast<int>(bits)));
}

/* Passes each 32-bit word of the value through `move`. */
template <class Value, class Move>
SEGOPS_IMPL_DEVICE Value move_words(Value value, Move move) {
    constexpr size_t count = (sizeof(Value) + 3) / 4;
    union as_words { /* memcpy would send the value through local memory */
        uint32_t words[count];
        Value value;
        SEGOPS_IMPL_DEVICE as_words() : words{} {}
    } both;
    both.value = value;
    SEGOPS_IMPL_UNROLL
    for (size_t word = 0; word < count; ++word)
        both.words[word] = move(both.words[word]);
    return both.value;
}

/* The same value, but the compiler cannot tell. */
template <class Value>
SEGOPS_IMPL_DEVICE Value hidden(Value value) {
#ifdef __CUDA_ARCH__
    return move_words(value, [](uint32_t word) {
        asm volatile("" : "+r"(word));
        return word;
    });
#else
    return value;
#endif
}

/* The value that lane `source`, modulo 32, passes. */
template <class Value>
SEGOPS_IMPL_DEVICE Value shuffle(Value value, uint32_t source) {
    return move_words(value, [&](uint32_t word) {
        return __shfl_sync(all_lanes, word, static_cast<int>(source));
    });
}

/* The shuffle tells the compiler that all lanes agree, which frees registers. */
SEGOPS_IMPL_DEVICE uint32_t this_warp() { return shuffle(threadIdx.x / 32, 0); }

/* Whether item 32 row + lane is below `count`, in a form that costs one compare for each row. */
SEGOPS_IMPL_DEVICE bool within(uint32_t row, uint32_t count) {
    return static_cast<int32_t>(row * 32) < static_cast<int32_t>(count - this_lane());
}

template <class Unsigned>
struct wrapping_sum {
    typedef Unsigned state;
    static SEGOPS_IMPL_DEVICE state join(state a, state b) { return a + b; }
};

/* Joins fetch(row) in pairs, once all their loads have started. `count` is a power of two. */
template <class Op, uint32_t count, class Fetch>
SEGOPS_IMPL_DEVICE typename Op::state total_of_rows(Fetch fetch) {
    typename Op::state values[count];
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < count; ++row)
        values[row] = fetch(row);
    SEGOPS_IMPL_UNROLL
    for (uint32_t step = 1; step < count; step *= 2) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < count; k += 2 * step)
            values[k] = Op::join(values[k], values[k + step]);
    }
    return values[0];
}

/* The first lane of each group of `width`, a power of two, gets the group's total. Only the `lanes`
 * of the group need call this and join_lanes. With a `stride`, a power of two, each of the first so
 * many lanes gets the total of every stride-th. */
template <class Value, class Join>
SEGOPS_IMPL_DEVICE Value fold_lanes(Value value, Join join, uint32_t width, uint32_t lanes,
                                    uint32_t stride = 1) {
    SEGOPS_IMPL_UNROLL
    for (uint32_t step = 1; step < 32; step *= 2)
        if (step >= stride && step < width)
            value = join(value, move_words(value, [&](uint32_t word) {
                             return __shfl_xor_sync(lanes, word, static_cast<int>(step));
                         }));
    return value;
}

/* Not a lambda, whose parameters GCC would report as shadowing the user's globals. */
template <class Op>
struct join_of {
    typedef typename Op::state state;
    SEGOPS_IMPL_DEVICE state operator()(state a, state b) const { return Op::join(a, b); }
};

/* fold_lanes for an Op's states, which the whole warp calls. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state warp_total(typename Op::state value, uint32_t width = 32) {
    return fold_lanes(value, join_of<Op>(), width, all_lanes);
}

/* As fold_lanes, but every lane of the group gets the total. */
template <class Value, class Join>
SEGOPS_IMPL_DEVICE Value join_lanes(Value value, Join join, uint32_t width, uint32_t lanes) {
    return move_words(fold_lanes(value, join, width, lanes), [&](uint32_t word) {
        return __shfl_sync(lanes, word, 0, static_cast<int>(width));
    });
}

/* Each lane gets the join of the lanes from the nearest of `heads` at or below it, or from lane
 * 0, up to itself. The shorter the runs, the fewer the steps. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state warp_scan(typename Op::state value, uint32_t heads) {
    uint32_t open = ~(heads | 1); /* lanes that have not yet reached their head */
    SEGOPS_IMPL_UNROLL
    for (uint32_t step = 1; step < 32; step *= 2) {
        if (open == 0)
            break;
        const typename Op::state below = shuffle(value, this_lane() - step);
        if ((open >> this_lane()) & 1)
            value = Op::join(below, value);
        open &= open << step;
    }
    return value;
}

/* The sum of the lanes up to and including this one. */
SEGOPS_IMPL_DEVICE uint32_t warp_prefix(uint32_t value) {
    SEGOPS_IMPL_UNROLL
    for (uint32_t step = 1; step < 32; step *= 2) {
#ifdef __CUDA_ARCH__ /* the shuffle says whether its source exists, which saves a compare */
        asm volatile("{ .reg .pred p; .reg .u32 below; shfl.sync.up.b32 below|p, %0, %1, 0, -1;"
                     "@p add.u32 %0, %0, below; }"
                     : "+r"(value)
                     : "r"(step));
#else
        const uint32_t below = shuffle(value, this_lane() - step);
        value += this_lane() >= step ? below : 0;
#endif
    }
    return value;
}

SEGOPS_IMPL_DEVICE uint32_t warp_or(uint32_t bits) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return __reduce_or_sync(all_lanes, bits);
#else
    for (uint32_t step = 1; step < 32; step *= 2)
        bits |= shuffle(bits, this_lane() ^ step);
    return bits;
#endif
}

} // namespace segops_impl

#endif
