/* A team's collectives. A team is some lanes of a warp, some warps of a block, or several blocks.
 *
 * A total is either joined once and handed round, or joined by every member in the same order. So
 * all members get the same bits, whatever the join. */
#ifndef SEGOPS_IMPL_GPU_PROGRAM_TEAM_CUH
#define SEGOPS_IMPL_GPU_PROGRAM_TEAM_CUH

#include "../base/grid_sync.cuh"
#include "../base/warp.cuh"
#include "sizes.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#include <cuda_awbarrier_primitives.h>
#else
/* That header refuses older GPUs, for which SEGOPS_ANY_TOOLCHAIN can still build hooks. */
namespace segops_impl {
typedef uint64_t __mbarrier_t, __mbarrier_token_t;
__device__ void __mbarrier_init(__mbarrier_t *, uint32_t);
__device__ __mbarrier_token_t __mbarrier_arrive(__mbarrier_t *);
__device__ bool __mbarrier_test_wait(__mbarrier_t *, __mbarrier_token_t);
} // namespace segops_impl
#endif

namespace segops_impl {

/* A constant wherever a routine is inlined, so each copy has the collectives of one kind. */
enum team_kind : int { team_of_lanes = 1, team_of_warps, team_of_blocks };

/* What one exchange can carry. */
constexpr size_t exchange_bytes = 128;
struct alignas(16) exchange_cell {
    unsigned char bytes[exchange_bytes + 16]; /* the gap spreads cells over the banks */
};

/* The start of the block's shared memory. */
struct team_commons {
    /* Turns alternate between two sets, because a warp can be one exchange ahead of another. */
    exchange_cell of_warps[2 * program_warps];
    exchange_cell of_team; /* of several blocks */
    /* One for each team of several warps that is less than the block, numbered as in a heap. Named
     * barriers are a little quicker, but make CUDA 13's racecheck report false hazards. */
    __mbarrier_t barriers[program_warps];
};

SEGOPS_IMPL_DEVICE team_commons &commons() {
    return *reinterpret_cast<team_commons *>(shared_memory);
}

template <class Value>
SEGOPS_IMPL_DEVICE Value *values_in(exchange_cell &cell) {
    return reinterpret_cast<Value *>(cell.bytes);
}

/* One thread calls this once, and then the block synchronises. */
SEGOPS_IMPL_DEVICE void set_up_barriers() {
    SEGOPS_IMPL_UNROLL
    for (uint32_t at = 2; at < program_warps; ++at)
        __mbarrier_init(&commons().barriers[at], program_threads >> highest_bit(at));
}

/* The lanes of the caller's team, which is no larger than a warp. */
SEGOPS_IMPL_DEVICE uint32_t lanes_of(const segops_team &team) {
    return team.size == 32
               ? all_lanes
               : all_lanes >> (32 - team.size) << (this_lane() - static_cast<uint32_t>(team.rank));
}

/* A barrier for the team's threads in this block. */
SEGOPS_IMPL_DEVICE void await_warps(const segops_team &team) {
    const auto size = static_cast<uint32_t>(team.size);
    if (team.impl.kind == team_of_blocks || size == program_threads) {
        __syncthreads();
        return;
    }
    __mbarrier_t *const barrier =
        &commons().barriers[(program_threads + threadIdx.x) >> highest_bit(size)];
    const __mbarrier_token_t token = __mbarrier_arrive(barrier);
    while (!__mbarrier_test_wait(barrier, token)) {
    }
}

/* Each block's first warp calls this, between two await_warps. */
SEGOPS_IMPL_DEVICE void await_blocks(const segops_team &team) {
    const uint32_t all =
        (team.impl.turn + 1) * (static_cast<uint32_t>(team.size) / program_threads);
    if (this_lane() == 0)
        meet(team.impl.arrivals, all);
    __syncwarp();
}

/* Where block `member` of the team leaves its total. Turns alternate between two cells, because a
 * block can be one exchange ahead of another. */
template <class Value>
SEGOPS_IMPL_DEVICE Value *cell_of_block(const segops_team &team, uint32_t member) {
    const uint32_t seat = team.impl.first_seat + member;
    const uint32_t cell = 2 * (seat < gridDim.x ? seat : seat - gridDim.x) + team.impl.turn % 2;
    return values_in<Value>(static_cast<exchange_cell *>(team.impl.cells)[cell]);
}

/* The first lane of the warp gets value k of all the team's blocks, joined. */
template <class Value, class Join>
SEGOPS_IMPL_DEVICE Value join_blocks(const segops_team &team, int k, Join join) {
    const uint32_t blocks = static_cast<uint32_t>(team.size) / program_threads, lane = this_lane();
    Value total = cell_of_block<Value>(team, least(lane, blocks - 1))[k];
    SEGOPS_IMPL_ROLLED
    for (uint32_t member = lane + 32; member < blocks; member += 32)
        total = join(total, cell_of_block<Value>(team, member)[k]);
    SEGOPS_IMPL_ROLLED
    for (uint32_t step = 1; step < least(blocks, 32); step *= 2) {
        const Value other = shuffle(total, lane + step);
        if (lane + step < blocks)
            total = join(total, other);
    }
    return total;
}

/* Value k of `warps` cells from `first` on, joined in order. They are 2, 4 or 8. */
template <class Value, class Join>
SEGOPS_IMPL_DEVICE Value join_cells(uint32_t first, uint32_t warps, int k, Join join) {
    Value total = values_in<Value>(commons().of_warps[first])[k];
    SEGOPS_IMPL_UNROLL
    for (uint32_t done = 1; done < program_warps; done *= 2) {
        if (done > 1 && done >= warps)
            break;
        SEGOPS_IMPL_UNROLL
        for (uint32_t warp = done; warp < 2 * done; ++warp)
            total = join(total, values_in<Value>(commons().of_warps[first + warp])[k]);
    }
    return total;
}

/* Each block's first warp joins the block's cells, and then the blocks' totals. */
template <class Value, class Join>
SEGOPS_IMPL_DEVICE void exchange_between_blocks(const segops_team &team, int count, Join join) {
    SEGOPS_IMPL_UNROLL
    for (int k = 0; k < count; ++k)
        if (threadIdx.x == 0)
            cell_of_block<Value>(team, static_cast<uint32_t>(team.rank) / program_threads)[k] =
                join_cells<Value>(0, program_warps, k, join);
    await_blocks(team);
    SEGOPS_IMPL_UNROLL
    for (int k = 0; k < count; ++k) {
        const Value total = join_blocks<Value>(team, k, join);
        if (threadIdx.x == 0)
            values_in<Value>(commons().of_team)[k] = total;
    }
}

/* Replaces each of `count` values with its join over the team, and is a barrier. They must fit
 * exchange_bytes. */
template <class Value, class Join>
SEGOPS_IMPL_DEVICE void exchange(segops_team &team, Value *values, int count, Join join) {
    if (team.impl.kind == team_of_lanes) {
        const uint32_t lanes = lanes_of(team);
        SEGOPS_IMPL_UNROLL
        for (int k = 0; k < count; ++k)
            values[k] = join_lanes(values[k], join, static_cast<uint32_t>(team.size), lanes);
        __syncwarp(lanes);
        return;
    }
    const bool spans_blocks = team.impl.kind == team_of_blocks;
    const uint32_t own = (spans_blocks ? 0 : team.impl.turn % 2 * program_warps) + threadIdx.x / 32;
    SEGOPS_IMPL_UNROLL
    for (int k = 0; k < count; ++k) {
        const Value total = fold_lanes(values[k], join, 32, all_lanes);
        if (this_lane() == 0)
            values_in<Value>(commons().of_warps[own])[k] = total;
    }
    await_warps(team);
    if (spans_blocks) {
        if (threadIdx.x < 32)
            exchange_between_blocks<Value>(team, count, join);
        await_warps(team);
    }
    const uint32_t warps = static_cast<uint32_t>(team.size) / 32;
    SEGOPS_IMPL_UNROLL
    for (int k = 0; k < count; ++k)
        values[k] = spans_blocks ? values_in<Value>(commons().of_team)[k]
                                 : join_cells<Value>(own & (0 - warps), warps, k, join);
    ++team.impl.turn;
}

SEGOPS_IMPL_DEVICE void await_team(segops_team &team) {
    if (team.impl.kind == team_of_lanes) {
        __syncwarp(lanes_of(team));
        return;
    }
    await_warps(team);
    if (team.impl.kind == team_of_blocks) {
        if (threadIdx.x < 32)
            await_blocks(team);
        ++team.impl.turn;
        await_warps(team);
    }
}

} // namespace segops_impl

#endif
