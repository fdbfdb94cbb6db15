/* Rows, gathers, orders and axes. Each column of a wide call must be what a call on that column
 * gives. */
#include "impl/core/routes.h"
#include "support/wide.h"

#include <stdlib.h>

static void every_width_with_every_scope(void **state) {
    static const int64_t widths[] = {1, 2, 3, 4, 5, 7, 16, 21, 64, 100, 128, 129, 300, 1031};
    static const char *const names[] = {"L1",   "L10",   "L300",   "one",
                                        "zipf", "giant", "sparse", "mixed"};
    const pair_info *const pair = *state;
    const bool any_order = pair->engine_kind != engine_running;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int round = 0; round < (pair->type->parts > 1 ? 4 : COUNT(widths)); ++round) {
        wide_call call = {pair->type->parts > 1 ? 1 : widths[round], 0, ids_32, 0};
        if (call.width == 1 || random_below(&seed, 2) == 0)
            call.indirect = is_reduction(pair) ? 1 + (unsigned)random_below(&seed, 3) : permutes;
        call.kind = random_below(&seed, 2) == 0 ? 0
                                                : scope_kind(random_below(&seed, scope_kinds)) |
                                                      (round % 4 == 0 ? by_cap : 0);
        call.how = (layout)random_below(
            &seed, (any_order && !(call.kind & by_list) && !(call.indirect & permutes) ? unsorted_64
                                                                                       : uniform) +
                       1);
        const int64_t n = 12000 / call.width + 70,
                      length = 1 + random_below(&seed, n >> random_below(&seed, 6));
        const char *const name = names[random_below(&seed, COUNT(names) - (call.width > 64))];
        pretend_multiprocessors(round % 3 != 0);
        /* Small calls would otherwise seldom take whole segments. */
        context.impl.forced_route = round % 2 != 0 && !is_map(pair) ? segops_impl_route_whole : 0;
        check_wide(pair,
                   call.how == uniform ? shape_uniform(length, n / length)
                                       : shape_named(name, n, &seed),
                   call, &seed);
    }
    context.impl.forced_route = segops_impl_no_route;
    pretend_multiprocessors(0);
}

static void large_and_wide(void **state) {
    (void)state;
    static const struct {
        const char *pair, *lengths;
        int64_t n;
        wide_call call;
    } calls[] = {
        {"sum_i32", "giant", 150000, {3, 0, ids_32, 0}},
        {"mean_f32", "L1000", 9000, {100, 0, offsets_32, by_mask}},
        {"weighted_sum_f32", "zipf", 6000, {128, gathers, offsets_64, 0}},
        {"argmax_f32", "one", 20000, {16, gathers, ids_64, 0}},
        {"sum_f32", "L3", 20, {30011, 0, offsets_32, 0}},
        {"max_f32", "one", 70, {9001, 0, ids_32, 0}},
        {"sum_f16", "zipf", 40000, {16, 0, ids_32, by_cap}},
        {"weighted_sum_f32", "zipf", 30000, {3, gathers, offsets_32, 0}},
        {"sum_f16", "one", 9000, {8, 0, uniform, 0}},
        {"softmax_f32", "giant", 30000, {4, permutes, offsets_32, 0}},
        {"softmax_f32", "gaps", 3000, {300, 0, offsets_32, 0}},
        {"cumsum_f32", "one", 9000, {130, 0, ids_32, 0}},
        {"cumsum_i32", "zipf", 90000, {1, permutes, ids_64, by_cap}},
        {"argmax_f32", "giant", 30000, {1, gathers | permutes, offsets_32, 0}},
        {"sum_vec3f", "zipf", 30000, {1, 0, unsorted_32, by_mask}},
        {"mean_f32", "mixed", 9000, {3, gathers, unsorted_64, by_range | by_live}},
        {"weighted_sum_f32", "L3", 3000, {64, gathers, unsorted_32, 0}},
        {"argmax_f32", "L10", 9000, {1, 0, unsorted_32, by_mask}},
        {"max_f32", "zipf", 30000, {1, 0, unsorted_32, 0}},
        {"min_i64", "mixed", 9000, {3, gathers, unsorted_64, by_mask}},
        {"softmax_f32", "mixed", 9000, {8, 0, unsorted_32, 0}},
        {"sum_f64", "one", 300, {2100, 0, offsets_32, 0}}, /* several strips on the CPU too */
        {"cumsum_f32", "one", 70, {4200, 0, offsets_32, 0}},
        {"softmax_f32", "one", 200, {2100, 0, offsets_32, 0}},
        {"mul_f32", "L1000", 9000, {1, permutes, offsets_32, by_list}},
        {"mul_f32", "giant", 3000, {70, 0, offsets_32, by_list}},
    };
    uint64_t seed = 1;
    for (int i = 0; i < COUNT(calls); ++i)
        check_wide(find_pair(calls[i].pair), shape_named(calls[i].lengths, calls[i].n, &seed),
                   calls[i].call, &seed);
}

