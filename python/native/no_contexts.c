/* Stands in for contexts.c in a build without nvcc. */
#include "contexts.h"

const char *use_cuda_context(int device, struct CUstream_st *stream, context_use *use,
                             const void *call) {
    (void)device, (void)stream, (void)use, (void)call;
    return "segops was built without CUDA, so it takes only CPU tensors: install it again with "
           "nvcc on PATH";
}
