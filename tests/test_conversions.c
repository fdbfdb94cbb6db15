/* Ids, offsets and counts turned into each other, and counts of unsorted ids. */
#include "support/trial.h"

#include <inttypes.h>
#include <stdlib.h>

static void expect_indices(const trial *t, const int64_t *want, int64_t count, int64_t low,
                           int64_t high) {
    for (int64_t i = 0; i < count; ++i) {
        const int64_t got = (int64_t)read_number(t->pair->type->scalar, t->after[t->count - 1], i);
        if (got != (want[i] < low ? low : want[i] > high ? high : want[i]))
            fail_msg("%s, n %" PRId64 ", m %" PRId64 ": entry %" PRId64 " is %" PRId64,
                     t->pair->name, t->lengths->n, t->lengths->m, i, got);
    }
}

static void call_with(trial *t, layout how) {
    described where = describe_shape(how, t->lengths, 0);
    assert_ok(trial_call(t, where.seg));
    assert_ok(segops_sync(&context));
    free_buffer(&where.index);
}

static void convert(const pair_info *pair, const shape *lengths, unsigned wide, uint64_t *seed) {
    const int64_t *const offsets = lengths->offsets;
    trial t = trial_begin(pair, lengths, seed);
    t.shifts[t.count - 1] = (int)random_below(seed, 4);
    if (pair->engine_kind == engine_offsets) {
        call_with(&t, (layout)(ids_32 + wide));
        expect_indices(&t, offsets, lengths->m + 1, 0, lengths->m > 0 ? INT64_MAX : 0);
    } else if (pair->engine_kind == engine_ids) {
        int64_t *const ids = ids_of_shape(ids_64, lengths);
        call_with(&t, (layout)(offsets_32 + wide));
        expect_indices(&t, ids, lengths->n, lengths->m > 0 ? -1 : 0, lengths->m);
        free(ids);
    } else if (pair->engine_kind == engine_prefix) {
        int64_t *const from_zero = allocate((size_t)(lengths->m + 1) * sizeof *from_zero);
        for (int64_t s = 0; s <= lengths->m; ++s)
            from_zero[s] = offsets[s] - offsets[0];
        for (int64_t s = 0; s < lengths->m; ++s)
            write_number(pair->type->scalar, t.before[0], s, (number)(offsets[s + 1] - offsets[s]));
        t.before[0] = reallocate(t.before[0], t.bytes[1]); /* in place, it is the longer array */
        memset((char *)t.before[0] + t.bytes[0], dirt, t.bytes[1] - t.bytes[0]);
        t.in_place = (int)wide;
        call_with(&t, offsets_32);
        expect_indices(&t, from_zero, lengths->m + 1, 0, INT64_MAX);
        free(from_zero);
    } else {
        trial_check(&t, (layout)(unsorted_32 + wide));
    }
    trial_end(&t);
}

static bool converts(const pair_info *pair) {
    return (pair->engine_kind >= engine_offsets && pair->engine_kind <= engine_prefix) ||
           pair->engine_kind == engine_tally;
}

