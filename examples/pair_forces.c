/* Lennard-Jones forces and energies of a batch of systems, from a pair list in any order. It then
 * shuffles the pairs, as rebuilding a neighbour list does, and shows that no bit changes.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops pair_forces.c -o pair_forces
 *     cc -O2 -I path/to/segops pair_forces.c -lm -o pair_forces        (CPU only)
 *
 * Each system is a cube of atoms near the points of a lattice. It checks its own result.
 */
#define SEGOPS_ONLY(X) X(sum, vec3f) X(sum, f32_to_f64)
#define SEGOPS_ONLY_WITH(X) X(unsorted_ids) X(uniform) X(invariant) X(accumulate)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { systems = 8, most_atoms = 2100, most_pairs = 50000 };

typedef struct results {
    double energy[systems];
    segops_vec3f force[most_atoms];
} results;

typedef struct batch {
    segops_vec3f position[most_atoms];
    int32_t first[most_pairs], second[most_pairs], system[most_pairs];
    segops_vec3f on_first[most_pairs], on_second[most_pairs];
    float pair_energy[most_pairs];
    results sums;
} batch;

typedef struct arguments {
    batch *all;
} arguments;

SEGOPS_FN void interact(const arguments *a, segops_element pair) {
    batch *const all = a->all;
    const segops_vec3f p = all->position[all->first[pair.index]];
    const segops_vec3f q = all->position[all->second[pair.index]];
    const float x = p.x - q.x, y = p.y - q.y, z = p.z - q.z;
    const float inverse = 1 / (x * x + y * y + z * z), sixth = inverse * inverse * inverse;
    const float push = 24 * sixth * (2 * sixth - 1) * inverse;
    const segops_vec3f force = {push * x, push * y, push * z};
    const segops_vec3f reaction = {-force.x, -force.y, -force.z};
    all->on_first[pair.index] = force;
    all->on_second[pair.index] = reaction;
    all->pair_energy[pair.index] = 4 * sixth * (sixth - 1);
}

SEGOPS_MAP(interact_all, arguments, interact);

static void check(const segops_context *ctx, segops_status status) {
    if (status != SEGOPS_OK) {
        (void)fprintf(stderr, "pair_forces: %s\n", segops_last_error(ctx));
        exit(EXIT_FAILURE);
    }
}

/* Fills the host's sums. A simulation would keep both allocations. */
static void evaluate(segops_context *ctx, batch *host, int32_t atoms, int32_t pairs) {
    void *memory = NULL, *scratch = NULL;
    check(ctx, segops_alloc(ctx, &memory, sizeof *host));
    check(ctx, segops_copy(ctx, memory, host, sizeof *host));
    batch *const all = (batch *)memory;
    const arguments a = {all};

    /* Under segops_invariant, a sum over unsorted ids does not depend on their order. */
    const segops_segments firsts = segops_invariant(segops_unsorted_ids(all->first, pairs, atoms));
    const segops_segments seconds =
        segops_invariant(segops_unsorted_ids(all->second, pairs, atoms));
    const segops_segments owners =
        segops_invariant(segops_unsorted_ids(all->system, pairs, systems));
    size_t bytes = 0, for_energy = 0;
    check(ctx, segops_scratch_bytes(firsts, SEGOPS_SCRATCH_UNSORTED, SEGOPS_TYPE_VEC3F, &bytes));
    check(ctx, segops_scratch_bytes(owners, SEGOPS_SCRATCH_UNSORTED, SEGOPS_TYPE_F32_TO_F64,
                                    &for_energy));
    bytes = bytes > for_energy ? bytes : for_energy;
    check(ctx, segops_alloc(ctx, &scratch, bytes));

    check(ctx, interact_all(ctx, segops_uniform(pairs, 1), a));
    check(ctx,
          segops_sum(ctx, segops_scratch(firsts, scratch, bytes), all->on_first, all->sums.force));
    check(ctx, segops_sum(ctx, segops_accumulate(segops_scratch(seconds, scratch, bytes)),
                          all->on_second, all->sums.force));
    check(ctx, segops_sum(ctx, segops_scratch(owners, scratch, bytes), all->pair_energy,
                          all->sums.energy));

    check(ctx, segops_copy(ctx, host, all, sizeof *host));
    check(ctx, segops_free(ctx, scratch));
    check(ctx, segops_free(ctx, memory));
}