/* With so few blocks, each takes many batches, or makes many trips through one piece. */
static void few_blocks_do_all_the_work(void **state) {
    (void)state;
    const pair_info *const sum = find_pair("sum_f32");
    uint64_t seed = 5;
    check_wide(sum, shape_named("zipf", 20000, &seed), (wide_call){16, 0, offsets_32, by_cap},
               &seed);
    check_wide(sum, shape_uniform(12500, 1), (wide_call){68, 0, uniform, by_cap}, &seed);
}

/* n times the width passes 2^32, but the range keeps to the first rows. */
static void a_few_rows_of_very_many(void **state) {
    (void)state;
    enum { width = 300, rows = 3 };
    static int32_t x[rows][width], got[rows][width];
    for (int i = 0; i < rows * width; ++i)
        x[i / width][i % width] = i;
    buffer in = input_buffer(x, sizeof x, 0), mask = input_buffer((const uint8_t[]){1}, 1, 0);
    const segops_segments seg = segops_where(
        segops_range(segops_rows(segops_uniform(rows, 1 << 26), width), 0, 1), mask.data);
    for (int scans = 0; scans < 2; ++scans) {
        buffer out = output_buffer(scans ? x : NULL, sizeof got, 0);
        assert_ok((scans ? segops_cumsum_i32
                         : segops_sum_i32)(&context, seg, scans ? out.data : in.data, out.data));
        read_buffer(&out, got);
        for (int column = 0; column < width; ++column)
            assert_int_equal(got[scans ? rows - 1 : 0][column], 3 * (column + width));
        free_buffer(&out);
    }
    free_buffer(&in);
    free_buffer(&mask);
}

/* Batches that fill a warp's staging several times: abutting, with holes, and through an order. */
static void short_scans_of_narrow_rows(void **state) {
    static const int64_t widths[] = {1, 1, 1, 2, 3, 3, 6, 9, 15};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    pretend_multiprocessors(1);
    context.impl.forced_route = segops_impl_route_whole;
    for (int round = 0; round < COUNT(widths); ++round) {
        shape lengths = shape_begin(round);
        while (lengths.m < 40 + 1100 / widths[round] / widths[round])
            shape_append(&lengths, random_below(&seed, lengths.m < 500 ? 35 : 9));
        const unsigned backwards =
            pair->engine_kind == engine_running && round % 2 != 0 ? reverses : 0;
        check_wide(pair, lengths,
                   (wide_call){widths[round], backwards | (round % 3 == 2 ? permutes : 0),
                               (layout)(round % 4), by_cap | (round % 3 == 1 ? by_mask : 0)},
                   &seed);
    }
    context.impl.forced_route = segops_impl_no_route;
    pretend_multiprocessors(0);
}

static bool maps_scalars(const pair_info *pair) { return is_map(pair) && pair->type->parts == 1; }

