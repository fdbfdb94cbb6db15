/* One graph attention layer on an edge list in any order. segops_group orders the edges by target
 * once, and segops_permute then lets every array of the edges stay in the file's order.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops graph_attention.c -o graph_attention
 *     cc -O2 -I path/to/segops graph_attention.c -lm -o graph_attention        (CPU only)
 *
 *     graph_attention [FILE]
 *
 * With no FILE it uses a small built-in graph; - reads standard input. A file is lines of SOURCE
 * TARGET, or a Matrix Market matrix. Copy formats/, which reads them, along with this file. A
 * target attends to its sources, so in cora.cites, which has the cited paper first, a paper attends
 * to those that it cites. No edge is added or merged, and a node with no edge into it gets zeros.
 * Features and parameters are pseudo-random. It checks its own result.
 */
#define SEGOPS_ONLY(X) X(group, i32) X(softmax, f32)
#define SEGOPS_ONLY_WITH(X) X(unsorted_ids) X(offsets) X(permute) X(rows) X(gather)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#define PROGRAM "graph_attention"
#include "formats/graph.h"

enum { heads = 4, features = 8, width = heads * features, nodes_shown = 5 };

typedef struct layer {
    int32_t *source, *target; /* [edges] */
    float *x;                 /* [nodes, heads, features], as a linear layer would leave them */
    float *a;                 /* [2, heads, features]: the parameters for sources, then targets */
    float *attention;         /* [edges, heads] */
    float *out;               /* [nodes, heads, features] */
} layer;

/* The segment is the edge's target, the index its place in the file, and the column a head. */
SEGOPS_FN void score(const layer *l, segops_element edge) {
    const int64_t first = edge.column * features;
    const float *const from = l->x + (int64_t)l->source[edge.index] * width;
    const float *const to = l->x + edge.segment * width;
    float sum = 0;
    for (int64_t f = first; f < first + features; ++f)
        sum += l->a[f] * from[f] + l->a[width + f] * to[f];
    l->attention[edge.index * heads + edge.column] = sum > 0 ? sum : 0.2f * sum; /* LeakyReLU */
}

SEGOPS_MAP(score_edges, layer, score);

/* Here the column is one feature of one head, and the gather makes the row the edge's source. */
SEGOPS_FN float message(const layer *l, segops_element edge) {
    return l->attention[edge.index * heads + edge.column / features] *
           l->x[edge.row * width + edge.column];
}

SEGOPS_FN void keep(const layer *l, segops_slot node, float sum) {
    l->out[node.segment * width + node.column] = sum;
}

SEGOPS_REDUCTION(sum_messages, layer, segops_by_sum_f32, message, keep);

#define CHECK(call) check(call, #call)

static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        fail(call, segops_status_string(status));
}

/* An array on the context's back end, with the host's values if there are any. */
static void *upload(segops_context *ctx, const void *host, size_t bytes) {
    void *array = NULL;
    CHECK(segops_alloc(ctx, &array, bytes));
    if (host != NULL)
        CHECK(segops_copy(ctx, array, host, bytes));
    return array;
}

/* Fills the host's attention and out. */
static void attend(segops_context *ctx, int32_t nodes, int64_t edges, const layer *host) {
    const size_t id_bytes = (size_t)edges * sizeof(int32_t);
    const size_t edge_bytes = (size_t)edges * heads * sizeof(float);
    const size_t node_bytes = (size_t)nodes * width * sizeof(float);
    const layer l = {(int32_t *)upload(ctx, host->source, id_bytes),
                     (int32_t *)upload(ctx, host->target, id_bytes),
                     (float *)upload(ctx, host->x, node_bytes),
                     (float *)upload(ctx, host->a, sizeof(float) * 2 * width),
                     (float *)upload(ctx, NULL, edge_bytes),
                     (float *)upload(ctx, NULL, node_bytes)};

    /* Once for a graph. */
    const segops_segments unsorted = segops_unsorted_ids(l.target, edges, nodes);
    size_t scratch_bytes = 0;
    CHECK(segops_group_bytes(unsorted, &scratch_bytes));
    void *const scratch = upload(ctx, NULL, scratch_bytes);
    int32_t *const offsets = (int32_t *)upload(ctx, NULL, ((size_t)nodes + 1) * sizeof(int32_t));
    int32_t *const order = (int32_t *)upload(ctx, NULL, id_bytes);
    CHECK(segops_group(ctx, unsorted, offsets, order, scratch, scratch_bytes));
    const segops_segments incoming = segops_permute(segops_offsets(offsets, edges, nodes), order);

    /* Once for each layer. */
    CHECK(score_edges(ctx, segops_rows(incoming, heads), l));
    CHECK(segops_softmax(ctx, segops_rows(incoming, heads), l.attention, l.attention));
    CHECK(sum_messages(ctx, segops_gather(segops_rows(incoming, width), l.source), l));

    CHECK(segops_sync(ctx));
    CHECK(segops_copy(ctx, host->attention, l.attention, edge_bytes));
    CHECK(segops_copy(ctx, host->out, l.out, node_bytes));
    void *const all[] = {l.source, l.target, l.x, l.a, l.attention, l.out, scratch, offsets, order};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        CHECK(segops_free(ctx, all[i]));
}

