/* top_k, bottom_k, sort and quantile against a plain stable sort. */
#include "support/damage.h"
#include "support/placing.h"

#include <math.h>
#include <stdlib.h>

typedef enum contents {
    spread,
    ties,
    specials,
    rising,
    falling,
    equal,
    adjacent,
    content_kinds
} contents;

static number draw(scalar_kind kind, contents of, int64_t i, uint64_t *seed) {
    const number limit = kind == kind_i32 ? 0x1p31L : 0x1p63L;
    const number whole[] = {-limit, limit - 1, 0, -1, 1, -limit, limit - 1, 0};
    const number real[] = {-INFINITY, INFINITY, 0.0L,     -0.0L,
                           1,         -1,       0x1p-24L, random_below(seed, 99) == 0 ? -NAN : 2};
    const int64_t step = random_below(seed, 300);
    switch (of) {
    case ties:
        return (number)(step % 5 - 2);
    case specials:
        return i % 1999 == 7 && !is_integer(kind)
                   ? NAN
                   : (is_integer(kind) ? whole : real)[step % COUNT(real)];
    case rising:
        return (number)(i - 5000);
    case falling:
        return (number)(5000 - i);
    case adjacent: /* they differ in their last bits, but one is far away */
        return i % 1000 == 3      ? -9999
               : is_integer(kind) ? (number)step
                                  : 1 + (number)step * (kind == kind_f64 ? 0x1p-52L : 0x1p-23L);
    default:
        return 7;
    }
}

typedef struct ranked {
    number value;
    int64_t i; /* among the shape's elements */
} ranked;

static bool descends, nan_leads;

static int compare_ranked(const void *first, const void *second) {
    const ranked *const a = first, *const b = second;
    if (!isnan(a->value) != !isnan(b->value))
        return (isnan(a->value) != 0) == nan_leads ? -1 : 1;
    if (a->value < b->value || a->value > b->value)
        return (a->value > b->value) == descends ? -1 : 1;
    return a->i < b->i ? -1 : 1;
}

typedef struct order_call {
    const pair_info *pair;
    contents of;
    int64_t k;
    unsigned kind;   /* of its scope */
    int64_t longest; /* for segops_longest, or 0 */
    bool is_plain;   /* or else its layout is random */
} order_call;

/* The outputs of a call, which the check turns back to dirt as it goes. */
typedef struct outputs {
    unsigned char *values;
    int64_t *positions;
} outputs;

static void expect_output(const pair_info *pair, outputs got, int64_t at, const void *value,
                          int64_t position) {
    const size_t bytes = pair->type->scalar_bytes;
    if (got.values != NULL) {
        assert_memory_equal(got.values + (size_t)at * bytes, value, bytes);
        memset(got.values + (size_t)at * bytes, dirt, bytes);
    }
    if (got.positions != NULL) {
        assert_int_equal(got.positions[at], position);
        memset(&got.positions[at], dirt, sizeof position);
    }
}

static void expect_quantile(const pair_info *pair, outputs got, int64_t s, const ranked *sorted,
                            int64_t length, number fill) {
    const scalar_kind kind = pair->type->scalar;
    number want = fill, scale = 0;
    if (length > 0) {
        const double rank = pair_q * (double)(length - 1);
        const number low = sorted[(int64_t)floor(rank)].value,
                     high = sorted[(int64_t)ceil(rank)].value;
        const number past = (number)rank - floorl(rank);
        want = isnan(sorted[length - 1].value) ? NAN
               : low == high                   ? low
                                               : low * (1 - past) + high * past;
        scale = low == high ? 0 : (fabsl(low) + fabsl(high)) / 50;
    }
    const number value = read_number(kind, got.values, s);
    if (!is_close(kind, value, want, scale))
        fail_msg("quantile %g of %lld is %Lg, not %Lg", pair_q, (long long)length, value, want);
    memset(got.values + (size_t)s * pair->type->scalar_bytes, dirt, pair->type->scalar_bytes);
}

