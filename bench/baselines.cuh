/* What people use instead of segops. */
#ifndef SEGOPS_BENCH_BASELINES_CUH
#define SEGOPS_BENCH_BASELINES_CUH

#include "workload.cuh"

#include <vector>

struct baseline {
    std::string name;
    std::string layout;
    std::vector<std::function<void()>> settings; /* the fastest one counts */
};

/* None for a pair that has no baseline. Scratch memory is allocated here, outside the timing. */
std::vector<baseline> sum_baselines(const workload &work, cudaStream_t stream);
std::vector<baseline> map_baselines(const workload &work, cudaStream_t stream);
std::vector<baseline> scan_baselines(const workload &work, cudaStream_t stream);

bool has_map_baseline(const pair_info *pair);

#endif
