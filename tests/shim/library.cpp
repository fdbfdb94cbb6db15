/* The CUDA implementation, compiled for the CPU against the shim's cuda_runtime.h. It takes longer
 * than anything else, so it is compiled in two halves. */
#ifdef SECOND_HALF
#define SEGOPS_ONLY SAMPLE_SECOND
#define SEGOPS_IMPL_PAIRS_ALONE
#else
#define SEGOPS_ONLY SAMPLE_FIRST
#define SEGOPS_IMPL_BUILT(X) SAMPLE_FIRST(X) SAMPLE_SECOND(X)
#endif
#include "pairs.h"
#include "segops.h"
#include "segops_impl.cuh"
