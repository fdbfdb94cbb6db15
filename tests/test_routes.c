/* The GPU's routes: which one a call takes, and that each is right wherever it can be forced. */
#include "impl/core/routes.h"
#include "support/suite.h"
#include "support/trial.h"

#define ROUTE(name) (1U << segops_impl_route_##name)

/* Those that can take a small plain call. */
static unsigned routes_of(const pair_info *pair, layout how) {
    const unsigned direct = how == uniform ? ROUTE(direct) : 0;
    if (is_map(pair))
        return ROUTE(tiles) | ROUTE(whole) | ROUTE(elements);
    if (is_scan(pair))
        return ROUTE(tiles) | ROUTE(whole) | ROUTE(teams) | direct;
    if (pair->engine_kind == engine_tally)
        return ROUTE(whole) | (how == ids_32 ? ROUTE(teams) | ROUTE(chunks) : ROUTE(lengths));
    return ROUTE(whole) | ROUTE(teams) | ROUTE(chunks) |
           (how == uniform ? ROUTE(slices) | direct : 0);
}

static void every_route_that_can_take_a_call_is_right(void **state) {
    uint64_t seed = 1;
    shape uneven = shape_named("giant", 3000, &seed), even = shape_uniform(4, 300);
    const layout layouts[] = {ids_32, offsets_64, uniform};
    pretend_multiprocessors(4);
    for (int k = 0; k < COUNT(layouts); ++k) {
        trial t = trial_begin(*state, layouts[k] == uniform ? &even : &uneven, &seed);
        unsigned taken = 0;
        for (int route = 1; route < segops_impl_route_count; ++route) {
            context.impl.forced_route = (uint8_t)route;
            trial_check(&t, layouts[k]);
            context.impl.forced_route = segops_impl_no_route;
            taken |= 1U << context.impl.route;
        }
        assert_int_equal(taken, routes_of(t.pair, layouts[k]));
        trial_end(&t);
    }
    pretend_multiprocessors(0);
    shape_free(&uneven);
    shape_free(&even);
}

static void calls_take_the_routes_that_the_manual_gives(void **state) {
    static const struct {
        const char *pair;
        int64_t length, m;
        layout how;
        const char *route;
    } cases[] = {
        {"sum_f32", 4, 100, uniform, "teams"},        {"sum_f32", 4, 5000, uniform, "slices"},
        {"sum_f32", 4, 400, offsets_32, "teams"},     {"sum_f32", 4, 100, ids_32, "teams"},
        {"sum_f32", 20000, 1, offsets_32, "chunks"},  {"mul_f32", 1000, 3, offsets_32, "direct"},
        {"count_i32", 4, 100, offsets_32, "lengths"}, {"mul_f32", 4, 400, offsets_32, "elements"},
        {"mul_f32", 4, 1000, offsets_32, "tiles"},    {"cumsum_f32", 4, 100, ids_32, "teams"},
        {"cumsum_f32", 4, 5000, ids_32, "tiles"},     {"softmax_f32", 128, 200, uniform, "direct"},
        {"mul_f32", 1000, 40, offsets_32, "tiles"},   {"mul_f32", 4, 20, offsets_32, "elements"},
    };
    (void)state;
    uint64_t seed = 1;
    pretend_multiprocessors(1);
    for (int c = 0; c < COUNT(cases); ++c) {
        shape lengths = shape_uniform(cases[c].length, cases[c].m);
        trial t = trial_begin(find_pair(cases[c].pair), &lengths, &seed);
        trial_check(&t, cases[c].how);
        assert_string_equal(segops_impl_route_name(context.impl.route), cases[c].route);
        trial_end(&t);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

int route_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_take_the_routes_that_the_manual_gives)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(every_route_that_can_take_a_call_is_right, takes_a_scope);
}
