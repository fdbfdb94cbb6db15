/* A call with rows and any other modifiers, checked a column at a time against a plain one. */
#ifndef SEGOPS_TESTS_WIDE_H
#define SEGOPS_TESTS_WIDE_H

#include "trial.h"

enum { gathers = 1, permutes = 2, reverses = 4, pads = 8 };

typedef struct wide_call {
    int64_t width;
    unsigned indirect;
    layout how;    /* if it pads, offsets of the width that the lengths get */
    unsigned kind; /* of its scope */
} wide_call;

/* Checks each column of a call that was made. Element i of the shape lies at order[i], and reads
 * its source at rows[i]; either may be null, for i itself. */
void compare_columns(const trial *wide, const shape *lengths, wide_call call, int64_t heads,
                     const int64_t *order, const int64_t *rows);

/* Makes the call twice, the second time at another alignment. It frees the shape. */
void check_wide(const pair_info *pair, shape lengths, wide_call call, uint64_t *seed);

#endif
