/* Conditions that only a pretend machine can be put in. */
#include "shim/shim.h"
#include "support/stirring.h"
#include "support/trial.h"

#include <string.h>

enum { cuda_error_unknown = 999 };

static void without_a_gpu_init_takes_the_cpu(void **state) {
    (void)state;
    segops_context ctx;
    shim.devices = 0;
    assert_status(segops_init_cuda(&ctx, NULL), SEGOPS_ERROR_NO_GPU);
    assert_ok(segops_init(&ctx));
    shim.devices = 1;
    assert_false(segops_on_gpu(&ctx));

    float sum = 0;
    assert_ok(segops_sum_f32(&ctx, segops_uniform(2, 1), (const float[]){3, 4}, &sum));
    assert_true(sum == 7);
}

static void init_says_why_it_cannot_use_the_gpu(void **state) {
    (void)state;
    const struct {
        int *fault, cuda_error;
        segops_status status;
        const char *words;
    } cases[] = {{&shim.old_driver, 35, SEGOPS_ERROR_NO_GPU, "the driver is too old"},
                 {&shim.lacks_code, 209, SEGOPS_ERROR_NOT_BUILT, "no code for this GPU"}};
    for (int i = 0; i < COUNT(cases); ++i) {
        segops_context asked[2];
        *cases[i].fault = 1;
        const segops_status statuses[] = {segops_init_cuda(asked, NULL), segops_init(asked + 1)};
        *cases[i].fault = 0;
        for (int k = 0; k < 2; ++k) {
            assert_status(statuses[k], k == 0 ? cases[i].status : SEGOPS_OK);
            assert_false(segops_on_gpu(asked + k));
            assert_int_equal(segops_cuda_error(asked + k), cases[i].cuda_error);
            assert_non_null(strstr(segops_last_error(asked + k), cases[i].words));
        }
    }
}

static void no_context_call_endangers_a_capture_elsewhere(void **state) {
    (void)state;
    segops_context ctx;
    void *memory = NULL;
    shim.unsafe_calls = 0;
    assert_ok(segops_init(&ctx));
    assert_ok(segops_alloc(&ctx, &memory, 4));
    assert_ok(segops_copy(&ctx, memory, "\0\0\0", 4));
    assert_ok(segops_validate(&ctx, segops_sorted_ids_i32(memory, 1, 1), NULL));
    assert_ok(segops_sync(&ctx));
    assert_ok(segops_free(&ctx, memory));
    assert_ok(segops_destroy(&ctx));
    assert_int_equal(shim.unsafe_calls, 0);
}

/* The shared memory of sm_75 holds one block of a sum, and its threads four of anything. */
static void grids_fill_the_device_once(void **state) {
    (void)state;
    enum { n = 200000 };
    static float x[n], out[n];
    static const int32_t offsets[] = {0, n};
    const segops_segments seg = segops_offsets(offsets, n, 1);
    const struct {
        int threads, kibibytes;
        unsigned sum_blocks, scan_blocks;
    } devices[] = {{2048, 228, 3, 4}, {1536, 100, 2, 3}, {1024, 64, 1, 2}, {512, 228, 2, 2}};
    for (int i = 0; i < COUNT(devices); ++i) {
        segops_context ctx = context;
        ctx.impl.multiprocessors = 1;
        ctx.impl.threads = devices[i].threads;
        ctx.impl.shared_bytes = devices[i].kibibytes << 10;
        shim.most_blocks = 0;
        assert_ok(segops_sum(&ctx, seg, x, out));
        assert_int_equal(shim.most_blocks, devices[i].sum_blocks);
        shim.most_blocks = 0;
        assert_ok(segops_cumsum(&ctx, seg, x, out));
        assert_int_equal(shim.most_blocks, devices[i].scan_blocks);
    }
}

