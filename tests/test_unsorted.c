/* What is particular to sums and softmax over unsorted ids. test_rows.c runs every operation on
 * them. */
#include "custom/operations.h"
#include "support/wide.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static void call_on(trial *t, const int64_t *ids, int64_t n, int64_t m, int64_t width) {
    described where = describe_index(unsorted_32, ids, n, m, 0);
    segops_segments seg = width > 1 ? segops_rows(where.seg, width) : where.seg;
    seg =
        is_scan(t->pair) ? seg : segops_invariant(seg); /* either way, it is not grouped on a GPU */
    buffer scratch = lend_scratch(&seg, t->pair);
    assert_ok(trial_call(t, seg));
    read_buffer(&scratch, NULL);
    free_buffer(&scratch);
    free_buffer(&where.index);
}

static void swap(void *array, size_t bytes, int64_t a, int64_t b) {
    for (size_t k = 0; k < bytes; ++k) {
        char *const first = (char *)array + (size_t)a * bytes + k, *const second =
                                                                       (char *)array +
                                                                       (size_t)b * bytes + k;
        const char kept = *first;
        *first = *second;
        *second = kept;
    }
}

static bool adds(const pair_info *pair) {
    return strcmp(pair->op, "sum") == 0 || strcmp(pair->op, "mean") == 0 ||
           strcmp(pair->op, "weighted_sum") == 0;
}

static void the_order_of_the_elements_changes_no_bits(void **state) {
    const pair_info *const pair = *state;
    uint64_t seed = 1;
    for (int64_t width = 1; width <= (pair->type->parts == 1 ? 70 : 1); width += 69) {
        shape lengths = shape_named("giant", 9000 / width, &seed);
        const shape flat = {lengths.n * width, lengths.m * width, NULL, 0};
        int64_t *const ids = ids_of_shape(unsorted_32, &lengths);
        trial t = trial_begin(pair, &flat, &seed);
        call_on(&t, ids, lengths.n, lengths.m, width);
        const uint64_t digest = trial_digest(&t);
        for (int64_t i = 1; i < lengths.n; ++i) {
            const int64_t other = random_below(&seed, i);
            swap(ids, sizeof *ids, i, other);
            for (int a = 0; a + 1 < t.count; ++a)
                swap(t.before[a],
                     element_bytes(pair->arrays[a].type) *
                         (size_t)(pair->arrays[a].role == role_weight ? 1 : width),
                     i, other);
        }
        call_on(&t, ids, lengths.n, lengths.m, width);
        assert_int_equal(trial_digest(&t), digest);
        trial_end(&t);
        free(ids);
        shape_free(&lengths);
    }
}

/* Each row is a segment's three terms, and their sum. */
static void each_segment_has_its_own_scale(void **state) {
    (void)state;
    static const number cases[][4] = {
        {0x1p100, 0x1p100, -0x1p99, 0x3p99},      {0x1p-100, -0x3p-100, 0, -0x1p-99},
        {0x1p-149, 0x1p-149, 0x1p-149, 0x3p-149}, {0x1p30, 1, -0x1p30, 1},
        {FLT_MAX, FLT_MAX, -FLT_MAX, FLT_MAX},    {INFINITY, 1, INFINITY, INFINITY},
        {-INFINITY, FLT_MAX, 0, -INFINITY},       {INFINITY, -INFINITY, 1, NAN},
        {-INFINITY, -INFINITY, 1, -INFINITY},     {1, NAN, INFINITY, NAN}};
    enum { m = COUNT(cases), n = 3 * m };
    const shape sizes = {n, m, NULL, 0};
    int64_t ids[n];
    uint64_t seed = 2;
    for (scalar_kind kind = kind_f32; kind <= kind_f64; ++kind) {
        trial t = trial_begin(find_pair(kind == kind_f32 ? "sum_f32" : "sum_f64"), &sizes, &seed);
        for (int i = 0; i < n; ++i)
            write_number(kind, t.before[0], i, cases[ids[i] = i % m][i / m]);
        call_on(&t, ids, n, m, 1);
        for (int s = 0; s < m; ++s)
            assert_true(is_close(kind, read_number(kind, t.after[1], s), cases[s][3], 0));
        trial_end(&t);
    }
}

