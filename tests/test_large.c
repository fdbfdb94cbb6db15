/* Sizes at which the engines take other paths, rounding builds up, or 32 bits run out. */
#include "support/trial.h"

#include <math.h>
#include <stdlib.h>

static void check_large(const char *pair, const char *name, int64_t n, int multiprocessors) {
    uint64_t seed = (uint64_t)n;
    shape lengths = shape_named(name, n, &seed);
    trial t = trial_begin(find_pair(pair), &lengths, &seed);
    t.cap = INT32_MAX * (int64_t)is_reduction(t.pair);
    pretend_multiprocessors(multiprocessors);
    trial_check(&t, ids_32);
    trial_check(&t, offsets_64);
    pretend_multiprocessors(0);
    trial_end(&t);
    shape_free(&lengths);
}

static void chunks_of_many_tiles(void **state) {
    (void)state;
    check_large("sum_i32", "L1000", 1500000, 1);
    check_large("sum_i32", "L30000", 1500000, 1);
    check_large("mean_f32", "mixed", 1500000, 1);
    check_large("sum_vec3d", "zipf", 500000, 1);
    check_large("count_i32", "mixed", 1500000, 1);
    check_large("cumsum_i32", "mixed", 900000, 1);
    check_large("softmax_f32", "L3000", 700000, 1);
    check_large("mul_f32", "mixed", 1500000, 0);
    check_large("add_vec3f", "zipf", 500000, 0);
}

static void grids_of_many_blocks(void **state) {
    (void)state;
    check_large("mean_f32", "mixed", 300000, 40);
    check_large("sum_i32", "L200000", 3400000, 600);
    check_large("sum_f64", "L100", 800000, 600);
    check_large("cumsum_i32", "L400000", 1300000, 600);
    check_large("softmax_f64", "giant", 700000, 600);
    check_large("sum_vec3d", "giant", 1100000, 600);
}

/* `count` scalars on the target, all equal to the one at `value`; null if they do not fit. */
static void *repeated(const void *value, size_t scalar_bytes, int64_t count) {
    const size_t total = scalar_bytes * (size_t)count;
    void *memory = NULL;
    if (segops_alloc(&context, &memory, total) != SEGOPS_OK)
        return NULL;
    assert_ok(segops_copy(&context, memory, value, scalar_bytes));
    for (size_t done = scalar_bytes; done < total; done *= 2)
        assert_ok(segops_copy(&context, (char *)memory + done, memory,
                              done < total - done ? done : total - done));
    return memory;
}

static void a_long_sum_keeps_its_precision(void **state) {
    (void)state;
    const int64_t n = INT64_C(1) << (is_slow ? 23 : 26);
    const float tenth = 0.1F;
    const int32_t zero = 0;
    float *const x = repeated(&tenth, sizeof tenth, n);
    int32_t *const ids = repeated(&zero, sizeof zero, n);
    buffer out = output_buffer(NULL, sizeof(float), 0);
    const segops_segments whole = segops_uniform(n, 1);
    const segops_segments layouts[] = {whole, segops_sorted_ids(ids, n, 1),
                                       segops_subset(whole, ids, 1)};
    for (int i = 0; i < 2 * COUNT(layouts); ++i) {
        float sum = 0;
        pretend_multiprocessors(i / COUNT(layouts));
        assert_ok(segops_sum_f32(&context, layouts[i % COUNT(layouts)], x, out.data));
        read_buffer(&out, &sum);
        assert_true(fabs(sum / ((double)n * tenth) - 1) <= 1e-5);
    }
    pretend_multiprocessors(0);
    free_buffer(&out);
    assert_ok(segops_free(&context, ids));
    assert_ok(segops_free(&context, x));
}