/* LeakSanitizer checks that each failure gives back what was acquired before it. */
static void init_reports_a_failure_at_any_step(void **state) {
    (void)state;
    segops_context ctx;
    int step = 2;
    for (;; ++step) {
        shim.calls_until_failure = step;
        const segops_status status = segops_init(&ctx);
        if (shim.calls_until_failure > 0) {
            assert_ok(status);
            break;
        }
        assert_status(status, SEGOPS_ERROR_CUDA);
        assert_int_equal(segops_cuda_error(&ctx), cuda_error_unknown);
        assert_status(segops_sync(&ctx), SEGOPS_ERROR_CONTEXT);
    }
    shim.calls_until_failure = 0;
    assert_true(step > 5);
    assert_ok(segops_destroy(&ctx));
}

static void the_callers_workspace_may_be_dirty_and_unaligned(void **state) {
    (void)state;
    buffer memory = output_buffer(NULL, SEGOPS_WORKSPACE_BYTES, 1);
    const segops_context usual = context;
    assert_ok(segops_init_cuda_with(&context, NULL, memory.data, memory.bytes));
    assert_null(memchr(memory.data, dirt, memory.bytes));
    uint64_t seed = 1;
    shape lengths = shape_named("giant", 30000, &seed);
    trial t = trial_begin(find_pair("sum_f64"), &lengths, &seed);
    trial_check(&t, offsets_32);
    assert_ok(segops_destroy(&context));
    context = usual;
    read_buffer(&memory, NULL);
    free_buffer(&memory);
    trial_end(&t);
    shape_free(&lengths);
}

static void calls_that_wait_refuse_a_capture(void **state) {
    (void)state;
    segops_context ctx;
    assert_ok(segops_init(&ctx));
    char byte = 0;
    void *pointer = NULL;
    shim.capturing = 1;
    const segops_status statuses[] = {
        segops_destroy(&ctx), /* of the stream that it owns */
        segops_sync(&context),
        segops_copy(&context, &byte, "", 1),
        segops_alloc(&context, &pointer, 1),
        segops_validate(&context, segops_uniform(1, 1), NULL),
    };
    shim.capturing = 0;
    for (int i = 0; i < COUNT(statuses); ++i)
        assert_status(statuses[i], SEGOPS_ERROR_CAPTURING);
    assert_ok(segops_destroy(&ctx));
}

static void a_call_is_one_launch_or_an_error(void **state) {
    const pair_info *const pair = *state;
    double memory[max_arrays][9] = {{0}};
    void *arrays[max_arrays];
    for (int a = 0; a < max_arrays; ++a)
        arrays[a] = memory[a];
    const int32_t id = 0;
    const segops_segments layouts[] = {segops_uniform(1, 1), segops_sorted_ids(&id, 1, 1)};
    for (int i = 0; i < COUNT(layouts); ++i) {
        shim.launches = 0;
        shim.device = 1;
        const segops_status elsewhere = pair->call(&context, layouts[i], arrays);
        shim.device = 0;
        assert_status(elsewhere, SEGOPS_ERROR_WRONG_DEVICE);
        shim.calls_until_failure = 2;
        assert_status(pair->call(&context, layouts[i], arrays), SEGOPS_ERROR_CUDA);
        assert_int_equal(shim.launches, 0);
        assert_ok(pair->call(&context, layouts[i], arrays));
        assert_int_equal(shim.launches, 1);
    }
}

/* Whichever launch fails, no piece stays queued for the next call to take as its own. */
static void a_failed_launch_leaves_no_pieces(void **state) {
    (void)state;
    enum { length = 70000 };
    static float x[2 * length];
    const int32_t list[] = {1, 0};
    for (int step = 2; step <= 3; ++step) {
        float out[2] = {-1, -1};
        shim.calls_until_failure = step;
        assert_status(
            segops_sum(&context, segops_subset(segops_uniform(length, 2), list, 1), x, out),
            SEGOPS_ERROR_CUDA);
        assert_ok(
            segops_sum(&context, segops_subset(segops_uniform(length, 2), list + 1, 1), x, out));
        assert_true(out[0] == 0 && out[1] == -1);
    }
    for (int step = 2; step <= 4; ++step) {
        static float shares[2 * length];
        const segops_segments both = segops_uniform(length, 2);
        shim.calls_until_failure = step;
        assert_status(segops_softmax(&context, segops_subset(both, list, 1), x, shares),
                      SEGOPS_ERROR_CUDA);
        assert_ok(segops_softmax(&context, segops_subset(both, list + 1, 1), x, shares));
        assert_true(shares[length - 1] > 0 && shares[length] == 0);
    }
}

