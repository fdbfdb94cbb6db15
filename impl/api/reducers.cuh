/* Warp and block reducers for users' own kernels. docs/reducers.md has the contract.
 *
 * A tree joins towards a group's first lane, which then hands the total round, so every lane gets
 * the same bits whatever the join. States of any size move by shuffles: a tree in shared memory is
 * no quicker (bench/studies/warps.cu). */
#ifndef SEGOPS_IMPL_API_REDUCERS_CUH
#define SEGOPS_IMPL_API_REDUCERS_CUH

#include "../gpu/base/warp.cuh"
#include "../math/states.h"

#include <type_traits>

namespace segops_impl {

/* Blocks may have three dimensions here. */
SEGOPS_IMPL_DEVICE uint32_t block_size() { return blockDim.x * blockDim.y * blockDim.z; }
SEGOPS_IMPL_DEVICE uint32_t thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

struct lane_group {
    uint32_t lane;        /* the caller's, in its warp */
    uint32_t first, size; /* fewer than the width at the end of a block */
    uint32_t mask;
};

SEGOPS_IMPL_DEVICE lane_group group_of(uint32_t width, bool full) {
    const uint32_t first = thread_rank() & (0 - width);
    const uint32_t size = full ? width : least(width, block_size() - first);
    return {thread_rank() % 32, first % 32, size,
            size == 32 ? all_lanes : ((1U << size) - 1) << first % 32};
}

template <class State, class Join>
SEGOPS_IMPL_DEVICE State reduce_partial_group(State value, Join join, lane_group group) {
    const auto from = [&](uint32_t lane) {
        return move_words(value, [&](uint32_t word) {
            return __shfl_sync(group.mask, word, static_cast<int>(lane));
        });
    };
    SEGOPS_IMPL_ROLLED
    for (uint32_t step = 1; step < group.size; step *= 2) {
        const bool has_partner = group.lane + step < group.first + group.size;
        const State above = from(has_partner ? group.lane + step : group.lane);
        if (has_partner)
            value = join(value, above);
    }
    return from(group.first);
}

/* Where the order of two operands cannot change a bit, each lane already ends with the total. */
template <bool symmetric, class State, class Join>
SEGOPS_IMPL_DEVICE State reduce_by_shuffles(State value, Join join, uint32_t width) {
    if (block_size() % width != 0)
        return reduce_partial_group(value, join, group_of(width, false));
    const uint32_t mask = group_of(width, true).mask;
    return symmetric ? fold_lanes(value, join, width, mask) : join_lanes(value, join, width, mask);
}

/* Shared memory cannot hold a type with a constructor, even a plain one. */
template <class State>
struct alignas(State) state_bytes {
    unsigned char bytes[sizeof(State)];

    SEGOPS_IMPL_DEVICE State &value() { return *reinterpret_cast<State *>(bytes); }
};

/* `value` is already the total of the caller's warp. A call reads `total` after its last barrier,
 * and the next writes it only after its first, so calls may come back to back. */
template <class State, class Join>
SEGOPS_IMPL_DEVICE State join_warps(State value, Join join) {
    static __shared__ state_bytes<State> of_warps[32], total;
    const uint32_t warps = (block_size() + 31) / 32;
    const uint32_t rank = thread_rank();
    if (rank % 32 == 0)
        of_warps[rank / 32].value() = value;
    __syncthreads();
    if (rank < warps) {
        value = reduce_partial_group(of_warps[rank].value(), join,
                                     {rank, 0, warps, all_lanes >> (32 - warps)});
        if (rank == 0)
            total.value() = value;
    }
    __syncthreads();
    return total.value();
}

/* A scalar in the type that its arithmetic is done in, and back. */
template <class Scalar>
SEGOPS_IMPL_DEVICE auto widen(Scalar value) {
    if constexpr (std::is_same_v<Scalar, segops_f16>)
        return segops_f16_to_f32(value);
    else if constexpr (std::is_same_v<Scalar, segops_bf16>)
        return segops_bf16_to_f32(value);
    else if constexpr (std::is_same_v<Scalar, __half> || std::is_same_v<Scalar, __nv_bfloat16>)
        return static_cast<float>(value);
    else if constexpr (std::is_integral_v<Scalar> && sizeof(Scalar) == 8)
        return static_cast<std::conditional_t<std::is_signed_v<Scalar>, int64_t, uint64_t>>(value);
    else if constexpr (std::is_arithmetic_v<Scalar>)
        return +value;
    else
        static_assert(sizeof(Scalar) == 0, "this is not a scalar: use segops_warp_reduce");
}

template <class Scalar, class Wide>
SEGOPS_IMPL_DEVICE Scalar narrow(Wide value) {
    if constexpr (std::is_same_v<Scalar, segops_f16>)
        return segops_f32_to_f16(value);
    else if constexpr (std::is_same_v<Scalar, segops_bf16>)
        return segops_f32_to_bf16(value);
    else
        return static_cast<Scalar>(value);
}

/* The joins of segops_by_<name>_*, and sm_80's instruction for 32-bit integers. */
#define SEGOPS_IMPL_SCALAR_JOIN(name, suffix)                                                      \
    SEGOPS_IMPL_DEVICE segops_by_##name##_##suffix operator()(                                     \
        segops_by_##name##_##suffix a, segops_by_##name##_##suffix b) const {                      \
        return segops_by_##name##_##suffix##_join(a, b);                                           \
    }
