/* Finds an element's position in its segment when only the ids can tell. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_RUN_BEGIN_CUH
#define SEGOPS_IMPL_GPU_SPLIT_RUN_BEGIN_CUH

#include "../../core/layout.h"

#include <cuda_runtime.h>

#ifdef __GNUC__
#define SEGOPS_IMPL_PURE __attribute__((pure, noinline))
#else
#define SEGOPS_IMPL_PURE
#endif

namespace segops_impl {

/* Where the run of sorted ids s that reaches element i begins. As a pure call it is dropped when a
 * hook does not read `local`; inlined, its loops would stay. */
SEGOPS_IMPL_PURE static __device__ int64_t run_begin(const void *ids, int id_bytes, int64_t s,
                                                     int64_t i) {
    int64_t step = 1;
    for (; step <= i && segops_impl_read(ids, id_bytes, i - step) == s; step *= 2)
        i -= step;
    for (step /= 2; step > 0; step /= 2)
        if (step <= i && segops_impl_read(ids, id_bytes, i - step) == s)
            i -= step;
    return i;
}

/* The first element of segment s, which holds element i or ends there. */
static inline __device__ int64_t begin_of(const segops_impl_layout &seg, int64_t s, int64_t i) {
    return segops_impl_has_ids(&seg) ? run_begin(seg.index, seg.index_bytes, s, i)
                                     : segops_impl_clamp(segops_impl_offset(&seg, s), 0, i);
}

} // namespace segops_impl

#endif