/* On each engine, in place, with as few blocks as it allows. */
static void long_scans_keep_their_precision(void **state) {
    (void)state;
    const int64_t n = INT64_C(1) << (is_slow ? 19 : 26);
    const float tenth = 0.1F;
    buffer mask = input_buffer((const uint8_t[]){1}, 1, 0);
    const segops_segments capped = segops_max_blocks(segops_uniform(n, 1), 1);
    for (int way = 0; way < 4; ++way) {
        float *const x = repeated(&tenth, sizeof tenth, n);
        const segops_segments seg = way % 2 != 0 ? segops_where(capped, mask.data) : capped;
        assert_ok((way < 2 ? segops_cumsum_f32 : segops_softmax_f32)(&context, seg, x, x));
        for (int64_t i = n - 1; i >= 0; i -= n / 99) {
            float got = 0;
            assert_ok(segops_copy(&context, &got, x + i, sizeof got));
            assert_true(fabs(got / (way < 2 ? (double)(i + 1) * tenth : 1 / (double)n) - 1) <=
                        1e-5);
        }
        assert_ok(segops_free(&context, x));
    }
    free_buffer(&mask);
}

/* After a 1, each tile of the second kind adds up to just under half a last place. */
static void a_running_sum_carries_its_precision_from_tile_to_tile(void **state) {
    (void)state;
    const int64_t length = INT64_C(1) << (is_slow ? 20 : 26);
    const int64_t m = at_full_size() ? 16 : 1;
    const float kinds[][2] = {{2.1F, 2.1F}, {1, 1.44e-11F}};
    for (int way = 0; way < (m > 1 ? 4 : 2); ++way) {
        const float first = kinds[way % 2][0], rest = kinds[way % 2][1];
        const int64_t segments = way < 2 ? 1 : m;
        float *const x = repeated(&rest, sizeof rest, length * segments);
        for (int64_t s = 0; s < segments; ++s)
            assert_ok(segops_copy(&context, x + s * length, &first, sizeof first));
        const segops_segments seg = segops_uniform(length, segments);
        assert_ok(segops_cumsum(&context, way < 2 ? segops_max_blocks(seg, 1) : seg, x, x));
        for (int64_t i = length * segments - 1; i >= 0; i -= length / 37) {
            float got = 0;
            assert_ok(segops_copy(&context, &got, x + i, sizeof got));
            assert_true(fabs(got / (first + (double)(i % length) * rest) - 1) <= 1e-6);
        }
        assert_ok(segops_free(&context, x));
    }
}

/* Each stretch of 32 tiles adds up to just under half a last place of the 1 before them. */
static void a_cap_on_blocks_costs_no_precision(void **state) {
    (void)state;
    if (is_slow)
        skip();
    const int64_t n = INT64_C(1) << 26;
    const float small = 0.99F * 0x1p-38F, one = 1;
    float *const x = repeated(&small, sizeof small, n);
    buffer mask = input_buffer((const uint8_t[]){1}, 1, 0);
    buffer out = output_buffer(NULL, sizeof(float), 0);
    const segops_segments capped = segops_max_blocks(segops_uniform(n, 1), 1);
    assert_ok(segops_copy(&context, x, &one, sizeof one));
    for (int masked = 0; masked < 2; ++masked) {
        float sum = 0;
        assert_ok(segops_sum_f32(&context, masked ? segops_where(capped, mask.data) : capped, x,
                                 out.data));
        read_buffer(&out, &sum);
        assert_true(fabs(sum - (1 + (double)n * small)) <= 1e-5);
    }
    free_buffer(&out);
    free_buffer(&mask);
    assert_ok(segops_free(&context, x));
}

/* Each segment is a 1, and then `small` again and again. */
static void check_gathered_sums(int64_t length, int64_t m, float small) {
    enum { width = 4096 };
    static float table[2][width];
    float *const got = allocate((size_t)m * width * sizeof *got);
    int32_t *const rows = calloc((size_t)(m * length), sizeof *rows);
    assert_non_null(rows);
    for (int column = 0; column < width; ++column) {
        table[0][column] = small;
        table[1][column] = 1;
    }
    for (int64_t s = 0; s < m; ++s)
        rows[s * length] = 1;
    buffer x = input_buffer(table, sizeof table, 0);
    buffer index = input_buffer(rows, (size_t)(m * length) * sizeof *rows, 0);
    buffer out = output_buffer(NULL, (size_t)m * width * sizeof *got, 0);
    const segops_segments seg =
        segops_gather_i32(segops_rows(segops_uniform(length, m), width), index.data);
    assert_ok(segops_sum_f32(&context, seg, x.data, out.data));
    read_buffer(&out, got);
    for (int64_t at = 0; at < m * width; ++at)
        assert_true(fabs(got[at] - (1 + (double)(length - 1) * small)) <= 1e-5);
    free_buffer(&x);
    free_buffer(&index);
    free_buffer(&out);
    free(rows);
    free(got);
}

