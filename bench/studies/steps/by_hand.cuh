/* A step as six hand-written kernels and as a program. The kernels use nothing of segops, and have
 * 32-bit indices and teams whose size is a constant. */
#ifndef SEGOPS_BENCH_BY_HAND_CUH
#define SEGOPS_BENCH_BY_HAND_CUH

#include "step.cuh"

#if __CUDA_ARCH__ >= 900
#include <cooperative_groups.h>
#endif

template <int width, class State, class Join>
__device__ __forceinline__ State butterfly(State state, Join join, unsigned mask = ~0U) {
#pragma unroll
    for (int distance = width / 2; distance > 0; distance /= 2) {
        int words[sizeof state / 4];
        State other;
        memcpy(words, &state, sizeof state);
#pragma unroll
        for (int &word : words)
            word = __shfl_xor_sync(mask, word, distance);
        memcpy(&other, words, sizeof state);
        state = join(state, other);
    }
    return state;
}

template <int threads>
struct some_lanes {
    static constexpr int size = threads;
    static __device__ int rank() { return static_cast<int>(threadIdx.x % size); }
    static __device__ unsigned mask() {
        return ~0U >> (32 - size) << (threadIdx.x % 32 / size * size);
    }

    template <class State, class Join>
    __device__ __forceinline__ State reduce(State state, Join join) {
        return butterfly<size>(state, join, mask());
    }
    static __device__ void sync() { __syncwarp(mask()); }
};

template <int threads>
struct whole_block {
    static constexpr int size = threads;
    static __device__ int rank() { return static_cast<int>(threadIdx.x); }

    template <class State, class Join>
    __device__ __forceinline__ State reduce(State state, Join join) {
        __shared__ State of_warps[size / 32];
        state = butterfly<32>(state, join);
        __syncthreads();
        if (threadIdx.x % 32 == 0)
            of_warps[threadIdx.x / 32] = state;
        __syncthreads();
        return butterfly<size / 32>(of_warps[threadIdx.x % (size / 32)], join);
    }
    static __device__ void sync() { __syncthreads(); }
};

constexpr int mixed_threads = 512, cluster_blocks = 8;

#if __CUDA_ARCH__ >= 900
struct whole_cluster {
    static constexpr int size = cluster_blocks * mixed_threads;
    int turn = 0;
    static __device__ int rank() {
        return static_cast<int>(blockIdx.x % cluster_blocks * mixed_threads + threadIdx.x);
    }

    template <class State, class Join>
    __device__ __forceinline__ State reduce(State state, Join join) {
        __shared__ State of_blocks[2][cluster_blocks];
        state = whole_block<mixed_threads>().reduce(state, join);
        turn ^= 1;
        if (threadIdx.x < cluster_blocks)
            *cooperative_groups::this_cluster().map_shared_rank(
                &of_blocks[turn][blockIdx.x % cluster_blocks], threadIdx.x) = state;
        sync();
        return butterfly<cluster_blocks>(of_blocks[turn][threadIdx.x % cluster_blocks], join);
    }
    static __device__ void sync() { cooperative_groups::this_cluster().sync(); }
};
#endif

template <class Threads>
struct hand_team : Threads {
    int s, begin, end;

    __device__ hand_team(const systems &batch, int system)
        : s(system), begin(batch.offsets[system]), end(batch.offsets[system + 1]) {}
    __device__ int system() const { return s; }
    __device__ int length() const { return end - begin; }
    __device__ bool leads() const { return Threads::rank() == 0; }
    template <class Visit>
    __device__ __forceinline__ void each(Visit visit) const {
        for (int i = begin + Threads::rank(); i < end; i += Threads::size)
            visit(i);
    }
    __device__ double sum(double value) {
        return this->reduce(value, [](double a, double b) { return a + b; });
    }
    __device__ float greatest(float value) {
        return this->reduce(value, [](float a, float b) { return fmaxf(a, b); });
    }
    template <class State>
    __device__ __forceinline__ State all(State state) {
        return this->reduce(state, [](State a, State b) { return join(a, b); });
    }
};

template <class Threads, class Step>
__device__ __forceinline__ void run_if_active(const Step &step, int s) {
    if (step.active[s] != 0)
        step.run(hand_team<Threads>(step, s));
}

template <class Step, int lanes>
__global__ void __launch_bounds__(128) lanes_kernel(Step step, int m) {
    const int s = static_cast<int>((blockIdx.x * 128 + threadIdx.x) / lanes);
    if (s < m)
        run_if_active<some_lanes<lanes>>(step, s);
}

template <class Step, int threads>
__global__ void __launch_bounds__(threads) block_kernel(Step step) {
    run_if_active<whole_block<threads>>(step, static_cast<int>(blockIdx.x));
}

