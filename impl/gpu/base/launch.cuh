/* The workspace, and the one function through which kernels are launched. */
#ifndef SEGOPS_IMPL_GPU_BASE_LAUNCH_CUH
#define SEGOPS_IMPL_GPU_BASE_LAUNCH_CUH

#include "../../core/only_with.h"
#include "../../core/routes.h"

#include <cuda_runtime.h>

/* For __launch_bounds__: a multiprocessor of sm_75 holds only 1,024 threads. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define SEGOPS_IMPL_RESIDENT(blocks)                                                               \
    ((blocks) * block_threads > 1024 ? 1024 / block_threads : (blocks))
#else
#define SEGOPS_IMPL_RESIDENT(blocks) (blocks)
#endif

namespace segops_impl {

constexpr uint32_t block_warps = 8;
constexpr uint32_t block_threads = 32 * block_warps;

/* The rows in flight and the blocks of the conversions, which stride over their input. */
constexpr uint32_t convert_rows = 8;
constexpr int64_t convert_blocks = 6; /* for each multiprocessor */

constexpr uint32_t max_blocks = 1024;
constexpr size_t workspace_alignment = 256;

/* The start of the workspace. Records of one launch follow it, and need no initial value. */
struct alignas(workspace_alignment) workspace {
    uint32_t arrivals;             /* blocks that have finished; zero between launches */
    uint32_t tickets;              /* drawn for chunks or pieces; zero between launches */
    unsigned long long queued;     /* pieces of long segments; zero between calls */
    uint32_t areas;                /* given to crews; likewise */
    unsigned long long first_bad;  /* segops_validate's answer */
    unsigned long long tallies[3]; /* of programs' rounds; the next round's is zero */
    uint32_t round;                /* the number of that round */
    uint32_t broken;               /* set by kernels, cleared by segops_sync */
};

/* An unlikely value, because a graph may lend the workspace's memory to its earlier nodes. */
constexpr uint32_t broken_mark = 0x5e60b0c3;
static inline __device__ void report_broken(workspace *work) { work->broken = broken_mark; }

static inline workspace *workspace_of(const segops_context *ctx) {
    return static_cast<workspace *>(ctx->impl.workspace);
}

/* Records a CUDA failure in the context, and clears it from the runtime's last error, where the
 * program would take it for its own. */
static inline segops_status checked(segops_context *ctx, cudaError_t error) {
    if (error == cudaSuccess)
        return SEGOPS_OK;
    ctx->impl.cuda_error = error;
    (void)cudaGetLastError();
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_NOT_BUILT,
                                  "this build has no code for this GPU: pass its architecture to "
                                  "nvcc, as with -arch=native");
    const bool is_memory = error == cudaErrorMemoryAllocation;
    return segops_impl_refuse_with(ctx, is_memory ? SEGOPS_ERROR_OUT_OF_MEMORY : SEGOPS_ERROR_CUDA,
                                   "CUDA: ", cudaGetErrorString(error), "");
}

/* How many blocks a multiprocessor of this device holds at once. __launch_bounds__ has made sure
 * that its registers hold `bound` of them. */
static inline int64_t resident_on(const segops_context *ctx, int64_t bound, size_t shared_bytes) {
    const int64_t unit = 256, taken = static_cast<int64_t>(shared_bytes) + ctx->impl.reserved_bytes;
    const int64_t by_memory = ctx->impl.shared_bytes / ((taken / unit + 1) * unit);
    return segops_impl_clamp(segops_impl_min(by_memory, ctx->impl.threads / block_threads), 1,
                             bound);
}

/* The grid that fills the device once. */
static inline int64_t full_grid(const segops_context *ctx, int64_t bound, size_t shared_bytes) {
    return ctx->impl.multiprocessors * resident_on(ctx, bound, shared_bytes);
}

/* The blocks of a cooperative launch. They depend on the kernel's registers, so CUDA must be asked,
 * and its answer is kept. */
template <auto kernel>
segops_status count_resident(segops_context *ctx, int threads, size_t shared_bytes,
                             int64_t *blocks) {
    static thread_local int device = -1, each = 0;
    if (device != ctx->impl.device) {
        device = -1;
        SEGOPS_IMPL_TRY(checked(ctx, cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                                         &each, kernel, threads, shared_bytes)));
        device = ctx->impl.device;
    }
    *blocks = segops_impl_clamp(int64_t{ctx->impl.multiprocessors} * each, 1, max_blocks);
    return SEGOPS_OK;
}

static inline segops_status cuda_clear(segops_context *ctx, void *memory, size_t bytes) {
    return checked(ctx, cudaMemsetAsync(memory, 0, bytes, ctx->impl.stream));
}

/* After a launch has failed, or the next call would take what was queued for it. */
static inline void abandon_queue(segops_context *ctx) {
    (void)cuda_clear(ctx, workspace_of(ctx), offsetof(workspace, first_bad));
}

