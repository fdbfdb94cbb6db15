/* Small calls whose longest segment is known or wrongly claimed, or that have rows. */
#include "custom/operations.h"
#include "impl/core/routes.h"
#include "support/wide.h"

#include <stdlib.h>

static void expect_route(const char *name) {
    if (target != target_cpu)
        assert_string_equal(segops_impl_route_name(context.impl.route), name);
}

/* Empty segments and padding too. The last segment is as long as any. */
static shape lengths_up_to(int64_t longest, int64_t m, uint64_t *seed) {
    shape lengths = shape_begin(3);
    while (lengths.m < m - 1)
        shape_append(&lengths, lengths.m % 7 == 1 ? 0 : longest - random_below(seed, longest));
    shape_append(&lengths, longest);
    lengths.n += 2;
    return lengths;
}

static bool fetches_or_writes_elements(const pair_info *pair) {
    return takes_a_scope(pair) && pair->engine_kind != engine_tally;
}

/* Each team's size, a warp's and a block's among them, and segments that are cut into pieces. */
static void every_size_of_team(void **state) {
    static const unsigned kinds[] = {0, by_mask, by_range | by_live};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int64_t size = 2; size <= (pair->type->parts == 1 ? 32768 : 4096); size *= 2) {
        const int64_t longest = size + random_below(&seed, 2);
        shape lengths = lengths_up_to(longest, 3 + (is_slow ? 900 : 9000) / size, &seed);
        scope within = scope_random(kinds[random_below(&seed, COUNT(kinds))], lengths.m, &seed);
        trial t = trial_begin(pair, &lengths, &seed);
        t.within = &within;
        t.longest = longest;
        t.in_place = is_scan(pair) && random_below(&seed, 2) != 0;
        context.impl.route = segops_impl_route_direct; /* for a scope of nothing */
        trial_check(&t, size % 3 == 1 ? offsets_32 : offsets_64);
        if (size < 2048)
            expect_route("direct");
        trial_end(&t);
        scope_free(&within);
        shape_free(&lengths);
    }
}

static void a_wrong_hint_changes_no_result(void **state) {
    uint64_t seed = 1;
    shape lengths = shape_begin(0);
    while (lengths.m < 300)
        shape_append(&lengths, lengths.m % 128 == 0 || lengths.m == 255 ? 700 + lengths.m : 2);
    scope within = scope_random(by_mask, lengths.m, &seed);
    within.mask[0] = within.mask[255] = 1;
    within.mask[128] = 0;
    trial t = trial_begin(*state, &lengths, &seed);
    t.within = &within;
    t.longest = 2;
    trial_check(&t, offsets_32);
    expect_route("direct");
    trial_end(&t);
    scope_free(&within);
    shape_free(&lengths);
}

/* Equal terms round the same way again and again, so a long serial chain would show. */
static void a_wrong_hint_keeps_a_sum_accurate(void **state) {
    (void)state;
    enum { n = 1500000 };
    float *const x = allocate(n * sizeof *x), sums[3];
    for (int64_t i = 0; i < n; ++i)
        x[i] = 0.1F;
    buffer in = input_buffer(x, n * sizeof *x, 0), out = output_buffer(NULL, sizeof sums, 0);
    buffer offsets = input_buffer((const int32_t[]){0, 1, n - 1, n}, 4 * sizeof(int32_t), 0);
    assert_ok(segops_sum_f32(&context, segops_longest(segops_offsets_i32(offsets.data, n, 3), 1),
                             in.data, out.data));
    expect_route("direct");
    read_buffer(&out, sums);
    assert_float_equal(sums[1], (float)((n - 2) * 0.1), 1.5F);
    free_buffer(&in);
    free_buffer(&out);
    free_buffer(&offsets);
    free(x);
}