/* One large term sets the scale, and the many small ones must still count. */
static void a_long_segment_stays_accurate(void **state) {
    (void)state;
    const int64_t n = at_full_size() || target == target_cpu ? 1 << 24 : 1 << 16;
    const shape sizes = {n, 1, NULL, 0};
    int64_t *const ids = memset(allocate((size_t)n * sizeof *ids), 0, (size_t)n * sizeof *ids);
    uint64_t seed = 3;
    trial t = trial_begin(find_pair("sum_f32"), &sizes, &seed);
    for (int64_t i = 0; i < n; ++i)
        ((float *)t.before[0])[i] = i == 7 ? 1 : 0x3p-38F;
    call_on(&t, ids, n, 1, 1);
    assert_true(is_close(kind_f32, *(float *)t.after[1], 1 + 0x3p-38L * (number)(n - 1), 0.01L));
    trial_end(&t);
    free(ids);
}

/* Each digit is near 2^53, so a sum passes 2^63 in the blocks' caches and in the table. */
static void sums_of_digits_may_wrap(void **state) {
    (void)state;
    enum { n = 40000 };
    const shape sizes = {n, 2, NULL, 0};
    int64_t *const ids = allocate(n * sizeof *ids);
    uint64_t seed = 5;
    pretend_multiprocessors(1);
    for (scalar_kind kind = kind_f32; kind <= kind_f64; ++kind) {
        trial t = trial_begin(find_pair(kind == kind_f32 ? "sum_f32" : "sum_f64"), &sizes, &seed);
        for (int i = 0; i < n; ++i)
            write_number(kind, t.before[0], i, (ids[i] = i % 2) != 0 ? -1.875L : 1.875L);
        call_on(&t, ids, n, 2, 1);
        assert_true(read_number(kind, t.after[1], 0) == 1.875L * n / 2);
        assert_true(read_number(kind, t.after[1], 1) == -1.875L * n / 2);
        trial_end(&t);
    }
    pretend_multiprocessors(0);
    free(ids);
}

/* Each row is a segment's two terms, their greatest and their least. The last segment is empty. */
static void extremes_keep_nan_and_infinities(void **state) {
    (void)state;
    static const number cases[][4] = {{-2, -3, -2, -3},
                                      {-1, 0x1p-149, 0x1p-149, -1},
                                      {-INFINITY, -INFINITY, -INFINITY, -INFINITY},
                                      {INFINITY, INFINITY, INFINITY, INFINITY},
                                      {INFINITY, -NAN, NAN, NAN},
                                      {NAN, -INFINITY, NAN, NAN},
                                      {0, 0, 7, 7}};
    enum { m = COUNT(cases), n = 2 * (m - 1) };
    const shape sizes = {n, m, NULL, 0};
    int64_t ids[n];
    uint64_t seed = 6;
    for (int is_min = 0; is_min < 2; ++is_min) {
        trial t = trial_begin(find_pair(is_min ? "min_f32" : "max_f32"), &sizes, &seed);
        t.has_fill = true, t.fill = 7;
        for (int i = 0; i < n; ++i)
            write_number(kind_f32, t.before[0], i, cases[ids[i] = i / 2][i % 2]);
        call_on(&t, ids, n, m, 1);
        for (int s = 0; s < m; ++s)
            assert_true(
                is_close(kind_f32, read_number(kind_f32, t.after[1], s), cases[s][2 + is_min], 0));
        trial_end(&t);
    }
}

