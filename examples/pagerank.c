/* Ranks the nodes of a graph. Each iteration is a sparse matrix-vector product, as a user-defined
 * reduction whose store hook does the damping.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops pagerank.c -o pagerank
 *     cc -O2 -I path/to/segops pagerank.c -lm -o pagerank        (CPU only)
 *
 *     pagerank [--reverse] [FILE]
 *
 * With no FILE it uses a small built-in graph; - reads standard input. A file is a Matrix Market
 * matrix, where row links to column, or lines of FROM TO [WEIGHT]. Copy formats/, which reads them,
 * along with this file. --reverse turns every link round. It checks its own result.
 */
#define SEGOPS_ONLY(X)
#define SEGOPS_ONLY_WITH(X) X(offsets) X(uniform)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#define PROGRAM "pagerank"
#include "formats/graph.h"

#define DAMPING 0.85

enum { most_iterations = 400, nodes_shown = 10 };

typedef struct totals {
    double stranded; /* the rank of nodes with no links out, which all nodes share */
    double change;
} totals;

/* A segment is a node, and its elements are the links into it. */
typedef struct iteration {
    int64_t nodes;
    int32_t *source;
    double *share, *weight_out, *rank, *next;
    totals *all;
} iteration;

SEGOPS_FN double inflow(const iteration *a, int64_t i) {
    return a->share[i] * a->rank[a->source[i]];
}

SEGOPS_FN void damp(const iteration *a, segops_slot node, double sum) {
    a->next[node.segment] =
        DAMPING * sum + (1 - DAMPING + DAMPING * a->all->stranded) / (double)a->nodes;
}

SEGOPS_REDUCTION(spread_rank, iteration, segops_by_sum_f64, inflow, damp);

SEGOPS_FN totals totals_identity(void) {
    const totals zero = {0, 0};
    return zero;
}

SEGOPS_FN totals totals_join(totals a, totals b) {
    const totals sum = {a.stranded + b.stranded, a.change + b.change};
    return sum;
}

SEGOPS_FN totals node_totals(const iteration *a, int64_t i) {
    const totals node = {a->weight_out[i] > 0 ? 0 : a->rank[i], fabs(a->rank[i] - a->next[i])};
    return node;
}

SEGOPS_FN void keep_totals(const iteration *a, segops_slot whole, totals sum) {
    a->all[whole.segment] = sum;
}

SEGOPS_REDUCTION(add_up_nodes, iteration, totals, node_totals, keep_totals);

#define CHECK(call) check(call, #call)

static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        fail(call, segops_status_string(status));
}

static void *upload(segops_context *ctx, const void *host, size_t bytes) {
    void *array = NULL;
    CHECK(segops_alloc(ctx, &array, bytes));
    CHECK(segops_copy(ctx, array, host, bytes));
    return array;
}

/* Iterates from the ranks given, and returns how often. The links are sorted by target, and each
 * weighs its share of its source's weight out. */
static int iterate(segops_context *ctx, const graph *g, const int64_t *host_offsets,
                   const double *host_weight_out, double *rank) {
    const size_t n = (size_t)g->edges, m = (size_t)g->nodes, bytes = m * sizeof *rank;
    totals all = {0, 1};
    int64_t *const offsets = (int64_t *)upload(ctx, host_offsets, (m + 1) * sizeof(int64_t));
    iteration a = {g->nodes,
                   (int32_t *)upload(ctx, g->source, n * sizeof(int32_t)),
                   (double *)upload(ctx, g->weight, n * sizeof(double)),
                   (double *)upload(ctx, host_weight_out, bytes),
                   (double *)upload(ctx, rank, bytes),
                   (double *)upload(ctx, rank, bytes),
                   (totals *)upload(ctx, &all, sizeof all)};
    int done = 0;
    while (done < most_iterations && all.change > 1e-12) {
        CHECK(add_up_nodes(ctx, segops_uniform(g->nodes, 1), a));
        CHECK(spread_rank(ctx, segops_offsets(offsets, g->edges, g->nodes), a));
        double *const spare = a.rank;
        a.rank = a.next;
        a.next = spare;
        if (++done % 10 == 0) /* a look makes the host wait */
            CHECK(segops_copy(ctx, &all, a.all, sizeof all));
    }
    CHECK(segops_sync(ctx));
    CHECK(segops_copy(ctx, rank, a.rank, bytes));
    void *const arrays[] = {offsets, a.source, a.share, a.weight_out, a.rank, a.next, a.all};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; ++i)
        CHECK(segops_free(ctx, arrays[i]));
    return done;
}

