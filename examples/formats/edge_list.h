/* Reads lines of FROM TO [WEIGHT], with the separators, quotes and comments of fields.h.
 *
 * Nodes have any names, compared byte for byte, and are numbered as they first appear. A weight is
 * a number or, as NetworkX writes it, a dictionary that may have a 'weight'.
 *
 * The first line is a heading if it names the columns, as source,target and from,to do. They may
 * then come in any order, among others, and if commas, semicolons or tabs part them, a name with
 * blanks needs no quotes. The first line is also a heading if its names are not numbers and are in
 * no other edge, and either all other names are numbers or its third field is no weight. A remark
 * tells of either kind, and of a first edge that might be a heading.
 */
#ifndef FORMATS_EDGE_LIST_H
#define FORMATS_EDGE_LIST_H

#include "edges.h"

/* The fields that hold an edge. Where no heading names them, `count` is 0 and a weight optional. */
typedef struct edge_columns {
    int from, to, weight, count;
} edge_columns;

typedef struct named_edge {
    const char *from, *to;
    double weight;
    int64_t line;
    bool as_first; /* it is the first line, or a copy, as joined files have of their heading */
} named_edge;

/* ---- One line ------------------------------------------------------------------------------ */

/* The 'weight' of a Python dictionary, or 1 if it has none. */
static inline double dictionary_weight(const text *in, const char *at) {
    char quote = '\0';
    for (int depth = 0; *at != '\0'; ++at) {
        if (quote != '\0') {
            if (*at == '\\' && at[1] != '\0')
                ++at;
            else if (*at == quote)
                quote = '\0';
        } else if (*at == '\'' || *at == '"') {
            quote = *at;
            if (depth == 1 && strncmp(at + 1, "weight", 6) == 0 && at[7] == quote && at[8] == ':') {
                at += 9 + strspn(at + 9, " ");
                if (starts_with(at, "np.") && strchr(at, '(') != NULL) /* np.float64(0.5) */
                    at = strchr(at, '(') + 1;
                at += *at == '\'' || *at == '"';
                return parse_weight(in, at, strcspn(at, ",)}'\" "));
            }
        } else {
            depth += (*at == '{') - (*at == '}');
        }
    }
    return 1;
}

static inline bool is_dictionary(const char *field) {
    return *field == '{' && field[strlen(field) - 1] == '}';
}

/* All but the weight, which a heading need not have. */
static inline named_edge parse_ends(const text *in, const row *r, edge_columns at) {
    if (r->mixed)
        REJECT(in, "mixed separators; a name with a blank needs quotes or a heading such as "
                   "from,to, and a weight needs a decimal point");
    if (at.count > 0 && (r->count < at.count || r->filled > at.count))
        REJECT(in, "the heading has %d fields, but this line has %d", at.count, r->count);
    if ((at.count == 0 && (r->filled < 2 || r->filled > 3)) || *r->fields[at.from] == '\0' ||
        *r->fields[at.to] == '\0')
        REJECT(in, "expected FROM TO [WEIGHT], or columns under a heading such as from,to,weight");
    const named_edge edge = {r->fields[at.from], r->fields[at.to], 1, in->line, false};
    return edge;
}

static inline double row_weight(const text *in, const row *r, edge_columns at) {
    if (at.weight < 0 || (at.count == 0 && r->filled < 3))
        return 1;
    const char *const field = r->fields[at.weight];
    return is_dictionary(field) ? dictionary_weight(in, field)
                                : parse_weight(in, field, strlen(field));
}

/* ---- Headings ------------------------------------------------------------------------------ */

/* The field that is one of the null-ended `words`, in any case and with or without a suffix as in
 * source_id or FromNodeId; or -1. */
