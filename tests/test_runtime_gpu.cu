/* Streams and graphs, which need a real GPU. */
#include <thread>
#include <vector>

#include "support/gpu.cuh"

namespace {

/* x = 1 2 3 4 in segments 0 0 1 1 of three, with a context on a non-blocking stream. */
struct arrays {
    float x[4];
    int32_t ids[4];
    float out[3];
};
struct scene {
    cudaStream_t stream;
    segops_context ctx;
    arrays *data;
};

scene make_scene() {
    const arrays start = {{1, 2, 3, 4}, {0, 0, 1, 1}, {-1, -1, -1}};
    scene s = {};
    assert_cuda(cudaStreamCreateWithFlags(&s.stream, cudaStreamNonBlocking));
    assert_ok(segops_init_cuda(&s.ctx, s.stream));
    assert_cuda(cudaMalloc(&s.data, sizeof start));
    assert_ok(segops_copy(&s.ctx, s.data, &start, sizeof start));
    return s;
}

void end_scene(scene &s) {
    assert_ok(segops_sync(&s.ctx));
    assert_ok(segops_destroy(&s.ctx));
    assert_cuda(cudaFree(s.data));
    assert_cuda(cudaStreamDestroy(s.stream));
}

segops_status sum(scene &s) {
    return segops_sum(&s.ctx, segops_sorted_ids(s.data->ids, 4, 3), s.data->x, s.data->out);
}

void expect_sums(scene &s, float first, float second, float third) {
    const float want[] = {first, second, third};
    float got[3];
    assert_ok(segops_copy(&s.ctx, got, s.data->out, sizeof got));
    assert_memory_equal(got, want, sizeof want);
}

/* It lets the next kernel start at once if that one offers to wait by itself. */
__global__ void slowly_double(float *x) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    for (const long long start = clock64(); clock64() - start < 200000000;) {
    }
    x[threadIdx.x] *= 2;
}

/* Run first and alone, as Meson runs this group, the captured call is the process's first. */
void a_graph_follows_changed_ids(void **) {
    scene s = make_scene();
    cudaGraphExec_t replay = capture(s.stream, 1, [&] { assert_ok(sum(s)); });
    expect_sums(s, -1, -1, -1);
    for (int run = 0; run < 2; ++run) {
        assert_cuda(cudaGraphLaunch(replay, s.stream));
        expect_sums(s, 3, 7, 0);
    }
    const int32_t ids[] = {0, 2, 2, 2};
    assert_ok(segops_copy(&s.ctx, s.data->ids, ids, sizeof ids));
    assert_cuda(cudaGraphLaunch(replay, s.stream));
    expect_sums(s, 1, 0, 9);
    assert_cuda(cudaGraphExecDestroy(replay));
    end_scene(s);
}

void a_graph_follows_a_changed_mask(void **) {
    struct selection {
        int32_t list[3], count;
        uint8_t mask[3];
    };
    scene s = make_scene();
    buffer memory = output_buffer(nullptr, sizeof(selection), 0);
    auto *const chosen = static_cast<selection *>(memory.data);
    const segops_segments all = segops_sorted_ids(s.data->ids, 4, 3);
    const segops_segments some = segops_live(segops_subset(all, chosen->list, 3), &chosen->count);
    cudaGraphExec_t replay = capture(s.stream, 2, [&] {
        assert_ok(segops_select(&s.ctx, 3, chosen->mask, chosen->list, &chosen->count));
        assert_ok(segops_sum(&s.ctx, some, s.data->x, s.data->out));
    });
    const uint8_t masks[][3] = {{0, 0, 0}, {0, 1, 0}, {1, 0, 1}};
    const float sums[][3] = {{-1, -1, -1}, {-1, 7, -1}, {3, 7, 0}};
    for (int run = 0; run < 3; ++run) {
        assert_ok(segops_copy(&s.ctx, chosen->mask, masks[run], 3));
        assert_cuda(cudaGraphLaunch(replay, s.stream));
        expect_sums(s, sums[run][0], sums[run][1], sums[run][2]);
    }
    assert_cuda(cudaGraphExecDestroy(replay));
    free_buffer(&memory);
    end_scene(s);
}

