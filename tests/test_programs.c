/* Programs: which teams run, what they are told, and what their collectives give.
 * test_programs_gpu.cu has what needs streams and graphs. */
#include "support/damage.h"
#include "support/stirring.h"

#include <math.h>
#include <stdlib.h>

/* Both sides of every size of team, whatever the tuning, up to a few blocks. */
static shape every_length(void) {
    shape lengths = shape_begin(2);
    for (int64_t length = 0; length < (at_full_size() ? 4200 : 2310); ++length)
        if (at_full_size() || length < 35 || length % (length < 400 ? 32 : 256) < 2)
            shape_append(&lengths, length);
    return lengths;
}

/* ---- Who runs ------------------------------------------------------------------------------ */

typedef struct census_result {
    team_log *teams;
    int32_t *runs, *visits;
    segops_status report; /* from segops_sync */
} census_result;

static census_result run_census(segops_segments seg, int64_t n, int64_t m, uint8_t *mask,
                                uint8_t *allowed) {
    buffer teams = zeroed_buffer((size_t)m * sizeof(team_log));
    buffer runs = zeroed_buffer((size_t)m * sizeof(int32_t));
    buffer visits = zeroed_buffer((size_t)n * sizeof(int32_t));
    assert_ok(take_census(&context, seg,
                          (census_arrays){teams.data, runs.data, visits.data, mask, allowed}));
    const segops_status report = segops_sync(&context);
    return (census_result){read_and_free(&teams), read_and_free(&runs), read_and_free(&visits),
                           report};
}

static void expect_team(const team_log *log, int64_t place, int64_t begin, int64_t length) {
    assert_int_equal(log->place, place);
    assert_int_equal(log->begin, begin);
    assert_int_equal(log->length, length);
    assert_int_equal(log->elements, length);
    assert_int_equal(log->members, log->size);
    assert_int_equal(log->ranks, log->size * (log->size - 1) / 2);
    assert_int_equal(log->disagreements, 0);
    assert_true(target != target_cpu || log->size == 1);
}

/* With a random condition unless the scope is null. Returns the size of the largest team. */
static int64_t check_census(const shape *lengths, layout how, const scope *within, bool permutes,
                            uint64_t *seed) {
    const int64_t n = lengths->n, m = lengths->m;
    int64_t *const order = allocate((size_t)n * sizeof *order), *const places =
                                                                    scope_places(within, m);
    for (int64_t i = 0; i < n; ++i)
        order[i] = permutes ? (2 * n - 1 - i - n / 3) % n : i;
    const bool wide = random_below(seed, 2) != 0;
    buffer stored = index_buffer(order, (size_t)n, wide, 0);
    scope condition = scope_random(by_mask, m, seed);
    buffer allowed = input_buffer(condition.mask, within != NULL ? (size_t)m : 0, 0);
    described where = describe_shape(how, lengths, 0);
    scoped narrowed = scope_apply(within, !permutes ? where.seg
                                          : wide    ? segops_permute_i64(where.seg, stored.data)
                                                    : segops_permute_i32(where.seg, stored.data));
    const census_result seen = run_census(narrowed.seg, n, m, narrowed.mask.data, allowed.data);
    assert_ok(seen.report);

    int64_t largest = 0;
    for (int64_t s = 0; s < m; ++s) {
        const int64_t begin = lengths->offsets[s], end = lengths->offsets[s + 1];
        const bool in_scope = places[s] >= 0 && (within == NULL || condition.mask[s] != 0);
        assert_int_equal(seen.runs[s], in_scope);
        if (!in_scope)
            continue;
        expect_team(&seen.teams[s], places[s], begin, end - begin);
        largest = seen.teams[s].size > largest ? seen.teams[s].size : largest;
        for (int64_t i = begin; i < end; ++i) {
            seen.teams[s].indices -= (uint64_t)order[i];
            --seen.visits[order[i]];
        }
        assert_int_equal(seen.teams[s].indices, 0);
    }
    for (int64_t i = 0; i < n; ++i)
        assert_int_equal(seen.visits[i], 0);
    free(seen.teams), free(seen.runs), free(seen.visits), free(order), free(places);
    free_buffer(&stored), free_buffer(&allowed), free_buffer(&where.index);
    scope_free(&condition), scoped_free(&narrowed);
    return largest;
}

