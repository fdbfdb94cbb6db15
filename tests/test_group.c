/* segops_group, against qsort. test_refusals.c has the refusals that it shares with other calls,
 * and test_large.c the sizes past 2^31. */
#include "support/trial.h"

#include <inttypes.h>
#include <stdlib.h>

typedef enum spread { even, skewed, one_giant, two_ends, falling, all_dropped, spreads } spread;

/* Some have a low word that looks like a valid id. */
static int64_t dropped_id(int64_t m, uint64_t *seed) {
    const int64_t high = INT64_C(1) << 32, low = random_below(seed, m + 1);
    const int64_t ids[] = {-1, m, m + 1, INT64_MIN, INT64_MAX, low + high, low - high};
    return ids[random_below(seed, COUNT(ids))];
}

static int64_t *random_ids(spread how, int64_t n, int64_t m, uint64_t *seed) {
    int64_t *const ids = allocate((size_t)n * sizeof *ids);
    const bool drops = random_below(seed, 2) == 0;
    for (int64_t i = 0; i < n; ++i) {
        if (m == 0 || how == all_dropped || (drops && random_below(seed, 9) == 0))
            ids[i] = dropped_id(m, seed);
        else if (how == one_giant)
            ids[i] = m / 2;
        else if (how == two_ends)
            ids[i] = random_below(seed, 2) * (m - 1);
        else if (how == falling)
            ids[i] = (n - 1 - i) * m / n;
        else
            ids[i] = random_below(seed, m) >> (how == skewed ? random_below(seed, 20) : 0);
    }
    return ids;
}

typedef struct element {
    int64_t segment, index;
} element;

static int by_segment_then_index(const void *first, const void *second) {
    const element *const a = first, *const b = second;
    return a->segment != b->segment ? (a->segment > b->segment) - (a->segment < b->segment)
                                    : (a->index > b->index) - (a->index < b->index);
}

static void expect_grouped(const pair_info *pair, const int64_t *ids, int64_t n, int64_t m,
                           const void *offsets, const void *order) {
    element *const want = allocate((size_t)n * sizeof *want);
    for (int64_t i = 0; i < n; ++i)
        want[i] = (element){ids[i] >= 0 && ids[i] < m ? ids[i] : m, i};
    qsort(want, (size_t)n, sizeof *want, by_segment_then_index);
    for (int64_t i = 0; i < n; ++i)
        if (read_number(pair->type->scalar, order, i) != want[i].index)
            fail_msg("n %" PRId64 ", m %" PRId64 ": order[%" PRId64 "] is wrong", n, m, i);
    for (int64_t s = 0, i = 0; s <= m; ++s) {
        while (i < n && want[i].segment < s)
            ++i;
        if (read_number(pair->type->scalar, offsets, s) != i)
            fail_msg("n %" PRId64 ", m %" PRId64 ": offsets[%" PRId64 "] is wrong", n, m, s);
    }
    free(want);
}

static segops_status group(const pair_info *pair, segops_segments seg, void *offsets, void *order,
                           void *scratch, size_t bytes) {
    return pair->type->scalar == kind_i64
               ? segops_group_i64(&context, seg, offsets, order, scratch, bytes)
               : segops_group_i32(&context, seg, offsets, order, scratch, bytes);
}

/* The scratch is dirty, at any alignment, and of just the size that the query gives. */
static void check_ids(const pair_info *pair, layout how, const int64_t *ids, int64_t n, int64_t m,
                      uint64_t *seed) {
    const size_t width = element_bytes(pair->type);
    described where = describe_index(how, ids, n, m, (int)random_below(seed, 4));
    size_t bytes = 0;
    assert_ok(segops_group_bytes(where.seg, &bytes));
    buffer scratch = output_buffer(NULL, bytes, (size_t)random_below(seed, 256));
    buffer offsets = output_buffer(NULL, (size_t)(m + 1) * width, next_random(seed) % 4 * width);
    buffer order = output_buffer(NULL, (size_t)n * width, next_random(seed) % 4 * width);
    assert_ok(group(pair, where.seg, offsets.data, order.data, scratch.data, bytes));
    assert_ok(segops_sync(&context));

    void *const got_offsets = allocate(offsets.bytes), *const got_order = allocate(order.bytes);
    read_buffer(&scratch, NULL);
    read_buffer(&offsets, got_offsets);
    read_buffer(&order, got_order);
    expect_grouped(pair, ids, n, m, got_offsets, got_order);
    free(got_order);
    free(got_offsets);
    free_buffer(&order);
    free_buffer(&offsets);
    free_buffer(&scratch);
    free_buffer(&where.index);
}

