/* Includes segops before anything else, and has a map of the same name as main.c's. */
#define FACTOR 3
#include "hooks.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

segops_status triple(segops_context *ctx, segops_segments seg, float *x) {
    arrays a;
    a.x = a.out = x;
    (void)sum_squares;
    return scale_all(ctx, seg, a);
}
