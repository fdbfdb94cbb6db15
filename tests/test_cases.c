/* Small inputs whose right results are written out, so that they also anchor the reference. */
#include "support/reference.h"
#include "support/trial.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define NUMBERS(...)                                                                               \
    (const number[]) { __VA_ARGS__ }
#define SHAPE(n, ...) (shape){n, COUNT(((int64_t[]){__VA_ARGS__})) - 1, (int64_t[]){__VA_ARGS__}, 0}

static trial with_values(const char *name, const shape *lengths, const number *x, int64_t period) {
    const pair_info *const pair = find_pair(name);
    assert_non_null(pair);
    uint64_t seed = 0;
    const trial t = trial_begin(pair, lengths, &seed);
    for (int a = 0; a < t.count; ++a)
        for (int64_t i = 0; i < lengths->n * pair->type->parts && is_read(&pair->arrays[a]); ++i)
            write_number(pair->arrays[a].type->scalar, t.before[a], i, x[i % period]);
    return t;
}

static void expect_results(trial *t, const number *want) {
    const type_info *const type = t->pair->arrays[t->count - 1].type;
    for (layout how = ids_32; how <= offsets_64; ++how) {
        trial_check(t, how);
        for (int64_t i = 0; i < (is_scan(t->pair) ? t->lengths->n : t->lengths->m * type->parts);
             ++i) {
            const number got = read_number(type->scalar, t->after[t->count - 1], i);
            if (!is_close(type->scalar, got, want[i],
                          strstr(t->pair->op, "exp") != NULL || t->pair->engine_kind == engine_share
                              ? fabsl(want[i]) / 50
                              : 0))
                fail_msg("%s: result %d is %Lg, not %Lg", t->pair->name, (int)i, got, want[i]);
        }
    }
    trial_end(t);
}

static void expect(const char *name, shape lengths, const number *x, const number *want) {
    trial t = with_values(name, &lengths, x, INT64_MAX);
    expect_results(&t, want);
}

static void empty_segments(void **state) {
    (void)state;
    const shape lengths = SHAPE(4, 0, 0, 2, 2, 4, 4);
    const number x[] = {-4, 6, 2, -9};
    expect("sum_f32", lengths, x, NUMBERS(0, 2, 0, -7, 0));
    expect("mean_f32", lengths, x, NUMBERS(0, 1, 0, -3.5, 0));
    expect("max_f32", lengths, x, NUMBERS(-INFINITY, 6, -INFINITY, 2, -INFINITY));
    expect("min_i64", lengths, x, NUMBERS(INT64_MAX, -4, INT64_MAX, -9, INT64_MAX));
    expect("argmax_f32", lengths, x, NUMBERS(-1, 1, -1, 2, -1));
    expect("prod_f32", lengths, x, NUMBERS(1, -24, 1, -18, 1));
    expect("weighted_sum_f32", lengths, x, NUMBERS(0, 52, 0, 85, 0));
    expect("count_i32", lengths, x, NUMBERS(0, 2, 0, 2, 0));
    expect("sum_f32", SHAPE(0, 0, 0, 0, 0), x, NUMBERS(0, 0, 0));
}

static void vectors(void **state) {
    (void)state;
    const shape lengths = SHAPE(3, 0, 2, 2, 3);
    const number x[] = {2, 3, 6, 0, 0, -1, 1, -2, 2};
    expect("sum_vec3f", lengths, x, NUMBERS(2, 3, 5, 0, 0, 0, 1, -2, 2));
    expect("component_sum_vec3h", lengths, x, NUMBERS(10, 0, 1));
    expect("dot_vec3f", lengths, x, NUMBERS(50, 0, 9));
    expect("max_norm_vec3f", lengths, x, NUMBERS(7, 0, 3));
    expect("rms_norm_vec3d", lengths, x, NUMBERS(5, 0, 3));
}

