/* Programs in graphs and beside other work, and hooks that are device code alone. */
#include <algorithm>
#include <vector>

#include <cuda.h>

#define SEGOPS_CUSTOM
#define SEGOPS_GPU_ONLY
#include "support/gpu.cuh"
#include "support/stirring.h"

namespace {

/* A context on its own stream, which stirs its own copy of the values and counts wrong ones. */
struct player {
    cudaStream_t stream;
    segops_context ctx;
    buffer x, y, differences;

    void begin(size_t bytes, cudaStream_t given = nullptr) {
        stream = given;
        if (given == nullptr)
            assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        assert_ok(segops_init_cuda(&ctx, stream));
        x = zeroed_buffer(bytes), y = zeroed_buffer(bytes);
        differences = zeroed_buffer(sizeof(uint64_t));
    }
    /* Twice, so that one program also follows another directly. */
    void play(segops_segments seg, const stirred_values &values) {
        assert_cuda(
            cudaMemcpyAsync(x.data, values.before.data, x.bytes, cudaMemcpyDefault, stream));
        for (int twice = 0; twice < 2; ++twice)
            assert_ok(stir(&ctx, seg,
                           {static_cast<uint64_t *>(x.data), static_cast<uint64_t *>(y.data)}));
        assert_ok(enqueue_comparison(&ctx, x.data, values.after.data, x.bytes,
                                     static_cast<uint64_t *>(differences.data)));
    }
    void end() {
        uint64_t wrong = 1;
        assert_ok(segops_sync(&ctx));
        read_buffer(&differences, &wrong);
        assert_int_equal(wrong, 0);
        free_buffer(&x), free_buffer(&y), free_buffer(&differences);
        assert_ok(segops_destroy(&ctx));
        assert_cuda(cudaStreamDestroy(stream));
    }
};

void a_graph_follows_changed_offsets(void **) {
    constexpr int64_t m = 300;
    const int64_t n = is_slow ? 30000 : 2000000;
    uint64_t seed = 1;
    buffer offsets = zeroed_buffer((m + 1) * sizeof(int64_t));
    stirred_values fixed = {zeroed_buffer(static_cast<size_t>(n) * 8),
                            zeroed_buffer(static_cast<size_t>(n) * 8)};
    player me;
    me.begin(fixed.before.bytes);
    cudaGraphExec_t replay = capture(me.stream, 4, [&] {
        me.play(segops_offsets(static_cast<int64_t *>(offsets.data), n, m), fixed);
    });
    for (const int giants : {0, 1, 5, 0, is_slow ? 2 : 200, 1}) {
        shape lengths = shape_with_giants(m, giants, n * 2 / 3 / std::max(giants, 1), &seed);
        assert_true(lengths.n <= n);
        lengths.n = n;
        stirred_values next = stir_by_loops(&lengths, 2, &seed);
        assert_ok(segops_copy(&me.ctx, offsets.data, lengths.offsets, offsets.bytes));
        assert_ok(segops_copy(&me.ctx, fixed.before.data, next.before.data, next.before.bytes));
        assert_ok(segops_copy(&me.ctx, fixed.after.data, next.after.data, next.after.bytes));
        assert_cuda(cudaGraphLaunch(replay, me.stream));
        free_buffer(&next.before), free_buffer(&next.after);
        shape_free(&lengths);
    }
    me.end();
    assert_cuda(cudaGraphExecDestroy(replay));
    free_buffer(&offsets), free_buffer(&fixed.before), free_buffer(&fixed.after);
}

/* Its blocks stay for different times, so room for others comes in scraps. */
__global__ void __launch_bounds__(1024) crowd_kernel() {
    const long long stay = 20000 + blockIdx.x * 7919 % 16 * 10000LL;
    for (const long long start = clock64(); clock64() - start < stay;) {
    }
}

/* Every context has a team that wants the whole GPU. Half of them replay a graph. */
void eight_contexts_finish_beside_a_kernel_that_fills_the_gpu(void **) {
    uint64_t seed = 2;
    shape lengths = shape_with_giants(is_slow ? 40 : 5000, 2, is_slow ? 6000 : 1400000, &seed);
    stirred_values values = stir_by_loops(&lengths, 2, &seed);
    buffer offsets =
        input_buffer(lengths.offsets, static_cast<size_t>(lengths.m + 1) * sizeof(int64_t), 0);
    const segops_segments all =
        segops_offsets(static_cast<int64_t *>(offsets.data), lengths.n, lengths.m);
    const auto seg_of = [&](size_t k) { return k % 4 == 3 ? segops_max_blocks(all, 100) : all; };
    cudaStream_t beside = nullptr;
    assert_cuda(cudaStreamCreateWithFlags(&beside, cudaStreamNonBlocking));
    std::vector<player> players(8);
    std::vector<cudaGraphExec_t> replays;
    for (size_t k = 0; k < players.size(); ++k) {
        players[k].begin(values.before.bytes);
        if (k < 4)
            replays.push_back(
                capture(players[k].stream, any_nodes, [&] { players[k].play(seg_of(k), values); }));
    }
    for (int round = 0; round < (is_slow ? 1 : 300); ++round) {
        if (round % 3 != 2)
            crowd_kernel<<<is_slow ? 1 : 12 * static_cast<unsigned>(context.impl.multiprocessors),
                           is_slow ? 32 : 1024, 0, beside>>>();
        assert_cuda(cudaGetLastError());
        for (size_t k = 0; k < players.size(); ++k) {
            if (k < replays.size())
                assert_cuda(cudaGraphLaunch(replays[k], players[k].stream));
            else
                players[k].play(seg_of(k), values);
        }
    }
    for (player &one : players)
        one.end();
    for (cudaGraphExec_t replay : replays)
        assert_cuda(cudaGraphExecDestroy(replay));
    assert_cuda(cudaStreamDestroy(beside));
    free_buffer(&offsets), free_buffer(&values.before), free_buffer(&values.after);
    shape_free(&lengths);
}

template <class Function>
Function *from_driver(const char *name) {
    void *found = nullptr;
    assert_cuda(cudaGetDriverEntryPointByVersion(name, &found, 12050, cudaEnableDefault));
    return reinterpret_cast<Function *>(found);
}
#define assert_driver(name, ...)                                                                   \
    assert_int_equal(from_driver<decltype(name)>(#name)(__VA_ARGS__), CUDA_SUCCESS)

/* The context comes to the stream at its start, and then again in the middle of a capture. */
void a_giant_finishes_on_a_few_multiprocessors(void **) {
    CUdevResource all = {}, some = {};
    CUdevResourceDesc description = nullptr;
    CUgreenCtx green = nullptr;
    CUstream stream = nullptr;
    unsigned groups = 1;
    assert_driver(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
    assert_driver(cuDevSmResourceSplitByCount, &some, &groups, &all, nullptr, 0, 8);
    assert_driver(cuDevResourceGenerateDesc, &description, &some, 1);
    assert_driver(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    assert_driver(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);

    uint64_t seed = 3;
    shape lengths = shape_uniform(is_slow ? 60000 : 2000000, 1);
    stirred_values values = stir_by_loops(&lengths, 2, &seed);
    const segops_segments giant = segops_uniform(lengths.n, 1);
    player me;
    me.begin(values.before.bytes, stream);
    me.play(giant, values);
    assert_ok(segops_set_stream(&me.ctx, nullptr));
    assert_int_equal(me.ctx.impl.multiprocessors, all.sm.smCount);
    cudaGraphExec_t replay = capture(stream, 4, [&] {
        assert_ok(segops_set_stream(&me.ctx, stream));
        me.play(giant, values);
    });
    assert_int_equal(me.ctx.impl.multiprocessors, some.sm.smCount);
    assert_cuda(cudaGraphLaunch(replay, stream));
    me.end();
    assert_cuda(cudaGraphExecDestroy(replay));
    assert_driver(cuGreenCtxDestroy, green);
    free_buffer(&values.before), free_buffer(&values.after);
    shape_free(&lengths);
}

struct counters {
    const int *step;
    int *totals;
};

__device__ int step_of(const counters *a) { return __ldg(a->step); }
SEGOPS_FN int32_t fetch_step(const counters *a, int64_t) { return step_of(a); }
SEGOPS_FN void add_total(const counters *a, segops_slot, int32_t sum) { atomicAdd(a->totals, sum); }
SEGOPS_FN void add_step(const counters *a, segops_element) { atomicAdd(a->totals + 1, step_of(a)); }
SEGOPS_FN int greater(int a, int b) { return max(a, b); }
SEGOPS_FN void add_steps(const counters *a, segops_team *t) {
    const int step = segops_team_reduce(t, step_of(a), greater);
    SEGOPS_FOR(t, i)
        atomicAdd(a->totals + 2, step);
}
SEGOPS_FN bool is_odd(const counters *a, int64_t s) { return s % 2 * step_of(a) != 0; }
SEGOPS_REDUCTION(by_reduction, counters, segops_by_sum_i32, fetch_step, add_total);
SEGOPS_MAP(by_map, counters, add_step);
SEGOPS_PROGRAM(by_program, counters, add_steps, is_odd);

void hooks_may_be_device_code_alone(void **) {
    int values[] = {3, 0, 0, 0};
    buffer memory = output_buffer(values, sizeof values, 0);
    const counters arrays = {static_cast<int *>(memory.data), static_cast<int *>(memory.data) + 1};
    segops_context cpu;
    assert_ok(segops_init_cpu(&cpu));
    for (const auto call : {by_reduction, by_map, by_program}) {
        assert_ok(call(&context, segops_uniform(50, 10), arrays));
        assert_status(call(&cpu, segops_uniform(50, 10), arrays), SEGOPS_ERROR_NOT_BUILT);
    }
    assert_string_equal(segops_last_error(&cpu), "by_program: SEGOPS_GPU_ONLY left out the CPU");
    read_buffer(&memory, values);
    assert_true(values[1] == 1500 && values[2] == 1500 && values[3] == 750);
    free_buffer(&memory);
}

} // namespace

int gpu_program_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_follows_changed_offsets),
        cmocka_unit_test(eight_contexts_finish_beside_a_kernel_that_fills_the_gpu),
        cmocka_unit_test(a_giant_finishes_on_a_few_multiprocessors),
        cmocka_unit_test(hooks_may_be_device_code_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