/* In packs or not, with chunks of several tiles that have many rows or part of one. */
static void maps_sweep_rows_of_any_width(void **state) {
    static const int64_t widths[] = {2, 8, 9, 100, 136, 2056, 5001};
    static const char *const names[] = {"mixed", "sparse", "zipf"};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    pretend_multiprocessors(1);
    context.impl.forced_route = segops_impl_route_tiles;
    for (int i = 0; i < COUNT(widths); ++i) {
        const int64_t n = 60000 / widths[i];
        const layout how = i == 1 ? offsets_32 : (layout)random_below(&seed, unsorted_64 + 1);
        check_wide(
            pair, how == uniform ? shape_uniform(3, n / 3) : shape_named(names[i % 3], n, &seed),
            (wide_call){widths[i], 0, how, how >= unsorted_32 ? by_range | by_mask : 0}, &seed);
    }
    context.impl.forced_route = segops_impl_no_route;
    pretend_multiprocessors(0);
}

/* A thread for each pack, or for each cell where a row is not whole packs, or is not aligned. */
static void small_maps_of_rows_in_every_layout(void **state) {
    static const int64_t widths[] = {3, 8, 24, 2, 8, 5, 16, 8};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    pretend_multiprocessors(1000);
    for (int i = 0; i < COUNT(widths); ++i) {
        const layout how = i <= unsorted_64 ? (layout)i : offsets_32;
        check_wide(pair, how == uniform ? shape_uniform(3, 70) : shape_named("sparse", 200, &seed),
                   (wide_call){widths[i], i > unsorted_64 ? pads : 0, how,
                               random_below(&seed, 2) != 0 ? by_mask : 0},
                   &seed);
        if (target != target_cpu)
            assert_string_equal(segops_impl_route_name(context.impl.route), "elements");
    }
    pretend_multiprocessors(0);
}

static void rows_ignore_the_offsets_past_a_live_count(void **state) {
    (void)state;
    const int32_t values[6][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}}, offsets[] = {0, 1, 2, 0, 0, 0, 0};
    int32_t got[2][4];
    buffer index = input_buffer(offsets, sizeof offsets, 0),
           in = input_buffer(values, sizeof values, 0);
    buffer live = input_buffer(&(int32_t){2}, sizeof(int32_t), 0),
           out = output_buffer(NULL, sizeof got, 0);
    const segops_segments seg = segops_rows(segops_offsets_i32(index.data, 2, 6), 4);
    assert_ok(segops_broadcast_i32(&context, segops_live_i32(seg, live.data), in.data, out.data));
    read_buffer(&out, got);
    assert_memory_equal(got, values, sizeof got);
    free_buffer(&index);
    free_buffer(&in);
    free_buffer(&live);
    free_buffer(&out);
}

static bool joins(const pair_info *pair) { return is_reduction(pair) || is_scan(pair); }

/* Each way to lay a warp over segments of one length: in packs or single cells, with several
 * segments or one, in one strip or many, and past the length that one warp takes. */
static void uniform_lengths(void **state) {
    static const int64_t sizes[][3] = {{0, 3, 700},  {1, 1, 1100}, {3, 1, 700},  {8, 1, 300},
                                       {43, 3, 40},  {132, 1, 9},  {701, 1, 3},  {1000, 1, 3},
                                       {4, 8, 70},   {9, 128, 5},  {2, 131, 19}, {3, 292, 6},
                                       {300, 16, 3}, {4300, 1, 2}, {13, 24, 31}, {0, 16, 9}};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int i = 0; i < COUNT(sizes); ++i) {
        const unsigned kinds[] = {0, by_range | by_live, by_cap, by_list | by_mask};
        context.impl.forced_route = sizes[i][1] == 1 ? segops_impl_route_slices : 0;
        pretend_multiprocessors((int)random_below(&seed, 2));
        if (pair->type->parts == 1 || sizes[i][1] == 1)
            check_wide(
                pair, shape_uniform(sizes[i][0], sizes[i][2]),
                (wide_call){sizes[i][1], 0, uniform, kinds[random_below(&seed, COUNT(kinds))]},
                &seed);
    }
    context.impl.forced_route = segops_impl_no_route;
    pretend_multiprocessors(0);
}

