/* The user-defined scans, with their kernels compiled for the CPU. */
#include "segops.h"

#include "impl/api/program.cuh"

#include "../custom/scans.c" /* NOLINT(bugprone-suspicious-include) */