static inline int column_called(const text *in, const row *r, const char *const *words) {
    static const char *const suffixes[] = {"node", "id", "name"};
    int found = -1;
    for (int k = 0; k < r->filled; ++k) {
        for (const char *const *word = words; *word != NULL; ++word) {
            if (!starts_with(r->fields[k], *word))
                continue;
            const char *rest = r->fields[k] + strlen(*word);
            for (size_t s = 0; s < sizeof suffixes / sizeof *suffixes; ++s) {
                const char *const suffix = rest + strspn(rest, "_. ");
                rest = starts_with(suffix, suffixes[s]) ? suffix + strlen(suffixes[s]) : rest;
            }
            if (*rest == '\0' && found >= 0 && r->filled > 2)
                REJECT(in, "the columns \"%s\" and \"%s\" mean the same; rename one",
                       r->fields[found], r->fields[k]);
            found = *rest == '\0' ? k : found;
        }
    }
    return found;
}

/* The columns that the row names, or else those of a file with no such heading. */
static inline edge_columns find_columns(const text *in, const row *r) {
    static const char *const from[] = {"from", "source", "src", NULL};
    static const char *const to[] = {"to", "target", "dst", "dest", "destination", NULL};
    static const char *const weight[] = {"weight", "weights", "value", NULL};
    const edge_columns plain = {0, 1, 2, 0};
    edge_columns named = {column_called(in, r, from), column_called(in, r, to), -1, r->filled};
    if (named.from < 0 || named.to < 0)
        return plain;
    named.weight = column_called(in, r, weight);
    return named;
}

/* The comma, semicolon or tab of a line that is a heading with named columns; or else 0. */
static inline char heading_separator(const text *in, const char *line) {
    const char separator = line[strcspn(line, ",;\t#%{")];
    if (separator != ',' && separator != ';' && separator != '\t')
        return '\0';
    const text copy = load_text(NULL, line);
    row r;
    split(in, copy.bytes, separator, &r);
    const bool named = find_columns(in, &r).count > 0;
    free(copy.bytes);
    return (char)(named ? separator : '\0');
}

static inline bool is_number(const char *field) {
    double value = 0;
    return parse_number(field, strlen(field), &value) && isfinite(value);
}

/* Judges a first line that names no columns, and whose ends are edges[0], by the other edges. */
static inline bool is_heading(const text *in, const row *first, const named_edge *edges,
                              int64_t count) {
    const char *const from = edges[0].from, *const to = edges[0].to;
    bool others = false, all_numbers = true;
    for (const named_edge *e = edges + 1; e < edges + count; ++e) {
        if (e->as_first)
            continue;
        if (strcmp(e->from, from) == 0 || strcmp(e->from, to) == 0 || strcmp(e->to, from) == 0 ||
            strcmp(e->to, to) == 0)
            return false;
        others = true;
        all_numbers = all_numbers && is_number(e->from) && is_number(e->to);
    }
    if (!others)
        return false;
    const bool has_weight =
        first->filled > 2 && (is_number(first->fields[2]) || is_dictionary(first->fields[2]));
    if (!is_number(from) && !is_number(to) && !has_weight && (all_numbers || first->filled > 2))
        return true;
    if (!has_weight)
        remark(in, "read as an edge, though no other has \"%s\" or \"%s\"; put # before a heading",
               from, to);
    return false;
}

static inline void tell_of_heading(const text *in, const row *r, edge_columns at) {
    const char *const from = r->fields[at.from], *const to = r->fields[at.to];
    if (at.weight >= 0 && at.weight < r->filled)
        remark(in, "read as a heading: edges run from \"%s\" to \"%s\", and weigh \"%s\"", from, to,
               r->fields[at.weight]);
    else
        remark(in, "read as a heading: edges run from \"%s\" to \"%s\"%s", from, to,
               r->filled > 2 ? ", and weigh 1, as no column is called weight" : "");
}

/* ---- Nodes --------------------------------------------------------------------------------- */

/* A hash table of node numbers plus one, which is never more than half full. */
typedef struct name_table {
    int32_t *slots;
    size_t size;
} name_table;

/* The slot that has the name, or else the empty one where it belongs. */
static inline int32_t *slot_of(const graph *g, name_table table, const char *name) {
    size_t at = 0;
    for (const char *c = name; *c != '\0'; ++c)
        at = (at + (unsigned char)*c) * 2654435761u;
    at %= table.size;
    while (table.slots[at] != 0 && strcmp(g->names[table.slots[at] - 1], name) != 0)
        at = (at + 1) % table.size;
    return &table.slots[at];
}

