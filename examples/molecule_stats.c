/* Prints each frame's atom count, centroid and force statistics from an (extended) XYZ file.
 *
 *     nvcc -x cu -arch=native -O2 -I path/to/segops molecule_stats.c -o molecule_stats
 *     cc -O2 -I path/to/segops molecule_stats.c -lm -o molecule_stats        (CPU only)
 *
 *     molecule_stats [--cpu] [FILE]
 *
 * With no FILE it uses a small built-in batch; - reads standard input. The forces are the column
 * called force or forces, or else the first 3-vector with "force" in its name.
 */
#define SEGOPS_ONLY(X)                                                                             \
    X(count, i64) X(mean, vec3d) X(sum, vec3d) X(max_norm, vec3d) X(rms_norm, vec3d)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char built_in_batch[] = "3\n"
                                     "Properties=species:S:1:pos:R:3:forces:R:3 name=water\n"
                                     "O  0.000  0.000  0.117   0.00  0.00  0.40\n"
                                     "H  0.000  0.757 -0.468   0.00  0.15 -0.20\n"
                                     "H  0.000 -0.757 -0.468   0.00 -0.15 -0.20\n"
                                     "2\n"
                                     "Properties=species:S:1:pos:R:3:forces:R:3 name=nitrogen\n"
                                     "N  4.000  0.000  0.000  -1.20  0.00  0.00\n"
                                     "N  5.080  0.000  0.000   1.20  0.00  0.00\n"
                                     "1\n"
                                     "argon, with no forces\n"
                                     "Ar 0.000  6.000  0.000\n";

/* All frames' atoms, end to end. Frame f holds the atoms [offsets[f], offsets[f + 1]). */
typedef struct batch {
    int64_t atoms, frames;
    segops_vec3d *positions, *forces;
    int64_t *offsets;
    bool *has_forces;
} batch;

#ifdef __cplusplus
#define NORETURN [[noreturn]]
#else
#define NORETURN _Noreturn
#endif

