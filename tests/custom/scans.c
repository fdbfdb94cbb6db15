#define SEGOPS_CUSTOM
#include "scans.h"

SEGOPS_FN affine affine_identity(void) {
    const affine same = {1, 0};
    return same;
}
SEGOPS_FN affine affine_join(affine earlier, affine later) {
    const affine both = {earlier.scale * later.scale, earlier.shift * later.scale + later.shift};
    return both;
}

SEGOPS_FN affine fetch_step(const recurrence *a, int64_t at) { return a->x[at]; }
SEGOPS_FN void put_step(const recurrence *a, segops_element element, affine so_far) {
    const int64_t at = element.index * a->width + element.column;
    a->x[at] = so_far;
    a->puts[at].told = element;
    ++a->puts[at].calls;
}
SEGOPS_SCAN(brief_recurrence, recurrence, affine, fetch_step, put_step);

/* It also adds up what its fetches were told. */
typedef struct witness { /* NOLINT(misc-use-internal-linkage): C has no namespaces */
    affine steps;
    int64_t count, segments, locals;
} witness;

SEGOPS_FN witness witness_identity(void) {
    const witness none = {affine_identity(), 0, 0, 0};
    return none;
}
SEGOPS_FN witness witness_join(witness earlier, witness later) {
    const witness both = {affine_join(earlier.steps, later.steps), earlier.count + later.count,
                          earlier.segments + later.segments, earlier.locals + later.locals};
    return both;
}

SEGOPS_FN witness fetch_witness(const recurrence *a, segops_element element) {
    const witness own = {a->x[element.index * a->width + element.column], 1, element.segment,
                         element.local};
    return own;
}
SEGOPS_FN void put_witness(const recurrence *a, segops_element element, witness so_far) {
    /* The locals so far are consecutive, and end at this one from above or below. */
    const int64_t apart = so_far.locals - so_far.count * element.local;
    const bool agrees = so_far.segments == so_far.count * element.segment &&
                        2 * (apart < 0 ? -apart : apart) == so_far.count * (so_far.count - 1);
    put_step(a, element, agrees ? so_far.steps : affine_identity());
}
SEGOPS_SCAN(full_recurrence, recurrence, witness, fetch_witness, put_witness);

segops_status run_recurrence(segops_context *ctx, segops_segments seg, recurrence arrays,
                             bool is_full) {
    return (is_full ? full_recurrence : brief_recurrence)(ctx, seg, arrays);
}
