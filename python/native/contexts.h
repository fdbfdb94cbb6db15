/* The contexts of CUDA calls, which the package keeps so that its users need not. */
#ifndef SEGOPS_PYTHON_CONTEXTS_H
#define SEGOPS_PYTHON_CONTEXTS_H

#include "segops.h"

typedef segops_status context_use(segops_context *ctx, const void *call);

/* Runs `use` on that device, with a context that no concurrent work shares. It returns null, or a
 * sentence that is valid until the next call. The caller holds the interpreter's lock. */
const char *use_cuda_context(int device, struct CUstream_st *stream, context_use *use,
                             const void *call);

#endif
