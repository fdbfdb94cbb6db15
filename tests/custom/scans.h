/* User-defined scans for the tests. scans.c is compiled as each target needs. */
#ifndef SEGOPS_TESTS_SCANS_H
#define SEGOPS_TESTS_SCANS_H

#include "operations.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The function h -> scale h + shift, modulo 2^32. Composing these does not commute. */
typedef struct affine {
    uint32_t scale, shift;
} affine;

/* Each of x becomes the composition of its segment's up to there. */
typedef struct recurrence {
    affine *x;
    element_log *puts;
    int64_t width; /* of both */
} recurrence;

/* With a brief fetch; and with a full one, whose state is too large for the tiles. */
segops_status run_recurrence(segops_context *ctx, segops_segments seg, recurrence arrays,
                             bool is_full);

#ifdef __cplusplus
}
#endif

#endif
