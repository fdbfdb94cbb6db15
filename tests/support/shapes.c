#include "shapes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *reallocate(void *memory, size_t bytes) {
    void *const moved = realloc(memory, bytes > 0 ? bytes : 1);
    if (moved == NULL) {
        (void)fprintf(stderr, "no memory for %zu bytes\n", bytes);
        abort();
    }
    return moved;
}

void *allocate(size_t bytes) { return reallocate(NULL, bytes); }

/* SplitMix64. */
uint64_t next_random(uint64_t *seed) {
    uint64_t bits = *seed += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

int64_t random_below(uint64_t *seed, int64_t limit) {
    return (int64_t)(next_random(seed) % (uint64_t)limit);
}

shape shape_begin(int64_t padding) {
    const shape result = {padding, 0, allocate(sizeof(int64_t)), 1};
    result.offsets[0] = padding;
    return result;
}

void shape_append(shape *to, int64_t length) {
    if (to->m + 1 == to->capacity) {
        to->capacity *= 2;
        to->offsets = reallocate(to->offsets, (size_t)to->capacity * sizeof(int64_t));
    }
    to->n += length;
    to->offsets[++to->m] = to->n;
}

void shape_free(shape *old) {
    free(old->offsets);
    old->offsets = NULL;
}

shape shape_uniform(int64_t length, int64_t m) {
    shape result = shape_begin(0);
    while (result.m < m)
        shape_append(&result, length);
    return result;
}

static void append_up_to(shape *to, int64_t length, int64_t n) {
    shape_append(to, length < n - to->n ? length : n - to->n);
}

shape shape_repeat(const shape *pattern, int64_t n) {
    shape result = shape_begin(0);
    for (int64_t s = 0; result.n < n; s = s + 1 < pattern->m ? s + 1 : 0)
        append_up_to(&result, pattern->offsets[s + 1] - pattern->offsets[s], n);
    return result;
}

static void append_empty(shape *to, int64_t count) {
    for (; count > 0; --count)
        shape_append(to, 0);
}

static void append_around(shape *to, int64_t mean, int64_t most_empty, int64_t n, uint64_t *seed) {
    while (to->n < n) {
        append_up_to(to, 1 + random_below(seed, 2 * mean - 1), n);
        if (most_empty > 0)
            append_empty(to, random_below(seed, most_empty + 1));
    }
}

static void append_zipf(shape *to, int64_t n, uint64_t *seed) {
    while (to->n < n) {
        const double chance = (double)(1 + random_below(seed, INT64_C(1) << 53)) / 0x1p53;
        append_up_to(to, (int64_t)pow(chance, -1 / 1.1), n);
    }
}

static void append_gaps(shape *to, int64_t n, int64_t m, uint64_t *seed) {
    const int64_t edge = m / 100 + 1;
    const size_t bytes = (size_t)edge * 2 * sizeof(int64_t);
    int64_t *const lengths = allocate(bytes);
    for (int64_t s = 0; s < 2 * edge; ++s)
        lengths[s] = 0;
    for (int64_t i = 0; i < n; ++i)
        ++lengths[random_below(seed, 2 * edge)];
    for (int64_t s = 0; s < 2 * edge; ++s) {
        append_empty(to, s == edge ? m - 2 * edge : 0);
        shape_append(to, lengths[s]);
    }
    free(lengths);
}

static shape mixed(int64_t n, uint64_t *seed) {
    shape result = shape_begin(random_below(seed, 2) * random_below(seed, n / 4 + 2));
    n += result.n;
    while (result.n < n) {
        const int64_t stretch = 1 + random_below(seed, n / 6 + 1);
        const int64_t power = INT64_C(1) << random_below(seed, 11);
        switch (random_below(seed, 5)) {
        case 0:
            append_empty(&result, random_below(seed, stretch) + 1);
            break;
        case 1:
            shape_append(&result, stretch);
            break;
        case 2: /* ends that fall exactly on the edges of lanes, rows and tiles */
            shape_append(&result, power - result.n % power);
            for (int64_t done = 0; done < stretch; done += power)
                shape_append(&result, power);
            break;
        default:
            append_around(&result, power, random_below(seed, 3), result.n + stretch, seed);
        }
    }
    append_empty(&result, random_below(seed, 2) * random_below(seed, 700));
    result.n += random_below(seed, 2) * random_below(seed, n / 4 + 2);
    return result;
}

shape shape_named(const char *name, int64_t n, uint64_t *seed) {
    if (strcmp(name, "mixed") == 0)
        return mixed(n, seed);
    shape result = shape_begin(0);
    if (name[0] == 'L') {
        append_around(&result, strtoll(name + 1, NULL, 10), 0, n, seed);
    } else if (strcmp(name, "one") == 0) {
        shape_append(&result, n);
    } else if (strcmp(name, "zipf") == 0) {
        append_zipf(&result, n, seed);
    } else if (strcmp(name, "giant") == 0) {
        append_around(&result, 10, 0, n / 4, seed);
        shape_append(&result, n / 2);
        append_around(&result, 10, 0, n, seed);
    } else if (strcmp(name, "gaps") == 0) {
        append_gaps(&result, n / 16, n / 4, seed);
    } else if (strcmp(name, "sparse") == 0) {
        append_around(&result, 3, 12, n, seed);
    } else {
        (void)fprintf(stderr, "no shape is called %s\n", name);
        abort();
    }
    return result;
}
