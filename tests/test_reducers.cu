/* Warp and block reducers, in kernels like a user's. A GPU build compiles this twice, once with -G
 * and another name for the group. */
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#define SEGOPS_CUSTOM
#include "support/suite.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#ifndef REDUCER_TESTS
#define REDUCER_TESTS reducer_tests
#endif

namespace {

constexpr int whole_block = 0;
constexpr unsigned calls = 3; /* back to back, each on its own values */

struct scene {
    dim3 block;
    int width;
    unsigned leavers; /* a bit for each group that returns at once */
};

std::vector<scene> scenes() {
    std::vector<scene> all = {{dim3(256), 32, 0x65}, {dim3(96), 32, 1}, {dim3(64), 4, 0x1234}};
    for (const dim3 block :
         {dim3(1), dim3(7), dim3(32), dim3(45), dim3(256), dim3(5, 3, 7), dim3(1024)})
        for (const int width : {whole_block, 32, 16, 2, 1})
            all.push_back({block, width, 0});
    return all;
}

template <class Value, class Reduce>
__global__ void __launch_bounds__(1024) reduce_kernel(scene s, const Value *in, Value *out) {
    const unsigned size = blockDim.x * blockDim.y * blockDim.z;
    const unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    if (s.leavers != 0 && (s.leavers >> rank / static_cast<unsigned>(s.width) & 1) != 0)
        return;
    Value results[calls];
    for (unsigned call = 0; call < calls; ++call)
        results[call] = Reduce::over(s.width, in[call * size + rank]);
    for (unsigned call = 0; call < calls; ++call)
        out[call * size + rank] = results[call];
}

template <class Value, class Reduce>
std::vector<Value> run(scene s, std::vector<Value> values) {
    buffer in = input_buffer(values.data(), values.size() * sizeof(Value), 0);
    buffer out = output_buffer(nullptr, in.bytes, 0);
    void *arguments[] = {&s, static_cast<void *>(&in.data), static_cast<void *>(&out.data)};
    assert_int_equal(
        cudaLaunchKernel(reduce_kernel<Value, Reduce>, dim3(1), s.block, arguments, 0, nullptr),
        cudaSuccess);
    read_buffer(&out, values.data());
    free_buffer(&in);
    free_buffer(&out);
    return values;
}

/* Every thread that stays must hold the bits of its group's first, and `is_total` must accept
 * those. */
template <class Value, class Reduce, class Make, class IsTotal>
void check_scenes(Make make, IsTotal is_total) {
    uint64_t seed = sizeof(Value);
    for (const scene &s : scenes()) {
        const size_t size = size_t{s.block.x} * s.block.y * s.block.z;
        const size_t width = s.width == whole_block ? size : static_cast<size_t>(s.width);
        std::vector<Value> in(calls * size);
        std::generate(in.begin(), in.end(), [&] { return make(&seed); });
        const std::vector<Value> out = run<Value, Reduce>(s, in);
        for (size_t i = 0; i < in.size(); ++i) {
            const size_t group = i % size / width;
            const size_t first = i - i % size % width;
            if (s.leavers != 0 && (s.leavers >> group & 1) != 0)
                continue;
            assert_memory_equal(&out[i], &out[first], sizeof(Value));
            if (i == first && !is_total(out[i], &in[i], std::min(width, size - i % size)))
                fail_msg("%zu bytes, %zu threads, width %d: wrong at %zu", sizeof(Value), size,
                         s.width, i);
        }
    }
}

/* ---- States ---------------------------------------------------------------------------------- */

template <size_t size>
struct bytes {
    unsigned char at[size];
};

struct add_bytes {
    template <size_t size>
    static __device__ bytes<size> over(int width, bytes<size> value) {
        const auto join = [](bytes<size> a, bytes<size> b) {
            for (size_t k = 0; k < size; ++k)
                a.at[k] = static_cast<unsigned char>(a.at[k] + b.at[k]);
            return a;
        };
        return width == whole_block ? segops_block_reduce(value, join)
                                    : segops_warp_reduce(value, join, width);
    }
};

template <size_t size>
void check_bytes() {
    const auto make = [](uint64_t *seed) {
        bytes<size> value;
        for (unsigned char &byte : value.at)
            byte = static_cast<unsigned char>(next_random(seed));
        return value;
    };
    check_scenes<bytes<size>, add_bytes>(
        make, [](bytes<size> got, const bytes<size> *in, size_t count) {
            for (size_t i = 0; i < count * size; ++i)
                got.at[i % size] =
                    static_cast<unsigned char>(got.at[i % size] - in[i / size].at[i % size]);
            return std::count(got.at, got.at + size, 0) == size;
        });
}

void states_of_any_size(void **) {
    check_bytes<1>();
    check_bytes<2>();
    check_bytes<3>();
    check_bytes<4>();
    check_bytes<16>();
    check_bytes<20>();
    check_bytes<72>();
}

/* Its last bits depend on which operand is on the left. */
struct welford {
    float count, mean, squares;
};

SEGOPS_FN welford welford_join(welford a, welford b) {
    const float count = a.count + b.count;
    const float gap = b.mean - a.mean;
    return {count, a.mean + gap * b.count / count,
            a.squares + b.squares + gap * gap * a.count * b.count / count};
}

struct join_welford {
    static __device__ welford over(int width, welford value) {
        return width == whole_block ? segops_block_reduce(value, welford_join)
                                    : segops_warp_reduce(value, welford_join, width);
    }
};

void an_asymmetric_join_gives_one_pattern(void **) {
    const auto make = [](uint64_t *seed) {
        return welford{1, static_cast<float>(random_below(seed, 9999)) / 77, 0};
    };
    check_scenes<welford, join_welford>(make, [](welford got, const welford *in, size_t count) {
        double sum = 0;
        for (size_t i = 0; i < count; ++i)
            sum += in[i].mean;
        return got.count == static_cast<float>(count) &&
               std::fabs(got.mean - sum / got.count) < 1e-3;
    });
}

/* ---- Scalars --------------------------------------------------------------------------------- */

#define SCALAR_REDUCER(name)                                                                       \
    struct by_##name {                                                                             \
        template <class Scalar>                                                                    \
        static __device__ Scalar over(int width, Scalar value) {                                   \
            return width == whole_block ? segops_block_##name(value)                               \
                                        : segops_warp_##name(value, width);                        \
        }                                                                                          \
    }
