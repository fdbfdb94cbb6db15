/* One pass of a stable radix sort, in three launches. Each block takes `share` elements.
 *
 * The first launch counts each block's digits, and the second adds up the counts of the blocks
 * before it. In the third, a block orders a tile at a time in shared memory, so that it writes the
 * elements of one digit side by side. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_RADIX_CUH
#define SEGOPS_IMPL_GPU_CONVERT_RADIX_CUH

#include "../../core/group_plan.h"
#include "../base/block.cuh"
#include "../base/index_view.cuh"

namespace segops_impl {

/* The longer a tile, the longer the run of each digit that is written together. */
constexpr uint32_t radix_rows = 12;
constexpr uint32_t radix_written_rows = 3; /* at a time */
constexpr uint32_t radix_blocks = 3;       /* for each multiprocessor */

constexpr uint32_t radix_digits = 1U << segops_impl_most_digit_bits;
constexpr uint32_t radix_tile = block_threads * radix_rows;
static_assert(radix_rows % radix_written_rows == 0);
static_assert(radix_digits == block_threads, "thread d looks after digit d");

/* Entries are int32_t or int64_t. */
struct keyed_indices {
    void *keys, *indices;
    int key_bytes, index_bytes;
};

/* With no from.indices, they are 0, 1, 2 and so on. With no to.keys, those are not written. */
struct radix_pass {
    keyed_indices from, to;
    int64_t n, m, share;
    uint32_t shift, bits;

    SEGOPS_IMPL_DEVICE uint32_t digit_of(uint64_t key) const {
        return static_cast<uint32_t>(key >> shift) & ((1U << bits) - 1);
    }

    /* Calls visit(first element, length) for each of the block's tiles. */
    template <class Visit>
    SEGOPS_IMPL_DEVICE void for_tiles(Visit visit) const {
        const int64_t end = segops_impl_min(share * (blockIdx.x + 1), n);
        for (int64_t first = share * blockIdx.x; first < end; first += radix_tile)
            visit(first, static_cast<uint32_t>(segops_impl_min(end - first, radix_tile)));
    }
};

/* It follows the workspace's header. */
template <class Index>
struct digit_counts {
    Index in_all[radix_digits];
    Index in_block[radix_digits][max_blocks]; /* and then, in the blocks before it */
};

/* A warp takes consecutive rows of a tile, from this position. */
SEGOPS_IMPL_DEVICE uint32_t warp_position() { return this_warp() * 32 * radix_rows; }

/* Past the tile's length, its last key repeats. */
SEGOPS_IMPL_DEVICE void load_keys(const radix_pass &pass, int64_t first, uint32_t length,
                                  uint64_t (&keys)[radix_rows]) {
    const uint32_t position = warp_position() + this_lane();
    with_entries(pass.from.keys, pass.from.key_bytes, [&](const auto *all) {
        const auto *const tile = all + first;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < radix_rows; ++row) /* with no condition, all are in flight */
            keys[row] = static_cast<uint64_t>(
                segops_impl_group_key(tile[least(position + row * 32, length - 1)], pass.m));
    });
}

/* ---- Counting ------------------------------------------------------------------------------- */

template <class Index>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(radix_blocks))
    count_digits_kernel(radix_pass pass, digit_counts<Index> *counts) {
    auto *const found = reinterpret_cast<uint32_t *>(shared_memory);
    found[threadIdx.x] = 0;
    __syncthreads();
    pass.for_tiles([&](int64_t first, uint32_t length) {
        uint64_t keys[radix_rows];
        load_keys(pass, first, length, keys);
        const uint32_t left = length - warp_position();
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < radix_rows; ++row)
            if (within(row, left))
                atomicAdd(&found[pass.digit_of(keys[row])], 1U);
    });
    __syncthreads();
    counts->in_block[threadIdx.x][blockIdx.x] = static_cast<Index>(found[threadIdx.x]);
}

