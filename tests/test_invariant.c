/* segops_invariant: the same segments give the same bits wherever they stand, however they are
 * described, and whoever takes them. */
#include "custom/operations.h"
#include "support/trial.h"

#include <stdlib.h>

/* On both sides of every size of team, and then for one block and for several. */
static const int64_t probes[] = {0,  1,  4,   5,   8,   9,   16,   17,   24,   25,    32,    33,
                                 48, 65, 129, 256, 257, 513, 2048, 2049, 9000, 40001, 900001};

enum { masked = 1, listed = 2, gathered = 4, permuted = 8, misinformed = 16, in_place = 32 };

typedef struct setting {
    layout how;
    unsigned with;
    int multiprocessors; /* or 0 for the true number */
    int64_t max_blocks;  /* or 0 for no cap */
} setting;

/* The probes among other segments. Probe p is segment at[p], or absent if that is negative. */
typedef struct batch {
    shape lengths, flat; /* the second counts cells */
    int64_t width, at[COUNT(probes)];
    trial t;
} batch;

static void begin_batch(batch *b, const pair_info *pair, int64_t width, uint64_t *seed) {
    b->width = width;
    b->flat = (shape){b->lengths.n * width, b->lengths.m * width, NULL, 0};
    b->t = trial_begin(pair, &b->flat, seed);
}

static void end_batch(batch *old) {
    trial_end(&old->t);
    shape_free(&old->lengths);
}

/* A gather or an order turns the rows that it applies to back to front. */
static char *row_of(const batch *b, int array, void *const *arrays, unsigned with, int p,
                    int64_t local, size_t *bytes) {
    const array_info *const info = &b->t.pair->arrays[array];
    const bool turned = (with & permuted) != 0 || ((with & gathered) && info->role == role_source);
    int64_t row = is_per_element(info) ? b->lengths.offsets[b->at[p]] + local : b->at[p];
    row = turned && is_per_element(info) ? b->lengths.n - 1 - row : row;
    *bytes = element_bytes(info->type) * (size_t)(info->role == role_weight ? 1 : b->width);
    return (char *)arrays[array] + (size_t)row * *bytes;
}

/* Copies the probes' inputs to `other`, or else counts the rows of their outputs that differ. */
static int64_t match_probes(const batch *first, const batch *other, unsigned with, bool outputs) {
    int64_t differences = 0;
    for (int a = 0; a < first->t.count; ++a) {
        const array_info *const info = &first->t.pair->arrays[a];
        if (is_written(info) != outputs || strcmp(info->name, "position") == 0)
            continue;
        for (int p = 0; p < COUNT(probes); ++p) {
            const int64_t rows = other->at[p] < 0 ? 0 : is_per_element(info) ? probes[p] : 1;
            for (int64_t k = 0; k < rows; ++k) {
                size_t bytes = 0;
                const char *const from =
                    row_of(first, a, outputs ? first->t.after : first->t.before, 0, p, k, &bytes);
                char *const to = row_of(other, a, outputs ? other->t.after : other->t.before, with,
                                        p, k, &bytes);
                if (outputs)
                    differences += memcmp(to, from, bytes) != 0;
                else
                    memcpy(to, from, bytes);
            }
        }
    }
    return differences;
}

