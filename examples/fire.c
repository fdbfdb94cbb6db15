/* Relaxes a batch of Lennard-Jones clusters with FIRE (Bitzek and others, 2006). A step is a map
 * for the forces and one program, which surveys each cluster, steers it and moves its atoms. A
 * cluster that has converged clears its own mask entry, and later calls pass over it. On a GPU the
 * steps are one CUDA graph; without one they run on the CPU.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops fire.c -o fire
 *     cc -O2 -I path/to/segops fire.c -lm -o fire        (CPU only)
 *
 * Units are reduced. It checks every cluster's energy against the known minimum.
 */
#define SEGOPS_ONLY(X) X(select, i32)
#define SEGOPS_ONLY_WITH(X) X(offsets) X(where)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { clusters = 200, kinds = 5, most_atoms = 55, steps_each_round = 50, most_rounds = 100 };

typedef segops_vec3d vec;

typedef struct cluster {
    double dt, mixing, energy;
    int32_t steps, downhill_steps;
} cluster;

/* All in one allocation on the context's back end. */
typedef struct batch {
    vec x[clusters * most_atoms], v[clusters * most_atoms], f[clusters * most_atoms];
    double energy[clusters * most_atoms];
    cluster of[clusters];
    int32_t offsets[clusters + 1], active_list[clusters], active_count;
    uint8_t active[clusters];
} batch;

typedef struct arguments {
    batch *b;
} arguments;

SEGOPS_FN double dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

SEGOPS_FN vec combine(double p, vec a, double q, vec b) {
    const vec sum = {p * a.x + q * b.x, p * a.y + q * b.y, p * a.z + q * b.z};
    return sum;
}

/* ---- FIRE ---------------------------------------------------------------------------------- */

/* Every member of the team runs this, on its own copy of the cluster. */
SEGOPS_FN void fire(const arguments *a, segops_team *t) {
    const double force_tolerance = 1e-6, longest_dt = 0.06, longest_move = 0.2, first_mixing = 0.1;
    batch *const b = a->b;
    cluster c = b->of[t->segment];
    enum { vf, vv, ff, energy, sum_count };
    double sums[sum_count] = {0, 0, 0, 0}, greatest_ff = 0;
    SEGOPS_FOR(t, i) {
        sums[vf] += dot(b->v[i], b->f[i]);
        sums[vv] += dot(b->v[i], b->v[i]);
        sums[ff] += dot(b->f[i], b->f[i]);
        sums[energy] += b->energy[i];
        greatest_ff = segops_by_max_f64_join(greatest_ff, dot(b->f[i], b->f[i]));
    }
    segops_team_sum_array(t, sums, sum_count);
    if (segops_team_max(t, greatest_ff) < force_tolerance * force_tolerance) {
        if (t->rank == 0) {
            b->of[t->segment].energy = sums[energy];
            b->active[t->segment] = 0;
        }
        return;
    }

    double keep = 0, push = 0, greatest_vv = 0;
    if (sums[vf] > 0) { /* downhill: turn towards the force, and after a while speed up */
        keep = 1 - c.mixing;
        push = c.mixing * sqrt(sums[vv] / sums[ff]);
        if (++c.downhill_steps > 5) {
            c.dt = fmin(1.1 * c.dt, longest_dt);
            c.mixing *= 0.99;
        }
    } else { /* uphill, or at rest: stop and start again with care */
        c.dt /= 2;
        c.mixing = first_mixing;
        c.downhill_steps = 0;
    }
    SEGOPS_FOR(t, i) {
        b->v[i] = combine(keep, b->v[i], push + c.dt, b->f[i]);
        greatest_vv = fmax(greatest_vv, dot(b->v[i], b->v[i]));
    }
    const double stride = fmin(c.dt, longest_move / sqrt(segops_team_max(t, greatest_vv)));
    SEGOPS_FOR(t, i)
        b->x[i] = combine(1, b->x[i], stride, b->v[i]);
    ++c.steps;
    if (t->rank == 0)
        b->of[t->segment] = c;
}

SEGOPS_PROGRAM(fire_step, arguments, fire);

/* ---- The forces: each atom against the rest of its cluster --------------------------------- */

SEGOPS_FN void atom_force(const arguments *a, segops_element atom) {
    batch *const b = a->b;
    vec force = {0, 0, 0};
    double energy = 0;
    for (int32_t j = b->offsets[atom.segment]; j < b->offsets[atom.segment + 1]; ++j) {
        if (j == atom.index)
            continue;
        const vec apart = combine(1, b->x[atom.index], -1, b->x[j]);
        const double inverse_square = 1 / dot(apart, apart);
        const double sixth = inverse_square * inverse_square * inverse_square;
        force = combine(1, force, 24 * inverse_square * sixth * (2 * sixth - 1), apart);
        energy += 2 * sixth * (sixth - 1);
    }
    b->f[atom.index] = force;
    b->energy[atom.index] = energy;
}

SEGOPS_MAP(compute_forces, arguments, atom_force);

/* ---- Running ------------------------------------------------------------------------------- */

static void require(bool holds, const char *what, const char *why) {
    if (!holds) {
        (void)fprintf(stderr, "fire: %s: %s\n", what, why);
        exit(EXIT_FAILURE);
    }
}

static void check(const segops_context *ctx, segops_status status) {
    require(status == SEGOPS_OK, "segops", segops_last_error(ctx));
}