static void every_length_gets_one_team(void **state) {
    (void)state;
    uint64_t seed = 1;
    shape lengths = every_length();
    for (layout how = ids_32; how <= offsets_64; ++how)
        assert_int_equal(check_census(&lengths, how, NULL, how % 2 != 0, &seed) > 256,
                         target != target_cpu);
    shape_free(&lengths);
    static const int64_t sizes[][2] = {{0, 0}, {0, 70}, {1, 1}, {7, 300}, {100, 9}, {5000, 3}};
    for (int i = 0; i < COUNT(sizes); ++i) {
        lengths = shape_uniform(sizes[i][0], sizes[i][1]);
        check_census(&lengths, uniform, NULL, false, &seed);
        check_census(&lengths, ids_32, NULL, true, &seed);
        shape_free(&lengths);
    }
}

/* The routines clear their own entries as they start. On a small GPU the places take many rounds.
 */
static void each_segment_in_scope_runs_once(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < (is_slow ? 1 : 4) * scope_kinds; ++round) {
        const int64_t m = at_full_size() && round % 5 == 0 ? 300000 : 1000;
        shape lengths =
            shape_with_giants(m, at_full_size() ? 40 : 4, at_full_size() ? 60000 : 4400, &seed);
        scope within = scope_random(scope_kind(round) | (round % 7 == 3 ? by_cap : 0), m, &seed);
        pretend_multiprocessors(round % 2);
        check_census(&lengths, (layout)random_below(&seed, 4), &within, round % 3 == 0, &seed);
        pretend_multiprocessors(0);
        scope_free(&within);
        shape_free(&lengths);
    }
}

/* Blocks with no seat book the next round's giants while others are still at this one's. */
static void rounds_overlap(void **state) {
    (void)state;
    uint64_t seed = 8;
    shape lengths = shape_begin(0);
    while (lengths.m < (at_full_size() ? 40000 : 5000))
        shape_append(&lengths, lengths.m % 700 == 5 ? 1800 + random_below(&seed, 500)
                               : lengths.m % 9 == 0 ? 100
                                                    : lengths.m % 2);
    pretend_multiprocessors(2);
    check_census(&lengths, offsets_32, NULL, false, &seed);
    pretend_multiprocessors(0);
    shape_free(&lengths);
}

/* No element is stored, so n costs nothing. */
static void positions_pass_32_bits(void **state) {
    (void)state;
    const int64_t first = (INT64_C(1) << 33) - 20, giant = at_full_size() ? INT64_C(5) << 30 : 3000;
    const int64_t offsets[] = {first, first + 9, first + 300, first + 300 + giant};
    buffer stored = input_buffer(offsets, sizeof offsets, 0);
    const census_result seen =
        run_census(segops_offsets_i64(stored.data, offsets[3], 3), 0, 3, NULL, NULL);
    for (int s = 0; s < 3; ++s) {
        const uint64_t begin = (uint64_t)offsets[s], length = (uint64_t)offsets[s + 1] - begin;
        expect_team(&seen.teams[s], s, offsets[s], (int64_t)length);
        assert_int_equal(seen.teams[s].indices,
                         begin * length +
                             (length % 2 != 0 ? length / 2 * length : length / 2 * (length - 1)));
    }
    free(seen.teams), free(seen.runs), free(seen.visits), free_buffer(&stored);
}

