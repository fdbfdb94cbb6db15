/* The calls that versus_torch.py makes, with arguments that ctypes can pass. */
/* clang-format off */
#define TWO_TYPES(X, op) X(op, bf16) X(op, f32)
#define REAL_TYPES(X, op) X(op, f16) X(op, bf16) X(op, f32) X(op, f64)
#define SEGOPS_ONLY(X) \
    TWO_TYPES(X, sum) TWO_TYPES(X, mean) TWO_TYPES(X, max) TWO_TYPES(X, min) \
    TWO_TYPES(X, l2_norm) TWO_TYPES(X, softmax) REAL_TYPES(X, broadcast) REAL_TYPES(X, mul) \
    REAL_TYPES(X, axpby) X(weighted_sum, f32) TWO_TYPES(X, element_dot) X(group, i32) \
    X(min_max, bf16) X(min_max, e4m3_to_bf16) X(top_k, f32)
/* clang-format on */
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

#include "read_kernel.cuh"

segops_context bridge_context; /* NOLINT(misc-use-internal-linkage): indexer_bridge.cu uses it */

static segops_segments describe(int64_t by_ids, const int32_t *index, int64_t n, int64_t m) {
    return by_ids != 0 ? segops_sorted_ids(index, n, m) : segops_offsets(index, n, m);
}

/* Calls use(a null pointer to the scalar of this segops_type). */
template <class Use>
static segops_status with_real(int64_t type, Use use) {
    return type == SEGOPS_TYPE_F16    ? use(static_cast<segops_f16 *>(nullptr))
           : type == SEGOPS_TYPE_BF16 ? use(static_cast<segops_bf16 *>(nullptr))
           : type == SEGOPS_TYPE_F32  ? use(static_cast<float *>(nullptr))
                                      : use(static_cast<double *>(nullptr));
}

extern "C" {

segops_status bridge_init(cudaStream_t stream) { return segops_init_cuda(&bridge_context, stream); }

/* Reads zeros. With no bytes, it is one block's launch. */
segops_status bridge_read(uint4 *from, int64_t bytes) {
    constexpr int depth = 4;
    const int64_t blocks = bytes > 0 ? bytes / 16 / 256 / depth : 1;
    (bytes > 0
         ? read_kernel<depth>
         : read_kernel<
               0>)<<<static_cast<unsigned>(blocks), 256, 0, segops_get_stream(&bridge_context)>>>(
        from, &from->x);
    return cudaGetLastError() == cudaSuccess ? SEGOPS_OK : SEGOPS_ERROR_CUDA;
}

segops_status bridge_axis(int64_t op, int64_t type, int64_t n, int64_t d0, int64_t d1, int64_t dim,
                          const void *x, void *out) {
    return segops_reduce(&bridge_context, segops_axis(n, d0, d1, static_cast<int>(dim)),
                         static_cast<segops_op>(op), static_cast<segops_type>(type), x, out);
}

segops_status bridge_rows(int64_t by_ids, const int32_t *index, int64_t n, int64_t m,
                          int64_t longest, int64_t width, const float *x, float *out) {
    const segops_segments seg =
        index != nullptr ? describe(by_ids, index, n, m) : segops_uniform(longest, m);
    return segops_sum_f32(&bridge_context, segops_longest(segops_rows(seg, width), longest), x,
                          out);
}

/* `inputs` of 0, 1 and 2 stand for broadcast, mul and axpby. The list and the mask may be null. */
segops_status bridge_map(int64_t inputs, int64_t type, int64_t by_ids, const int32_t *index,
                         int64_t n, int64_t m, int64_t width, const int32_t *list,
                         const uint8_t *mask, void *x, void *a, void *y, void *b, void *out) {
    segops_segments seg = segops_rows(describe(by_ids, index, n, m), width);
    seg = list != nullptr   ? segops_subset(seg, list, m)
          : mask != nullptr ? segops_where(seg, mask)
                            : seg;
    return with_real(type, [&](auto *null) {
        const auto as = [](void *array) { return static_cast<decltype(null)>(array); };
        return inputs == 0 ? segops_broadcast(&bridge_context, seg, as(a), as(out))
               : inputs == 1
                   ? segops_mul(&bridge_context, seg, as(x), as(a), as(out))
                   : segops_axpby(&bridge_context, seg, as(a), as(x), as(b), as(y), as(out));
    });
}

segops_status bridge_axis_softmax(int64_t type, int64_t n, int64_t d0, int64_t d1, int64_t dim,
                                  void *x, void *out) {
    const segops_segments seg = segops_axis(n, d0, d1, static_cast<int>(dim));
    return type == SEGOPS_TYPE_F32
               ? segops_softmax(&bridge_context, seg, static_cast<float *>(x),
                                static_cast<float *>(out))
               : segops_softmax(&bridge_context, seg, static_cast<segops_bf16 *>(x),
                                static_cast<segops_bf16 *>(out));
}

segops_status bridge_softmax(int64_t by_ids, const int32_t *index, int64_t n, int64_t m,
                             const float *x, float *out) {
    return segops_softmax_f32(&bridge_context, describe(by_ids, index, n, m), x, out);
}

segops_status bridge_group(const int32_t *ids, int64_t n, int64_t m, int32_t *offsets,
                           int32_t *order, void *scratch, size_t bytes) {
    return segops_group_i32(&bridge_context, segops_unsorted_ids(ids, n, m), offsets, order,
                            scratch, bytes);
}

segops_status bridge_spmm(const int32_t *offsets, int64_t n, int64_t m, int64_t width,
                          int64_t heads, const int32_t *columns, const float *w, const float *x,
                          float *out) {
    const segops_segments seg =
        segops_gather(segops_rows(segops_offsets(offsets, n, m), width), columns);
    return segops_weighted_sum_f32(&bridge_context, heads > 1 ? segops_heads(seg, heads) : seg, w,
                                   x, out);
}

segops_status bridge_element_dot(int64_t type, int64_t by_ids, const int32_t *index, int64_t n,
                                 int64_t m, int64_t width, int64_t heads, const int32_t *columns,
                                 void *x, void *y, void *out) {
    const segops_segments seg = segops_gather(
        segops_heads(segops_rows(describe(by_ids, index, n, m), width), heads), columns);
    const auto as = [&](auto *null) {
        typedef decltype(null) array;
        return segops_element_dot(&bridge_context, seg, static_cast<array>(x),
                                  static_cast<array>(y), static_cast<array>(out));
    };
    return type == SEGOPS_TYPE_F32 ? as(static_cast<float *>(nullptr))
                                   : as(static_cast<segops_bf16 *>(nullptr));
}

segops_status bridge_scatter(const int32_t *ids, int64_t n, int64_t m, int64_t width, void *scratch,
                             size_t bytes, const float *x, float *out) {
    const segops_segments seg = segops_rows(segops_unsorted_ids(ids, n, m), width);
    return segops_sum_f32(&bridge_context, segops_scratch(seg, scratch, bytes), x, out);
}

} // extern "C"
