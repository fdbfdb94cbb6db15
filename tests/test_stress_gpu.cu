/* The stress tests that need a GPU: replays beside a competing kernel, and time at a large size. */
#include <initializer_list>

#include "support/gpu.cuh"
#include "support/medley.h"

namespace {

constexpr unsigned threads = 256;

unsigned blocks_for(int64_t items) {
    const int64_t blocks = items / (int64_t{4} * threads) + 1;
    return static_cast<unsigned>(blocks < 4096 ? blocks : 4096);
}
__device__ int64_t first_item() { return int64_t{blockIdx.x} * threads + threadIdx.x; }
__device__ int64_t item_step() { return int64_t{gridDim.x} * threads; }

__host__ __device__ uint32_t hash_of(int64_t number) {
    uint64_t bits = static_cast<uint64_t>(number) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    return static_cast<uint32_t>((bits ^ (bits >> 27)) * 0x94d049bb133111ebU >> 32);
}

__device__ void add_count(uint64_t *total, uint64_t count) {
    if (count != 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(total), count);
}

template <class Word>
__global__ void compare_kernel(const Word *got, const Word *want, int64_t words,
                               uint64_t *differences) {
    uint64_t count = 0;
    for (int64_t i = first_item(); i < words; i += item_step())
        count += got[i] != want[i];
    add_count(differences, count);
}

template <class Word>
void launch_comparison(cudaStream_t stream, const void *got, const void *want, size_t bytes,
                       uint64_t *differences) {
    const auto words = static_cast<int64_t>(bytes / sizeof(Word));
    compare_kernel<<<blocks_for(words), threads, 0, stream>>>(
        static_cast<const Word *>(got), static_cast<const Word *>(want), words, differences);
}

/* ---- Replays ------------------------------------------------------------------------------- */

constexpr uint32_t batch_replays = 50;

struct contest {
    uint32_t rivals; /* blocks of the competitor that are running */
    uint32_t replays, overlapped, fewest, most;
};

/* Each block stays for its own share of a batch of replays. Some of its warps spin, and the rest
 * only take up room. The time limit is for tools that run one kernel at a time. */
__global__ void __launch_bounds__(1024) competitor_kernel(contest *score, uint32_t first_replay) {
    const uint32_t stay = 1 + hash_of(int64_t{first_replay} << 16 | blockIdx.x) % batch_replays;
    const uint32_t until = first_replay + (blockIdx.x == 0 ? batch_replays : stay);
    const volatile uint32_t *const replays = &score->replays;
    if (threadIdx.x == 0)
        atomicAdd(&score->rivals, 1U);
    for (int polls = 0; threadIdx.x < threads && polls < 5000 && *replays < until; ++polls)
        for (const long long start = clock64(); clock64() - start < 10000;) {
        }
    __syncthreads();
    if (threadIdx.x == 0)
        atomicSub(&score->rivals, 1U);
}

/* Ends a replay. */
__global__ void witness_kernel(contest *score) {
    const uint32_t rivals = atomicAdd(&score->rivals, 0U);
    score->overlapped += rivals > 0;
    score->fewest = rivals > 0 && rivals < score->fewest ? rivals : score->fewest;
    score->most = rivals > score->most ? rivals : score->most;
    atomicAdd(&score->replays, 1U);
}

/* ---- Growth -------------------------------------------------------------------------------- */

enum pattern { short_lengths, long_lengths, giant_length, skewed_lengths };
const char *const pattern_names[] = {"short", "long", "giant", "skewed"};

/* Where segment s begins. Skewed lengths are the greatest power of two that divides s + 1. */
__host__ __device__ int64_t offset_of(pattern lengths, int64_t s, int64_t n) {
    const uint32_t mean = lengths == short_lengths ? 3 : lengths == long_lengths ? 10000 : 10;
    int64_t offset = s == 0 ? 0 : s * mean - hash_of(s) % mean;
    if (lengths == giant_length && s > n / 40)
        offset += n / 2;
    if (lengths == skewed_lengths) {
        offset = s;
        for (int k = 1; s >> k != 0; ++k)
            offset += s >> k << (k - 1);
    }
    return offset < n ? offset : n;
}

/* The first of [0, limit] for which `holds` does. */
template <class Holds>
__host__ __device__ int64_t first_where(int64_t limit, Holds holds) {
    int64_t low = 0;
    while (low < limit) {
        const int64_t middle = (low + limit) / 2;
        if (holds(middle))
            limit = middle;
        else
            low = middle + 1;
    }
    return low;
}

struct reaches_the_end {
    pattern lengths;
    int64_t n;
    __host__ __device__ bool operator()(int64_t s) const { return offset_of(lengths, s, n) == n; }
};

/* The sum of the values before element i, so every sum is exact and known. */
__device__ float sum_before(int64_t i) { return static_cast<float>(hash_of(~i) % 64); }

struct problem {
    int64_t n, m;
    int32_t *ids, *offsets;
    float *x, *out;
};

__global__ void offsets_kernel(problem p, pattern lengths) {
    for (int64_t s = first_item(); s <= p.m; s += item_step())
        p.offsets[s] = static_cast<int32_t>(offset_of(lengths, s, p.n));
}

__global__ void elements_kernel(problem p) {
    for (int64_t i = first_item(); i < p.n; i += item_step()) {
        p.ids[i] = static_cast<int32_t>(
            first_where(p.m - 1, [&](int64_t s) { return p.offsets[s + 1] > i; }));
        p.x[i] = sum_before(i + 1) - sum_before(i);
    }
}

enum operation { op_sum, op_mul, op_cumsum };
const char *const operation_names[] = {"sum", "mul", "cumsum"};

/* mul takes its m factors from the start of x. */
segops_status run(operation op, const problem &p, bool by_ids) {
    const segops_segments seg =
        by_ids ? segops_sorted_ids(p.ids, p.n, p.m) : segops_offsets(p.offsets, p.n, p.m);
    return op == op_sum   ? segops_sum_f32(&context, seg, p.x, p.out)
           : op == op_mul ? segops_mul_f32(&context, seg, p.x, p.x, p.out)
                          : segops_cumsum_f32(&context, seg, p.x, p.out);
}

__global__ void verify_kernel(problem p, operation op, uint64_t *differences) {
    uint64_t count = 0;
    for (int64_t i = first_item(); i < (op == op_sum ? p.m : p.n); i += item_step()) {
        const float want = op == op_sum   ? sum_before(p.offsets[i + 1]) - sum_before(p.offsets[i])
                           : op == op_mul ? p.x[i] * p.x[p.ids[i]]
                                          : sum_before(i + 1) - sum_before(p.offsets[p.ids[i]]);
        count += p.out[i] != want;
    }
    add_count(differences, count);
}

/* The best of a few calls, which are queued behind the checked one. */
float checked_milliseconds(operation op, const problem &p, bool by_ids, const buffer &differences) {
    cudaStream_t stream = segops_get_stream(&context);
    cudaEvent_t events[6];
    for (cudaEvent_t &event : events)
        assert_cuda(cudaEventCreate(&event));
    assert_ok(enqueue_dirt(&context, p.out, static_cast<size_t>(p.n) * sizeof *p.out));
    assert_ok(run(op, p, by_ids));
    verify_kernel<<<blocks_for(p.n), threads, 0, stream>>>(
        p, op, static_cast<uint64_t *>(differences.data));
    assert_cuda(cudaGetLastError());
    for (cudaEvent_t event : events) {
        assert_ok(run(op, p, by_ids));
        assert_cuda(cudaEventRecord(event, stream));
    }
    assert_ok(segops_sync(&context));
    uint64_t wrong = 0;
    read_buffer(&differences, &wrong);
    if (wrong != 0)
        fail_msg("%s with %s, n %lld, m %lld: %llu outputs are wrong", operation_names[op],
                 by_ids ? "ids" : "offsets", static_cast<long long>(p.n),
                 static_cast<long long>(p.m), static_cast<unsigned long long>(wrong));
    float best = INFINITY;
    for (int i = 1; i < COUNT(events); ++i) {
        float milliseconds = 0;
        assert_cuda(cudaEventElapsedTime(&milliseconds, events[i - 1], events[i]));
        best = fminf(best, milliseconds);
    }
    for (cudaEvent_t event : events)
        assert_cuda(cudaEventDestroy(event));
    return best;
}

} // namespace

