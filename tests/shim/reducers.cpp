/* The reducers' tests, with their kernels compiled for the CPU. */
#include "segops.h"

#include "impl/api/reducers.cuh"
#include "impl/api/with_cuda.cuh"

#include "../test_reducers.cu" /* NOLINT(bugprone-suspicious-include) */
