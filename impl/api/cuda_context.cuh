/* The CUDA half of context.h, which has already checked the arguments. */
#ifndef SEGOPS_IMPL_API_CUDA_CONTEXT_CUH
#define SEGOPS_IMPL_API_CUDA_CONTEXT_CUH

#include "../gpu/base/launch.cuh"

#define SEGOPS_IMPL_TRY_CUDA(call) SEGOPS_IMPL_TRY(checked(ctx, call))

namespace segops_impl {

/* Waiting on a stream that is being captured would spoil the capture, so ask first. */
static segops_status check_not_capturing(segops_context *ctx, cudaStream_t stream) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const cudaError_t error = cudaStreamIsCapturing(stream, &capture);
    if (error == cudaErrorStreamCaptureImplicit) { /* the legacy stream, beside a capture */
        (void)cudaGetLastError();
        return SEGOPS_ERROR_CAPTURING;
    }
    SEGOPS_IMPL_TRY_CUDA(error);
    return capture == cudaStreamCaptureStatusNone ? SEGOPS_OK : SEGOPS_ERROR_CAPTURING;
}

static segops_status cuda_destroy(segops_context *ctx) {
    const segops_context old = *ctx;
    *ctx = segops_context();
    ctx->impl.cuda_error = old.impl.cuda_error;
    const cudaError_t errors[] = {
        old.impl.own_workspace != nullptr ? cudaFree(old.impl.own_workspace) : cudaSuccess,
        old.impl.event != nullptr ? cudaEventDestroy(old.impl.event) : cudaSuccess,
        old.impl.own_stream != nullptr ? cudaStreamDestroy(old.impl.own_stream) : cudaSuccess};
    for (const cudaError_t error : errors)
        SEGOPS_IMPL_TRY_CUDA(error);
    return SEGOPS_OK;
}

static segops_status acquire(segops_context *ctx, const cudaStream_t *stream, void *memory) {
    auto &self = ctx->impl;
    int devices = 0;
    if (checked(ctx, cudaGetDeviceCount(&devices)) != SEGOPS_OK || devices == 0)
        return SEGOPS_ERROR_NO_GPU;
    SEGOPS_IMPL_TRY_CUDA(cudaGetDevice(&self.device));
    SEGOPS_IMPL_TRY_CUDA(
        cudaDeviceGetAttribute(&self.multiprocessors, cudaDevAttrMultiProcessorCount, self.device));
    if (stream == nullptr)
        SEGOPS_IMPL_TRY_CUDA(cudaStreamCreate(&self.own_stream));
    self.stream = stream != nullptr ? *stream : self.own_stream;
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, self.stream));
    SEGOPS_IMPL_TRY_CUDA(cudaEventCreateWithFlags(&self.event, cudaEventDisableTiming));
    if (memory == nullptr) {
        SEGOPS_IMPL_TRY_CUDA(cudaMalloc(&self.own_workspace, SEGOPS_WORKSPACE_BYTES));
        memory = self.own_workspace;
    }
    const size_t skip = (0 - reinterpret_cast<uintptr_t>(memory)) % workspace_alignment;
    self.workspace = static_cast<char *>(memory) + skip;
    /* Only the start needs it, but initcheck would report the padding of a state in a record. */
    SEGOPS_IMPL_TRY_CUDA(cudaMemsetAsync(memory, 0, SEGOPS_WORKSPACE_BYTES, self.stream));
    return checked(ctx, cudaStreamSynchronize(self.stream));
}

/* With no stream or no memory, the context makes its own. */
static segops_status cuda_init(segops_context *ctx, const cudaStream_t *stream, void *memory) {
    const segops_status status = acquire(ctx, stream, memory);
    if (status == SEGOPS_OK)
        ctx->impl.backend = segops_impl_cuda;
    else
        (void)cuda_destroy(ctx);
    return status;
}

static segops_status cuda_set_stream(segops_context *ctx, cudaStream_t stream) {
    if (stream == ctx->impl.stream)
        return SEGOPS_OK;
    segops_status status = check_not_capturing(ctx, stream);
    if (status == SEGOPS_OK)
        status = check_not_capturing(ctx, ctx->impl.stream);
    if (status != SEGOPS_ERROR_CAPTURING) {
        SEGOPS_IMPL_TRY(status);
        SEGOPS_IMPL_TRY_CUDA(cudaEventRecord(ctx->impl.event, ctx->impl.stream));
        SEGOPS_IMPL_TRY_CUDA(cudaStreamWaitEvent(stream, ctx->impl.event, 0));
    }
    ctx->impl.stream = stream;
    return SEGOPS_OK;
}

static segops_status cuda_alloc(segops_context *ctx, void **pointer, size_t bytes) {
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, ctx->impl.stream));
    return checked(ctx, cudaMalloc(pointer, bytes));
}

static segops_status cuda_free(segops_context *ctx, void *pointer) {
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, ctx->impl.stream));
    return checked(ctx, cudaFree(pointer));
}

static segops_status cuda_copy(segops_context *ctx, void *to, const void *from, size_t bytes) {
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, ctx->impl.stream));
    SEGOPS_IMPL_TRY_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, ctx->impl.stream));
    return checked(ctx, cudaStreamSynchronize(ctx->impl.stream));
}

/* Moves the kernels' report of broken segments into the context. */
static segops_status cuda_sync(segops_context *ctx) {
    int *const broken = &workspace_of(ctx)->broken;
    SEGOPS_IMPL_TRY(cuda_copy(ctx, &ctx->impl.broken, broken, sizeof *broken));
    if (ctx->impl.broken == 0)
        return SEGOPS_OK;
    SEGOPS_IMPL_TRY_CUDA(cudaMemsetAsync(broken, 0, sizeof *broken, ctx->impl.stream));
    return checked(ctx, cudaStreamSynchronize(ctx->impl.stream));
}

static __global__ void validate_kernel(segops_impl_layout seg, workspace *work) {
    for (int64_t i = first_item(); i < segops_impl_entries(&seg); i += item_step()) {
        if (segops_impl_entry_is_bad(&seg, i)) {
            atomicMin(&work->first_bad, static_cast<unsigned long long>(i));
            return;
        }
    }
}

static segops_status cuda_validate(segops_context *ctx, const segops_impl_layout *seg,
                                   int64_t *first_bad) {
    workspace *const work = workspace_of(ctx);
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, ctx->impl.stream));
    /* All ones is above every position, and reads back as -1. */
    SEGOPS_IMPL_TRY_CUDA(
        cudaMemsetAsync(&work->first_bad, 0xff, sizeof work->first_bad, ctx->impl.stream));
    SEGOPS_IMPL_TRY(
        launch(ctx, validate_kernel, stride_blocks(ctx, segops_impl_entries(seg)), 0, *seg, work));
    return cuda_copy(ctx, first_bad, &work->first_bad, sizeof *first_bad);
}

} // namespace segops_impl

#endif
