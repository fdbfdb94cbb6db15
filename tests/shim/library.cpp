/* The CUDA implementation, compiled for the CPU against the shim's cuda_runtime.h. */
#include "pairs.h"
#include "segops.h"
#include "segops_impl.cuh"
