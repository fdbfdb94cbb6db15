/* Reads the frames of an XYZ or extended XYZ file.
 *
 * A frame's Properties give its columns. The forces are the column called force or forces, or else
 * the first 3-vector with "force" in its name. Without Properties, a line is a species and a
 * position, and any further columns are left out, with a remark.
 */
#ifndef FORMATS_XYZ_H
#define FORMATS_XYZ_H

#include "segops.h"
#include "text.h"

#include <math.h>

/* Where a frame's atom lines keep things. */
typedef struct columns {
    long count, position, force; /* with no forces, `force` is -1 */
    bool declared;               /* by Properties, so that the count is exact */
    int force_choices;
    const char *force_name; /* in the text, up to a colon */
} columns;

/* All frames' atoms, end to end. Frame f holds the atoms [offsets[f], offsets[f + 1]). */
typedef struct batch {
    int64_t atoms, frames;
    segops_vec3d *positions, *forces; /* a frame with no forces has zeros */
    int64_t *offsets;
    columns *layouts;        /* for each frame */
    bool undeclared_columns; /* some were left out */
} batch;

/* ---- Fields -------------------------------------------------------------------------------- */

static inline const char *skip_space(const char *string) {
    while (isspace((unsigned char)*string))
        ++string;
    return string;
}