static void broken_segments_stay_in_bounds(void **state) {
    (void)state;
    enum { n = 3000, m = 200, width = 5 };
    const shape flat = {(int64_t)n * width, (int64_t)m * width, NULL, 0};
    static const char *const names[] = {"sum_f32", "mul_f32", "softmax_f32", "cumsum_f32"};
    uint64_t seed = 2;
    for (int round = 0; round < 128; ++round) {
        const layout how = (layout)(round % 4);
        const int64_t count = has_ids(how) ? n : m + 1, limit = has_ids(how) ? m : n;
        const int64_t wild[] = {INT64_MIN, INT64_MAX, -1, 0, limit, limit / 2};
        int64_t index[n];
        for (int64_t i = 0; i < count; ++i)
            index[i] = random_below(&seed, 1 << round / 16) == 0
                           ? wild[random_below(&seed, COUNT(wild))]
                           : i * limit / count;
        scope within = scope_random(scope_kind(random_below(&seed, scope_kinds)), m, &seed);
        trial t = trial_begin(find_pair(names[round / 4 % COUNT(names)]), &flat, &seed);
        described where = describe_index(how, index, n, m, 0);
        t.within = &within;
        assert_ok(trial_call(&t, segops_rows(where.seg, width)));
        (void)segops_sync(&context);
        free_buffer(&where.index);
        trial_end(&t);
        scope_free(&within);
    }
    check_wide(find_pair("sum_f32"), shape_uniform(n, 2), (wide_call){width, 0, ids_32, 0}, &seed);
}

/* argmax, and a sum chosen at run time, against plain loops. */
static void check_axis(int64_t n, int64_t d0, int64_t d1, int dim, int32_t live, uint64_t *seed) {
    const int64_t want_shape[] = {n, dim == 1 ? 1 : d0, dim == 1 ? d1 : 1};
    const int64_t each = want_shape[1] * want_shape[2], length = dim == 1 ? d0 : d1;
    const shape flat = {n * d0 * d1, n * each, NULL, 0};
    trial t = trial_begin(find_pair("argmax_i32"), &flat, seed);
    const int32_t *const x = t.before[0];
    buffer count = input_buffer(&live, sizeof live, 0);
    const segops_segments seg = segops_live_i32(segops_axis(n, d0, d1, dim), count.data);
    int64_t got_shape[3];
    assert_ok(segops_output_shape(seg, got_shape));
    assert_memory_equal(got_shape, want_shape, sizeof want_shape);
    assert_ok(trial_call(&t, seg));

    buffer in = input_buffer(x, t.bytes[0], 0), out = output_buffer(NULL, t.bytes[1], 0);
    uint32_t *const sums = allocate(out.bytes);
    assert_ok(segops_reduce(&context, seg, SEGOPS_OP_SUM, SEGOPS_TYPE_I32, in.data, out.data));
    read_buffer(&out, sums);
    for (int64_t at = 0; at < flat.m; ++at) {
        const int64_t first = dim == 1 ? at / d1 * d0 * d1 + at % d1 : at * d1,
                      step = dim == 1 ? d1 : 1;
        int64_t best = -1;
        uint32_t sum = 0;
        for (int64_t k = 0; k < length; ++k) {
            best = best < 0 || x[first + k * step] > x[first + best * step] ? k : best;
            sum += (uint32_t)x[first + k * step];
        }
        assert_int_equal(sums[at], at / each < live ? sum : dirt * 0x01010101U);
        assert_int_equal(((uint64_t *)t.after[2])[at],
                         at / each < live ? (uint64_t)best : dirt * 0x0101010101010101U);
    }
    free(sums);
    free_buffer(&in);
    free_buffer(&out);
    free_buffer(&count);
    trial_end(&t);
}

static void both_dims_of_an_axis(void **state) {
    (void)state;
    static const int64_t sizes[][3] = {{9, 16, 128},  {300, 8, 16}, {200, 32, 1}, {500, 1, 8},
                                       {2, 300, 130}, {2, 3000, 8}, {70, 43, 3},  {0, 4, 4},
                                       {3, 0, 4},     {3, 4, 0}};
    uint64_t seed = 3;
    for (int i = 0; i < 4 * COUNT(sizes); ++i) {
        const int64_t *const size = sizes[i / 4];
        check_axis(size[0], size[1], size[2], 1 + i % 2,
                   i % 4 < 2 ? INT32_MAX : (int32_t)(size[0] / 2), &seed);
    }
}

