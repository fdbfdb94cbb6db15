/* The program `stir` on one shape, with the right answer from plain loops. */
#ifndef SEGOPS_TESTS_STIRRING_H
#define SEGOPS_TESTS_STIRRING_H

#include "../custom/programs.h"
#include "suite.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Short segments with some of `longest` or half as long among them, and padding at both ends. */
shape shape_with_giants(int64_t segments, int giants, int64_t longest, uint64_t *seed);

/* n values on the target: before the program, and after it has run `times` times. */
typedef struct stirred_values {
    buffer before, after;
} stirred_values;
stirred_values stir_by_loops(const shape *lengths, int times, uint64_t *seed);

#ifdef __cplusplus
}
#endif

#endif