struct candidate {
    uint8_t route;
    bool can, suits; /* gives the right result, and does so quickest */
};

/* The context's forced route if that can take the call, and else the first that can and suits. */
template <size_t count>
int choose_route(segops_context *ctx, const candidate (&candidates)[count]) {
    uint8_t chosen = segops_impl_no_route;
    for (const candidate &next : candidates)
        if (next.can && (next.route == ctx->impl.forced_route ||
                         (next.suits && chosen == segops_impl_no_route)))
            chosen = next.route;
    ctx->impl.route = chosen;
    return chosen;
}

struct grid_size {
    int64_t along, across;
    grid_size(int64_t x, int64_t y = 1) : along(x), across(y) {}
    dim3 dimensions() const {
        return dim3(static_cast<uint32_t>(along), static_cast<uint32_t>(across));
    }
};

template <class... Parameters>
segops_status launch(segops_context *ctx, void (*kernel)(Parameters...), grid_size blocks,
                     size_t shared_bytes, Parameters... parameters) {
    void *arguments[] = {static_cast<void *>(&parameters)...};
    /* Before CUDA 12.6, the kernel's type cannot be deduced. */
    return checked(ctx, cudaLaunchKernel<void(Parameters...)>(kernel, blocks.dimensions(),
                                                              dim3(block_threads), arguments,
                                                              shared_bytes, ctx->impl.stream));
}

struct launch_shape {
    grid_size blocks;
    uint32_t threads = block_threads;
    bool cooperates = false; /* all blocks are then resident together */
};

/* From sm_90 on, a kernel may be set up while the one before it drains, which saves a quarter of a
 * microsecond. It must call await_stream before it touches memory. Code for an older GPU cannot,
 * and any code of this file might be the one that runs. Static, as files may differ in that. */
template <class... Parameters>
static segops_status launch_early(segops_context *ctx, void (*kernel)(Parameters...),
                                  launch_shape shape, size_t shared_bytes,
                                  Parameters... parameters) {
    void *arguments[] = {static_cast<void *>(&parameters)...};
    const dim3 grid = shape.blocks.dimensions(), block(shape.threads);
#if defined(__CUDA_ARCH_LIST__) && CUDART_VERSION >= 12030
    constexpr int architectures[] = {__CUDA_ARCH_LIST__}; /* in rising order */
    if (architectures[0] >= 900) {
        cudaLaunchAttribute how[2] = {};
        how[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        how[0].val.programmaticStreamSerializationAllowed = 1;
        how[1].id = cudaLaunchAttributeCooperative;
        how[1].val.cooperative = 1;
        const cudaLaunchConfig_t config = {
            grid, block, shared_bytes, ctx->impl.stream, how, shape.cooperates ? 2U : 1U};
        return checked(
            ctx, cudaLaunchKernelExC(&config, reinterpret_cast<const void *>(kernel), arguments));
    }
#endif
    typedef void function(Parameters...);
    return checked(ctx, shape.cooperates
                            ? cudaLaunchCooperativeKernel<function>(kernel, grid, block, arguments,
                                                                    shared_bytes, ctx->impl.stream)
                            : cudaLaunchKernel<function>(kernel, grid, block, arguments,
                                                         shared_bytes, ctx->impl.stream));
}

static inline __device__ void await_stream() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

SEGOPS_IMPL_FN int64_t divide_up(int64_t count, int64_t by) { return (count + by - 1) / by; }

constexpr uint32_t log2_up(int64_t value) {
    uint32_t log2 = 0;
    while (int64_t{1} << log2 < value)
        ++log2;
    return log2;
}

/* The grid of a kernel whose threads stride over `count` items with first_item and item_step. */
static inline int64_t stride_blocks(const segops_context *ctx, int64_t count,
                                    int64_t cap = INT32_MAX) {
    return segops_impl_clamp(divide_up(count, block_threads), 1,
                             segops_impl_min(int64_t{ctx->impl.multiprocessors} * 32, cap));
}
static inline __device__ int64_t first_item() {
    return int64_t{blockIdx.x} * block_threads + threadIdx.x;
}
static inline __device__ int64_t item_step() { return int64_t{gridDim.x} * block_threads; }

/* Starts a line on its way to the L2 cache. */
static inline __device__ void prefetch([[maybe_unused]] const void *address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

extern __shared__ uint4 shared_memory[];

} // namespace segops_impl

static inline segops_status segops_impl_cuda_check_device(segops_context *ctx) {
    int device = -1;
    SEGOPS_IMPL_TRY(segops_impl::checked(ctx, cudaGetDevice(&device)));
    return device == ctx->impl.device ? SEGOPS_OK
                                      : segops_impl_fail(ctx, SEGOPS_ERROR_WRONG_DEVICE);
}

#endif
