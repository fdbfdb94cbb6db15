/* The warp reducers beside cub::WarpReduce with a broadcast. Each warp makes a chain of dependent
 * calls: one warp alone shows their delay, and a full GPU their throughput. */
#define SEGOPS_CUSTOM
#include "studies.cuh"

#include <cub/util_ptx.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

namespace {

constexpr int warps = 4, calls = 1000;

template <int count>
struct words {
    uint32_t at[count];
};

struct add {
    template <class Scalar>
    __device__ Scalar operator()(Scalar a, Scalar b) const {
        return a + b;
    }
    template <int count>
    __device__ words<count> operator()(words<count> a, words<count> b) const {
        for (int k = 0; k < count; ++k)
            a.at[k] += b.at[k];
        return a;
    }
};

/* The next value to reduce: unlike in each lane, and never out of range. */
template <class Scalar>
__device__ Scalar stir(Scalar total) {
    return total * (std::is_integral_v<Scalar> ? Scalar(3) : Scalar(1.0 / 64)) +
           Scalar(threadIdx.x);
}
template <int count>
__device__ words<count> stir(words<count> total) {
    for (int k = 0; k < count; ++k)
        total.at[k] = stir(total.at[k]);
    return total;
}

/* What segops does not do: a tree in the warp's slice of shared memory, in 16-byte words. Only the
 * lanes that still count move their states. */
template <class State>
__device__ State reduce_in_shared_memory(State value) {
    constexpr size_t count = (sizeof(State) + 15) / 16;
    union padded {
        uint4 words[count];
        State value;
    } mine = {};
    __shared__ uint4 slices[warps][16][count | 1]; /* an odd count spreads the banks */
    auto &slots = slices[threadIdx.x / 32];
    const auto copy = [](uint4 *to, const uint4 *from) {
        for (size_t k = 0; k < count; ++k)
            to[k] = from[k];
    };
    const unsigned lane = threadIdx.x % 32;
    mine.value = value;
#pragma unroll
    for (unsigned half = 16; half > 0; half /= 2) {
        __syncwarp();
        if (lane - half < half)
            copy(slots[lane - half], mine.words);
        __syncwarp();
        if (lane < half) {
            padded other;
            copy(other.words, slots[lane]);
            mine.value = add()(mine.value, other.value);
        }
    }
    if (lane == 0)
        copy(slots[0], mine.words);
    __syncwarp();
    copy(mine.words, slots[0]);
    return mine.value;
}

enum class method { sum, max, state, shared, cub_sum, cub_max, cub_state };

template <method how, class Value>
__device__ Value reduce(Value value) {
    if constexpr (how == method::sum) {
        return segops_warp_sum(value);
    } else if constexpr (how == method::max) {
        return segops_warp_max(value);
    } else if constexpr (how == method::state) {
        return segops_warp_reduce(value, add());
    } else if constexpr (how == method::shared) {
        return reduce_in_shared_memory(value);
    } else {
        __shared__ typename cub::WarpReduce<Value>::TempStorage storage[warps];
        cub::WarpReduce<Value> warp(storage[threadIdx.x / 32]);
        if constexpr (how == method::cub_sum)
            value = warp.Sum(value);
        else if constexpr (how == method::cub_max)
            value = warp.Reduce(value, cuda::maximum<>());
        else
            value = warp.Reduce(value, add());
        return cub::ShuffleIndex<32>(value, 0, 0xffffffffU);
    }
}

template <method how, class Value>
__global__ void chain_kernel(const Value *in, Value *out) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    Value value = in[i];
    for (int call = 0; call < calls; ++call)
        value = reduce<how>(stir(value));
    out[i] = value;
}

template <class Value, method ours, method theirs>
void measure(study_run &run, const std::string &name, scalar_kind kind) {
    for (const unsigned blocks : {1U, 4096U}) {
        const unsigned threads = blocks > 1 ? 32 * warps : 32;
        const int64_t count = int64_t{blocks} * threads, size = count * int64_t{sizeof(Value)} / 4;
        const device_array in = whole_numbers(kind, size, 0), out = whole_numbers(kind, size, 1);
        const auto launch = [&](auto kernel) {
            return [&, kernel] {
                kernel<<<blocks, threads, 0, run.stream>>>(as<Value>(in), as<Value>(out));
            };
        };
        const double cub_us = time_calls(run.stream, launch(chain_kernel<theirs, Value>));
        const device_array want = upload(out.get(), static_cast<size_t>(size) * 4);
        const auto time = [&](auto kernel) {
            return run.checked_time(name, launch(kernel), out.get(), want.get(), size);
        };
        cell result = {"warps",
                       ours == method::state ? "state" : "scalar",
                       blocks > 1 ? "full GPU" : "one warp",
                       name,
                       count,
                       calls,
                       time(chain_kernel<ours, Value>),
                       NAN,
                       {{"CUB", cub_us}}};
        if constexpr (ours == method::state)
            result.baselines.emplace_back("shared memory",
                                          time(chain_kernel<method::shared, Value>));
        run.record(result);
    }
}

template <int... counts>
void measure_states(study_run &run) {
    (measure<words<counts>, method::state, method::cub_state>(
         run, std::to_string(4 * counts) + " bytes", kind_i32),
     ...);
}

} // namespace

void study_warps(study_run &run) {
    measure<float, method::sum, method::cub_sum>(run, "f32 sum", kind_f32);
    measure<float, method::max, method::cub_max>(run, "f32 max", kind_f32);
    measure<double, method::sum, method::cub_sum>(run, "f64 sum", kind_f64);
    measure<double, method::max, method::cub_max>(run, "f64 max", kind_f64);
    measure<uint32_t, method::sum, method::cub_sum>(run, "u32 sum", kind_i32);
    measure<uint64_t, method::sum, method::cub_sum>(run, "u64 sum", kind_i64);
    measure_states<1, 3, 4, 5, 8, 18, 32>(run);
}