static void check_random(const pair_info *pair, spread how, int64_t n, int64_t m, uint64_t *seed) {
    int64_t *const ids = random_ids(how, n, m, seed);
    check_ids(pair, (layout)(unsorted_32 + random_below(seed, 2)), ids, n, m, seed);
    free(ids);
}

static void distributions_of_ids(void **state) {
    uint64_t seed = element_bytes(((const pair_info *)*state)->type);
    for (int i = 0; i < (is_slow ? 3 : 30) * spreads; ++i) {
        const int64_t m = 1 + random_below(&seed, INT64_C(1) << (3 + i * 7 % 17));
        pretend_multiprocessors(i / spreads % 3);
        check_random(*state, (spread)(i % spreads), random_below(&seed, 50000), m, &seed);
    }
    pretend_multiprocessors(0);
}

/* Dropped elements take the key m, so a pass is added at m = 256 and not after it. */
static void segments_around_each_digit(void **state) {
    static const int64_t counts[] = {0,   1,    2,     254,   255,   256,           257,
                                     511, 1024, 65535, 65536, 65537, (1 << 24) - 1, 1 << 24};
    uint64_t seed = 1;
    for (int i = 0; i < COUNT(counts) - (is_slow ? 2 : 0); ++i) {
        check_random(*state, even, 5000, counts[i], &seed);
        check_random(*state, two_ends, 100, counts[i], &seed);
    }
}

static void elements_around_each_tile(void **state) {
    static const int64_t counts[] = {0, 1, 31, 32, 33, 64, 65, 384, 3071, 3072, 3073, 12289};
    static const int64_t segments[] = {0, 255, 1023};
    uint64_t seed = 2;
    pretend_multiprocessors(1);
    for (int i = 0; i < COUNT(counts) * COUNT(segments); ++i)
        check_random(*state, (spread)random_below(&seed, all_dropped), counts[i / COUNT(segments)],
                     segments[i % COUNT(segments)], &seed);
    pretend_multiprocessors(0);
}

static void sorted_ids_lose_their_padding(void **state) {
    uint64_t seed = 3;
    for (layout how = ids_32; how <= ids_64; ++how) {
        shape lengths = shape_named("mixed", 20000, &seed);
        int64_t *const ids = ids_of_shape(how, &lengths);
        check_ids(*state, how, ids, lengths.n, lengths.m, &seed);
        free(ids);
        shape_free(&lengths);
    }
}

static void grids_of_many_blocks(void **state) {
    uint64_t seed = 4;
    pretend_multiprocessors(600);
    check_random(*state, even, is_slow ? 600000 : 1024 * 3072, 200, &seed);
    pretend_multiprocessors(0);
}

static void millions_of_elements(void **state) {
    if (target != target_gpu || is_slow)
        skip();
    static const int64_t segments[spreads] = {3000000, 50000, 1000, 20000000, 100, 70000};
    uint64_t seed = 5;
    for (spread how = even; how < spreads; ++how)
        check_random(*state, how, 5000000 + random_below(&seed, 9999), segments[how], &seed);
}

