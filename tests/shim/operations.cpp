/* The user-defined operations, with their kernels compiled for the CPU. */
#include "segops.h"

#include "impl/api/with_cuda.cuh"

#include "../custom/operations.c" /* NOLINT(bugprone-suspicious-include) */
