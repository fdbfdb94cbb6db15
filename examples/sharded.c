/* Means of segments whose elements are spread over MPI ranks. Each rank holds one stretch of the
 * elements, which may start in mid-segment or be empty. It adds up and counts what it holds, on a
 * GPU if it has one, and MPI_Allreduce joins the results. They pass through host memory, so MPI
 * need not know of CUDA.
 *
 *     nvcc -x cu -ccbin mpicxx -std=c++17 -arch=native -O2 -I path/to/segops sharded.c -o sharded
 *     mpicc -O2 -I path/to/segops sharded.c -lm -o sharded        (CPU only)
 *
 *     mpiexec -n 3 ./sharded
 *
 * It splits the elements in three ways, and every rank checks the means against a plain loop.
 */
#define SEGOPS_ONLY(X) X(sum, f64) X(count, i64)
#define SEGOPS_ONLY_WITH(X) X(sorted_ids)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"

/* nvcc compiles this as C++, where mpi.h would add bindings that need another library. */
#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1
#include <mpi.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { elements = 200003, segments = 1000 };

/* One rank's arrays, in one allocation on the context's back end. It has room for any stretch. */
typedef struct shard {
    int32_t ids[elements];
    double x[elements];
    double sums[segments];
    int64_t counts[segments];
} shard;

static void stop(const char *call, const char *why) {
    (void)fprintf(stderr, "sharded: %s: %s\n", call, why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

#define CHECK(call) check(call, #call)
static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        stop(call, segops_status_string(status));
}

/* The first segment has a tenth of the elements. Every seventh segment is empty. */
static int32_t id_of(int64_t i) {
    const int64_t id = i * i * i / elements * segments / elements / elements;
    return (int32_t)(id % 7 == 6 ? id - 1 : id);
}

static double value_of(int64_t i) { return id_of(i) + sin((double)i); }

/* The ranks of one node take its GPUs in turn. */
static void choose_gpu(void) {
#ifdef __CUDACC__
    MPI_Comm node = MPI_COMM_NULL;
    int rank = 0, devices = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_free(&node);
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0)
        return;
    const cudaError_t error = cudaSetDevice(rank % devices);
    if (error != cudaSuccess)
        stop("cudaSetDevice", cudaGetErrorString(error));
#endif
}

/* The ids are global, so a segment of which this rank holds nothing gets a sum and count of 0. */
static void global_means(segops_context *ctx, shard *own, int64_t n, double means[segments]) {
    int64_t counts[segments];
    const segops_segments held = segops_sorted_ids(own->ids, n, segments);
    CHECK(segops_sum(ctx, held, own->x, own->sums));
    CHECK(segops_count(ctx, held, own->counts));
    CHECK(segops_copy(ctx, means, own->sums, sizeof own->sums));
    CHECK(segops_copy(ctx, counts, own->counts, sizeof own->counts));
    MPI_Allreduce(MPI_IN_PLACE, means, segments, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, counts, segments, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (int s = 0; s < segments; ++s)
        means[s] = counts[s] > 0 ? means[s] / (double)counts[s] : 0;
}

static int count_wrong(const double means[segments]) {
    double sums[segments] = {0}, counts[segments] = {0};
    for (int64_t i = 0; i < elements; ++i) {
        sums[id_of(i)] += value_of(i);
        counts[id_of(i)] += 1;
    }
    int wrong = 0;
    for (int s = 0; s < segments; ++s)
        wrong += !(fabs(means[s] - sums[s] / fmax(counts[s], 1)) < 1e-9);
    return wrong;
}

typedef enum split { even, lopsided, first_empty } split;
static const char *const split_names[] = {"even", "lopsided", "first empty"};

/* Where a rank's stretch starts. */
static int64_t start_of(split how, int64_t rank, int64_t ranks) {
    if (rank == 0 || rank == ranks)
        return rank == 0 ? 0 : elements;
    if (how == first_empty)
        return elements * (rank - 1) / (ranks - 1);
    return how == even ? elements * rank / ranks : rank;
}

int main(int argc, char **argv) {
    static shard host;
    int rank = 0, ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc > 1)
        stop(argv[1], "this example takes no arguments");

    segops_context ctx;
    void *memory = NULL;
    choose_gpu();
    CHECK(segops_init(&ctx));
    CHECK(segops_alloc(&ctx, &memory, sizeof host));
    if (rank == 0)
        printf("# %d elements, %d segments, %d ranks; rank 0 is on the %s\n", elements, segments,
               ranks, segops_on_gpu(&ctx) ? "GPU" : "CPU");

    bool failed = false;
    for (int how = even; how <= first_empty; ++how) {
        const int64_t start = start_of((split)how, rank, ranks);
        const int64_t n = start_of((split)how, rank + 1, ranks) - start;
        for (int64_t i = 0; i < n; ++i) {
            host.ids[i] = id_of(start + i);
            host.x[i] = value_of(start + i);
        }
        CHECK(segops_copy(&ctx, memory, &host, sizeof host));

        double means[segments];
        global_means(&ctx, (shard *)memory, n, means);
        int wrong = count_wrong(means);
        MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (rank == 0)
            printf("%-12s rank 0 holds %6lld elements; %d means differ from a plain loop's\n",
                   split_names[how], (long long)n, wrong);
        failed = failed || wrong > 0;
    }

    CHECK(segops_free(&ctx, memory));
    CHECK(segops_destroy(&ctx));
    MPI_Finalize();
    return failed ? EXIT_FAILURE : 0;
}