/* So many rows and strips that the pieces are long, and take several rounds. */
static void rows_keep_their_precision(void **state) {
    (void)state;
    if (target != target_gpu || is_slow)
        skip();
    check_gathered_sums(700, 380, 0x1p-24F);
    check_gathered_sums(170000, 394, 0.99F * 0x1p-32F);
}

/* Zeros that the CPU back end can read without their taking up memory. */
static void *huge_zeros(int64_t words) {
    const int32_t zero = 0;
    void *memory = NULL;
    if (!is_slow)
        memory = target == target_cpu ? calloc((size_t)words, sizeof zero)
                                      : repeated(&zero, sizeof zero, words);
    if (memory == NULL)
        skip();
    return memory;
}

static void components_past_2_to_the_31(void **state) {
    (void)state;
    const int64_t n = 715827883;
    const segops_vec3f want[] = {{0, 0, 0}, {1, 2, 3}};
    segops_vec3f *const x = huge_zeros(3 * n);
    assert_ok(segops_copy(&context, x + n - 1, &want[1], sizeof *x));
    described where = describe_index(offsets_32, (const int64_t[]){0, n - 1, n}, n, 2, 0);
    buffer out = output_buffer(NULL, sizeof want, 0);
    segops_vec3f got[2];
    assert_ok(segops_sum_vec3f(&context, where.seg, x, out.data));
    read_buffer(&out, got);
    assert_memory_equal(got, want, sizeof want);
    free_buffer(&out);
    free_buffer(&where.index);
    assert_ok(segops_free(&context, x));
}

static void elements_past_2_to_the_32(void **state) {
    (void)state;
    const int64_t n = (INT64_C(1) << (target == target_gpu ? 32 : 31)) + 5;
    const int32_t last[] = {1, 1, 1, 2, 2, 2, 2, 2}; /* both values and ids */
    int32_t *const x = huge_zeros(n);
    assert_ok(segops_copy(&context, x + n - COUNT(last), last, sizeof last));
    described where = describe_index(offsets_64, (const int64_t[]){0, n - 8, n - 5, n}, n, 3, 0);
    const segops_segments layouts[] = {where.seg, segops_sorted_ids(x, n, 3)};
    buffer out = output_buffer(NULL, 3 * sizeof(int32_t), 0);
    int32_t got[3];
    for (int i = 0; i < COUNT(layouts); ++i) {
        assert_ok(segops_sum_i32(&context, layouts[i], x, out.data));
        read_buffer(&out, got);
        assert_memory_equal(got, ((const int32_t[]){0, 3, 10}), sizeof got);
        assert_ok(segops_count_i32(&context, layouts[i], out.data));
        read_buffer(&out, got);
        assert_memory_equal(got, ((const int32_t[]){(int32_t)(n - 8), 3, 5}), sizeof got);
    }
    buffer list = input_buffer((const int32_t[]){2, 0, 1}, sizeof got, 0);
    for (int i = 0; i < 2 * COUNT(layouts) && target == target_gpu; ++i) {
        const segops_segments seg = layouts[i / 2];
        assert_ok(segops_copy(&context, out.data, last, sizeof got));
        assert_ok(segops_sum_i32(
            &context, i % 2 == 0 ? segops_subset_i32(seg, list.data, 3) : segops_range(seg, 0, 3),
            x, out.data));
        read_buffer(&out, got);
        assert_memory_equal(got, ((const int32_t[]){0, 3, 10}), sizeof got);
    }
    free_buffer(&list);
    assert_ok(segops_sum_i32(&context, segops_uniform(n, 1), x, out.data));
    read_buffer(&out, got);
    assert_int_equal(got[0], 13);
    if (target == target_gpu) { /* as rows of 3, which n is a multiple of */
        assert_ok(segops_sum_i32(&context, segops_axis(1, n / 3, 3, 1), x, out.data));
        read_buffer(&out, got);
        assert_memory_equal(got, ((const int32_t[]){3, 5, 5}), sizeof got);
    }

    int64_t at = 0;
    buffer position = output_buffer(NULL, sizeof at, 0);
    /* On a GPU, these lie on both sides of the size up to which positions are held in 32 bits. */
    for (int64_t skipped = 0; skipped <= (target == target_gpu ? 6 : 0); ++skipped) {
        assert_ok(segops_argmax_i32(&context, segops_uniform(n - skipped, 1), x + skipped, out.data,
                                    position.data));
        read_buffer(&position, &at);
        assert_int_equal(at, n - 5 - skipped);
    }
    free_buffer(&position);
    assert_ok(segops_sync(&context));
    free_buffer(&out);
    free_buffer(&where.index);
    assert_ok(segops_free(&context, x));
}

