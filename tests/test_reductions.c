/* Every built reduction against the reference, on every layout. */
#include "support/trial.h"

#include <math.h>

/* Enough for many tiles in a chunk, or many chunks in a segment, but few enough for the shim. */
static int64_t typical_size(const pair_info *pair) {
    return (target == target_gpu && !is_slow ? 120000 : 40000) / (pair->type->parts + 1);
}

static void check_shape(const pair_info *pair, shape lengths, uint64_t *seed) {
    trial t = trial_begin(pair, &lengths, seed);
    trial_check_layouts(&t);
    trial_end(&t);
    shape_free(&lengths);
}

static void distributions_of_lengths(void **state) {
    static const char *const names[] = {"L1",   "L3",    "L10",  "L100",   "L1000", "one",
                                        "zipf", "giant", "gaps", "sparse", "mixed", "mixed"};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int i = 0; i < COUNT(names); ++i) {
        shape lengths = shape_named(names[i], typical_size(pair) + random_below(&seed, 999), &seed);
        trial t = trial_begin(pair, &lengths, &seed);
        for (int layouts = 0; layouts < 2; ++layouts) {
            pretend_multiprocessors((int)random_below(&seed, 2));
            t.cap = (int64_t[]){0, 0, 1, 999}[random_below(&seed, 4)];
            trial_check(&t,
                        (layout)((layouts == 0 ? ids_32 : offsets_32) + random_below(&seed, 2)));
        }
        trial_end(&t);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

/* Several full tiles for each warp of one block, with more totals than a queue may hold: of single
 * elements, then with a few empty or longer segments among them, then with runs of empty ones. */
static void crowded_tiles(void **state) {
    const pair_info *const pair = *state;
    const int64_t n = 64000 / (int64_t)element_bytes(pair->type);
    uint64_t seed = 7;
    shape lengths = shape_begin(0);
    while (lengths.n < n) {
        const int64_t part = 4 * lengths.n / n, odd = part > 1 && random_below(&seed, 9) == 0;
        shape_append(&lengths, odd ? 2 * (part % 2) : 1 + (lengths.m % 4099 == 0));
        for (int64_t run = lengths.n > n - 150 ? 128 + random_below(&seed, 128) : 0; run > 0; --run)
            shape_append(&lengths, 0);
    }
    trial t = trial_begin(pair, &lengths, &seed);
    t.cap = 1;
    trial_check(&t, ids_32);
    trial_check(&t, offsets_32);
    trial_end(&t);
    shape_free(&lengths);
}

/* A block of a small call passes ever longer segments to ever larger teams, and may take several
 * long ones in turn. */
static void uneven_small_calls(void **state) {
    (void)state;
    uint64_t seed = 8;
    shape ladder = shape_begin(0);
    for (int64_t s = 0; s < 900; ++s)
        shape_append(&ladder, s < 10 || s > 33 ? 1 : s % 8 == 0 ? 600 + s : 70 + s);
    check_shape(find_pair("mean_f32"), ladder, &seed);
    shape in_turn = shape_begin(0);
    for (int64_t s = 0; s < 40; ++s)
        shape_append(&in_turn, s < 6 && s % 2 != 0 ? 2500 + s : 600);
    check_shape(find_pair("mean_f32"), in_turn, &seed);
}

static void uniform_lengths(void **state) {
    static const int64_t sizes[][2] = {{0, 0},   {0, 3},   {0, 2500}, {1, 1},
                                       {1, 33},  {31, 1},  {2, 700},  {7, 500},
                                       {32, 65}, {512, 7}, {513, 9},  {4097, 1}};
    uint64_t seed = 2;
    for (int i = 0; i < COUNT(sizes); ++i)
        check_shape(*state, shape_uniform(sizes[i][0], sizes[i][1]), &seed);
}

static void nothing_but_padding(void **state) {
    uint64_t seed = 3;
    for (int64_t front = 0; front <= 700; front += 350) {
        shape lengths = shape_begin(front);
        for (int64_t s = 0; s < front / 100 + 1; ++s)
            shape_append(&lengths, 0);
        lengths.n = 700;
        check_shape(*state, lengths, &seed);
    }
}

static void if_empty_fills_only_empty_segments(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 4;
    shape lengths = shape_named("mixed", 3000, &seed);
    for (int s = 0; s < 40 && lengths.n == lengths.offsets[lengths.m]; ++s)
        shape_append(&lengths, s % 2);
    trial t = trial_begin(pair, &lengths, &seed);
    t.has_fill = true;
    t.fill = is_integer(pair->type->scalar) ? -12 : -2.5;
    trial_check_layouts(&t);
    t.fill = is_integer(pair->type->scalar) ? INT32_MIN : NAN;
    trial_check_layouts(&t);
    trial_end(&t);
    shape_free(&lengths);
}

static void accumulate_joins_what_out_holds(void **state) {
    uint64_t seed = 7;
    shape shapes[] = {shape_named("mixed", 3000, &seed), shape_uniform(8, 90), shape_uniform(0, 3)};
    for (int i = 0; i < COUNT(shapes); ++i) {
        trial t = trial_begin(*state, &shapes[i], &seed);
        trial_accumulate(&t, &seed);
        trial_check_layouts(&t);
        trial_end(&t);
        shape_free(&shapes[i]);
    }
}

static bool is_floating(const pair_info *pair) {
    return is_reduction(pair) && !is_integer(pair->type->scalar);
}

/* A NaN or an infinity must reach its own segment's result and no other, even from padding. */
static void nan_and_infinity_stay_in_their_segment(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 5;
    shape lengths = shape_begin(37);
    while (lengths.n < 9000)
        shape_append(&lengths, random_below(&seed, lengths.m % 40 == 9 ? 2500 : 9));
    lengths.n += 41;
    trial t = trial_begin(pair, &lengths, &seed);
    trial_add_specials(&t, &seed);
    trial_check_layouts(&t);
    trial_end(&t);
    shape_free(&lengths);
}

static void same_bits_again_and_at_any_alignment(void **state) {
    uint64_t seed = 6;
    shape lengths = shape_named("mixed", typical_size(*state) / 2, &seed);
    trial t = trial_begin(*state, &lengths, &seed);
    t.cap = 1; /* only full tiles depend on alignment */
    trial_check_alignments(&t, ids_32);
    trial_check_alignments(&t, offsets_32);
    trial_end(&t);
    shape_free(&lengths);
}

/* Ids that are a power of two apart, and common ones that come after every slot of a cache is
 * taken. */
static void common_unsorted_ids_are_counted(void **state) {
    (void)state;
    enum { m = 20000, n = 3 * m };
    static int32_t ids[n], want[m], got[m];
    for (int i = 0; i < n; ++i)
        ++want[ids[i] = i < m ? i : i % 5 * 4096 + i / (2 * m)];
    buffer in = input_buffer(ids, sizeof ids, 0), out = output_buffer(NULL, sizeof got, 0);
    assert_ok(segops_count_i32(
        &context, segops_max_blocks(segops_unsorted_ids_i32(in.data, n, m), 2), out.data));
    read_buffer(&out, got);
    assert_memory_equal(got, want, sizeof want);
    free_buffer(&in);
    free_buffer(&out);
}

int reduction_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(uneven_small_calls),
                                       cmocka_unit_test(common_unsorted_ids_are_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(distributions_of_lengths, is_reduction) +
           RUN_FOR_PAIRS(crowded_tiles, is_reduction) +
           RUN_FOR_PAIRS(uniform_lengths, is_reduction) +
           RUN_FOR_PAIRS(nothing_but_padding, is_reduction) +
           RUN_FOR_PAIRS(if_empty_fills_only_empty_segments, is_reduction) +
           RUN_FOR_PAIRS(accumulate_joins_what_out_holds, can_accumulate) +
           RUN_FOR_PAIRS(nan_and_infinity_stay_in_their_segment, is_floating) +
           RUN_FOR_PAIRS(same_bits_again_and_at_any_alignment, is_reduction);
}
