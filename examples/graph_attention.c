/* One graph attention layer on an edge list in any order. segops_group orders the edges by target
 * once, and segops_permute then lets every array of the edges stay in the file's order.
 *
 *     nvcc -x cu -arch=native -O2 -I path/to/segops graph_attention.c -o graph_attention
 *     cc -O2 -I path/to/segops graph_attention.c -lm -o graph_attention        (CPU only)
 *
 *     graph_attention [FILE]
 *
 * With no FILE it uses a small built-in graph; - reads standard input. Each line is SOURCE TARGET:
 * two names with blanks, a comma or a semicolon between. # and % start comments. A target attends
 * to its sources, so in cora.cites, which has the cited paper first, a paper attends to those that
 * it cites. No edge is added or merged, and a node with no edge into it gets zeros. Features and
 * parameters are pseudo-random. Names are compared byte for byte. It checks its own result.
 */
#define SEGOPS_ONLY(X) X(group, i32) X(softmax, f32)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { heads = 4, features = 8, width = heads * features, nodes_shown = 5 };

/* ---- The layer ----------------------------------------------------------------------------- */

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

#define QUIT(format, ...)                                                                          \
    ((void)fprintf(stderr, "graph_attention: " format "\n", __VA_ARGS__), exit(EXIT_FAILURE))

static void must(segops_status status) {
    if (status != SEGOPS_OK)
        QUIT("segops: %s", segops_status_string(status));
}

/* An array on the context's back end, with the host's values if there are any. */
static void *place(segops_context *ctx, const void *host, size_t bytes) {
    void *array = NULL;
    must(segops_alloc(ctx, &array, bytes));
    must(host != NULL ? segops_copy(ctx, array, host, bytes) : SEGOPS_OK);
    return array;
}

/* Fills the host's attention and out. */
static void attend(segops_context *ctx, int32_t nodes, int32_t edges, const layer *host) {
    const size_t id_bytes = (size_t)edges * sizeof(int32_t);
    const size_t edge_bytes = (size_t)edges * heads * sizeof(float);
    const size_t node_bytes = (size_t)nodes * width * sizeof(float);
    const layer l = {(int32_t *)place(ctx, host->source, id_bytes),
                     (int32_t *)place(ctx, host->target, id_bytes),
                     (float *)place(ctx, host->x, node_bytes),
                     (float *)place(ctx, host->a, sizeof(float) * 2 * width),
                     (float *)place(ctx, NULL, edge_bytes),
                     (float *)place(ctx, NULL, node_bytes)};

    /* Once for a graph. */
    const segops_segments unsorted = segops_unsorted_ids(l.target, edges, nodes);
    size_t scratch_bytes = 0;
    must(segops_group_bytes(unsorted, &scratch_bytes));
    void *const scratch = place(ctx, NULL, scratch_bytes);
    int32_t *const offsets = (int32_t *)place(ctx, NULL, ((size_t)nodes + 1) * sizeof(int32_t));
    int32_t *const order = (int32_t *)place(ctx, NULL, id_bytes);
    must(segops_group(ctx, unsorted, offsets, order, scratch, scratch_bytes));
    const segops_segments incoming = segops_permute(segops_offsets(offsets, edges, nodes), order);

    /* Once for each layer. */
    must(score_edges(ctx, segops_rows(incoming, heads), l));
    must(segops_softmax(ctx, segops_rows(incoming, heads), l.attention, l.attention));
    must(sum_messages(ctx, segops_gather(segops_rows(incoming, width), l.source), l));

    must(segops_sync(ctx));
    must(segops_copy(ctx, host->attention, l.attention, edge_bytes));
    must(segops_copy(ctx, host->out, l.out, node_bytes));
    void *const all[] = {l.source, l.target, l.x, l.a, l.attention, l.out, scratch, offsets, order};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        must(segops_free(ctx, all[i]));
}

/* ---- Reading ------------------------------------------------------------------------------- */

