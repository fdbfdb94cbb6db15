/* Times rows on the CPU beside plain loops. Build it with cc -O2 -I. bench/cpu_rows.c -lm */
#define SEGOPS_ONLY(X) X(sum, f32) X(mul, f32) X(cumsum, f32)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

#include <stdio.h>
#include <time.h>

enum { cells = 1 << 24, widest = 1 << 14, repeats = 9 };
enum verb { sum, mul, cumsum, verbs };

static float x[cells], y[cells], ours[cells], theirs[cells];
static double totals[widest];

static void plain_sum(int64_t m, int64_t length, int64_t width) {
    for (int64_t s = 0; s < m; ++s) {
        memset(theirs + s * width, 0, (size_t)width * sizeof *theirs);
        for (int64_t i = s * length; i < (s + 1) * length; ++i)
            for (int64_t c = 0; c < width; ++c)
                theirs[s * width + c] += x[i * width + c];
    }
}

static void plain_mul(int64_t m, int64_t length, int64_t width) {
    for (int64_t s = 0; s < m; ++s)
        for (int64_t i = s * length; i < (s + 1) * length; ++i)
            for (int64_t c = 0; c < width; ++c)
                theirs[i * width + c] = x[i * width + c] * y[s * width + c];
}

static void plain_cumsum(int64_t m, int64_t length, int64_t width) {
    for (int64_t s = 0; s < m; ++s) {
        memset(totals, 0, (size_t)width * sizeof *totals);
        for (int64_t i = s * length; i < (s + 1) * length; ++i)
            for (int64_t c = 0; c < width; ++c)
                theirs[i * width + c] = (float)(totals[c] += x[i * width + c]);
    }
}

/* Prints our best time over the loop's. Returns whether the results agree. */
static bool compare(segops_context *ctx, enum verb what, int64_t length, int64_t width) {
    static void (*const loops[])(int64_t, int64_t, int64_t) = {plain_sum, plain_mul, plain_cumsum};
    const int64_t m = cells / width / length;
    const segops_segments seg = segops_rows(segops_uniform(length, m), width);
    double best[2] = {INFINITY, INFINITY};
    bool agree = true;
    for (int round = 0; round < repeats; ++round) {
        const clock_t start = clock();
        agree &= SEGOPS_OK == (what == sum   ? segops_sum(ctx, seg, x, ours)
                               : what == mul ? segops_mul(ctx, seg, x, y, ours)
                                             : segops_cumsum(ctx, seg, x, ours));
        const clock_t middle = clock();
        loops[what](m, length, width);
        best[1] = fmin(best[1], (double)(clock() - middle));
        best[0] = fmin(best[0], (double)(middle - start));
    }
    printf("%8.2f", best[0] / best[1]);
    for (int64_t k = 0; k < m * width * (what == sum ? 1 : length); ++k)
        agree &= ours[k] == theirs[k];
    return agree;
}

int main(void) {
    static const int64_t widths[] = {3, 16, 128, 1024, widest};
    segops_context ctx;
    bool agree = segops_init_cpu(&ctx) == SEGOPS_OK;
    for (int k = 0; k < cells; ++k)
        x[k] = y[k] = (float)(k % 7 - 3);
    printf("%8s%8s%8s%8s%8s\n", "width", "length", "sum", "mul", "cumsum");
    for (size_t k = 0; k < 2 * sizeof widths / sizeof *widths; ++k) {
        const int64_t width = widths[k / 2], length = k % 2 == 0 ? 16 : cells / width;
        printf("%8d%8d", (int)width, (int)length);
        for (enum verb what = sum; what < verbs; ++what)
            agree &= compare(&ctx, what, length, width);
        putchar('\n');
    }
    if (!agree)
        (void)fputs("cpu_rows: segops and the plain loops differ\n", stderr);
    return segops_destroy(&ctx) != SEGOPS_OK || !agree;
}
