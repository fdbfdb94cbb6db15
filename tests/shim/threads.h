#ifndef SEGOPS_SHIM_THREADS_H
#define SEGOPS_SHIM_THREADS_H

#include "cuda_runtime.h"

#include <cstddef>
#include <functional>

/* Runs `thread` once for each thread of a grid. Only a cooperative one has its blocks resident
 * together. Aborts if lanes disagree on a warp-wide step, or if threads would wait for ever. */
void shim_run_grid(dim3 grid, dim3 size, size_t shared_bytes, bool is_cooperative,
                   const std::function<void()> &thread);

#endif