/* A field ends at white space that is not within a quoted value. Any other quote is just text. */
static inline int field_length(const char *field) {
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

static inline const char *next_field(const char *field) {
    return skip_space(field + field_length(field));
}

/* ---- A frame's comment line ---------------------------------------------------------------- */

/* Takes the 3-vector that starts at column layout->count for what its name says. */
static inline void assign_vector(const text *in, const char *name, columns *layout) {
    if (starts_with(name, "pos:") || starts_with(name, "positions:")) {
        if (layout->position >= 0)
            REJECT(in, "Properties has two columns of positions; rename one");
        layout->position = layout->count;
    }
    const char *part = name;
    while (*part != ':' && !starts_with(part, "force"))
        ++part;
    if (*part == ':')
        return;
    if (++layout->force_choices == 1 || starts_with(name, "force:") ||
        starts_with(name, "forces:")) {
        layout->force = layout->count;
        layout->force_name = name;
    }
}

/* Reads name:type:count triples, such as species:S:1:pos:R:3. */
static inline columns parse_properties(const text *in, const char *list) {
    columns layout = {0, -1, -1, true, 0, NULL};
    for (const char *name = list + (*list == '"' || *list == '\'');;) {
        const char *const colon = name + strcspn(name, ": \t");
        char *end = NULL;
        const bool typed = colon[0] == ':' && isalpha((unsigned char)colon[1]) && colon[2] == ':';
        const long width = typed ? strtol(colon + 3, &end, 10) : 0;
        if (width < 1 || width > INT32_MAX - layout.count || strchr(":\"' \t", *end) == NULL)
            REJECT(in, "Properties needs name:type:count, but has \"%.*s\"", field_length(name),
                   name);
        if (width == 3 && toupper((unsigned char)colon[1]) == 'R')
            assign_vector(in, name, &layout);
        layout.count += width;
        if (*end != ':')
            break;
        name = end + 1;
    }
    if (layout.position < 0)
        REJECT(in, "Properties has no pos:R:3");
    return layout;
}

static inline columns parse_comment(const text *in, const char *comment) {
    for (const char *field = comment; *field != '\0'; field = next_field(field)) {
        if (starts_with(field, "properties")) {
            const char *const equals = skip_space(field + strlen("properties"));
            if (*equals == '=')
                return parse_properties(in, skip_space(equals + 1));
        }
    }
    const columns plain = {4, 1, -1, false, 0, NULL};
    return plain;
}

/* ---- Atoms and frames ---------------------------------------------------------------------- */

static inline segops_vec3d parse_vector(const text *in, const char *field, long column) {
    for (long skipped = 0; skipped < column; ++skipped)
        field = next_field(field);
    double parts[3];
    for (int k = 0; k < 3; ++k, field = next_field(field))
        if (!parse_number(field, (size_t)field_length(field), &parts[k]) || !isfinite(parts[k]))
            REJECT(in, "column %ld, \"%.*s\", is not a finite number", column + k + 1,
                   field_length(field), field);
    const segops_vec3d vector = {parts[0], parts[1], parts[2]};
    return vector;
}

static inline void parse_atom(const text *in, const char *line, columns layout, batch *all) {
    long found = 0;
    for (const char *field = line; *field != '\0'; field = next_field(field))
        ++found;
    if (found < layout.count || (layout.declared && found > layout.count))
        REJECT(in, "an atom needs %ld columns, but this line has %ld", layout.count, found);
    if (found > layout.count && !all->undeclared_columns) {
        remark(in, "no Properties name these %ld columns, so 2 to 4 are the position", found);
        all->undeclared_columns = true;
    }

    const segops_vec3d none = {0, 0, 0};
    all->positions = (segops_vec3d *)grow(all->positions, all->atoms, sizeof none);
    all->forces = (segops_vec3d *)grow(all->forces, all->atoms, sizeof none);
    all->positions[all->atoms] = parse_vector(in, line, layout.position);
    all->forces[all->atoms++] = layout.force >= 0 ? parse_vector(in, line, layout.force) : none;
}

/* Whether a line could be an atom, even a damaged one, rather than a comment. */
static inline bool resembles_atom(const char *line) {
    int numbers = 0;
    double value = 0;
    for (const char *field = next_field(line); *field != '\0'; field = next_field(field))
        numbers += parse_number(field, (size_t)field_length(field), &value);
    return numbers >= 2 && strchr(line, '=') == NULL;
}

/* Reads the frame that `line` begins, and returns the line that begins the next. */
static inline const char *read_frame(text *in, const char *line, batch *all) {
    const int64_t count_line = in->line;
    int64_t count = 0;
    if (!parse_whole(line, 0, INT64_MAX, &count))
        REJECT(in, "expected a frame's atom count, but found \"%.40s\"", line);

    /* After blank lines comes either the comment or, if the comment itself was blank, the rest. */
    columns layout = parse_comment(in, "");
    line = next_filled_line(in);
    if (line != NULL) {
        const bool is_count = line[strspn(line, "0123456789 \t")] == '\0';
        if (in->line == count_line + 1 || !(count > 0 ? resembles_atom(line) : is_count)) {
            layout = parse_comment(in, line);
            line = next_filled_line(in);
        }
    }
    for (int64_t atom = 0; atom < count; ++atom, line = next_filled_line(in)) {
        if (line == NULL)
            REJECT(in, "the file ends after %lld of the %lld atoms that line %lld announces",
                   (long long)atom, (long long)count, (long long)count_line);
        parse_atom(in, line, layout, all);
    }
    all->layouts = (columns *)grow(all->layouts, all->frames, sizeof layout);
    all->layouts[all->frames++] = layout;
    all->offsets = (int64_t *)grow(all->offsets, all->frames, sizeof(int64_t));
    all->offsets[all->frames] = all->atoms;
    return line;
}

/* ---- For the program ----------------------------------------------------------------------- */

/* At least one frame. The text must outlive the batch. */
static inline batch read_xyz(text *in) {
    batch all = {0, 0, NULL, NULL, ZEROS(int64_t, 1), NULL, false};
    const char *line = next_filled_line(in);
    if (line == NULL)
        fail(in->name, "no frames");
    while (line != NULL)
        line = read_frame(in, line, &all);
    return all;
}

/* Prints a comment line that names the column of forces wherever there was a choice of them, and
 * wherever the column changes. It prints nothing if the file has only one. */
static inline void print_force_columns(const batch *all) {
    const char *current = NULL;
    bool printed = false;
    for (int64_t f = 0; f < all->frames; ++f) {
        const char *const name = all->layouts[f].force_name;
        if (name == NULL)
            continue;
        const size_t length = strcspn(name, ":");
        const bool changed = current != NULL && strncmp(name, current, length + 1) != 0;
        if (changed || (all->layouts[f].force_choices > 1 && !printed)) {
            printf("# from frame %lld, the forces are the column %.*s\n", (long long)f, (int)length,
                   name);
            printed = true;
        }
        current = name;
    }
}

static inline void free_batch(const batch *all) {
    free(all->positions);
    free(all->forces);
    free(all->offsets);
    free(all->layouts);
}

#endif