NORETURN static void fail(const char *what, const char *why) {
    (void)fprintf(stderr, "molecule_stats: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

/* Makes room for item `index` of an array that grows one item at a time. */
static void *grow(void *array, int64_t index, size_t item_bytes) {
    if ((index & (index - 1)) != 0)
        return array;
    void *const larger = realloc(array, (2 * (size_t)index + 1) * item_bytes);
    if (larger == NULL)
        fail("reading", "out of memory");
    return larger;
}

/* ---- Reading ------------------------------------------------------------------------------- */

typedef struct reader {
    const char *name;
    FILE *file; /* or else `text` */
    const char *text;
    char *line;
    int64_t line_number, capacity;
    bool after_return;
} reader;

/* Where a frame's atom lines keep things. Plain XYZ has no `exact` count of columns. */
typedef struct columns {
    long count, position, force;
    bool exact;
} columns;

NORETURN static void reject(const reader *in, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(stderr, "molecule_stats: %s:%lld: ", in->name, (long long)in->line_number);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static int next_byte(reader *in) {
    if (in->file == NULL)
        return *in->text != '\0' ? *in->text++ : EOF;
    const int byte = feof(in->file) ? EOF : getc(in->file);
    if (byte == EOF && ferror(in->file))
        fail(in->name, strerror(errno));
    return byte;
}

/* Returns the next line, which LF, CRLF, CR or the end of the file may end; null after the last. */
static const char *next_line(reader *in) {
    int byte = next_byte(in);
    if (byte == '\n' && in->after_return)
        byte = next_byte(in);
    if (byte == EOF)
        return NULL;
    ++in->line_number;
    for (int64_t length = 0;; ++length, byte = next_byte(in)) {
        if (byte == '\0')
            reject(in, "a NUL byte; this is not ASCII or UTF-8 text");
        if (length == in->capacity)
            in->line = (char *)grow(in->line, in->capacity++, 1);
        const bool ends = byte == EOF || byte == '\n' || byte == '\r';
        in->line[length] = (char)(ends ? 0 : byte);
        if (ends)
            break;
    }
    in->after_return = byte == '\r';
    return in->line + (strncmp(in->line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0); /* byte order mark */
}

static const char *skip_space(const char *text) {
    while (isspace((unsigned char)*text))
        ++text;
    return text;
}

/* The next line that is not blank, from its first field. */
static const char *next_filled_line(reader *in) {
    const char *line = next_line(in);
    while (line != NULL && *skip_space(line) == '\0')
        line = next_line(in);
    return line != NULL ? skip_space(line) : NULL;
}

/* A field ends at white space that is not within a quoted value. Any other quote is just text. */
static int field_length(const char *field) {
    int length = 0;
    for (bool quoted = false; field[length] != '\0' && length < INT32_MAX; ++length) {
        if (!quoted && isspace((unsigned char)field[length]))
            break;
        if (field[length] == '"' && (length == 0 || field[length - 1] != '\\'))
            quoted = !quoted && (length == 0 || field[length - 1] == '=') &&
                     strchr(field + length + 1, '"') != NULL;
    }
    return length;
}

static const char *next_field(const char *field) { return skip_space(field + field_length(field)); }

static bool parse_number(const char *field, double *value) {
    char *end = NULL;
    *value = strtod(field, &end);
    return end != field && end == field + field_length(field);
}

static bool starts_with(const char *text, const char *lower_case) {
    while (*lower_case != '\0' && tolower((unsigned char)*text) == *lower_case) {
        ++text;
        ++lower_case;
    }
    return *lower_case == '\0';
}

/* Reads name:type:count triples, such as species:S:1:pos:R:3. */
static columns parse_properties(const reader *in, const char *list) {
    columns layout = {0, -1, -1, true};
    for (const char *name = list + (*list == '"' || *list == '\'');;) {
        const char *const colon = name + strcspn(name, ": \t");
        char *end = NULL;
        const bool typed = colon[0] == ':' && isalpha((unsigned char)colon[1]) && colon[2] == ':';
        const long width = typed ? strtol(colon + 3, &end, 10) : 0;
        if (width < 1 || width > INT32_MAX - layout.count || strchr(":\"' \t", *end) == NULL)
            reject(in, "Properties needs name:type:count, but has \"%.*s\"", field_length(name),
                   name);

        if (width == 3 && toupper((unsigned char)colon[1]) == 'R') {
            if (starts_with(name, "pos:") || starts_with(name, "positions:"))
                layout.position = layout.count;
            if (starts_with(name, "force:") || starts_with(name, "forces:"))
                layout.force = layout.count;
            for (const char *part = name; part < colon && layout.force < 0; ++part)
                layout.force = starts_with(part, "force") ? layout.count : -1;
        }
        layout.count += width;
        if (*end != ':')
            break;
        name = end + 1;
    }
    if (layout.position < 0)
        reject(in, "Properties has no pos:R:3");
    return layout;
}

static columns parse_comment(const reader *in, const char *comment) {
    for (const char *field = skip_space(comment); *field != '\0'; field = next_field(field)) {
        if (starts_with(field, "properties")) {
            const char *const equals = skip_space(field + strlen("properties"));
            if (*equals == '=')
                return parse_properties(in, skip_space(equals + 1));
        }
    }
    const columns plain = {4, 1, -1, false};
    return plain;
}

static segops_vec3d parse_vector(const reader *in, const char *field, long column) {
    for (long skipped = 0; skipped < column; ++skipped)
        field = next_field(field);
    double parts[3];
    for (int k = 0; k < 3; ++k, field = next_field(field))
        if (!parse_number(field, &parts[k]) || !isfinite(parts[k]))
            reject(in, "column %ld, \"%.*s\", is not a finite number", column + k + 1,
                   field_length(field), field);
    const segops_vec3d vector = {parts[0], parts[1], parts[2]};
    return vector;
}

static void parse_atom(const reader *in, const char *line, columns layout, batch *all) {
    long found = 0;
    for (const char *field = line; *field != '\0'; field = next_field(field))
        ++found;
    if (found < layout.count || (layout.exact && found > layout.count))
        reject(in, "an atom needs %ld columns, but this line has %ld", layout.count, found);

    const segops_vec3d none = {0, 0, 0};
    all->positions = (segops_vec3d *)grow(all->positions, all->atoms, sizeof none);
    all->forces = (segops_vec3d *)grow(all->forces, all->atoms, sizeof none);
    all->positions[all->atoms] = parse_vector(in, line, layout.position);
    all->forces[all->atoms++] = layout.force >= 0 ? parse_vector(in, line, layout.force) : none;
}

/* Whether a line could be an atom, even a damaged one, rather than a comment. */
static bool resembles_atom(const char *line) {
    int numbers = 0;
    double value = 0;
    for (const char *field = next_field(line); *field != '\0'; field = next_field(field))
        numbers += parse_number(field, &value);
    return numbers >= 2 && strchr(line, '=') == NULL;
}

static int64_t parse_count(const reader *in, const char *line) {
    char *end = NULL;
    errno = 0;
    const long long count = strtoll(line, &end, 10);
    if (end == line || *skip_space(end) != '\0' || count < 0 || errno != 0)
        reject(in, "expected a frame's atom count, but found \"%.40s\"", line);
    return count;
}

/* Reads the frame that `line` begins, and returns the line that begins the next. */
static const char *read_frame(reader *in, const char *line, batch *all) {
    const int64_t count = parse_count(in, line);
    const int64_t count_line = in->line_number;

    /* After blank lines comes either the comment or, if the comment itself was blank, the rest. */
    columns layout = parse_comment(in, "");
    line = next_filled_line(in);
    if (line != NULL) {
        const bool is_count = line[strspn(line, "0123456789 \t")] == '\0';
        if (in->line_number == count_line + 1 || !(count > 0 ? resembles_atom(line) : is_count)) {
            layout = parse_comment(in, line);
            line = next_filled_line(in);
        }
    }
    for (int64_t atom = 0; atom < count; ++atom, line = next_filled_line(in)) {
        if (line == NULL)
            reject(in, "the file ends after %lld of the %lld atoms that line %lld announces",
                   (long long)atom, (long long)count, (long long)count_line);
        parse_atom(in, line, layout, all);
    }
    all->has_forces = (bool *)grow(all->has_forces, all->frames, sizeof(bool));
    all->has_forces[all->frames++] = layout.force >= 0;
    all->offsets = (int64_t *)grow(all->offsets, all->frames, sizeof(int64_t));
    all->offsets[all->frames] = all->atoms;
    return line;
}

static batch read_batch(const char *path) {
    reader in = {path != NULL ? path : "built-in batch", NULL, built_in_batch, NULL, 0, 0, false};
    if (path != NULL) {
        in.file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
        if (in.file == NULL)
            fail(path, strerror(errno));
    }
    batch all = {0, 0, NULL, NULL, (int64_t *)grow(NULL, 0, sizeof(int64_t)), NULL};
    all.offsets[0] = 0;
    const char *line = next_filled_line(&in);
    if (line == NULL)
        fail(in.name, "no frames");
    while (line != NULL)
        line = read_frame(&in, line, &all);
    if (in.file != NULL)
        (void)fclose(in.file);
    free(in.line);
    return all;
}

/* ---- Reducing ------------------------------------------------------------------------------ */

#define CHECK(call) check(call, #call)

static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        fail(call, segops_status_string(status));
}

/* Memory that the context can work on, holding a copy of `host` unless that is null. */
static void *upload(segops_context *ctx, const void *host, size_t bytes) {
    void *array = NULL;
    CHECK(segops_alloc(ctx, &array, bytes));
    if (host != NULL)
        CHECK(segops_copy(ctx, array, host, bytes));
    return array;
}

/* Moves an array from the context to the host. */
static void *download(segops_context *ctx, void *array, size_t bytes) {
    void *const host = grow(NULL, 0, bytes);
    CHECK(segops_copy(ctx, host, array, bytes));
    CHECK(segops_free(ctx, array));
    return host;
}

typedef struct statistics {
    int64_t *atoms;
    segops_vec3d *centroid, *net_force;
    double *max_force, *rms_force;
} statistics;

static statistics measure(segops_context *ctx, const batch *all) {
    const size_t n = (size_t)all->atoms;
    const size_t m = (size_t)all->frames;
    const size_t vector = sizeof(segops_vec3d);
    int64_t *offsets = (int64_t *)upload(ctx, all->offsets, (m + 1) * sizeof(int64_t));
    segops_vec3d *positions = (segops_vec3d *)upload(ctx, all->positions, n * vector);
    segops_vec3d *forces = (segops_vec3d *)upload(ctx, all->forces, n * vector);
    statistics out = {(int64_t *)upload(ctx, NULL, m * sizeof(int64_t)),
                      (segops_vec3d *)upload(ctx, NULL, m * vector),
                      (segops_vec3d *)upload(ctx, NULL, m * vector),
                      (double *)upload(ctx, NULL, m * sizeof(double)),
                      (double *)upload(ctx, NULL, m * sizeof(double))};

    /* Each call covers every frame. On the GPU it is one launch, and does not wait. */
    const segops_segments frames = segops_offsets(offsets, all->atoms, all->frames);
    CHECK(segops_count(ctx, frames, out.atoms));
    CHECK(segops_mean(ctx, frames, positions, out.centroid));
    CHECK(segops_sum(ctx, frames, forces, out.net_force));
    CHECK(segops_max_norm(ctx, frames, forces, out.max_force));
    CHECK(segops_rms_norm(ctx, frames, forces, out.rms_force));
    CHECK(segops_sync(ctx));

    CHECK(segops_free(ctx, offsets));
    CHECK(segops_free(ctx, positions));
    CHECK(segops_free(ctx, forces));
    out.atoms = (int64_t *)download(ctx, out.atoms, m * sizeof(int64_t));
    out.centroid = (segops_vec3d *)download(ctx, out.centroid, m * vector);
    out.net_force = (segops_vec3d *)download(ctx, out.net_force, m * vector);
    out.max_force = (double *)download(ctx, out.max_force, m * sizeof(double));
    out.rms_force = (double *)download(ctx, out.rms_force, m * sizeof(double));
    return out;
}

/* ---- Printing ------------------------------------------------------------------------------ */

static void print_table(const batch *all, const statistics *out) {
    bool any_forces = false;
    for (int64_t f = 0; f < all->frames; ++f)
        any_forces |= all->has_forces[f];
    printf("%6s %7s %11s %11s %11s", "frame", "atoms", "centroid_x", "centroid_y", "centroid_z");
    if (any_forces)
        printf(" %11s %11s %11s %11s %11s", "net_force_x", "net_force_y", "net_force_z",
               "max_force", "rms_force");
    putchar('\n');

    for (int64_t f = 0; f < all->frames; ++f) {
        const segops_vec3d centroid = out->centroid[f];
        const segops_vec3d net = out->net_force[f];
        printf("%6lld %7lld", (long long)f, (long long)out->atoms[f]);
        if (out->atoms[f] > 0)
            printf(" %11.6f %11.6f %11.6f", centroid.x, centroid.y, centroid.z);
        if (out->atoms[f] > 0 && all->has_forces[f])
            printf(" %11.3e %11.3e %11.3e %11.6g %11.6g", net.x, net.y, net.z, out->max_force[f],
                   out->rms_force[f]);
        putchar('\n');
    }
}

int main(int argc, char **argv) {
    const char *path = NULL;
    bool on_cpu = false;
    for (int i = 1; i < argc; ++i) {
        if (strcmp(argv[i], "--cpu") == 0)
            on_cpu = true;
        else if (path == NULL && (argv[i][0] != '-' || argv[i][1] == '\0'))
            path = argv[i];
        else
            fail(argv[i], "usage: molecule_stats [--cpu] [FILE]");
    }
    const batch all = read_batch(path);

    segops_context ctx;
    CHECK(on_cpu ? segops_init_cpu(&ctx) : segops_init(&ctx));
    const statistics out = measure(&ctx, &all);
    printf("# %lld frames, %lld atoms, on the %s\n", (long long)all.frames, (long long)all.atoms,
           segops_on_gpu(&ctx) ? "GPU" : "CPU");
    CHECK(segops_destroy(&ctx));
    print_table(&all, &out);

    void *const arrays[] = {all.positions, all.forces,    all.offsets,   all.has_forces, out.atoms,
                            out.centroid,  out.net_force, out.max_force, out.rms_force};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; ++i)
        free(arrays[i]);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("standard output", strerror(errno));
    return 0;
}