/* Teams may overlap, so they only log their bounds. */
static void broken_segments_are_contained(void **state) {
    (void)state;
    enum { n = 9000, m = 40 };
    uint64_t seed = 3;
    int reports = 0;
    for (int round = 0; round < (is_slow ? 16 : 400); ++round) {
        const layout how = (layout)(round % 4);
        int64_t *const index = damaged_index(how, n, m, round % 3 == 0, &seed), list[m];
        for (int64_t s = 0; s < m; ++s)
            list[s] = s != round % m ? s : round % 2 != 0 ? m : INT64_MIN;
        described where = describe_index(how, index, n, m, 0);
        buffer listed = input_buffer(list, sizeof list, 0);
        const census_result seen =
            run_census(round % 5 == 0 ? segops_subset_i64(where.seg, listed.data, m) : where.seg, 0,
                       m, NULL, NULL);
        assert_true(seen.report == SEGOPS_ERROR_BROKEN_SEGMENTS ||
                    (seen.report == SEGOPS_OK && round % 5 != 0));
        reports += seen.report != SEGOPS_OK && round % 5 != 0;
        for (const team_log *log = seen.teams; log < seen.teams + m; ++log) {
            assert_in_range(log->begin, 0, n);
            assert_in_range(log->length, 0, n - log->begin);
            assert_int_equal(log->disagreements, 0);
        }
        free(seen.teams), free(seen.runs), free(seen.visits), free(index);
        free_buffer(&where.index), free_buffer(&listed);
    }
    assert_true(reports > 0);
    shape sound = shape_with_giants(100, 2, 5000, &seed);
    check_census(&sound, offsets_32, NULL, false, &seed);
    shape_free(&sound);
}

/* ---- Loops and barriers -------------------------------------------------------------------- */

/* With more teams of several blocks than fit at once, and with teams capped by a small GPU, by
 * segops_max_blocks, and by a segops_longest that is wrong. */
static void members_see_each_others_writes(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int way = 0; way < 7; ++way) {
        shape lengths = way == 0 ? every_length()
                        : at_full_size()
                            ? shape_with_giants(way == 1 ? 200000 : 2000, 60, 100000, &seed)
                            : shape_with_giants(way == 2 ? 900 : 60, way == 1 ? 2 : 5,
                                                way == 1 ? 60000 : 6000, &seed);
        stirred_values x = stir_by_loops(&lengths, 1, &seed);
        buffer y = output_buffer(NULL, x.before.bytes, 0);
        described where = describe_shape((layout)(way % 4), &lengths, 0);
        const segops_segments seg = way == 3 || way == 4 ? segops_max_blocks(where.seg, way - 2)
                                    : way > 4 ? segops_longest(where.seg, way == 5 ? 0 : 2500)
                                              : where.seg;
        pretend_multiprocessors(way == 2 ? 1 : way == 1 && target == target_shim ? 14 : 0);
        assert_ok(stir(&context, seg, (stirring){x.before.data, y.data}));
        pretend_multiprocessors(0);
        assert_ok(segops_sync(&context));
        void *const got = read_and_free(&x.before), *const want = read_and_free(&x.after);
        assert_true(memcmp(got, want, (size_t)lengths.n * sizeof(uint64_t)) == 0);
        free(got), free(want), free(read_and_free(&y));
        free_buffer(&where.index);
        shape_free(&lengths);
    }
}

/* ---- Collectives --------------------------------------------------------------------------- */

static totals *run_totals(segops_segments seg, int64_t m, const float *x, int count) {
    buffer out = zeroed_buffer((size_t)m * sizeof(totals));
    assert_ok(find_totals(&context, seg, (totals_arrays){x, out.data, count}));
    assert_ok(segops_sync(&context));
    return read_and_free(&out);
}

static void expect_close(double got, number want, number size, double tolerance) {
    if (isnan(want) ? !isnan(got) : got != want && !(fabsl(got - want) <= tolerance * size))
        fail_msg("%.17g is not %.17Lg", got, want);
}

