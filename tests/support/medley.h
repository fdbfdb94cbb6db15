/* A fixed set of calls that takes every engine through the workspace, and the bits that each must
 * give. The values are not whole numbers, so a sum's bits depend on the order of its joins. */
#ifndef SEGOPS_TESTS_MEDLEY_H
#define SEGOPS_TESTS_MEDLEY_H

#include "suite.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The first `medley_core` calls are the fewest that cover both launches of reductions and scans. */
enum { medley_core = 6, medley_calls = 15, medley_shapes = 3 };

/* Its arrays are on the target, and no call writes them, so any number of contexts can share it. */
typedef struct medley {
    buffer x, mask, want;
    struct {
        int64_t n, m, listed;
        buffer ids, offsets, list;
    } shapes[medley_shapes];
    size_t starts[medley_calls + 1]; /* of each call's bytes in `want` */
    bool differs_from_cpu;           /* in some last bit */
} medley;

/* Calls over at most n elements. They run once on the suite's context, which gives `want`, and that
 * is checked against the CPU back end. */
medley medley_begin(int64_t n);
void medley_end(medley *old);

/* One context's outputs, and a count of how often they were wrong. */
typedef struct medley_player {
    segops_context *ctx;
    buffer outputs, differences;
} medley_player;

medley_player player_begin(const medley *calls, segops_context *ctx);
void player_end(medley_player *old);

/* Enqueues the dirtying of the outputs of calls [first, end), those calls, and the comparison. It
 * asserts nothing, so any thread may call it. */
segops_status medley_play(const medley *calls, const medley_player *player, int first, int end);
/* Waits, and gives the count so far. */
uint64_t player_differences(const medley_player *player);

#ifdef __cplusplus
}
#endif

#endif
