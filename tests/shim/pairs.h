/* The pairs that run under the shim: every operation, every type and every size of state. */
/* clang-format off */
#define SEGOPS_ONLY(X) \
    X(sum, f16) X(sum, f32) X(sum, f64) X(sum, i32) X(sum, vec3f) X(sum, vec3d) X(sum, mat33h) \
    X(sum, mat33d) X(component_sum, vec3h) X(dot, vec3f) X(inner_products, bf16) \
    X(max_norm, vec3f) X(max, f32) X(min, f32) X(min, i64) X(mean, f16) X(mean, f32) \
    X(rms_norm, vec3d) X(count, i32)
/* clang-format on */
