/* Bad arguments: each gets its own status, and nothing is written. */
#include "support/trial.h"

#include <math.h>

static void refuse(trial *t, segops_segments seg, segops_status status) {
    assert_status(trial_call(t, seg), status);
    assert_true(trial_wrote_nothing(t));
}

static void bad_segments_are_refused(void **state) {
    uint64_t seed = 1;
    shape lengths = shape_uniform(2, 2);
    trial t = trial_begin(*state, &lengths, &seed);
    described where = describe_shape(ids_64, &lengths, 0);
    const int64_t *const index = where.index.data;
    const segops_segments good = where.seg;

    refuse(&t, segops_sorted_ids(index, -1, 2), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_offsets(index, 4, -1), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_offsets(index, SEGOPS_MAX_SIZE + 1, 2), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_offsets(index, 4, INT64_MAX), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_uniform(-2, -2), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_uniform(-2, 0), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_uniform(2, INT64_MIN), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_uniform(INT64_C(1) << 32, INT64_C(1) << 32), SEGOPS_ERROR_SIZE);
    refuse(&t, segops_sorted_ids_i32(NULL, 4, 2), SEGOPS_ERROR_NULL_POINTER);
    refuse(&t, segops_offsets_i64(NULL, 4, 2), SEGOPS_ERROR_NULL_POINTER);
    refuse(&t, segops_sorted_ids_i64((void *)((char *)where.index.data + 4), 4, 2),
           SEGOPS_ERROR_MISALIGNED);
    refuse(&t, (segops_segments){0}, SEGOPS_ERROR_UNSUPPORTED);
    refuse(&t, segops_if_empty(segops_if_empty(good, 1), 1), SEGOPS_ERROR_MODIFIER);
    refuse(&t, segops_if_empty(segops_uniform(-2, 2), 1), SEGOPS_ERROR_SIZE);
    if (!is_map(t.pair) && t.pair->engine_kind != engine_tally && !is_group(t.pair))
        refuse(&t, segops_unsorted_ids(index, 4, 2), SEGOPS_ERROR_UNSORTED);
    if (!is_reduction(t.pair)) {
        refuse(&t, segops_if_empty(good, 0), SEGOPS_ERROR_UNSUPPORTED);
    } else if (is_integer(t.pair->type->scalar)) {
        const double too_high = t.pair->type->scalar == kind_i32 ? 0x1p31 : 0x1p63;
        const double unfit[] = {0.5, NAN, INFINITY, too_high, -2 * too_high};
        for (int i = 0; i < COUNT(unfit); ++i)
            refuse(&t, segops_if_empty(good, unfit[i]), SEGOPS_ERROR_MODIFIER);
    }
    free_buffer(&where.index);
    trial_end(&t);
    shape_free(&lengths);
}

static void bad_scopes_are_refused(void **state) {
    uint64_t seed = 1;
    shape lengths = shape_uniform(2, 2);
    trial t = trial_begin(*state, &lengths, &seed);
    described where =
        describe_shape(t.pair->engine_kind == engine_ids ? offsets_64 : ids_64, &lengths, 0);
    const int64_t *const index = where.index.data;
    const int64_t *const misaligned = (void *)((char *)where.index.data + 4);
    const uint8_t *const mask = where.index.data;
    const segops_segments good = where.seg;
    const segops_segments once[] = {segops_range(good, 0, 1), segops_subset(good, index, 1),
                                    segops_live(good, index), segops_where(good, mask),
                                    segops_max_blocks(good, 1)};
    const segops_segments unfit[] = {segops_range(once[0], 0, 1),
                                     segops_subset(once[1], index, 1),
                                     segops_live(once[2], index),
                                     segops_where(once[3], mask),
                                     segops_max_blocks(once[4], 1),
                                     segops_range(good, -1, 1),
                                     segops_range(good, 1, 0),
                                     segops_range(good, 0, 3),
                                     segops_range(good, INT64_MIN, INT64_MAX),
                                     segops_subset(good, index, -1),
                                     segops_subset(good, index, INT64_MAX),
                                     segops_max_blocks(good, 0),
                                     segops_where(segops_range(good, 3, 3), mask)};
    for (int i = 0; i < COUNT(unfit); ++i)
        refuse(&t, unfit[i], SEGOPS_ERROR_MODIFIER);
    refuse(&t, segops_subset(once[0], index, 1), SEGOPS_ERROR_UNSUPPORTED);
    refuse(&t, segops_range(once[1], 0, 1), SEGOPS_ERROR_UNSUPPORTED);
    refuse(&t, segops_subset(segops_unsorted_ids(index, 4, 2), index, 1), SEGOPS_ERROR_UNSORTED);
    refuse(&t, segops_subset_i32(good, NULL, 1), SEGOPS_ERROR_NULL_POINTER);
    refuse(&t, segops_live_i32(good, NULL), SEGOPS_ERROR_NULL_POINTER);
    refuse(&t, segops_where(good, NULL), SEGOPS_ERROR_NULL_POINTER);
    refuse(&t, segops_subset(good, misaligned, 1), SEGOPS_ERROR_MISALIGNED);
    refuse(&t, segops_live(good, misaligned), SEGOPS_ERROR_MISALIGNED);
    if (takes_a_scope(t.pair))
        refuse(&t, segops_subset_i32(good, NULL, 0), SEGOPS_OK);
    else
        for (int i = 0; i < COUNT(once); ++i)
            refuse(&t, once[i], SEGOPS_ERROR_UNSUPPORTED);
    free_buffer(&where.index);
    trial_end(&t);
    shape_free(&lengths);
}

