/* Seeded scopes, and which segments each covers. */
#ifndef SEGOPS_TESTS_SCOPES_H
#define SEGOPS_TESTS_SCOPES_H

#include "suite.h"

enum { by_range = 1, by_list = 2, by_live = 4, by_mask = 8, by_cap = 16 };

/* Every combination that is allowed, the cap aside. */
enum { scope_kinds = 12 };
static inline unsigned scope_kind(int64_t round) {
    return (unsigned)(round % 3) | (unsigned)(round / 3 % 4) * by_live;
}

typedef struct scope {
    unsigned kind;
    int64_t m, first, count, live, blocks;
    int64_t *list;
    uint8_t *mask;
    bool wide; /* whether the list and the live count are 64-bit */
} scope;

/* Sparse, dense or in runs, with a live count that may need clamping. */
scope scope_random(unsigned kind, int64_t m, uint64_t *seed);
/* Copies the list. */
scope scope_of_list(const int64_t *list, int64_t count, int64_t m);
void scope_free(scope *old);

/* For each segment, the place that its slot should hold, or -1 if it is out of scope. The caller
 * frees it. No scope covers all m. */
int64_t *scope_places(const scope *within, int64_t m);

/* Segments with a scope, and the buffers on the target that back it. */
typedef struct scoped {
    segops_segments seg;
    buffer list, live, mask;
} scoped;

/* The modifiers go on in an order that depends on the scope's sizes. */
scoped scope_apply(const scope *within, segops_segments seg);
/* The same, from buffers that already hold the scope. */
segops_segments scope_modifiers(const scope *within, scoped with);
void scoped_free(scoped *old);

#endif
