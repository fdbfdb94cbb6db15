/* The indexer of sparse attention, which chooses the pages of a key cache that each request reads.
 *
 *   1. Each page that changed gets an envelope: the least and the greatest value of each feature.
 *   2. Each page of each request gets a score, above which none of its keys can be.
 *   3. Each request gets its best pages.
 *
 * The changes and the requests' lengths are read when the calls run, so on a GPU one graph serves
 * every step; without one it runs on the CPU.
 *
 *     nvcc -x cu -std=c++17 -arch=native -O2 -I path/to/segops page_scores.c -o page_scores
 *     cc -O2 -I path/to/segops page_scores.c -lm -o page_scores        (CPU only)
 *
 * It checks its own result.
 */
#define SEGOPS_ONLY(X) X(min_max, bf16) X(top_k, f32)
#define SEGOPS_ONLY_WITH(X) X(uniform) X(padded) X(rows) X(subset) X(live)
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

enum { requests = 4, most_pages = 128, capacity = requests * most_pages, chosen = 8 };
enum { page_keys = 16, features = 128, pack = 8, packs = features / pack };

/* Features that a GPU loads at once. */
typedef struct feature_pack {
    alignas(16) segops_bf16 at[pack];
} feature_pack;

/* All in one allocation on the context's back end. */
typedef struct cache {
    feature_pack keys[capacity][page_keys][packs];
    feature_pack least[capacity][packs], greatest[capacity][packs];
    feature_pack queries[requests][packs];
    int32_t changes, changed[capacity];
    int32_t lengths[requests];
    /* Page p of request r has the slot r * most_pages + p. */
    int32_t stored_at[capacity];
    float scores[capacity];
    int64_t best[requests][chosen]; /* slots, or -1 */
} cache;

typedef struct arguments {
    cache *c;
} arguments;

SEGOPS_FN bool is_in_use(const cache *c, int64_t slot) {
    return slot % most_pages < c->lengths[slot / most_pages];
}

/* A segment is a slot, and its elements are the packs of features. */
SEGOPS_FN float best_products(const arguments *a, int64_t i) {
    const int64_t slot = i / packs, p = i % packs;
    if (!is_in_use(a->c, slot))
        return 0;
    const int32_t page = a->c->stored_at[slot];
    const feature_pack query = a->c->queries[slot / most_pages][p];
    const feature_pack least = a->c->least[page][p], greatest = a->c->greatest[page][p];
    float sum = 0;
    for (int f = 0; f < pack; ++f) {
        const float q = segops_bf16_to_f32(query.at[f]);
        sum += fmaxf(q * segops_bf16_to_f32(least.at[f]), q * segops_bf16_to_f32(greatest.at[f]));
    }
    return sum;
}

SEGOPS_FN void keep_score(const arguments *a, segops_slot slot, float bound) {
    a->c->scores[slot.segment] = bound;
}

SEGOPS_REDUCTION(score_pages, arguments, segops_by_sum_f32, best_products, keep_score);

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
    const segops_segments pages = segops_rows(segops_uniform(page_keys, capacity), features);
    const segops_segments changed =
        segops_live(segops_subset(pages, c->changed, capacity), &c->changes);
    const arguments a = {c};
    CHECK(segops_min_max(ctx, changed, c->keys[0][0]->at, c->least[0]->at, c->greatest[0]->at));
    CHECK(score_pages(ctx, segops_uniform(packs, capacity), a));
    CHECK(segops_top_k(ctx, segops_padded(c->lengths, most_pages, requests), c->scores, chosen,
                       NULL, c->best[0]));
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

/* Whole numbers, so that scores are exact. */
static void make_features(feature_pack *to, int seed) {
    for (int f = 0; f < features; ++f)
        to[f / pack].at[f % pack] =
            segops_f32_to_bf16(roundf(9 * sinf((float)(seed * f % 9973)) * cosf((float)seed)));
}

/* Each request gets a new query and more pages, and its last page gets new keys. */
static void take_step(cache *c, int step) {
    c->changes = 0;
    for (int r = 0; r < requests; ++r) {
        const int32_t before = c->lengths[r];
        make_features(c->queries[r], 50 * step + r + 1);
        c->lengths[r] += 10 * r + 1;
        for (int p = before > 0 ? before - 1 : 0; p < c->lengths[r]; ++p) {
            const int32_t page = ((r * most_pages + p) * 101 + 7) % capacity;
            c->stored_at[r * most_pages + p] = c->changed[c->changes++] = page;
            for (int key = 0; key < page_keys; ++key)
                make_features(c->keys[page][key], page * page_keys + key + 7 * step);
        }
    }
}

static float plain_score(const cache *c, int slot) {
    float bound = 0;
    for (int f = 0; f < features; ++f) {
        const float q = segops_bf16_to_f32(c->queries[slot / most_pages][f / pack].at[f % pack]);
        float best = -INFINITY;
        for (int key = 0; key < page_keys; ++key)
            best = fmaxf(best, q * segops_bf16_to_f32(
                                       c->keys[c->stored_at[slot]][key][f / pack].at[f % pack]));
        bound += best;
    }
    return bound;
}

/* The choices that plain loops would not make. */
static int count_wrong(const cache *c, int r) {
    float scores[most_pages] = {0};
    int wrong = 0;
    for (int p = 0; p < c->lengths[r]; ++p)
        scores[p] = plain_score(c, r * most_pages + p);
    for (int rank = 0; rank < chosen; ++rank) {
        int best = 0;
        for (int p = 1; p < c->lengths[r]; ++p)
            best = scores[p] > scores[best] ? p : best;
        wrong += c->best[r][rank] != (rank < c->lengths[r] ? r * most_pages + best : -1);
        scores[best] = -INFINITY;
    }
    return wrong;
}

int main(int argc, char **argv) {
    static cache host;
    if (argc > 1)
        stop(argv[1], "this example takes no arguments");
    segops_context ctx;
    void *memory = NULL;
    CHECK(segops_init(&ctx));
    CHECK(segops_alloc(&ctx, &memory, sizeof host));
    printf("# %d requests, %s\n", requests,
           segops_on_gpu(&ctx) ? "replayed as one graph on the GPU" : "on the CPU");
#ifdef __CUDACC__
    cudaGraphExec_t replay = segops_on_gpu(&ctx) ? capture(&ctx, (cache *)memory) : NULL;
#endif

    int wrong = 0;
    for (int step = 0; step < 4; ++step) {
        take_step(&host, step);
        CHECK(segops_copy(&ctx, memory, &host, sizeof host));
#ifdef __CUDACC__
        if (replay != NULL)
            CHECK_CUDA(cudaGraphLaunch(replay, segops_get_stream(&ctx)));
#endif
        if (!segops_on_gpu(&ctx))
            enqueue(&ctx, (cache *)memory);
        CHECK(segops_copy(&ctx, &host, memory, sizeof host));
        printf("%2d pages changed; the best are", host.changes);
        for (int r = 0; r < requests; ++r) {
            wrong += count_wrong(&host, r);
            printf(" %3d of %3d", (int)(host.best[r][0] % most_pages), host.lengths[r]);
        }
        putchar('\n');
    }
    printf("%d choices differ from a plain loop's\n", wrong);

#ifdef __CUDACC__
    if (replay != NULL)
        CHECK_CUDA(cudaGraphExecDestroy(replay));
#endif
    CHECK(segops_free(&ctx, memory));
    CHECK(segops_destroy(&ctx));
    return wrong == 0 ? 0 : EXIT_FAILURE;
}
