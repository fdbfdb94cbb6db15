/* SEGOPS_SCAN, with a join that does not commute, in place. */
#include "custom/scans.h"
#include "impl/core/routes.h"
#include "support/damage.h"
#include "support/placing.h"

#include <stdlib.h>

typedef struct scan_call {
    placing_choice choice;
    unsigned kind; /* of its scope */
    int64_t width;
    bool is_full;
} scan_call;

static void check_scan(shape lengths, scan_call call, uint64_t *seed) {
    placing where = place_shape(&lengths, call.choice, seed);
    const size_t cells = (size_t)(where.n * call.width);
    affine *const x = allocate(cells * sizeof *x);
    for (size_t at = 0; at < cells; ++at)
        x[at] = (affine){(uint32_t)next_random(seed) | 1, (uint32_t)next_random(seed)};
    buffer steps = output_buffer(x, cells * sizeof *x, 0),
           logs = zeroed_buffer(cells * sizeof(element_log));
    scope within = scope_random(call.kind, lengths.m, seed);
    scoped narrowed =
        scope_apply(&within, call.width > 1 ? segops_rows(where.seg, call.width) : where.seg);
    assert_ok(run_recurrence(&context, narrowed.seg,
                             (recurrence){steps.data, logs.data, call.width}, call.is_full));
    assert_ok(segops_sync(&context));
    affine *const got = read_and_free(&steps);
    element_log *const puts = read_and_free(&logs);

    int64_t *const places = scope_places(&within, lengths.m);
    for (int64_t s = 0; s < lengths.m; ++s) {
        const int64_t begin = lengths.offsets[s], end = lengths.offsets[s + 1];
        for (int64_t column = 0; column < call.width && places[s] >= 0; ++column) {
            affine so_far = {1, 0};
            for (int64_t i = begin; i < end; ++i) {
                const int64_t index = where.index_of[i], at = index * call.width + column;
                const segops_element told = {s, call.choice.reverses ? end - 1 - i : i - begin,
                                             index, index, column};
                so_far =
                    (affine){so_far.scale * x[at].scale, so_far.shift * x[at].scale + x[at].shift};
                x[at] = so_far;
                assert_memory_equal(&puts[at].told, &told, sizeof told);
                --puts[at].calls;
            }
        }
    }
    for (size_t at = 0; at < cells; ++at) {
        assert_int_equal(puts[at].calls, 0);
        assert_memory_equal(&got[at], &x[at], sizeof *x);
    }
    free(places);
    free(puts);
    free(got);
    free(x);
    scoped_free(&narrowed);
    scope_free(&within);
    placing_free(&where);
    shape_free(&lengths);
}

static const char *const names[] = {"L3",   "L100",  "L3000",  "one",
                                    "zipf", "giant", "sparse", "mixed"};

static void in_tiles_both_ways(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5 * COUNT(names); ++round) {
        const scan_call call = {
            {.how = (layout)(round % 5), .reverses = random_below(&seed, 2) != 0},
            round % 3 == 0 ? by_range | by_live : 0,
            1,
            false};
        const int64_t n = (at_full_size() ? 2000000 : 24000) + random_below(&seed, 999),
                      length = 1 + (n >> round / 3);
        pretend_multiprocessors(round % 2);
        check_scan(call.choice.how == uniform ? shape_uniform(length, n / length)
                                              : shape_named(names[round / 5], n, &seed),
                   call, &seed);
        assert_true(target == target_cpu || context.impl.route == segops_impl_route_tiles);
    }
    pretend_multiprocessors(0);
}

/* More records than the block that joins them has threads. */
static void one_segment_over_many_blocks(void **state) {
    (void)state;
    uint64_t seed = 2;
    pretend_multiprocessors(target == target_shim ? 90 : 0);
    check_scan(shape_uniform(550000, 1), (scan_call){{.how = uniform}, 0, 1, false}, &seed);
    pretend_multiprocessors(0);
}

static void with_every_layout_scope_and_width(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 48; ++round) {
        const int64_t width = round % 3 != 0 ? 1 : 2 + random_below(&seed, round % 2 != 0 ? 6 : 70);
        shape lengths = shape_named(names[round % COUNT(names)],
                                    (at_full_size() ? 900000 : 30000) / width, &seed);
        scan_call call = {random_placing(&lengths, &seed),
                          scope_kind(round / 4) | (round % 7 == 0 ? by_cap : 0), width,
                          random_below(&seed, 2) != 0};
        call.choice.reverses = random_below(&seed, 2) != 0;
        pretend_multiprocessors(round % 5 == 0);
        check_scan(lengths, call, &seed);
    }
    pretend_multiprocessors(0);
}

static void broken_segments_tell_a_put_nothing_out_of_bounds(void **state) {
    (void)state;
    const int64_t n = 9000, m = 300;
    uint64_t seed = 4;
    for (int round = 0; round < 32; ++round) {
        const layout how = (layout)(round % 4);
        int64_t *const index = damaged_index(how, n, m, false, &seed);
        described where = describe_index(how, index, n, m, 0);
        buffer steps = zeroed_buffer((size_t)n * sizeof(affine)),
               logs = zeroed_buffer((size_t)n * sizeof(element_log));
        assert_ok(run_recurrence(&context,
                                 round / 4 % 2 != 0 ? segops_reversed(where.seg) : where.seg,
                                 (recurrence){steps.data, logs.data, 1}, round >= 24));
        (void)segops_sync(&context);
        element_log *const puts = read_and_free(&logs);
        for (int64_t i = 0; i < n; ++i)
            assert_in_range(puts[i].told.segment, 0, m - 1);
        free(puts);
        free(read_and_free(&steps));
        free_buffer(&where.index);
        free(index);
    }
}

static void refusals(void **state) {
    (void)state;
    static const int32_t index[] = {0};
    const recurrence none = {NULL, NULL, 1};
    const segops_segments seg = segops_uniform(1, 1);
    assert_status(run_recurrence(&context, segops_unsorted_ids(index, 1, 1), none, false),
                  SEGOPS_ERROR_UNSORTED);
    assert_status(run_recurrence(&context, segops_gather(seg, index), none, false),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_status(run_recurrence(&context, segops_accumulate(seg), none, false),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_status(add_terms(&context, segops_reversed(seg), (term_sums){NULL}),
                  SEGOPS_ERROR_UNSUPPORTED);
}

int user_scan_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_tiles_both_ways), cmocka_unit_test(one_segment_over_many_blocks),
        cmocka_unit_test(with_every_layout_scope_and_width),
        cmocka_unit_test(broken_segments_tell_a_put_nothing_out_of_bounds),
        cmocka_unit_test(refusals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
