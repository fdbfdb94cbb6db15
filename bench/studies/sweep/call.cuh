/* One call of a sweep, with inputs whose results are known in closed form. */
#ifndef SEGOPS_BENCH_SWEEP_CALL_CUH
#define SEGOPS_BENCH_SWEEP_CALL_CUH

#include "../studies.cuh"

enum class verb { sum, count, mul, softmax, cumsum };
enum class layout { ids, offsets, uniform, unsorted, padded };
enum class modifier {
    none,
    mask,
    few_masked,
    subset,
    few_listed,
    live,
    permute,
    gather,
    invariant
};

const char *name_of(verb what);
const char *name_of(layout given);

struct sweep_call {
    verb what;
    layout given;
    modifier with;
    int64_t n, m, longest, width;
    const int32_t *ids, *offsets, *ends; /* sorted, whatever the call is given */
    const uint8_t *in_scope;
    float *x, *y, *out;

    __host__ __device__ bool reduces() const { return what == verb::sum || what == verb::count; }
    __host__ __device__ bool shuffles() const {
        return given == layout::unsorted || with == modifier::permute || with == modifier::gather;
    }
};

/* A permutation of [0, count) that sends neighbours far apart. The factor is a prime above any
 * count. */
inline __device__ int64_t shuffled(int64_t k, int64_t count) { return k * 2654435761 % count; }

/* The order that sends element k to shuffled(k, n), and the ids as they lie after that. */
void shuffle_ids(const int32_t *ids, int64_t n, int32_t *unsorted, int32_t *order);
void fill_inputs(const sweep_call &call);
/* Fills `out` with all ones. */
void dirty_output(const sweep_call &call);
segops_status enqueue(segops_context *ctx, segops_segments seg, const sweep_call &call);
/* Whether `out` holds the results in scope, and all ones elsewhere. */
bool is_right(const sweep_call &call);
/* What the call must move. bench/README.md has the rules. */
int64_t least_bytes(const sweep_call &call);

#endif