/* The GPU fills a table of this size in several windows. */
static void very_many_segments(void **state) {
    (void)state;
    uint64_t seed = 7;
    const shape sizes = {at_full_size() ? 1 << 23 : 1 << 12, 3000000, NULL, 0};
    int64_t *const ids = allocate((size_t)sizes.n * sizeof *ids);
    float *const want = memset(allocate((size_t)sizes.m * 4), 0, (size_t)sizes.m * 4);
    trial t = trial_begin(find_pair("sum_f32"), &sizes, &seed);
    for (int64_t i = 0; i < sizes.n; ++i) {
        ids[i] = random_below(&seed, sizes.m);
        want[ids[i]] += ((float *)t.before[0])[i] = (float)(1 + i % 1000);
    }
    pretend_multiprocessors(at_full_size() ? 0 : 1);
    call_on(&t, ids, sizes.n, sizes.m, 1);
    pretend_multiprocessors(0);
    assert_memory_equal(t.after[1], want, (size_t)sizes.m * 4);
    trial_end(&t);
    free(want);
    free(ids);
}

/* Each row is a segment's two terms, and their shares. */
static void softmax_takes_any_terms(void **state) {
    (void)state;
    static const number cases[][4] = {{0x1p100, 0x1p100, 0.5, 0.5}, {-FLT_MAX, FLT_MAX, 0, 1},
                                      {-900, -INFINITY, 1, 0},      {-INFINITY, -INFINITY, 0, 0},
                                      {INFINITY, 1, NAN, NAN},      {-NAN, 1, NAN, NAN},
                                      {-0.0, 0, 0.5, 0.5}};
    enum { m = COUNT(cases), n = 2 * m };
    const shape sizes = {n, m, NULL, 0};
    int64_t ids[n];
    uint64_t seed = 8;
    for (scalar_kind kind = kind_f32; kind <= kind_f64; ++kind) {
        trial t =
            trial_begin(find_pair(kind == kind_f32 ? "softmax_f32" : "softmax_f64"), &sizes, &seed);
        for (int i = 0; i < n; ++i)
            write_number(kind, t.before[0], i, cases[ids[i] = i % m][i / m]);
        call_on(&t, ids, n, m, 1);
        for (int i = 0; i < n; ++i)
            assert_true(
                is_close(kind, read_number(kind, t.after[1], i), cases[i % m][2 + i / m], 0.1L));
        trial_end(&t);
    }
}

/* The first segment's digits wrap. The last lies in another window, and must be rewritten once. */
static void softmax_in_place_over_two_windows(void **state) {
    (void)state;
    enum { n = 1 << 14 };
    const shape sizes = {n, 3000000, NULL, 0};
    static int64_t ids[n];
    uint64_t seed = 9;
    trial t = trial_begin(find_pair("softmax_f32"), &sizes, &seed);
    t.in_place = 1;
    for (int i = 0; i < n; ++i) {
        ids[i] = i % 4096 == 1 ? sizes.m - 1 : 0;
        ((float *)t.before[0])[i] = i == 1 ? -INFINITY : 7;
    }
    pretend_multiprocessors(1);
    call_on(&t, ids, n, sizes.m, 1);
    pretend_multiprocessors(0);
    for (int i = 0; i < n; ++i)
        assert_true(is_close(kind_f32, ((float *)t.after[1])[i],
                             i == 1 ? 0 : 1.0L / (ids[i] == 0 ? n - 4 : 3), 1.0L / n));
    trial_end(&t);
}

static bool shares(const pair_info *pair) {
    return is_scan(pair) && pair->engine_kind != engine_running;
}

/* Through the table, and at a width that is grouped. An even m keeps the calls from being
 * invariant. */
static void softmax_and_its_kin(void **state) {
    static const int64_t widths[] = {1, 1, 5, 8, 64};
    static const unsigned kinds[] = {0, by_range | by_live, 0, by_mask | by_cap, 0};
    uint64_t seed = 10;
    for (int i = 0; i < COUNT(widths); ++i) {
        shape lengths = shape_begin(3);
        while (lengths.m < 40)
            shape_append(&lengths, lengths.m == 20 ? 2000 / widths[i] : random_below(&seed, 5));
        check_wide(*state, lengths,
                   (wide_call){widths[i], 0, (layout)(unsorted_32 + i % 2), kinds[i]}, &seed);
    }
}

