/* Reads a graph from an edge list or a Matrix Market file. edges.h has the graph itself. */
#ifndef FORMATS_GRAPH_H
#define FORMATS_GRAPH_H

#include "edge_list.h"
#include "matrix_market.h"

/* At least one node. The text must outlive the graph. */
static inline graph read_graph(text *in) {
    graph g = {0, 0, NULL, NULL, NULL, NULL, 0, false};
    char *const line = next_filled_line(in);
    if (line != NULL && is_banner(line))
        read_matrix_market(in, line, &g);
    else
        read_edge_list(in, line, &g);
    return g;
}

#endif
