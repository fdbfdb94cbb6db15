/* A velocity-rescaling thermostat for a batch of systems of different sizes. Each step removes
 * every system's drift, then scales its velocities to its own target temperature. On a GPU the
 * step is captured once as a CUDA graph and replayed; without one it runs on the CPU.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops thermostat.c -o thermostat
 *     cc -O2 -I path/to/segops thermostat.c -lm -o thermostat        (CPU only)
 *
 * Units are reduced: every mass is 1, and so is Boltzmann's constant. It checks its own result.
 */
#define SEGOPS_ONLY(X)                                                                             \
    X(counts_to_offsets, i32) X(mean, vec3f) X(sub, vec3f) X(dot, vec3f) X(mul, vec3f)
#define SEGOPS_ONLY_WITH(X) X(offsets) X(uniform)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { systems = 200, steps = 100, systems_shown = 5 };

/* Arrays on the context's back end. */
typedef struct batch {
    int32_t atoms;
    int32_t *offsets;
    segops_vec3f *velocities; /* for each atom */
    segops_vec3f *drift;      /* this and the rest: for each system */
    float *target, *squares, *scale;
} batch;

static void fail(const char *what, const char *why) {
    (void)fprintf(stderr, "thermostat: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

#define CHECK(call) check(call, #call)

static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        fail(call, segops_status_string(status));
}

/* Stands in for the dynamics: heats the atoms unevenly, and pushes them all one way. */
SEGOPS_FN void disturb(const batch *b, segops_element atom) {
    segops_vec3f *const v = &b->velocities[atom.index];
    const float phase = (float)(atom.index % 1009);
    v->x += 0.10F + 0.3F * sinf(phase + v->y);
    v->y += 0.05F + 0.3F * sinf(2 * phase + v->z);
    v->z += 0.3F * sinf(3 * phase + v->x);
}

SEGOPS_MAP(disturb_all, batch, disturb);

/* A system without drift has 3 n - 3 degrees of freedom, so a lone atom has no temperature. */
SEGOPS_FN void choose_scale(const batch *b, segops_element each) {
    const int64_t s = each.segment;
    const float freedom = 3 * (float)(b->offsets[s + 1] - b->offsets[s] - 1);
    b->scale[s] = b->squares[s] > 0 ? sqrtf(b->target[s] * freedom / b->squares[s]) : 1;
}

SEGOPS_MAP(choose_scales, batch, choose_scale);

static void step(segops_context *ctx, const batch *b) {
    const segops_segments seg = segops_offsets(b->offsets, b->atoms, systems);
    segops_vec3f *const v = b->velocities;
    CHECK(disturb_all(ctx, seg, *b));
    CHECK(segops_mean(ctx, seg, v, b->drift));
    CHECK(segops_sub(ctx, seg, v, b->drift, v));
    CHECK(segops_dot(ctx, seg, v, v, b->squares));
    CHECK(choose_scales(ctx, segops_uniform(1, systems), *b));
    CHECK(segops_mul(ctx, seg, v, b->scale, v));
}

#ifdef __CUDACC__
#define CHECK_CUDA(call) check_cuda(call, #call)

static void check_cuda(cudaError_t error, const char *call) {
    if (error != cudaSuccess)
        fail(call, cudaGetErrorString(error));
}
#endif

static void run(segops_context *ctx, const batch *b) {
#ifdef __CUDACC__
    if (segops_on_gpu(ctx)) {
        /* Operations only enqueue, so they can be captured with no warm-up. Your own kernels can
         * join them on this stream. */
        cudaStream_t stream = segops_get_stream(ctx);
        cudaGraph_t graph = NULL;
        cudaGraphExec_t replay = NULL;
        CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        step(ctx, b);
        CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
        CHECK_CUDA(cudaGraphInstantiateWithFlags(&replay, graph, 0));
        for (int done = 0; done < steps; ++done)
            CHECK_CUDA(cudaGraphLaunch(replay, stream));
        CHECK(segops_sync(ctx));
        CHECK_CUDA(cudaGraphExecDestroy(replay));
        CHECK_CUDA(cudaGraphDestroy(graph));
        return;
    }
#endif
    for (int done = 0; done < steps; ++done)
        step(ctx, b);
    CHECK(segops_sync(ctx));
}

/* ---- Setting up and checking ----------------------------------------------------------------- */

static void *upload(segops_context *ctx, const void *host, size_t bytes) {
    void *array = NULL;
    CHECK(segops_alloc(ctx, &array, bytes));
    if (host != NULL)
        CHECK(segops_copy(ctx, array, host, bytes));
    return array;
}

/* Measures each system with a plain loop, and returns how many are off. */
static int report(const int32_t *sizes, const float *targets, const segops_vec3f *v) {
    int wrong = 0;
    printf("%6s %6s %8s %12s %9s\n", "system", "atoms", "target", "temperature", "drift");
    for (int s = 0; s < systems; ++s) {
        double x = 0, y = 0, z = 0, squares = 0;
        for (int32_t i = 0; i < sizes[s]; ++i, ++v) {
            x += v->x;
            y += v->y;
            z += v->z;
            squares += (double)v->x * v->x + (double)v->y * v->y + (double)v->z * v->z;
        }
        const double drift = sqrt(x * x + y * y + z * z) / sizes[s];
        const double temperature = squares / (3.0 * (sizes[s] - 1));
        wrong += !(drift < 1e-5 && fabs(temperature / targets[s] - 1) < 1e-4);
        if (s < systems_shown)
            printf("%6d %6d %8.3f %12.5f %9.1e\n", s, sizes[s], targets[s], temperature, drift);
    }
    return wrong;
}

int main(int argc, char **argv) {
    if (argc > 1)
        fail(argv[1], "this example takes no arguments");
    int32_t sizes[systems];
    float targets[systems];
    int32_t atoms = 0;
    for (int s = 0; s < systems; ++s) {
        sizes[s] = s % 50 == 1 ? 5000 : 3 + s * 37 % 120;
        targets[s] = 0.5F + 0.25F * (float)(s % 7);
        atoms += sizes[s];
    }
    const size_t velocity_bytes = (size_t)atoms * sizeof(segops_vec3f);
    segops_vec3f *const velocities = (segops_vec3f *)calloc(1, velocity_bytes);
    if (velocities == NULL)
        fail("setting up", "out of memory");

    segops_context ctx;
    CHECK(segops_init(&ctx));
    const batch b = {atoms,
                     (int32_t *)upload(&ctx, NULL, sizeof sizes + sizeof *sizes),
                     (segops_vec3f *)upload(&ctx, velocities, velocity_bytes),
                     (segops_vec3f *)upload(&ctx, NULL, systems * sizeof(segops_vec3f)),
                     (float *)upload(&ctx, targets, sizeof targets),
                     (float *)upload(&ctx, NULL, sizeof targets),
                     (float *)upload(&ctx, NULL, sizeof targets)};
    CHECK(segops_copy(&ctx, b.offsets, sizes, sizeof sizes));
    CHECK(segops_counts_to_offsets(&ctx, systems, b.offsets, b.offsets));

    run(&ctx, &b);
    CHECK(segops_copy(&ctx, velocities, b.velocities, velocity_bytes));
    printf("# %d systems, %d atoms, %d steps, %s\n", systems, atoms, steps,
           segops_on_gpu(&ctx) ? "replayed as a graph on the GPU" : "on the CPU");
    const int wrong = report(sizes, targets, velocities);
    printf("%d of %d systems are at rest and at their target temperature\n", systems - wrong,
           systems);

    void *const arrays[] = {b.offsets, b.velocities, b.drift, b.target, b.squares, b.scale};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; ++i)
        CHECK(segops_free(&ctx, arrays[i]));
    CHECK(segops_destroy(&ctx));
    free(velocities);
    return wrong == 0 ? 0 : EXIT_FAILURE;
}