static void expect_totals(const totals *got, const float *x, int64_t length, int count) {
    number sum = 0, size = 0;
    float greatest = -INFINITY, least = INFINITY;
    for (int64_t i = 0; i < length; ++i) {
        sum += x[i], size += fabsf(x[i]);
        greatest = x[i] > greatest || isnan(x[i]) ? x[i] : greatest;
        least = x[i] < least || isnan(x[i]) ? x[i] : least;
    }
    assert_int_equal(got->disagreements, 0);
    const segops_vec3f ones = got->narrow_vector;
    assert_true(ones.x == (float)got->size && ones.y == 2 * ones.x && ones.z == 1);
    assert_int_equal(got->half_sum.bits, segops_f32_to_f16(ceilf(ones.x / 4)).bits);
    assert_memory_equal(got->marks.at, ((uint8_t[]){1, 1, (uint8_t)(got->size - 1)}), 3);
    assert_true(got->joined.count == (double)length);
    for (int k = 0; k < most_sums; ++k) {
        const number times = k + 1, want = k < count ? times * sum : 0;
        expect_close(got->sums[k], want, times * size, 1e-5);
        expect_close(got->wide_sums[k], want, times * size, 1e-13);
        if (k < state_sums)
            expect_close(got->joined.means[k] * (double)length, times * sum, times * size, 1e-12);
    }
    expect_close(got->sum, sum, size, 1e-5);
    expect_close(got->vector.x - got->vector.y + 2 * got->vector.z, 5 * sum, size, 1e-12);
    const float half = segops_bf16_to_f32(got->half_greatest);
    if (isnan(sum))
        assert_true(isnan(got->greatest) && isnan(got->least) && isnan(half));
    else
        assert_true(got->greatest == greatest && got->least == least &&
                    half == segops_bf16_to_f32(segops_f32_to_bf16(greatest)));
}

static shape a_few_of_each_size(void) {
    static const int64_t sizes[] = {0, 1, 13, 30, 5, 90, 150, 2500, 300, 1500, 11, 27};
    shape lengths = shape_begin(1);
    for (int i = 0; i < COUNT(sizes); ++i)
        shape_append(&lengths, sizes[i]);
    shape_append(&lengths, at_full_size() ? 700000 : 4000);
    return lengths;
}

static void collectives_give_every_member_the_total(void **state) {
    (void)state;
    static const int counts[] = {0, 1, 17, 33, most_sums};
    uint64_t seed = 5;
    shape lengths = a_few_of_each_size();
    float *const x = allocate((size_t)lengths.n * sizeof *x);
    described where = describe_shape(offsets_32, &lengths, 0);
    for (int round = 0; round < COUNT(counts); ++round) {
        fill_random(kind_f32, x, lengths.n, &seed);
        for (int64_t s = 1; s < lengths.m && round == 1; ++s)
            x[lengths.offsets[s] +
              random_below(&seed, lengths.offsets[s + 1] - lengths.offsets[s])] = NAN;
        buffer stored = input_buffer(x, (size_t)lengths.n * sizeof *x, 0);
        totals *const got = run_totals(where.seg, lengths.m, stored.data, counts[round]);
        for (int64_t s = 0; s < lengths.m; ++s)
            expect_totals(&got[s], x + lengths.offsets[s],
                          lengths.offsets[s + 1] - lengths.offsets[s], counts[round]);
        free(got), free_buffer(&stored);
    }
    free(x), free_buffer(&where.index);
    shape_free(&lengths);
}

static void bits_do_not_depend_on_the_batch(void **state) {
    (void)state;
    enum { count = 3 };
    uint64_t seed = 6;
    shape lengths = a_few_of_each_size();
    const int64_t own = lengths.m;
    while (lengths.m < (at_full_size() ? 150000 : 60))
        shape_append(&lengths, random_below(&seed, lengths.m % 1000 == 20 ? 6000 : 12));
    float *const x = allocate((size_t)lengths.n * sizeof *x);
    fill_random(kind_f32, x, lengths.n, &seed);
    buffer stored = input_buffer(x, (size_t)lengths.n * sizeof *x, 0);
    described ids = describe_shape(ids_64, &lengths, 0),
              offsets = describe_shape(offsets_32, &lengths, 0);
    totals *const want = run_totals(offsets.seg, lengths.m, stored.data, count);
    totals *got = run_totals(ids.seg, lengths.m, stored.data, count);
    assert_memory_equal(got, want, (size_t)lengths.m * sizeof *got);
    for (int64_t s = 0; s < own; ++s) {
        const int64_t length = lengths.offsets[s + 1] - lengths.offsets[s];
        free(got);
        got = run_totals(segops_uniform(length, 1), 1, (float *)stored.data + lengths.offsets[s],
                         count);
        assert_memory_equal(got, want + s, sizeof *got);
        free(got);
        got = run_totals(segops_longest(segops_range(offsets.seg, s, s + 1), length), own,
                         stored.data, count);
        assert_memory_equal(got + s, want + s, sizeof *got);
    }
    for (int kind = 2; kind < scope_kinds; kind += 3) {
        scope within = scope_random(scope_kind(kind), lengths.m, &seed);
        scoped narrowed = scope_apply(&within, kind % 2 == 0 ? ids.seg : offsets.seg);
        int64_t *const places = scope_places(&within, lengths.m);
        free(got);
        got = run_totals(narrowed.seg, lengths.m, stored.data, count);
        for (int64_t s = 0; s < lengths.m; ++s)
            if (places[s] >= 0)
                assert_memory_equal(got + s, want + s, sizeof *got);
        free(places), scope_free(&within), scoped_free(&narrowed);
    }
    free(got), free(want), free(x);
    free_buffer(&stored), free_buffer(&ids.index), free_buffer(&offsets.index);
    shape_free(&lengths);
}

