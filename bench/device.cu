#include "device.cuh"
#include "read_kernel.cuh"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

void die(const std::string &why) {
    (void)fprintf(stderr, "bench: %s\n", why.c_str());
    (void)fflush(nullptr);
    _Exit(EXIT_FAILURE); /* other threads may be using memory that exit's handlers would free */
}

void check(cudaError_t error) {
    if (error != cudaSuccess)
        die(cudaGetErrorString(error));
}

void check(segops_status status) {
    if (status != SEGOPS_OK)
        die(segops_status_string(status));
}

/* From a pool that keeps its memory. Calls that were timed just after gigabytes had gone back to
 * the driver ran a seventh slower. */
device_array allocate_device(size_t bytes) {
    cudaMemPool_t pool = nullptr;
    uint64_t keep = UINT64_MAX;
    void *memory = nullptr;
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    check(cudaMallocAsync(&memory, std::max<size_t>(bytes, 1), nullptr));
    return device_array(memory, [](void *old) { check(cudaFreeAsync(old, nullptr)); });
}

device_array upload(const void *host, size_t bytes) {
    device_array array = allocate_device(bytes);
    check(cudaMemcpy(array.get(), host, bytes, cudaMemcpyDefault));
    return array;
}

double median_replay(cudaStream_t stream, const std::function<void()> &enqueue, int calls,
                     size_t replays) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int call = 0; call < calls; ++call)
        enqueue();
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&replay, graph, 0));

    /* The replays are queued behind an untimed one, so that the GPU never waits for the host. */
    std::vector<cudaEvent_t> events(replays + 1);
    for (cudaEvent_t &event : events)
        check(cudaEventCreate(&event));
    for (cudaEvent_t event : events) {
        check(cudaGraphLaunch(replay, stream));
        check(cudaEventRecord(event, stream));
    }
    check(cudaStreamSynchronize(stream));
    std::vector<float> milliseconds(replays);
    for (size_t i = 0; i < replays; ++i)
        check(cudaEventElapsedTime(&milliseconds[i], events[i], events[i + 1]));

    for (cudaEvent_t event : events)
        check(cudaEventDestroy(event));
    check(cudaGraphExecDestroy(replay));
    check(cudaGraphDestroy(graph));
    std::sort(milliseconds.begin(), milliseconds.end());
    return 1000.0 * milliseconds[replays / 2] / calls;
}

namespace {

constexpr int64_t stream_words = int64_t{1} << 26; /* of 16 bytes: 1 GiB */

template <int depth>
__global__ void copy_kernel(const uint4 *__restrict__ from, uint4 *__restrict__ to) {
    for (int i = 0; i < depth; ++i) {
        const int64_t at = (int64_t{blockIdx.x} * depth + i) * 256 + threadIdx.x;
        to[at] = from[at];
    }
}

__global__ void plain_copy_kernel(const uint4 *from, uint4 *to, int64_t words) {
    if (thread_index() < words)
        to[thread_index()] = from[thread_index()];
}

__global__ void empty_kernel() {}

template <int depth>
void try_streams(cudaStream_t stream, uint4 *from, uint4 *to, machine_limits &best) {
    constexpr unsigned blocks = stream_words / 256 / depth;
    constexpr double bytes = stream_words * sizeof(uint4);
    const double read =
        time_calls(stream, [&] { read_kernel<depth><<<blocks, 256, 0, stream>>>(from, &to->x); });
    const double copy =
        time_calls(stream, [&] { copy_kernel<depth><<<blocks, 256, 0, stream>>>(from, to); });
    best.read_bytes_per_us = std::max(best.read_bytes_per_us, bytes / (read - best.launch_us));
    best.copy_bytes_per_us = std::max(best.copy_bytes_per_us, 2 * bytes / (copy - best.launch_us));
}

} // namespace

double time_calls(cudaStream_t stream, const std::function<void()> &enqueue) {
    const double estimate = median_replay(stream, enqueue, 1, 1);
    const int calls = std::clamp(static_cast<int>(1500 / estimate), 1, 100);
    return median_replay(stream, enqueue, calls, estimate > 3000 ? 3 : 9);
}

std::function<void()> plain_copy(const void *from, void *to, size_t bytes, cudaStream_t stream) {
    const auto words = static_cast<int64_t>(bytes / sizeof(uint4));
    return [=] {
        plain_copy_kernel<<<blocks_for(words), 256, 0, stream>>>(static_cast<const uint4 *>(from),
                                                                 static_cast<uint4 *>(to), words);
    };
}

/* The best of several plain kernels, so that the floor is as hard to reach as it can be made. */
machine_limits measure_limits(cudaStream_t stream) {
    const device_array memory = allocate_device(2 * stream_words * sizeof(uint4));
    uint4 *const from = static_cast<uint4 *>(memory.get());
    check(cudaMemsetAsync(from, 0, stream_words * sizeof(uint4), stream));
    machine_limits best = {0, 0, time_calls(stream, [&] { empty_kernel<<<1, 32, 0, stream>>>(); })};
    try_streams<1>(stream, from, from + stream_words, best);
    try_streams<4>(stream, from, from + stream_words, best);
    try_streams<8>(stream, from, from + stream_words, best);
    return best;
}