/* Every other segment claims all the elements. Each of the few blocks may visit them once. */
static void overlaps_are_not_visited_again_and_again(void **state) {
    (void)state;
    enum { n = 2000, m = 400 };
    int64_t offsets[m + 1];
    for (int s = 0; s <= m; ++s)
        offsets[s] = s % 2 != 0 ? n : 0;
    described where = describe_index(offsets_32, offsets, n, m, 0);
    buffer visits = zeroed_buffer(n * sizeof(element_log));
    const spying_operation *const map = &spying_operations[4];
    assert_ok(map->call(&context, segops_longest(where.seg, 4),
                        (spy){.width = 1, .elements = visits.data}));
    expect_route("direct");
    assert_status(segops_sync(&context), SEGOPS_ERROR_BROKEN_SEGMENTS);
    element_log *const logs = read_and_free(&visits);
    assert_in_range(logs[0].calls, 1, 7);
    free(logs);
    free_buffer(&where.index);
}

/* More segments than the last block has teams, each in pieces. */
static void many_segments_in_pieces(void **state) {
    (void)state;
    uint64_t seed = 2;
    shape lengths = shape_uniform(1300, 300);
    trial t = trial_begin(find_pair("sum_mat33h"), &lengths, &seed);
    trial_check(&t, uniform);
    expect_route("direct");
    trial_end(&t);
    shape_free(&lengths);
}

/* In packs or not, over one trip or several. */
static void uniform_scans_keep_their_bits_at_any_alignment(void **state) {
    static const int64_t lengths[] = {8, 24, 127, 128, 1000, 4104, 17000, 17001};
    uint64_t seed = 3;
    for (int i = 0; i < COUNT(lengths); ++i) {
        shape equal = shape_uniform(lengths[i], 2 + 2000 / lengths[i]);
        trial t = trial_begin(*state, &equal, &seed);
        trial_check_alignments(&t, uniform);
        if (lengths[i] <= 4096)
            expect_route("direct");
        trial_end(&t);
        shape_free(&equal);
    }
}

/* Segments begin at every place in a pack, beside neighbours that are out of scope or not finite.
 */
static void packs_take_nothing_from_their_neighbours(void **state) {
    uint64_t seed = 4;
    for (int64_t longest = 150; longest < 5000; longest *= 5) {
        shape lengths = lengths_up_to(longest, 3 + 6000 / longest, &seed);
        scope within = scope_random(by_mask, lengths.m, &seed);
        trial t = trial_begin(*state, &lengths, &seed);
        t.longest = longest;
        trial_check_alignments(&t, offsets_32);
        trial_add_specials(&t, &seed);
        t.within = &within;
        t.in_place = 1;
        trial_check(&t, offsets_64);
        expect_route("direct");
        trial_end(&t);
        scope_free(&within);
        shape_free(&lengths);
    }
}

static bool joins_rows(const pair_info *pair) {
    return !is_map(pair) && fetches_or_writes_elements(pair) && pair->type->parts == 1;
}

/* Needs an even m, or the call would be invariant. Some pairs have heads, or too large a state. */
static void check_rows(const pair_info *pair, shape lengths, wide_call call, uint64_t *seed) {
    check_wide(pair, lengths, call, seed);
    if (is_scan(pair) || strcmp(pair->op, "sum") == 0)
        expect_route("direct");
}

/* From a lane for each column up to a block, in one strip or several. */
static void rows_in_every_size_of_team(void **state) {
    static const int64_t widths[] = {2, 3, 8, 13, 32, 41, 130};
    static const layout layouts[] = {offsets_32, uniform, ids_32, offsets_64, ids_64};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int round = 0; round < 2 * COUNT(widths); ++round) {
        const int64_t width = widths[round / 2], length = 1 + (1400 / width >> round % 4 * 2);
        const layout how = layouts[round % COUNT(layouts)];
        const bool backwards = pair->engine_kind == engine_running && round % 4 == 1;
        check_rows(
            pair, how == uniform ? shape_uniform(length, 6) : lengths_up_to(length, 4, &seed),
            (wide_call){width, backwards ? reverses : 0, how, round % 3 == 0 ? by_mask : 0}, &seed);
    }
}