typedef struct graph {
    int32_t nodes, edges, comments, *source, *target;
    const char **names; /* in order of first appearance; they point into the text */
} graph;

static void *allocated(void *memory) {
    if (memory == NULL)
        QUIT("%s", "out of memory");
    return memory;
}
#define NEW(type, count) ((type *)allocated(calloc((size_t)(count), sizeof(type))))

/* The whole file, with LF for every CRLF or CR. */
static char *load(const char *path) {
    FILE *const in = strcmp(path, "-") != 0 ? fopen(path, "rb") : stdin;
    size_t used = 0, room = 256, line = 1;
    char *text = NEW(char, room);
    for (int c = 0, last = 0; in != NULL && (c = getc(in)) != EOF; last = c) {
        if (c == '\0')
            QUIT("%s:%zu: a NUL byte; save the file as UTF-8 text", path, line);
        if (c == '\n' && last == '\r')
            continue;
        text[used] = (char)(c == '\r' ? '\n' : c);
        line += text[used++] == '\n';
        if (used == room)
            text = (char *)allocated(realloc(text, room *= 2));
    }
    if (in == NULL || ferror(in) || fclose(in) != 0)
        QUIT("%s: %s", path, strerror(errno));
    text[used] = '\0';
    return text;
}

/* Looks a name up in a hash table of node numbers plus one, and adds it if it is new. */
static int32_t node_named(graph *g, int32_t *table, size_t slots, const char *name) {
    size_t at = 0;
    for (const char *c = name; *c != '\0'; ++c)
        at = (at + (unsigned char)*c) * 2654435761u;
    for (at %= slots; table[at] != 0; at = (at + 1) % slots)
        if (strcmp(g->names[table[at] - 1], name) == 0)
            return table[at] - 1;
    g->names[g->nodes++] = name;
    table[at] = g->nodes;
    return g->nodes - 1;
}

static bool is_heading(const char *from, const char *to) {
    char pair[32];
    (void)snprintf(pair, sizeof pair, "|%.9s %.9s|", from, to);
    for (char *c = pair; *c != '\0'; ++c)
        *c = (char)tolower((unsigned char)*c);
    return strstr("|source target|target source|src dst|from to|cited citing|", pair) != NULL;
}

static graph parse(const char *path, char *text) {
    size_t lines = 1;
    for (const char *c = text; *c != '\0'; ++c)
        lines += *c == '\n';
    if (lines > INT32_MAX / 2)
        QUIT("%s: too many lines", path);
    graph g = {0, 0, 0, NEW(int32_t, lines), NEW(int32_t, lines), NEW(const char *, 2 * lines)};
    const size_t slots = 4 * lines + 1;
    int32_t *const table = NEW(int32_t, slots);
    for (size_t line = 1; *text != '\0'; ++line) {
        char *from = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0); /* byte order mark */
        text += strcspn(text, "\n");
        if (*text != '\0')
            *text++ = '\0';
        from += strspn(from, " \t");
        const bool remark = *from == '#' || *from == '%';
        g.comments += remark;
        if (remark || *from == '\0')
            continue;
        char *const from_end = from + strcspn(from, " \t,;\"#%");
        char *to = from_end + strspn(from_end, " \t");
        if (*to == ',' || *to == ';')
            to += 1 + strspn(to + 1, " \t");
        char *const to_end = to + strcspn(to, " \t,;\"#%");
        const char next = to_end[strspn(to_end, " \t")];
        const bool comment = (next == '#' || next == '%') && *to_end != next;
        if (from == from_end || to == to_end || (next != '\0' && !comment))
            QUIT("%s:%zu: expected SOURCE TARGET, two names with no blank or any of ,;\"#%% in "
                 "them: %.80s",
                 path, line, from);
        *from_end = *to_end = '\0';
        if (g.edges == 0 && is_heading(from, to))
            QUIT("%s:%zu: this looks like a heading: put # before it", path, line);
        g.source[g.edges] = node_named(&g, table, slots, from);
        g.target[g.edges++] = node_named(&g, table, slots, to);
    }
    if (g.edges == 0)
        QUIT("%s: the file has no edges", path);
    free(table);
    return g;
}

