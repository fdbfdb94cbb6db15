/* One pair on one shape: its arrays on the host, a call on the target, and the check. */
#ifndef SEGOPS_TESTS_TRIAL_H
#define SEGOPS_TESTS_TRIAL_H

#include "numbers.h"
#include "scopes.h"

typedef enum layout {
    ids_32,
    ids_64,
    offsets_32,
    offsets_64,
    uniform,
    unsorted_32,
    unsorted_64
} layout;

static inline bool has_ids(layout how) { return how <= ids_64 || how >= unsorted_32; }

typedef struct trial {
    const pair_info *pair;
    const shape *lengths;
    void *before[max_arrays]; /* what a call is given; dirt, for an array that it only writes */
    void *after[max_arrays];  /* what the latest call left in the arrays that it writes */
    size_t bytes[max_arrays];
    int count;
    int shifts[max_arrays + 1]; /* scalars past an aligned address; the last is the index's */
    int in_place;               /* 1 + the input that is also the output, or 0 */
    const scope *within;        /* null for all segments */
    int64_t cap;     /* on blocks, or 0. Any sends even a small reduction to the chunks. */
    int64_t longest; /* for segops_longest, or 0 */
    bool accumulates, has_fill;
    double fill;
} trial;

/* Segments on the target, and the buffer that backs them. */
typedef struct described {
    segops_segments seg;
    buffer index;
} described;

/* From the ids or offsets as they are, valid or not. */
described describe_index(layout how, const int64_t *index, int64_t n, int64_t m, int shift);
described describe_shape(layout how, const shape *lengths, int shift);
/* What describe_shape uses, for the caller to free. Unsorted ids are shuffled. */
int64_t *ids_of_shape(layout how, const shape *lengths);

/* Adds dirty, unaligned scratch of just the size that the pair needs. */
buffer lend_scratch(segops_segments *seg, const pair_info *pair);

/* With random inputs. */
trial trial_begin(const pair_info *pair, const shape *lengths, uint64_t *seed);
/* Gives the results random values, and the calls segops_accumulate. */
void trial_accumulate(trial *t, uint64_t *seed);
/* Puts NaN or an infinity in the first input: all through the padding and some segments, and once
 * in others. */
void trial_add_specials(const trial *t, uint64_t *seed);
void trial_end(trial *old);

/* Calls the pair with dirty outputs, checks the guard zones, and fetches the outputs. */
segops_status trial_call(trial *t, segops_segments seg);
/* Calls it on the trial's own shape, and compares every output with the reference. */
void trial_check(trial *t, layout how);
/* The same. If the call was small enough for a short cut, it also checks the route of a larger one.
 */
void trial_check_routes(trial *t, layout how);
/* The comparison alone. */
void trial_compare(const trial *t, layout how);
/* Checks every layout that can describe the shape, and that the pair takes. */
void trial_check_layouts(trial *t);
/* Checks that the bits are the same with every pointer shifted, alike and then unalike. */
void trial_check_alignments(trial *t, layout how);

/* A hash of the outputs' bits. */
uint64_t trial_digest(const trial *t);
bool trial_wrote_nothing(const trial *t);

#endif