static void infinities_are_ordinary_values(void **state) {
    (void)state;
    const number x[] = {-INFINITY, -INFINITY, -INFINITY, INFINITY, INFINITY};
    expect("min_f32", SHAPE(5, 0, 3, 5), x, NUMBERS(-INFINITY, INFINITY));
    expect("max_f32", SHAPE(5, 0, 3, 5), x, NUMBERS(-INFINITY, INFINITY));

    expect("argmax_f32", SHAPE(5, 0, 3, 5), x, NUMBERS(0, 3));
    expect("argmin_f16", SHAPE(5, 0, 3, 5), x, NUMBERS(0, 3));

    const shape lengths = SHAPE(2, 0, 1, 1, 2);
    trial t = with_values("min_f32", &lengths, NUMBERS(INFINITY, 3), 2);
    t.has_fill = true;
    expect_results(&t, NUMBERS(INFINITY, 0, 3));
}

static void nan_propagates(void **state) {
    (void)state;
    const number x[] = {NAN, 4, 9, 4, NAN, 9, 4, 9, NAN};
    expect("max_f32", SHAPE(9, 0, 3, 6, 9), x, NUMBERS(NAN, NAN, NAN));
    expect("min_f32", SHAPE(9, 0, 3, 6, 9), x, NUMBERS(NAN, NAN, NAN));
    expect("argmax_f32", SHAPE(9, 0, 3, 6, 9), x, NUMBERS(0, 4, 8));
    expect("argmin_f16", SHAPE(9, 1, 9), x, NUMBERS(4));
}

static void ties_go_to_the_lowest_index(void **state) {
    (void)state;
    static number x[5000];
    x[31] = x[32] = x[1024] = x[4999] = 1;
    expect("argmax_f32", SHAPE(5000, 0, 5000), x, NUMBERS(31));
    expect("argmax_f32", SHAPE(4, 0, 2, 4), NUMBERS(-0.0, 0, 0, -0.0), NUMBERS(0, 2));
    expect("argmax_i32", SHAPE(3, 1, 3), NUMBERS(0, INT32_MIN, INT32_MIN), NUMBERS(1));
}

/* The values are their own weights. */
static void weights_that_cancel_give_zero(void **state) {
    (void)state;
    expect("weighted_mean_f32", SHAPE(4, 0, 2, 4), NUMBERS(3, -3, 1, 3), NUMBERS(0, 2.5));
}

/* Segment s weighs 3 and 9 as 1 to 2, at its own power of two and in either sign. In the last, the
 * weights nearly cancel and the mean overflows. */
static void weights_may_have_any_size(void **state) {
    const pair_info *const pair = *state;
    const scalar_kind kind = pair->type->scalar;
    const int parts = pair->type->parts;
    const int lowest = kind == kind_f64 ? DBL_MIN_EXP - DBL_MANT_DIG : FLT_MIN_EXP - FLT_MANT_DIG;
    const int highest = (kind == kind_f64 ? DBL_MAX_EXP : FLT_MAX_EXP) - 1;
    const int last = highest - 5 - lowest;
    shape lengths = shape_uniform(2, last + 1);
    number *const want = allocate((size_t)(lengths.m * parts) * sizeof *want);
    uint64_t seed = 0;
    trial t = trial_begin(pair, &lengths, &seed);
    for (int64_t s = 0; s <= last; ++s) {
        const number unit = s < last ? ldexpl(s % 2 == 0 ? 1 : -1, lowest + (int)s) : 1;
        write_number(kind, t.before[0], 2 * s, unit);
        write_number(kind, t.before[0], 2 * s + 1, s < last ? 2 * unit : -0.75L);
        for (int k = 0; k < parts; ++k) {
            write_number(kind, t.before[1], 2 * s * parts + k,
                         s < last ? 3 * (k + 1) : ldexpl(1, highest));
            write_number(kind, t.before[1], (2 * s + 1) * parts + k, s < last ? 9 * (k + 1) : 0);
            want[s * parts + k] = s < last ? 7 * (k + 1) : (number)INFINITY;
        }
    }
    expect_results(&t, want);
    free(want);
    shape_free(&lengths);
}

static bool is_wide_weighted_mean(const pair_info *pair) {
    return strcmp(pair->op, "weighted_mean") == 0 && pair->type->scalar_bytes > 2;
}

