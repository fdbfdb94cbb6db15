/* Every built per-element operation against the reference, on every layout. */
#include "support/trial.h"

#include <math.h>

/* On a GPU of one multiprocessor this is enough for tiles, and on a larger one it is not. */
static int64_t tiled_size(const pair_info *pair) {
    return element_bytes(pair->type) < 12 ? 3000 : 8300;
}

static void distributions_of_lengths(void **state) {
    static const char *const names[] = {"L1",   "L3",     "L100",  "one",  "zipf",
                                        "gaps", "sparse", "mixed", "mixed"};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int i = 0; i < COUNT(names); ++i) {
        const int64_t n = (i >= 5 ? 36000 : tiled_size(pair)) + random_below(&seed, 999);
        shape lengths = shape_named(names[i], i == 6 ? n / 4 : n, &seed);
        trial t = trial_begin(pair, &lengths, &seed);
        pretend_multiprocessors(1);
        trial_check(&t, (layout)(offsets_32 + random_below(&seed, 2)));
        trial_check(&t, (layout)((i % 2 == 0 ? ids_32 : unsorted_32) + random_below(&seed, 2)));
        trial_end(&t);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

static bool is_add_f32(const pair_info *pair) { return strcmp(pair->name, "add_f32") == 0; }

/* With this many offsets a search starts from a guess: right, off at one end, or far off. */
static void many_segments(void **state) {
    static const char *const names[] = {"L1", "L2", "sparse", "giant"};
    static const int64_t sizes[] = {70000, 140000, 40000, 1400000};
    uint64_t seed = 6;
    pretend_multiprocessors(1);
    for (int i = 0; i < COUNT(names); ++i) {
        shape lengths = shape_named(names[i], sizes[i], &seed);
        lengths.n += i == 1 ? 5000 : 0;
        trial t = trial_begin(*state, &lengths, &seed);
        trial_check(&t, (layout)(offsets_32 + i % 2));
        trial_end(&t);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

static void small_calls(void **state) {
    uint64_t seed = 1;
    const shape shapes[] = {shape_uniform(0, 0), shape_uniform(0, 3), shape_uniform(3, 100),
                            shape_begin(9), shape_named("mixed", 900, &seed)};
    pretend_multiprocessors(100);
    for (int i = 0; i < COUNT(shapes); ++i) {
        shape lengths = shapes[i];
        trial t = trial_begin(*state, &lengths, &seed);
        trial_check_layouts(&t);
        trial_end(&t);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

static void uniform_lengths(void **state) {
    static const int64_t sizes[] = {1, 3, 63, 64, 255, 511, 513, 1700};
    uint64_t seed = 2;
    pretend_multiprocessors(1);
    for (int i = 0; i < COUNT(sizes); ++i) {
        shape lengths = shape_uniform(sizes[i], tiled_size(*state) / sizes[i] + 1);
        trial t = trial_begin(*state, &lengths, &seed);
        t.shifts[t.count - 1] = i;
        trial_check(&t, uniform);
        trial_end(&t);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

/* Padded at both ends, with short segments, a long one and a run of empty ones. */
static shape varied(int64_t n, uint64_t *seed) {
    shape lengths = shape_begin(45);
    while (lengths.n < n)
        shape_append(&lengths, lengths.m == 50                      ? 1100
                               : lengths.m > 90 && lengths.m < 2000 ? 0
                                                                    : random_below(seed, 9));
    lengths.n += 77;
    return lengths;
}

static void in_place_and_at_any_alignment(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 3;
    shape lengths = varied(tiled_size(pair), &seed);
    trial t = trial_begin(pair, &lengths, &seed);
    const array_info *const out = &pair->arrays[t.count - 1];
    pretend_multiprocessors(1);
    trial_check_alignments(&t, ids_32);
    trial_check_alignments(&t, offsets_64);
    for (t.in_place = 1; t.in_place < t.count; ++t.in_place) {
        const array_info *const in = &pair->arrays[t.in_place - 1];
        if (in->role == role_input && in->type == out->type && out->role == role_output) {
            trial_check(&t, unsorted_32);
            trial_check(&t, offsets_32);
        }
    }
    pretend_multiprocessors(0);
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_broadcast(const pair_info *pair) { return strcmp(pair->op, "broadcast") == 0; }

/* Signalling NaNs and subnormals too, which a conversion would change. */
static void broadcast_copies_any_bits(void **state) {
    uint64_t seed = 4;
    shape lengths = shape_uniform(1, tiled_size(*state));
    trial t = trial_begin(*state, &lengths, &seed);
    for (size_t i = 0; i < t.bytes[0]; ++i)
        ((unsigned char *)t.before[0])[i] =
            (unsigned char)(random_below(&seed, 2) != 0 ? 0xff : next_random(&seed));
    pretend_multiprocessors(1);
    assert_ok(trial_call(&t, segops_uniform(1, tiled_size(*state))));
    pretend_multiprocessors(0);
    assert_memory_equal(t.after[1], t.before[0], t.bytes[0]);
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_div(const pair_info *pair) { return pair->engine_kind == engine_elementwise; }

static void div_gives_zero_for_a_zero_denominator(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 5;
    pretend_multiprocessors(1);
    for (int64_t n = 0; n < 9000; n = 8 * n + 13) {
        shape lengths = shape_uniform(n, 1);
        trial t = trial_begin(pair, &lengths, &seed);
        for (int64_t i = 0; i < n; ++i) {
            if (i % 7 != 0)
                ((int32_t *)t.before[1])[i] %= 5;
            if (i % 11 == 0)
                write_number(pair->type->scalar, t.before[0], i, i % 2 == 0 ? INFINITY : NAN);
        }
        trial_check_alignments(&t, uniform);
        t.in_place = 1;
        trial_check(&t, uniform);
        trial_end(&t);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
    assert_status(segops_div_f64(&context, -1, NULL, NULL, NULL), SEGOPS_ERROR_SIZE);
}

int map_tests(void) {
    return RUN_FOR_PAIRS(distributions_of_lengths, is_map) + RUN_FOR_PAIRS(small_calls, is_map) +
           RUN_FOR_PAIRS(uniform_lengths, is_map) + RUN_FOR_PAIRS(many_segments, is_add_f32) +
           RUN_FOR_PAIRS(in_place_and_at_any_alignment, is_map) +
           RUN_FOR_PAIRS(broadcast_copies_any_bits, is_broadcast) +
           RUN_FOR_PAIRS(div_gives_zero_for_a_zero_denominator, is_div);
}
