/* Scores the pages of a key cache against a query, as sparse attention does to choose which to
 * read. Each page of 16 keys gets an envelope: the least and the greatest value of each feature.
 * No key of the page can score above the bound that the envelope gives. The count of live pages is
 * read when the calls run, so on a GPU one graph serves every batch; without one it runs on the
 * CPU.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops page_scores.c -o page_scores
 *     cc -O2 -I path/to/segops page_scores.c -lm -o page_scores        (CPU only)
 *
 * It checks its own result.
 */
#define SEGOPS_ONLY(X) X(min, bf16) X(max, bf16)
#define SEGOPS_ONLY_WITH(X) X(axis) X(live)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { capacity = 512, page_keys = 16, features = 128 };

/* All in one allocation on the context's back end. */
typedef struct cache {
    segops_bf16 keys[capacity][page_keys][features];
    segops_bf16 least[capacity][features], greatest[capacity][features];
    float query[features];
    int32_t live, table[capacity]; /* the stored page of each of the sequence's pages */
    float scores[capacity];        /* in the sequence's order */
} cache;

typedef struct arguments {
    cache *c;
} arguments;

/* The segment is a page of the sequence, and its elements are the features. */
SEGOPS_FN float best_product(const arguments *a, segops_element feature) {
    const int32_t page = a->c->table[feature.segment];
    const float q = a->c->query[feature.local];
    return q * segops_bf16_to_f32((q > 0 ? a->c->greatest : a->c->least)[page][feature.local]);
}

SEGOPS_FN void keep_score(const arguments *a, segops_slot page, float bound) {
    a->c->scores[page.segment] = bound;
}

SEGOPS_REDUCTION(bound_scores, arguments, segops_by_sum_f32, best_product, keep_score);

static void stop(const char *call, const char *why) {
    (void)fprintf(stderr, "page_scores: %s: %s\n", call, why);
    exit(EXIT_FAILURE);
}

#define CHECK(call) check(call, #call)
static void check(segops_status status, const char *call) {
    if (status != SEGOPS_OK)
        stop(call, segops_status_string(status));
}

static void enqueue(segops_context *ctx, cache *c) {
    const segops_segments pages =
        segops_live(segops_axis(capacity, page_keys, features, 1), &c->live);
    const arguments a = {c};
    CHECK(segops_min(ctx, pages, c->keys[0][0], c->least[0]));
    CHECK(segops_max(ctx, pages, c->keys[0][0], c->greatest[0]));
    CHECK(bound_scores(ctx, segops_live(segops_axis(capacity, 1, features, 2), &c->live), a));
}

#ifdef __CUDACC__
#define CHECK_CUDA(call) check_cuda(call, #call)
static void check_cuda(cudaError_t error, const char *call) {
    if (error != cudaSuccess)
        stop(call, cudaGetErrorString(error));
}

static cudaGraphExec_t capture(segops_context *ctx, cache *c) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t replay = NULL;
    CHECK_CUDA(cudaStreamBeginCapture(segops_get_stream(ctx), cudaStreamCaptureModeGlobal));
    enqueue(ctx, c);
    CHECK_CUDA(cudaStreamEndCapture(segops_get_stream(ctx), &graph));
    CHECK_CUDA(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    CHECK_CUDA(cudaGraphDestroy(graph));
    return replay;
}
#endif

/* The live pages are the first in storage, and the table lists them in another order. */
static void make_batch(cache *c, int32_t live) {
    c->live = live;
    for (int f = 0; f < features; ++f)
        c->query[f] = cosf((float)(f * live));
    for (int page = 0; page < capacity; ++page) {
        c->table[page] = page < live ? (page * 101 + 7) % live : -1;
        c->scores[page] = NAN;
        for (int k = 0; k < page_keys * features; ++k)
            c->keys[page][k / features][k % features] =
                segops_f32_to_bf16(sinf((float)(page * 31 + k * k % 977 + live)));
    }
}

/* A live page must have the bound that plain loops give, and any other no score at all. */
static bool is_right(const cache *c, int page) {
    if (page >= c->live)
        return isnan(c->scores[page]);
    double bound = 0;
    for (int f = 0; f < features; ++f) {
        double best = -INFINITY;
        for (int key = 0; key < page_keys; ++key)
            best = fmax(best,
                        (double)c->query[f] * segops_bf16_to_f32(c->keys[c->table[page]][key][f]));
        bound += best;
    }
    return fabs(c->scores[page] - bound) < 1e-3;
}

int main(int argc, char **argv) {
    static cache host;
    const int32_t batches[] = {300, 1, capacity, 77};
    if (argc > 1)
        stop(argv[1], "this example takes no arguments");
    segops_context ctx;
    void *memory = NULL;
    CHECK(segops_init(&ctx));
    CHECK(segops_alloc(&ctx, &memory, sizeof host));
    printf("# room for %d pages, %s\n", capacity,
           segops_on_gpu(&ctx) ? "replayed as one graph on the GPU" : "on the CPU");
#ifdef __CUDACC__
    cudaGraphExec_t replay = segops_on_gpu(&ctx) ? capture(&ctx, (cache *)memory) : NULL;
#endif

    int wrong = 0;
    for (size_t batch = 0; batch < sizeof batches / sizeof *batches; ++batch) {
        make_batch(&host, batches[batch]);
        CHECK(segops_copy(&ctx, memory, &host, sizeof host));
#ifdef __CUDACC__
        if (replay != NULL)
            CHECK_CUDA(cudaGraphLaunch(replay, segops_get_stream(&ctx)));
#endif
        if (!segops_on_gpu(&ctx))
            enqueue(&ctx, (cache *)memory);
        CHECK(segops_copy(&ctx, &host, memory, sizeof host));
        int best = 0;
        for (int page = 0; page < capacity; ++page) {
            wrong += !is_right(&host, page);
            best = host.scores[page] > host.scores[best] ? page : best;
        }
        printf("%3d live pages: page %3d has the highest bound, %.3f\n", host.live, best,
               host.scores[best]);
    }
    printf("%d scores differ from a plain loop's\n", wrong);

#ifdef __CUDACC__
    if (replay != NULL)
        CHECK_CUDA(cudaGraphExecDestroy(replay));
#endif
    CHECK(segops_free(&ctx, memory));
    CHECK(segops_destroy(&ctx));
    return wrong == 0 ? 0 : EXIT_FAILURE;
}
