/* segops_padded, and which operations take segops_reversed. The operations that have files of their
 * own are tested there. */
#include "custom/programs.h"
#include "impl/core/routes.h"
#include "support/placing.h"
#include "support/wide.h"

#include <stdlib.h>

static shape up_to(int64_t stride, int64_t m, uint64_t *seed) {
    shape lengths = shape_begin(0);
    while (lengths.m < m)
        shape_append(&lengths, lengths.m == 1       ? stride
                               : lengths.m % 5 == 2 ? 0
                                                    : random_below(seed, stride + 1));
    return lengths;
}

/* An odd m makes the call invariant. */
static void every_stride_with_scopes_and_rows(void **state) {
    static const int64_t sizes[][3] = {{1, 700, 1},  {9, 300, 1}, {130, 20, 1}, {2100, 4, 1},
                                       {9000, 3, 1}, {12, 90, 3}, {70, 6, 16},  {5, 8, 130}};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int round = 0; round < COUNT(sizes) - (pair->type->parts > 1 ? 3 : 0); ++round) {
        const unsigned indirect = random_below(&seed, 4) != 0 ? 0
                                  : is_reduction(pair)        ? gathers
                                                              : permutes;
        const bool backwards = pair->engine_kind == engine_running && random_below(&seed, 2) != 0;
        const wide_call call = {
            sizes[round][2], pads | indirect | (backwards ? reverses : 0),
            (layout)(offsets_32 + random_below(&seed, 2)),
            random_below(&seed, 2) != 0 ? 0 : scope_kind(random_below(&seed, scope_kinds))};
        pretend_multiprocessors(random_below(&seed, 2) != 0);
        check_wide(pair, up_to(sizes[round][0], sizes[round][1], &seed), call, &seed);
    }
    pretend_multiprocessors(0);
}

static void every_forced_route_is_right(void **state) {
    uint64_t seed = 1;
    for (int route = 1; route < segops_impl_route_count; ++route) {
        context.impl.forced_route = (uint8_t)route;
        check_wide(*state, up_to(7, 30, &seed),
                   (wide_call){route % 2 == 0 && ((pair_info *)*state)->type->parts == 1 ? 8 : 1,
                               pads, offsets_32, 0},
                   &seed);
    }
    context.impl.forced_route = segops_impl_no_route;
}

static void programs_get_each_length(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int64_t stride = 3; stride < 9000; stride *= 7) {
        shape lengths = up_to(stride, 11, &seed);
        placing where =
            place_shape(&lengths, (placing_choice){.how = offsets_64, .pads = true}, &seed);
        buffer teams = zeroed_buffer((size_t)lengths.m * sizeof(team_log));
        buffer runs = zeroed_buffer((size_t)lengths.m * sizeof(int32_t)),
               visits = zeroed_buffer((size_t)where.n * sizeof(int32_t));
        assert_ok(take_census(&context, where.seg,
                              (census_arrays){teams.data, runs.data, visits.data, NULL, NULL}));
        assert_ok(segops_validate(&context, where.seg, NULL));
        assert_ok(segops_sync(&context));
        team_log *const logs = read_and_free(&teams);
        int32_t *const visited = read_and_free(&visits);
        for (int64_t s = 0; s < lengths.m; ++s) {
            assert_int_equal(logs[s].begin, where.n / lengths.m * s);
            assert_int_equal(logs[s].length, lengths.offsets[s + 1] - lengths.offsets[s]);
        }
        for (int64_t i = 0; i < where.n; ++i)
            assert_int_equal(visited[i], where.is_element[i]);
        free(logs);
        free(visited);
        free_buffer(&runs);
        placing_free(&where);
        shape_free(&lengths);
    }
}

static void refusals(void **state) {
    static const int32_t told[] = {1, 2};
    const pair_info *const pair = *state;
    uint64_t seed = 3;
    shape lengths = shape_uniform(2, 2);
    trial t = trial_begin(pair, &lengths, &seed);
    assert_status(trial_call(&t, segops_padded(told, -1, 2)), SEGOPS_ERROR_SIZE);
    assert_status(trial_call(&t, segops_padded(told, SEGOPS_MAX_SIZE, 2)), SEGOPS_ERROR_SIZE);
    assert_status(trial_call(&t, segops_padded_i32(NULL, 2, 2)), SEGOPS_ERROR_NULL_POINTER);
    assert_non_null(strstr(segops_last_error(&context), "lengths is null"));
    if (pair->engine_kind >= engine_offsets && pair->engine_kind <= engine_group)
        assert_status(trial_call(&t, segops_padded(told, 2, 2)), SEGOPS_ERROR_UNSUPPORTED);
    if (pair->engine_kind != engine_running)
        assert_status(trial_call(&t, segops_reversed(segops_uniform(2, 2))),
                      SEGOPS_ERROR_UNSUPPORTED);
    assert_true(trial_wrote_nothing(&t));
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_given_segments(const pair_info *pair) {
    return takes_segments(pair) || pair->engine_kind >= engine_group;
}

int padded_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(programs_get_each_length)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(every_stride_with_scopes_and_rows, takes_a_scope) +
           RUN_FOR_PAIRS(every_forced_route_is_right, takes_a_scope) +
           RUN_FOR_PAIRS(refusals, is_given_segments);
}
