/* One pair on one shape: its arrays on the host, a call on the target, and the check. */
#ifndef SEGOPS_TESTS_TRIAL_H
#define SEGOPS_TESTS_TRIAL_H

#include "numbers.h"
#include "suite.h"

typedef enum layout { ids_32, ids_64, offsets_32, offsets_64, uniform } layout;

static inline bool has_ids(layout how) { return how == ids_32 || how == ids_64; }

typedef struct trial {
    const pair_info *pair;
    const shape *lengths;
    void *arrays[max_arrays]; /* outputs hold the latest run's results */
    size_t bytes[max_arrays];
    int count;
    bool shifted; /* every pointer is one scalar past an aligned address */
    bool has_fill;
    double fill;
} trial;

/* Segments on the target, and the buffer that backs them. */
typedef struct described {
    segops_segments seg;
    buffer index;
} described;

/* From the ids or offsets as they are, valid or not. */
described describe_index(layout how, const int64_t *index, int64_t n, int64_t m, bool shifted);
described describe_shape(layout how, const shape *lengths, bool shifted);

/* With random inputs. */
trial trial_begin(const pair_info *pair, const shape *lengths, uint64_t *seed);
void trial_end(trial *old);

/* Calls the pair with dirty outputs, checks the guard zones, and fetches the outputs. */
segops_status trial_call(trial *t, segops_segments seg);
/* Calls it on the trial's own shape, and compares every output with the reference. */
void trial_check(trial *t, layout how);
/* Checks every layout that can describe the shape. */
void trial_check_layouts(trial *t);

/* A hash of the outputs' bits. */
uint64_t trial_digest(const trial *t);
bool trial_outputs_are_dirt(const trial *t);

#endif
