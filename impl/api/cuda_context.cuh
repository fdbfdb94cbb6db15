/* The CUDA half of context.h, which has already checked the arguments. */
#ifndef SEGOPS_IMPL_API_CUDA_CONTEXT_CUH
#define SEGOPS_IMPL_API_CUDA_CONTEXT_CUH

#include "../gpu/base/launch.cuh"
#include "green_context.cuh"

#define SEGOPS_IMPL_TRY_CUDA(call) SEGOPS_IMPL_TRY(checked(ctx, call))

namespace segops_impl {

/* While any thread captures in the global mode, CUDA answers a call that allocates, frees or waits
 * by invalidating that capture. For as long as this lives, the calling thread is exempt. */
class beside_captures {
    cudaStreamCaptureMode other = cudaStreamCaptureModeRelaxed;

  public:
    beside_captures() { swap(); }
    beside_captures(const beside_captures &) = delete;
    ~beside_captures() { swap(); }

  private:
    void swap() { (void)cudaThreadExchangeStreamCaptureMode(&other); }
};

/* The legacy stream is `barred` while a blocking stream is being captured. */
enum class stream_state : uint8_t { free, captured, barred };

static segops_status get_state(segops_context *ctx, cudaStream_t stream, stream_state *state) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const cudaError_t error = cudaStreamIsCapturing(stream, &capture);
    if (error == cudaErrorStreamCaptureImplicit) {
        (void)cudaGetLastError();
        *state = stream_state::barred;
        return SEGOPS_OK;
    }
    *state = capture == cudaStreamCaptureStatusNone ? stream_state::free : stream_state::captured;
    return checked(ctx, error);
}

/* Waiting on a stream that is being captured would spoil the capture, so ask first. */
static segops_status check_not_capturing(segops_context *ctx, cudaStream_t stream) {
    stream_state state = stream_state::free;
    SEGOPS_IMPL_TRY(get_state(ctx, stream, &state));
    return state == stream_state::free ? SEGOPS_OK : segops_impl_fail(ctx, SEGOPS_ERROR_CAPTURING);
}

static __global__ void validate_kernel(segops_impl_layout seg, workspace *work) {
    for (int64_t i = first_item(); i < segops_impl_entries(&seg); i += item_step()) {
        if (segops_impl_entry_is_bad(&seg, i)) {
            atomicMin(&work->first_bad, static_cast<unsigned long long>(i));
            return;
        }
    }
}

/* Frees what the context owns, and leaves it only its latest error. */
static segops_status release(segops_context *ctx) {
    auto &self = ctx->impl;
    const cudaError_t errors[] = {
        self.own_workspace != nullptr ? cudaFree(self.own_workspace) : cudaSuccess,
        self.event != nullptr ? cudaEventDestroy(self.event) : cudaSuccess,
        self.own_stream != nullptr ? cudaStreamDestroy(self.own_stream) : cudaSuccess};
    self.backend = 0;
    self.stream = self.own_stream = nullptr;
    self.event = nullptr;
    self.workspace = self.own_workspace = nullptr;
    for (const cudaError_t error : errors)
        SEGOPS_IMPL_TRY_CUDA(error);
    return SEGOPS_OK;
}

static segops_status cuda_destroy(segops_context *ctx) {
    const beside_captures relaxed;
    stream_state state = stream_state::free;
    if (ctx->impl.own_stream != nullptr) /* a failure here will show again as it is freed */
        (void)get_state(ctx, ctx->impl.own_stream, &state);
    return state == stream_state::free ? release(ctx)
                                       : segops_impl_fail(ctx, SEGOPS_ERROR_CAPTURING);
}

/* Binds the current device, if there is one and this file has code for it. */
static segops_status bind_device(segops_context *ctx) {
    auto &self = ctx->impl;
    int devices = 0;
    if (checked(ctx, cudaGetDeviceCount(&devices)) != SEGOPS_OK)
        return SEGOPS_ERROR_NO_GPU; /* in CUDA's words, which may blame the driver */
    if (devices == 0)
        return segops_impl_fail(ctx, SEGOPS_ERROR_NO_GPU);
    SEGOPS_IMPL_TRY_CUDA(cudaGetDevice(&self.device));
    cudaFuncAttributes unused;
    SEGOPS_IMPL_TRY_CUDA(cudaFuncGetAttributes(&unused, validate_kernel));
    const auto read = [&](int *value, cudaDeviceAttr attribute) {
        return checked(ctx, cudaDeviceGetAttribute(value, attribute, self.device));
    };
    SEGOPS_IMPL_TRY(read(&self.device_multiprocessors, cudaDevAttrMultiProcessorCount));
    SEGOPS_IMPL_TRY(read(&self.threads, cudaDevAttrMaxThreadsPerMultiProcessor));
    SEGOPS_IMPL_TRY(read(&self.shared_bytes, cudaDevAttrMaxSharedMemoryPerMultiprocessor));
    return read(&self.reserved_bytes, cudaDevAttrReservedSharedMemoryPerBlock);
}

/* Even a question about a barred stream would spoil the capture. */
static void bind_stream(segops_context *ctx, cudaStream_t stream, stream_state state) {
    const int some = state != stream_state::barred ? green_multiprocessors(stream) : 0;
    ctx->impl.stream = stream;
    ctx->impl.multiprocessors = some > 0 ? some : ctx->impl.device_multiprocessors;
}