segops_status enqueue_dirt(segops_context *ctx, void *to, size_t bytes) {
    return cudaMemsetAsync(to, dirt, bytes, segops_get_stream(ctx)) == cudaSuccess
               ? SEGOPS_OK
               : SEGOPS_ERROR_CUDA;
}

segops_status enqueue_comparison(segops_context *ctx, const void *got, const void *want,
                                 size_t bytes, uint64_t *differences) {
    const bool in_words =
        (reinterpret_cast<uintptr_t>(got) | reinterpret_cast<uintptr_t>(want) | bytes) % 4 == 0;
    (in_words ? launch_comparison<uint32_t>
              : launch_comparison<uint8_t>)(segops_get_stream(ctx), got, want, bytes, differences);
    return cudaGetLastError() == cudaSuccess ? SEGOPS_OK : SEGOPS_ERROR_CUDA;
}

void replays_beside_a_competitor_give_the_same_bits(void **) {
    const uint32_t replays = is_slow ? batch_replays : 100000;
    medley calls = medley_begin(is_slow ? 20000 : 300000);
    assert_true(calls.differs_from_cpu);
    cudaStream_t stream = nullptr, beside = nullptr;
    segops_context ctx;
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    assert_cuda(cudaStreamCreateWithFlags(&beside, cudaStreamNonBlocking));
    assert_ok(segops_init_cuda(&ctx, stream));
    medley_player player = player_begin(&calls, &ctx);
    contest seen = {0, 0, 0, UINT32_MAX, 0};
    buffer memory = output_buffer(&seen, sizeof seen, 0);
    auto *const score = static_cast<contest *>(memory.data);
    cudaGraphExec_t replay = capture(stream, any_nodes, [&] {
        assert_ok(medley_play(&calls, &player, 0, medley_core));
        witness_kernel<<<1, 1, 0, stream>>>(score);
    });

    /* The setting lets other blocks share a multiprocessor with the competitor's. A quarter are
     * left free all the same, because on some GPUs its block fills one. */
    assert_cuda(cudaFuncSetAttribute(competitor_kernel,
                                     cudaFuncAttributePreferredSharedMemoryCarveout,
                                     cudaSharedmemCarveoutMaxShared));
    const int64_t most_blocks = is_slow ? 1 : (ctx.impl.multiprocessors * 3 + 3) / 4;
    uint64_t seed = 1;
    for (uint32_t done = 0; done < replays; done += batch_replays) {
        const auto blocks = static_cast<unsigned>(1 + random_below(&seed, most_blocks));
        competitor_kernel<<<blocks, is_slow ? 32 : 1024, 0, beside>>>(score, done);
        assert_cuda(cudaGetLastError());
        for (uint32_t k = 0; k < batch_replays; ++k)
            assert_cuda(cudaGraphLaunch(replay, stream));
        assert_int_equal(player_differences(&player), 0);
        assert_ok(segops_copy(&ctx, &seen, score, sizeof seen));
        assert_true(is_slow || seen.replays < 1000 || seen.overlapped > seen.replays / 2);
    }
    assert_cuda(cudaStreamSynchronize(beside));
    assert_ok(segops_sync(&ctx));
    read_buffer(&memory, &seen);
    print_message("%u of %u replays met the competitor, at %u to %u blocks\n", seen.overlapped,
                  seen.replays, seen.overlapped > 0 ? seen.fewest : 0, seen.most);
    assert_int_equal(seen.replays, replays);
    assert_true(is_slow || seen.most > seen.fewest);

    /* One wrong bit in the last output is found. */
    char *const last = static_cast<char *>(calls.want.data) + calls.starts[medley_core] - 4;
    uint32_t word = 0;
    assert_ok(segops_copy(&ctx, &word, last, sizeof word));
    word ^= 1;
    assert_ok(segops_copy(&ctx, last, &word, sizeof word));
    assert_cuda(cudaGraphLaunch(replay, stream));
    assert_int_equal(player_differences(&player), 1);

    assert_cuda(cudaGraphExecDestroy(replay));
    free_buffer(&memory);
    player_end(&player);
    assert_ok(segops_destroy(&ctx));
    assert_cuda(cudaStreamDestroy(stream));
    assert_cuda(cudaStreamDestroy(beside));
    medley_end(&calls);
}

