/* One graph attention layer on an edge list in any order, and its backward pass. segops_group
 * orders the edges once by each end, and segops_permute then lets every array of the edges stay in
 * the file's order.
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
#define SEGOPS_ONLY(X)                                                                             \
    X(group, i32)                                                                                  \
    X(softmax, f32) X(softmax_backward, f32) X(sum, f32) X(weighted_sum, f32) X(element_dot, f32)
#define SEGOPS_ONLY_WITH(X)                                                                        \
    X(unsorted_ids) X(offsets) X(permute) X(uniform) X(rows) X(gather) X(heads)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#define PROGRAM "graph_attention"
#include "formats/graph.h"

enum { heads = 4, features = 8, width = heads * features, nodes_shown = 5 };

typedef struct layer {
    int32_t *source, *target;  /* [edges] */
    float *x, *dx;             /* [nodes, heads, features], as a linear layer would leave them */
    float *a, *da;             /* [2, heads, features]: the parameters for sources, then targets */
    float *attention, *dscore; /* [edges, heads] */
    float *dend[2];            /* [nodes, heads]: dscore by source, and by target */
    float *out, *dout;         /* [nodes, heads, features] */
} layer;

/* The segment is the edge's target, the index its place in the file, and the column a head. */
SEGOPS_FN float raw_score(const layer *l, segops_element edge) {
    const int64_t first = edge.column * features;
    const float *const from = l->x + (int64_t)l->source[edge.index] * width;
    const float *const to = l->x + edge.segment * width;
    float sum = 0;
    for (int64_t f = first; f < first + features; ++f)
        sum += l->a[f] * from[f] + l->a[width + f] * to[f];
    return sum;
}

SEGOPS_FN void score(const layer *l, segops_element edge) {
    const float raw = raw_score(l, edge);
    l->attention[edge.index * heads + edge.column] = raw > 0 ? raw : 0.2f * raw; /* LeakyReLU */
}

SEGOPS_FN void unscore(const layer *l, segops_element edge) {
    l->dscore[edge.index * heads + edge.column] *= raw_score(l, edge) > 0 ? 1 : 0.2f;
}

SEGOPS_FN void add_scores(const layer *l, segops_element node) {
    const int64_t head = node.index * heads + node.column / features;
    l->dx[node.index * width + node.column] +=
        l->a[node.column] * l->dend[0][head] + l->a[width + node.column] * l->dend[1][head];
}

SEGOPS_MAP(score_edges, layer, score);
SEGOPS_MAP(unscore_edges, layer, unscore);
SEGOPS_MAP(add_to_nodes, layer, add_scores);

#define CHECK(call) check(call, #call)

static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        fail(call, segops_status_string(status));
}

static segops_segments by_head(segops_segments seg) {
    return segops_heads(segops_rows(seg, width), heads);
}

static void forward(segops_context *ctx, segops_segments incoming, layer l) {
    CHECK(score_edges(ctx, segops_rows(incoming, heads), l));
    CHECK(segops_softmax(ctx, segops_rows(incoming, heads), l.attention, l.attention));
    CHECK(segops_weighted_sum(ctx, segops_gather(by_head(incoming), l.source), l.attention, l.x,
                              l.out));
}

/* From dout to dx and da, with no [edges, features] array. */
static void backward(segops_context *ctx, segops_segments incoming, segops_segments outgoing,
                     segops_segments nodes, layer l) {
    CHECK(segops_weighted_sum(ctx, segops_gather(by_head(outgoing), l.target), l.attention, l.dout,
                              l.dx));
    CHECK(
        segops_element_dot(ctx, segops_gather(by_head(incoming), l.source), l.x, l.dout, l.dscore));
    CHECK(segops_softmax_backward(ctx, segops_rows(incoming, heads), l.attention, l.dscore,
                                  l.dscore));
    CHECK(unscore_edges(ctx, segops_rows(incoming, heads), l));
    for (int64_t end = 0; end < 2; ++end) {
        CHECK(segops_sum(ctx, segops_rows(end == 0 ? outgoing : incoming, heads), l.dscore,
                         l.dend[end]));
        CHECK(segops_weighted_sum(ctx, by_head(nodes), l.dend[end], l.x, l.da + end * width));
    }
    CHECK(add_to_nodes(ctx, segops_rows(nodes, width), l));
}

