/* The size of a segment's team, from its length alone. The numbers were chosen on an H100. */
#ifndef SEGOPS_IMPL_GPU_PROGRAM_SIZES_CUH
#define SEGOPS_IMPL_GPU_PROGRAM_SIZES_CUH

#include "../base/launch.cuh"

namespace segops_impl {

/* Blocks of 512 are no quicker, and would halve the registers that a routine can have. */
constexpr uint32_t program_block_log2 = 8;
constexpr uint32_t program_threads = 1U << program_block_log2;
constexpr uint32_t program_warps = program_threads / 32;

/* A collective across blocks takes as long as several trips to memory, so one block keeps a
 * segment up to this length. A longer one gets a block for each of these many elements. */
constexpr int64_t longest_for_block = 1792, elements_for_block = 768;

SEGOPS_IMPL_FN int64_t team_blocks(int64_t length) { return divide_up(length, elements_for_block); }

/* The size of a team within a block. A larger one makes fewer trips to memory, which pays in a
 * small batch. A smaller one repeats less of the collectives and the work between them, which pays
 * in a large one. */
constexpr uint32_t least_team_log2 = 3;
SEGOPS_IMPL_FN uint32_t team_size_log2(int64_t length) {
    const auto brief = static_cast<uint32_t>(segops_impl_min(length, longest_for_block));
    constexpr uint32_t longest[] = {16, 32, 96, 192, 384};
    uint32_t log2 = least_team_log2;
    for (const uint32_t limit : longest)
        log2 += brief > limit;
    return log2;
}

/* A small call gets a block for each of these many elements, to spread over the GPU. */
constexpr int64_t spread_elements = 128;

/* Neighbouring places that a block takes together, if its share of all is so many. */
constexpr uint32_t place_run_log2(int64_t share) { return share >= 128 ? 3 : share >= 32 ? 1 : 0; }

} // namespace segops_impl

#endif