static void expect_ranks(const pair_info *pair, outputs got, int64_t s, const ranked *sorted,
                         const shape *lengths, const int64_t *index_of, const char *x) {
    const scalar_kind kind = pair->type->scalar;
    const int64_t begin = lengths->offsets[s], length = lengths->offsets[s + 1] - begin;
    const bool sorts = pair->engine_kind == engine_sort;
    const number lowest = !is_integer(kind) ? -INFINITY : kind == kind_i32 ? -0x1p31L : -0x1p63L;
    uint64_t filler = 0;
    write_number(kind, &filler, 0, descends ? lowest : -lowest - 1);
    for (int64_t rank = 0; rank < (sorts ? length : pair_k); ++rank) {
        const int64_t index = rank < length ? index_of[sorted[rank].i] : -1;
        expect_output(pair, got, sorts ? index_of[begin + rank] : s * pair_k + rank,
                      index < 0 ? (char *)&filler : x + (size_t)index * pair->type->scalar_bytes,
                      index);
    }
}

static void expect_dirt(void *output, size_t bytes) {
    for (size_t at = 0; at < bytes && output != NULL; ++at)
        assert_int_equal(((unsigned char *)output)[at], dirt);
    free(output);
}

static buffer lend_sort_scratch(segops_segments *seg, const pair_info *pair) {
    size_t bytes = 0;
    if (pair->engine_kind == engine_sort || (pair->engine_kind != engine_quantile && pair_k > 2048))
        assert_ok(segops_scratch_bytes(*seg, SEGOPS_SCRATCH_SORT, pair->code, &bytes));
    const buffer scratch = output_buffer(NULL, bytes, 1);
    *seg = bytes > 0 ? segops_scratch(*seg, scratch.data, bytes) : *seg;
    return scratch;
}

static void choose_options(order_call call, uint64_t *seed) {
    const double quantiles[] = {0, 1, 0.5, 0.5, 0.1, 0.999, (double)random_below(seed, 1000) / 999};
    const engine kind = call.pair->engine_kind;
    pair_k = call.k;
    pair_q = quantiles[random_below(seed, COUNT(quantiles))];
    pair_descending = (int)random_below(seed, 2) * 5;
    descends = kind == engine_top || (kind == engine_sort && pair_descending != 0);
    nan_leads = descends || kind == engine_bottom;
}

static void check_order(order_call call, shape lengths, uint64_t *seed) {
    const pair_info *const pair = call.pair;
    const scalar_kind kind = pair->type->scalar;
    const size_t bytes = pair->type->scalar_bytes;
    const bool is_quantile = pair->engine_kind == engine_quantile,
               sorts = pair->engine_kind == engine_sort;
    choose_options(call, seed);
    placing where = place_shape(
        &lengths,
        call.is_plain ? (placing_choice){.how = offsets_32} : random_placing(&lengths, seed), seed);
    char *const x = allocate((size_t)where.n * bytes);
    fill_random(kind, x, where.n, seed);
    for (int64_t i = 0; i < lengths.n && call.of != spread; ++i)
        write_number(kind, x, where.index_of[i], draw(kind, call.of, i, seed));

    const size_t count = (size_t)(sorts ? where.n : is_quantile ? lengths.m : lengths.m * call.k);
    const int64_t omitted =
        is_quantile ? 1 : random_below(seed, 6); /* 0 is the values, and 1 the positions */
    const bool has_values = omitted != 0, has_positions = omitted != 1 || !(sorts || is_quantile);
    buffer input = input_buffer(x, (size_t)where.n * bytes, bytes);
    buffer values = output_buffer(NULL, has_values ? count * bytes : 0, bytes);
    buffer positions = output_buffer(NULL, has_positions ? count * sizeof(int64_t) : 0, 0);
    scope within = scope_random(call.kind, lengths.m, seed);
    scoped narrowed = scope_apply(
        &within, call.longest > 0 ? segops_longest(where.seg, call.longest) : where.seg);
    const double fill = is_quantile ? (double)-random_below(seed, 2) : 0;
    segops_segments seg = fill != 0 ? segops_if_empty(narrowed.seg, fill) : narrowed.seg;
    buffer scratch = lend_sort_scratch(&seg, pair);
    assert_ok(pair->call(&context, seg, (void *[]){input.data, values.data, positions.data}));
    assert_ok(segops_sync(&context));
    const outputs all = {read_and_free(&values), read_and_free(&positions)};
    const outputs got = {has_values ? all.values : NULL, has_positions ? all.positions : NULL};

    int64_t *const places = scope_places(&within, lengths.m);
    ranked *const sorted = allocate((size_t)lengths.n * sizeof *sorted);
    for (int64_t s = 0; s < lengths.m; ++s) {
        const int64_t begin = lengths.offsets[s], length = lengths.offsets[s + 1] - begin;
        if (places[s] < 0)
            continue;
        for (int64_t i = 0; i < length; ++i)
            sorted[i] = (ranked){read_number(kind, x, where.index_of[begin + i]), begin + i};
        qsort(sorted, (size_t)length, sizeof *sorted, compare_ranked);
        if (is_quantile)
            expect_quantile(pair, got, s, sorted, length, fill);
        else
            expect_ranks(pair, got, s, sorted, &lengths, where.index_of, x);
    }
    expect_dirt(all.values, values.bytes);
    expect_dirt(all.positions, positions.bytes);
    free(sorted);
    free(places);
    free(x);
    free(read_and_free(&scratch));
    free_buffer(&input);
    scoped_free(&narrowed);
    scope_free(&within);
    placing_free(&where);
    shape_free(&lengths);
}