static void outer_sum_is_x_times_y_transposed(void **state) {
    (void)state;
    const shape lengths = SHAPE(1, 0, 1);
    trial t = with_values("outer_sum_vec3f", &lengths, NUMBERS(1, 2, 3), 3);
    memcpy(t.before[1], (const float[]){1, 10, 100}, t.bytes[1]);
    expect_results(&t, NUMBERS(1, 10, 100, 2, 20, 200, 3, 30, 300));
}

static void half_types_round_once(void **state) {
    (void)state;
    const shape lengths = SHAPE(3000, 0, 3000);
    trial t = with_values("sum_f16", &lengths, NUMBERS(1), 1);
    expect_results(&t, NUMBERS(3000));
    expect("mean_f16", SHAPE(2, 0, 2), NUMBERS(60000, 60000), NUMBERS(60000));
    if (find_pair("l2_norm_f16") != NULL)
        expect("l2_norm_f16", SHAPE(2, 0, 2), NUMBERS(300, 400), NUMBERS(500));
    expect("sum_f16", SHAPE(2, 0, 2), NUMBERS(60000, 60000), NUMBERS(INFINITY));
}

static void wider_results_hold_what_the_input_cannot(void **state) {
    (void)state;
    expect("l2_norm_f32_to_f64", SHAPE(2, 0, 2), NUMBERS(0x3p70, 0x4p70), NUMBERS(0x5p70));
    expect("sum_i32_to_i64", SHAPE(2, 0, 2), NUMBERS(INT32_MAX, INT32_MAX),
           NUMBERS(2.0L * INT32_MAX));
    expect("weighted_sum_f16_to_f32", SHAPE(2, 0, 2), NUMBERS(1024, 1), NUMBERS(1024 * 1024 + 1));
    expect("min_max_e4m3_to_bf16", SHAPE(2, 0, 2, 2), NUMBERS(-0x1p-9, 448),
           NUMBERS(448, -INFINITY));
}

static bool is_half_quotient_or_root(const pair_info *pair) {
    return pair->type->scalar_bytes == 2 && pair->arrays[0].type->scalar_bytes == 2 &&
           is_reduction(pair) &&
           (strstr(pair->op, "mean") != NULL || strstr(pair->op, "l2_norm") != NULL);
}

/* Segments of whole numbers whose result is exactly odd, where the type holds only even ones. */
static void half_ties_round_to_even(void **state) {
    const pair_info *const pair = *state;
    const scalar_kind kind = pair->type->scalar;
    const int64_t first_tie = kind == kind_f16 ? 2049 : 257, parts = pair->type->parts;
    const bool is_root = strstr(pair->op, "norm") != NULL, weighs = pair->op[0] == 'w';
    shape lengths = shape_begin(0);
    while (lengths.m < 120)
        shape_append(&lengths, is_root ? 8 : 2 * (lengths.m + 1));
    uint64_t seed = 0;
    trial t = trial_begin(pair, &lengths, &seed);
    for (int64_t s = 0; s < lengths.m; ++s) {
        const int64_t below = first_tie + 2 * s - 1;
        int64_t rest = 2 * below + 1; /* of the tie's square, beyond that of `below` */
        for (int64_t i = lengths.offsets[s]; i < lengths.offsets[s + 1]; ++i) {
            int64_t x = below + 2 * (i % 2);
            if (is_root && i > lengths.offsets[s]) {
                x = (int64_t)sqrt((double)rest);
                rest -= x * x;
            }
            for (int64_t k = 0; k < parts; ++k)
                write_number(kind, t.before[weighs], i * parts + k, (number)x);
            if (weighs)
                write_number(kind, t.before[0], i, 3);
        }
    }
    trial_check(&t, offsets_32);
    for (int64_t s = 0; s < lengths.m * parts; ++s) {
        const int64_t tie = first_tie + 2 * (s / parts);
        assert_int_equal((int64_t)read_number(kind, t.after[1 + weighs], s), (tie + 1) / 4 * 4);
    }
    trial_end(&t);
    shape_free(&lengths);
}

static void integer_sums_wrap(void **state) {
    (void)state;
    expect("sum_i32", SHAPE(2, 0, 2), NUMBERS(INT32_MAX, 2), NUMBERS(INT32_MIN + 1));
}

