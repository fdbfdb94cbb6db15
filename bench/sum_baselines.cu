#include "baselines.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/iterator/discard_iterator.h>

/* NOLINTNEXTLINE(misc-use-internal-linkage): CUB finds it by argument-dependent lookup */
inline __host__ __device__ float3 operator+(float3 a, float3 b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}

namespace {

/* CUB has tuned settings for this operator, and falls back to slower ones for any other. */
typedef cuda::std::plus<> plus;

template <class Scalar>
__device__ void add_atomically(Scalar *to, Scalar value) {
    atomicAdd(to, value);
}
__device__ void add_atomically(float3 *to, float3 value) {
    atomicAdd(&to->x, value.x);
    atomicAdd(&to->y, value.y);
    atomicAdd(&to->z, value.z);
}

/* The method of nvalchemiops: a thread walks a stretch, with one atomic for each run in it. */
template <class Value>
__global__ void run_length_kernel(const int32_t *ids, const Value *x, int n, int stretch,
                                  Value *out) {
    const int64_t begin = thread_index() * stretch;
    if (begin >= n)
        return;
    int32_t id = ids[begin];
    Value total = x[begin];
    for (int64_t i = begin + 1; i < begin + stretch && i < n; ++i) {
        if (ids[i] != id) {
            add_atomically(out + id, total);
            id = ids[i];
            total = Value();
        }
        total = total + x[i];
    }
    add_atomically(out + id, total);
}

/* Its fast path for one segment: one atomic for each block. */
template <class Value>
__global__ void one_segment_kernel(const Value *x, int n, Value *out) {
    Value total = Value();
    for (int64_t i = thread_index(); i < n; i += int64_t{gridDim.x} * 256)
        total = total + x[i];
    total = cub::BlockReduce<Value, 256>().Reduce(total, plus());
    if (threadIdx.x == 0)
        add_atomically(out, total);
}

template <class Value>
__global__ void scatter_kernel(const int32_t *keys, const Value *totals, const int *runs,
                               Value *out) {
    if (thread_index() < *runs)
        out[keys[thread_index()]] = totals[thread_index()];
}

template <class Value>
struct sum_call {
    const int32_t *ids, *offsets;
    const Value *x;
    Value *out;
    int n, m;
    cudaStream_t stream;

    void clear() const {
        check(cudaMemsetAsync(out, 0, static_cast<size_t>(m) * sizeof(Value), stream));
    }
};

template <class Value>
baseline atomics(sum_call<Value> c) {
    baseline result = {"run-length + atomics", "ids", {}};
    for (const int stretch : {2, 4, 8, 16, 64}) {
        result.settings.push_back([=] {
            c.clear();
            const unsigned blocks = blocks_for(c.n / stretch);
            if (c.m == 1)
                one_segment_kernel<<<blocks, 256, 0, c.stream>>>(c.x, c.n, c.out);
            else
                run_length_kernel<<<blocks, 256, 0, c.stream>>>(c.ids, c.x, c.n, stretch, c.out);
        });
    }
    return result;
}

/* It packs one total for each run. That is already the answer unless some segments are empty. */
template <class Value>
baseline reduce_by_key(sum_call<Value> c, bool has_empty) {
    const device_array runs = allocate_device(sizeof(int));
    const auto into = [=](const auto &keys, Value *totals) {
        return with_scratch([=](void *scratch, size_t &bytes) {
            return cub::DeviceReduce::ReduceByKey(scratch, bytes, c.ids, keys, c.x, totals,
                                                  static_cast<int *>(runs.get()), plus(), c.n,
                                                  c.stream);
        });
    };
    if (!has_empty)
        return {"CUB ReduceByKey", "ids", {into(thrust::make_discard_iterator(), c.out)}};

    const int most = std::min(c.n, c.m);
    const device_array keys = allocate_device(static_cast<size_t>(most) * sizeof(int32_t));
    const device_array totals = allocate_device(static_cast<size_t>(most) * sizeof(Value));
    const std::function<void()> pack =
        into(static_cast<int32_t *>(keys.get()), static_cast<Value *>(totals.get()));
    const auto spread = [=] {
        c.clear();
        pack();
        scatter_kernel<<<blocks_for(most), 256, 0, c.stream>>>(
            static_cast<int32_t *>(keys.get()), static_cast<Value *>(totals.get()),
            static_cast<int *>(runs.get()), c.out);
    };
    return {"CUB ReduceByKey", "ids", {spread}};
}

template <class Value>
baseline segmented_reduce(sum_call<Value> c) {
    const auto call = [=](void *scratch, size_t &bytes) {
        return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, c.x, c.out, c.m, c.offsets,
                                                  c.offsets + 1, plus(), Value(), c.stream);
    };
    return {"CUB DeviceSegmentedReduce", "offsets", {with_scratch(call)}};
}

template <class Value>
baseline whole_array(sum_call<Value> c) {
    const auto call = [=](void *scratch, size_t &bytes) {
        return cub::DeviceReduce::Reduce(scratch, bytes, c.x, c.out, c.n, plus(), Value(),
                                         c.stream);
    };
    return {"CUB DeviceReduce", "uniform", {with_scratch(call)}};
}

#if CUB_VERSION >= 300600
/* The hint only picks a thread, a warp or a block for each segment, so a false one may be best. */
template <class Value>
baseline hinted_reduce(sum_call<Value> c, int64_t longest) {
    baseline result = {"CUB with its best hint", "offsets", {}};
    for (const int64_t hint : {longest, int64_t{1}, int64_t{64}}) {
        result.settings.push_back(with_scratch([=](void *scratch, size_t &bytes) {
            return cub::detail::segmented_reduce::dispatch(
                scratch, bytes, c.x, c.out, c.m, c.offsets, c.offsets + 1, plus(), Value(),
                static_cast<size_t>(hint), c.stream);
        }));
        if (longest > 20000)
            break;
    }
    return result;
}

template <class Value>
baseline fixed_size(sum_call<Value> c) {
    const auto call = [=](void *scratch, size_t &bytes) {
        return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, c.x, c.out, c.m, c.n / c.m,
                                                  plus(), Value(), c.stream);
    };
    return {"CUB with a fixed size", "uniform", {with_scratch(call)}};
}
#endif

template <class Value>
std::vector<baseline> all_for(const workload &work, cudaStream_t stream) {
    const device_shape &lengths = *work.lengths;
    const sum_call<Value> call = {static_cast<int32_t *>(lengths.ids.get()),
                                  static_cast<int32_t *>(lengths.offsets.get()),
                                  static_cast<Value *>(work.pointers[0]),
                                  static_cast<Value *>(work.pointers[1]),
                                  static_cast<int>(lengths.n),
                                  static_cast<int>(lengths.m),
                                  stream};
    std::vector<baseline> found = {reduce_by_key(call, lengths.has_empty), atomics(call),
                                   segmented_reduce(call)};
    if (lengths.m == 1)
        found.push_back(whole_array(call));
#if CUB_VERSION >= 300600
    found.push_back(hinted_reduce(call, lengths.longest));
    found.push_back(fixed_size(call));
#endif
    return found;
}

} // namespace

std::vector<baseline> sum_baselines(const workload &work, cudaStream_t stream) {
    const std::string name = work.pair->name;
    if (name == "sum_f32")
        return all_for<float>(work, stream);
    if (name == "sum_f64")
        return all_for<double>(work, stream);
    if (name == "sum_vec3f")
        return all_for<float3>(work, stream);
    return {};
}
