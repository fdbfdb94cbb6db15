/* The public calls that are not operations. Each checks its arguments, serves the CPU back end,
 * and hands a CUDA context to the segops_impl_cuda_ function of the same name. */
#ifndef SEGOPS_IMPL_API_CONTEXT_H
#define SEGOPS_IMPL_API_CONTEXT_H

#include "../core/checks.h"

#include <stdlib.h>

/* Foreign code holds these as arrays of 64-bit words. New members must fit in their spare bytes. */
SEGOPS_IMPL_ASSERT(sizeof(segops_context) == 256 && sizeof(segops_segments) == 256,
                   "the sizes of a context and of segments are fixed");

int segops_version(void) { return SEGOPS_VERSION; }

const char *segops_status_string(segops_status status) {
#define SEGOPS_IMPL_STATUS_CASE(name, message)                                                     \
    case name:                                                                                     \
        return message;
    switch (status) { SEGOPS_IMPL_STATUSES(SEGOPS_IMPL_STATUS_CASE) }
#undef SEGOPS_IMPL_STATUS_CASE
    return "not a segops status";
}

static inline segops_status segops_impl_clear(segops_context *ctx) {
    if (ctx == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    memset(ctx, 0, sizeof *ctx);
    return SEGOPS_OK;
}

segops_status segops_init_cpu(segops_context *ctx) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx));
    ctx->impl.backend = segops_impl_cpu;
    return SEGOPS_OK;
}

segops_status segops_init_cuda(segops_context *ctx, struct CUstream_st *stream) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx));
    return SEGOPS_IMPL_CUDA(init, ctx, &stream, NULL);
}

segops_status segops_init_cuda_with(segops_context *ctx, struct CUstream_st *stream,
                                    void *workspace, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx));
    if (workspace == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    if (bytes < SEGOPS_WORKSPACE_BYTES)
        return SEGOPS_ERROR_WORKSPACE;
    return SEGOPS_IMPL_CUDA(init, ctx, &stream, workspace);
}

segops_status segops_init(segops_context *ctx) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx));
    const segops_status status = SEGOPS_IMPL_CUDA(init, ctx, NULL, NULL);
    if (status == SEGOPS_ERROR_NO_GPU || status == SEGOPS_ERROR_NOT_BUILT)
        return segops_init_cpu(ctx);
    return status;
}

segops_status segops_destroy(segops_context *ctx) {
    if (ctx == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(destroy, ctx);
    return segops_impl_clear(ctx);
}

int segops_on_gpu(const segops_context *ctx) {
    return ctx != NULL && ctx->impl.backend == segops_impl_cuda;
}

struct CUstream_st *segops_get_stream(const segops_context *ctx) {
    return segops_on_gpu(ctx) ? ctx->impl.stream : NULL;
}

int segops_cuda_error(const segops_context *ctx) { return ctx != NULL ? ctx->impl.cuda_error : 0; }

segops_status segops_set_stream(segops_context *ctx, struct CUstream_st *stream) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx));
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(set_stream, ctx, stream);
    return stream == NULL ? SEGOPS_OK : SEGOPS_ERROR_UNSUPPORTED;
}

segops_status segops_sync(segops_context *ctx) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx));
    if (segops_on_gpu(ctx))
        SEGOPS_IMPL_TRY(SEGOPS_IMPL_CUDA(sync, ctx));
    const int broken = ctx->impl.broken;
    ctx->impl.broken = 0;
    return broken ? SEGOPS_ERROR_BROKEN_SEGMENTS : SEGOPS_OK;
}

segops_status segops_alloc(segops_context *ctx, void **pointer, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx));
    if (pointer == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    *pointer = NULL;
    if (bytes == 0)
        return SEGOPS_OK;
    if (bytes > PTRDIFF_MAX)
        return SEGOPS_ERROR_OUT_OF_MEMORY;
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(alloc, ctx, pointer, bytes);
    *pointer = malloc(bytes);
    return *pointer != NULL ? SEGOPS_OK : SEGOPS_ERROR_OUT_OF_MEMORY;
}

segops_status segops_free(segops_context *ctx, void *pointer) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx));
    if (pointer != NULL && segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(free, ctx, pointer);
    free(pointer);
    return SEGOPS_OK;
}

segops_status segops_copy(segops_context *ctx, void *to, const void *from, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx));
    if (bytes == 0)
        return SEGOPS_OK;
    if (to == NULL || from == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(copy, ctx, to, from, bytes);
    memcpy(to, from, bytes);
    return SEGOPS_OK;
}

#endif
