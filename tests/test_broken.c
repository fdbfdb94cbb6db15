/* Broken ids and offsets: nothing out of bounds, the right position, and a usable context. */
#include "support/damage.h"

#include <stdlib.h>

/* Returns what segops_sync reported. */
static segops_status survive(const pair_info *pair, layout how, const int64_t *index, int64_t n,
                             int64_t m, int64_t first_bad, const scope *within) {
    described where = describe_index(how, index, n, m, 0);
    int64_t position = -2;
    assert_status(segops_validate(&context, where.seg, &position),
                  first_bad < 0 ? SEGOPS_OK : SEGOPS_ERROR_BROKEN_SEGMENTS);
    assert_int_equal(position, first_bad);

    uint64_t seed = 1;
    const shape size = {n, m, NULL, 0};
    trial t = trial_begin(pair, &size, &seed);
    t.within = within;
    const bool wrong_layout = pair->engine_kind == (has_ids(how) ? engine_ids : engine_offsets);
    assert_status(trial_call(&t, where.seg), wrong_layout ? SEGOPS_ERROR_UNSUPPORTED : SEGOPS_OK);
    trial_end(&t);
    free_buffer(&where.index);

    const segops_status reported = segops_sync(&context);
    if (reported != SEGOPS_OK) {
        assert_true(first_bad >= 0);
        assert_status(reported, SEGOPS_ERROR_BROKEN_SEGMENTS);
        assert_ok(segops_sync(&context));
    }
    return reported;
}

static void small_faults_are_found_and_reported_once(void **state) {
    static const struct {
        layout how;
        int64_t n, m, index[5], first_bad;
    } faults[] = {
        {ids_32, 5, 2, {0, 0, 1, -1, -1}, 3}, {ids_32, 4, 3, {0, 2, 1, 2}, 2},
        {offsets_32, 5, 3, {0, 4, 2, 5}, 2},  {offsets_32, 5, 2, {0, 2, 9}, 2},
        {offsets_32, 5, 2, {-1, 2, 5}, 0},    {offsets_32, 5, 1, {4, 1}, 1},
        {offsets_32, 0, 1, {0, 1}, 1},
    };
    const scope capped = {.kind = by_cap, .blocks = 1}; /* which takes the chunks, not the teams */
    for (int i = 0; i < COUNT(faults); ++i)
        for (unsigned way = 0; way < 4; ++way)
            assert_status(survive(*state, (layout)(faults[i].how + way % 2), faults[i].index,
                                  faults[i].n, faults[i].m, faults[i].first_bad,
                                  way < 2 ? NULL : &capped),
                          SEGOPS_ERROR_BROKEN_SEGMENTS);
}

/* An id that the ends of its thread's run do not show, and an offset whose low half is sound. */
static void hidden_faults_are_reported(void **state) {
    enum { n = 3000 };
    static int64_t ids[n];
    for (int64_t i = 0; i < n; ++i)
        ids[i] = i == 10 ? 7 : i / 10;
    assert_status(survive(*state, ids_32, ids, n, n / 10, 11, NULL), SEGOPS_ERROR_BROKEN_SEGMENTS);
    assert_status(
        survive(*state, offsets_64, (const int64_t[]){0, (INT64_C(1) << 32) + 2, 5}, 5, 2, 1, NULL),
        SEGOPS_ERROR_BROKEN_SEGMENTS);
}

/* With enough elements for tiles, whose ends are sound. */
static void a_map_reports_an_offset_that_it_cannot_pass(void **state) {
    (void)state;
    pretend_multiprocessors(1);
    assert_status(survive(find_pair("mul_f32"), offsets_32,
                          (const int64_t[]){0, 10, 20, 30, 9000, 50, 60, 70, 80, 8192}, 8192, 9, 4,
                          NULL),
                  SEGOPS_ERROR_BROKEN_SEGMENTS);
    pretend_multiprocessors(0);
}

/* A stray offset among others that end before n, with enough elements for tiles. */
static void a_stray_offset_does_not_reach_past_the_last_segment(void **state) {
    pretend_multiprocessors(1);
    for (layout how = offsets_32; how <= offsets_64; ++how) {
        (void)survive(*state, how, (const int64_t[]){0, 600, 610, 5, 620}, 8192, 4, 3, NULL);
        (void)survive(*state, how, (const int64_t[]){0, 10, 20, -5, 30}, 8192, 4, 3, NULL);
    }
    pretend_multiprocessors(0);
}

static int64_t first_bad_entry(layout how, const int64_t *index, int64_t n, int64_t m) {
    for (int64_t i = 0; i < (has_ids(how) ? n : m + 1); ++i) {
        const bool falls = i > 0 && index[i] < index[i - 1];
        if (has_ids(how) ? falls && index[i - 1] >= 0 && index[i] < m
                         : falls || index[i] < 0 || index[i] > n)
            return i;
    }
    return -1;
}

static void random_damage_stays_in_bounds(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int round = 0; round < 16; ++round) {
        const layout how = (layout)(round % 4);
        const int64_t n = 1 + random_below(&seed, INT64_C(2) << random_below(&seed, 14));
        const int64_t m = 1 + random_below(&seed, INT64_C(2) << random_below(&seed, 14));
        int64_t *const index = damaged_index(how, n, m, round / 4 % 2 != 0, &seed);
        pretend_multiprocessors((int)random_below(&seed, 2));
        const int64_t first_bad = first_bad_entry(how, index, n, m);
        (void)survive(pair, how, index, n, m, first_bad, NULL);
        scope within = scope_random(scope_kind(1 + random_below(&seed, scope_kinds - 1)), m, &seed);
        if (takes_a_scope(pair))
            (void)survive(pair, how, index, n, m, first_bad, &within);
        scope_free(&within);
        free(index);
    }
    pretend_multiprocessors(0);

    shape lengths = shape_named("mixed", 8000, &seed);
    trial t = trial_begin(takes_a_scope(pair) ? pair : find_pair("sum_f32"), &lengths, &seed);
    trial_check(&t, ids_32);
    trial_check(&t, offsets_32);
    trial_end(&t);
    shape_free(&lengths);
}

static void valid_segments_validate(void **state) {
    (void)state;
    uint64_t seed = 7;
    for (int round = 0; round < 8; ++round) {
        shape lengths = shape_named("mixed", 3000, &seed);
        described where = describe_shape((layout)(round % 4), &lengths, 0);
        int64_t position = 0;
        assert_ok(segops_validate(&context, where.seg, &position));
        assert_int_equal(position, -1);
        free_buffer(&where.index);
        shape_free(&lengths);
    }
    assert_ok(segops_validate(&context, segops_uniform(3, 4), NULL));
    assert_ok(segops_validate(&context, segops_offsets_i32(NULL, 0, 0), NULL));
}

int broken_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_segments_validate),
        cmocka_unit_test(a_map_reports_an_offset_that_it_cannot_pass)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(small_faults_are_found_and_reported_once, is_reduction) +
           RUN_FOR_PAIRS(hidden_faults_are_reported, is_reduction) +
           RUN_FOR_PAIRS(a_stray_offset_does_not_reach_past_the_last_segment, takes_segments) +
           RUN_FOR_PAIRS(random_damage_stays_in_bounds, takes_segments);
}