static void refusals_name_the_modifier(void **state) {
    (void)state;
    const int32_t index[4] = {0};
    const segops_segments good = segops_uniform(2, 2);
    const struct {
        segops_segments seg;
        segops_status status;
        const char *words;
    } cases[] = {
        {segops_rows(good, 1), SEGOPS_ERROR_UNSUPPORTED, "does not take segops_rows"},
        {segops_gather(good, index), SEGOPS_ERROR_UNSUPPORTED, "does not take segops_gather"},
        {segops_if_empty(good, 0), SEGOPS_ERROR_UNSUPPORTED, "does not take segops_if_empty"},
        {segops_invariant(good), SEGOPS_ERROR_UNSUPPORTED, "does not take segops_invariant"},
        {segops_axis(1, 2, 2, 2), SEGOPS_ERROR_UNSUPPORTED, "does not take segops_axis"},
        {segops_unsorted_ids(index, 4, 2), SEGOPS_ERROR_UNSORTED, "does not take unsorted ids"},
        {segops_longest(good, -1), SEGOPS_ERROR_MODIFIER, "segops_longest needs a length"},
        {segops_longest(segops_longest(good, 2), 2), SEGOPS_ERROR_MODIFIER,
         "segops_longest is repeated"},
    };
    for (int i = 0; i < COUNT(cases); ++i) {
        assert_status(stir(&context, cases[i].seg, (stirring){NULL, NULL}), cases[i].status);
        assert_memory_equal(segops_last_error(&context), "stir_program: ", 14);
        assert_non_null(strstr(segops_last_error(&context), cases[i].words));
    }
}

static void built_ins_take_a_longest_length_even_if_it_is_wrong(void **state) {
    uint64_t seed = 7;
    shape lengths = shape_uniform(40, 3);
    trial t = trial_begin(*state, &lengths, &seed);
    const layout how = t.pair->engine_kind == engine_ids ? offsets_32 : ids_32;
    described where = describe_shape(how, &lengths, 0);
    assert_ok(trial_call(&t, where.seg));
    const uint64_t want = trial_digest(&t);
    assert_ok(trial_call(&t, segops_longest(where.seg, 5)));
    assert_int_equal(trial_digest(&t), want);
    free_buffer(&where.index);
    trial_end(&t);
    shape_free(&lengths);
}

int program_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_length_gets_one_team),
        cmocka_unit_test(each_segment_in_scope_runs_once),
        cmocka_unit_test(rounds_overlap),
        cmocka_unit_test(positions_pass_32_bits),
        cmocka_unit_test(broken_segments_are_contained),
        cmocka_unit_test(members_see_each_others_writes),
        cmocka_unit_test(collectives_give_every_member_the_total),
        cmocka_unit_test(bits_do_not_depend_on_the_batch),
        cmocka_unit_test(refusals_name_the_modifier),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL) +
                 RUN_FOR_PAIRS(built_ins_take_a_longest_length_even_if_it_is_wrong, takes_segments);
#ifdef TARGET_GPU
    failed += gpu_program_tests();
#endif
    return failed;
}
