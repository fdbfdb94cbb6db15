/* The shim's host API. Device memory, streams and events are heap blocks, so that the sanitizers
 * see overruns and leaks. */
#include "cuda_runtime.h"
#include "shim.h"
#include "threads.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

shim_machine shim = {1, 0, 0, 0, 0, 0, 0, 0, 0, 0};

namespace {

thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

void note_unsafe_call() {
    if (capture_mode != cudaStreamCaptureModeRelaxed)
        ++shim.unsafe_calls;
}

template <class Action>
cudaError_t attempt(Action action) {
    const bool fails = shim.calls_until_failure == 1;
    shim.calls_until_failure -= shim.calls_until_failure > 0;
    if (fails)
        return cudaErrorUnknown;
    action();
    return cudaSuccess;
}

cudaError_t nothing_to_do() {
    return attempt([] {});
}

template <class Handle>
cudaError_t create(Handle *handle, size_t bytes) {
    return attempt([=] { *handle = static_cast<Handle>(memset(malloc(bytes), 0xd1, bytes)); });
}

cudaError_t destroy(void *handle) {
    free(handle);
    return nothing_to_do();
}

} // namespace

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorInsufficientDriver ? "the driver is too old" : "unknown error";
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode) {
    std::swap(*mode, capture_mode);
    return cudaSuccess;
}
cudaError_t shim_find_code() {
    return shim.lacks_code ? cudaErrorNoKernelImageForDevice : nothing_to_do();
}
cudaError_t cudaGetDeviceCount(int *count) {
    return shim.old_driver ? cudaErrorInsufficientDriver : attempt([=] { *count = shim.devices; });
}
cudaError_t cudaGetDevice(int *device) {
    return attempt([=] { *device = shim.device; });
}
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
    static const int values[] = {2, 2048, 228 << 10, 1 << 10};
    return attempt([=] { *value = values[attribute]; });
}
cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    note_unsafe_call();
    return bytes > size_t{1} << 32 ? cudaErrorMemoryAllocation : create(pointer, bytes);
}
cudaError_t cudaFree(void *pointer) {
    note_unsafe_call();
    return destroy(pointer);
}
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t) {
    return attempt([=] { memset(to, byte, bytes); });
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int, cudaStream_t) {
    return attempt([=] { memcpy(to, from, bytes); });
}
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return create(stream, 1); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) { return create(stream, 1); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t) {
    note_unsafe_call();
    return nothing_to_do();
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus *status) {
    return attempt([=] {
        *status = shim.capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    });
}
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return nothing_to_do(); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) { return create(event, 1); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return nothing_to_do(); }

cudaError_t shim_launch(dim3 grid, dim3 block, size_t shared_bytes, bool is_cooperative,
                        const std::function<void()> &thread) {
    return attempt([&] {
        ++shim.launches;
        shim.cooperative_launches += is_cooperative;
        shim.most_blocks = std::max(shim.most_blocks, grid.x * grid.y);
        shim_run_grid(grid, block, shared_bytes, is_cooperative, thread);
    });
}
