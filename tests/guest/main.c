/* With library.c and other.c, a program that runs each engine, on the GPU if there is one. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "segops.h"

#define FACTOR 2
#include "hooks.h"

enum { length = 20000, n = 2 * length };

static segops_context ctx;

static void check(segops_status status) {
    if (status != SEGOPS_OK) {
        (void)fprintf(stderr, "%s\n", segops_status_string(status));
        exit(EXIT_FAILURE);
    }
}

static int differs(const float *array, double want) {
    float got = 0;
    check(segops_copy(&ctx, &got, array, sizeof got));
    const int is_right = isnan(want) ? isnan(got) != 0 : fabs((double)got / want - 1) < 1e-5;
    if (!is_right)
        (void)fprintf(stderr, "%g, not %g\n", (double)got, want);
    return !is_right;
}

int main(void) {
    static float host[n];
    for (int i = 0; i < n; ++i)
        host[i] = i == 7 ? NAN : i == n - 1 ? 2 : 1;
    void *memory = NULL;
    check(segops_init(&ctx));
    check(segops_alloc(&ctx, &memory, 2 * sizeof host));
    const arrays a = {(float *)memory, (float *)memory + n};
    const segops_segments halves = segops_uniform(length, 2);
    check(segops_copy(&ctx, a.x, host, sizeof host));

    check(scale_all(&ctx, halves, a));
    check(triple(&ctx, halves, a.x));
    check(sum_squares(&ctx, halves, a));
    int wrong = differs(a.out + 1, 36 * (length + 3));
    check(segops_max(&ctx, halves, a.x, a.out));
    wrong += differs(a.out, NAN) + differs(a.out + 1, 12);
    check(segops_max(&ctx, segops_axis(1, n / 4, 4, 1), a.x, a.out));
    wrong += differs(a.out + 2, 6) + differs(a.out + 3, NAN);
    for (int width = 1; width <= 2; ++width) {
        const int rows = length / width;
        check(segops_softmax(&ctx, segops_rows(segops_uniform(rows, 2), width), a.x, a.out));
        wrong += differs(a.out + 1, NAN) + differs(a.out + n - 1, 1 / (1 + (rows - 1) * exp(-6.0)));
    }
    printf("on the %s\n", segops_on_gpu(&ctx) ? "GPU" : "CPU");
    check(segops_free(&ctx, memory));
    check(segops_destroy(&ctx));
    return wrong;
}
