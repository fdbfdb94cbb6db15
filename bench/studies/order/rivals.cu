#include "rivals.cuh"

#include <cub/device/device_segmented_sort.cuh>
#if CUB_VERSION >= 300600
#include <cub/device/device_batched_topk.cuh>
#include <cuda/iterator>
#endif

#include <algorithm>

namespace {

__global__ void count_up_kernel(int64_t n, int32_t *indices) {
    if (thread_index() < n)
        indices[thread_index()] = static_cast<int32_t>(thread_index());
}

#if CUB_VERSION >= 300600

struct length_of {
    const int32_t *offsets;
    __host__ __device__ int32_t operator()(int32_t s) const { return offsets[s + 1] - offsets[s]; }
};
struct keys_of {
    const int32_t *offsets;
    const float *x;
    __host__ __device__ const float *operator()(int32_t s) const { return x + offsets[s]; }
};
struct indices_of {
    const int32_t *offsets;
    __host__ __device__ auto operator()(int32_t s) const {
        return cuda::make_counting_iterator(offsets[s]);
    }
};
template <class Value>
struct row_of {
    Value *rows;
    int64_t k;
    __host__ __device__ Value *operator()(int32_t s) const { return rows + s * k; }
};

template <int32_t longest, int32_t k>
double time_bounded(cudaStream_t stream, const device_shape &lengths, const float *x) {
    const auto *const offsets = as<int32_t>(lengths.offsets);
    const device_array values = allocate_device(static_cast<size_t>(lengths.m * k) * 4);
    const device_array indices = allocate_device(static_cast<size_t>(lengths.m * k) * 4);
    const auto each = [](auto of) {
        return cuda::make_transform_iterator(cuda::make_counting_iterator(0), of);
    };
    namespace how = cuda::execution;
    const cuda::std::execution::env setting = {cuda::stream_ref{stream},
                                               how::require(how::determinism::not_guaranteed,
                                                            how::tie_break::unspecified,
                                                            how::output_ordering::unsorted)};
    size_t bytes = 0;
    const auto call = [&](void *scratch) {
        check(cub::DeviceBatchedTopK::MaxPairs(
            scratch, bytes, each(keys_of{offsets, x}), each(row_of<float>{as<float>(values), k}),
            each(indices_of{offsets}), each(row_of<int32_t>{as<int32_t>(indices), k}),
            cuda::args::deferred_sequence{each(length_of{offsets}),
                                          cuda::args::bounds<0, longest>()},
            cuda::args::constant<k>{}, cuda::args::immediate{lengths.m}, setting));
    };
    call(nullptr);
    const device_array scratch = allocate_device(bytes + 1);
    return time_calls(stream, [&] { call(scratch.get()); });
}

template <int32_t longest>
double time_within(cudaStream_t stream, const device_shape &lengths, const float *x, int32_t k) {
    if constexpr (longest < 200000)
        if (lengths.longest > longest)
            return time_within<10 * longest>(stream, lengths, x, k);
    if constexpr (longest > 2048)
        if (k == 2048)
            return time_bounded<longest, 2048>(stream, lengths, x);
    if constexpr (longest > 64)
        if (k == 64)
            return time_bounded<longest, 64>(stream, lengths, x);
    return k == 8 && lengths.longest <= longest ? time_bounded<longest, 8>(stream, lengths, x)
                                                : NAN;
}

#endif

} // namespace

double time_cub_sort(cudaStream_t stream, const device_shape &lengths, const float *x,
                     float *sorted, int32_t *indices) {
    const auto *const offsets = as<int32_t>(lengths.offsets);
    const device_array counted = allocate_device(static_cast<size_t>(lengths.n) * 4);
    count_up_kernel<<<blocks_for(lengths.n), 256, 0, stream>>>(lengths.n, as<int32_t>(counted));
    size_t bytes = 0;
    const auto call = [&](void *scratch) {
        check(cub::DeviceSegmentedSort::StableSortPairsDescending(
            scratch, bytes, x, sorted, as<int32_t>(counted), indices, lengths.n, lengths.m, offsets,
            offsets + 1, stream));
    };
    call(nullptr);
    const device_array scratch = allocate_device(bytes + 1);
    cudaEvent_t ends[2] = {};
    for (cudaEvent_t &event : ends)
        check(cudaEventCreate(&event));
    float least = INFINITY;
    for (int round = 0; round < 4; ++round) {
        float milliseconds = 0;
        check(cudaEventRecord(ends[0], stream));
        call(scratch.get());
        check(cudaEventRecord(ends[1], stream));
        check(cudaEventSynchronize(ends[1]));
        check(cudaEventElapsedTime(&milliseconds, ends[0], ends[1]));
        least = std::min(least, milliseconds);
    }
    for (cudaEvent_t event : ends)
        check(cudaEventDestroy(event));
    return 1000.0 * least;
}

double time_cub_top_k([[maybe_unused]] cudaStream_t stream,
                      [[maybe_unused]] const device_shape &lengths, [[maybe_unused]] const float *x,
                      [[maybe_unused]] int32_t k) {
#if CUB_VERSION >= 300600
    return time_within<20>(stream, lengths, x, k);
#else
    return NAN;
#endif
}