/* At this n, narrow keys go in wide items. On the CPU the giant segment is left out of scope. */
static void ranks_past_2_to_the_32(void **state) {
    (void)state;
    const int64_t n = (INT64_C(1) << (target == target_gpu ? 32 : 31)) + 5, giant = n - 1003;
    const float few[] = {-1, 3, 2};
    float *const x = huge_zeros(n);
    const int64_t starts[] = {giant - 3, giant, n - 3};
    for (int i = 0; i < COUNT(starts); ++i)
        assert_ok(segops_copy(&context, x + starts[i], few, sizeof few));
    described where = describe_index(offsets_64, (const int64_t[]){1, giant, n - 3, n}, n, 3, 0);
    const int64_t first = target == target_gpu ? 0 : 1;
    const segops_segments seg = segops_range(where.seg, first, 3);
    const int64_t want[3][3] = {
        {giant - 2, giant - 1, 1}, {giant + 1, giant + 2, giant + 3}, {n - 2, n - 1, n - 3}};
    int64_t at[3][3];
    float least[3];
    buffer positions = output_buffer(NULL, sizeof at, 0),
           out = output_buffer(NULL, sizeof least, 0);
    assert_ok(segops_top_k_f32(&context, seg, x, 3, NULL, positions.data));
    assert_ok(segops_quantile_f32(&context, seg, x, 0, out.data));
    read_buffer(&positions, at);
    read_buffer(&out, least);
    for (int64_t s = first; s < 3; ++s) {
        assert_memory_equal(at[s], want[s], sizeof at[s]);
        assert_true(least[s] == -1);
    }
    free_buffer(&positions);
    free_buffer(&out);
    free_buffer(&where.index);
    assert_ok(segops_free(&context, x));
}

static void a_map_past_2_to_the_32(void **state) {
    (void)state;
    if (target != target_gpu)
        skip();
    const int64_t n = (INT64_C(1) << 32) + 5;
    int32_t *const ids = huge_zeros(n);
    described where =
        describe_index(offsets_64, (const int64_t[]){2, n - 8, n - 5, n - 2}, n, 3, 0);
    int32_t got[9];
    assert_ok(segops_offsets_to_ids(&context, where.seg, ids));
    assert_ok(segops_copy(&context, got, ids + n - COUNT(got), sizeof got));
    assert_memory_equal(got, ((const int32_t[]){0, 1, 1, 1, 2, 2, 2, 3, 3}), sizeof got);

    int64_t wide[4];
    buffer out = output_buffer(NULL, sizeof wide, 0);
    assert_ok(segops_ids_to_offsets_i64(&context, segops_sorted_ids(ids, n, 3), out.data));
    read_buffer(&out, wide);
    assert_memory_equal(wide, ((const int64_t[]){2, n - 8, n - 5, n - 2}), sizeof wide);
    assert_ok(segops_count_i64(&context, segops_unsorted_ids(ids, n, 4), out.data));
    read_buffer(&out, wide);
    assert_memory_equal(wide, ((const int64_t[]){n - 10, 3, 3, 2}), sizeof wide);

    /* Read as floats, the ids are too small to change a sum. */
    buffer five = input_buffer((const float[]){5, 6, 7}, 3 * sizeof(float), 0);
    float sums[9];
    assert_ok(
        segops_add_f32(&context, segops_uniform(n / 3, 3), (float *)ids, five.data, (float *)ids));
    assert_ok(segops_copy(&context, sums, ids + 2 * (n / 3) - 4, sizeof sums));
    assert_memory_equal(sums, ((const float[]){6, 6, 6, 6, 7, 7, 7, 7, 7}), sizeof sums);
    assert_ok(segops_copy(&context, sums, ids + n - 1, sizeof *sums));
    assert_true(sums[0] == 7);
    assert_ok(segops_sync(&context));
    free_buffer(&five);
    free_buffer(&out);
    free_buffer(&where.index);
    assert_ok(segops_free(&context, ids));
}

