/* Scalars of every kind as long double, without the library's own conversions. */
#ifndef SEGOPS_TESTS_NUMBERS_H
#define SEGOPS_TESTS_NUMBERS_H

#include "pairs.h"

#include <stdbool.h>

typedef long double number;

static inline bool is_integer(scalar_kind kind) { return kind == kind_i32 || kind == kind_i64; }

/* i counts scalars. Writing rounds to nearest, or for fp8 away from 0; an integer must fit. */
number read_number(scalar_kind kind, const void *array, int64_t i);
void write_number(scalar_kind kind, void *array, int64_t i, number value);

/* Integers over their whole range; the others of either sign, with a size in [0.25, 2). */
void fill_random(scalar_kind kind, void *array, int64_t count, uint64_t *seed);

/* Whether `got` is `want`, given the promised error for a result whose terms' sizes add up to
 * `scale`, and one rounding to the kind. A scale of 0 allows only that rounding. */
bool is_close(scalar_kind kind, number got, number want, number scale);

#endif
