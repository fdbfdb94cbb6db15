/* The built-in scans against the reference, on every layout. */
#include "impl/core/routes.h"
#include "support/wide.h"

#include <math.h>

enum { tile = 4096 };

/* Both kinds of index, on a GPU so small that chunks have several tiles or so large that they have
 * one, in place or not. */
static void check_shape(const pair_info *pair, shape lengths, uint64_t *seed) {
    trial t = trial_begin(pair, &lengths, seed);
    for (layout how = ids_32; how <= offsets_32; how += 2) {
        pretend_multiprocessors((int)random_below(seed, 2));
        t.in_place = (int)random_below(seed, 2);
        trial_check_routes(&t, (layout)(how + random_below(seed, 2)));
    }
    pretend_multiprocessors(0);
    trial_end(&t);
    shape_free(&lengths);
}

static void distributions_of_lengths(void **state) {
    static const char *const names[] = {"L1",   "L3",    "L100", "L1000",  "L9000", "one",
                                        "zipf", "giant", "gaps", "sparse", "mixed", "mixed"};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int i = 0; i < COUNT(names); ++i) {
        const int64_t n = (is_slow ? INT64_C(7) : 40) * tile + random_below(&seed, tile);
        check_shape(pair, shape_named(names[i], n, &seed), &seed);
    }
}

/* Segments and padding that end at the edge of a run, a slice or a tile, or one element from it. */
static void ends_at_every_edge(void **state) {
    static const int64_t edges[] = {16, 512, tile / 2, tile, INT64_C(2) * tile};
    uint64_t seed = 1;
    for (int round = 0; round < 10; ++round) {
        const int64_t edge = edges[round % COUNT(edges)];
        shape lengths = shape_begin(round < COUNT(edges) ? 0 : 31 + random_below(&seed, 3));
        const int64_t origin = lengths.n / 32 * 32;
        for (int64_t end = origin + 32 + edge - 32 % edge; lengths.m < 6; end += edge)
            shape_append(&lengths, end + random_below(&seed, 3) - 1 - lengths.n);
        lengths.n += random_below(&seed, 2) * tile;
        check_shape(*state, lengths, &seed);
    }
}

/* So many empty segments between elements that each searches for its own offset. */
static void many_empty_segments(void **state) {
    uint64_t seed = 2;
    shape lengths = shape_begin(5);
    while (lengths.n < 1300)
        shape_append(&lengths, random_below(&seed, 60) == 0 ? 1 + random_below(&seed, 4) : 0);
    check_shape(*state, lengths, &seed);
}

static void small_calls_and_uniform_lengths(void **state) {
    static const int64_t sizes[][2] = {{0, 0},   {0, 3},    {1, 1},    {1, 33},  {31, 1},
                                       {7, 900}, {512, 17}, {4096, 2}, {4097, 3}};
    uint64_t seed = 3;
    for (int i = 0; i <= COUNT(sizes); ++i) {
        shape lengths = i < COUNT(sizes) ? shape_uniform(sizes[i][0], sizes[i][1]) : shape_begin(9);
        if (i == COUNT(sizes)) /* nothing but padding */
            shape_append(&lengths, 0);
        trial t = trial_begin(*state, &lengths, &seed);
        trial_check_layouts(&t);
        trial_end(&t);
        shape_free(&lengths);
    }
}

static bool is_floating_scan(const pair_info *pair) {
    return is_scan(pair) && !is_integer(pair->type->scalar);
}

static void nan_and_infinity_stay_in_their_segment(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 4;
    shape lengths = shape_begin(37);
    while (lengths.n < INT64_C(8) * tile)
        shape_append(&lengths, random_below(&seed, lengths.m % 20 == 9 ? 2 * tile : 9));
    lengths.n += 41;
    trial t = trial_begin(pair, &lengths, &seed);
    trial_add_specials(&t, &seed);
    trial_check_layouts(&t);
    scope masked = scope_random(by_mask, lengths.m, &seed);
    memset(masked.mask, 1, (size_t)lengths.m);
    t.within = &masked;
    trial_check(&t, offsets_32);
    scope_free(&masked);
    trial_end(&t);
    shape_free(&lengths);
}