static void padding_belongs_to_no_segment(void **state) {
    (void)state;
    expect("sum_f32", SHAPE(6, 1, 3, 4), NUMBERS(50, 1, 2, 3, 60, 60), NUMBERS(3, 3));
    expect("mean_f32", SHAPE(6, 1, 3, 4), NUMBERS(50, 1, 2, 3, 60, 60), NUMBERS(1.5, 3));
    expect("sum_f32", SHAPE(8, 2, 5, 7), NUMBERS(90, 80, 1, 5, 2, 7, 3, 70), NUMBERS(8, 10));
    expect("argmax_f32", SHAPE(8, 2, 5, 7), NUMBERS(90, 80, 1, 5, 2, 7, 3, 70), NUMBERS(3, 5));
}

static void exponentials_are_safe(void **state) {
    (void)state;
    const shape pairs_of = SHAPE(10, 0, 2, 4, 6, 6, 8, 10);
    const number x[] = {-INFINITY, -INFINITY, 1000, 1000, -INFINITY, 0, INFINITY, 1, 1, NAN};
    expect("logsumexp_f32", pairs_of, x,
           NUMBERS(-INFINITY, 1000.693147, 0, -INFINITY, INFINITY, NAN));
    expect("softmax_f32", pairs_of, x, NUMBERS(0, 0, 0.5, 0.5, 0, 1, NAN, NAN, NAN, NAN));
    expect("softmax_f64", pairs_of, x, NUMBERS(0, 0, 0.5, 0.5, 0, 1, NAN, NAN, NAN, NAN));
    expect("log_softmax_bf16", pairs_of, x,
           NUMBERS(-INFINITY, -INFINITY, -0.693147, -0.693147, -INFINITY, 0, NAN, NAN, NAN, NAN));
    const number far[] = {-FLT_MAX, FLT_MAX, -FLT_MAX, -INFINITY};
    expect("logsumexp_f32", SHAPE(4, 0, 2, 4), far, NUMBERS(FLT_MAX, -FLT_MAX));
    expect("softmax_f32", SHAPE(4, 0, 2, 4), far, NUMBERS(0, 1, 1, 0));
}

static void running_sums_restart(void **state) {
    (void)state;
    const number x[] = {1, 2, INFINITY, 4, 5, 6};
    expect("cumsum_f32", SHAPE(6, 0, 4, 4, 6), x, NUMBERS(1, 3, INFINITY, INFINITY, 5, 11));
    expect("cumsum_i32", SHAPE(2, 0, 2), NUMBERS(INT32_MAX, 2), NUMBERS(INT32_MAX, INT32_MIN + 1));
    expect("cumsum_exclusive_i64", SHAPE(5, 0, 3, 5), NUMBERS(1, 2, 3, 4, 5),
           NUMBERS(0, 1, 3, 0, 4));
}

static void variance_takes_its_correction(void **state) {
    (void)state;
    const shape lengths = SHAPE(5, 0, 4, 4, 5);
    const number x[] = {9999, 10001, 10003, 10005, 7};
    trial t = with_values("mean_var_f32", &lengths, x, COUNT(x));
    for (pair_correction = -1; pair_correction <= 2; pair_correction += 3) {
        assert_status(trial_call(&t, segops_uniform(1, 3)), SEGOPS_ERROR_UNSUPPORTED);
        assert_true(trial_wrote_nothing(&t));
    }
    pair_correction = 0;
    expect_results(&t, NUMBERS(5, 0, 0));
    expect("mean_var_f64", lengths, x, NUMBERS(5, 0, 0));
    pair_correction = 1;
    expect("mean_var_f32", lengths, x, NUMBERS(20 / 3.0L, 0, 0));
}

