/* Every built operation within ranges, lists, live counts and masks, and segops_select. */
#include "impl/core/routes.h"
#include "support/trial.h"

#include <stdlib.h>

static void every_scope_on_every_layout(void **state) {
    static const char *const names[] = {"L1",    "L10",  "L600",   "one",  "zipf",
                                        "giant", "gaps", "sparse", "mixed"};
    const pair_info *const pair = *state;
    const bool any_order = is_map(pair) || pair->engine_kind == engine_tally;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int round = 0; round < 2 * scope_kinds; ++round) {
        const unsigned kind = scope_kind(round) | (round % 5 == 0 ? by_cap : 0);
        const layout last = any_order && !(kind & by_list) ? unsorted_64 : uniform;
        const layout how = (layout)random_below(&seed, last + 1);
        const int64_t n = (round % 2 == 0 ? 9000 : 1500) + random_below(&seed, 999);
        const int64_t length = INT64_C(3) << random_below(&seed, 10);
        shape lengths = how == uniform
                            ? shape_uniform(length, n / length + 1)
                            : shape_named(names[random_below(&seed, COUNT(names))], n, &seed);
        scope within = scope_random(kind, lengths.m, &seed);
        trial t = trial_begin(pair, &lengths, &seed);
        t.within = &within;
        t.has_fill = is_reduction(pair) && round % 3 == 1;
        t.fill = 7;
        pretend_multiprocessors(round % 4 != 3);
        trial_check(&t, how);
        trial_end(&t);
        scope_free(&within);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

/* They are cut into pieces, which are queued in an order that varies. */
static void long_segments_in_a_list_give_the_same_bits(void **state) {
    const int64_t sizes[] = {0, 40001, 5, 2049, 257, 9000, 300, 2048};
    const int64_t list[] = {5, 7, 1, 0, 4, 3, 2};
    uint64_t seed = 1;
    shape lengths = shape_begin(3);
    for (int s = 0; s < COUNT(sizes); ++s)
        shape_append(&lengths, sizes[s] / (is_slow ? ((const pair_info *)*state)->type->parts : 1));
    scope within = scope_of_list(list, COUNT(list), lengths.m);
    trial t = trial_begin(*state, &lengths, &seed);
    t.within = &within;
    trial_check(&t, ids_64);
    trial_check_alignments(&t, offsets_32);
    trial_end(&t);
    scope_free(&within);
    shape_free(&lengths);
}

static void check_large(const char *pair, const char *name, int64_t n, unsigned kind,
                        int multiprocessors) {
    uint64_t seed = (uint64_t)n + kind;
    shape lengths = shape_named(name, n, &seed);
    scope within = scope_random(kind, lengths.m, &seed);
    within.count = kind & by_list ? lengths.m : within.count;
    trial t = trial_begin(find_pair(pair), &lengths, &seed);
    t.within = &within;
    pretend_multiprocessors(multiprocessors);
    trial_check(&t, ids_32);
    trial_check(&t, offsets_64);
    pretend_multiprocessors(0);
    trial_end(&t);
    scope_free(&within);
    shape_free(&lengths);
}

static void large_scopes(void **state) {
    (void)state;
    check_large("sum_i32", "giant", 900000, by_list, 0);
    check_large("sum_i32", "mixed", 900000, by_mask, 1);
    check_large("mean_f32", "mixed", 300000, by_mask | by_range, 40);
    check_large("mean_f32", "L100", 900000, by_range | by_live, 1);
    check_large("argmax_f32", "L30000", 600000, by_mask, 0);
    check_large("cumsum_i32", "giant", 400000, by_mask, 0);
    check_large("softmax_f32", "mixed", 300000, by_list, 1);
    check_large("mul_f32", "mixed", 1500000, by_mask, 0);
    check_large("mul_f32", "zipf", 300000, by_list, 0);
}

/* With one block, each warp has many batches, and looks ahead. The mask is sparse enough to sift in
 * some stretches, and not in others. */
static void masks_over_many_short_segments(void **state) {
    (void)state;
    static const char *const names[] = {"sum_f32", "mul_f32", "cumsum_f32", "count_i32"};
    uint64_t seed = 9;
    shape lengths = shape_begin(5);
    while (lengths.m < 40000)
        shape_append(&lengths, lengths.m % 9001 == 0 ? 3000 : random_below(&seed, 3));
    for (int i = 0; i < 2 * COUNT(names); ++i) {
        scope within = scope_random(by_mask | by_cap | (i % 2 != 0 ? by_range | by_live : 0),
                                    lengths.m, &seed);
        within.blocks = 1;
        for (int64_t s = 0; s < lengths.m; ++s)
            within.mask[s] = s % 9001 == 0 || random_below(&seed, s / 9000 == 2 ? 2 : 40) == 0;
        trial t = trial_begin(find_pair(names[i / 2]), &lengths, &seed);
        t.within = &within;
        context.impl.forced_route = segops_impl_route_whole;
        trial_check(&t, i % 2 != 0 ? ids_64 : ids_32);
        trial_check(&t, offsets_32);
        context.impl.forced_route = segops_impl_no_route;
        trial_end(&t);
        scope_free(&within);
    }
    shape_free(&lengths);
}

/* Among many batches of ids, single ones and long runs have no elements. */
static void ids_with_empty_batches(void **state) {
    (void)state;
    static const char *const names[] = {"sum_f32", "mul_f32", "softmax_f32"};
    uint64_t seed = 10;
    shape lengths = shape_begin(5);
    while (lengths.m < 30000)
        shape_append(&lengths, lengths.m / 10000 != 1 && lengths.m / 100 % 3 == 0
                                   ? random_below(&seed, 4)
                                   : 0);
    scope within = scope_random(by_mask | by_cap, lengths.m, &seed);
    within.blocks = 1;
    for (int64_t s = 0; s < lengths.m; ++s)
        within.mask[s] = s % 5 != 0;
    context.impl.forced_route = segops_impl_route_whole;
    for (int i = 0; i < COUNT(names); ++i) {
        trial t = trial_begin(find_pair(names[i]), &lengths, &seed);
        t.within = &within;
        trial_check(&t, i % 2 != 0 ? ids_64 : ids_32);
        trial_end(&t);
    }
    context.impl.forced_route = segops_impl_no_route;
    scope_free(&within);
    shape_free(&lengths);
}

/* Past the live count, a list and the offsets are spare capacity. */
static void spare_capacity_is_not_read(void **state) {
    const int64_t offsets[] = {0, 2, 5, INT64_MIN, 77};
    const shape sound = {5, 4, (int64_t[]){0, 2, 5, 5, 5}, 0};
    uint64_t seed = 2;
    scope within = scope_of_list((const int64_t[]){1, 0, -9, 1}, 4, 4);
    within.live = 2;
    for (unsigned kind = by_live; kind <= (by_live | by_list); kind += by_list) {
        within.kind = kind;
        trial t = trial_begin(*state, &sound, &seed);
        t.within = &within;
        trial_check(&t, offsets_32);
        const uint64_t digest = trial_digest(&t);
        described where = describe_index(offsets_32, offsets, 5, 4, 0);
        assert_ok(trial_call(&t, where.seg));
        assert_ok(segops_sync(&context));
        assert_int_equal(trial_digest(&t), digest);
        free_buffer(&where.index);
        trial_end(&t);
    }
    scoped listed = scope_apply(&within, segops_uniform(1, 4));
    assert_ok(segops_validate(&context, listed.seg, NULL));
    scoped_free(&listed);
    scope_free(&within);
}

static void survive_list(const pair_info *pair, shape lengths, scope within, int64_t first_bad) {
    uint64_t seed = 3;
    trial t = trial_begin(pair, &lengths, &seed);
    for (layout how = ids_32; how <= offsets_32; how += 2) {
        described where = describe_shape(how, &lengths, 0);
        scoped listed = scope_apply(&within, where.seg);
        int64_t position = -2;
        assert_status(segops_validate(&context, listed.seg, &position),
                      SEGOPS_ERROR_BROKEN_SEGMENTS);
        assert_int_equal(position, first_bad);
        assert_ok(trial_call(&t, listed.seg));
        const segops_status reported = segops_sync(&context);
        if (within.list[first_bad] < 0 || within.list[first_bad] >= lengths.m || within.count > 9)
            assert_status(reported, SEGOPS_ERROR_BROKEN_SEGMENTS);
        scoped_free(&listed);
        free_buffer(&where.index);
    }
    scope_free(&within);
    within = scope_of_list((const int64_t[]){lengths.m - 1}, 1, lengths.m);
    t.within = &within;
    trial_check(&t, offsets_32);
    trial_end(&t);
    scope_free(&within);
    shape_free(&lengths);
}

static void broken_lists_stay_in_bounds(void **state) {
    static const int64_t lists[][4] = {{2, 3, 0, 1},
                                       {2, -1, 0, 1},
                                       {0, INT64_MAX, INT64_MIN, 1},
                                       {1, 1, 2, 1},
                                       {0, (INT64_C(1) << 32) + 1, 2, 1}};
    for (int i = 0; i < COUNT(lists); ++i)
        survive_list(*state, shape_uniform(i == 3 ? 2500 : 9, 3), scope_of_list(lists[i], 4, 3), 1);
}

/* Only repeats can overflow the queue of pieces. The shim would take minutes to drain it. */
static void a_list_of_one_long_segment_many_times_is_reported(void **state) {
    (void)state;
    if (is_slow)
        skip();
    enum { count = 200000 };
    int64_t *const zeros = memset(allocate(count * sizeof *zeros), 0, count * sizeof *zeros);
    survive_list(find_pair("sum_f32"), shape_uniform(20000, 1), scope_of_list(zeros, count, 1), 1);
    survive_list(find_pair("mul_f32"), shape_uniform(2500, 1), scope_of_list(zeros, count, 1), 1);
    survive_list(find_pair("cumsum_f32"), shape_uniform(20000, 1), scope_of_list(zeros, count, 1),
                 1);
    free(zeros);
}

static bool is_select(const pair_info *pair) { return pair->engine_kind == engine_select; }

static void select_lists_a_mask_in_order(void **state) {
    static const int64_t sizes[] = {0, 1, 31, 32, 255, 256, 257, 2048, 5000, 70001, 70001};
    const scalar_kind kind = ((const pair_info *)*state)->type->scalar;
    uint64_t seed = 4;
    for (int i = 0; i < COUNT(sizes); ++i) {
        const shape lengths = {0, sizes[i], NULL, 0};
        scope masked = scope_random(by_mask, lengths.m, &seed);
        trial t = trial_begin(*state, &lengths, &seed);
        memcpy(t.before[0], masked.mask, t.bytes[0]);
        t.shifts[0] = i;
        pretend_multiprocessors(i % 2);
        assert_ok(trial_call(&t, segops_uniform(0, lengths.m)));
        int64_t count = 0;
        for (int64_t s = 0; s < lengths.m; ++s)
            if (masked.mask[s] != 0)
                assert_true(read_number(kind, t.after[1], count++) == (number)s);
        assert_true(read_number(kind, t.after[2], 0) == (number)count);
        for (size_t byte = (size_t)count * t.bytes[2]; byte < t.bytes[1]; ++byte)
            assert_int_equal(((unsigned char *)t.after[1])[byte], dirt);
        trial_end(&t);
        scope_free(&masked);
    }
    pretend_multiprocessors(0);
}

int scope_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_scopes),
        cmocka_unit_test(masks_over_many_short_segments),
        cmocka_unit_test(ids_with_empty_batches),
        cmocka_unit_test(a_list_of_one_long_segment_many_times_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(every_scope_on_every_layout, takes_a_scope) +
           RUN_FOR_PAIRS(long_segments_in_a_list_give_the_same_bits, takes_a_scope) +
           RUN_FOR_PAIRS(spare_capacity_is_not_read, takes_a_scope) +
           RUN_FOR_PAIRS(broken_lists_stay_in_bounds, takes_a_scope) +
           RUN_FOR_PAIRS(select_lists_a_mask_in_order, is_select);
}
