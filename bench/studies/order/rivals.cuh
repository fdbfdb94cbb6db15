/* CUB's segmented sort and top-k of f32, with 32-bit indices. Each returns microseconds. */
#ifndef SEGOPS_BENCH_STUDIES_ORDER_RIVALS_CUH
#define SEGOPS_BENCH_STUDIES_ORDER_RIVALS_CUH

#include "../studies.cuh"

/* Stable and descending. It reads sizes back, so it is timed outside a graph. */
double time_cub_sort(cudaStream_t stream, const device_shape &lengths, const float *x,
                     float *sorted, int32_t *indices);

/* Unsorted, with any ties, and told a close bound on the lengths at compile time. NaN where CUB is
 * older than 3.6. */
double time_cub_top_k(cudaStream_t stream, const device_shape &lengths, const float *x, int32_t k);

#endif