void time_grows_no_faster_than_the_input(void **) {
    constexpr int64_t sizes[] = {int64_t{1} << 26, int64_t{10} << 26}, most = sizes[1];
    constexpr float most_growth = 11.5F;
    void *memory = nullptr;
    if (is_slow || segops_alloc(&context, &memory, (3 * most + most / 2) * 4) != SEGOPS_OK) {
        skip();
        return;
    }
    float *const x = static_cast<float *>(memory);
    int32_t *const ids = static_cast<int32_t *>(memory) + 2 * most;
    const uint64_t zero = 0;
    buffer differences = output_buffer(&zero, sizeof zero, 0);
    cudaStream_t stream = segops_get_stream(&context);
    float worst = 0;
    for (const pattern lengths : {short_lengths, long_lengths, giant_length, skewed_lengths}) {
        float times[2][6];
        for (int size = 0; size < 2; ++size) {
            const int64_t n = sizes[size], m = first_where(n, reaches_the_end{lengths, n});
            const problem p = {n, m, ids, ids + most, x, x + most};
            offsets_kernel<<<blocks_for(m), threads, 0, stream>>>(p, lengths);
            elements_kernel<<<blocks_for(n), threads, 0, stream>>>(p);
            for (int k = 0; k < COUNT(*times); ++k)
                times[size][k] =
                    checked_milliseconds(static_cast<operation>(k / 2), p, k % 2 == 0, differences);
        }
        for (int k = 0; k < COUNT(*times); ++k) {
            const float growth = times[1][k] / times[0][k];
            print_message("%-6s %-6s %-7s %6.3f ms, then %6.3f ms: %5.2f times\n",
                          pattern_names[lengths], operation_names[k / 2],
                          k % 2 == 0 ? "ids" : "offsets", times[0][k], times[1][k], growth);
            worst = fmaxf(worst, growth);
        }
    }
    free_buffer(&differences);
    assert_ok(segops_free(&context, memory));
    assert_true(worst <= most_growth);
}