#define SEGOPS_IMPL_SCALAR_JOINS(name, instruction)                                                \
    struct name##_of_scalars {                                                                     \
        SEGOPS_IMPL_SCALAR_JOIN(name, f32)                                                         \
        SEGOPS_IMPL_SCALAR_JOIN(name, f64)                                                         \
        SEGOPS_IMPL_SCALAR_JOIN(name, i32)                                                         \
        SEGOPS_IMPL_SCALAR_JOIN(name, i64)                                                         \
        SEGOPS_IMPL_SCALAR_JOIN(name, u32)                                                         \
        SEGOPS_IMPL_SCALAR_JOIN(name, u64)                                                         \
        template <class Integer>                                                                   \
        static SEGOPS_IMPL_DEVICE Integer at_once(uint32_t mask, Integer value) {                  \
            return instruction(mask, value);                                                       \
        }                                                                                          \
    };
SEGOPS_IMPL_SCALAR_JOINS(sum, __reduce_add_sync)
SEGOPS_IMPL_SCALAR_JOINS(max, __reduce_max_sync)
SEGOPS_IMPL_SCALAR_JOINS(min, __reduce_min_sync)

/* The greatest or least double, from the halves of an integer that has the same order. Both
 * ends of that order are NaNs, and the one that wins stands for every NaN. */
template <class Join>
SEGOPS_IMPL_DEVICE double extreme_at_once(uint32_t mask, double value) {
    constexpr bool greatest = std::is_same_v<Join, max_of_scalars>;
    const auto ordered = [](int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; };
    int64_t key = 0;
    memcpy(&key, &value, sizeof key);
    key = value == value ? ordered(key) : greatest ? INT64_MAX : INT64_MIN;
    const int32_t high = Join::at_once(mask, static_cast<int32_t>(key >> 32));
    const uint32_t low = Join::at_once(mask, key >> 32 == high ? static_cast<uint32_t>(key)
                                             : greatest        ? 0
                                                               : UINT32_MAX);
    key = ordered(high * (int64_t{1} << 32) + low);
    memcpy(&value, &key, sizeof value);
    return value;
}

/* From sm_80 on, f32 joins give one NaN for all, and order the zeros. */
template <class Join, class Wide>
SEGOPS_IMPL_DEVICE Wide reduce_scalar(Wide value, uint32_t width) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    const auto at_once = [&](auto reduce) {
        return block_size() % width == 0 ? reduce(group_of(width, true).mask, value)
                                         : reduce(group_of(width, false).mask, value);
    };
    if constexpr (std::is_integral_v<Wide> && sizeof(Wide) == 4)
        return at_once(Join::template at_once<Wide>);
    else if constexpr (std::is_same_v<Wide, double> && !std::is_same_v<Join, sum_of_scalars>)
        return at_once(extreme_at_once<Join>);
    else if constexpr (std::is_same_v<Wide, float> && std::is_same_v<Join, sum_of_scalars>)
        /* A plain sum could be fused with the caller's product, in a different way in each lane. */
        return reduce_by_shuffles<true>(
            value, [](float a, float b) { return __fadd_rn(a, b); }, width);
    else
        return reduce_by_shuffles<!std::is_same_v<Wide, double>>(value, Join(), width);
#else
    return reduce_by_shuffles<std::is_integral_v<Wide>>(value, Join(), width);
#endif
}

} // namespace segops_impl

/* Every lane of a group of `width`, a power of two up to 32, calls these together. */
template <class State, class Join>
[[nodiscard]] SEGOPS_IMPL_DEVICE State segops_warp_reduce(State state, Join join, int width = 32) {
    static_assert(std::is_trivially_copyable_v<State>, "a state must be trivially copyable");
    return segops_impl::reduce_by_shuffles<false>(state, join, static_cast<uint32_t>(width));
}

/* Every thread of the block calls these together. */
template <class State, class Join>
[[nodiscard]] SEGOPS_IMPL_DEVICE State segops_block_reduce(State state, Join join) {
    return segops_impl::join_warps(segops_warp_reduce(state, join), join);
}

#define SEGOPS_IMPL_SCALAR_REDUCERS(name)                                                          \
    template <class Scalar>                                                                        \
    [[nodiscard]] SEGOPS_IMPL_DEVICE Scalar segops_warp_##name(Scalar value, int width = 32) {     \
        return segops_impl::narrow<Scalar>(                                                        \
            segops_impl::reduce_scalar<segops_impl::name##_of_scalars>(                            \
                segops_impl::widen(value), static_cast<uint32_t>(width)));                         \
    }                                                                                              \
    template <class Scalar>                                                                        \
    [[nodiscard]] SEGOPS_IMPL_DEVICE Scalar segops_block_##name(Scalar value) {                    \
        return segops_impl::narrow<Scalar>(segops_impl::join_warps(                                \
            segops_warp_##name(segops_impl::widen(value)), segops_impl::name##_of_scalars()));     \
    }
SEGOPS_IMPL_SCALAR_REDUCERS(sum)
SEGOPS_IMPL_SCALAR_REDUCERS(max)
SEGOPS_IMPL_SCALAR_REDUCERS(min)

#endif
