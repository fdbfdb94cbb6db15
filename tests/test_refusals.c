/* Bad arguments: each gets its own status, and nothing is written. */
#include "support/trial.h"

#include <math.h>

static void refuse(trial *t, segops_segments seg, segops_status status) {
    context.impl.message[0] = 0;
    assert_status(trial_call(t, seg), status);
    if (status != SEGOPS_OK)
        assert_memory_equal(segops_last_error(&context), t->pair->op, strlen(t->pair->op));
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

static void expect_error(segops_status status, const char *message) {
    assert_int_not_equal(status, SEGOPS_OK);
    assert_string_equal(segops_last_error(&context), message);
}

static void the_last_error_names_what_is_wrong(void **state) {
    (void)state;
    buffer memory = input_buffer((const int32_t[]){1, 0, 0, 0}, 4 * sizeof(int32_t), 0);
    int32_t *const ids = memory.data;
    float *const x = memory.data;
    segops_vec3f *const v = memory.data;
    const segops_segments good = segops_uniform(2, 2), any = segops_unsorted_ids(ids, 4, 2);
    const struct {
        segops_segments seg;
        const char *message;
    } sums[] = {
        {segops_subset(any, ids, 1), "sum: segops_subset cannot be combined with unsorted ids"},
        {segops_permute(any, ids), "sum: segops_permute cannot be combined with unsorted ids"},
        {segops_subset(segops_range(good, 0, 1), ids, 1),
         "sum: segops_subset cannot be combined with segops_range"},
        {segops_gather(segops_axis(1, 2, 2, 1), ids),
         "sum: segops_gather cannot be combined with segops_axis"},
        {any, "sum: does not take unsorted ids: lend it segops_scratch, or order them with "
              "segops_group"},
        {segops_axis(1, 2, 2, 0), "sum: segops_axis needs a dim of 1 or 2"},
        {segops_rows(segops_rows(good, 1), 1), "sum: segops_rows is repeated"},
        {segops_max_blocks(segops_range(good, 0, 3), 0),
         "sum: segops_range needs 0 <= begin <= end <= m"},
        {segops_offsets(ids, 4, -1), "sum: m is negative or above SEGOPS_MAX_SIZE"},
        {segops_offsets_i32(NULL, 4, 2), "sum: offsets is null"},
        {segops_where(good, NULL), "sum: the mask of segops_where is null"},
    };
    for (int i = 0; i < COUNT(sums); ++i)
        expect_error(segops_sum(&context, sums[i].seg, x, x), sums[i].message);
    expect_error(segops_sum(&context, segops_rows(good, 2), v, v),
                 "sum: segops_rows cannot be combined with a vector or matrix type");
    expect_error(segops_mul(&context, segops_if_empty(good, 0), x, x, x),
                 "mul: does not take segops_if_empty");
    expect_error(segops_mul_f32(&context, good, x, NULL, x), "mul: y is null");
    expect_error(segops_mean_var(&context, good, x, 2, x, x),
                 "mean_var: correction must be 0 or 1");
    expect_error(segops_ids_to_offsets(&context, good, ids), "ids_to_offsets: takes only ids");
    expect_error(segops_reduce(&context, good, SEGOPS_OP_MEAN, SEGOPS_TYPE_I32, x, x),
                 "reduce: this op does not take this type");
    expect_error(segops_copy(&context, x, NULL, 1), "copy: from is null");
    expect_error(segops_validate(&context, segops_sorted_ids(ids, 4, 2), NULL),
                 "validate: the ids are not sorted");
    free_buffer(&memory);

    segops_context fresh;
    assert_ok(segops_init_cpu(&fresh));
    assert_string_equal(segops_last_error(&fresh), "no error");
    assert_string_equal(segops_last_error(NULL), "the context is null");
}

/* count keeps its one column, and the others need no arrays at all. */
static void rows_may_have_no_columns(void **state) {
    (void)state;
    const segops_segments none = segops_rows(segops_uniform(3, 2), 0);
    assert_ok(segops_sum_f32(&context, none, NULL, NULL));
    assert_ok(segops_mul_f32(&context, none, NULL, NULL, NULL));
    assert_ok(segops_softmax_f32(&context, none, NULL, NULL));
    int64_t extents[3];
    assert_ok(segops_output_shape(none, extents));
    assert_memory_equal(extents, ((int64_t[]){2, 1, 0}), sizeof extents);

    int32_t counts[2];
    buffer out = output_buffer(NULL, sizeof counts, 0);
    assert_status(segops_count_i32(&context, none, NULL), SEGOPS_ERROR_NULL_POINTER);
    assert_ok(segops_count_i32(&context, none, out.data));
    read_buffer(&out, counts);
    assert_true(counts[0] == 3 && counts[1] == 3);
    free_buffer(&out);
}

static bool checks_segments(const pair_info *pair) {
    return takes_segments(pair) || is_group(pair);
}

/* test_order.c and test_compact.c have the others. */
static bool needs_every_array(const pair_info *pair) { return pair->engine_kind < engine_compact; }

int refusal_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_context_is_checked_by_every_call),
        cmocka_unit_test(memory_calls_check_their_arguments),
        cmocka_unit_test(the_last_error_names_what_is_wrong),
        cmocka_unit_test(rows_may_have_no_columns),
        cmocka_unit_test(every_status_has_its_own_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(bad_segments_are_refused, checks_segments) +
           RUN_FOR_PAIRS(bad_scopes_are_refused, checks_segments) +
           RUN_FOR_PAIRS(bad_pointers_are_refused, needs_every_array);
}
