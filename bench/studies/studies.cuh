/* Comparisons that are not a row of ops.def on a shape. docs/performance.md has the method. */
#ifndef SEGOPS_BENCH_STUDIES_CUH
#define SEGOPS_BENCH_STUDIES_CUH

#include "../report.cuh"
#include "../workload.cuh"

#include <regex>

struct study_run : bench_run {
    std::vector<std::string> files; /* real lengths to add to the large shapes */
    std::regex only;

    bool wants(const std::string &name) const { return std::regex_search(name, only); }
    void record(const cell &result);
    /* Calls `study` with a shape of shape_named on the device. */
    static void with_shape(const std::string &name, int64_t n,
                           const std::function<void(const device_shape &)> &study);
    void for_large_shapes(const std::function<void(const device_shape &)> &study) const;

    /* Times `enqueue`, once it has turned a dirty `out` into `want`. Both hold `words` of 32 bits.
     */
    double checked_time(const std::string &method, const std::function<void()> &enqueue, void *out,
                        const void *want, int64_t words) const;
};

template <class Value>
Value *as(const device_array &array) {
    return static_cast<Value *>(array.get());
}

void study_heavy(study_run &run);
void study_hooks(study_run &run);
void study_host(study_run &run);
void study_order(study_run &run);
void study_spmv(study_run &run);
void study_scopes(study_run &run);
void study_fire(study_run &run);
void study_small(study_run &run);
void study_steps(study_run &run);
void study_sweep(study_run &run);
void study_tenfold(study_run &run);
void study_unsorted(study_run &run);
void study_whole(study_run &run);
void study_warps(study_run &run);

#endif
