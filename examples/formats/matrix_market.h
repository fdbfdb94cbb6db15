/* Reads a square Matrix Market matrix in coordinate form as a graph. An entry is an edge from its
 * row to its column, and also back if the matrix has a symmetry.
 */
#ifndef FORMATS_MATRIX_MARKET_H
#define FORMATS_MATRIX_MARKET_H

#include "edges.h"

static inline int64_t whole_field(const text *in, const char *field, int64_t low, int64_t high,
                                  const char *why) {
    int64_t value = 0;
    if (!parse_whole(field, low, high, &value))
        REJECT(in, "%s: \"%.40s\"", why, field);
    return value;
}

/* 1 for an entry of a pattern, or else the size of its real or complex value. */
static inline double entry_weight(const text *in, const row *entry) {
    double size = entry->filled > 2 ? 0 : 1;
    for (int k = 2; k < entry->filled; ++k)
        size = hypot(size, parse_weight(in, entry->fields[k], strlen(entry->fields[k])));
    return size;
}

/* Reads on from the banner, which is the latest line. */
static inline void read_matrix_market(text *in, char *banner, graph *g) {
    row r;
    split(in, banner, '\0', &r);
    if (r.filled != 5 || !starts_with(r.fields[2], "coordinate"))
        REJECT(in, "expected %%%%MatrixMarket matrix coordinate FIELD SYMMETRY");
    const char *const field = r.fields[3], *const symmetry = r.fields[4];
    const int fields = starts_with(field, "pattern") ? 2 : starts_with(field, "complex") ? 4 : 3;
    const bool mirrored = !starts_with(symmetry, "general");
    if (mirrored && !starts_with(symmetry, "symmetric") && !starts_with(symmetry, "skew") &&
        !starts_with(symmetry, "hermitian"))
        REJECT(in, "the symmetry is not general, symmetric, skew-symmetric or hermitian");

    if (!next_row(in, '\0', g, &r) || r.filled != 3)
        REJECT(in, "expected ROWS COLUMNS ENTRIES");
    const int64_t n = whole_field(in, r.fields[0], 1, INT32_MAX - 1, "expected 1 to 2^31 - 2 rows");
    whole_field(in, r.fields[1], n, n, "the matrix is not square");
    int64_t left = whole_field(in, r.fields[2], 0, INT64_MAX, "expected a count of entries");
    g->nodes = (int32_t)n;

    for (; left > 0; --left) {
        if (!next_row(in, '\0', g, &r))
            REJECT(in, "the file has fewer entries than it declares");
        if (r.filled != fields)
            REJECT(in, "the entry has the wrong number of fields: %d, not %d", r.filled, fields);
        const int32_t from = (int32_t)whole_field(in, r.fields[0], 1, n, "no such row") - 1;
        const int32_t to = (int32_t)whole_field(in, r.fields[1], 1, n, "no such column") - 1;
        const double weight = entry_weight(in, &r);
        add_edge(g, from, to, weight);
        if (mirrored && from != to)
            add_edge(g, to, from, weight);
    }
    if (next_row(in, '\0', g, &r))
        REJECT(in, "the file has more entries than it declares");
}

#endif
