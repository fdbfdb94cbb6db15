/* What the readers share: a text in memory, its lines and numbers, and errors that name the line.
 * Bad input and a lack of memory end the program. Define PROGRAM, its name in messages, first.
 */
#ifndef FORMATS_TEXT_H
#define FORMATS_TEXT_H

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#define NORETURN [[noreturn]]
#else
#define NORETURN _Noreturn
#endif

typedef struct text {
    const char *name;
    char *bytes;  /* the caller frees them; readers cut them up in place, and point into them */
    char *rest;   /* what follows the latest line */
    int64_t line; /* that line's number, from 1 */
} text;

/* ---- Messages ------------------------------------------------------------------------------ */

NORETURN static inline void fail(const char *what, const char *why) {
    (void)fprintf(stderr, PROGRAM ": %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

/* Writes to standard error about the latest line. Readers report every guess in this way. */
static inline void remark(const text *in, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(stderr, PROGRAM ": %s:%lld: ", in->name, (long long)in->line);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
}

#define REJECT(in, ...) (remark(in, __VA_ARGS__), exit(EXIT_FAILURE))

/* ---- Memory -------------------------------------------------------------------------------- */

static inline void *allocated(void *memory) {
    if (memory == NULL)
        fail("allocating", "out of memory");
    return memory;
}

/* The spare item keeps an empty array from being null. */
#define ZEROS(type, count) ((type *)allocated(calloc((size_t)(count) + 1, sizeof(type))))

/* Makes room for item `index` of an array that grows one item at a time. */
static inline void *grow(void *array, int64_t index, size_t item_bytes) {
    const bool full = (index & (index - 1)) == 0;
    return full ? allocated(realloc(array, (2 * (size_t)index + 1) * item_bytes)) : array;
}

/* ---- Lines --------------------------------------------------------------------------------- */

/* Cuts off the next line, which LF, CRLF, CR or the end of the text may end; null after the last.
 * Files that were joined can have a byte order mark on any line. */
static inline char *next_line(text *in) {
    char *const line = in->rest;
    if (*line == '\0')
        return NULL;
    char *const end = line + strcspn(line, "\r\n");
    in->rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    ++in->line;
    return line + (strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
}

/* The next line that is not blank, from its first field. */
static inline char *next_filled_line(text *in) {
    for (char *line = next_line(in); line != NULL; line = next_line(in)) {
        while (isspace((unsigned char)*line))
            ++line;
        if (*line != '\0')
            return line;
    }
    return NULL;
}

/* The whole of a file, of standard input if the path is -, or else of `built_in` if it is null. */
static inline text load_text(const char *path, const char *built_in) {
    text in = {path != NULL ? path : "the built-in sample", NULL, NULL, 0};
    if (path == NULL) {
        in.rest = in.bytes = ZEROS(char, strlen(built_in));
        memcpy(in.bytes, built_in, strlen(built_in) + 1);
        return in;
    }
    FILE *const file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (file == NULL)
        fail(path, strerror(errno));
    size_t length = 0, capacity = 2048;
    do {
        capacity *= 2;
        in.rest = in.bytes = (char *)allocated(realloc(in.bytes, capacity + 1));
        length += fread(in.bytes + length, 1, capacity - length, file);
        if (ferror(file))
            fail(path, strerror(errno));
    } while (!feof(file));
    (void)fclose(file);
    in.bytes[length] = '\0';

    const size_t clean = strlen(in.bytes);
    if (clean != length) {
        in.line = 1;
        for (const char *c = in.bytes; c < in.bytes + clean; ++c)
            in.line += c[0] == '\n' || (c[0] == '\r' && c[1] != '\n');
        REJECT(&in, "a NUL byte; save the file as UTF-8 text");
    }
    return in;
}

/* ---- Words and numbers --------------------------------------------------------------------- */

/* Ignores the case of `string`. */
static inline bool starts_with(const char *string, const char *lower_case) {
    for (; *lower_case != '\0'; ++lower_case, ++string)
        if (tolower((unsigned char)*string) != (unsigned char)*lower_case)
            return false;
    return true;
}

/* Whether the first `length` characters are a number. Fortran's 1.5D-3 is one. */
static inline bool parse_number(const char *field, size_t length, double *value) {
    char *end = NULL, respelled[64];
    *value = strtod(field, &end);
    if (tolower((unsigned char)*end) == 'd' && end < field + length && length < sizeof respelled) {
        memcpy(respelled, field, length);
        respelled[length] = '\0';
        respelled[end - field] = 'e';
        *value = strtod(respelled, &end);
        return *end == '\0';
    }
    return length > 0 && end == field + length;
}

/* Whether the string, but for blanks around it, is a whole number from `low` to `high`. */
static inline bool parse_whole(const char *string, int64_t low, int64_t high, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(string, &end, 10);
    return end != string && end[strspn(end, " \t")] == '\0' && errno == 0 && *value >= low &&
           *value <= high;
}

#endif