/* A block for each digit. */
template <class Index>
__global__ void scan_digits_kernel(uint32_t blocks, digit_counts<Index> *counts) {
    constexpr uint32_t run = max_blocks / block_threads;
    Index *const mine = &counts->in_block[blockIdx.x][size_t{threadIdx.x} * run];
    Index before[run], total = 0;
    SEGOPS_IMPL_UNROLL
    for (uint32_t j = 0; j < run; ++j) {
        before[j] = total;
        total += threadIdx.x * run + j < blocks ? mine[j] : 0;
    }
    const Index below = block_sum_below(total, reinterpret_cast<Index *>(shared_memory));
    SEGOPS_IMPL_UNROLL
    for (uint32_t j = 0; j < run; ++j)
        mine[j] = below + before[j];
    if (threadIdx.x == block_threads - 1)
        counts->in_all[blockIdx.x] = below + total;
}

/* ---- Moving --------------------------------------------------------------------------------- */

/* A key, its digit and a number below radix_tile, in two registers. */
struct radix_item {
    static_assert(SEGOPS_MAX_SIZE >> 40 == 0 && radix_digits <= 1 << 8 && radix_tile < 1 << 16);
    uint64_t bits;

    static SEGOPS_IMPL_DEVICE radix_item of(uint64_t key, uint32_t digit, uint32_t tag) {
        return {key << 24 | (digit << 16 | tag)};
    }
    SEGOPS_IMPL_DEVICE radix_item with_tag(uint32_t other) const {
        return {bits >> 16 << 16 | other};
    }
    SEGOPS_IMPL_DEVICE int64_t key() const { return static_cast<int64_t>(bits >> 24); }
    SEGOPS_IMPL_DEVICE uint32_t digit() const { return static_cast<uint8_t>(bits >> 16); }
    SEGOPS_IMPL_DEVICE uint32_t tag() const { return static_cast<uint16_t>(bits); }
};

template <class Index>
struct radix_memory {
    radix_item ordered[radix_tile]; /* tagged with the positions that they came from */
    Index moves[radix_digits];      /* from a place in `ordered` to one in the output */
    Index of_warps[block_warps];
    uint16_t seen[block_warps][radix_digits]; /* by each warp; then, where in `ordered` they go */
};

/* How many elements of this digit the warp has in earlier rows and lower lanes. */
SEGOPS_IMPL_DEVICE uint32_t rank_in_warp(uint32_t digit, uint16_t *seen) {
    uint32_t alike = all_lanes;
    SEGOPS_IMPL_UNROLL
    for (uint32_t bit = 0; bit < segops_impl_most_digit_bits; ++bit) {
        const auto top = static_cast<int32_t>(digit << (31 - bit));
        alike &= ~(ballot(top < 0) ^ static_cast<uint32_t>(top >> 31));
    }
    const uint32_t rank = seen[digit] + count_bits(alike & lanes_below());
    __syncwarp();
    if (alike >> this_lane() == 1)
        seen[digit] = static_cast<uint16_t>(rank + 1);
    __syncwarp();
    return rank;
}

/* Fills `ordered` and `moves`. `next` is where the output takes the thread's digit. */
template <class Index>
SEGOPS_IMPL_DEVICE void order_tile(const radix_pass &pass, int64_t first, uint32_t length,
                                   radix_memory<Index> &memory, int64_t &next) {
    uint16_t *const seen = memory.seen[threadIdx.x / 32];
    uint64_t keys[radix_rows];
    radix_item items[radix_rows];
    load_keys(pass, first, length, keys);
    for (uint32_t digit = this_lane(); digit < radix_digits; digit += 32)
        seen[digit] = 0;
    __syncwarp();
    const uint32_t left = length - warp_position();
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < radix_rows; ++row) {
        /* The highest digit leaves the repeats last. */
        const uint32_t digit = within(row, left) ? pass.digit_of(keys[row]) : radix_digits - 1;
        items[row] = radix_item::of(keys[row], digit, rank_in_warp(digit, seen));
    }
    __syncthreads();

    Index count = 0;
    for (const auto &by_warp : memory.seen)
        count += by_warp[threadIdx.x];
    Index place = block_sum_below(count, memory.of_warps);
    memory.moves[threadIdx.x] = static_cast<Index>(next - place);
    next += count;
    for (auto &by_warp : memory.seen) {
        const uint16_t theirs = by_warp[threadIdx.x];
        by_warp[threadIdx.x] = static_cast<uint16_t>(place);
        place += theirs;
    }
    __syncthreads();

    const uint32_t position = warp_position() + this_lane();
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < radix_rows; ++row)
        memory.ordered[seen[items[row].digit()] + items[row].tag()] =
            items[row].with_tag(position + row * 32);
    __syncthreads();
}

