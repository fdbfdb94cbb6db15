/* Seeded distributions of segment lengths, for the tests and the benchmark. */
#ifndef SEGOPS_TESTS_SHAPES_H
#define SEGOPS_TESTS_SHAPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Segment s is [offsets[s], offsets[s + 1]). Other elements of the n are padding. */
typedef struct shape {
    int64_t n, m;
    int64_t *offsets;
    int64_t capacity;
} shape;

/* These stop the program if memory runs out. */
void *allocate(size_t bytes);
void *reallocate(void *memory, size_t bytes);

uint64_t next_random(uint64_t *seed);
int64_t random_below(uint64_t *seed, int64_t limit);

shape shape_begin(int64_t padding);
void shape_append(shape *to, int64_t length);
void shape_free(shape *old);

shape shape_uniform(int64_t length, int64_t m);
shape shape_repeat(const shape *pattern, int64_t n);

/* About n elements, by name:
 *   L<k>    lengths uniform in [1, 2k - 1]
 *   one     a single segment
 *   zipf    Pareto lengths of exponent 1.1
 *   giant   half of the elements in one segment, the rest as L10
 *   gaps    n / 16 elements, all in the first and last 1% of n / 4 segments
 *   sparse  as L3, with up to 12 empty segments after each
 *   mixed   stretches of many kinds, with runs of empty segments and padding at both ends
 */
shape shape_named(const char *name, int64_t n, uint64_t *seed);

#ifdef __cplusplus
}
#endif

#endif