/* ---- Checking and printing ----------------------------------------------------------------- */

/* Unlike fmax, it keeps a NaN. */
static double worse(double a, double b) { return isnan(a) || a > b ? a : b; }

/* The largest difference of any attention or output from plain loops in double precision. */
static double difference(const graph *g, const layer *l) {
    double *const weight = ZEROS(double, g->edges), largest = 0;
    for (int64_t head = 0; head < heads; ++head) {
        const float *const x = l->x + head * features, *const a = l->a + head * features;
        double *const total = ZEROS(double, g->nodes);
        double *const out = ZEROS(double, (features * (size_t)g->nodes));
        for (int64_t e = 0; e < g->edges; ++e) {
            const int64_t from = g->source[e], to = g->target[e];
            double sum = 0;
            for (int f = 0; f < features; ++f)
                sum +=
                    (double)a[f] * x[from * width + f] + (double)a[width + f] * x[to * width + f];
            weight[e] = exp(fmax(sum, 0.2 * sum)); /* these scores are too small to overflow */
            total[to] += weight[e];
        }
        for (int64_t e = 0; e < g->edges; ++e) {
            const int64_t from = g->source[e], to = g->target[e];
            largest = worse(largest, fabs(weight[e] / total[to] - l->attention[e * heads + head]));
            for (int f = 0; f < features; ++f)
                out[to * features + f] += weight[e] / total[to] * x[from * width + f];
        }
        for (int64_t node = 0; node < g->nodes; ++node)
            for (int f = 0; f < features; ++f)
                largest = worse(largest, fabs(out[node * features + f] -
                                              l->out[node * width + head * features + f]));
        free(total);
        free(out);
    }
    free(weight);
    return largest;
}

/* The nodes with the most edges in. A neighbour's share is its mean attention over the heads. */
static void print_busiest(const graph *g, const layer *l) {
    int32_t *const degree = ZEROS(int32_t, g->nodes);
    for (int64_t e = 0; e < g->edges; ++e)
        ++degree[g->target[e]];
    printf("%-12s %8s  %-13s %7s %9s\n", "node", "edges in", "most attended", "share", "output 0");
    for (int shown = 0; shown < nodes_shown && shown < g->nodes; ++shown) {
        int32_t node = 0, best = 0;
        for (int32_t other = 1; other < g->nodes; ++other)
            node = degree[other] > degree[node] ? other : node;
        double *const share = ZEROS(double, g->nodes);
        for (int64_t k = 0; k < g->edges * heads; ++k)
            if (g->target[k / heads] == node)
                share[g->source[k / heads]] += l->attention[k] / heads;
        for (int32_t other = 1; other < g->nodes; ++other)
            best = share[other] > share[best] ? other : best;
        number_text room[2];
        printf("%-12s %8d  %-13s %7.5f %9.5f\n", node_name(g, node, room[0]), degree[node],
               degree[node] > 0 ? node_name(g, best, room[1]) : "-", share[best],
               l->out[(int64_t)node * width]);
        degree[node] = -1;
        free(share);
    }
    free(degree);
}

/* Values in [-1, 1), the same on every platform. */
static float *random_values(int64_t count, uint32_t seed) {
    float *const values = ZEROS(float, count);
    for (int64_t i = 0; i < count; ++i) {
        seed = seed * 1664525u + 1013904223u;
        values[i] = (float)(seed >> 8) / (1 << 23) - 1;
    }
    return values;
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-' && argv[1][1] != '\0'))
        fail(argv[argc - 1], "usage: graph_attention [FILE], with lines of SOURCE TARGET");
    text in = load_text(argc == 2 ? argv[1] : NULL,
                        "bob ann\nann cy\ndee ann\ncy bob\neve cy\nann ann\nbob dee\ncy ann\n"
                        "eve bob\nbob cy\neve cy\n");
    const graph g = read_graph(&in);
    if (has_weights(&g))
        (void)fprintf(stderr, PROGRAM ": %s: the layer ignores the edges' weights\n", in.name);
    const layer l = {g.source,
                     g.target,
                     random_values((int64_t)g.nodes * width, 1),
                     random_values((int64_t)2 * width, 2),
                     ZEROS(float, (heads * g.edges)),
                     ZEROS(float, (width * (size_t)g.nodes))};

    segops_context ctx;
    CHECK(segops_init(&ctx));
    attend(&ctx, g.nodes, g.edges, &l);
    printf("# %d nodes, %lld edges, %lld comment lines; %d heads of %d features on the %s\n",
           g.nodes, (long long)g.edges, (long long)g.comments, heads, features,
           segops_on_gpu(&ctx) ? "GPU" : "CPU");
    CHECK(segops_destroy(&ctx));

    print_busiest(&g, &l);
    const double off = difference(&g, &l);
    printf("the largest difference from a plain loop is %.1e\n", off);
    free_graph(&g);
    void *const all[] = {in.bytes, l.x, l.a, l.attention, l.out};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        free(all[i]);
    return off < 2e-5 && fflush(stdout) == 0 ? 0 : EXIT_FAILURE;
}