static void run_batch(batch *b, setting set, bool invariant) {
    const int64_t n = b->lengths.n, m = b->lengths.m;
    int64_t *const backwards = allocate((size_t)n * sizeof *backwards);
    uint8_t *const mask = allocate((size_t)m);
    int64_t list[COUNT(probes)], count = 0;
    for (int64_t i = 0; i < n; ++i)
        backwards[i] = n - 1 - i;
    for (int64_t s = 0; s < m; ++s)
        mask[s] = s % 3 == 0;
    for (int p = 0; p < COUNT(probes); ++p)
        if (b->at[p] >= 0)
            mask[list[count++] = b->at[p]] = 1;
    buffer buffers[] = {index_buffer(backwards, (size_t)n, false, 0),
                        input_buffer(mask, (size_t)m, 0),
                        index_buffer(list, (size_t)count, true, 0)};
    described where = describe_shape(set.how, &b->lengths, 0);
    segops_segments seg = b->width > 1 ? segops_rows(where.seg, b->width) : where.seg;
    seg = set.with & gathered ? segops_gather_i32(seg, buffers[0].data) : seg;
    seg = set.with & permuted ? segops_permute_i32(seg, buffers[0].data) : seg;
    seg = set.with & masked ? segops_where(seg, buffers[1].data) : seg;
    seg = set.with & listed ? segops_subset_i64(seg, buffers[2].data, count) : seg;
    seg = set.with & misinformed ? segops_longest(seg, 3) : seg;
    seg = set.max_blocks > 0 ? segops_max_blocks(seg, set.max_blocks) : seg;
    b->t.in_place = (set.with & in_place) != 0 && is_scan(b->t.pair);

    pretend_multiprocessors(set.multiprocessors);
    assert_ok(trial_call(&b->t, invariant ? segops_invariant(seg) : seg));
    assert_ok(segops_sync(&context));
    pretend_multiprocessors(0);
    for (int k = 0; k < COUNT(buffers); ++k)
        free_buffer(&buffers[k]);
    free_buffer(&where.index);
    free(mask);
    free(backwards);
}

/* How many rows of results change when the probes up to `longest` move to other batches. */
static int64_t count_changes(const pair_info *pair, int64_t width, int64_t longest,
                             bool invariant) {
    static const setting settings[] = {
        {ids_32, 0, 0, 0},
        {offsets_64, masked | in_place, 1, 0},
        {ids_64, listed | gathered, 0, 3},
        {offsets_32, permuted, 0, 1},
        {offsets_32, misinformed | in_place, 0, 0},
    };
    uint64_t seed = (uint64_t)width;
    batch first = {.lengths = shape_begin(0)};
    for (int p = 0; p < COUNT(probes); ++p) {
        first.at[p] = probes[p] <= longest ? p : -1;
        if (first.at[p] >= 0)
            shape_append(&first.lengths, probes[p]);
    }
    begin_batch(&first, pair, width, &seed);
    run_batch(&first, (setting){offsets_32, 0, 0, 0}, invariant);
    first.t.lengths = &first.lengths;
    if (width == 1)
        trial_compare(&first.t, offsets_32);

    int64_t changes = 0;
    for (int k = 0; k < COUNT(settings) + first.lengths.m; ++k) {
        /* After the settings, each probe in turn is the second of a uniform pair. */
        const int alone = k - COUNT(settings);
        setting set = alone < 0 ? settings[k] : (setting){uniform, 0, 0, 0};
        set.with &= is_scan(pair) ? ~(unsigned)gathered : ~0U;
        batch other = {.lengths = alone < 0 ? shape_begin(k) : shape_uniform(probes[alone], 2)};
        for (int p = COUNT(probes) - 1; p >= 0; --p) {
            other.at[p] = p == alone ? 1 : -1;
            if (alone >= 0 || first.at[p] < 0)
                continue;
            for (int64_t more = random_below(&seed, 4); more > 0; --more)
                shape_append(&other.lengths, random_below(&seed, 1 + 60 * (k % 2)));
            other.at[p] = other.lengths.m;
            shape_append(&other.lengths, probes[p]);
        }
        begin_batch(&other, pair, width, &seed);
        match_probes(&first, &other, set.with, false);
        run_batch(&other, set, invariant);
        changes += match_probes(&first, &other, set.with, true);
        end_batch(&other);
    }
    end_batch(&first);
    return changes;
}

static bool reads_elements(const pair_info *pair) {
    return (is_reduction(pair) || is_scan(pair)) && pair->engine_kind != engine_tally;
}

static bool stands_for_its_engine(const pair_info *pair) {
    return pair == find_pair("sum_f32") || pair == find_pair("softmax_f32") ||
           pair == find_pair("cumsum_f32");
}

/* The shim takes the long probes for a few pairs only. */
static void one_column_keeps_its_bits(void **state) {
    const bool leads = stands_for_its_engine(*state);
    const int64_t longest = at_full_size() && leads ? 900001 : leads || !is_slow ? 40001 : 257;
    assert_int_equal(count_changes(*state, 1, longest, true), 0);
}

