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

static inline segops_status segops_impl_clear(segops_context *ctx, const char *call) {
    if (ctx != NULL)
        memset(ctx, 0, sizeof *ctx);
    return segops_impl_enter(ctx, call);
}

segops_status segops_init_cpu(segops_context *ctx) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx, "init_cpu"));
    ctx->impl.backend = segops_impl_cpu;
    return SEGOPS_OK;
}

segops_status segops_init_cuda(segops_context *ctx, struct CUstream_st *stream) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx, "init_cuda"));
    return SEGOPS_IMPL_CUDA(init, ctx, &stream, NULL);
}

segops_status segops_init_cuda_with(segops_context *ctx, struct CUstream_st *stream,
                                    void *workspace, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx, "init_cuda_with"));
    SEGOPS_IMPL_TRY(segops_impl_check_array(ctx, "workspace", workspace, 1, 1));
    if (bytes < SEGOPS_WORKSPACE_BYTES)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_WORKSPACE,
                                  "the workspace is smaller than SEGOPS_WORKSPACE_BYTES");
    return SEGOPS_IMPL_CUDA(init, ctx, &stream, workspace);
}

segops_status segops_init(segops_context *ctx) {
    SEGOPS_IMPL_TRY(segops_impl_clear(ctx, "init"));
    const segops_status status = SEGOPS_IMPL_CUDA(init, ctx, NULL, NULL);
    if (status != SEGOPS_ERROR_NO_GPU && status != SEGOPS_ERROR_NOT_BUILT)
        return status;
    ctx->impl.backend = segops_impl_cpu; /* and the reason stays */
    return SEGOPS_OK;
}

segops_status segops_destroy(segops_context *ctx) {
    SEGOPS_IMPL_TRY(segops_impl_enter(ctx, "destroy"));
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(destroy, ctx);
    return segops_impl_clear(ctx, "destroy");
}

int segops_on_gpu(const segops_context *ctx) {
    return ctx != NULL && ctx->impl.backend == segops_impl_cuda;
}

struct CUstream_st *segops_get_stream(const segops_context *ctx) {
    return segops_on_gpu(ctx) ? ctx->impl.stream : NULL;
}

int segops_cuda_error(const segops_context *ctx) { return ctx != NULL ? ctx->impl.cuda_error : 0; }

const char *segops_last_error(const segops_context *ctx) {
    if (ctx == NULL)
        return "the context is null";
    return ctx->impl.message[0] != 0 ? ctx->impl.message : "no error";
}

segops_status segops_set_stream(segops_context *ctx, struct CUstream_st *stream) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx, "set_stream"));
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(set_stream, ctx, stream);
    return stream == NULL
               ? SEGOPS_OK
               : segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED, "a CPU context takes no stream");
}

segops_status segops_sync(segops_context *ctx) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx, "sync"));
    if (segops_on_gpu(ctx))
        SEGOPS_IMPL_TRY(SEGOPS_IMPL_CUDA(sync, ctx));
    if (!ctx->impl.broken)
        return SEGOPS_OK;
    ctx->impl.broken = 0;
    return segops_impl_refuse(ctx, SEGOPS_ERROR_BROKEN_SEGMENTS,
                              "an earlier call met broken ids, offsets, counts or a list: "
                              "segops_validate finds where");
}

segops_status segops_alloc(segops_context *ctx, void **pointer, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx, "alloc"));
    if (pointer == NULL)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_NULL_POINTER, "pointer is null");
    *pointer = NULL;
    if (bytes == 0)
        return SEGOPS_OK;
    if (bytes > PTRDIFF_MAX)
        return segops_impl_fail(ctx, SEGOPS_ERROR_OUT_OF_MEMORY);
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(alloc, ctx, pointer, bytes);
    *pointer = malloc(bytes);
    return *pointer != NULL ? SEGOPS_OK : segops_impl_fail(ctx, SEGOPS_ERROR_OUT_OF_MEMORY);
}

segops_status segops_free(segops_context *ctx, void *pointer) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx, "free"));
    if (pointer != NULL && segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(free, ctx, pointer);
    free(pointer);
    return SEGOPS_OK;
}

static inline segops_status segops_impl_copy(segops_context *ctx, void *to, const void *from,
                                             size_t bytes) {
    if (bytes == 0)
        return SEGOPS_OK;
    if (to == NULL || from == NULL)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_NULL_POINTER,
                                  to == NULL ? "to is null" : "from is null");
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(copy, ctx, to, from, bytes);
    memcpy(to, from, bytes);
    return SEGOPS_OK;
}

segops_status segops_copy(segops_context *ctx, void *to, const void *from, size_t bytes) {
    SEGOPS_IMPL_TRY(segops_impl_check_context(ctx, "copy"));
    return segops_impl_copy(ctx, to, from, bytes);
}

#endif