#ifdef __CUDACC__
static void check_cuda(cudaError_t error, const char *call) {
    require(error == cudaSuccess, call, cudaGetErrorString(error));
}
#define CHECK_CUDA(call) check_cuda(call, #call)
#endif

static void enqueue_round(segops_context *ctx, batch *b, int32_t atoms) {
    const segops_segments active =
        segops_where(segops_offsets(b->offsets, atoms, clusters), b->active);
    const arguments a = {b};
    for (int step = 0; step < steps_each_round; ++step) {
        check(ctx, compute_forces(ctx, active, a));
        check(ctx, fire_step(ctx, segops_longest(active, most_atoms), a));
    }
    check(ctx, segops_select(ctx, clusters, b->active, b->active_list, &b->active_count));
}

static bool any_active(segops_context *ctx, const batch *b) {
    int32_t count = 0;
    check(ctx, segops_copy(ctx, &count, &b->active_count, sizeof count));
    return count > 0;
}

static void relax(segops_context *ctx, batch *b, int32_t atoms) {
#ifdef __CUDACC__
    if (segops_on_gpu(ctx)) {
        cudaStream_t stream = segops_get_stream(ctx);
        cudaGraph_t graph = NULL;
        cudaGraphExec_t replay = NULL;
        CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        enqueue_round(ctx, b, atoms);
        CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
        CHECK_CUDA(cudaGraphInstantiateWithFlags(&replay, graph, 0));
        for (int done = 0; done < most_rounds && any_active(ctx, b); ++done)
            CHECK_CUDA(cudaGraphLaunch(replay, stream));
        CHECK_CUDA(cudaGraphExecDestroy(replay));
        CHECK_CUDA(cudaGraphDestroy(graph));
        return;
    }
#endif
    for (int done = 0; done < most_rounds && any_active(ctx, b); ++done)
        enqueue_round(ctx, b, atoms);
}

/* ---- Setting up and checking --------------------------------------------------------------- */

static const struct {
    int atoms;
    double energy;
} minima[kinds] = {{13, -44.326801}, {55, -279.248470}, {2, -1}, {3, -3}, {4, -6}};

/* Two icosahedral shells round a centre. The first 2, 3, 4 or 13 sites are compact too. */
static void lay_out_sites(vec *sites) {
    const double s = 0.57, l = s * (1 + sqrt(5.0)) / 2;
    const vec inner[13] = {{0, 0, 0},   {0, s, l},  {0, -s, l}, {l, 0, s},   {0, s, -l},
                           {0, -s, -l}, {l, 0, -s}, {-l, 0, s}, {-l, 0, -s}, {s, l, 0},
                           {-s, l, 0},  {s, -l, 0}, {-s, -l, 0}};
    int count = 0;
    for (int i = 0; i < 13; ++i)
        sites[count++] = inner[i];
    for (int i = 1; i < 13; ++i)
        for (int j = 1; j <= i; ++j)
            if (dot(inner[i], inner[j]) > 0)
                sites[count++] = combine(1, inner[i], 1, inner[j]);
}

static double jitter(uint32_t *seed) {
    *seed = *seed * 1664525U + 1013904223U;
    return 0.16 * ((double)*seed / UINT32_MAX - 0.5);
}

static void set_up(batch *b) {
    vec sites[most_atoms];
    uint32_t seed = 1;
    lay_out_sites(sites);
    for (int s = 0; s < clusters; ++s) {
        b->offsets[s + 1] = b->offsets[s] + minima[s % kinds].atoms;
        b->of[s].dt = 0.02;
        b->active[s] = 1;
        for (int k = 0; k < minima[s % kinds].atoms; ++k) {
            vec *const x = &b->x[b->offsets[s] + k];
            x->x = sites[k].x + jitter(&seed);
            x->y = sites[k].y + jitter(&seed);
            x->z = sites[k].z + jitter(&seed);
        }
    }
    b->active_count = clusters;
}

/* Returns how many clusters are off. */
static int report(const batch *b) {
    int wrong = 0;
    printf("%7s %5s %12s %12s\n", "cluster", "steps", "energy", "minimum");
    for (int s = 0; s < clusters; ++s) {
        const double minimum = minima[s % kinds].energy;
        wrong += b->active[s] != 0 || !(fabs(b->of[s].energy - minimum) < 2e-6);
        if (s < kinds)
            printf("LJ%-5d %5d %12.6f %12.6f\n", minima[s].atoms, b->of[s].steps, b->of[s].energy,
                   minimum);
    }
    printf("%d of %d clusters reached their minimum\n", clusters - wrong, clusters);
    return wrong;
}

int main(int argc, char **argv) {
    static batch host;
    require(argc <= 1, argv[argc - 1], "this example takes no arguments");
    set_up(&host);
    const int32_t atoms = host.offsets[clusters];

    segops_context ctx;
    void *memory = NULL;
    check(&ctx, segops_init(&ctx));
    check(&ctx, segops_alloc(&ctx, &memory, sizeof host));
    check(&ctx, segops_copy(&ctx, memory, &host, sizeof host));
    relax(&ctx, (batch *)memory, atoms);
    check(&ctx, segops_sync(&ctx));
    check(&ctx, segops_copy(&ctx, &host, memory, sizeof host));
    printf("# %d clusters, %d atoms, %s\n", clusters, atoms,
           segops_on_gpu(&ctx) ? "replayed as a graph on the GPU" : "on the CPU");
    check(&ctx, segops_free(&ctx, memory));
    check(&ctx, segops_destroy(&ctx));
    return report(&host) == 0 ? 0 : EXIT_FAILURE;
}
