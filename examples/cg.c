/* Solves a batch of sparse systems A x = b by conjugate gradients, in one call. The systems have
 * from 1 to 90,000 unknowns. Each gets a team of a size to suit, and stops when it has converged.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops cg.c -o cg
 *     cc -O2 -I path/to/segops cg.c -lm -o cg        (CPU only)
 *
 * Each A is a screened Poisson equation on a square grid. b is made from a known x, and every
 * solution is checked against that.
 */
#define SEGOPS_ONLY(X)
#define SEGOPS_ONLY_WITH(X) X(offsets)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { systems = 400, most_rows = 250000, most_iterations = 1000 };

/* One block-diagonal CSR matrix. System s has the rows from offsets[s]. */
typedef struct batch {
    int32_t offsets[systems + 1], starts[most_rows + 1], columns[5 * most_rows];
    double entries[5 * most_rows], b[most_rows], x[most_rows];
    double r[most_rows], p[most_rows], q[most_rows];
    int32_t iterations[systems];
} batch;

typedef struct arguments {
    batch *all;
    double tolerance; /* on the residual's length, relative to b's */
} arguments;

SEGOPS_FN double row_times(const batch *all, int64_t row, const double *vector) {
    double sum = 0;
    for (int32_t at = all->starts[row]; at < all->starts[row + 1]; ++at)
        sum += all->entries[at] * vector[all->columns[at]];
    return sum;
}

/* All members get the same sums, so they all leave the loop together. */
SEGOPS_FN void conjugate_gradients(const arguments *a, segops_team *t) {
    batch *const all = a->all;
    double rr = 0;
    SEGOPS_FOR(t, i) {
        all->x[i] = 0;
        all->r[i] = all->p[i] = all->b[i];
        rr += all->b[i] * all->b[i];
    }
    rr = segops_team_sum(t, rr);
    const double enough = rr * a->tolerance * a->tolerance;
    int32_t iterations = 0;
    for (; rr > enough && iterations < most_iterations; ++iterations) {
        double pq = 0, next_rr = 0;
        SEGOPS_FOR(t, i) {
            all->q[i] = row_times(all, i, all->p);
            pq += all->p[i] * all->q[i];
        }
        const double alpha = rr / segops_team_sum(t, pq);
        SEGOPS_FOR(t, i) {
            all->x[i] += alpha * all->p[i];
            all->r[i] -= alpha * all->q[i];
            next_rr += all->r[i] * all->r[i];
        }
        next_rr = segops_team_sum(t, next_rr);
        const double beta = next_rr / rr;
        rr = next_rr;
        SEGOPS_FOR(t, i)
            all->p[i] = all->r[i] + beta * all->p[i];
        segops_team_sync(t); /* the next product reads other members' entries of p */
    }
    if (t->rank == 0)
        all->iterations[t->segment] = iterations;
}

SEGOPS_PROGRAM(solve, arguments, conjugate_gradients);

/* ---- Setting up and checking --------------------------------------------------------------- */

static double solution(int32_t row) { return sin(0.37 * row) + 0.5; }

static void add_entry(batch *all, int32_t row, int32_t column, double value) {
    const int32_t at = all->starts[row + 1]++;
    all->columns[at] = column;
    all->entries[at] = value;
    all->b[row] += value * solution(column);
}

static void add_system(batch *all, int s, int32_t side) {
    const int32_t first = all->offsets[s];
    all->offsets[s + 1] = first + side * side;
    for (int32_t k = 0, row = first; k < side * side; ++k, ++row) {
        const int32_t steps[] = {-side, -1, 1, side};
        const bool inside[] = {k >= side, k % side > 0, k % side < side - 1, k / side < side - 1};
        all->starts[row + 1] = all->starts[row];
        add_entry(all, row, row, 4.05);
        for (int way = 0; way < 4; ++way)
            if (inside[way])
                add_entry(all, row, row + steps[way], -1);
    }
}

/* Returns how many systems are off. */
static int report(const batch *all) {
    int wrong = 0;
    printf("%6s %8s %10s %8s\n", "system", "unknowns", "iterations", "error");
    for (int s = 0; s < systems; ++s) {
        double squares = 0;
        for (int32_t row = all->offsets[s]; row < all->offsets[s + 1]; ++row)
            squares += pow(all->x[row] - solution(row), 2);
        const int32_t unknowns = all->offsets[s + 1] - all->offsets[s];
        const double error = sqrt(squares / unknowns);
        wrong += !(error < 1e-8);
        if (s < 8)
            printf("%6d %8d %10d %8.0e\n", s, unknowns, all->iterations[s], error);
    }
    printf("%d of %d systems are solved\n", systems - wrong, systems);
    return wrong;
}

static void check(const segops_context *ctx, segops_status status) {
    if (status != SEGOPS_OK) {
        (void)fprintf(stderr, "cg: %s\n", segops_last_error(ctx));
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv) {
    static batch host;
    if (argc > 1) {
        (void)fprintf(stderr, "cg: %s: this example takes no arguments\n", argv[1]);
        return EXIT_FAILURE;
    }
    for (int s = 0; s < systems; ++s)
        add_system(&host, s, s < 8 ? 300 / (1 << s) - s / 7 : 1 + s % 24);

    segops_context ctx;
    void *memory = NULL;
    check(&ctx, segops_init(&ctx));
    check(&ctx, segops_alloc(&ctx, &memory, sizeof host));
    check(&ctx, segops_copy(&ctx, memory, &host, sizeof host));
    const arguments a = {(batch *)memory, 1e-10};
    check(&ctx, solve(&ctx, segops_offsets(a.all->offsets, host.offsets[systems], systems), a));
    check(&ctx, segops_sync(&ctx));
    check(&ctx, segops_copy(&ctx, &host, memory, sizeof host));
    printf("# %d unknowns, on the %s\n", host.offsets[systems],
           segops_on_gpu(&ctx) ? "GPU" : "CPU");
    check(&ctx, segops_free(&ctx, memory));
    check(&ctx, segops_destroy(&ctx));
    return report(&host) == 0 ? 0 : EXIT_FAILURE;
}
