#ifndef SEGOPS_BENCH_REAL_LENGTHS_H
#define SEGOPS_BENCH_REAL_LENGTHS_H

#include "../tests/support/shapes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Segment lengths from a file, by its suffix: the atoms of each frame (.xyz), the stored entries
 * of each row (.mtx), or else, from an edge list, the edges that name each node first. Stops the
 * program if it cannot read the file. */
shape read_lengths(const char *path);

#ifdef __cplusplus
}
#endif

#endif