/* Many rows are grouped, and need no table. Fewer of them still do. */
static void scratch_also_serves_fewer_elements(void **state) {
    (void)state;
    size_t least = 0, bytes = 0;
    for (int64_t n = 1000; n <= 1000000; n *= 10, least = bytes) {
        const segops_segments seg =
            segops_rows(segops_unsorted_ids((const int32_t[]){0}, n, 1000000), 16);
        assert_ok(segops_scratch_bytes(seg, SEGOPS_SCRATCH_UNSORTED, SEGOPS_TYPE_F32, &bytes));
        assert_true(bytes >= least);
    }
}

static void bad_scratch_is_refused(void **state) {
    (void)state;
    uint64_t seed = 4;
    shape lengths = shape_uniform(2, 300);
    described where = describe_shape(unsorted_64, &lengths, 0);
    segops_segments lent = where.seg;
    buffer scratch = lend_scratch(&lent, find_pair("sum_f32"));
    const struct {
        const char *pair;
        segops_segments seg;
        segops_status status;
    } cases[] = {
        {"sum_f32", segops_scratch(where.seg, scratch.data, scratch.bytes - 1),
         SEGOPS_ERROR_WORKSPACE},
        {"softmax_f32", segops_scratch(where.seg, scratch.data, 0), SEGOPS_ERROR_WORKSPACE},
        {"max_f32", segops_scratch(where.seg, NULL, scratch.bytes), SEGOPS_ERROR_NULL_POINTER},
        {"sum_f32", segops_scratch(lent, scratch.data, scratch.bytes), SEGOPS_ERROR_MODIFIER},
        {"cumsum_f32", lent, SEGOPS_ERROR_UNSORTED}};
    for (int i = 0; i < COUNT(cases); ++i) {
        trial t = trial_begin(find_pair(cases[i].pair), &lengths, &seed);
        assert_status(trial_call(&t, cases[i].seg), cases[i].status);
        assert_true(trial_wrote_nothing(&t));
        trial_end(&t);
    }
    assert_status(add_terms(&context, lent, (term_sums){NULL}), SEGOPS_ERROR_UNSORTED);

    size_t bytes = 1;
    assert_status(segops_scratch_bytes(lent, SEGOPS_SCRATCH_UNSORTED, (segops_type)99, &bytes),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_status(segops_scratch_bytes(lent, SEGOPS_SCRATCH_UNSORTED, SEGOPS_TYPE_F32, NULL),
                  SEGOPS_ERROR_NULL_POINTER);
    assert_ok(segops_scratch_bytes(segops_uniform(2, 2), SEGOPS_SCRATCH_UNSORTED, SEGOPS_TYPE_F32,
                                   &bytes));
    assert_int_equal(bytes, 0);
    free_buffer(&scratch);
    free_buffer(&where.index);
    shape_free(&lengths);
}

int unsorted_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_segment_has_its_own_scale),
                                       cmocka_unit_test(a_long_segment_stays_accurate),
                                       cmocka_unit_test(sums_of_digits_may_wrap),
                                       cmocka_unit_test(extremes_keep_nan_and_infinities),
                                       cmocka_unit_test(very_many_segments),
                                       cmocka_unit_test(softmax_takes_any_terms),
                                       cmocka_unit_test(softmax_in_place_over_two_windows),
                                       cmocka_unit_test(scratch_also_serves_fewer_elements),
                                       cmocka_unit_test(bad_scratch_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(the_order_of_the_elements_changes_no_bits, adds) +
           RUN_FOR_PAIRS(softmax_and_its_kin, shares);
}
