/* A shape and a pair's arrays on the device. */
#ifndef SEGOPS_BENCH_WORKLOAD_CUH
#define SEGOPS_BENCH_WORKLOAD_CUH

#include "../tests/support/pairs.h"
#include "../tests/support/shapes.h"
#include "device.cuh"

#include <vector>

constexpr int64_t large_n = int64_t{1} << 26;
constexpr const char *large_shapes[] = {"L1",     "L3",  "L10",  "L100",  "L1000",
                                        "L10000", "one", "zipf", "giant", "gaps"};
/* What a shape from this file is called in the results. */
std::string name_of_file(const std::string &path);

struct device_shape {
    std::string name;
    const shape *host;
    int64_t n, m;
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

inline __device__ uint32_t hash_of(uint32_t number) {
    number *= 0x9e3779b1U;
    number = (number ^ (number >> 15)) * 0x85ebca77U;
    return number ^ (number >> 13);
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
/* Takes the expected outputs from the CPU back end. */
void expect_from_cpu(workload &work);

/* Or from another method, which is much quicker for an output as large as the input. */
void expect_from(workload &work, const std::function<void()> &enqueue);

/* Runs `enqueue` on dirty outputs, and says whether they then are as expected. */
bool gives_expected(const workload &work, const std::function<void()> &enqueue);

#endif
