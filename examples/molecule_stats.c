/* Prints each frame's atom count, centroid and force statistics from an (extended) XYZ file.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops molecule_stats.c -o molecule_stats
 *     cc -O2 -I path/to/segops molecule_stats.c -lm -o molecule_stats        (CPU only)
 *
 *     molecule_stats [--cpu] [FILE]
 *
 * With no FILE it uses a small built-in batch; - reads standard input. Copy formats/ along with
 * this file: xyz.h there says which columns are read.
 */
#define SEGOPS_ONLY(X)                                                                             \
    X(count, i64) X(mean, vec3d) X(sum, vec3d) X(max_norm, vec3d) X(rms_norm, vec3d)
#define SEGOPS_ONLY_WITH(X) X(offsets)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

#define PROGRAM "molecule_stats"
#include "formats/xyz.h"

#define CHECK(call) check(call, #call)

static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        fail(call, segops_status_string(status));
}

/* Memory that the context can work on, holding a copy of `host` unless that is null. */
static void *upload(segops_context *ctx, const void *host, size_t bytes) {
    void *array = NULL;
    CHECK(segops_alloc(ctx, &array, bytes));
    if (host != NULL)
        CHECK(segops_copy(ctx, array, host, bytes));
    return array;
}

/* Moves an array from the context to the host. */
static void *download(segops_context *ctx, void *array, size_t bytes) {
    void *const host = ZEROS(char, bytes);
    CHECK(segops_copy(ctx, host, array, bytes));
    CHECK(segops_free(ctx, array));
    return host;
}

typedef struct statistics {
    int64_t *atoms;
    segops_vec3d *centroid, *net_force;
    double *max_force, *rms_force;
} statistics;

static statistics measure(segops_context *ctx, const batch *all) {
    const size_t n = (size_t)all->atoms;
    const size_t m = (size_t)all->frames;
    const size_t vector = sizeof(segops_vec3d);
    int64_t *offsets = (int64_t *)upload(ctx, all->offsets, (m + 1) * sizeof(int64_t));
    segops_vec3d *positions = (segops_vec3d *)upload(ctx, all->positions, n * vector);
    segops_vec3d *forces = (segops_vec3d *)upload(ctx, all->forces, n * vector);
    statistics out = {(int64_t *)upload(ctx, NULL, m * sizeof(int64_t)),
                      (segops_vec3d *)upload(ctx, NULL, m * vector),
                      (segops_vec3d *)upload(ctx, NULL, m * vector),
                      (double *)upload(ctx, NULL, m * sizeof(double)),
                      (double *)upload(ctx, NULL, m * sizeof(double))};

    /* Each call covers every frame. On the GPU it is one launch, and does not wait. */
    const segops_segments frames = segops_offsets(offsets, all->atoms, all->frames);
    CHECK(segops_count(ctx, frames, out.atoms));
    CHECK(segops_mean(ctx, frames, positions, out.centroid));
    CHECK(segops_sum(ctx, frames, forces, out.net_force));
    CHECK(segops_max_norm(ctx, frames, forces, out.max_force));
    CHECK(segops_rms_norm(ctx, frames, forces, out.rms_force));
    CHECK(segops_sync(ctx));

    CHECK(segops_free(ctx, offsets));
    CHECK(segops_free(ctx, positions));
    CHECK(segops_free(ctx, forces));
    out.atoms = (int64_t *)download(ctx, out.atoms, m * sizeof(int64_t));
    out.centroid = (segops_vec3d *)download(ctx, out.centroid, m * vector);
    out.net_force = (segops_vec3d *)download(ctx, out.net_force, m * vector);
    out.max_force = (double *)download(ctx, out.max_force, m * sizeof(double));
    out.rms_force = (double *)download(ctx, out.rms_force, m * sizeof(double));
    return out;
}

/* ---- Printing ------------------------------------------------------------------------------ */

static void print_table(const batch *all, const statistics *out) {
    bool any_forces = false;
    for (int64_t f = 0; f < all->frames; ++f)
        any_forces |= all->layouts[f].force >= 0;
    printf("%6s %7s %11s %11s %11s", "frame", "atoms", "centroid_x", "centroid_y", "centroid_z");
    if (any_forces)
        printf(" %11s %11s %11s %11s %11s", "net_force_x", "net_force_y", "net_force_z",
               "max_force", "rms_force");
    putchar('\n');

    for (int64_t f = 0; f < all->frames; ++f) {
        const segops_vec3d centroid = out->centroid[f];
        const segops_vec3d net = out->net_force[f];
        printf("%6lld %7lld", (long long)f, (long long)out->atoms[f]);
        if (out->atoms[f] > 0)
            printf(" %11.6f %11.6f %11.6f", centroid.x, centroid.y, centroid.z);
        if (out->atoms[f] > 0 && all->layouts[f].force >= 0)
            printf(" %11.3e %11.3e %11.3e %11.6g %11.6g", net.x, net.y, net.z, out->max_force[f],
                   out->rms_force[f]);
        putchar('\n');
    }
}

static const char built_in_batch[] = "3\n"
                                     "Properties=species:S:1:pos:R:3:forces:R:3 name=water\n"
                                     "O  0.000  0.000  0.117   0.00  0.00  0.40\n"
                                     "H  0.000  0.757 -0.468   0.00  0.15 -0.20\n"
                                     "H  0.000 -0.757 -0.468   0.00 -0.15 -0.20\n"
                                     "2\n"
                                     "Properties=species:S:1:pos:R:3:forces:R:3 name=nitrogen\n"
                                     "N  4.000  0.000  0.000  -1.20  0.00  0.00\n"
                                     "N  5.080  0.000  0.000   1.20  0.00  0.00\n"
                                     "1\n"
                                     "argon, with no forces\n"
                                     "Ar 0.000  6.000  0.000\n";

int main(int argc, char **argv) {
    const char *path = NULL;
    bool on_cpu = false;
    for (int i = 1; i < argc; ++i) {
        if (strcmp(argv[i], "--cpu") == 0)
            on_cpu = true;
        else if (path == NULL && (argv[i][0] != '-' || argv[i][1] == '\0'))
            path = argv[i];
        else
            fail(argv[i], "usage: molecule_stats [--cpu] [FILE]");
    }
    text in = load_text(path, built_in_batch);
    const batch all = read_xyz(&in);

    segops_context ctx;
    CHECK(on_cpu ? segops_init_cpu(&ctx) : segops_init(&ctx));
    const statistics out = measure(&ctx, &all);
    printf("# %lld frames, %lld atoms, on the %s\n", (long long)all.frames, (long long)all.atoms,
           segops_on_gpu(&ctx) ? "GPU" : "CPU");
    CHECK(segops_destroy(&ctx));
    print_force_columns(&all);
    print_table(&all, &out);

    free_batch(&all);
    void *const arrays[] = {in.bytes,      out.atoms,     out.centroid,
                            out.net_force, out.max_force, out.rms_force};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; ++i)
        free(arrays[i]);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("standard output", strerror(errno));
    return 0;
}
