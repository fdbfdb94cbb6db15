/* element_dot against a plain loop, with every layout, scope and modifier. */
#include "support/trial.h"

#include <math.h>
#include <stdlib.h>

typedef struct dot_call {
    int64_t columns, heads; /* the first of each head */
    layout how;
    unsigned kind; /* of its scope */
    bool gathers, permutes;
} dot_call;

static void compare(const trial *t, const shape *lengths, dot_call call, const int64_t *reversed) {
    const scalar_kind kind = t->pair->type->scalar;
    const int64_t scalars = call.columns * t->pair->type->parts;
    int64_t *const ids = ids_of_shape(call.how, lengths);
    int64_t *const places = scope_places(t->within, lengths->m);
    for (int64_t cell = 0; cell < lengths->n * call.heads; ++cell) {
        const int64_t i = cell / call.heads, head = cell % call.heads;
        const int64_t s = ids[call.permutes ? reversed[i] : i], row = call.gathers ? i / 2 : i;
        if (s < 0 || s >= lengths->m || places[s] < 0) {
            assert_true(read_number(kind, t->after[2], cell) ==
                        read_number(kind, t->before[2], cell));
            continue;
        }
        number want = 0, scale = 0;
        for (int64_t k = 0; k < scalars; ++k) {
            const number term =
                read_number(kind, t->before[0], (row * call.heads + head) * scalars + k) *
                read_number(kind, t->before[1], (s * call.heads + head) * scalars + k);
            want += term;
            scale += fabsl(term);
        }
        assert_true(is_close(kind, read_number(kind, t->after[2], cell), want, scale));
    }
    free(ids);
    free(places);
}

static void check(const pair_info *pair, shape lengths, dot_call call, uint64_t *seed) {
    const int64_t n = lengths.n, room = (call.columns + 1) * call.heads;
    const shape flat = {n * room, lengths.m * room, NULL, 0};
    int64_t *const reversed = allocate((size_t)n * sizeof *reversed);
    int64_t *const halved = allocate((size_t)n * sizeof *halved);
    for (int64_t i = 0; i < n; ++i)
        reversed[i] = n - 1 - i, halved[i] = i / 2;
    buffer order = index_buffer(reversed, (size_t)n, false, 0);
    buffer rows = index_buffer(halved, (size_t)n, true, 0);
    scope within = scope_random(call.kind, lengths.m, seed);
    described where = describe_shape(call.how, &lengths, 0);
    trial t = trial_begin(pair, &flat, seed);
    t.within = &within;
    segops_segments seg = where.seg;
    seg = pair->type->parts == 1 ? segops_rows(seg, call.columns * call.heads) : seg;
    seg = call.heads > 1 ? segops_heads(seg, call.heads) : seg;
    seg = call.gathers ? segops_gather_i64(seg, rows.data) : seg;
    seg = call.permutes ? segops_permute_i32(seg, order.data) : seg;
    assert_ok(trial_call(&t, seg));
    assert_ok(segops_sync(&context));
    compare(&t, &lengths, call, reversed);

    trial_end(&t);
    free_buffer(&where.index);
    free_buffer(&order);
    free_buffer(&rows);
    scope_free(&within);
    shape_free(&lengths);
    free(reversed);
    free(halved);
}

static void any_columns_and_heads(void **state) {
    static const int64_t sizes[][2] = {{1, 1}, {0, 2},   {3, 1}, {16, 8}, {5, 3},
                                       {1, 4}, {200, 1}, {7, 5}, {16, 1}};
    const pair_info *const pair = *state;
    uint64_t seed = (uint64_t)(pair - pairs);
    for (int round = 0; round < 3 * COUNT(sizes); ++round) {
        const int64_t *const size = sizes[pair->type->parts == 1 ? round % COUNT(sizes) : 0];
        dot_call call = {size[0],
                         size[1],
                         (layout)random_below(&seed, unsorted_64 + 1),
                         scope_kind(random_below(&seed, scope_kinds)),
                         round % 2 != 0,
                         round % 3 == 0};
        if (call.how >= unsorted_32)
            call.kind &= ~(unsigned)by_list, call.permutes = false;
        const int64_t n = 20000 / (size[0] * size[1] + 4);
        pretend_multiprocessors(round % 2);
        check(pair, call.how == uniform ? shape_uniform(7, n / 7) : shape_named("mixed", n, &seed),
              call, &seed);
    }
    pretend_multiprocessors(0);
}

static void padded_lengths(void **state) {
    (void)state;
    const int32_t told[] = {2, 0, 3};
    buffer lengths = input_buffer(told, sizeof told, 0);
    uint64_t seed = 1;
    for (int64_t width = 2; width <= 32; width *= 16) {
        const shape flat = {9 * width, 3 * width, NULL, 0};
        trial t = trial_begin(find_pair("element_dot_f32"), &flat, &seed);
        assert_ok(trial_call(&t, segops_rows(segops_padded_i32(lengths.data, 3, 3), width)));
        for (int64_t i = 0; i < 9; ++i) {
            number want = i % 3 < told[i / 3] ? 0 : ((float *)t.before[2])[i];
            for (int64_t k = 0; k < width && i % 3 < told[i / 3]; ++k)
                want += ((float *)t.before[0])[i * width + k] *
                        ((float *)t.before[1])[i / 3 * width + k];
            assert_true(is_close(kind_f32, ((float *)t.after[2])[i], want, (number)width));
        }
        trial_end(&t);
    }
    free_buffer(&lengths);
}

/* Equal terms round the same way again and again, so a long serial chain would show. */
static void very_wide_rows_stay_accurate(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int64_t width = 4096; width <= 1 << 20; width *= 256) {
        const shape flat = {width, width, NULL, 0};
        trial t = trial_begin(find_pair("element_dot_f32"), &flat, &seed);
        for (int64_t k = 0; k < width; ++k)
            ((float *)t.before[0])[k] = 0.1F, ((float *)t.before[1])[k] = 1;
        assert_ok(trial_call(&t, segops_rows(segops_uniform(1, 1), width)));
        const number want = (number)0.1F * (number)width;
        assert_true(fabsl(*(float *)t.after[2] - want) <= 1e-5L * want);
        trial_end(&t);
    }
}

static void refusals(void **state) {
    uint64_t seed = 1;
    shape lengths = shape_uniform(4, 4);
    trial t = trial_begin(*state, &lengths, &seed);
    const segops_segments good = segops_uniform(2, 2);
    const segops_segments bad[] = {segops_axis(2, 2, 1, 1), segops_if_empty(good, 0),
                                   segops_accumulate(good)};
    for (int i = 0; i < COUNT(bad); ++i) {
        assert_status(trial_call(&t, bad[i]), SEGOPS_ERROR_UNSUPPORTED);
        assert_true(trial_wrote_nothing(&t));
    }
    void *const arrays[] = {NULL, NULL, NULL};
    if (t.pair->type->parts == 1)
        assert_status(t.pair->call(&context, segops_rows(good, 0), arrays),
                      SEGOPS_ERROR_NULL_POINTER);
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_contraction(const pair_info *pair) {
    return pair->engine_kind == engine_contraction;
}

int element_dot_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(very_wide_rows_stay_accurate),
                                       cmocka_unit_test(padded_lengths)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(any_columns_and_heads, is_contraction) +
           RUN_FOR_PAIRS(refusals, is_contraction);
}
