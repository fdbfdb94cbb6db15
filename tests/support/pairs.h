/* dtypes.def and ops.def as run-time tables, for the tests and the benchmark. */
#ifndef SEGOPS_TESTS_PAIRS_H
#define SEGOPS_TESTS_PAIRS_H

#include "segops.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum scalar_kind {
    kind_f16,
    kind_bf16,
    kind_f32,
    kind_f64,
    kind_i32,
    kind_i64,
    kind_u8,
    kind_e4m3,
    kind_e5m2
} scalar_kind;

typedef struct type_info {
    const char *name;
    scalar_kind scalar;
    size_t scalar_bytes;
    int parts;
} type_info;

typedef enum array_role {
    role_source,
    role_input,
    role_weight,
    role_output,
    role_update,
    role_value,
    role_result,
    role_bounds,
    role_total,
    role_ranks,
    role_extra,
    role_filter
} array_role;

typedef struct array_info {
    array_role role;
    const type_info *type; /* null after a pair's last array */
    const char *name;
} array_info;

typedef enum engine {
    engine_reduction,
    engine_average,
    engine_tally,
    engine_map,
    engine_copy,
    engine_share,
    engine_running,
    engine_elementwise,
    engine_offsets,
    engine_ids,
    engine_prefix,
    engine_select,
    engine_group,
    engine_contraction,
    engine_compact,
    engine_top,
    engine_bottom,
    engine_sort,
    engine_quantile
} engine;

enum { max_arrays = 5 };

typedef struct pair_info {
    const char *name, *op;
    engine engine_kind;
    const type_info *type; /* of a wider pair, its result's */
    segops_type code;
    /* A call that takes n or m in place of segments gets that of `seg`. None gets scratch. */
    segops_status (*call)(segops_context *ctx, segops_segments seg, void *const *arrays);
    array_info arrays[max_arrays + 1];
} pair_info;

/* The pairs that were built. The entry after the last has no name. */
extern const pair_info pairs[];

/* What `call` passes as each option. */
extern int pair_correction, pair_descending;
extern int64_t pair_k;
extern double pair_q;

/* By a name such as "sum_f32"; null if it was not built. */
const pair_info *find_pair(const char *name);

static inline size_t element_bytes(const type_info *type) {
    return type->scalar_bytes * (size_t)type->parts;
}
static inline bool is_reduction(const pair_info *pair) { return pair->engine_kind <= engine_tally; }
static inline bool is_map(const pair_info *pair) {
    return pair->engine_kind == engine_map || pair->engine_kind == engine_copy;
}
static inline bool is_group(const pair_info *pair) { return pair->engine_kind == engine_group; }
static inline bool is_ranking(const pair_info *pair) { return pair->engine_kind >= engine_top; }
static inline bool is_scan(const pair_info *pair) {
    return pair->engine_kind == engine_share || pair->engine_kind == engine_running;
}
static inline bool takes_a_scope(const pair_info *pair) {
    return pair->engine_kind <= engine_running;
}
static inline bool takes_segments(const pair_info *pair) {
    return pair->engine_kind != engine_elementwise && pair->engine_kind < engine_prefix;
}
static inline bool can_accumulate(const pair_info *pair) {
    static const char *const ops[] = {"sum", "prod",         "max",      "min",
                                      "dot", "weighted_sum", "outer_sum"};
    bool found = false;
    for (size_t k = 0; k < sizeof ops / sizeof *ops; ++k)
        found |= strcmp(pair->op, ops[k]) == 0;
    return found;
}
static inline bool has_weights(const pair_info *pair) {
    return pair->arrays[0].role == role_weight;
}
static inline bool is_read(const array_info *array) {
    return array->role < role_output || array->role == role_update || array->role == role_value ||
           array->role == role_filter;
}
static inline bool is_written(const array_info *array) {
    return !is_read(array) || array->role == role_update;
}
static inline bool is_per_element(const array_info *array) {
    return array->role <= role_update || array->role >= role_extra;
}
static inline int64_t array_length(const array_info *array, int64_t n, int64_t m) {
    return is_per_element(array)       ? n
           : array->role == role_total ? 1
                                       : m + (array->role == role_bounds);
}

#ifdef __cplusplus
}
#endif

#endif