/* Among short segments. Of few rows, their own block takes them. Of more, they are queued whole or
 * in pieces, for one strip or two. */
static void teams_leave_long_segments_of_rows(void **state) {
    (void)state;
    static const struct {
        const char *pair;
        int64_t longest;
        wide_call call;
    } calls[] = {
        {"sum_f32", 600, {3, 0, ids_32, 0}},
        {"softmax_f32", 600, {2, 0, offsets_32, 0}},
        {"cumsum_f32", 300, {9, reverses, ids_64, by_mask}},
        {"sum_f32", 9000, {3, 0, offsets_32, 0}},
        {"sum_f16", 1100, {130, 0, ids_32, by_mask}},
        {"softmax_f32", 2100, {16, 0, ids_64, by_range | by_live}},
        {"cumsum_f32", 2100, {13, reverses, offsets_64, 0}},
        {"cumsum_i32", 1100, {130, 0, offsets_32, 0}},
    };
    uint64_t seed = 5;
    for (int i = 0; i < COUNT(calls); ++i) {
        shape lengths = shape_begin(2);
        while (lengths.m < calls[i].longest / 8 * 2)
            shape_append(&lengths, lengths.m == 41                     ? calls[i].longest
                                   : lengths.m == 3 || lengths.m == 40 ? 270
                                                                       : lengths.m % 3);
        check_rows(find_pair(calls[i].pair), lengths, calls[i].call, &seed);
    }
}

static void a_wrong_hint_changes_no_row(void **state) {
    (void)state;
    enum { n = 3000, width = 3 };
    static int32_t x[n][width];
    for (int i = 0; i < n * width; ++i)
        x[i / width][i % width] = 1 + i % width;
    int32_t offsets[1001], sums[1000][width];
    for (int s = 0; s < COUNT(offsets); ++s)
        offsets[s] = s < 500 ? s : s + 2000;
    buffer in = input_buffer(x, sizeof x, 0), out = output_buffer(NULL, sizeof sums, 0);
    buffer index = input_buffer(offsets, sizeof offsets, 0);
    const segops_segments seg = segops_rows(segops_offsets_i32(index.data, n, COUNT(sums)), width);
    assert_ok(segops_sum_i32(&context, segops_longest(seg, 1), in.data, out.data));
    expect_route("direct");
    read_buffer(&out, sums);
    for (int i = 0; i < COUNT(sums) * width; ++i)
        assert_int_equal(sums[i / width][i % width],
                         (1 + i % width) * (i / width == 499 ? 2001 : 1));
    free_buffer(&in);
    free_buffer(&out);
    free_buffer(&index);
}

int direct_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_wrong_hint_keeps_a_sum_accurate),
                                       cmocka_unit_test(overlaps_are_not_visited_again_and_again),
                                       cmocka_unit_test(many_segments_in_pieces),
                                       cmocka_unit_test(a_wrong_hint_changes_no_row),
                                       cmocka_unit_test(teams_leave_long_segments_of_rows)};
    pretend_multiprocessors(1000); /* so that every call is small */
    context.impl.forced_route = segops_impl_route_direct;
    const int failed = cmocka_run_group_tests(tests, NULL, NULL) +
                       RUN_FOR_PAIRS(every_size_of_team, fetches_or_writes_elements) +
                       RUN_FOR_PAIRS(a_wrong_hint_changes_no_result, fetches_or_writes_elements) +
                       RUN_FOR_PAIRS(rows_in_every_size_of_team, joins_rows) +
                       RUN_FOR_PAIRS(packs_take_nothing_from_their_neighbours, is_scan) +
                       RUN_FOR_PAIRS(uniform_scans_keep_their_bits_at_any_alignment, is_scan);
    context.impl.forced_route = segops_impl_no_route;
    pretend_multiprocessors(0);
    return failed;
}