SCALAR_REDUCER(sum);
SCALAR_REDUCER(max);
SCALAR_REDUCER(min);

template <class Integer>
void check_integers() {
    const auto make = [](uint64_t *seed) { return static_cast<Integer>(next_random(seed)); };
    check_scenes<Integer, by_sum>(make, [](Integer got, const Integer *in, size_t count) {
        uint64_t sum = 0;
        for (size_t i = 0; i < count; ++i)
            sum += static_cast<uint64_t>(static_cast<int64_t>(+in[i]));
        return got == static_cast<Integer>(sum);
    });
    check_scenes<Integer, by_max>(make, [](Integer got, const Integer *in, size_t count) {
        return got == *std::max_element(in, in + count);
    });
    check_scenes<Integer, by_min>(make, [](Integer got, const Integer *in, size_t count) {
        return got == *std::min_element(in, in + count);
    });
}

void integers(void **) {
    check_integers<int>();
    check_integers<unsigned>();
    check_integers<int64_t>();
    check_integers<unsigned long long>();
    check_integers<int16_t>();
    check_integers<uint8_t>();
}

/* Whole numbers, whose sums are exact until the one rounding; both zeros; and a few NaNs. */
template <class Real, class Reduce, class To, class From, class Join>
void check_real(To to, From from, Join join) {
    const auto make = [&](uint64_t *seed) {
        const int64_t choice = random_below(seed, 600);
        const float value = choice == 0 ? NAN : choice < 300 ? 0 : static_cast<float>(choice % 100);
        return to(random_below(seed, 2) == 0 ? value : -value);
    };
    check_scenes<Real, Reduce>(make, [&](Real got, const Real *in, size_t count) {
        float want = from(in[0]);
        for (size_t i = 1; i < count; ++i)
            want = std::isnan(want + from(in[i])) ? NAN : join(want, from(in[i]));
        return std::isnan(want) ? std::isnan(from(got)) : from(got) == from(to(want));
    });
}

template <class Real, class To, class From>
void check_reals(To to, From from) {
    check_real<Real, by_sum>(to, from, [](float a, float b) { return a + b; });
    check_real<Real, by_max>(to, from, [](float a, float b) { return std::max(a, b); });
    check_real<Real, by_min>(to, from, [](float a, float b) { return std::min(a, b); });
}

template <class Real>
void check_by_casts() {
    check_reals<Real>([](float value) { return static_cast<Real>(value); },
                      [](Real value) { return static_cast<float>(value); });
}

void reals(void **) {
    check_by_casts<float>();
    check_by_casts<double>();
    const auto near_one =
        [](uint64_t *seed) { /* they differ in their low words */
                             return (random_below(seed, 9) == 0 ? -1 : 1) *
                                    (1 + std::ldexp(static_cast<double>(
                                                        random_below(seed, INT64_C(1) << 33)),
                                                    -52));
        };
    check_scenes<double, by_max>(near_one, [](double got, const double *in, size_t count) {
        return got == *std::max_element(in, in + count);
    });
    check_scenes<double, by_min>(near_one, [](double got, const double *in, size_t count) {
        return got == *std::min_element(in, in + count);
    });
    check_reals<segops_f16>(segops_f32_to_f16, segops_f16_to_f32);
    check_reals<segops_bf16>(segops_f32_to_bf16, segops_bf16_to_f32);
#ifdef __CUDACC__
    check_by_casts<__half>();
    check_by_casts<__nv_bfloat16>();
#endif
}

struct sum_of_squares {
    static __device__ float over(int width, float value) {
        return by_sum::over(width, value * value);
    }
};

void a_product_is_not_fused_into_a_sum(void **) {
    const auto make = [](uint64_t *seed) {
        return static_cast<float>(random_below(seed, 9999)) / 77;
    };
    check_scenes<float, sum_of_squares>(make, [](float got, const float *in, size_t count) {
        return std::fabs(std::inner_product(in, in + count, in, 0.0) - got) <= 1e-5 * got;
    });
}

void a_block_of_45_ones(void **) {
    const std::vector<float> ones(size_t{calls} * 45, 1);
    const std::vector<float> of_block = run<float, by_sum>({dim3(45), whole_block, 0}, ones);
    const std::vector<float> of_warps = run<float, by_sum>({dim3(45), 32, 0}, ones);
    for (size_t i = 0; i < ones.size(); ++i)
        assert_true(of_block[i] == 45 && of_warps[i] == (i % 45 < 32 ? 32.0F : 13.0F));
}

} // namespace

int REDUCER_TESTS(void) {
    const CMUnitTest tests[] = {
        cmocka_unit_test(states_of_any_size),
        cmocka_unit_test(an_asymmetric_join_gives_one_pattern),
        cmocka_unit_test(integers),
        cmocka_unit_test(reals),
        cmocka_unit_test(a_product_is_not_fused_into_a_sum),
        cmocka_unit_test(a_block_of_45_ones),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