/* ---- Checking and printing ----------------------------------------------------------------- */

/* Unlike fmax, it keeps a NaN. */
static double worse(double a, double b) { return isnan(a) || a > b ? a : b; }

/* The largest difference of any attention or output from plain loops in double precision. */
static double difference(const graph *g, const layer *l) {
    double *const weight = NEW(double, g->edges), largest = 0;
    for (int64_t head = 0; head < heads; ++head) {
        const float *const x = l->x + head * features, *const a = l->a + head * features;
        double *const total = NEW(double, g->nodes);
        double *const out = NEW(double, (int64_t)g->nodes *features);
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
    int32_t *const degree = NEW(int32_t, g->nodes);
    for (int32_t e = 0; e < g->edges; ++e)
        ++degree[g->target[e]];
    printf("%-12s %8s  %-13s %7s %9s\n", "node", "edges in", "most attended", "share", "output 0");
    for (int shown = 0; shown < nodes_shown && shown < g->nodes; ++shown) {
        int32_t node = 0, best = 0;
        for (int32_t other = 1; other < g->nodes; ++other)
            node = degree[other] > degree[node] ? other : node;
        double *const share = NEW(double, g->nodes);
        for (int64_t k = 0; k < (int64_t)g->edges * heads; ++k)
            if (g->target[k / heads] == node)
                share[g->source[k / heads]] += l->attention[k] / heads;
        for (int32_t other = 1; other < g->nodes; ++other)
            best = share[other] > share[best] ? other : best;
        printf("%-12s %8d  %-13s %7.5f %9.5f\n", g->names[node], degree[node],
               degree[node] > 0 ? g->names[best] : "-", share[best], l->out[(int64_t)node * width]);
        degree[node] = -1;
        free(share);
    }
    free(degree);
}

/* Values in [-1, 1), the same on every platform. */
static float *random_values(int64_t count, uint32_t seed) {
    float *const values = NEW(float, count);
    for (int64_t i = 0; i < count; ++i) {
        seed = seed * 1664525u + 1013904223u;
        values[i] = (float)(seed >> 8) / (1 << 23) - 1;
    }
    return values;
}

int main(int argc, char **argv) {
    char built_in[] = "bob ann\nann cy\ndee ann\ncy bob\neve cy\nann ann\nbob dee\ncy ann\n"
                      "eve bob\nbob cy\neve cy\n";
    if (argc > 2 || (argc == 2 && argv[1][0] == '-' && argv[1][1] != '\0'))
        QUIT("%s", "usage: graph_attention [FILE], with lines of SOURCE TARGET");
    char *const text = argc == 2 ? load(argv[1]) : NULL;
    const graph g = argc == 2 ? parse(argv[1], text) : parse("the built-in graph", built_in);
    const layer l = {g.source,
                     g.target,
                     random_values((int64_t)g.nodes * width, 1),
                     random_values((int64_t)2 * width, 2),
                     NEW(float, (int64_t)g.edges *heads),
                     NEW(float, (int64_t)g.nodes *width)};

    segops_context ctx;
    must(segops_init(&ctx));
    attend(&ctx, g.nodes, g.edges, &l);
    printf("# %d nodes, %d edges, %d comment lines; %d heads of %d features on the %s\n", g.nodes,
           g.edges, g.comments, heads, features, segops_on_gpu(&ctx) ? "GPU" : "CPU");
    must(segops_destroy(&ctx));

    print_busiest(&g, &l);
    const double off = difference(&g, &l);
    printf("the largest difference from a plain loop is %.1e\n", off);
    void *const all[] = {text, g.source, g.target, (void *)g.names, l.x, l.a, l.attention, l.out};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        free(all[i]);
    return off < 2e-5 && fflush(stdout) == 0 ? 0 : EXIT_FAILURE;
}