static void a_refused_call_writes_nothing(void **state) {
    const pair_info *const pair = *state;
    enum { n = 4, m = 300 };
    described where = describe_index(unsorted_32, (const int64_t[n]){7, 299, 0, 7}, n, m, 0);
    const int32_t *const ids = where.index.data;
    size_t bytes = 0;
    assert_ok(segops_group_bytes(where.seg, &bytes));
    const size_t entries = (m + 1 + n) * sizeof(int64_t);
    buffer memory = output_buffer(NULL, entries + bytes, 0);
    int64_t *const offsets = memory.data, *const order = offsets + m + 1;
    void *const scratch = order + n;

    const struct {
        segops_segments seg;
        segops_status status;
    } cases[] = {
        {segops_offsets(ids, n, 1), SEGOPS_ERROR_UNSUPPORTED},
        {segops_uniform(2, 2), SEGOPS_ERROR_UNSUPPORTED},
        {segops_axis(1, 2, 2, 2), SEGOPS_ERROR_UNSUPPORTED},
        {segops_range(where.seg, 0, m), SEGOPS_ERROR_UNSUPPORTED},
        {segops_rows(where.seg, 1), SEGOPS_ERROR_UNSUPPORTED},
        {segops_gather(where.seg, ids), SEGOPS_ERROR_UNSUPPORTED},
        {segops_range(where.seg, 1, 0), SEGOPS_ERROR_MODIFIER},
        {segops_unsorted_ids(ids, -1, m), SEGOPS_ERROR_SIZE},
        {segops_unsorted_ids(ids, n, INT64_MAX), SEGOPS_ERROR_SIZE},
    };
    for (int i = 0; i < COUNT(cases); ++i) {
        size_t untouched = 1;
        assert_status(group(pair, cases[i].seg, offsets, order, scratch, bytes), cases[i].status);
        assert_status(segops_group_bytes(cases[i].seg, &untouched), cases[i].status);
        assert_int_equal(untouched, 1);
    }
    assert_status(segops_group_bytes(where.seg, NULL), SEGOPS_ERROR_NULL_POINTER);
    assert_status(group(pair, where.seg, offsets, order, scratch, bytes - 1),
                  SEGOPS_ERROR_WORKSPACE);
    assert_status(group(pair, where.seg, offsets, order, NULL, 0), SEGOPS_ERROR_WORKSPACE);
    assert_status(group(pair, where.seg, offsets, order, NULL, bytes), SEGOPS_ERROR_NULL_POINTER);
    assert_status(
        group(pair, segops_unsorted_ids(ids, INT64_C(1) << 31, m), offsets, order, scratch, bytes),
        pair->type->scalar == kind_i32 ? SEGOPS_ERROR_SIZE : SEGOPS_ERROR_WORKSPACE);

    unsigned char *const contents = allocate(memory.bytes);
    read_buffer(&memory, contents);
    for (size_t i = 0; i < memory.bytes; ++i)
        assert_int_equal(contents[i], dirt);
    free(contents);
    free_buffer(&memory);
    free_buffer(&where.index);
}

static void the_scratch_size_is_as_documented(void **state) {
    (void)state;
    const int64_t wide = INT64_C(1) << 31, most = SEGOPS_MAX_SIZE;
    const int64_t cases[][3] = {{0, most, 0},
                                {most, 255, 0},
                                {1, 256, 64 * 12 + 256},
                                {wide - 1, wide - 1, wide * 12 + 256},
                                {wide, 256, wide * 16 + 256},
                                {65, wide, 128 * 20 + 256},
                                {most, most, most * 24 + 256}};
    for (int i = 0; i < COUNT(cases); ++i) {
        size_t bytes = 1;
        assert_ok(
            segops_group_bytes(segops_unsorted_ids_i64(NULL, cases[i][0], cases[i][1]), &bytes));
        assert_int_equal(bytes, cases[i][2]);
    }
}

int group_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_scratch_size_is_as_documented)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(distributions_of_ids, is_group) +
           RUN_FOR_PAIRS(segments_around_each_digit, is_group) +
           RUN_FOR_PAIRS(elements_around_each_tile, is_group) +
           RUN_FOR_PAIRS(sorted_ids_lose_their_padding, is_group) +
           RUN_FOR_PAIRS(grids_of_many_blocks, is_group) +
           RUN_FOR_PAIRS(millions_of_elements, is_group) +
           RUN_FOR_PAIRS(a_refused_call_writes_nothing, is_group);
}
