/* A green context has only some of the device's multiprocessors. Grids must follow those: a graph
 * does not check that a cooperative launch fits, and one that does not would never finish. */
#ifndef SEGOPS_IMPL_API_GREEN_CONTEXT_CUH
#define SEGOPS_IMPL_API_GREEN_CONTEXT_CUH

#include <cuda_runtime.h>

#if CUDART_VERSION >= 12050
#include <cuda.h>
#endif

namespace segops_impl {

#if CUDART_VERSION >= 12050
/* Through the runtime, so that no program has to link the driver. Null if that is too old. */
static void *driver_function(const char *name) {
    void *found = nullptr;
    if (cudaGetDriverEntryPointByVersion(name, &found, 12040, cudaEnableDefault) != cudaSuccess)
        (void)cudaGetLastError();
    return found;
}
#define SEGOPS_IMPL_DRIVER(name)                                                                   \
    reinterpret_cast<decltype(&name)>(segops_impl::driver_function(#name))

/* Those of the stream's green context, or 0 if it has none. */
static int green_multiprocessors(cudaStream_t stream) {
    static const auto get_context = SEGOPS_IMPL_DRIVER(cuStreamGetGreenCtx);
    static const auto get_resource = SEGOPS_IMPL_DRIVER(cuGreenCtxGetDevResource);
    CUgreenCtx green = nullptr;
    CUdevResource resource = {};
    if (get_context != nullptr && get_context(stream, &green) == CUDA_SUCCESS && green != nullptr)
        (void)get_resource(green, &resource, CU_DEV_RESOURCE_TYPE_SM);
    return static_cast<int>(resource.sm.smCount);
}
#else
static int green_multiprocessors(cudaStream_t) { return 0; }
#endif

} // namespace segops_impl

#endif
