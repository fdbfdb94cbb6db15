/* A graph as arrays of its edges, which is what the readers of graphs give. */
#ifndef FORMATS_EDGES_H
#define FORMATS_EDGES_H

#include "fields.h"

#include <math.h>

typedef struct graph {
    int32_t nodes;
    int64_t edges;
    int32_t *source, *target; /* for each edge, in the file's order; nodes count from 0 */
    double *weight;           /* the size of the edge's value, or 1 if it has none */
    const char **names;       /* in the text; null for a matrix */
    int64_t comments;         /* how many lines were only a comment */
    bool doubted_comment;     /* a remark has told of one that might be an edge */
} graph;

/* ---- For the readers ----------------------------------------------------------------------- */

static inline void add_edge(graph *g, int32_t source, int32_t target, double weight) {
    g->source = (int32_t *)grow(g->source, g->edges, sizeof source);
    g->target = (int32_t *)grow(g->target, g->edges, sizeof target);
    g->weight = (double *)grow(g->weight, g->edges, sizeof weight);
    g->source[g->edges] = source;
    g->target[g->edges] = target;
    g->weight[g->edges++] = weight;
}

/* The limit keeps any sum of weights finite. */
static inline double parse_weight(const text *in, const char *field, size_t length) {
    double value = 0;
    if (!parse_number(field, length, &value) || !(fabs(value) < 1e290))
        REJECT(in, "the weight \"%.*s\" is not a number below 1e290, written like 1234.5",
               (int)(length < 40 ? length : 40), field);
    return fabs(value);
}

static inline bool is_banner(const char *line) {
    return *line == '%' && starts_with(line + strspn(line, "%"), "matrixmarket");
}

/* The first line, from `line` on, that is neither a comment nor only separators; or null. Among
 * rows, a line such as #tag,b or #N/A,7 might have been meant as one. */
static inline char *skip_comments(text *in, char *line, bool among_rows, graph *g) {
    for (; line != NULL; line = next_filled_line(in)) {
        if (is_banner(line))
            REJECT(in, "%%%%MatrixMarket must come first");
        if (!is_comment(line) && line[strspn(line, " \t,;")] != '\0')
            break;
        g->comments += is_comment(line);
        if (among_rows && *line == '#' && strchr("# \t", line[1]) == NULL && !g->doubted_comment) {
            remark(in, "read as a comment, as are any like it; quote a name that starts with #");
            g->doubted_comment = true;
        }
    }
    return line;
}

/* Splits the next such line, if there is one. */
static inline bool next_row(text *in, char separator, graph *g, row *out) {
    char *const line = skip_comments(in, next_filled_line(in), true, g);
    if (line != NULL)
        split(in, line, separator, out);
    return line != NULL;
}

/* ---- For the program ----------------------------------------------------------------------- */

typedef char number_text[12];

/* A matrix's nodes are called by their numbers from 1, which are written to `room`. */
static inline const char *node_name(const graph *g, int32_t node, number_text room) {
    if (g->names != NULL)
        return g->names[node];
    (void)snprintf(room, sizeof(number_text), "%d", node + 1);
    return room;
}

static inline bool has_weights(const graph *g) {
    for (int64_t e = 0; e < g->edges; ++e)
        if (g->weight[e] != 1)
            return true;
    return false;
}

static inline void reverse_edges(graph *g) {
    int32_t *const source = g->source;
    g->source = g->target;
    g->target = source;
}

/* Sorts the edges by target, keeping their order otherwise. Returns nodes + 1 offsets, to be freed:
 * those into node v are then [offsets[v], offsets[v + 1]). */
static inline int64_t *sort_by_target(graph *g) {
    int64_t *const offsets = ZEROS(int64_t, (int64_t)g->nodes + 1);
    const graph old = *g;
    g->source = ZEROS(int32_t, old.edges);
    g->target = ZEROS(int32_t, old.edges);
    g->weight = ZEROS(double, old.edges);
    for (int64_t e = 0; e < old.edges; ++e)
        ++offsets[old.target[e]];
    for (int32_t node = 0; node < old.nodes; ++node)
        offsets[node + 1] += offsets[node];
    for (int64_t e = old.edges - 1; e >= 0; --e) {
        const int64_t place = --offsets[old.target[e]];
        g->source[place] = old.source[e];
        g->target[place] = old.target[e];
        g->weight[place] = old.weight[e];
    }
    free(old.source);
    free(old.target);
    free(old.weight);
    return offsets;
}

static inline void free_graph(const graph *g) {
    free(g->source);
    free(g->target);
    free(g->weight);
    free((void *)g->names);
}

#endif