/* Writes the thread's items of radix_written_rows rows, from `place`. Their indices come straight
 * from the input, because a tile's worth stays in the L1 cache. */
template <class Index>
SEGOPS_IMPL_DEVICE void write_rows(const radix_pass &pass, int64_t first, uint32_t length,
                                   uint32_t place, const radix_memory<Index> &memory) {
    radix_item items[radix_written_rows];
    Index indices[radix_written_rows];
    const auto load = [&](auto index_at) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < radix_written_rows; ++row) {
            items[row] = memory.ordered[place + row * block_threads];
            indices[row] =
                static_cast<Index>(index_at(first + least(items[row].tag(), length - 1)));
        }
    };
    if (pass.from.indices == nullptr)
        load([](int64_t i) { return i; });
    else if (pass.from.index_bytes == sizeof(Index))
        load([&](int64_t i) { return static_cast<const Index *>(pass.from.indices)[i]; });
    else
        load([&](int64_t i) { return static_cast<const int32_t *>(pass.from.indices)[i]; });

    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < radix_written_rows; ++row, place += block_threads) {
        if (place >= length)
            return;
        const Index to = memory.moves[items[row].digit()] + static_cast<Index>(place);
        segops_impl_write(pass.to.indices, pass.to.index_bytes, to, indices[row]);
        if (pass.to.keys != nullptr)
            segops_impl_write(pass.to.keys, pass.to.key_bytes, to, items[row].key());
    }
}

template <class Index>
__global__ void __launch_bounds__(block_threads, SEGOPS_IMPL_RESIDENT(radix_blocks))
    move_digits_kernel(radix_pass pass, digit_counts<Index> *counts, Index *starts) {
    auto &memory = *reinterpret_cast<radix_memory<Index> *>(shared_memory);
    const Index count = threadIdx.x >> pass.bits == 0 ? counts->in_all[threadIdx.x] : 0;
    const Index start = block_sum_below(count, memory.of_warps);
    if (starts != nullptr && first_item() <= pass.m)
        starts[threadIdx.x] = start;
    int64_t next = start + counts->in_block[threadIdx.x][blockIdx.x];
    pass.for_tiles([&](int64_t first, uint32_t length) {
        if (pass.from.indices != nullptr && threadIdx.x * radix_rows < length)
            prefetch(static_cast<const char *>(pass.from.indices) +
                     (first + int64_t{threadIdx.x} * radix_rows) * pass.from.index_bytes);
        order_tile(pass, first, length, memory, next);
        SEGOPS_IMPL_ROLLED
        for (uint32_t place = threadIdx.x; place < length;
             place += block_threads * radix_written_rows)
            write_rows(pass, first, length, place, memory);
    });
}

/* Needs n > 0, and sets pass.share. If m is a single digit, `starts` may ask where the keys 0 to m
 * begin in the output. */
template <class Index>
segops_status sort_by_digit(segops_context *ctx, radix_pass pass, Index *starts) {
    static_assert(sizeof(workspace) + sizeof(digit_counts<Index>) + workspace_alignment <=
                  SEGOPS_WORKSPACE_BYTES);
    const int64_t fewest = (pass.n >> 30) + 1; /* a block counts in 32 bits */
    const int64_t wanted = segops_impl_clamp(
        full_grid(ctx, radix_blocks, sizeof(radix_memory<Index>)), fewest, max_blocks);
    pass.share = divide_up(pass.n, wanted * radix_tile) * radix_tile;
    const auto blocks = static_cast<uint32_t>(divide_up(pass.n, pass.share));
    auto *const counts = reinterpret_cast<digit_counts<Index> *>(workspace_of(ctx) + 1);
    SEGOPS_IMPL_TRY(launch(ctx, count_digits_kernel<Index>, blocks, radix_digits * sizeof(uint32_t),
                           pass, counts));
    SEGOPS_IMPL_TRY(launch(ctx, scan_digits_kernel<Index>, int64_t{1} << pass.bits,
                           block_warps * sizeof(Index), blocks, counts));
    return launch(ctx, move_digits_kernel<Index>, blocks, sizeof(radix_memory<Index>), pass, counts,
                  starts);
}

} // namespace segops_impl

#endif
