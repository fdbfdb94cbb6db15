/* The programs, with their kernels compiled for the CPU. */
#include "segops.h"

#include "impl/api/program.cuh"

#include "../custom/programs.c" /* NOLINT(bugprone-suspicious-include) */