static bool takes_rows(const pair_info *pair) {
    return reads_elements(pair) && pair->type->parts == 1 &&
           (!is_slow || stands_for_its_engine(pair));
}

static void rows_keep_their_bits(void **state) {
    assert_int_equal(count_changes(*state, 3, 129, true), 0);
    assert_int_equal(count_changes(*state, 11, is_slow ? 2049 : 9000, true), 0);
    assert_int_equal(count_changes(*state, 130, is_slow ? 257 : 513, true), 0);
}

/* Many segments for each size of team, and a gather that leaves every element where it is. That
 * takes another kernel, in which a compiler could fuse other products with their sums. One segment
 * would often hide that. */
typedef struct crowd {
    shape lengths;
    described where;
    buffer index;
    segops_segments ways[2];
} crowd;

static crowd begin_crowd(uint64_t *seed) {
    crowd made = {.lengths = shape_begin(0)};
    for (int s = 0; s < (is_slow ? 12 : 300); ++s)
        shape_append(&made.lengths, random_below(seed, 8 << (2 * (s % (is_slow ? 4 : 6)))));
    int64_t *const same = allocate((size_t)made.lengths.n * sizeof *same);
    for (int64_t i = 0; i < made.lengths.n; ++i)
        same[i] = i;
    made.index = index_buffer(same, (size_t)made.lengths.n, false, 0);
    free(same);
    made.where = describe_shape(offsets_32, &made.lengths, 0);
    made.ways[0] = segops_invariant(made.where.seg);
    made.ways[1] = segops_gather_i32(made.ways[0], made.index.data);
    return made;
}

static void end_crowd(crowd *old) {
    free_buffer(&old->index);
    free_buffer(&old->where.index);
    shape_free(&old->lengths);
}

static bool gathers(const pair_info *pair) { return reads_elements(pair) && is_reduction(pair); }

static void a_gather_changes_no_bits(void **state) {
    uint64_t seed = 1;
    crowd many = begin_crowd(&seed);
    trial t = trial_begin(*state, &many.lengths, &seed);
    assert_ok(trial_call(&t, many.ways[0]));
    const uint64_t digest = trial_digest(&t);
    assert_ok(trial_call(&t, many.ways[1]));
    assert_int_equal(trial_digest(&t), digest);
    trial_end(&t);
    end_crowd(&many);
}

static void a_gather_changes_no_bits_of_a_users_products(void **state) {
    (void)state;
    uint64_t seed = 1;
    crowd many = begin_crowd(&seed);
    float *const x = allocate((size_t)many.lengths.n * sizeof *x);
    fill_random(kind_f32, x, many.lengths.n, &seed);
    buffer in = input_buffer(x, (size_t)many.lengths.n * sizeof *x, 0);
    tnl_result *got[2];
    for (int k = 0; k < 2; ++k) {
        buffer out = output_buffer(NULL, (size_t)many.lengths.m * sizeof *got[k], 0);
        assert_ok(sum_squares(&context, many.ways[k], (tnl_arrays){in.data, out.data}));
        got[k] = read_and_free(&out);
    }
    for (int64_t s = 0; s < many.lengths.m; ++s)
        assert_memory_equal(&got[0][s].value, &got[1][s].value, sizeof(float));
    free(got[0]);
    free(got[1]);
    free(x);
    free_buffer(&in);
    end_crowd(&many);
}

/* So the tests above can fail. */
static void without_it_a_gpu_changes_the_bits(void **state) {
    (void)state;
    if (target == target_cpu)
        skip();
    assert_true(count_changes(find_pair("sum_f32"), 1, 2049, false) > 0);
    assert_true(count_changes(find_pair("softmax_f32"), 1, 2049, false) > 0);
}

