/* Seeded faults in ids, offsets and lists. */
#ifndef SEGOPS_TESTS_DAMAGE_H
#define SEGOPS_TESTS_DAMAGE_H

#include "trial.h"

/* Overwrites one entry or a stretch, with values in [0, limit] or far outside it. Needs count > 0.
 */
void damage(int64_t *index, int64_t count, int64_t limit, uint64_t *seed);

/* The ids or offsets of even lengths, damaged up to three times, for the caller to free. If it
 * `ends_early`, most segments or elements may be left over. Needs n > 0. */
int64_t *damaged_index(layout how, int64_t n, int64_t m, bool ends_early, uint64_t *seed);

#endif
