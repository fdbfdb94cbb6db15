/* User-defined operations: what their hooks are told, and how often. */
#define SEGOPS_CUSTOM
#include "custom/operations.h"
#include "support/trial.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct observation {
    const spying_operation *op;
    const shape *lengths;
    layout how;
    int64_t width;
    bool gathers;    /* from the far end */
    int64_t *places; /* as scope_places gives them, less what the condition refuses */
    element_log *elements;
    segment_log *segments;
} observation;

static observation observe(const spying_operation *op, const shape *lengths, layout how,
                           int64_t width, const scope *within, uint64_t *seed) {
    const bool gathers = op->reduces && op->is_full && random_below(seed, 4) == 0;
    int64_t *const rows = allocate((size_t)lengths->n * sizeof *rows);
    for (int64_t i = 0; i < lengths->n; ++i)
        rows[i] = lengths->n - 1 - i;
    buffer index = index_buffer(rows, (size_t)lengths->n, false, 0);
    free(rows);
    const size_t m = (size_t)lengths->m;
    scope condition = scope_random(by_mask, lengths->m, seed);
    described where = describe_shape(how, lengths, 0);
    scoped narrowed =
        scope_apply(within, gathers ? segops_gather_i32(where.seg, index.data) : where.seg);
    buffer offsets = input_buffer(lengths->offsets, (m + 1) * sizeof(int64_t), 0);
    buffer allowed = input_buffer(condition.mask, m, 0);
    buffer elements = zeroed_buffer((size_t)(lengths->n * width) * sizeof(element_log));
    buffer segments = zeroed_buffer(m * (size_t)width * sizeof(segment_log));
    const spy args = {offsets.data,       width,       elements.data, segments.data,
                      narrowed.mask.data, allowed.data};
    assert_ok(
        op->call(&context, width > 1 ? segops_rows(narrowed.seg, width) : narrowed.seg, args));
    assert_ok(segops_sync(&context));

    const observation seen = {op,
                              lengths,
                              how,
                              width,
                              gathers,
                              scope_places(within, lengths->m),
                              read_and_free(&elements),
                              read_and_free(&segments)};
    for (size_t s = 0; s < m && op->has_condition; ++s)
        seen.places[s] = condition.mask[s] != 0 ? seen.places[s] : -1;
    free_buffer(&allowed);
    free_buffer(&index);
    free_buffer(&offsets);
    free_buffer(&where.index);
    scoped_free(&narrowed);
    scope_free(&condition);
    return seen;
}

static void check_elements(const observation *seen) {
    int64_t *const ids = ids_of_shape(seen->how, seen->lengths);
    for (int64_t at = 0; at < seen->lengths->n * seen->width; ++at) {
        const int64_t i = at / seen->width;
        const int64_t s = ids[i];
        const element_log *const entry = &seen->elements[at];
        if (entry->calls != (s >= 0 && s < seen->lengths->m && seen->places[s] >= 0))
            fail_msg("%s, layout %d: element %" PRId64 " was visited %" PRId64 " times",
                     seen->op->name, seen->how, i, entry->calls);
        if (entry->calls > 0 && seen->op->is_full) {
            const int64_t local = seen->how >= unsorted_32 ? -1 : i - seen->lengths->offsets[s];
            const segops_element want = {s, local, i, seen->gathers ? seen->lengths->n - 1 - i : i,
                                         at % seen->width};
            assert_memory_equal(&entry->told, &want, sizeof want);
        }
    }
    free(ids);
}

static void check_segments(const observation *seen) {
    const int64_t *const offsets = seen->lengths->offsets;
    for (int64_t at = 0; at < seen->lengths->m * seen->width; ++at) {
        const int64_t s = at / seen->width, column = at % seen->width;
        const segment_log *const entry = &seen->segments[at];
        assert_int_equal(entry->calls, seen->op->reduces && seen->places[s] >= 0);
        if (entry->calls == 0)
            continue;
        uint64_t total = 0;
        for (int64_t i = offsets[s]; i < offsets[s + 1]; ++i)
            total += term_of(i * seen->width + column);
        assert_int_equal(entry->total, total);
        assert_int_equal(entry->fetched, offsets[s + 1] - offsets[s]);
        assert_int_equal(entry->told.segment, s);
        assert_int_equal(entry->told.column, column);
        assert_int_equal(entry->told.place, seen->places[s]);
        assert_int_equal(entry->told.empty, offsets[s] == offsets[s + 1]);
    }
}

