/* What CI compiles with the oldest and the newest toolkit: a pair for each engine of ops.def, with
 * half types, vectors and matrices among them; each form of hook; and each reducer. */
/* clang-format off */
#define SEGOPS_ONLY(X) \
    X(sum, f32) X(argmax, f16) X(mean, vec3d) X(count, i64) X(broadcast, f32) X(add, bf16) \
    X(matvec, vec3f) X(softmax, f32) X(cumsum, f32) X(div, f64) X(ids_to_offsets, i32) \
    X(offsets_to_ids, i64) X(counts_to_offsets, i32) X(select, i32) X(group, i32) \
    X(top_k, f32)
/* clang-format on */
#define SEGOPS_CUSTOM
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace {
struct arrays {
    float *x, *out;
};
} // namespace

SEGOPS_FN float by_index(const arrays *a, int64_t i) { return a->x[i]; }
SEGOPS_FN float by_element(const arrays *a, segops_element e) { return a->x[e.local]; }
SEGOPS_FN void store(const arrays *a, segops_slot s, float total) { a->out[s.place] = total; }
SEGOPS_FN void each(const arrays *a, segops_element e) { a->x[e.index] = a->out[e.segment]; }
SEGOPS_FN bool wanted(const arrays *a, int64_t s) { return a->out[s] > 0; }
SEGOPS_REDUCTION(brief, arrays, segops_by_max_f32, by_index, store);
SEGOPS_REDUCTION(full, arrays, segops_by_sum_f32, by_element, store, wanted);
SEGOPS_MAP(spread, arrays, each, wanted);

namespace {
union cells { /* arguments need not be a struct */
    float *x;
};
} // namespace
SEGOPS_FN float get(const cells *a, int64_t i) { return a->x[i]; }
SEGOPS_FN void put(const cells *a, segops_element e, float so_far) { a->x[e.index] = so_far; }
SEGOPS_SCAN(running, cells, segops_by_sum_f32, get, put);

SEGOPS_FN void routine(const arrays *a, segops_team *t) {
    float sums[2] = {0, 0};
    SEGOPS_FOR(t, i)
        sums[0] += a->x[i];
    segops_team_sum_array(t, sums, 2);
    segops_team_sync(t);
    a->out[t->place] = segops_team_reduce(t, segops_team_max(t, sums[0]), segops_by_min_f32_join);
}
SEGOPS_PROGRAM(program, arrays, routine, wanted);

template <class Scalar>
__device__ static void reduce(void *memory) {
    Scalar *const x = static_cast<Scalar *>(memory) + size_t{6} * threadIdx.x;
    x[0] = segops_warp_sum(x[0]);
    x[1] = segops_warp_max(x[1], 8);
    x[2] = segops_warp_min(x[2]);
    x[3] = segops_block_sum(x[3]);
    x[4] = segops_block_max(x[4]);
    x[5] = segops_block_min(x[5]);
}

__global__ static void reducers(void *memory, segops_by_argmax_f32 *best) {
    reduce<int32_t>(memory);
    reduce<uint64_t>(memory);
    reduce<float>(memory);
    reduce<double>(memory);
    reduce<segops_f16>(memory);
    reduce<segops_bf16>(memory);
    reduce<__half>(memory);
    reduce<__nv_bfloat16>(memory);
    best[0] = segops_warp_reduce(best[0], segops_by_argmax_f32_join);
    best[1] = segops_block_reduce(best[1], segops_by_argmax_f32_join);
}

/* Never run: it keeps the kernels from being dropped. */
int main() {
    segops_context ctx = {};
    const segops_segments seg = segops_uniform(1, 1);
    reducers<<<1, 32>>>(nullptr, nullptr);
    float x = 0, out = 0;
    const arrays a = {&x, &out};
    return brief(&ctx, seg, a) || full(&ctx, seg, a) || spread(&ctx, seg, a) ||
           running(&ctx, seg, {&x}) || program(&ctx, seg, a);
}