/* Two passes of three launches, and one for the offsets. */
void a_graph_groups_changed_ids(void **) {
    constexpr int64_t m = 256;
    struct grouping {
        int32_t offsets[m + 1], order[4];
        char scratch[1024];
    };
    scene s = make_scene();
    buffer memory = output_buffer(nullptr, sizeof(grouping), 0);
    auto *const out = static_cast<grouping *>(memory.data);
    cudaGraphExec_t replay = capture(s.stream, 7, [&] {
        assert_ok(segops_group(&s.ctx, segops_unsorted_ids(s.data->ids, 4, m), out->offsets,
                               out->order, out->scratch, sizeof out->scratch));
    });
    const int32_t ids[][4] = {{255, 0, 255, 7}, {-1, 40, 33, m}};
    const int32_t orders[][4] = {{1, 3, 0, 2}, {2, 1, 0, 3}}, kept[] = {4, 2};
    for (int run = 0; run < 2; ++run) {
        grouping got;
        assert_ok(segops_copy(&s.ctx, s.data->ids, ids[run], sizeof *ids));
        assert_cuda(cudaGraphLaunch(replay, s.stream));
        assert_ok(segops_copy(&s.ctx, &got, out, sizeof got));
        assert_memory_equal(got.order, orders[run], sizeof got.order);
        assert_int_equal(got.offsets[m], kept[run]);
    }
    assert_cuda(cudaGraphExecDestroy(replay));
    free_buffer(&memory);
    end_scene(s);
}

void a_graph_of_many_blocks_follows_changed_offsets(void **) {
    constexpr int64_t n = 1 << 21;
    constexpr int64_t m = 1000;
    scene s = make_scene();
    const std::vector<int32_t> ones(n, 1);
    buffer x = input_buffer(ones.data(), n * sizeof(int32_t), 0);
    buffer offsets = output_buffer(nullptr, (m + 1) * sizeof(int64_t), 0);
    buffer out = output_buffer(nullptr, m * sizeof(int32_t), 0);
    cudaGraphExec_t replay = capture(s.stream, 1, [&] {
        assert_ok(segops_sum(&s.ctx, segops_offsets(static_cast<int64_t *>(offsets.data), n, m),
                             static_cast<int32_t *>(x.data), static_cast<int32_t *>(out.data)));
    });
    uint64_t seed = 1;
    for (int run = 0; run < 20; ++run) {
        std::vector<int64_t> host(m + 1, random_below(&seed, 99));
        std::vector<int32_t> got(m);
        for (size_t j = 1; j <= m; ++j)
            host[j] = host[j - 1] + random_below(&seed, (n - host[j - 1]) / (1 << run % 10) + 1);
        assert_ok(segops_copy(&s.ctx, offsets.data, host.data(), offsets.bytes));
        assert_cuda(cudaGraphLaunch(replay, s.stream));
        assert_ok(segops_sync(&s.ctx));
        read_buffer(&out, got.data());
        for (size_t j = 0; j < m; ++j)
            assert_int_equal(got[j], host[j + 1] - host[j]);
    }
    assert_cuda(cudaGraphExecDestroy(replay));
    free_buffer(&x);
    free_buffer(&offsets);
    free_buffer(&out);
    end_scene(s);
}

__global__ void feed_back(arrays *data, cudaGraphConditionalHandle again) {
    data->x[0] = data->out[0];
    cudaGraphSetConditional(again, data->out[0] < 20);
}

