/* What people use instead of segops. */
#ifndef SEGOPS_BENCH_BASELINES_CUH
#define SEGOPS_BENCH_BASELINES_CUH

#include "workload.cuh"

#include <vector>

struct baseline {
    std::string name;
    std::string layout;                          /* empty for all */
    std::vector<std::function<void()>> settings; /* the fastest one counts */
    bool is_checked = true;                      /* or else it is only a yardstick */
};

/* Asks a CUB call how much scratch it needs, and binds that much to it. */
template <class Call>
std::function<void()> with_scratch(const Call &call) {
    size_t bytes = 0;
    check(call(nullptr, bytes));
    const device_array scratch = allocate_device(bytes);
    return [=]() mutable { check(call(scratch.get(), bytes)); };
}

/* None for a pair that has no baseline. Scratch memory is allocated here, outside the timing. */
std::vector<baseline> sum_baselines(const workload &work, cudaStream_t stream);
std::vector<baseline> map_baselines(const workload &work, cudaStream_t stream);
std::vector<baseline> scan_baselines(const workload &work, cudaStream_t stream);

bool has_map_baseline(const pair_info *pair);

#endif
