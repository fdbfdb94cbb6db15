/* A warp's tile of states. One within a segment is joined in registers. Any other passes through
 * shared memory, so that each lane gets a run of neighbours.
 *
 * Here, fetch(k) gives the state of the element k after the lane's first. */
#ifndef SEGOPS_IMPL_GPU_BASE_WARP_TILE_CUH
#define SEGOPS_IMPL_GPU_BASE_WARP_TILE_CUH

#include "warp.cuh"

namespace segops_impl {

/* Lane 0 gets the total of `count` full tiles, at most 32. Joining by tile, then by lane, then by
 * call keeps every serial chain short. */
template <class Op, uint32_t rows, class Fetch>
SEGOPS_IMPL_DEVICE typename Op::state total_of_tiles(uint32_t count, Fetch fetch) {
    typename Op::state total = Op::identity();
    SEGOPS_IMPL_ROLLED
    for (int64_t first = 0; count > 0; --count, first += int64_t{32} * rows) {
        typename Op::state values[rows];
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            values[row] = fetch(first + int64_t{row} * 32);
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 1; row < rows; ++row)
            values[0] = Op::join(values[0], values[row]);
        total = Op::join(total, values[0]);
    }
    return warp_total<Op>(total);
}

/* One state for each element of a tile. It is written striped, as elements are loaded, and scanned
 * in runs of `rows` consecutive states for each lane. */
template <class Op, uint32_t row_count>
struct alignas(16) scan_memory {
    typedef typename Op::state state;
    static constexpr uint32_t rows = row_count;
    static constexpr uint32_t length = 32 * rows;

    /* Runs move in 16-byte accesses. A gap after each group spreads those over the banks. */
    static constexpr uint32_t run_bytes = rows * sizeof(state);
    static constexpr uint32_t run_alignment = run_bytes & (0 - run_bytes);
    static constexpr uint32_t group_runs = run_alignment < 32    ? 32
                                           : run_alignment < 128 ? 128 / run_alignment
                                                                 : 1;
    struct alignas(run_alignment < 16 ? run_alignment : 16) run {
        state at[rows];
    };

    unsigned char states[32 * run_bytes + 32 / group_runs * 16];

    static SEGOPS_IMPL_DEVICE uint32_t offset_of(uint32_t element) {
        return element * uint32_t{sizeof(state)} + element / (group_runs * rows) * 16;
    }
    template <class Value>
    SEGOPS_IMPL_DEVICE Value &at(uint32_t offset) {
        return *reinterpret_cast<Value *>(states + offset);
    }

    SEGOPS_IMPL_DEVICE run &run_of_lane() { return at<run>(offset_of(this_lane() * rows)); }

    /* Fetches the tile's first `count` elements, row by row. */
    template <class Fetch>
    SEGOPS_IMPL_DEVICE void fill(uint32_t count, Fetch fetch) {
        state values[rows];
        if (count == length) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row)
                values[row] = fetch(row * 32);
        } else {
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row)
                values[row] = within(row, count) ? fetch(row * 32) : Op::identity();
        }
        const uint32_t offset = offset_of(this_lane());
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            at<state>(offset + offset_of(row * 32)) = values[row];
    }

    SEGOPS_IMPL_DEVICE state state_of(uint32_t element) { return at<state>(offset_of(element)); }
};

/* As total_of_tiles, for a join that need not commute. */
template <class Op, class Memory, class Fetch>
SEGOPS_IMPL_DEVICE typename Op::state total_in_order(uint32_t count, Memory &memory, Fetch fetch) {
    typename Op::state total = Op::identity();
    SEGOPS_IMPL_ROLLED
    for (int64_t first = 0; count > 0; --count, first += Memory::length) {
        memory.fill(Memory::length, [&](uint32_t k) { return fetch(first + k); });
        __syncwarp();
        const auto run = memory.run_of_lane();
        __syncwarp();
        total = Op::join(total, warp_total<Op>(total_of_rows<Op, Memory::rows>(
                                    [&](uint32_t j) { return run.at[j]; })));
    }
    return total;
}

/* Gathers the lane's run of `rows` flags, each a byte of 0 or 1, into bits, and zeroes them. */
template <uint32_t rows>
SEGOPS_IMPL_DEVICE uint32_t take_flags(unsigned char *flags) {
    uint32_t bits = 0;
    if constexpr (rows >= 4) {
        struct alignas(rows < 16 ? rows : 16) words {
            uint32_t at[rows / 4];
        };
        words &place = reinterpret_cast<words *>(flags)[this_lane()];
        const words mine = place;
        place = words();
        SEGOPS_IMPL_UNROLL
        for (uint32_t word = 0; word < rows / 4; ++word) /* the product's top 4 bits are the 4 */
            bits |= mine.at[word] * 0x10204080U >> 28 << (4 * word);
    } else {
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < rows; ++j) {
            bits |= uint32_t{flags[this_lane() * rows + j]} << j;
            flags[this_lane() * rows + j] = 0;
        }
    }
    return bits;
}

} // namespace segops_impl

#endif