/* Only the start needs it, but initcheck would report the padding of a state in a record. */
static segops_status clear_now(segops_context *ctx, void *memory, cudaStream_t stream) {
    SEGOPS_IMPL_TRY_CUDA(cudaMemsetAsync(memory, 0, SEGOPS_WORKSPACE_BYTES, stream));
    return checked(ctx, cudaStreamSynchronize(stream));
}

/* Calls may come before any replay, so a stream that cannot run now borrows another. The caller's
 * memory may also be the graph's, and serve its earlier nodes. So each replay clears the counters
 * again, but leaves the report of broken segments for segops_sync. */
static segops_status clear_workspace(segops_context *ctx, void *memory, stream_state state) {
    const auto &self = ctx->impl;
    if (state == stream_state::free)
        return clear_now(ctx, memory, self.stream);
    cudaStream_t aside = nullptr;
    SEGOPS_IMPL_TRY_CUDA(cudaStreamCreateWithFlags(&aside, cudaStreamNonBlocking));
    const segops_status status = clear_now(ctx, memory, aside);
    SEGOPS_IMPL_TRY_CUDA(cudaStreamDestroy(aside));
    if (status != SEGOPS_OK || state == stream_state::barred || self.own_workspace != nullptr)
        return status;
    return checked(ctx,
                   cudaMemsetAsync(self.workspace, 0, offsetof(workspace, broken), self.stream));
}

static segops_status acquire(segops_context *ctx, const cudaStream_t *stream, void *memory) {
    auto &self = ctx->impl;
    SEGOPS_IMPL_TRY(bind_device(ctx));
    if (stream == nullptr)
        SEGOPS_IMPL_TRY_CUDA(cudaStreamCreate(&self.own_stream));
    cudaStream_t chosen = stream != nullptr ? *stream : self.own_stream;
    stream_state state = stream_state::free;
    SEGOPS_IMPL_TRY(get_state(ctx, chosen, &state));
    bind_stream(ctx, chosen, state);
    SEGOPS_IMPL_TRY_CUDA(cudaEventCreateWithFlags(&self.event, cudaEventDisableTiming));
    if (memory == nullptr) {
        SEGOPS_IMPL_TRY_CUDA(cudaMalloc(&self.own_workspace, SEGOPS_WORKSPACE_BYTES));
        memory = self.own_workspace;
    }
    const size_t skip = (0 - reinterpret_cast<uintptr_t>(memory)) % workspace_alignment;
    self.workspace = static_cast<char *>(memory) + skip;
    return clear_workspace(ctx, memory, state);
}

/* With no stream or no memory, the context makes its own. */
static segops_status cuda_init(segops_context *ctx, const cudaStream_t *stream, void *memory) {
    const beside_captures relaxed;
    const segops_status status = acquire(ctx, stream, memory);
    if (status == SEGOPS_OK)
        ctx->impl.backend = segops_impl_cuda;
    else
        (void)release(ctx);
    return status;
}

static segops_status cuda_set_stream(segops_context *ctx, cudaStream_t stream) {
    if (stream == ctx->impl.stream)
        return SEGOPS_OK;
    stream_state next = stream_state::free, old = stream_state::free;
    SEGOPS_IMPL_TRY(get_state(ctx, stream, &next));
    if (next == stream_state::free)
        SEGOPS_IMPL_TRY(get_state(ctx, ctx->impl.stream, &old));
    if (next == stream_state::free && old == stream_state::free) {
        SEGOPS_IMPL_TRY_CUDA(cudaEventRecord(ctx->impl.event, ctx->impl.stream));
        SEGOPS_IMPL_TRY_CUDA(cudaStreamWaitEvent(stream, ctx->impl.event, 0));
    }
    bind_stream(ctx, stream, next);
    return SEGOPS_OK;
}

static segops_status cuda_alloc(segops_context *ctx, void **pointer, size_t bytes) {
    const beside_captures relaxed;
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, ctx->impl.stream));
    return checked(ctx, cudaMalloc(pointer, bytes));
}

static segops_status cuda_free(segops_context *ctx, void *pointer) {
    const beside_captures relaxed;
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, ctx->impl.stream));
    return checked(ctx, cudaFree(pointer));
}

static segops_status cuda_copy(segops_context *ctx, void *to, const void *from, size_t bytes) {
    const beside_captures relaxed;
    SEGOPS_IMPL_TRY(check_not_capturing(ctx, ctx->impl.stream));
    SEGOPS_IMPL_TRY_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, ctx->impl.stream));
    return checked(ctx, cudaStreamSynchronize(ctx->impl.stream));
}

/* Moves the kernels' report of broken segments into the context. */
static segops_status cuda_sync(segops_context *ctx) {
    uint32_t *const broken = &workspace_of(ctx)->broken;
    uint32_t mark = 0;
    SEGOPS_IMPL_TRY(cuda_copy(ctx, &mark, broken, sizeof mark));
    if (mark != broken_mark)
        return SEGOPS_OK;
    ctx->impl.broken = 1;
    mark = 0;
    return cuda_copy(ctx, broken, &mark, sizeof mark);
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