static void same_bits_again_and_at_any_alignment(void **state) {
    uint64_t seed = 5;
    shape lengths = shape_named("giant", INT64_C(5) * tile, &seed);
    trial t = trial_begin(*state, &lengths, &seed);
    trial_check_alignments(&t, ids_32);
    trial_check_alignments(&t, offsets_32);
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_narrow_running_sum(const pair_info *pair) {
    return strncmp(pair->op, "cumsum", 6) == 0 && pair->type->scalar <= kind_f32;
}

/* A sampler searches such sums, and must never pick an entry of weight 0. */
static void running_sums_never_fall_or_move_at_a_zero(void **state) {
    const pair_info *const pair = *state;
    const scalar_kind kind = pair->type->scalar;
    const int64_t lag = strcmp(pair->op, "cumsum") != 0, few = 67;
    uint64_t seed = 6;
    shape lengths = shape_begin(0);
    shape_append(&lengths, few);
    while (lengths.n < (at_full_size() ? 10000000 : 50000))
        shape_append(&lengths, random_below(&seed, 30000));
    trial t = trial_begin(pair, &lengths, &seed);
    for (int64_t i = 0; i < lengths.n; ++i) {
        const number weight = i % 3 == 0 ? 0 : (number)next_random(&seed) * 0x1p-64L;
        write_number(kind, t.before[0], i,
                     i >= few      ? weight
                     : i == 0      ? 1
                     : i / 2 == 32 ? 7e-8L
                                   : 0);
    }
    scope masked = scope_random(by_mask, lengths.m, &seed);
    memset(masked.mask, 1, (size_t)lengths.m);
    for (int way = 0; way < 3; ++way) {
        t.within = way == 2 ? &masked : NULL;
        trial_check(&t, way == 0 ? ids_32 : offsets_32);
        for (int64_t s = 0; s < lengths.m; ++s) {
            for (int64_t i = lengths.offsets[s] + 1; i < lengths.offsets[s + 1]; ++i) {
                const number rise =
                    read_number(kind, t.after[1], i) - read_number(kind, t.after[1], i - 1);
                if (rise < 0 || (rise > 0 && read_number(kind, t.before[0], i - lag) == 0))
                    fail_msg("way %d moves by %Lg at element %lld", way, rise, (long long)i);
            }
        }
    }
    scope_free(&masked);
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_running(const pair_info *pair) { return pair->engine_kind == engine_running; }

/* Only a call with an even number of segments is not invariant, and so has a choice of routes. */
static void reversed_on_every_route(void **state) {
    static const char *const names[] = {"L3", "L1000", "one", "mixed", "sparse", "giant"};
    uint64_t seed = 7;
    unsigned taken = 0;
    for (int round = 0; round < 12; ++round) {
        const bool is_plain = round < 8;
        const wide_call call = {
            round < 9 ? 1 : 3 * round - 24, reverses | (round == 8 ? permutes : 0),
            round % 6 == 5 ? uniform : (layout)random_below(&seed, uniform),
            is_plain ? (round % 3 == 1 ? by_range | by_live : 0) : scope_kind(round)};
        const int64_t n = (is_plain ? 5 * tile : tile) + random_below(&seed, 99);
        shape lengths = call.how == uniform ? shape_uniform(96, 30)
                                            : shape_named(names[round % COUNT(names)], n, &seed);
        if (lengths.m % 2 != 0 && lengths.offsets[lengths.m] == lengths.n)
            shape_append(&lengths, 0);
        pretend_multiprocessors(round % 2);
        check_wide(*state, lengths, call, &seed);
        taken |= 1U << context.impl.route;
    }
    pretend_multiprocessors(0);
    if (target != target_cpu)
        assert_int_equal(taken, 1U << segops_impl_route_direct | 1U << segops_impl_route_tiles |
                                    1U << segops_impl_route_whole);
}

int scan_tests(void) {
    return RUN_FOR_PAIRS(distributions_of_lengths, is_scan) +
           RUN_FOR_PAIRS(ends_at_every_edge, is_scan) +
           RUN_FOR_PAIRS(reversed_on_every_route, is_running) +
           RUN_FOR_PAIRS(many_empty_segments, is_scan) +
           RUN_FOR_PAIRS(small_calls_and_uniform_lengths, is_scan) +
           RUN_FOR_PAIRS(nan_and_infinity_stay_in_their_segment, is_floating_scan) +
           RUN_FOR_PAIRS(running_sums_never_fall_or_move_at_a_zero, is_narrow_running_sum) +
           RUN_FOR_PAIRS(same_bits_again_and_at_any_alignment, is_scan);
}