static void a_cap_limits_every_launch(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 2;
    shape lengths = shape_named("giant", 9000, &seed);
    trial t = trial_begin(pair, &lengths, &seed);
    for (int kind = 0; kind < scope_kinds; kind += 2) {
        scope within = scope_random(scope_kind(kind) | by_cap, lengths.m, &seed);
        within.blocks = 2;
        t.within = &within;
        shim.most_blocks = 0;
        trial_check_layouts(&t);
        assert_in_range(shim.most_blocks, 1, 2);
        scope_free(&within);
    }
    trial_end(&t);
    shape_free(&lengths);
}

static bool stands_for_its_engine(const pair_info *pair) {
    return pair == find_pair("sum_f32") || pair == find_pair("count_i32") ||
           pair == find_pair("mul_f32") || pair == find_pair("softmax_f32");
}

/* Teams alone would leave a long segment in a short range, or nearly all empty ones, to one block.
 */
static void lopsided_small_calls_get_many_blocks(void **state) {
    (void)state;
    enum { n = 120000, m = 60000 };
    static float x[n], out[m];
    static int32_t offsets[m + 1];
    for (int32_t s = 1; s <= m; ++s)
        offsets[s] = n - m + s;
    const int32_t ids[] = {0, m / 2};
    const segops_segments calls[] = {segops_range(segops_offsets(offsets, n, m), 0, 16),
                                     segops_sorted_ids(ids, 2, m)};
    pretend_multiprocessors(16);
    for (int i = 0; i < COUNT(calls); ++i) {
        shim.most_blocks = 0;
        assert_ok(segops_sum_f32(&context, calls[i], x, out));
        assert_true(shim.most_blocks > 1);
    }
    pretend_multiprocessors(0);
}

/* One that need not cooperate can start before there is room for all of its blocks. */
static void a_program_is_one_launch_that_cooperates_only_if_it_must(void **state) {
    (void)state;
    static uint64_t x[6000], y[6000];
    static const int32_t offsets[] = {0, 1000, 2000, 3000};
    const segops_segments seg = segops_offsets(offsets, 3000, 3);
    const struct {
        segops_segments seg;
        int cooperates;
        unsigned most_blocks;
    } cases[] = {{seg, 1, 6},
                 {segops_longest(seg, 1000), 0, 3},
                 {segops_uniform(1000, 6), 0, 6},
                 {segops_max_blocks(seg, 2), 1, 2},
                 {segops_max_blocks(seg, 1), 0, 1}};
    for (int i = 0; i < COUNT(cases); ++i) {
        shim.launches = shim.cooperative_launches = 0;
        shim.most_blocks = 0;
        assert_ok(stir(&context, cases[i].seg, (stirring){x, y}));
        assert_int_equal(shim.launches, 1);
        assert_int_equal(shim.cooperative_launches, cases[i].cooperates);
        assert_int_equal(shim.most_blocks, cases[i].most_blocks);
    }
}

int runtime_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lopsided_small_calls_get_many_blocks),
        cmocka_unit_test(without_a_gpu_init_takes_the_cpu),
        cmocka_unit_test(init_says_why_it_cannot_use_the_gpu),
        cmocka_unit_test(no_context_call_endangers_a_capture_elsewhere),
        cmocka_unit_test(grids_fill_the_device_once),
        cmocka_unit_test(a_program_is_one_launch_that_cooperates_only_if_it_must),
        cmocka_unit_test(init_reports_a_failure_at_any_step),
        cmocka_unit_test(the_callers_workspace_may_be_dirty_and_unaligned),
        cmocka_unit_test(calls_that_wait_refuse_a_capture),
        cmocka_unit_test(a_failed_launch_leaves_no_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(a_cap_limits_every_launch, stands_for_its_engine) +
           RUN_FOR_PAIRS(a_call_is_one_launch_or_an_error, is_reduction) +
           RUN_FOR_PAIRS(a_call_is_one_launch_or_an_error, is_map);
}
