/* Ranks the nodes of a graph. Each iteration is a sparse matrix-vector product, as a user-defined
 * reduction whose store hook does the damping.
 *
 *     nvcc -x cu -arch=native -O2 -I path/to/segops pagerank.c -o pagerank
 *     cc -O2 -I path/to/segops pagerank.c -lm -o pagerank        (CPU only)
 *
 *     pagerank [--reverse] [FILE]
 *
 * With no FILE it uses a small built-in graph; - reads standard input. A file is either a square
 * Matrix Market matrix in coordinate form, where row links to column, or lines of FROM TO [WEIGHT],
 * with spaces, , or ; between and any names for nodes. # and % start comment lines. A link weighs
 * the size of its value, or 1. --reverse turns every link round. It checks its own result.
 */
#define SEGOPS_ONLY(X)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DAMPING 0.85

enum { most_iterations = 400, nodes_shown = 10 };

static const char built_in_graph[] = "home about\nhome docs\nhome blog\nabout home\ndocs home\n"
                                     "docs api\napi docs\nblog home\nblog docs\nblog licence\n";

/* ---- The iteration ----------------------------------------------------------------------------
 */

typedef struct totals {
    double stranded; /* the rank of nodes with no links out, which all nodes share */
    double change;
} totals;

/* A segment is a node, and its elements are the links into it. */
typedef struct iteration {
    int64_t nodes;
    const int32_t *source;
    const double *share, *weight_out, *rank;
    double *next;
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

/* ---- Reading ----------------------------------------------------------------------------------
 */

typedef struct edge {
    const char *names[2]; /* in an edge list */
    int32_t ends[2];      /* from, to */
    double weight;
} edge;

typedef struct graph {
    int32_t nodes;
    int64_t links;
    edge *of;
    const char **names; /* sorted; null for a matrix, whose nodes are numbered from 1 */
} graph;

typedef struct reader {
    const char *name;
    char *rest;
    long long line;
    char *fields[6];
    int count;
    bool mixed; /* the fields have different things between them */
} reader;

static void fail(const char *what, const char *why) {
    (void)fprintf(stderr, "pagerank: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

static void expect(bool holds, const reader *in, const char *why) {
    if (!holds) {
        (void)fprintf(stderr, "pagerank: %s:%lld: %s\n", in->name, in->line, why);
        exit(EXIT_FAILURE);
    }
}

static void *present(void *memory) {
    if (memory == NULL)
        fail("the graph", "out of memory");
    return memory;
}
#define ZEROS(type, count) ((type *)present(calloc((size_t)(count) + 1, sizeof(type))))

static char *read_text(const char *path) {
    FILE *const file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (file == NULL)
        fail(path, strerror(errno));
    char *text = NULL;
    size_t length = 0, capacity = 2048;
    do {
        capacity *= 2;
        text = (char *)present(realloc(text, capacity + 1));
        length += fread(text + length, 1, capacity - length, file);
        if (ferror(file))
            fail(path, strerror(errno));
    } while (!feof(file));
    (void)fclose(file);
    text[length] = '\0';
    if (strlen(text) != length)
        fail(path, "a NUL byte; this is not ASCII or UTF-8 text");
    return text;
}

/* Cuts the next line, which LF, CRLF or CR may end, into fields. */
static void split_line(reader *in) {
    char *at = in->rest;
    char *const end = at + strcspn(at, "\r\n");
    in->rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    ++in->line;
    at += strspn(at, " \t");
    char first_gap = 0;
    in->mixed = false;
    for (in->count = 0; *at != '\0' && in->count < 6;) {
        char *const stop = at + strcspn(at, " \t,;");
        in->fields[in->count++] = at;
        at = stop + strspn(stop, " \t");
        const bool punctuated = *at == ',' || *at == ';';
        const char gap = *(punctuated ? at : stop);
        at += punctuated ? 1 + strspn(at + 1, " \t") : 0;
        in->mixed |= in->count == 2 && *at != '\0' && gap != first_gap;
        first_gap = gap;
        *stop = '\0';
    }
}

/* Compares with a word in lower case, ignoring the text's case. */
static bool starts_with(const char *text, const char *word) {
    for (; *word != '\0'; ++word, ++text)
        if (tolower((unsigned char)*text) != (unsigned char)*word)
            return false;
    return true;
}

static bool is_banner(const char *text) {
    return *text == '%' && starts_with(text + strspn(text, "%"), "matrixmarket");
}

/* Moves to the next line that is neither blank nor a comment. */
static bool next_entry(reader *in) {
    while (*in->rest != '\0') {
        split_line(in);
        expect(in->count == 0 || !is_banner(in->fields[0]), in, "%%MatrixMarket must come first");
        if (in->count > 0 && in->fields[0][0] != '#' && in->fields[0][0] != '%')
            return true;
    }
    return false;
}

static int64_t whole_field(const reader *in, int field, int64_t low, int64_t high,
                           const char *why) {
    char *end = NULL;
    const long long value = strtoll(in->fields[field], &end, 10);
    expect(end != in->fields[field] && *end == '\0' && value >= low && value <= high, in, why);
    return value;
}

/* The size of the number in the fields from the third on: 1 for none, and two make a complex one.
 */
static double weight_field(const reader *in) {
    double size = in->count > 2 ? 0 : 1;
    for (int field = 2; field < in->count; ++field) {
        char *end = NULL;
        size = hypot(size, strtod(in->fields[field], &end));
        expect(end != in->fields[field] && *end == '\0' && size < 1e290, in,
               "the weight is not a number below 1e290");
    }
    return size;
}

static void add_link(graph *g, edge one) {
    if ((g->links & (g->links - 1)) == 0)
        g->of = (edge *)present(realloc(g->of, (2 * (size_t)g->links + 1) * sizeof one));
    g->of[g->links++] = one;
}

static void read_matrix(reader *in, graph *g) {
    split_line(in);
    expect(in->count == 5 && starts_with(in->fields[2], "coordinate"), in,
           "expected %%MatrixMarket matrix coordinate FIELD SYMMETRY");
    const char *const field = in->fields[3];
    const char *const symmetry = in->fields[4];
    const int values = starts_with(field, "pattern") ? 0 : starts_with(field, "complex") ? 2 : 1;
    const bool mirrored = !starts_with(symmetry, "general");
    expect(!mirrored || starts_with(symmetry, "symmetric") || starts_with(symmetry, "skew") ||
               starts_with(symmetry, "hermitian"),
           in, "the symmetry is not general, symmetric, skew-symmetric or hermitian");

    expect(next_entry(in) && in->count == 3, in, "expected ROWS COLUMNS ENTRIES");
    g->nodes = (int32_t)whole_field(in, 0, 1, INT32_MAX - 1, "expected 1 to 2^31 - 2 rows");
    whole_field(in, 1, g->nodes, g->nodes, "the matrix is not square");
    for (int64_t left = whole_field(in, 2, 0, INT64_MAX, "expected a count of entries"); left > 0;
         --left) {
        expect(next_entry(in), in, "the file has fewer entries than it declares");
        expect(in->count == 2 + values, in, "the entry has the wrong number of fields");
        const int32_t row = (int32_t)whole_field(in, 0, 1, g->nodes, "no such row") - 1;
        const int32_t column = (int32_t)whole_field(in, 1, 1, g->nodes, "no such column") - 1;
        const edge forth = {{NULL, NULL}, {row, column}, weight_field(in)};
        const edge back = {{NULL, NULL}, {column, row}, forth.weight};
        add_link(g, forth);
        if (mirrored && row != column)
            add_link(g, back);
    }
    expect(!next_entry(in), in, "the file has more entries than it declares");
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_heading(const reader *in) {
    const char *const from = in->fields[0], *const to = in->fields[in->count > 1];
    return (starts_with(from, "source") && starts_with(to, "target")) ||
           (starts_with(from, "src") && starts_with(to, "dst")) ||
           (starts_with(from, "from") && starts_with(to, "to"));
}

static void read_edges(reader *in, graph *g) {
    while (next_entry(in)) {
        expect(g->links > 0 || !is_heading(in), in, "this looks like a heading: put # before it");
        expect((in->count == 2 || in->count == 3) && *in->fields[0] != '\0' &&
                   *in->fields[1] != '\0',
               in, "expected FROM TO [WEIGHT]");
        expect(!in->mixed, in, "mixed separators; a name cannot have a space in it");
        expect(g->links < INT32_MAX / 2, in, "too many links");
        const edge one = {{in->fields[0], in->fields[1]}, {0, 0}, weight_field(in)};
        add_link(g, one);
    }
    if (g->links == 0)
        fail(in->name, "the file has no links");
    g->names = ZEROS(const char *, 2 * g->links);
    for (int64_t k = 0; k < 2 * g->links; ++k)
        g->names[k] = g->of[k / 2].names[k % 2];
    qsort((void *)g->names, 2 * (size_t)g->links, sizeof *g->names, compare_names);
    for (int64_t k = 0; k < 2 * g->links; ++k)
        if (k == 0 || strcmp(g->names[k], g->names[g->nodes - 1]) != 0)
            g->names[g->nodes++] = g->names[k];
    for (int64_t k = 0; k < 2 * g->links; ++k) {
        const char **const found =
            (const char **)bsearch((void *)&g->of[k / 2].names[k % 2], (void *)g->names,
                                   (size_t)g->nodes, sizeof *g->names, compare_names);
        g->of[k / 2].ends[k % 2] = (int32_t)(found - g->names);
    }
}

/* The graph's names point into the text. */
static graph read_graph(const char *name, char *text, bool reverse) {
    graph g = {0, 0, NULL, NULL};
    reader in = {name, NULL, 0, {NULL}, 0, false};
    in.rest = text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0); /* byte order mark */
    const char *const first = in.rest + strspn(in.rest, " \t\r\n");
    if (is_banner(first)) {
        while (in.rest + strcspn(in.rest, "\r\n") < first)
            split_line(&in);
        read_matrix(&in, &g);
    } else {
        read_edges(&in, &g);
    }
    for (int64_t k = 0; k < g.links && reverse; ++k) {
        const int32_t from = g.of[k].ends[0];
        g.of[k].ends[0] = g.of[k].ends[1];
        g.of[k].ends[1] = from;
    }
    return g;
}

/* ---- Ranking ----------------------------------------------------------------------------------
 */

static void check(segops_status status) {
    if (status != SEGOPS_OK)
        fail("segops", segops_status_string(status));
}

/* What was moved to the context's back end. */
typedef struct arena {
    segops_context ctx;
    void *arrays[7];
    int count;
} arena;

static void *upload(arena *to, const void *host, size_t bytes) {
    void *array = NULL;
    check(segops_alloc(&to->ctx, &array, bytes));
    check(segops_copy(&to->ctx, array, host, bytes));
    return to->arrays[to->count++] = array;
}

/* Sorts the links by the node that they lead to, and sets the arrays of `a` that describe them. */
static segops_segments upload_links(arena *to, const graph *g, const double *weight_out,
                                    iteration *a) {
    int64_t *const offsets = ZEROS(int64_t, (int64_t)g->nodes + 1);
    int32_t *const source = ZEROS(int32_t, g->links);
    double *const share = ZEROS(double, g->links);
    for (int64_t k = 0; k < g->links; ++k)
        ++offsets[g->of[k].ends[1]];
    for (int32_t node = 0; node < g->nodes; ++node)
        offsets[node + 1] += offsets[node];
    for (int64_t k = g->links - 1; k >= 0; --k) {
        const int64_t place = --offsets[g->of[k].ends[1]];
        source[place] = g->of[k].ends[0];
        share[place] = g->of[k].weight > 0 ? g->of[k].weight / weight_out[source[place]] : 0;
    }
    a->source = (int32_t *)upload(to, source, (size_t)g->links * sizeof *source);
    a->share = (double *)upload(to, share, (size_t)g->links * sizeof *share);
    const int64_t *const rows =
        (int64_t *)upload(to, offsets, ((size_t)g->nodes + 1) * sizeof *offsets);
    free(offsets);
    free(source);
    free(share);
    return segops_offsets(rows, g->links, g->nodes);
}

static void compute_ranks(const graph *g, const double *weight_out, double *rank) {
    const size_t bytes = (size_t)g->nodes * sizeof *rank;
    arena memory;
    memory.count = 0;
    check(segops_init(&memory.ctx));
    totals all = {0, 1};
    iteration a;
    const segops_segments links = upload_links(&memory, g, weight_out, &a);
    for (int32_t node = 0; node < g->nodes; ++node)
        rank[node] = 1.0 / g->nodes;
    double *const ranks[] = {(double *)upload(&memory, rank, bytes),
                             (double *)upload(&memory, rank, bytes)};
    a.nodes = g->nodes;
    a.weight_out = (double *)upload(&memory, weight_out, bytes);
    a.all = (totals *)upload(&memory, &all, sizeof all);

    int done = 0;
    while (done < most_iterations && all.change > 1e-12) {
        a.rank = ranks[done % 2];
        a.next = ranks[++done % 2];
        check(add_up_nodes(&memory.ctx, segops_uniform(g->nodes, 1), a));
        check(spread_rank(&memory.ctx, links, a));
        if (done % 10 == 0) /* a look makes the host wait */
            check(segops_copy(&memory.ctx, &all, a.all, sizeof all));
    }
    check(segops_sync(&memory.ctx));
    check(segops_copy(&memory.ctx, rank, ranks[done % 2], bytes));
    printf("# %d nodes, %lld links, %d iterations on the %s\n", g->nodes, (long long)g->links, done,
           segops_on_gpu(&memory.ctx) ? "GPU" : "CPU");
    while (memory.count > 0)
        check(segops_free(&memory.ctx, memory.arrays[--memory.count]));
    check(segops_destroy(&memory.ctx));
}

/* How far one more step, as a plain loop over the links, would move the ranks. */
static double residual(const graph *g, const double *weight_out, const double *rank) {
    double *const next = ZEROS(double, g->nodes);
    double shared = 1 - DAMPING, distance = 0;
    for (int64_t k = 0; k < g->links; ++k) {
        const edge *const one = &g->of[k];
        if (one->weight > 0)
            next[one->ends[1]] +=
                DAMPING * rank[one->ends[0]] * (one->weight / weight_out[one->ends[0]]);
    }
    for (int32_t node = 0; node < g->nodes; ++node)
        shared += weight_out[node] > 0 ? 0 : DAMPING * rank[node];
    for (int32_t node = 0; node < g->nodes; ++node)
        distance += fabs(next[node] + shared / g->nodes - rank[node]);
    free(next);
    return distance;
}

/* Spoils the ranks that it prints. */
static void print_leaders(const graph *g, double *rank) {
    printf("%10s  %s\n", "rank", "node");
    for (int shown = 0; shown < nodes_shown && shown < g->nodes; ++shown) {
        int32_t best = 0;
        for (int32_t node = 1; node < g->nodes; ++node)
            best = rank[node] > rank[best] ? node : best;
        if (g->names != NULL)
            printf("%10.8f  %s\n", rank[best], g->names[best]);
        else
            printf("%10.8f  %d\n", rank[best], best + 1);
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
    char *const text = path != NULL ? read_text(path)
                                    : (char *)memcpy(ZEROS(char, sizeof built_in_graph),
                                                     built_in_graph, sizeof built_in_graph);
    const graph g = read_graph(path != NULL ? path : "the built-in graph", text, reverse);
    double *const weight_out = ZEROS(double, g.nodes);
    double *const rank = ZEROS(double, g.nodes);
    for (int64_t k = 0; k < g.links; ++k)
        weight_out[g.of[k].ends[0]] += g.of[k].weight;

    compute_ranks(&g, weight_out, rank);
    const double off = residual(&g, weight_out, rank);
    print_leaders(&g, rank);
    printf("one more step, as a plain loop, moves the ranks by %.1e\n", off);
    free(rank);
    free(weight_out);
    free((void *)g.names);
    free(g.of);
    free(text);
    return off < 1e-9 && fflush(stdout) == 0 ? 0 : EXIT_FAILURE;
}