/* ---- Making and checking the batch --------------------------------------------------------- */

/* In [0, 1), the same on every platform. */
static double next_random(void) {
    static uint32_t seed = 1;
    seed = seed * 1664525u + 1013904223u;
    return (seed >> 8) / 16777216.0;
}

static double squared_distance(segops_vec3f p, segops_vec3f q) {
    return pow((double)p.x - q.x, 2) + pow((double)p.y - q.y, 2) + pow((double)p.z - q.z, 2);
}

/* Appends a cube of this side, and its pairs within a cutoff of 2. */
static void add_system(batch *all, int32_t system, int side, int32_t *atoms, int32_t *pairs) {
    const int32_t begin = *atoms;
    for (int k = 0; k < side * side * side; ++k, ++*atoms) {
        const int point[] = {k % side, k / side % side, k / side / side};
        float at[3];
        for (int axis = 0; axis < 3; ++axis)
            at[axis] = (float)(1.12 * point[axis] + 0.1 * next_random());
        memcpy(&all->position[*atoms], at, sizeof at);
        for (int32_t other = begin; other < *atoms; ++other) {
            if (squared_distance(all->position[*atoms], all->position[other]) >= 4)
                continue;
            all->first[*pairs] = *atoms;
            all->second[*pairs] = other;
            all->system[(*pairs)++] = system;
        }
    }
}

static void shuffle(batch *all, int32_t pairs) {
    int32_t *const columns[] = {all->first, all->second, all->system};
    for (int32_t k = 1; k < pairs; ++k) {
        const int32_t other = (int32_t)(next_random() * (k + 1));
        for (int c = 0; c < 3; ++c) {
            const int32_t kept = columns[c][k];
            columns[c][k] = columns[c][other];
            columns[c][other] = kept;
        }
    }
}

/* How many energies and forces along x differ from a plain loop's in double precision. */
static int count_wrong(const batch *all, int32_t atoms, int32_t pairs) {
    static double along_x[most_atoms], energy[systems];
    for (int32_t k = 0; k < pairs; ++k) {
        const segops_vec3f p = all->position[all->first[k]], q = all->position[all->second[k]];
        const double square = squared_distance(p, q), sixth = pow(square, -3);
        const double force = 24 * sixth * (2 * sixth - 1) / square * ((double)p.x - q.x);
        along_x[all->first[k]] += force;
        along_x[all->second[k]] -= force;
        energy[all->system[k]] += 4 * sixth * (sixth - 1);
    }
    int wrong = 0;
    for (int32_t atom = 0; atom < atoms; ++atom)
        wrong += !(fabs(all->sums.force[atom].x - along_x[atom]) < 1e-4);
    for (int s = 0; s < systems; ++s)
        wrong += !(fabs(all->sums.energy[s] / energy[s] - 1) < 1e-6);
    return wrong;
}

int main(int argc, char **argv) {
    static batch all;
    static unsigned char before[sizeof(results)];
    if (argc > 1) {
        (void)fprintf(stderr, "pair_forces: %s: this example takes no arguments\n", argv[1]);
        return EXIT_FAILURE;
    }
    int32_t atoms = 0, pairs = 0;
    for (int32_t s = 0; s < systems; ++s)
        add_system(&all, s, 2 + s, &atoms, &pairs);

    segops_context ctx;
    check(&ctx, segops_init(&ctx));
    evaluate(&ctx, &all, atoms, pairs);
    memcpy(before, &all.sums, sizeof before);
    shuffle(&all, pairs);
    evaluate(&ctx, &all, atoms, pairs);
    printf("# %d atoms and %d pairs, on the %s\n", atoms, pairs,
           segops_on_gpu(&ctx) ? "GPU" : "CPU");
    check(&ctx, segops_destroy(&ctx));

    printf("%6s %22s\n", "system", "energy");
    for (int s = 0; s < systems; ++s)
        printf("%6d %22.15f\n", s, all.sums.energy[s]);
    const bool repeats = memcmp(before, (const unsigned char *)&all.sums, sizeof before) == 0;
    const int wrong = count_wrong(&all, atoms, pairs);
    printf("shuffling the pairs changed %s, and %d results differ from a plain loop\n",
           repeats ? "no bit" : "some bits", wrong);
    return repeats && wrong == 0 ? 0 : EXIT_FAILURE;
}