static void every_shape_layout_and_scope(void **state) {
    static const char *const names[] = {"L1",   "L10",   "L100", "L1000",  "L5000", "one",
                                        "zipf", "giant", "gaps", "sparse", "mixed"};
    static const int64_t ks[] = {1, 2, 8, 33, 64, 300, 2048, 2049, 5000};
    uint64_t seed = (uint64_t)((const pair_info *)*state - pairs);
    for (int round = 0; round < 2 * COUNT(names); ++round) {
        const int64_t n = (at_full_size() ? 400000 : 20000) >> round / COUNT(names) * 2;
        shape lengths = shape_named(names[round % COUNT(names)], n, &seed);
        order_call call = {*state,
                           (contents)random_below(&seed, content_kinds),
                           ks[random_below(&seed, COUNT(ks))],
                           0,
                           0,
                           false};
        while (call.k > 1 && call.k * lengths.m > 6 * n)
            call.k /= 2;
        call.kind = round % 2 != 0 ? scope_kind(random_below(&seed, scope_kinds)) |
                                         (round % 3 == 0 ? by_cap : 0)
                                   : 0;
        call.longest = round % 7 == 3 ? 100 : 0;
        pretend_multiprocessors(round % 3 == 1);
        check_order(call, lengths, &seed);
    }
    pretend_multiprocessors(0);
}

/* For a warp, a block and a crew. */
static void every_kind_of_contents(void **state) {
    uint64_t seed = 1;
    for (contents of = spread; of < content_kinds; ++of) {
        shape lengths = shape_begin(0);
        while (lengths.m < 60)
            shape_append(&lengths, lengths.m == 9        ? 17000
                                   : lengths.m == 20     ? 4200
                                   : lengths.m % 15 == 0 ? 700
                                                         : 5);
        pretend_multiprocessors(1);
        check_order((order_call){*state, of, of % 2 != 0 ? 20 : 2048 >> of, 0, 0, true}, lengths,
                    &seed);
    }
    pretend_multiprocessors(0);
}

static void lengths_and_k_at_every_edge(void **state) {
    static const int64_t edges[] = {1, 9, 18, 172, 2048, 2304, 4096, 4608};
    static const int64_t ks[] = {0, 8, 2048, 4608};
    uint64_t seed = 2;
    for (int round = 0; round < COUNT(ks); ++round) {
        shape lengths = shape_begin(round);
        for (int at = 0; at < 3 * COUNT(edges); ++at)
            if (at % 3 != round % 3 || !is_slow)
                shape_append(&lengths, edges[at / 3] + at % 3 - 1);
        check_order((order_call){*state, round % 2 != 0 ? ties : spread, ks[round], 0, 0, true},
                    lengths, &seed);
        check_order((order_call){*state, spread, 3, 0, 0, false}, shape_uniform(0, round), &seed);
    }
}

/* Crews of every size take seats side by side. */
static void many_long_segments(void **state) {
    static const char *const names[] = {"L100000", "one"};
    uint64_t seed = 3;
    if (!at_full_size())
        skip();
    for (int round = 0; round < COUNT(names); ++round)
        check_order(
            (order_call){*state, (contents)random_below(&seed, 3), 64 << 5 * round, 0, 0, true},
            shape_named(names[round], 2500000, &seed), &seed);
}