/* Each way of adding the same 40,001 numbers has another layout, or a condition. */
static void a_users_reduction_and_an_axis_keep_their_bits(void **state) {
    (void)state;
    enum { length = 40001, ways = 4 };
    static float x[3][length];
    uint64_t seed = 1;
    fill_random(kind_f32, x[0], length, &seed);
    memcpy(x[2], x[0], sizeof x[0]);
    buffer in = input_buffer(x, sizeof x, 0);
    buffer offsets = input_buffer((const int32_t[]){0, length, 2 * length, 3 * length}, 16, 0);
    const segops_segments segments[ways] = {
        segops_uniform(length, 3), segops_offsets_i32(offsets.data, 3 * (int64_t)length, 3),
        segops_axis(1, 3, length, 2), segops_max_blocks(segops_uniform(length, 3), 2)};
    tnl_result got[ways][3];
    for (int k = 0; k < ways; ++k) {
        buffer out = output_buffer(NULL, sizeof got[k], 0);
        assert_ok(tnl_reduce(&context, segops_invariant(segments[k]), false, k % 2 != 0,
                             (tnl_arrays){in.data, out.data}));
        read_buffer(&out, got[k]);
        free_buffer(&out);
        assert_memory_equal(&got[k][0].value, &got[0][0].value, sizeof(float));
        assert_memory_equal(&got[k][2].value, &got[0][0].value, sizeof(float));
    }
    free_buffer(&in);
    free_buffer(&offsets);
}

/* n is too large for one queue of fixed pieces, so long segments are taken in rounds by where they
 * begin. Those between the probes are masked out, and no element needs memory. */
static void every_segment_is_in_exactly_one_round(void **state) {
    (void)state;
    enum { m = 24 };
    const int64_t lengths[] = {40001, 7, 3000, 0}, gap = INT64_C(333) << 20;
    int64_t offsets[m + 1] = {0};
    uint8_t mask[m];
    uint64_t want[m] = {0}, got[m];
    for (int s = 0; s < m; ++s) {
        mask[s] = s % 2 == 0;
        offsets[s + 1] = offsets[s] + (mask[s] ? lengths[s / 2 % COUNT(lengths)] : gap);
        for (int64_t i = offsets[s]; i < offsets[s + 1] && mask[s]; ++i)
            want[s] += term_of(i);
    }
    buffer index = input_buffer(offsets, sizeof offsets, 0), picks = input_buffer(mask, m, 0);
    buffer out = zeroed_buffer(sizeof got);
    const segops_segments seg = segops_offsets_i64(index.data, offsets[m], m);
    assert_ok(add_terms(&context, segops_invariant(segops_where(seg, picks.data)),
                        (term_sums){out.data}));
    assert_ok(segops_sync(&context));
    read_buffer(&out, got);
    assert_memory_equal(got, want, sizeof want);
    free_buffer(&index);
    free_buffer(&picks);
    free_buffer(&out);
}

/* So one value can describe the segments for every call of a step. */
static void exact_operations_accept_it(void **state) {
    uint64_t seed = 1;
    shape lengths = shape_named("zipf", 500, &seed);
    trial t = trial_begin(*state, &lengths, &seed);
    described where = describe_shape(unsorted_32, &lengths, 0);
    assert_ok(trial_call(&t, segops_invariant(where.seg)));
    trial_compare(&t, unsorted_32);
    assert_status(trial_call(&t, segops_invariant(segops_invariant(where.seg))),
                  SEGOPS_ERROR_MODIFIER);
    assert_non_null(strstr(segops_last_error(&context), "segops_invariant is repeated"));
    free_buffer(&where.index);
    trial_end(&t);
    shape_free(&lengths);
}

static bool is_exact(const pair_info *pair) { return takes_a_scope(pair) && !reads_elements(pair); }

int invariant_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gather_changes_no_bits_of_a_users_products),
        cmocka_unit_test(without_it_a_gpu_changes_the_bits),
        cmocka_unit_test(a_users_reduction_and_an_axis_keep_their_bits),
        cmocka_unit_test(every_segment_is_in_exactly_one_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(one_column_keeps_its_bits, reads_elements) +
           RUN_FOR_PAIRS(a_gather_changes_no_bits, gathers) +
           RUN_FOR_PAIRS(rows_keep_their_bits, takes_rows) +
           RUN_FOR_PAIRS(exact_operations_accept_it, is_exact);
}