static void distributions_of_lengths(void **state) {
    static const char *const names[] = {"L1",   "L10",    "L1000", "one",   "zipf", "giant",
                                        "gaps", "sparse", "mixed", "mixed", "mixed"};
    uint64_t seed = (uint64_t)((const pair_info *)*state - pairs);
    for (int i = 0; i < 4 * COUNT(names); ++i) {
        shape lengths =
            shape_named(names[i / 4], (i % 4 < 2 ? 60000 : 100) + random_below(&seed, 999), &seed);
        pretend_multiprocessors(i % 4 == 0 ? 1 : i % 4 == 1 ? 12 : 0);
        convert(*state, &lengths, (unsigned)random_below(&seed, 2), &seed);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

static void sizes_at_the_edges(void **state) {
    static const int64_t counts[] = {0, 1, 31, 32, 255, 256, 257, 2047, 2048};
    uint64_t seed = 1;
    for (int i = 0; i < 3 * COUNT(counts); ++i) {
        shape lengths = shape_begin(i % 3 == 2 ? 5 : 0);
        while (lengths.m < counts[i / 3])
            shape_append(&lengths, i % 3 == 1);
        lengths.n += i % 3 == 2 ? 7 : 0;
        convert(*state, &lengths, (unsigned)i % 2, &seed);
        shape_free(&lengths);
    }
}

static void a_uniform_length_gives_ids(void **state) {
    (void)state;
    uint64_t seed = 2;
    shape lengths = shape_uniform(7, 900);
    int64_t *const ids = ids_of_shape(ids_64, &lengths);
    trial t = trial_begin(find_pair("offsets_to_ids_i32"), &lengths, &seed);
    call_with(&t, uniform);
    expect_indices(&t, ids, lengths.n, 0, lengths.m);
    trial_end(&t);
    free(ids);
    shape_free(&lengths);
}

static bool is_prefix(const pair_info *pair) { return pair->engine_kind == engine_prefix; }

static void bad_counts_are_reported(void **state) {
    const pair_info *const pair = *state;
    const scalar_kind kind = pair->type->scalar;
    const number highest = kind == kind_i32 ? INT32_MAX : INT64_MAX;
    const number cases[][3] = {
        {5, -1, 0}, {highest, 1, 0}, {highest, highest, 9}, {highest - 1, 0, 1}};
    uint64_t seed = 3;
    shape lengths = shape_uniform(0, 9000);
    trial t = trial_begin(pair, &lengths, &seed);
    memset(t.before[0], 0, t.bytes[0]);
    for (int i = 0; i < COUNT(cases); ++i) {
        for (int64_t j = 0; j < 3; ++j)
            write_number(kind, t.before[0], 4000 * j, cases[i][j]);
        assert_ok(trial_call(&t, segops_uniform(0, lengths.m)));
        assert_status(segops_sync(&context),
                      i + 1 < COUNT(cases) ? SEGOPS_ERROR_BROKEN_SEGMENTS : SEGOPS_OK);
    }
    trial_end(&t);
    shape_free(&lengths);
}

static void what_cannot_be_held_is_refused(void **state) {
    (void)state;
    const int64_t beyond = INT64_C(1) << 31;
    int32_t unused = 0;
    assert_status(segops_ids_to_offsets(&context, segops_sorted_ids(&unused, beyond, 1), &unused),
                  SEGOPS_ERROR_SIZE);
    assert_status(segops_offsets_to_ids(&context, segops_offsets(&unused, 1, beyond), &unused),
                  SEGOPS_ERROR_SIZE);
    assert_status(segops_select(&context, beyond, (uint8_t *)&unused, &unused, &unused),
                  SEGOPS_ERROR_SIZE);
    assert_status(segops_counts_to_offsets(&context, -1, &unused, &unused), SEGOPS_ERROR_SIZE);
}

static void unsorted_ids_are_reported_on_the_way_to_offsets(void **state) {
    (void)state;
    described where = describe_index(ids_32, (const int64_t[]){0, 2, 1, 2}, 4, 3, 0);
    buffer out = output_buffer(NULL, 4 * sizeof(int32_t), 0);
    assert_ok(segops_ids_to_offsets_i32(&context, where.seg, out.data));
    assert_status(segops_sync(&context), SEGOPS_ERROR_BROKEN_SEGMENTS);
    assert_ok(segops_validate(&context, segops_unsorted_ids_i32(where.index.data, 4, 3), NULL));
    read_buffer(&out, NULL);
    free_buffer(&out);
    free_buffer(&where.index);
}

int conversion_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_uniform_length_gives_ids),
        cmocka_unit_test(what_cannot_be_held_is_refused),
        cmocka_unit_test(unsorted_ids_are_reported_on_the_way_to_offsets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(distributions_of_lengths, converts) +
           RUN_FOR_PAIRS(sizes_at_the_edges, converts) +
           RUN_FOR_PAIRS(bad_counts_are_reported, is_prefix);
}
