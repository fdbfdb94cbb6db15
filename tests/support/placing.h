/* A shape as segments on the target: in any layout, and perhaps through an order or reversed. */
#ifndef SEGOPS_TESTS_PLACING_H
#define SEGOPS_TESTS_PLACING_H

#include "trial.h"

typedef struct placing_choice {
    layout how; /* if it pads, offsets of the width that the lengths get */
    bool pads, permutes;
    bool rises; /* the order, within each segment, so that it leaves ties where they were */
    bool reverses;
} placing_choice;

typedef struct placing {
    segops_segments seg;
    int64_t n;         /* of the arrays */
    int64_t *index_of; /* each of the shape's elements, in the arrays */
    bool *is_element;  /* for each of the n: whether it is one of those */
    buffer index, order;
} placing;

/* To pad a shape, it first drops the shape's own padding. */
placing place_shape(shape *lengths, placing_choice choice, uint64_t *seed);
/* A choice among the ordered layouts, for a shape that is not uniform. */
placing_choice random_placing(const shape *lengths, uint64_t *seed);
void placing_free(placing *old);

#endif
