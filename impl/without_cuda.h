/* The front door of an implementation file that nvcc does not compile: the CPU back end alone. */
#ifndef SEGOPS_IMPL_WITHOUT_CUDA_H
#define SEGOPS_IMPL_WITHOUT_CUDA_H

#include "checks.h"

static inline segops_status segops_impl_not_built(const segops_context *ctx, ...) {
    return (void)ctx, SEGOPS_ERROR_NOT_BUILT;
}

static inline segops_status segops_impl_cuda_check_device(segops_context *ctx) {
    return segops_impl_not_built(ctx);
}

#define SEGOPS_IMPL_CUDA(name, ...) segops_impl_not_built(__VA_ARGS__)
#define SEGOPS_IMPL_CUDA_REDUCTION(pair, fetches, measures)
#define SEGOPS_IMPL_CUDA_MAP(op, pair, type)

#include "pairs.h"

#endif
