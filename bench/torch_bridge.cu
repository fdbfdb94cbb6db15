/* The calls that versus_torch.py makes, with arguments that ctypes can pass. */
#define REAL_PAIRS(X, op) X(op, bf16) X(op, f32)
#define SEGOPS_ONLY(X)                                                                             \
    REAL_PAIRS(X, sum)                                                                             \
    REAL_PAIRS(X, mean)                                                                            \
    REAL_PAIRS(X, max)                                                                             \
    REAL_PAIRS(X, min) REAL_PAIRS(X, l2_norm) X(weighted_sum, f32) X(softmax, f32) X(group, i32)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

#include "read_kernel.cuh"

static segops_context ctx;

static segops_segments describe(int64_t by_ids, const int32_t *index, int64_t n, int64_t m) {
    return by_ids != 0 ? segops_sorted_ids(index, n, m) : segops_offsets(index, n, m);
}

extern "C" {

segops_status bridge_init(cudaStream_t stream) { return segops_init_cuda(&ctx, stream); }

/* Reads zeros. With no bytes, it is one block's launch. */
segops_status bridge_read(uint4 *from, int64_t bytes) {
    constexpr int depth = 4;
    const int64_t blocks = bytes > 0 ? bytes / 16 / 256 / depth : 1;
    (bytes > 0
         ? read_kernel<depth>
         : read_kernel<0>)<<<static_cast<unsigned>(blocks), 256, 0, segops_get_stream(&ctx)>>>(
        from, &from->x);
    return cudaGetLastError() == cudaSuccess ? SEGOPS_OK : SEGOPS_ERROR_CUDA;
}

segops_status bridge_axis(int64_t op, int64_t type, int64_t n, int64_t d0, int64_t d1, int64_t dim,
                          const void *x, void *out) {
    return segops_reduce(&ctx, segops_axis(n, d0, d1, static_cast<int>(dim)),
                         static_cast<segops_op>(op), static_cast<segops_type>(type), x, out);
}

segops_status bridge_rows(int64_t by_ids, const int32_t *index, int64_t n, int64_t m, int64_t width,
                          const float *x, float *out) {
    return segops_sum_f32(&ctx, segops_rows(describe(by_ids, index, n, m), width), x, out);
}

segops_status bridge_softmax(int64_t by_ids, const int32_t *index, int64_t n, int64_t m,
                             const float *x, float *out) {
    return segops_softmax_f32(&ctx, describe(by_ids, index, n, m), x, out);
}

segops_status bridge_group(const int32_t *ids, int64_t n, int64_t m, int32_t *offsets,
                           int32_t *order, void *scratch, size_t bytes) {
    return segops_group_i32(&ctx, segops_unsorted_ids(ids, n, m), offsets, order, scratch, bytes);
}

segops_status bridge_spmm(const int32_t *offsets, int64_t n, int64_t m, int64_t width,
                          const int32_t *columns, const float *w, const float *x, float *out) {
    return segops_weighted_sum_f32(
        &ctx, segops_gather(segops_rows(segops_offsets(offsets, n, m), width), columns), w, x, out);
}

} // extern "C"
