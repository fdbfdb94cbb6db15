/* A shape and a pair's arrays on the device. */
#ifndef SEGOPS_BENCH_WORKLOAD_CUH
#define SEGOPS_BENCH_WORKLOAD_CUH

#include "../tests/support/pairs.h"
#include "../tests/support/shapes.h"
#include "device.cuh"

#include <tuple>
#include <vector>

constexpr int64_t large_n = int64_t{1} << 26;
constexpr const char *large_shapes[] = {"L1",     "L3",  "L10",  "L100",  "L1000",
                                        "L10000", "one", "zipf", "giant", "gaps"};
/* What a shape from this file is called in the results. */
std::string name_of_file(const std::string &path);

struct device_shape {
    std::string name;
    const shape *host;
    int64_t n, m, longest;
    bool has_empty;
    device_array ids, offsets; /* int32_t */
};
device_shape upload_shape(const std::string &name, const shape &lengths);

struct named_layout {
    const char *name;
    segops_segments seg;
    int64_t entries;
};
/* With ids, and with offsets. */
std::vector<named_layout> layouts_of(const device_shape &lengths);

inline __host__ __device__ uint32_t hash_of(uint32_t number) {
    number *= 0x9e3779b1U;
    number = (number ^ (number >> 15)) * 0x85ebca77U;
    return number ^ (number >> 13);
}

/* The scalars of an input: whole numbers from -4 to 4, or only their signs. */
struct sequence {
    scalar_kind kind;
    uint32_t seed;
    bool only_signs;

    bool operator<(const sequence &other) const {
        return std::tie(kind, seed, only_signs) <
               std::tie(other.kind, other.seed, other.only_signs);
    }

    __host__ __device__ void write(void *array, int64_t i) const {
        const int number =
            static_cast<int>(hash_of(static_cast<uint32_t>(i) + (seed << 29)) % 9) - 4;
        const int value = !only_signs ? number : number < 0 ? -1 : 1;
        switch (kind) {
        case kind_f16:
            static_cast<segops_f16 *>(array)[i] = segops_f32_to_f16(static_cast<float>(value));
            break;
        case kind_bf16:
            static_cast<segops_bf16 *>(array)[i] = segops_f32_to_bf16(static_cast<float>(value));
            break;
        case kind_e4m3: /* rebiased from an f16, which holds these exactly */
        case kind_e5m2: {
            const unsigned half = segops_f32_to_f16(static_cast<float>(value)).bits;
            const unsigned e4m3 =
                value != 0 ? (half >> 8 & 0x80) | (((half & 0x7fff) >> 7) - 64) : 0;
            static_cast<uint8_t *>(array)[i] =
                static_cast<uint8_t>(kind == kind_e4m3 ? e4m3 : half >> 8);
            break;
        }
        case kind_f32:
            static_cast<float *>(array)[i] = static_cast<float>(value);
            break;
        case kind_f64:
            static_cast<double *>(array)[i] = value;
            break;
        case kind_i32:
            static_cast<int32_t *>(array)[i] = value;
            break;
        default:
            static_cast<int64_t *>(array)[i] = value;
            break;
        }
    }
};

/* A long product of more than signs would be 0 in one order, and 0 times infinity in another. */
inline sequence sequence_of(const pair_info *pair, int array) {
    return {pair->arrays[array].type->scalar, static_cast<uint32_t>(array),
            strcmp(pair->op, "prod") == 0};
}

inline size_t array_bytes(const pair_info *pair, int array, int64_t n, int64_t m) {
    return static_cast<size_t>(array_length(&pair->arrays[array], n, m)) *
           element_bytes(pair->arrays[array].type);
}

/* From -4 to 4. */
device_array whole_numbers(scalar_kind kind, int64_t count, uint32_t seed);

/* The segment that holds element i. */
inline __device__ int32_t bisect(const int32_t *offsets, int32_t m, int32_t i) {
    int32_t low = 0;
    for (int32_t high = m; high - low > 1;) {
        const int32_t middle = (low + high) >> 1;
        (offsets[middle] <= i ? low : high) = middle;
    }
    return low;
}

struct workload {
    const pair_info *pair;
    const device_shape *lengths;
    int count;
    device_array arrays[max_arrays], expected[max_arrays];
    void *pointers[max_arrays];
    size_t bytes[max_arrays];
};

/* Inputs are small whole numbers, so that sums come out the same in any order. */
workload make_workload(const pair_info *pair, const device_shape &lengths);
/* Takes the expected outputs from the pair's arrays, on the host or the device. */
void expect_arrays(workload &work, void *const *arrays);

/* Or from another method, which is much quicker for an output as large as the input. */
void expect_from(workload &work, const std::function<void()> &enqueue);

/* Runs `enqueue` on dirty outputs, and says whether they then are as expected. */
bool gives_expected(const workload &work, const std::function<void()> &enqueue);

#endif
