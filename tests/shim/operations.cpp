/* The user-defined operations, with their kernels compiled for the CPU. */
#include "segops.h"

#include "impl/api/program.cuh"

#include "../custom/operations.c" /* NOLINT(bugprone-suspicious-include) */
