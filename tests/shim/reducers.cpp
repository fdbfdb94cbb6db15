/* The reducers' tests, with their kernels compiled for the CPU. */
#include "segops.h"

#include "impl/api/program.cuh"

#include "../test_reducers.cu" /* NOLINT(bugprone-suspicious-include) */
