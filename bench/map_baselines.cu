/* The kernel that anyone would write for a per-element operation: a thread for each element. */
#include "baselines.cuh"

#include <cuda_fp16.h>

namespace {

template <class Scalar>
struct operands {
    Scalar *at[max_arrays];
};

/* `parts` components of element i, which is in segment s. */
template <class Scalar, int parts>
struct element {
    typedef std::conditional_t<std::is_same_v<Scalar, double>, double, float> number;
    operands<Scalar> arrays;
    int64_t i, s;

    __device__ number own(int array, int k) const { return arrays.at[array][i * parts + k]; }
    __device__ number shared(int array, int k) const { return arrays.at[array][s * parts + k]; }
    __device__ number own_scalar(int array) const { return arrays.at[array][i]; }
    __device__ number shared_scalar(int array) const { return arrays.at[array][s]; }
    __device__ number times_matrix(int first, int step) const {
        const Scalar *const m = arrays.at[1] + s * 9 + first;
        return own(0, 0) * number(m[0]) + own(0, 1) * number(m[step]) +
               own(0, 2) * number(m[step + step]);
    }
};

/* Component k of the output, which is array number `output`. */
#define FORMULA(op, output_array, value)                                                           \
    struct op {                                                                                    \
        static constexpr const char *name = #op;                                                   \
        static constexpr int output = output_array;                                                \
        template <class Element>                                                                   \
        static __device__ auto part(const Element &e, int k) {                                     \
            return value;                                                                          \
        }                                                                                          \
    }
FORMULA(broadcast, 1, e.shared(0, k));
FORMULA(mul, 2, e.own(0, k) * e.shared_scalar(1));
FORMULA(add, 2, e.own(0, k) + e.shared(1, k));
FORMULA(sub, 2, e.own(0, k) - e.shared(1, k));
FORMULA(axpy, 2, e.own(2, k) + e.shared_scalar(0) * e.own(1, k));
FORMULA(axpby, 4, e.shared_scalar(0) * e.own(1, k) + e.shared_scalar(2) * e.own(3, k));
FORMULA(add_scalar, 2, e.own(0, k) + e.shared_scalar(1));
FORMULA(add_to_scalar, 2, e.own_scalar(0) + e.shared(1, k));
FORMULA(matvec, 2, e.times_matrix(k, 3));
FORMULA(transform, 2, e.times_matrix(3 * k, 1));

struct by_ids {
    const int32_t *ids;
    __device__ int32_t segment(int32_t i) const { return ids[i]; }
};

struct by_offsets {
    const int32_t *offsets;
    int32_t m;
    __device__ int32_t segment(int32_t i) const { return bisect(offsets, m, i); }
};

struct by_length {
    uint32_t length;
    __device__ int32_t segment(int32_t i) const {
        return static_cast<int32_t>(static_cast<uint32_t>(i) / length);
    }
};

template <class Formula, class Scalar, int parts, class Layout>
__global__ void element_kernel(Layout layout, int64_t n, operands<Scalar> arrays) {
    const int64_t i = thread_index();
    if (i >= n)
        return;
    const element<Scalar, parts> e = {arrays, i, layout.segment(static_cast<int32_t>(i))};
    Scalar out[parts];
    for (int k = 0; k < parts; ++k)
        out[k] = Formula::part(e, k);
    for (int k = 0; k < parts; ++k)
        arrays.at[Formula::output][i * parts + k] = out[k];
}

template <class Scalar, int parts, class Formula>
void add_if_named(std::vector<baseline> &found, const workload &work, cudaStream_t stream) {
    if (std::string(work.pair->op) != Formula::name)
        return;
    const device_shape &lengths = *work.lengths;
    const int64_t n = lengths.n;
    operands<Scalar> arrays = {};
    for (int a = 0; a < work.count; ++a)
        arrays.at[a] = static_cast<Scalar *>(work.pointers[a]);
    const auto with = [&](const char *name, auto layout) {
        const auto call = [=] {
            element_kernel<Formula, Scalar, parts>
                <<<blocks_for(n), 256, 0, stream>>>(layout, n, arrays);
        };
        found.push_back({"thread per element", name, {call}});
    };
    with("ids", by_ids{static_cast<int32_t *>(lengths.ids.get())});
    with("offsets", by_offsets{static_cast<int32_t *>(lengths.offsets.get()),
                               static_cast<int32_t>(lengths.m)});
    with("uniform", by_length{static_cast<uint32_t>(n / lengths.m)});
}

template <class Scalar, int parts, class... More>
std::vector<baseline> all_for(const workload &work, cudaStream_t stream) {
    std::vector<baseline> found;
    (add_if_named<Scalar, parts, More>(found, work, stream), ...);
    return found;
}

template <class Scalar>
std::vector<baseline> by_parts(const workload &work, cudaStream_t stream) {
    if (work.pair->type->parts == 1)
        return all_for<Scalar, 1, broadcast, mul, add, sub, axpy, axpby>(work, stream);
    if (work.pair->type->parts == 3)
        return all_for<Scalar, 3, broadcast, mul, add, sub, axpy, axpby, add_scalar, add_to_scalar,
                       matvec, transform>(work, stream);
    return {};
}

} // namespace

std::vector<baseline> map_baselines(const workload &work, cudaStream_t stream) {
    switch (work.pair->type->scalar) {
    case kind_f16:
        return by_parts<__half>(work, stream);
    case kind_f32:
        return by_parts<float>(work, stream);
    case kind_f64:
        return by_parts<double>(work, stream);
    default:
        return {};
    }
}

/* These allocate nothing, so they can be listed for a workload with no arrays. */
bool has_map_baseline(const pair_info *pair) {
    const device_shape single = {"", nullptr, 1, 1, 1, false, nullptr, nullptr};
    return is_map(pair) && !map_baselines({pair, &single, 0, {}, {}, {}, {}}, nullptr).empty();
}
