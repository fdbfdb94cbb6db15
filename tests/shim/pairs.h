/* The pairs that the shim and CI compile as kernels: every operation, every type and every size of
 * state. */
/* clang-format off */
#define SAMPLE_FIRST(X) \
    X(sum, f16) X(sum, f32) X(sum, f64) X(sum, i32) X(sum, vec3f) X(sum, vec3d) X(sum, mat33h) \
    X(sum, mat33d) X(component_sum, vec3h) X(dot, f32) X(dot, vec3f) X(inner_products, bf16) \
    X(max_norm, vec3f) X(max, f32) X(min, f32) X(min, i64) X(mean, f16) X(mean, f32) \
    X(rms_norm, vec3d) X(count, i32) X(count, i64) \
    X(argmax, f32) X(argmin, f16) X(argmax, i32) X(l2_norm, f32) X(l2_norm, f32_to_f64) \
    X(sum, i32_to_i64) X(dot, bf16_to_f32) X(min_max, e4m3_to_bf16) \
    X(top_k, f32) X(bottom_k, bf16) X(top_k, i64) X(sort, f32) X(sort, f64) X(sort, i32) \
    X(quantile, f16) X(quantile, f32) X(quantile, f64)
#define SAMPLE_SECOND(X) \
    X(prod, f32) X(prod, i32) X(weighted_sum, f32) X(weighted_sum, f16_to_f32) \
    X(weighted_sum, vec3f_to_vec3d) X(mean, e5m2_to_bf16) \
    X(weighted_mean, f32) X(weighted_mean, vec3h) X(outer_sum, vec3f) \
    X(logsumexp, f32) X(mean_var, f32) X(mean_var, f64) X(softmax, f32) X(softmax, f64) \
    X(log_softmax, bf16) X(cumsum, f32) X(cumsum, i32) X(cumsum_exclusive, i64) \
    X(broadcast, f16) X(broadcast, i32) X(broadcast, mat33f) X(mul, f32) X(mul, vec3h) \
    X(add, f32) X(add, vec3f) X(sub, bf16) X(add_scalar, vec3d) X(add_to_scalar, vec3f) X(matvec, vec3f) \
    X(transform, vec3f) X(axpy, f32) X(axpy, vec3f) X(axpby, f64) X(div, f16) X(div, f64) \
    X(ids_to_offsets, i32) X(ids_to_offsets, i64) X(offsets_to_ids, i32) X(offsets_to_ids, i64) \
    X(counts_to_offsets, i32) X(counts_to_offsets, i64) X(select, i32) X(select, i64) \
    X(element_dot, f32) X(softmax_backward, f64) X(log_softmax_backward, f16) \
    X(group, i32) X(group, i64) X(compact, i32) X(cummax, f16) X(cummin, i32) X(cumprod, f32)
/* clang-format on */

#ifndef SEGOPS_ONLY
#define SEGOPS_ONLY(X) SAMPLE_FIRST(X) SAMPLE_SECOND(X)
#endif
