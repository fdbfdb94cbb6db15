/* Stands in for the GPU's engines in a file that nvcc does not compile. */
#ifndef SEGOPS_IMPL_API_WITHOUT_CUDA_H
#define SEGOPS_IMPL_API_WITHOUT_CUDA_H

#include "../core/checks.h"

static inline segops_status segops_impl_not_built(segops_context *ctx, ...) {
    return segops_impl_refuse(ctx, SEGOPS_ERROR_NOT_BUILT,
                              "its file was compiled without CUDA: use nvcc -x cu for a GPU");
}

static inline segops_status segops_impl_cuda_check_device(segops_context *ctx) {
    return segops_impl_not_built(ctx);
}

#define SEGOPS_IMPL_CUDA(name, ...) segops_impl_not_built(__VA_ARGS__)
#define SEGOPS_IMPL_CUDA_RANK(bytes, wants, ...) segops_impl_not_built(__VA_ARGS__)
#define SEGOPS_IMPL_CUDA_REDUCTION(...)
#define SEGOPS_IMPL_CUDA_FOLD(...)
#define SEGOPS_IMPL_CUDA_SCAN(...)
#define SEGOPS_IMPL_CUDA_CONTRACTION(...)
#define SEGOPS_IMPL_CUDA_MAP(...)
#define SEGOPS_IMPL_CUDA_USER_MAP(...)
#define SEGOPS_IMPL_CUDA_USER_SCAN(...)
#define SEGOPS_IMPL_CUDA_PROGRAM(...)
#define SEGOPS_IMPL_CUDA_TEAM(...) (void)0

#endif
