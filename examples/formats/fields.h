/* Cuts the lines of a table into fields, as spreadsheets and scripts write them.
 *
 * Blanks, a comma or a semicolon lie between fields. A field may be in double quotes, where "" is
 * one quote. From the third field on, a Python dictionary is one field. # or % at the start of a
 * field begins a comment, but after a comma or semicolon only if a blank follows: #N/A is a value.
 */
#ifndef FORMATS_FIELDS_H
#define FORMATS_FIELDS_H

#include "text.h"

enum { most_fields = 64 };

typedef struct row {
    char *fields[most_fields];
    int count;
    int filled; /* the count without any empty fields at the end */
    bool mixed; /* the fields have different things between them */
} row;

static inline bool is_comment(const char *string) { return *string == '#' || *string == '%'; }

/* Removes the quotes of a field in place, and returns what follows the closing one. */
static inline char *unquote(const text *in, char *field) {
    char *from = field + 1, *to = field;
    for (; *from != '"' || from[1] == '"'; from += *from == '"' ? 2 : 1) {
        if (*from == '\0')
            REJECT(in, "a quote is not closed");
        *to++ = *from;
    }
    *to = '\0';
    return from + 1;
}

/* Where a field without quotes ends: at one of `stops` or a comment, less any blanks before it. */
static inline char *bare_end(const text *in, char *field, const char *stops) {
    char *end = field;
    while (strchr(stops, *end) == NULL && !(end[0] == ' ' && is_comment(end + 1)))
        ++end;
    if (strchr(stops, *end) == NULL && strchr(" \t", end[2]) == NULL)
        REJECT(in, "\"%.20s\" could be part of a name: quote the name, or put a blank after the %c",
               end + 1, end[1]);
    while (end > field && isblank((unsigned char)end[-1]))
        --end;
    return end;
}

/* Cuts a line in place. If it has the `separator`, which is 0 for none, then nothing else ends a
 * field, so that names can have blanks in them. */
static inline void split(const text *in, char *line, char separator, row *out) {
    const char alone[] = {separator, '\0'};
    const char *const stops = strpbrk(line, alone) != NULL ? alone : " \t,;";
    char first_gap = '\0';
    out->count = out->filled = 0;
    out->mixed = false;
    for (char *at = line; at != NULL;) {
        if (out->count == most_fields)
            REJECT(in, "the line has more than %d fields", most_fields);
        char *const field = at;
        char *const brace = *field == '{' && out->count >= 2 ? strrchr(field, '}') : NULL;
        char *const end = *field == '"'   ? unquote(in, field)
                          : brace != NULL ? brace + 1
                                          : bare_end(in, field, stops);
        at = end + strspn(end, " \t");
        const bool punctuated = *at == ',' || *at == ';';
        const bool tabbed = memchr(end, '\t', (size_t)(at - end)) != NULL;
        const char gap = (char)(punctuated ? *at : tabbed ? '\t' : ' ');
        if (at == end && !punctuated && *at != '\0')
            REJECT(in, "expected a separator before \"%.20s\"", at);
        at += punctuated ? 1 + strspn(at + 1, " \t") : 0;
        const bool comment = is_comment(at) && (!punctuated || isblank((unsigned char)at[1]));
        if (comment || (*at == '\0' && !punctuated))
            at = NULL;
        else if (out->count == 0)
            first_gap = gap;
        else
            out->mixed |= gap != first_gap;
        *end = '\0';
        out->fields[out->count++] = field;
        out->filled = *field != '\0' ? out->count : out->filled;
    }
}

#endif