/* An axis is a uniform length, with rows along dim 1. A live count counts slices. */
static void a_scan_along_an_axis(void **state) {
    enum { n = 5, d0 = 37, d1 = 12, live = 3 };
    uint64_t seed = 6;
    const shape flat = {(int64_t)n * d0 * d1, 0, NULL, 0};
    buffer count = input_buffer(&(int32_t){live}, sizeof(int32_t), 0);
    for (int dim = 1; dim <= 2; ++dim) {
        shape lengths = dim == 1 ? shape_uniform(d0, n) : shape_uniform(d1, (int64_t)n * d0);
        trial t = trial_begin(*state, &flat, &seed);
        assert_ok(trial_call(&t, segops_live_i32(segops_axis(n, d0, d1, dim), count.data)));
        t.within = &(scope){.kind = by_range, .m = lengths.m, .count = lengths.m / n * live};
        compare_columns(&t, &lengths, (wide_call){dim == 1 ? d1 : 1, 0, uniform, 0}, 1, NULL, NULL);
        trial_end(&t);
        shape_free(&lengths);
    }
    free_buffer(&count);
}

static void each_name_reaches_its_operation(void **state) {
    (void)state;
    const segops_op ops[] = {SEGOPS_OP_SUM,     SEGOPS_OP_MEAN, SEGOPS_OP_MAX,      SEGOPS_OP_MIN,
                             SEGOPS_OP_L2_NORM, SEGOPS_OP_PROD, SEGOPS_OP_LOGSUMEXP};
    const number want[] = {7, 3.5, 4, 3, 5, 12, 4.31326169};
    const segops_segments seg = segops_axis(1, 2, 1, 1);
    buffer in = input_buffer((const float[]){3, 4}, 2 * sizeof(float), 0);
    buffer out = output_buffer(NULL, sizeof(float), 0);
    for (int i = 0; i < COUNT(ops); ++i) {
        float got = 0;
        assert_ok(segops_reduce(&context, seg, ops[i], SEGOPS_TYPE_F32, in.data, out.data));
        read_buffer(&out, &got);
        assert_true(is_close(kind_f32, got, want[i], 0.1L));
    }
    const segops_segments none = segops_uniform(0, 0);
    assert_status(segops_reduce(&context, none, SEGOPS_OP_MEAN, SEGOPS_TYPE_I32, NULL, NULL),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_status(segops_reduce(&context, none, (segops_op)7, SEGOPS_TYPE_F32, NULL, NULL),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_status(segops_reduce(&context, none, SEGOPS_OP_SUM, (segops_type)99, NULL, NULL),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_status(segops_reduce(&context, none, SEGOPS_OP_PROD, SEGOPS_TYPE_F64, NULL, NULL),
                  find_pair("prod_f64") != NULL ? SEGOPS_OK : SEGOPS_ERROR_NOT_BUILT);
    free_buffer(&in);
    free_buffer(&out);
}

static void refusals(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 4;
    shape lengths = shape_uniform(2, 2);
    trial t = trial_begin(pair, &lengths, &seed);
    const int32_t index[4] = {0};
    const segops_segments good = segops_uniform(2, 2), axis = segops_axis(2, 2, 1, 1);
    const bool wide = takes_a_scope(pair) && pair->type->parts == 1;
    const struct {
        segops_segments seg;
        segops_status status;
        bool applies;
    } cases[] = {
        {segops_rows(good, -1), SEGOPS_ERROR_MODIFIER, true},
        {segops_rows(good, 0), SEGOPS_OK, wide && pair->engine_kind != engine_tally},
        {segops_rows(segops_rows(good, 1), 1), SEGOPS_ERROR_MODIFIER, true},
        {segops_heads(segops_rows(good, 1), 0), SEGOPS_ERROR_MODIFIER, true},
        {segops_heads(segops_rows(good, 3), 2), SEGOPS_ERROR_MODIFIER, true},
        {segops_heads(good, 1), SEGOPS_ERROR_MODIFIER, true},
        {segops_heads(segops_rows(good, 1), 1), SEGOPS_ERROR_UNSUPPORTED,
         !has_weights(pair) || !wide},
        {segops_accumulate(good), SEGOPS_ERROR_UNSUPPORTED, !can_accumulate(pair)},
        {segops_accumulate(segops_if_empty(good, 0)), SEGOPS_ERROR_UNSUPPORTED, true},
        {segops_rows(good, SEGOPS_MAX_SIZE), SEGOPS_ERROR_SIZE, true},
        {segops_gather(segops_gather(good, index), index), SEGOPS_ERROR_MODIFIER, true},
        {segops_gather_i32(good, NULL), SEGOPS_ERROR_NULL_POINTER, true},
        {segops_permute(segops_permute(good, index), index), SEGOPS_ERROR_MODIFIER, true},
        {segops_permute_i32(good, NULL), SEGOPS_ERROR_NULL_POINTER, true},
        {segops_permute(segops_unsorted_ids(index, 4, 2), index), SEGOPS_ERROR_UNSORTED, true},
        {segops_permute(axis, index), SEGOPS_ERROR_UNSUPPORTED, true},
        {segops_permute(good, index), SEGOPS_ERROR_UNSUPPORTED, !takes_a_scope(pair)},
        {segops_axis(2, 2, 1, 0), SEGOPS_ERROR_UNSUPPORTED, true},
        {segops_axis(2, 2, 1, 3), SEGOPS_ERROR_UNSUPPORTED, true},
        {segops_axis(2, -2, 1, 1), SEGOPS_ERROR_SIZE, true},
        {segops_axis(1 << 20, 1 << 10, 1 << 10, 2), SEGOPS_ERROR_SIZE, true},
        {segops_range(axis, 0, 1), SEGOPS_ERROR_UNSUPPORTED, true},
        {segops_rows(axis, 1), SEGOPS_ERROR_UNSUPPORTED, true},
        {segops_gather(axis, index), SEGOPS_ERROR_UNSUPPORTED, true},
        {segops_rows(good, 1), SEGOPS_ERROR_UNSUPPORTED, !wide},
        {segops_axis(1, 2, 2, 1), SEGOPS_ERROR_UNSUPPORTED, pair->engine_kind == engine_tally},
        {axis, SEGOPS_ERROR_UNSUPPORTED, !wide || is_map(pair)},
        {segops_gather(good, index), SEGOPS_ERROR_UNSUPPORTED, !is_reduction(pair)},
    };
    for (int i = 0; i < COUNT(cases); ++i) {
        if (cases[i].applies) {
            assert_status(trial_call(&t, cases[i].seg), cases[i].status);
            assert_true(trial_wrote_nothing(&t));
        }
    }
    trial_end(&t);
    shape_free(&lengths);
}

int row_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(large_and_wide),
                                       cmocka_unit_test(few_blocks_do_all_the_work),
                                       cmocka_unit_test(a_few_rows_of_very_many),
                                       cmocka_unit_test(broken_segments_stay_in_bounds),
                                       cmocka_unit_test(both_dims_of_an_axis),
                                       cmocka_unit_test(rows_ignore_the_offsets_past_a_live_count),
                                       cmocka_unit_test(each_name_reaches_its_operation)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(every_width_with_every_scope, takes_a_scope) +
           RUN_FOR_PAIRS(uniform_lengths, joins) + RUN_FOR_PAIRS(a_scan_along_an_axis, is_scan) +
           RUN_FOR_PAIRS(short_scans_of_narrow_rows, is_scan) +
           RUN_FOR_PAIRS(maps_sweep_rows_of_any_width, maps_scalars) +
           RUN_FOR_PAIRS(small_maps_of_rows_in_every_layout, maps_scalars) +
           RUN_FOR_PAIRS(refusals, takes_segments);
}