/* Arrays on the context's back end, which are freed together. */
typedef struct arena {
    segops_context *ctx;
    void *arrays[20];
    int count;
} arena;

/* Of four-byte values, with the host's if there are any. */
static void *upload(arena *to, const void *host, int64_t count) {
    void **const array = &to->arrays[to->count++];
    CHECK(segops_alloc(to->ctx, array, (size_t)count * 4));
    if (host != NULL)
        CHECK(segops_copy(to->ctx, *array, host, (size_t)count * 4));
    return *array;
}

static segops_segments grouped(arena *memory, const int32_t *ends, int64_t edges, int32_t nodes) {
    const segops_segments unsorted = segops_unsorted_ids(ends, edges, nodes);
    size_t bytes = 0;
    CHECK(segops_group_bytes(unsorted, &bytes));
    int32_t *const offsets = (int32_t *)upload(memory, NULL, (int64_t)nodes + 1);
    int32_t *const order = (int32_t *)upload(memory, NULL, edges);
    void *const scratch = upload(memory, NULL, (int64_t)bytes / 4 + 1);
    CHECK(segops_group(memory->ctx, unsorted, offsets, order, scratch, bytes));
    return segops_permute(segops_offsets(offsets, edges, nodes), order);
}

/* Fills the host's attention, out, dx and da. */
static void attend(segops_context *ctx, int32_t nodes, int64_t edges, const layer *host) {
    const int64_t cells = (int64_t)nodes * width, parameters = (int64_t)2 * width;
    arena memory = {ctx, {NULL}, 0};
    layer l;
    l.source = (int32_t *)upload(&memory, host->source, edges);
    l.target = (int32_t *)upload(&memory, host->target, edges);
    l.x = (float *)upload(&memory, host->x, cells);
    l.dx = (float *)upload(&memory, NULL, cells);
    l.a = (float *)upload(&memory, host->a, parameters);
    l.da = (float *)upload(&memory, NULL, parameters);
    l.attention = (float *)upload(&memory, NULL, edges * heads);
    l.dscore = (float *)upload(&memory, NULL, edges * heads);
    l.dend[0] = (float *)upload(&memory, NULL, cells / features);
    l.dend[1] = (float *)upload(&memory, NULL, cells / features);
    l.out = (float *)upload(&memory, NULL, cells);
    l.dout = (float *)upload(&memory, host->dout, cells);

    const segops_segments incoming = grouped(&memory, l.target, edges, nodes);
    const segops_segments outgoing = grouped(&memory, l.source, edges, nodes);
    forward(ctx, incoming, l);
    backward(ctx, incoming, outgoing, segops_uniform(nodes, 1), l);

    CHECK(segops_sync(ctx));
    CHECK(segops_copy(ctx, host->attention, l.attention, (size_t)edges * heads * sizeof(float)));
    CHECK(segops_copy(ctx, host->out, l.out, (size_t)cells * sizeof(float)));
    CHECK(segops_copy(ctx, host->dx, l.dx, (size_t)cells * sizeof(float)));
    CHECK(segops_copy(ctx, host->da, l.da, (size_t)parameters * sizeof(float)));
    while (memory.count > 0)
        CHECK(segops_free(ctx, memory.arrays[--memory.count]));
}

/* ---- Checking and printing ----------------------------------------------------------------- */

/* Unlike fmax, it keeps a NaN. */
static double worse(double a, double b) { return isnan(a) || a > b ? a : b; }