/* Block number `block` of a grid with one for each long system, and then a warp for each other. */
template <class Step>
__device__ __forceinline__ void run_mixed(const Step &step, const sorted_batch &batch, int block) {
    const int at = batch.long_ones + (block - batch.long_ones) * (mixed_threads / 32) +
                   static_cast<int>(threadIdx.x / 32);
    if (block < batch.long_ones)
        run_if_active<whole_block<mixed_threads>>(step, batch.by_length[block]);
    else if (at < batch.m)
        run_if_active<some_lanes<32>>(step, batch.by_length[at]);
}

template <class Step>
__global__ void __launch_bounds__(mixed_threads) mixed_kernel(Step step, sorted_batch batch) {
    run_mixed(step, batch, static_cast<int>(blockIdx.x));
}

/* The same, but the longest systems get a cluster each. */
template <class Step>
__global__ void __launch_bounds__(mixed_threads, 2)
    cluster_kernel([[maybe_unused]] Step step, [[maybe_unused]] sorted_batch batch) {
#if __CUDA_ARCH__ >= 900
    const int block = static_cast<int>(blockIdx.x);
    if (block >= cluster_blocks * batch.longest_ones) {
        run_mixed(step, batch, block - (cluster_blocks - 1) * batch.longest_ones);
        return;
    }
    const int s = batch.by_length[block / cluster_blocks];
    const bool is_active = step.active[s] != 0;
    whole_cluster::sync(); /* before any block writes to another's shared memory */
    if (is_active)
        step.run(hand_team<whole_cluster>(step, s));
#endif
}

template <class Step>
bool has_clusters() {
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, cluster_kernel<Step>));
    return attributes.ptxVersion >= 90;
}

/* A kernel is left out where it would be many times slower than another. */
template <class Step>
const char *launch_by_hand(int kernel, cudaStream_t stream, const sorted_batch &batch,
                           const Step &step) {
    const auto m = static_cast<unsigned>(batch.m),
               long_ones = static_cast<unsigned>(batch.long_ones);
    const unsigned mixed = long_ones + (m - long_ones + 15) / 16;
    if (kernel == 0 && batch.longest <= 200)
        return lanes_kernel<Step, 8><<<(m + 15) / 16, 128, 0, stream>>>(step, batch.m), "8 lanes";
    if (kernel == 1 && batch.longest <= 2000)
        return lanes_kernel<Step, 32><<<(m + 3) / 4, 128, 0, stream>>>(step, batch.m), "a warp";
    if (kernel == 2 && m <= 12000 && batch.longest <= 20000)
        return block_kernel<Step, 256><<<m, 256, 0, stream>>>(step), "256 threads";
    if (kernel == 3 && m <= 2000)
        return block_kernel<Step, 1024><<<m, 1024, 0, stream>>>(step), "1024 threads";
    if (kernel == 4 && batch.longest <= 50000)
        return mixed_kernel<<<mixed, mixed_threads, 0, stream>>>(step, batch), "mixed";
    if (kernel != 5 || batch.longest_ones == 0 || !has_clusters<Step>())
        return nullptr;
    const unsigned blocks =
        mixed + static_cast<unsigned>((cluster_blocks - 1) * batch.longest_ones);
    cudaLaunchAttribute clusters = {};
    clusters.id = cudaLaunchAttributeClusterDimension;
    clusters.val.clusterDim = {cluster_blocks, 1, 1};
    const cudaLaunchConfig_t config = {
        dim3((blocks + cluster_blocks - 1) / cluster_blocks * cluster_blocks),
        dim3(mixed_threads),
        0,
        stream,
        &clusters,
        1};
    check(cudaLaunchKernelEx(&config, cluster_kernel<Step>, step, batch));
    return "clusters";
}

template <class Step>
Step step_at(step_on where, size_t *bytes = nullptr) {
    Step step = {};
    arena memory = {where.memory, 0};
    memory.take(step.offsets, where.m + 1);
    memory.take(step.active, where.m);
    step.lay_out(memory, where.n, where.m);
    if (bytes != nullptr)
        *bytes = memory.used;
    return step;
}

template <class Step, auto program>
constexpr step_methods methods_of(const char *name) noexcept {
    return {name,
            [](step_on where) {
                size_t bytes = 0;
                step_at<Step>(where, &bytes);
                return bytes;
            },
            [](step_on where) { return systems(step_at<Step>(where)); },
            [](step_on where) { step_at<Step>(where).fill(where.n, where.m); },
            [](step_on where) { return step_at<Step>(where).result(where.n); },
            [](segops_context *ctx, segops_segments seg, step_on where) {
                return program(ctx, seg, step_at<Step>(where));
            },
            [](int kernel, cudaStream_t stream, const sorted_batch &batch, step_on where) {
                return launch_by_hand(kernel, stream, batch, step_at<Step>(where));
            }};
}

/* Defines <step>_step. */
#define DEFINE_STEP(step)                                                                          \
    SEGOPS_FN void routine(const step *arrays, segops_team *team) {                                \
        arrays->run(program_team{team});                                                           \
    }                                                                                              \
    SEGOPS_PROGRAM(program, step, routine);                                                        \
    const step_methods step##_step = methods_of<step, program>(#step)

#endif
