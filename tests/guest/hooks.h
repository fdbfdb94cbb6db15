/* The same user-defined operations for several files of one program. */
#ifndef SEGOPS_TESTS_GUEST_HOOKS_H
#define SEGOPS_TESTS_GUEST_HOOKS_H

#define SEGOPS_CUSTOM
#include "segops.h"

typedef struct arrays {
    float *x, *out;
} arrays;

SEGOPS_FN float square(const arrays *a, int64_t i) { return a->x[i] * a->x[i]; }
SEGOPS_FN void put(const arrays *a, segops_slot s, float sum) { a->out[s.segment] = sum; }
SEGOPS_REDUCTION(sum_squares, arrays, segops_by_sum_f32, square, put);

/* FACTOR differs between files, so each must get its own kernels. */
SEGOPS_FN void scale(const arrays *a, segops_element e) { a->x[e.index] *= FACTOR; }
SEGOPS_MAP(scale_all, arrays, scale);

/* In other.c. */
segops_status triple(segops_context *ctx, segops_segments seg, float *x);

#endif
