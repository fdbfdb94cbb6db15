/* Programs for the tests. programs.c is compiled as each target needs. */
#ifndef SEGOPS_TESTS_PROGRAMS_H
#define SEGOPS_TESTS_PROGRAMS_H

#include "segops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a team was told, and what its members found together. All starts as zero. */
typedef struct team_log {
    int64_t place, begin, length, size;
    int64_t members, ranks, elements; /* sums of 1, of the ranks, and of 1 for each element */
    uint64_t indices;                 /* the sum of every i */
    int64_t disagreements;            /* among the members, on any of these */
} team_log;

typedef struct census_arrays {
    team_log *teams;
    int32_t *runs, *visits;  /* of each segment; of each element, unless null */
    uint8_t *mask, *allowed; /* a routine first clears its entries; a condition reads `allowed` */
} census_arrays;
segops_status take_census(segops_context *ctx, segops_segments seg, census_arrays arrays);

/* As many times as their sum modulo 4 says, and then once more, a segment's x become
 * stirred(x of its mirror image, their sum). y is scratch. */
typedef struct stirring {
    uint64_t *x, *y;
} stirring;
static inline SEGOPS_IMPL_SHARED uint64_t stirred(uint64_t mirrored, uint64_t sum) {
    return (mirrored ^ mirrored >> 29) * 0x9e3779b97f4a7c15U + sum;
}
segops_status stir(segops_context *ctx, segops_segments seg, stirring arrays);

/* Every collective, of a segment's x. Entry k of an array has (k + 1) x. */
enum { most_sums = 64, state_sums = 15 };
typedef struct spread {
    double count, means[state_sums];
} spread;
typedef struct three_bytes {
    uint8_t at[3];
} three_bytes;
typedef struct totals {
    spread joined; /* whose join rounds differently with its operands swapped */
    double wide_sums[most_sums], greatest;
    segops_vec3d vector; /* of x, 2 x and 3 x */
    float sums[most_sums], sum, least;
    int32_t disagreements, size;
    segops_bf16 half_greatest;
    /* These three are of values that follow from the ranks. */
    segops_f16 half_sum;
    segops_vec3f narrow_vector;
    three_bytes marks;
    uint8_t unused[5]; /* in place of padding, since totals are compared as bytes */
} totals;

typedef struct totals_arrays {
    const float *x;
    totals *out;
    int count; /* of `sums` and `wide_sums` */
} totals_arrays;
segops_status find_totals(segops_context *ctx, segops_segments seg, totals_arrays arrays);

#ifdef __cplusplus
}
#endif

#endif