void a_graph_loops_until_a_sum_is_reached(void **) {
    if (is_slow) /* the sanitizers of CUDA 13.0 are unreliable in such a loop */
        skip();
    scene s = make_scene();
    cudaGraph_t graph = nullptr;
    cudaGraphNode_t node = nullptr;
    cudaGraphExec_t replay = nullptr;
    cudaGraphNodeParams loop = {};
    assert_cuda(cudaGraphCreate(&graph, 0));
    loop.type = cudaGraphNodeTypeConditional;
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    assert_cuda(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1,
                                                 cudaGraphCondAssignDefault));
    assert_cuda(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
    assert_cuda(cudaStreamBeginCaptureToGraph(s.stream, loop.conditional.phGraph_out[0], nullptr,
                                              nullptr, 0, cudaStreamCaptureModeGlobal));
    for (int twice = 0; twice < 2; ++twice) {
        assert_ok(sum(s));
        feed_back<<<1, 1, 0, s.stream>>>(s.data, loop.conditional.handle);
    }
    assert_cuda(cudaStreamEndCapture(s.stream, nullptr));
    assert_cuda(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    assert_cuda(cudaGraphLaunch(replay, s.stream));
    expect_sums(s, 21, 7, 0);
    assert_cuda(cudaGraphExecDestroy(replay));
    assert_cuda(cudaGraphDestroy(graph));
    end_scene(s);
}

void a_refusal_leaves_a_capture_intact(void **) {
    scene s = make_scene();
    assert_ok(segops_set_stream(&s.ctx, nullptr));
    cudaGraphExec_t replay = capture(s.stream, 1, [&] {
        assert_ok(segops_set_stream(&s.ctx, s.stream));
        assert_status(segops_sync(&s.ctx), SEGOPS_ERROR_CAPTURING);
        assert_status(segops_validate(&s.ctx, segops_uniform(1, 1), nullptr),
                      SEGOPS_ERROR_CAPTURING);
        assert_ok(sum(s));
    });
    assert_cuda(cudaGraphLaunch(replay, s.stream));
    expect_sums(s, 3, 7, 0);
    assert_cuda(cudaGraphExecDestroy(replay));
    end_scene(s);
}

/* Returns the first failure, because it may run on a thread where cmocka cannot. */
segops_status use_another_context() {
    segops_context ctx;
    void *memory = nullptr;
    const int32_t id = 0;
    const auto list = [&] { return static_cast<const int32_t *>(memory); };
    const segops_status statuses[] = {
        segops_init(&ctx),
        segops_alloc(&ctx, &memory, sizeof id),
        segops_copy(&ctx, memory, &id, sizeof id),
        segops_validate(&ctx, segops_subset(segops_sorted_ids(list(), 1, 1), list(), 1), nullptr),
        segops_sync(&ctx),
        segops_free(&ctx, memory),
        segops_destroy(&ctx)};
    for (const segops_status status : statuses)
        if (status != SEGOPS_OK)
            return status;
    return SEGOPS_OK;
}

void other_contexts_leave_a_capture_intact(void **) {
    for (const unsigned flags : {cudaStreamNonBlocking, cudaStreamDefault}) {
        scene s = make_scene();
        cudaStream_t stream = nullptr;
        assert_cuda(cudaStreamCreateWithFlags(&stream, flags));
        assert_ok(segops_set_stream(&s.ctx, stream));
        cudaGraphExec_t replay = capture(stream, 1, [&] {
            segops_context legacy;
            segops_status elsewhere = SEGOPS_ERROR_CONTEXT;
            assert_ok(use_another_context());
            std::thread([&] { elsewhere = use_another_context(); }).join();
            assert_ok(elsewhere);
            assert_ok(segops_init_cuda(&legacy, nullptr));
            assert_ok(segops_destroy(&legacy));
            assert_ok(sum(s));
        });
        assert_cuda(cudaGraphLaunch(replay, stream));
        expect_sums(s, 3, 7, 0);
        assert_cuda(cudaGraphExecDestroy(replay));
        end_scene(s);
        assert_cuda(cudaStreamDestroy(stream));
    }
}

/* With its own workspace, and with one whose counters an earlier node of the graph overwrites. */
void a_context_can_be_made_during_a_capture(void **) {
    constexpr int32_t n = 1 << 21, sound[] = {0, n}, broken[] = {0, n + 1};
    const std::vector<int32_t> ones(n, 1);
    buffer x = input_buffer(ones.data(), n * sizeof(int32_t), 0);
    for (const bool lends : {false, true}) {
        scene s = make_scene();
        buffer memory = output_buffer(nullptr, SEGOPS_WORKSPACE_BYTES, 0);
        int32_t *const offsets = s.data->ids, *const total = offsets + 2;
        segops_context lazy;
        const auto add_up = [&] {
            assert_ok(segops_sum(&lazy, segops_offsets(offsets, n, 1),
                                 static_cast<int32_t *>(x.data), total));
        };
        const auto expect_total = [&] {
            int32_t got = 0;
            assert_ok(segops_copy(&lazy, &got, total, sizeof got));
            assert_int_equal(got, n);
            assert_cuda(cudaMemsetAsync(total, 0, sizeof got, s.stream));
        };
        assert_ok(segops_copy(&s.ctx, offsets, sound, sizeof sound));
        cudaGraphExec_t replay = capture(s.stream, lends ? 3 : 1, [&] {
            if (lends)
                assert_cuda(
                    cudaMemsetAsync(static_cast<char *>(memory.data) +
                                        (0 - reinterpret_cast<uintptr_t>(memory.data)) % 256,
                                    dirt, 16, s.stream));
            assert_ok(lends ? segops_init_cuda_with(&lazy, s.stream, memory.data, memory.bytes)
                            : segops_init_cuda(&lazy, s.stream));
            add_up();
        });
        add_up();
        expect_total();
        assert_ok(segops_sync(&lazy));
        for (const int32_t *next : {broken, sound}) {
            assert_ok(segops_copy(&lazy, offsets, next, sizeof sound));
            assert_cuda(cudaGraphLaunch(replay, s.stream));
        }
        expect_total();
        assert_status(segops_sync(&lazy), SEGOPS_ERROR_BROKEN_SEGMENTS);
        assert_ok(segops_sync(&lazy));
        assert_cuda(cudaGraphExecDestroy(replay));
        assert_ok(segops_destroy(&lazy));
        free_buffer(&memory);
        end_scene(s);
    }
    free_buffer(&x);
}

void calls_enqueue_on_the_stream_without_waiting(void **) {
    scene s = make_scene();
    assert_ok(sum(s)); /* the first launch may wait for the kernel to load */
    slowly_double<<<1, 4, 0, s.stream>>>(s.data->x);
    assert_ok(sum(s));
    assert_int_equal(cudaStreamQuery(s.stream), cudaErrorNotReady);
    (void)cudaGetLastError(); /* or a later test could take that for its own */
    expect_sums(s, 6, 14, 0);
    end_scene(s);
}

void a_new_stream_runs_after_the_old_one(void **) {
    scene s = make_scene();
    cudaStream_t next = nullptr;
    assert_cuda(cudaStreamCreateWithFlags(&next, cudaStreamNonBlocking));
    slowly_double<<<1, 4, 0, s.stream>>>(s.data->x);
    assert_ok(segops_set_stream(&s.ctx, next));
    assert_ptr_equal(segops_get_stream(&s.ctx), next);
    assert_ok(sum(s));
    expect_sums(s, 6, 14, 0);
    end_scene(s);
    assert_cuda(cudaStreamDestroy(next));
}

} // namespace

int runtime_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_follows_changed_ids),
        cmocka_unit_test(a_graph_follows_a_changed_mask),
        cmocka_unit_test(a_graph_groups_changed_ids),
        cmocka_unit_test(a_graph_of_many_blocks_follows_changed_offsets),
        cmocka_unit_test(a_graph_loops_until_a_sum_is_reached),
        cmocka_unit_test(a_refusal_leaves_a_capture_intact),
        cmocka_unit_test(other_contexts_leave_a_capture_intact),
        cmocka_unit_test(a_context_can_be_made_during_a_capture),
        cmocka_unit_test(calls_enqueue_on_the_stream_without_waiting),
        cmocka_unit_test(a_new_stream_runs_after_the_old_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