static void hooks_run_once_and_only_in_scope(void **state) {
    static const char *const names[] = {"L1",   "L10",    "L600",  "one",   "zipf", "giant",
                                        "gaps", "sparse", "mixed", "mixed", "L9000"};
    const spying_operation *const op = *state;
    uint64_t seed = (uint64_t)(op - spying_operations);
    for (int round = 0; round < 8 * scope_kinds; ++round) {
        const unsigned kind = round < 24 ? 0 : scope_kind(round) | (round % 7 == 0 ? by_cap : 0);
        const layout last = op->reduces || kind & by_list ? uniform : unsorted_64;
        const layout how = (layout)random_below(&seed, last + 1);
        const int64_t width = round % 4 != 2 ? 1 : 2 + random_below(&seed, INT64_C(1) << round % 9);
        const int64_t cells = round % 5 == 0    ? 700
                              : is_slow         ? 20000
                              : round % 16 == 1 ? 1200000
                                                : 90000;
        const int64_t n = cells / width + 16;
        const int64_t length =
            1 + random_below(&seed, INT64_C(1) << random_below(&seed, 14)) / width;
        shape lengths = how == uniform ? shape_uniform(length, n / length + 1)
                                       : shape_named(names[round % COUNT(names)], n, &seed);
        scope within = scope_random(kind, lengths.m, &seed);
        pretend_multiprocessors(round % 3 != 1);
        const observation seen = observe(op, &lengths, how, width, &within, &seed);
        check_elements(&seen);
        check_segments(&seen);
        free(seen.places);
        free(seen.elements);
        free(seen.segments);
        scope_free(&within);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

static void check_size(const sized_operation *op, const shape *lengths, layout how, unsigned kind,
                       uint64_t *seed) {
    const size_t bytes = op->bytes;
    uint8_t *const x = allocate((size_t)lengths->n * bytes);
    for (size_t i = 0; i < (size_t)lengths->n * bytes; ++i)
        x[i] = (uint8_t)next_random(seed);
    scope within = scope_random(kind, lengths->m, seed);
    described where = describe_shape(how, lengths, 0);
    scoped narrowed = scope_apply(&within, where.seg);
    buffer in = input_buffer(x, (size_t)lengths->n * bytes, 0);
    buffer out = output_buffer(NULL, (size_t)lengths->m * bytes, 0);
    assert_ok(op->call(&context, narrowed.seg, (byte_arrays){in.data, out.data}));

    uint8_t *const got = read_and_free(&out);
    int64_t *const places = scope_places(&within, lengths->m);
    for (size_t at = 0; at < (size_t)lengths->m * bytes; ++at) {
        unsigned sum = 0;
        for (int64_t i = lengths->offsets[at / bytes]; i < lengths->offsets[at / bytes + 1]; ++i)
            sum += x[(size_t)i * bytes + at % bytes];
        assert_int_equal(got[at], places[at / bytes] >= 0 ? sum % 256 : dirt);
    }
    free(places);
    free(got);
    free(x);
    free_buffer(&in);
    free_buffer(&where.index);
    scoped_free(&narrowed);
    scope_free(&within);
}

static void states_of_any_size(void **state) {
    (void)state;
    const unsigned kinds[] = {0, by_mask, by_list};
    uint64_t seed = 1;
    for (int round = 0; round < 12 * COUNT(sized_operations); ++round) {
        shape lengths = shape_named(round % 12 < 6 ? "mixed" : "giant", 20000, &seed);
        pretend_multiprocessors(round % 12 < 6);
        check_size(&sized_operations[round / 12], &lengths, round % 2 ? ids_32 : offsets_32,
                   kinds[round % 3], &seed);
        shape_free(&lengths);
    }
    pretend_multiprocessors(0);
}

static void all_ten_variants_of_tnl(void **state) {
    (void)state;
    const float x[] = {1, 5, 2, 7, 3, 9, 9, 4};
    const shape lengths = {8, 5, (int64_t[]){0, 3, 5, 5, 7, 8}, 0};
    const float sums[] = {8, 10, 0, 18, 4};
    const float greatest[] = {5, 7, 0, 9, 4};
    const int64_t locals[] = {1, 0, -1, 0, 0};
    described where = describe_shape(offsets_32, &lengths, 0);
    buffer in = input_buffer(x, sizeof x, 0);
    buffer list = input_buffer((const int32_t[]){3, 0, 2}, 3 * sizeof(int32_t), 0);
    const struct {
        segops_segments seg;
        bool with_if;
        int64_t places[5];
    } variants[] = {
        {where.seg, false, {0, 1, 2, 3, 4}},
        {segops_range(where.seg, 1, 4), false, {-1, 1, 2, 3, -1}},
        {segops_subset_i32(where.seg, list.data, 3), false, {1, -1, 2, 0, -1}},
        {where.seg, true, {0, -1, 2, -1, 4}},
        {segops_range(where.seg, 0, 4), true, {0, -1, 2, -1, -1}},
    };
    for (int v = 0; v < 2 * COUNT(variants); ++v) {
        tnl_result got[5];
        for (int s = 0; s < 5; ++s)
            got[s] = (tnl_result){-1, -1, -1};
        buffer out = output_buffer(got, sizeof got, 0);
        assert_ok(tnl_reduce(&context, variants[v / 2].seg, v % 2 != 0, variants[v / 2].with_if,
                             (tnl_arrays){in.data, out.data}));
        read_buffer(&out, got);
        for (int s = 0; s < 5; ++s) {
            const bool stored = variants[v / 2].places[s] >= 0;
            assert_int_equal(got[s].place, variants[v / 2].places[s]);
            assert_true(got[s].value == (!stored ? -1 : v % 2 != 0 ? greatest[s] : sums[s]));
            assert_int_equal(got[s].local, stored && v % 2 != 0 ? locals[s] : -1);
        }
        free_buffer(&out);
    }
    free_buffer(&list);
    free_buffer(&in);
    free_buffer(&where.index);
}

#define JOINS(state, a, b, want)                                                                   \
    assert_true(state##_join(state##_identity(), state##_join(a, b)) == (want) &&                  \
                state##_join(state##_join(b, state##_identity()), a) == (want))

static void ready_made_states(void **state) {
    (void)state;
    JOINS(segops_by_sum_f64, 1.5, -4, -2.5);
    JOINS(segops_by_sum_i32, INT32_MAX, 1, INT32_MIN);
    JOINS(segops_by_prod_f32, 1.5F, -4, -6);
    JOINS(segops_by_prod_i64, INT64_MAX, 2, -2);
    JOINS(segops_by_max_f32, -INFINITY, -INFINITY, -INFINITY);
    JOINS(segops_by_max_i32, INT32_MIN, INT32_MIN, INT32_MIN);
    JOINS(segops_by_max_u32, 0, UINT32_MAX, UINT32_MAX);
    JOINS(segops_by_min_u64, UINT64_MAX, 3, 3);
    JOINS(segops_by_min_i64, INT64_MAX, INT64_MAX, INT64_MAX);
    JOINS(segops_by_bit_and_i32, -2, -3, -4);
    JOINS(segops_by_bit_or_u32, 6, 3, 7);
    JOINS(segops_by_bit_xor_u64, 6, 3, 5);
    for (int bits = 0; bits < 4; ++bits) {
        JOINS(segops_by_logical_and, bits & 1, bits & 2, bits == 3);
        JOINS(segops_by_logical_or, bits & 1, bits & 2, bits != 0);
    }
    const segops_vec3d v = segops_by_sum_vec3d_join(
        (segops_vec3d){1, 2, 3},
        segops_by_sum_vec3d_join(segops_by_sum_vec3d_identity(), (segops_vec3d){10, 20, 30}));
    assert_true(v.x == 11 && v.y == 22 && v.z == 33);
}

SEGOPS_FN void count_call(const spy *a, segops_element element) {
    ++a->elements[element.index].calls;
}
SEGOPS_MAP(compiled_as_c, spy, count_call);

static void refusals(void **state) {
    (void)state;
    const spy none = {0};
    const int32_t ids[] = {0};
    for (int i = 0; i < COUNT(spying_operations); ++i) {
        const spying_operation *const op = &spying_operations[i];
        assert_status(op->call(NULL, segops_uniform(1, 1), none), SEGOPS_ERROR_NULL_POINTER);
        assert_status(op->call(&context, segops_uniform(-1, 1), none), SEGOPS_ERROR_SIZE);
        assert_status(op->call(&context, segops_if_empty(segops_uniform(1, 1), 0), none),
                      SEGOPS_ERROR_UNSUPPORTED);
        if (op->reduces)
            assert_status(op->call(&context, segops_unsorted_ids(ids, 1, 1), none),
                          SEGOPS_ERROR_UNSORTED);
        assert_ok(op->call(&context, segops_uniform(1, 0), none));
    }
    element_log entry = {0};
    assert_status(compiled_as_c(&context, segops_uniform(1, 1), (spy){.elements = &entry}),
                  target == target_cpu ? SEGOPS_OK : SEGOPS_ERROR_NOT_BUILT);
    assert_int_equal(entry.calls, target == target_cpu);
}

int custom_tests(void) {
    struct CMUnitTest tests[4 + COUNT(spying_operations)] = {
        cmocka_unit_test(states_of_any_size), cmocka_unit_test(all_ten_variants_of_tnl),
        cmocka_unit_test(ready_made_states), cmocka_unit_test(refusals)};
    for (int i = 0; i < COUNT(spying_operations); ++i)
        tests[4 + i] =
            (struct CMUnitTest){spying_operations[i].name, hooks_run_once_and_only_in_scope, NULL,
                                NULL, (void *)&spying_operations[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
