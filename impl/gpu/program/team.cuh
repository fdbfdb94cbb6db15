/* A team's collectives. A team is some lanes of a warp, some warps of a block, or several blocks.
 *
 * A total is either joined once and handed round, or joined by every member in the same order. So
 * all members get the same bits, whatever the join. */
#ifndef SEGOPS_IMPL_GPU_PROGRAM_TEAM_CUH
#define SEGOPS_IMPL_GPU_PROGRAM_TEAM_CUH

#include "../base/grid_sync.cuh"
#include "../base/warp.cuh"
#include "sizes.cuh"

namespace segops_impl {

/* A constant wherever a routine is inlined, so each copy has the collectives of one kind. */
enum team_kind : int { team_of_lanes = 1, team_of_warps, team_of_blocks };

/* What one exchange can carry. */
constexpr size_t exchange_bytes = 128;
struct alignas(16) exchange_cell {
    unsigned char bytes[exchange_bytes + 16]; /* the gap spreads cells over the banks */
};

/* The block's shared memory starts with two cells for each warp, and one for the block. Turns
 * alternate between the two, because a warp can be one exchange ahead of another. */
constexpr uint32_t shared_cells = 2 * program_warps + 1;

template <class Value>
SEGOPS_IMPL_DEVICE Value *shared_cell(uint32_t number) {
    return reinterpret_cast<Value *>(reinterpret_cast<exchange_cell *>(shared_memory) + number);
}

/* The lanes of the caller's team, which is no larger than a warp. */
SEGOPS_IMPL_DEVICE uint32_t lanes_of(const segops_team &team) {
    return team.size == 32
               ? all_lanes
               : all_lanes >> (32 - team.size) << (this_lane() - static_cast<uint32_t>(team.rank));
}

/* Of the team's threads in this block. A team uses the barrier of the quarter of the block in which
 * it starts, which the larger teams there have finished with. The numbers are constants, or the
 * block would reserve all 16, which is all that some multiprocessors have. */
SEGOPS_IMPL_DEVICE void await_warps(const segops_team &team) {
    const auto size = static_cast<uint32_t>(team.size);
    if (team.impl.kind == team_of_blocks) {
        __syncthreads();
        return;
    }
    const uint32_t quarter =
        (threadIdx.x - static_cast<uint32_t>(team.rank)) / (program_threads / 4);
#ifdef __CUDA_ARCH__
    asm volatile(
        "{ .reg .pred a, b, c, d; setp.eq.u32 a, %0, 0; setp.eq.u32 b, %0, 1;"
        "setp.eq.u32 c, %0, 2; setp.eq.u32 d, %0, 3;"
        "@a bar.sync 1, %1; @b bar.sync 2, %1; @c bar.sync 3, %1; @d bar.sync 4, %1; }" ::"r"(
            quarter),
        "r"(size)
        : "memory");
#else
    __barrier_sync_count(1 + quarter, size);
#endif
}

/* Each block's first warp calls this, between two await_warps. */
SEGOPS_IMPL_DEVICE void await_blocks(const segops_team &team) {
    const uint32_t all =
        (team.impl.turn + 1) * (static_cast<uint32_t>(team.size) / program_threads);
    if (this_lane() == 0) {
        add_release(team.impl.arrivals, 1);
        await_value(team.impl.arrivals,
                    [&](uint32_t arrived) { return static_cast<int32_t>(arrived - all) >= 0; });
    }
    __syncwarp();
}

/* Where block `member` of the team leaves its total. Turns alternate between two cells, because a
 * block can be one exchange ahead of another. */
template <class Value>
SEGOPS_IMPL_DEVICE Value *cell_of_block(const segops_team &team, uint32_t member) {
    const uint32_t seat = team.impl.first_seat + member;
    const uint32_t cell = 2 * (seat < gridDim.x ? seat : seat - gridDim.x) + team.impl.turn % 2;
    return reinterpret_cast<Value *>(static_cast<exchange_cell *>(team.impl.cells) + cell);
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
    Value total = shared_cell<Value>(first)[k];
    SEGOPS_IMPL_UNROLL
    for (uint32_t done = 1; done < program_warps; done *= 2) {
        if (done > 1 && done >= warps)
            break;
        SEGOPS_IMPL_UNROLL
        for (uint32_t warp = done; warp < 2 * done; ++warp)
            total = join(total, shared_cell<Value>(first + warp)[k]);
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
            shared_cell<Value>(shared_cells - 1)[k] = total;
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
            shared_cell<Value>(own)[k] = total;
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
        values[k] = spans_blocks ? shared_cell<Value>(shared_cells - 1)[k]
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