static inline int32_t node_named(graph *g, name_table table, const char *name) {
    int32_t *const slot = slot_of(g, table, name);
    if (*slot == 0) {
        g->names[g->nodes++] = name;
        *slot = g->nodes;
    }
    return *slot - 1;
}

/* Whether a name among numbers looks like an accident: a word such as NA, or 7.0 beside 7. */
static inline bool is_stray(const graph *g, name_table table, const char *name) {
    if (name[strspn(name, "0123456789")] == '\0' && name[0] != '0')
        return false;
    if (!is_number(name))
        return true;
    const double value = strtod(name, NULL);
    char plain[32];
    (void)snprintf(plain, sizeof plain, "%.15g", value);
    return strcmp(plain, name) != 0 && *slot_of(g, table, plain) != 0;
}

/* Numbers the nodes of the edges. If most are numbers, it remarks on the first stray name. */
static inline void add_named_edges(text in, const named_edge *edges, int64_t count, graph *g) {
    const name_table table = {ZEROS(int32_t, 4 * count), 4 * (size_t)count};
    g->names = ZEROS(const char *, 2 * count);
    for (const named_edge *e = edges; e < edges + count; ++e) {
        const int32_t source = node_named(g, table, e->from);
        add_edge(g, source, node_named(g, table, e->to), e->weight);
    }
    int32_t numbers = 0;
    for (int32_t node = 0; node < g->nodes; ++node)
        numbers += is_number(g->names[node]);
    for (int64_t end = 0; end < 2 * count && numbers > g->nodes / 2; ++end) {
        const char *const name = end % 2 == 0 ? edges[end / 2].from : edges[end / 2].to;
        if (is_stray(g, table, name)) {
            in.line = edges[end / 2].line;
            remark(&in, "\"%s\" is a node of its own: names are compared as text, not as numbers",
                   name);
            break;
        }
    }
    free(table.slots);
}

/* ---- The whole list ------------------------------------------------------------------------ */

static inline bool same_fields(const row *a, const row *b) {
    bool same = a->filled == b->filled;
    for (int k = 0; k < a->filled && same; ++k)
        same = strcmp(a->fields[k], b->fields[k]) == 0;
    return same;
}

/* Reads on from `line`, which is the latest, or null at the end. It finds at least one edge. */
static inline void read_edge_list(text *in, char *line, graph *g) {
    line = skip_comments(in, line, false, g);
    if (line == NULL)
        fail(in->name, "the file has no edges");
    const char separator = heading_separator(in, line);
    row first, r;
    split(in, line, separator, &first);
    const text at_first = *in;
    const edge_columns at = find_columns(in, &first);
    named_edge *edges = ZEROS(named_edge, 1);
    edges[0] = parse_ends(in, &first, at);
    edges[0].as_first = true;

    int64_t count = 1;
    for (; next_row(in, separator, g, &r); ++count) {
        if (count == INT32_MAX / 2)
            REJECT(in, "too many edges");
        edges = (named_edge *)grow(edges, count, sizeof *edges);
        edges[count] = parse_ends(in, &r, at);
        edges[count].as_first = same_fields(&r, &first);
        if (!edges[count].as_first)
            edges[count].weight = row_weight(in, &r, at);
    }
    const bool headed = at.count > 0 || is_heading(&at_first, &first, edges, count);
    const double first_weight = headed ? 0 : row_weight(&at_first, &first, at);
    if (headed)
        tell_of_heading(&at_first, &first, at);

    int64_t kept = 0;
    for (int64_t e = 0; e < count; ++e) {
        if (edges[e].as_first)
            edges[e].weight = first_weight;
        if (!edges[e].as_first || !headed)
            edges[kept++] = edges[e];
    }
    if (kept == 0)
        fail(in->name, "the file has no edges");
    add_named_edges(*in, edges, kept, g);
    free(edges);
}

#endif
