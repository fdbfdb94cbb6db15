/* The kernels that a user would write for one call of a sweep. */
#ifndef SEGOPS_BENCH_SWEEP_RIVALS_CUH
#define SEGOPS_BENCH_SWEEP_RIVALS_CUH

#include "call.cuh"

/* Every way that is worth timing. `index` is what the call's layout is given as. */
std::vector<std::function<void()>> by_hand(const sweep_call &call, const int32_t *index,
                                           cudaStream_t stream);

#endif