static void bad_pointers_are_refused(void **state) {
    const pair_info *const pair = *state;
    unsigned char contents[4 * sizeof(segops_mat33d)];
    buffer memory = output_buffer(NULL, sizeof contents, 0);
    const segops_segments seg = pair->engine_kind == engine_offsets || is_group(pair)
                                    ? segops_sorted_ids_i32(memory.data, 4, 2)
                                    : segops_uniform(2, 2);
    void *arrays[max_arrays];
    for (int a = 0; a < max_arrays; ++a)
        arrays[a] = memory.data;

    for (int a = 0; pair->arrays[a].type != NULL; ++a) {
        arrays[a] = NULL;
        assert_status(pair->call(&context, seg, arrays), SEGOPS_ERROR_NULL_POINTER);
        arrays[a] = (char *)memory.data + pair->arrays[a].type->scalar_bytes / 2;
        if (arrays[a] != memory.data)
            assert_status(pair->call(&context, seg, arrays), SEGOPS_ERROR_MISALIGNED);
        arrays[a] = memory.data;
    }
    segops_context blank = {0};
    assert_status(pair->call(NULL, seg, arrays), SEGOPS_ERROR_NULL_POINTER);
    assert_status(pair->call(&blank, seg, arrays), SEGOPS_ERROR_CONTEXT);

    read_buffer(&memory, contents);
    for (size_t i = 0; i < sizeof contents; ++i)
        assert_int_equal(contents[i], dirt);
    free_buffer(&memory);
}

static void a_context_is_checked_by_every_call(void **state) {
    (void)state;
    segops_context gone;
    assert_ok(segops_init(&gone));
    assert_int_equal(segops_on_gpu(&gone), target != target_cpu);
    assert_ok(segops_destroy(&gone));
    assert_ok(segops_destroy(&gone));

    segops_context *const contexts[] = {NULL, &gone};
    for (int i = 0; i < COUNT(contexts); ++i) {
        const segops_status status = i == 0 ? SEGOPS_ERROR_NULL_POINTER : SEGOPS_ERROR_CONTEXT;
        void *pointer = NULL;
        assert_status(segops_sync(contexts[i]), status);
        assert_status(segops_set_stream(contexts[i], NULL), status);
        assert_status(segops_alloc(contexts[i], &pointer, 1), status);
        assert_status(segops_free(contexts[i], NULL), status);
        assert_status(segops_copy(contexts[i], NULL, NULL, 0), status);
        assert_status(segops_validate(contexts[i], segops_uniform(1, 1), NULL), status);
        assert_false(segops_on_gpu(contexts[i]));
        assert_null(segops_get_stream(contexts[i]));
    }
    assert_status(segops_init(NULL), SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_init_cpu(NULL), SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_init_cuda(NULL, NULL), SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_destroy(NULL), SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_init_cuda_with(&gone, NULL, NULL, SEGOPS_WORKSPACE_BYTES),
                  SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_init_cuda_with(&gone, NULL, &gone, SEGOPS_WORKSPACE_BYTES - 1),
                  SEGOPS_ERROR_WORKSPACE);
}

static void memory_calls_check_their_arguments(void **state) {
    (void)state;
    char byte = 0;
    void *pointer = &byte;
    assert_ok(segops_alloc(&context, &pointer, 0));
    assert_null(pointer);
    assert_status(segops_alloc(&context, NULL, 1), SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_alloc(&context, &pointer, SIZE_MAX), SEGOPS_ERROR_OUT_OF_MEMORY);
    assert_status(segops_copy(&context, NULL, &byte, 1), SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_copy(&context, &byte, NULL, 1), SEGOPS_ERROR_NULL_POINTER);
    assert_ok(segops_free(&context, NULL));
}

static void every_status_has_its_own_message(void **state) {
    (void)state;
#define STATUS(name, message) name,
    const segops_status all[] = {SEGOPS_IMPL_STATUSES(STATUS)};
    assert_int_equal(SEGOPS_OK, 0);
    for (int i = 0; i < COUNT(all); ++i)
        for (int j = 0; j < i; ++j)
            assert_string_not_equal(segops_status_string(all[i]), segops_status_string(all[j]));
}

static bool checks_segments(const pair_info *pair) {
    return takes_segments(pair) || is_group(pair);
}

int refusal_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_context_is_checked_by_every_call),
        cmocka_unit_test(memory_calls_check_their_arguments),
        cmocka_unit_test(every_status_has_its_own_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(bad_segments_are_refused, checks_segments) +
           RUN_FOR_PAIRS(bad_scopes_are_refused, checks_segments) +
           RUN_FOR_PAIRS(bad_pointers_are_refused, NULL);
}