static void a_scan_past_2_to_the_32(void **state) {
    (void)state;
    if (target != target_gpu || is_slow)
        skip();
    const int64_t n = (INT64_C(1) << 32) + 6;
    described where = describe_index(offsets_64, (const int64_t[]){2, n - 5, n - 2}, n, 2, 0);
    const segops_segments layouts[] = {where.seg, segops_rows(segops_uniform(n / 2, 1), 2)};
    const int32_t want[][7] = {{-2, -1, 1, 2, 3, 1, 1},
                               {INT32_MIN, INT32_MIN + 1, INT32_MIN + 1, INT32_MIN + 2,
                                INT32_MIN + 2, INT32_MIN + 3, INT32_MIN + 3}};
    for (int i = 0; i < COUNT(layouts); ++i) {
        int32_t *const x = repeated(&(int32_t){1}, sizeof *x, n), got[7];
        if (x == NULL) {
            skip();
            return;
        }
        assert_ok(segops_cumsum_i32(&context, layouts[i], x, x));
        assert_ok(segops_copy(&context, got, x + n - COUNT(got), sizeof got));
        assert_memory_equal(got, want[i], sizeof got);
        assert_ok(segops_free(&context, x));
    }
    assert_ok(segops_sync(&context));
    free_buffer(&where.index);
}

static void segments_past_2_to_the_32(void **state) {
    (void)state;
    if (target != target_gpu)
        skip();
    const int64_t m = (INT64_C(1) << 32) + 5;
    const int64_t ids[] = {3, m - 7, m - 2, m - 2};
    int32_t *const out = huge_zeros(m);
    described where = describe_index(ids_64, ids, COUNT(ids), m, 0);
    int32_t got[8];
    assert_ok(segops_count_i32(&context, segops_if_empty(where.seg, 9), out));
    assert_ok(segops_copy(&context, got, out + m - COUNT(got), sizeof got));
    assert_memory_equal(got, ((const int32_t[]){9, 1, 9, 9, 9, 9, 2, 9}), sizeof got);

    buffer picked = output_buffer(NULL, COUNT(ids) * sizeof(int32_t), 0);
    assert_ok(segops_broadcast_i32(&context, where.seg, out, picked.data));
    read_buffer(&picked, got);
    assert_memory_equal(got, ((const int32_t[]){1, 1, 2, 2}), picked.bytes);
    free_buffer(&picked);

    assert_ok(
        segops_count_i32(&context, segops_if_empty(segops_range(where.seg, m - 3, m), 9), out));
    assert_ok(segops_count_i32(&context, segops_subset_i64(where.seg, where.index.data, 3), out));
    assert_ok(segops_copy(&context, got, out + m - COUNT(got), sizeof got));
    assert_memory_equal(got, ((const int32_t[]){9, 1, 9, 9, 9, 9, 2, 9}), sizeof got);

    /* Every one of the others was written too. */
    buffer total = output_buffer(NULL, sizeof(int32_t), 0);
    assert_ok(segops_sum_i32(&context, segops_uniform(m, 1), out, total.data));
    read_buffer(&total, got);
    assert_int_equal(got[0], (int32_t)(9 * (m - 3) + 4));

    /* Whole segments take a launch for every 2^30 places. */
    const segops_segments empties = segops_invariant(segops_uniform(0, m));
    assert_ok(segops_sum_i32(&context, segops_if_empty(empties, 7), NULL, out));
    assert_ok(segops_sum_i32(&context, segops_uniform(m, 1), out, total.data));
    read_buffer(&total, got);
    assert_int_equal(got[0], (int32_t)(7 * m));
    assert_ok(segops_sync(&context));
    free_buffer(&total);
    free_buffer(&where.index);
    assert_ok(segops_free(&context, out));
}

