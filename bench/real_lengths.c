#include "real_lengths.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct source {
    const char *path;
    FILE *file;
    long line_number;
    char line[128]; /* the start of a line, which holds all that is needed */
} source;

static _Noreturn void reject(const source *in, const char *why) {
    (void)fprintf(stderr, "bench: %s:%ld: %s\n", in->path, in->line_number, why);
    exit(EXIT_FAILURE);
}

static bool next_line(source *in) {
    size_t length = 0;
    int byte = feof(in->file) ? EOF : getc(in->file);
    const bool found = byte != EOF;
    for (; byte != EOF && byte != '\n'; byte = getc(in->file))
        if (length + 1 < sizeof in->line)
            in->line[length++] = (char)byte;
    if (ferror(in->file))
        reject(in, strerror(errno));
    in->line[length] = '\0';
    in->line_number += found;
    return found;
}

/* Reads the first `count` numbers of the next line that is neither blank nor a comment. */
static bool next_numbers(source *in, int64_t *numbers, int count) {
    while (next_line(in)) {
        char *at = in->line + strspn(in->line, " \t\r");
        if (strchr("%#", *at) != NULL)
            continue;
        for (int i = 0; i < count; ++i) {
            const char *const start = at;
            numbers[i] = strtoll(start, &at, 10);
            if (at == start || numbers[i] < 0 || numbers[i] > INT32_MAX)
                reject(in, "expected a whole number in [0, 2^31)");
        }
        return true;
    }
    return false;
}

static void read_frames(source *in, shape *to) {
    for (int64_t atoms = 0; next_numbers(in, &atoms, 1);) {
        shape_append(to, atoms);
        for (int64_t line = 0; line <= atoms; ++line)
            if (!next_line(in))
                reject(in, "the file ends within a frame");
    }
}

static int compare(const void *left, const void *right) {
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Each mention of a node becomes the key 2 node + 1 if it adds to the node's length, or 2 node if
 * it only shows that the node exists. Sorting then groups them. */
static void read_entries(source *in, bool is_matrix, shape *to) {
    int64_t rows = 0;
    if (is_matrix && !next_numbers(in, &rows, 1))
        reject(in, "expected the matrix's size");
    size_t count = 0;
    size_t capacity = (size_t)rows + 2;
    int64_t *keys = allocate(capacity * sizeof *keys);
    for (int64_t row = 1; row <= rows; ++row)
        keys[count++] = 2 * row;
    for (int64_t entry[2]; next_numbers(in, entry, 2);) {
        if (is_matrix && (entry[0] < 1 || entry[0] > rows))
            reject(in, "the row is outside the matrix");
        if (count + 2 > capacity)
            keys = reallocate(keys, (capacity *= 2) * sizeof *keys);
        keys[count++] = 2 * entry[0] + 1;
        keys[count++] = 2 * entry[is_matrix ? 0 : 1];
    }
    qsort(keys, count, sizeof *keys, compare);
    int64_t length = 0;
    for (size_t i = 0; i < count; ++i) {
        length += keys[i] % 2;
        if (i + 1 == count || keys[i + 1] / 2 != keys[i] / 2) {
            shape_append(to, length);
            length = 0;
        }
    }
    free(keys);
}

shape read_lengths(const char *path) {
    source in = {path, fopen(path, "r"), 0, ""};
    if (in.file == NULL)
        reject(&in, strerror(errno));
    const char *const dot = strrchr(path, '.');
    const char *const suffix = dot != NULL ? dot : "";
    shape result = shape_begin(0);
    if (strcmp(suffix, ".xyz") == 0)
        read_frames(&in, &result);
    else
        read_entries(&in, strcmp(suffix, ".mtx") == 0, &result);
    if (result.n == 0)
        reject(&in, "the file has no elements");
    (void)fclose(in.file);
    return result;
}