/* ---- Checking and printing ----------------------------------------------------------------- */

/* How far one more step, as a plain loop over the links, would move the ranks. */
static double residual(const graph *g, const double *weight_out, const double *rank) {
    double *const next = ZEROS(double, g->nodes);
    double shared = 1 - DAMPING, distance = 0;
    for (int64_t e = 0; e < g->edges; ++e)
        next[g->target[e]] += DAMPING * rank[g->source[e]] * g->weight[e];
    for (int32_t node = 0; node < g->nodes; ++node)
        shared += weight_out[node] > 0 ? 0 : DAMPING * rank[node];
    for (int32_t node = 0; node < g->nodes; ++node)
        distance += fabs(next[node] + shared / g->nodes - rank[node]);
    free(next);
    return distance;
}

/* Equal ranks go by name. Spoils the ranks that it prints. */
static void print_leaders(const graph *g, double *rank) {
    printf("%10s  %s\n", "rank", "node");
    for (int shown = 0; shown < nodes_shown && shown < g->nodes; ++shown) {
        int32_t best = 0;
        for (int32_t node = 1; node < g->nodes; ++node)
            if (rank[node] > rank[best] || (rank[node] == rank[best] && g->names != NULL &&
                                            strcmp(g->names[node], g->names[best]) < 0))
                best = node;
        number_text room;
        printf("%10.8f  %s\n", rank[best], node_name(g, best, room));
        rank[best] = -1;
    }
}

int main(int argc, char **argv) {
    const char *path = NULL;
    bool reverse = false;
    for (int i = 1; i < argc; ++i) {
        if (strcmp(argv[i], "--reverse") == 0)
            reverse = true;
        else if (path == NULL && strncmp(argv[i], "--", 2) != 0)
            path = argv[i];
        else
            fail(argv[i], "usage: pagerank [--reverse] [FILE]");
    }
    text in = load_text(path, "home about\nhome docs\nhome blog\nabout home\ndocs home\n"
                              "docs api\napi docs\nblog home\nblog docs\nblog licence\n");
    graph g = read_graph(&in);
    if (reverse)
        reverse_edges(&g);
    int64_t *const offsets = sort_by_target(&g);
    double *const weight_out = ZEROS(double, g.nodes), *const rank = ZEROS(double, g.nodes);
    for (int64_t e = 0; e < g.edges; ++e)
        weight_out[g.source[e]] += g.weight[e];
    for (int64_t e = 0; e < g.edges; ++e)
        g.weight[e] = g.weight[e] > 0 ? g.weight[e] / weight_out[g.source[e]] : 0;
    for (int32_t node = 0; node < g.nodes; ++node)
        rank[node] = 1.0 / g.nodes;

    segops_context ctx;
    CHECK(segops_init(&ctx));
    const int iterations = iterate(&ctx, &g, offsets, weight_out, rank);
    printf("# %d nodes, %lld links, %d iterations on the %s\n", g.nodes, (long long)g.edges,
           iterations, segops_on_gpu(&ctx) ? "GPU" : "CPU");
    CHECK(segops_destroy(&ctx));

    const double off = residual(&g, weight_out, rank);
    print_leaders(&g, rank);
    printf("one more step, as a plain loop, moves the ranks by %.1e\n", off);
    free(rank);
    free(weight_out);
    free(offsets);
    free_graph(&g);
    free(in.bytes);
    return off < 1e-9 && fflush(stdout) == 0 ? 0 : EXIT_FAILURE;
}
