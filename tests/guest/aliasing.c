/* The implementation in the caller's file, on arrays of types that only stand for segops's. */
#define SEGOPS_ONLY(X) X(sum, i64) X(sum, f16)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

#ifdef __cplusplus
struct __half { /* NOLINT(bugprone-reserved-identifier): CUDA's name */
    unsigned short bits;
};

static bool halves_add_up(segops_context *ctx) {
    __half x[] = {{0x3c00}, {0x4000}}, sum = {0};
    return segops_sum(ctx, segops_uniform(2, 1), x, &sum) == SEGOPS_OK && sum.bits == 0x4200;
}
#endif

int main(void) {
    long long x[] = {1, 2, 3, 4, 5}, offsets[] = {0, 2, 2, 5}, sums[] = {-1, -1, -1};
    segops_context ctx;
    if (segops_init_cpu(&ctx) || segops_sum(&ctx, segops_offsets(offsets, 5, 3), x, sums))
        return 1;
    if (sums[0] != 3 || sums[1] != 0 || sums[2] != 12)
        return 2;
#ifdef __cplusplus
    if (!halves_add_up(&ctx))
        return 3;
#endif
    return 0;
}
