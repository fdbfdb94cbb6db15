/* User-defined operations for the tests. operations.c is compiled as each target needs. */
#ifndef SEGOPS_TESTS_OPERATIONS_H
#define SEGOPS_TESTS_OPERATIONS_H

#include "segops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the hooks leave behind. All starts as zero. */
typedef struct element_log {
    segops_element told; /* a brief fetch sets the index alone */
    int64_t calls;
} element_log;

typedef struct segment_log {
    segops_slot told;
    uint64_t total;
    int64_t calls;
    int64_t fetched; /* of its elements, when the store ran */
} segment_log;

typedef struct spy {
    const int64_t *offsets;
    int64_t width; /* of both logs */
    element_log *elements;
    segment_log *segments;
    uint8_t *mask;    /* a store clears its entry, unless this is null */
    uint8_t *allowed; /* what the condition reads; a store clears its entry too */
} spy;

static inline SEGOPS_IMPL_SHARED uint64_t term_of(int64_t i) {
    return ((uint64_t)i + 1) * 0x9e3779b97f4a7c15U;
}

typedef struct spying_operation {
    const char *name;
    segops_status (*call)(segops_context *ctx, segops_segments seg, spy args);
    bool reduces, is_full, has_condition;
} spying_operation;
extern const spying_operation spying_operations[6];

/* Adds the sum of each segment's term_of to out[segment]. */
typedef struct term_sums {
    uint64_t *out;
} term_sums;

segops_status add_terms(segops_context *ctx, segops_segments seg, term_sums sums);

/* Adds up states of `bytes` bytes, byte by byte. */
typedef struct byte_arrays {
    const uint8_t *x;
    uint8_t *out;
} byte_arrays;

typedef struct sized_operation {
    size_t bytes;
    segops_status (*call)(segops_context *ctx, segops_segments seg, byte_arrays args);
} sized_operation;
extern const sized_operation sized_operations[6];

/* As a TNL program would write them: a sum, and a maximum with its local position. Each has a form
 * whose condition takes the even segments. */
typedef struct tnl_result {
    float value;
    int64_t local, place;
} tnl_result;

typedef struct tnl_arrays {
    const float *x;
    tnl_result *out;
} tnl_arrays;

/* A fetch whose product a compiler may fuse with the join. */
segops_status sum_squares(segops_context *ctx, segops_segments seg, tnl_arrays arrays);

segops_status tnl_reduce(segops_context *ctx, segops_segments seg, bool with_argument, bool with_if,
                         tnl_arrays arrays);

#ifdef __cplusplus
}
#endif

#endif
