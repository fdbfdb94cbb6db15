/* A green context has only some of the device's multiprocessors. Grids must follow those: a graph
 * does not check that a cooperative launch fits, and one that does not would never finish. */
#ifndef SEGOPS_IMPL_API_GREEN_CONTEXT_CUH
#define SEGOPS_IMPL_API_GREEN_CONTEXT_CUH

#include <cuda_runtime.h>
#include <stdint.h>

namespace segops_impl {

#if CUDART_VERSION >= 12050
/* A function with the binary interface of CUDA 12.4, or null if the driver is older. Through the
 * runtime, no program has to link the driver, or include cuda.h, which a macro N breaks. */
template <class... Parameters>
static auto driver_function(const char *name) {
    void *found = nullptr;
    if (cudaGetDriverEntryPointByVersion(name, &found, 12040, cudaEnableDefault) != cudaSuccess)
        (void)cudaGetLastError();
    return reinterpret_cast<int (*)(Parameters...)>(found);
}

/* CUdevResource, with CU_DEV_RESOURCE_TYPE_SM. */
struct multiprocessor_resource {
    static constexpr int type = 1;
    uint64_t head[12];
    uint32_t count, tail[11];
};

/* Those of the stream's green context, or 0 if it has none. */
static int green_multiprocessors(cudaStream_t stream) {
    static const auto get_context = driver_function<cudaStream_t, void **>("cuStreamGetGreenCtx");
    static const auto get_resource =
        driver_function<void *, multiprocessor_resource *, int>("cuGreenCtxGetDevResource");
    void *green = nullptr;
    multiprocessor_resource resource = {};
    if (get_context != nullptr && get_context(stream, &green) == 0 && green != nullptr)
        (void)get_resource(green, &resource, multiprocessor_resource::type);
    return static_cast<int>(resource.count);
}
#else
static int green_multiprocessors(cudaStream_t) { return 0; }
#endif

} // namespace segops_impl

#endif