/* The layer as plain loops in double precision, with x and a moved so far along their gradients.
 * Returns the sum of out times dout, and raises *largest to any difference in attention or out. */
static double plain_loss(const graph *g, const layer *l, double step, double *largest) {
    double *const weight = ZEROS(double, g->edges), loss = 0;
    for (int64_t head = 0; head < heads; ++head) {
        double *const total = ZEROS(double, g->nodes);
        double *const out = ZEROS(double, (features * (size_t)g->nodes));
        for (int64_t e = 0; e < g->edges; ++e) {
            const int64_t from = (int64_t)g->source[e] * width, to = (int64_t)g->target[e] * width;
            double sum = 0;
            for (int64_t f = head * features; f < (head + 1) * features; ++f)
                sum += (l->a[f] + step * l->da[f]) * (l->x[from + f] + step * l->dx[from + f]) +
                       (l->a[width + f] + step * l->da[width + f]) *
                           (l->x[to + f] + step * l->dx[to + f]);
            weight[e] = exp(fmax(sum, 0.2 * sum)); /* these scores are too small to overflow */
            total[g->target[e]] += weight[e];
        }
        for (int64_t e = 0; e < g->edges; ++e) {
            const int64_t from = (int64_t)g->source[e] * width + head * features, to = g->target[e];
            *largest =
                worse(*largest, fabs(weight[e] / total[to] - l->attention[e * heads + head]));
            for (int f = 0; f < features; ++f)
                out[to * features + f] +=
                    weight[e] / total[to] * (l->x[from + f] + step * l->dx[from + f]);
        }
        for (int64_t k = 0; k < (int64_t)g->nodes * features; ++k) {
            const int64_t at = k / features * width + head * features + k % features;
            *largest = worse(*largest, fabs(out[k] - l->out[at]));
            loss += out[k] * l->dout[at];
        }
        free(total);
        free(out);
    }
    free(weight);
    return loss;
}

/* Along the gradient, the loss must rise at the rate of its squared length. */
static double difference(const graph *g, const layer *l) {
    double largest = 0, unused = 0, rate = 0;
    for (int64_t k = 0; k < (int64_t)g->nodes * width; ++k)
        rate += (double)l->dx[k] * l->dx[k];
    for (int k = 0; k < 2 * width; ++k)
        rate += (double)l->da[k] * l->da[k];
    const double step = 1e-7 / sqrt(rate + 1);
    const double rise = plain_loss(g, l, step, &unused) - plain_loss(g, l, 0, &largest);
    return worse(largest, fabs(rise / step - rate) / (rate + 1));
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
    const int64_t cells = (int64_t)g.nodes * width;
    const layer l = {g.source,
                     g.target,
                     random_values(cells, 1),
                     ZEROS(float, cells),
                     random_values((int64_t)2 * width, 2),
                     ZEROS(float, (2 * (size_t)width)),
                     ZEROS(float, (heads * g.edges)),
                     NULL,
                     {NULL, NULL},
                     ZEROS(float, cells),
                     random_values(cells, 3)};

    segops_context ctx;
    CHECK(segops_init(&ctx));
    attend(&ctx, g.nodes, g.edges, &l);
    printf("# %d nodes, %lld edges, %lld comment lines; %d heads of %d features on the %s\n",
           g.nodes, (long long)g.edges, (long long)g.comments, heads, features,
           segops_on_gpu(&ctx) ? "GPU" : "CPU");
    CHECK(segops_destroy(&ctx));

    print_busiest(&g, &l);
    const double off = difference(&g, &l);
    printf("the largest difference from a plain loop, forward or backward, is %.1e\n", off);
    free_graph(&g);
    void *const all[] = {in.bytes, l.x, l.dx, l.a, l.da, l.attention, l.out, l.dout};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        free(all[i]);
    return off < 2e-5 && fflush(stdout) == 0 ? 0 : EXIT_FAILURE;
}
