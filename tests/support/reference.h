/* What each operation should give: plain loops in long double, sharing nothing with the library. */
#ifndef SEGOPS_TESTS_REFERENCE_H
#define SEGOPS_TESTS_REFERENCE_H

#include "numbers.h"

/* The components of an operation's outputs, in the order of its arguments. */
typedef struct expectation {
    number value[9];
    number scale[9]; /* see is_close */
} expectation;

/* For the segment of elements [begin, end) of the host arrays. */
typedef expectation reduction_reference(const pair_info *pair, void *const *arrays, int64_t begin,
                                        int64_t end);

/* For element i, of segment s. */
typedef expectation map_reference(const pair_info *pair, void *const *arrays, int64_t i, int64_t s);

/* Sets each[i - begin] for every element i of a segment. */
typedef struct scanned {
    number value, scale;
} scanned;
typedef void scan_reference(const pair_info *pair, void *const *arrays, int64_t begin, int64_t end,
                            scanned *each);

/* Null if the operation has none. */
reduction_reference *find_reduction_reference(const char *op);
map_reference *find_map_reference(const char *op);
scan_reference *find_scan_reference(const char *op);

/* What segops_accumulate makes of segment s's total and the results that were `held`. */
expectation accumulated(expectation total, const pair_info *pair, const void *held, int64_t s);

#endif
