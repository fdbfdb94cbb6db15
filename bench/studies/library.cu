/* The pairs that the studies compare with. */
/* clang-format off */
#define SEGOPS_ONLY(X) \
    X(sum, f32) X(mul, f32) X(softmax, f32) X(cumsum, f32) X(count, i32) \
    X(sum, vec3f) X(max, f32) X(min, f32) X(cummax, f32) X(cummin, f32) X(cumprod, f32) \
    X(sort, f32) X(top_k, f32) X(quantile, f32) \
    X(inner_products, vec3f) X(max_norm, vec3f) X(axpby, vec3f) X(axpy, vec3f) X(dot, vec3f) \
    X(inner_products, vec3d) X(max_norm, vec3d) X(axpby, vec3d) X(axpy, vec3d) X(dot, vec3d)
/* clang-format on */
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