/* The mean is far above the deviations, or the first element is far from the rest. */
static void variance_is_stable(void **state) {
    const pair_info *const pair = *state;
    const number centre = pair->type->scalar == kind_f32 ? 1e4 : 1e11;
    uint64_t seed = 1;
    shape lengths = shape_named("mixed", 60000, &seed);
    trial t = trial_begin(pair, &lengths, &seed);
    for (int64_t i = 0; i < lengths.n; ++i)
        write_number(pair->type->scalar, t.before[0], i,
                     centre + (number)random_below(&seed, 2001) / 1000 - 1);
    for (layout how = ids_32; how <= offsets_32; how += 2) {
        trial_check(&t, how);
        for (int64_t s = 0; s < lengths.m; ++s) {
            const expectation want = find_reduction_reference("mean_var")(
                pair, t.before, lengths.offsets[s], lengths.offsets[s + 1]);
            assert_true(fabsl(read_number(pair->type->scalar, t.after[2], s) - want.value[1]) <=
                        1e-4);
        }
    }
    for (int64_t s = 0; s < lengths.m && lengths.offsets[s] < lengths.n; ++s)
        write_number(pair->type->scalar, t.before[0], lengths.offsets[s], centre * centre);
    trial_check(&t, offsets_32);
    trial_end(&t);
    shape_free(&lengths);
}

static void equal_values_have_no_variance(void **state) {
    const pair_info *const pair = *state;
    const number values[] = {300.15F, 1.7e9F, -0.1F, 1e30F};
    uint64_t seed = 2;
    shape lengths = shape_begin(0);
    while (lengths.m < 300)
        shape_append(&lengths, lengths.m % 50 != 49
                                   ? lengths.m + 1
                                   : random_below(&seed, is_slow ? 30000 : 3000000));
    trial t = trial_begin(pair, &lengths, &seed);
    for (int64_t s = 0; s < lengths.m; ++s)
        for (int64_t i = lengths.offsets[s]; i < lengths.offsets[s + 1]; ++i)
            write_number(pair->type->scalar, t.before[0], i, values[s / 2 % COUNT(values)]);
    for (layout how = ids_32; how <= offsets_32; how += 2) {
        described where = describe_shape(how, &lengths, 0);
        assert_ok(trial_call(&t, how == ids_32 ? where.seg : segops_max_blocks(where.seg, 1)));
        for (int64_t s = 0; s < lengths.m; ++s)
            assert_true(read_number(pair->type->scalar, t.after[2], s) == 0);
        free_buffer(&where.index);
    }
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_wide_variance(const pair_info *pair) {
    return strcmp(pair->op, "mean_var") == 0 && pair->type->scalar_bytes > 2;
}

static void an_ill_conditioned_sum_repeats(void **state) {
    (void)state;
    const shape lengths = SHAPE(100000, 0, 100000);
    trial t = with_values("sum_f32", &lengths, NUMBERS(1e8, 1, -1e8, 1), 4);
    for (layout how = ids_32; how <= uniform; how += 2) {
        trial_check(&t, how);
        const uint64_t digest = trial_digest(&t);
        for (int run = 1; run < (at_full_size() ? 200 : 4); ++run) {
            trial_check(&t, how);
            assert_int_equal(trial_digest(&t), digest);
        }
    }
    trial_end(&t);
}

int case_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_segments),
        cmocka_unit_test(vectors),
        cmocka_unit_test(infinities_are_ordinary_values),
        cmocka_unit_test(nan_propagates),
        cmocka_unit_test(ties_go_to_the_lowest_index),
        cmocka_unit_test(weights_that_cancel_give_zero),
        cmocka_unit_test(outer_sum_is_x_times_y_transposed),
        cmocka_unit_test(half_types_round_once),
        cmocka_unit_test(integer_sums_wrap),
        cmocka_unit_test(wider_results_hold_what_the_input_cannot),
        cmocka_unit_test(padding_belongs_to_no_segment),
        cmocka_unit_test(exponentials_are_safe),
        cmocka_unit_test(running_sums_restart),
        cmocka_unit_test(variance_takes_its_correction),
        cmocka_unit_test(an_ill_conditioned_sum_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(weights_may_have_any_size, is_wide_weighted_mean) +
           RUN_FOR_PAIRS(half_ties_round_to_even, is_half_quotient_or_root) +
           RUN_FOR_PAIRS(variance_is_stable, is_wide_variance) +
           RUN_FOR_PAIRS(equal_values_have_no_variance, is_wide_variance);
}
