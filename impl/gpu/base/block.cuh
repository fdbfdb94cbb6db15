/* Block-wide steps. All of its threads must call them together. */
#ifndef SEGOPS_IMPL_GPU_BASE_BLOCK_CUH
#define SEGOPS_IMPL_GPU_BASE_BLOCK_CUH

#include "launch.cuh"
#include "warp.cuh"

namespace segops_impl {

/* Every thread gets the join of the warps' totals, in order. The lane that `holds` a warp's leaves
 * it at cells[warp * stride]. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state join_warps(typename Op::state total, bool holds,
                                                 typename Op::state *cells, size_t stride = 1) {
    __syncthreads();
    if (holds)
        cells[threadIdx.x / 32 * stride] = total;
    __syncthreads();
    total = cells[0];
    for (uint32_t warp = 1; warp < block_warps; ++warp)
        total = Op::join(total, cells[warp * stride]);
    return total;
}

/* The sum over the threads below this one. A barrier must separate two uses of `of_warps`. */
template <class Count>
SEGOPS_IMPL_DEVICE Count block_sum_below(Count mine, Count *of_warps) {
    Count total = warp_scan<wrapping_sum<Count>>(mine, 0);
    if (this_lane() == 31)
        of_warps[threadIdx.x / 32] = total;
    __syncthreads();
    SEGOPS_IMPL_ROLLED
    for (uint32_t warp = 0; warp < threadIdx.x / 32; ++warp)
        total += of_warps[warp];
    return total - mine;
}

} // namespace segops_impl

#endif
