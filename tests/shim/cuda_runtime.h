/* Stands in for CUDA's header, so that the real kernels run on the CPU under the sanitizers.
 * Each thread is a fiber, and blocks, warps and lanes take turns in a shuffled order. Streams are
 * synchronous. It says nothing about memory ordering: that takes a GPU. */
#ifndef SEGOPS_SHIM_CUDA_RUNTIME_H
#define SEGOPS_SHIM_CUDA_RUNTIME_H

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

/* NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names */
#define __host__
#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
    unsigned x, y, z;
    explicit dim3(unsigned width = 0, unsigned height = 1, unsigned depth = 1) noexcept
        : x(width), y(height), z(depth) {}
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
struct alignas(8) uint2 {
    unsigned x, y;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
int __syncthreads_or(int vote);
void __nanosleep(unsigned nanoseconds);
void __syncwarp(unsigned mask = 0xffffffffU);
unsigned __ballot_sync(unsigned mask, bool vote);
inline int __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
unsigned __shfl_sync(unsigned mask, unsigned value, int source, int width = 32);
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int bits);
unsigned __match_any_sync(unsigned mask, unsigned long long value);
template <class Integer>
Integer __reduce_add_sync(unsigned mask, Integer value); /* sm_80's: never called */
template <class Integer>
Integer __reduce_max_sync(unsigned mask, Integer value);
template <class Integer>
Integer __reduce_min_sync(unsigned mask, Integer value);

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline unsigned __brev(unsigned bits) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; ++bit)
        reversed = reversed << 1 | (bits >> bit & 1);
    return reversed;
}
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits != 0 ? __builtin_clz(static_cast<unsigned>(bits)) : 32; }
inline int __clzll(long long bits) {
    return bits != 0 ? __builtin_clzll(static_cast<unsigned long long>(bits)) : 64;
}
inline float __fdividef(float a, float b) { return a / b; }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
    return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
}
inline uint4 __ldcs(const uint4 *address) { return *address; }
template <class Value>
Value __ldcg(const Value *address) {
    return *address;
}
/* NOLINTEND(bugprone-reserved-identifier) */

inline unsigned atomicInc(unsigned *address, unsigned last) {
    return std::exchange(*address, *address >= last ? 0 : *address + 1);
}
template <class Value>
Value atomicMin(Value *address, Value value) {
    return std::exchange(*address, value < *address ? value : *address);
}

template <class Value>
Value atomicMax(Value *address, Value value) {
    return std::exchange(*address, value > *address ? value : *address);
}
template <class Value>
Value atomicAdd(Value *address, Value value) {
    return std::exchange(*address, *address + value);
}
template <class Value>
Value atomicOr(Value *address, Value value) {
    return std::exchange(*address, *address | value);
}
template <class Value>
Value atomicCAS(Value *address, Value expected, Value value) {
    return std::exchange(*address, *address == expected ? value : *address);
}

enum cudaError_t {
    cudaSuccess = 0,
    cudaErrorMemoryAllocation = 2,
    cudaErrorInsufficientDriver = 35,
    cudaErrorNoKernelImageForDevice = 209,
    cudaErrorUnsupportedPtxVersion = 222,
    cudaErrorStreamCaptureImplicit = 906,
    cudaErrorUnknown = 999
};
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed };
enum cudaDeviceAttr {
    cudaDevAttrMultiProcessorCount,
    cudaDevAttrMaxThreadsPerMultiProcessor,
    cudaDevAttrMaxSharedMemoryPerMultiprocessor,
    cudaDevAttrReservedSharedMemoryPerBlock
};
enum { cudaEventDisableTiming, cudaMemcpyDefault, cudaStreamNonBlocking };
struct cudaFuncAttributes {};
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;

cudaError_t cudaGetLastError();
const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device);
cudaError_t cudaMalloc(void **pointer, size_t bytes);
cudaError_t cudaFree(void *pointer);
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind,
                            cudaStream_t stream);
cudaError_t cudaStreamCreate(cudaStream_t *stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);

cudaError_t shim_find_code();
template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *, Kernel *) {
    return shim_find_code();
}

cudaError_t shim_launch(dim3 grid, dim3 block, size_t shared_bytes, bool is_cooperative,
                        const std::function<void()> &thread);

template <class... Parameters, size_t... index>
void shim_call(void (*kernel)(Parameters...), void **arguments, std::index_sequence<index...>) {
    kernel(*static_cast<Parameters *>(arguments[index])...);
}
template <class... Parameters>
void shim_call(void (*kernel)(Parameters...), void **arguments) {
    shim_call(kernel, arguments, std::index_sequence_for<Parameters...>());
}

template <class Kernel>
cudaError_t cudaLaunchKernel(Kernel *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t) {
    return shim_launch(grid, block, shared_bytes, false, [=] { shim_call(kernel, arguments); });
}
template <class Kernel>
cudaError_t cudaLaunchCooperativeKernel(Kernel *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t) {
    return shim_launch(grid, block, shared_bytes, true, [=] { shim_call(kernel, arguments); });
}
template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Kernel *, int, size_t) {
    *blocks = 3;
    return cudaSuccess;
}

#endif