static void broken_segments_stay_in_bounds(void **state) {
    uint64_t seed = 4;
    const shape sizes = {24000, 24, NULL, 0};
    trial t = trial_begin(*state, &sizes, &seed);
    pair_k = 1;
    for (int round = 0; round < 8; ++round) {
        const layout how = (layout)(round % 4);
        int64_t *const index = damaged_index(how, sizes.n, sizes.m, false, &seed);
        for (int64_t s = 0; s <= sizes.m && round == 7; ++s) /* every other one is nearly all */
            index[s] = s % 2 != 0 ? sizes.n - s : s;
        described where = describe_index(how, index, sizes.n, sizes.m, 0);
        buffer scratch = lend_sort_scratch(&where.seg, t.pair);
        assert_ok(trial_call(&t, where.seg));
        const segops_status report = segops_sync(&context);
        assert_true(report == SEGOPS_ERROR_BROKEN_SEGMENTS || round != 7);
        free(read_and_free(&scratch));
        free_buffer(&where.index);
        free(index);
    }
    trial_end(&t);
    check_order((order_call){*state, spread, 5, 0, 0, true}, shape_uniform(17000, 1), &seed);
}

static void refusals(void **state) {
    static const int32_t ids[] = {0, 0};
    const pair_info *const pair = *state;
    const segops_segments seg = segops_uniform(2, 1);
    uint64_t x[2], values[2], positions[2];
    void *const arrays[] = {x, values, positions};
    pair_k = 1, pair_q = 0;
    assert_status(pair->call(&context, segops_unsorted_ids(ids, 2, 1), arrays),
                  SEGOPS_ERROR_UNSORTED);
    assert_status(pair->call(&context, segops_rows(seg, 1), arrays), SEGOPS_ERROR_UNSUPPORTED);
    assert_status(pair->call(&context, segops_axis(1, 1, 2, 1), arrays), SEGOPS_ERROR_UNSUPPORTED);
    assert_status(pair->call(&context, segops_gather(seg, ids), arrays), SEGOPS_ERROR_UNSUPPORTED);
    assert_status(pair->call(&context, seg, (void *[]){x, x, positions}), SEGOPS_ERROR_UNSUPPORTED);
    if (pair->engine_kind == engine_quantile) {
        const double wrong[] = {-0.001, 1.001, NAN};
        for (int at = 0; at < COUNT(wrong); ++at) {
            pair_q = wrong[at];
            assert_status(pair->call(&context, seg, arrays), SEGOPS_ERROR_UNSUPPORTED);
        }
        pair_q = 0;
        assert_status(pair->call(&context, seg, (void *[]){x, NULL}), SEGOPS_ERROR_NULL_POINTER);
        return;
    }
    if (pair->engine_kind != engine_sort) {
        assert_status(pair->call(&context, seg, (void *[]){x, values, NULL}),
                      SEGOPS_ERROR_NULL_POINTER);
        assert_status(pair->call(&context, seg, (void *[]){x, (char *)values + 1, positions}),
                      SEGOPS_ERROR_MISALIGNED);
        pair_k = -1;
        assert_status(pair->call(&context, seg, arrays), SEGOPS_ERROR_SIZE);
        pair_k = INT32_MAX;
        assert_status(pair->call(&context, segops_uniform(0, 1000), arrays), SEGOPS_ERROR_SIZE);
    }
    pair_k = 2049;
    assert_status(pair->call(&context, seg, arrays), SEGOPS_ERROR_WORKSPACE);
    assert_non_null(strstr(segops_last_error(&context), "needs segops_scratch"));
    assert_status(pair->call(&context, segops_scratch(seg, x, 16), arrays), SEGOPS_ERROR_WORKSPACE);
    pair_k = 1;
}

static void positions_count_along_an_axis(void **state) {
    (void)state;
    const float x[] = {1, 3, 2, 6, 5, 4};
    const int64_t want[] = {1, 2, 0, 1};
    buffer input = input_buffer(x, sizeof x, 0), positions = output_buffer(NULL, sizeof want, 0);
    assert_ok(segops_top_k(&context, segops_axis(1, 2, 3, 2), (float *)input.data, 2, NULL,
                           (int64_t *)positions.data));
    int64_t *const got = read_and_free(&positions);
    assert_memory_equal(got, want, sizeof want);
    free(got);
    free_buffer(&input);
}

int order_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(positions_count_along_an_axis)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(every_shape_layout_and_scope, is_ranking) +
           RUN_FOR_PAIRS(every_kind_of_contents, is_ranking) +
           RUN_FOR_PAIRS(lengths_and_k_at_every_edge, is_ranking) +
           RUN_FOR_PAIRS(many_long_segments, is_ranking) +
           RUN_FOR_PAIRS(broken_segments_stay_in_bounds, is_ranking) +
           RUN_FOR_PAIRS(refusals, is_ranking);
}
