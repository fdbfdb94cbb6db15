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

} // namespace segops_impl

#endif
