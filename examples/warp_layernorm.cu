/* Layer normalisation with a warp for each row. The warp reducer joins each lane's Welford state,
 * so mean and variance take one pass, and stay accurate for values far from zero.
 *
 *     nvcc -std=c++17 -arch=native -O2 -I path/to/segops warp_layernorm.cu -o warp_layernorm
 *
 * The reducers need no implementation file and no context. It checks its own result.
 */
#define SEGOPS_CUSTOM
#include "segops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

namespace {

enum { rows = 1001, columns = 333, warps_per_block = 4, exit_no_gpu = 77 };
#define EPSILON 1e-5F

typedef struct welford {
    float count, mean, squares; /* the sum of squared distances from the mean */
} welford;

SEGOPS_FN welford welford_join(welford a, welford b) {
    const float count = a.count + b.count;
    const float share = count > 0 ? b.count / count : 0;
    const float gap = b.mean - a.mean;
    const welford both = {count, a.mean + gap * share,
                          a.squares + b.squares + gap * gap * a.count * share};
    return both;
}

typedef struct layer {
    float x[rows][columns], y[rows][columns], gain[columns], bias[columns];
} layer;

__global__ void layernorm_kernel(layer *l) {
    const unsigned row = blockIdx.x * warps_per_block + threadIdx.x / 32;
    const unsigned lane = threadIdx.x % 32;
    if (row >= rows) /* a whole warp may leave: the reducer waits for no other */
        return;
    welford mine = {0, 0, 0};
    for (unsigned k = lane; k < columns; k += 32) {
        const welford one = {1, l->x[row][k], 0};
        mine = welford_join(mine, one);
    }
    const welford all = segops_warp_reduce(mine, welford_join);
    const float scale = rsqrtf(all.squares / all.count + EPSILON);
    for (unsigned k = lane; k < columns; k += 32)
        l->y[row][k] = (l->x[row][k] - all.mean) * scale * l->gain[k] + l->bias[k];
}

void check(cudaError_t error, int exit_status) {
    if (error != cudaSuccess) {
        (void)fprintf(stderr, "warp_layernorm: %s%s\n",
                      exit_status == exit_no_gpu ? "this example needs a GPU: " : "",
                      cudaGetErrorString(error));
        exit(exit_status);
    }
}

/* Against two passes in double precision. NaN, once met, is kept. */
double greatest_error(const layer *l) {
    double greatest = 0;
    for (int row = 0; row < rows; ++row) {
        double mean = 0, variance = 0;
        for (int k = 0; k < columns; ++k)
            mean += l->x[row][k] / (double)columns;
        for (int k = 0; k < columns; ++k)
            variance += (l->x[row][k] - mean) * (l->x[row][k] - mean) / (double)columns;
        for (int k = 0; k < columns; ++k) {
            const double want =
                (l->x[row][k] - mean) / sqrt(variance + EPSILON) * l->gain[k] + l->bias[k];
            greatest = segops_by_max_f64_join(greatest, fabs(l->y[row][k] - want));
        }
    }
    return greatest;
}

} // namespace

int main(void) {
    static layer host;
    for (int k = 0; k < columns; ++k) {
        host.gain[k] = 1 + (float)(k % 5) / 10;
        host.bias[k] = (float)(k % 3) - 1;
        for (int row = 0; row < rows; ++row)
            host.x[row][k] = (float)row + sinf((float)(row * columns + k));
    }

    int gpus = 0;
    layer *l = NULL;
    check(cudaGetDeviceCount(&gpus), exit_no_gpu);
    check(cudaMalloc(&l, sizeof host), EXIT_FAILURE);
    check(cudaMemcpy(l, &host, sizeof host, cudaMemcpyDefault), EXIT_FAILURE);
    layernorm_kernel<<<(rows + warps_per_block - 1) / warps_per_block, 32 * warps_per_block>>>(l);
    check(cudaGetLastError(), EXIT_FAILURE);
    check(cudaMemcpy(&host, l, sizeof host, cudaMemcpyDefault), EXIT_FAILURE);
    check(cudaFree(l), EXIT_FAILURE);

    const double error = greatest_error(&host);
    printf("%d rows of %d, with means up to %d: the greatest error is %.1e\n", rows, columns,
           rows - 1, error);
    return error < 1e-3 ? 0 : EXIT_FAILURE;
}
