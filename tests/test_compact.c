/* segops_compact against a plain loop. */
#include "support/damage.h"
#include "support/placing.h"

#include <stdlib.h>

static void check_compact(const pair_info *pair, shape lengths, int round, uint64_t *seed) {
    const scalar_kind kind = pair->type->scalar;
    const size_t bytes = pair->type->scalar_bytes;
    placing where = place_shape(&lengths, random_placing(&lengths, seed), seed);
    scope within = scope_random(round % 2 != 0 ? scope_kind(round / 2) : 0, lengths.m, seed);
    scope kept = scope_random(by_mask, where.n, seed);
    const bool keeps_all = round % 5 == 4;
    buffer keep = input_buffer(kept.mask, keeps_all ? 0 : (size_t)where.n, 1);
    buffer outputs[] = {output_buffer(NULL, (size_t)(lengths.m + 1) * bytes, 0),
                        output_buffer(NULL, (size_t)where.n * bytes, 0)};
    scoped narrowed = scope_apply(&within, where.seg);
    assert_ok(pair->call(&context, narrowed.seg,
                         (void *[]){keep.data, outputs[0].data, outputs[1].data}));
    assert_ok(segops_sync(&context));
    void *const offsets = read_and_free(&outputs[0]);
    unsigned char *const index = read_and_free(&outputs[1]);

    int64_t *const places = scope_places(&within, lengths.m);
    int64_t count = 0;
    for (int64_t s = 0; s < lengths.m; ++s) {
        assert_int_equal((int64_t)read_number(kind, offsets, s), count);
        for (int64_t i = lengths.offsets[s]; i < lengths.offsets[s + 1] && places[s] >= 0; ++i)
            if (keeps_all || kept.mask[where.index_of[i]] != 0)
                assert_int_equal((int64_t)read_number(kind, index, count++), where.index_of[i]);
    }
    assert_int_equal((int64_t)read_number(kind, offsets, lengths.m), count);
    for (size_t at = (size_t)count * bytes; at < (size_t)where.n * bytes; ++at)
        assert_int_equal(index[at], dirt);
    free(places);
    free(offsets);
    free(index);
    free_buffer(&keep);
    scoped_free(&narrowed);
    scope_free(&kept);
    scope_free(&within);
    placing_free(&where);
    shape_free(&lengths);
}

static void every_layout_and_scope(void **state) {
    static const char *const names[] = {"L3", "L100", "one", "zipf", "giant", "sparse", "mixed"};
    uint64_t seed = 1;
    for (int round = 0; round < 42; ++round)
        check_compact(*state,
                      shape_named(names[round % COUNT(names)],
                                  at_full_size() ? 700000 >> round % 9 : 15000 >> round % 4, &seed),
                      round, &seed);
    for (int round = 0; round < 8; ++round)
        check_compact(*state, shape_uniform(0, round / 2), round, &seed);
}

static void broken_segments_stay_in_bounds(void **state) {
    uint64_t seed = 2;
    const shape sizes = {5000, 200, NULL, 0};
    trial t = trial_begin(*state, &sizes, &seed);
    for (int round = 0; round < 24; ++round) {
        int64_t *const index =
            damaged_index((layout)(round % 4), sizes.n, sizes.m, round % 3 == 0, &seed);
        described where = describe_index((layout)(round % 4), index, sizes.n, sizes.m, 0);
        scope within = scope_random(scope_kind(round / 2), sizes.m, &seed);
        t.within = &within;
        assert_ok(trial_call(&t, where.seg));
        (void)segops_sync(&context);
        scope_free(&within);
        free_buffer(&where.index);
        free(index);
    }
    trial_end(&t);
}

static void refusals(void **state) {
    static const int32_t ids[] = {0};
    int32_t out[2];
    const segops_segments seg = segops_uniform(1, 1);
    (void)state;
    assert_status(segops_compact(&context, segops_unsorted_ids(ids, 1, 1), NULL, out, out),
                  SEGOPS_ERROR_UNSORTED);
    assert_status(segops_compact(&context, segops_rows(seg, 1), NULL, out, out),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_status(segops_compact(&context, segops_uniform(INT64_C(1) << 31, 1), NULL, out, out),
                  SEGOPS_ERROR_SIZE);
    assert_status(segops_compact_i32(&context, seg, NULL, NULL, out), SEGOPS_ERROR_NULL_POINTER);
    assert_status(segops_compact_i32(&context, seg, NULL, out, NULL), SEGOPS_ERROR_NULL_POINTER);
}

static bool is_compact(const pair_info *pair) { return pair->engine_kind == engine_compact; }

int compact_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(refusals)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(every_layout_and_scope, is_compact) +
           RUN_FOR_PAIRS(broken_segments_stay_in_bounds, is_compact);
}
