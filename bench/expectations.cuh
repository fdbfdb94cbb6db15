/* The CPU back end's outputs for a list of cases, computed on many threads ahead of their use. */
#ifndef SEGOPS_BENCH_EXPECTATIONS_CUH
#define SEGOPS_BENCH_EXPECTATIONS_CUH

#include "workload.cuh"

#include <future>
#include <map>

/* Calls `each` with every number below `count`, on several threads. They leave two cores free, so
 * that the thread that feeds the GPU does not wait for one. */
void in_parallel(size_t count, const std::function<void(size_t)> &each);

struct bench_case {
    const pair_info *pair;
    const shape *lengths;
};

/* Cases go in batches that fit one of two pinned buffers. While the caller reads one, threads fill
 * the other. The inputs are kept for all cases, since each is the start of one sequence. */
class cpu_expectations {
  public:
    explicit cpu_expectations(const std::vector<bench_case> &cases);

    /* The arrays of the next case, which last until the next call. */
    void *const *next();

  private:
    typedef std::unique_ptr<char, void (*)(void *)> host_memory;

    struct job : bench_case {
        size_t batch;
        size_t starts[max_arrays]; /* of outputs, in the batch's buffer */
        void *arrays[max_arrays];
    };

    size_t plan_batches();
    void make_inputs();
    void compute(size_t batch) const;

    std::vector<job> jobs;
    std::map<sequence, std::unique_ptr<char[]>> inputs;
    std::vector<host_memory> buffers;
    size_t taken = 0;
    std::future<void> ahead; /* last, so that it ends before its memory does */
};

#endif