/* All ids are 0 but for the first, which is dropped, and one near the end. */
static void grouping_elements_past_2_to_the_31(void **state) {
    (void)state;
    if (target != target_gpu)
        skip();
    enum { m = 300 };
    const int64_t n = (INT64_C(1) << 31) + 9999;
    size_t bytes = 0;
    assert_ok(segops_group_bytes(segops_unsorted_ids_i32(NULL, n, m), &bytes));
    int64_t *const order = huge_zeros(3 * n + (int64_t)bytes / 4);
    int32_t *const ids = (int32_t *)(order + n);
    int64_t got[m + 1];
    buffer offsets = output_buffer(NULL, sizeof got, 0);
    assert_ok(segops_copy(&context, ids, &(int32_t){-1}, sizeof *ids));
    assert_ok(segops_copy(&context, ids + n - 2, &(int32_t){m - 1}, sizeof *ids));
    assert_ok(segops_group_i64(&context, segops_unsorted_ids(ids, n, m), offsets.data, order,
                               ids + n, bytes));
    read_buffer(&offsets, got);
    for (int s = 0; s <= m; ++s)
        assert_int_equal(got[s], s == 0 ? 0 : s < m ? n - 2 : n - 1);
    assert_ok(segops_copy(&context, got, order + n - 4, 4 * sizeof *got));
    assert_memory_equal(got, ((const int64_t[]){n - 3, n - 1, n - 2, 0}), 4 * sizeof *got);
    for (int64_t i = 0; i < n - 4; i += n / 999) {
        assert_ok(segops_copy(&context, got, order + i, sizeof *got));
        assert_int_equal(got[0], i + 1);
    }
    assert_ok(segops_sync(&context));
    free_buffer(&offsets);
    assert_ok(segops_free(&context, order));
}

static void grouping_segments_past_2_to_the_32(void **state) {
    (void)state;
    if (target != target_gpu)
        skip();
    const int64_t m = (INT64_C(1) << 32) + 5;
    const int64_t ids[] = {m - 2, m, 3, m - 7, m - 2, 2};
    int32_t *const offsets = huge_zeros(m + 1);
    described where = describe_index(unsorted_64, ids, COUNT(ids), m, 0);
    size_t bytes = 0;
    assert_ok(segops_group_bytes(where.seg, &bytes));
    buffer scratch = output_buffer(NULL, bytes, 1);
    buffer order = output_buffer(NULL, COUNT(ids) * sizeof(int32_t), 0);
    int32_t got[8];
    assert_ok(segops_group_i32(&context, where.seg, offsets, order.data, scratch.data, bytes));
    read_buffer(&scratch, NULL);
    read_buffer(&order, got);
    assert_memory_equal(got, ((const int32_t[]){5, 2, 3, 0, 4, 1}), order.bytes);
    assert_ok(segops_copy(&context, got, offsets + m + 1 - COUNT(got), sizeof got));
    assert_memory_equal(got, ((const int32_t[]){2, 3, 3, 3, 3, 3, 5, 5}), sizeof got);
    assert_ok(segops_sync(&context));
    free_buffer(&order);
    free_buffer(&scratch);
    free_buffer(&where.index);
    assert_ok(segops_free(&context, offsets));
}

int large_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunks_of_many_tiles),
        cmocka_unit_test(grids_of_many_blocks),
        cmocka_unit_test(a_long_sum_keeps_its_precision),
        cmocka_unit_test(long_scans_keep_their_precision),
        cmocka_unit_test(a_running_sum_carries_its_precision_from_tile_to_tile),
        cmocka_unit_test(a_cap_on_blocks_costs_no_precision),
        cmocka_unit_test(rows_keep_their_precision),
        cmocka_unit_test(components_past_2_to_the_31),
        cmocka_unit_test(elements_past_2_to_the_32),
        cmocka_unit_test(ranks_past_2_to_the_32),
        cmocka_unit_test(a_map_past_2_to_the_32),
        cmocka_unit_test(a_scan_past_2_to_the_32),
        cmocka_unit_test(segments_past_2_to_the_32),
        cmocka_unit_test(grouping_elements_past_2_to_the_31),
        cmocka_unit_test(grouping_segments_past_2_to_the_32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
