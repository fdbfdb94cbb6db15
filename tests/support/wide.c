#include "wide.h"
#include "placing.h"

#include <stdlib.h>

/* Entry i of `to` is column `column` of row rows[i], or of row i. */
static void take_column(void *to, const void *from, size_t bytes, int64_t count, int64_t width,
                        int64_t column, const int64_t *rows) {
    for (int64_t i = 0; i < count; ++i)
        memcpy((char *)to + (size_t)i * bytes,
               (const char *)from + (size_t)((rows != NULL ? rows[i] : i) * width + column) * bytes,
               bytes);
}

static bool has_positions(const pair_info *pair) { return strncmp(pair->op, "arg", 3) == 0; }

/* Makes it the order that sorts the shape's unsorted ids. */
static void sort_ids(int64_t *order, const shape *lengths, layout how) {
    const size_t bytes = (size_t)(lengths->m + 1) * sizeof(int64_t);
    int64_t *const ids = ids_of_shape(how, lengths);
    int64_t *const next = memcpy(allocate(bytes), lengths->offsets, bytes);
    for (int64_t i = 0, in_front = 0; i < lengths->n; ++i)
        order[ids[i] < 0 ? in_front++ : next[ids[i] < lengths->m ? ids[i] : lengths->m]++] = i;
    free(ids);
    free(next);
}

/* Turns positions in the arrays into those among the segments. One that is not in its segment stays
 * or becomes wrong. */
static void undo_order(int64_t *positions, const shape *lengths, const int64_t *order) {
    for (int64_t s = 0; s < lengths->m; ++s) {
        int64_t i = lengths->offsets[s];
        while (i < lengths->offsets[s + 1] && order[i] != positions[s])
            ++i;
        positions[s] = positions[s] >= 0 ? i : positions[s];
    }
}

void compare_columns(const trial *wide, const shape *lengths, wide_call call, int64_t heads,
                     const int64_t *order, const int64_t *rows) {
    uint64_t seed = 0;
    trial narrow = trial_begin(wide->pair, lengths, &seed);
    narrow.within = wide->within;
    narrow.has_fill = wide->has_fill;
    narrow.accumulates = wide->accumulates;
    narrow.fill = wide->fill;
    narrow.in_place = wide->in_place;
    for (int64_t column = 0; column < call.width; ++column) {
        for (int a = 0; a < wide->count; ++a) {
            const array_info *const array = &wide->pair->arrays[a];
            const bool single =
                array->role == role_weight || wide->pair->engine_kind == engine_tally;
            const size_t bytes = element_bytes(array->type);
            const int64_t count = array_length(array, lengths->n, lengths->m);
            take_column(narrow.before[a], wide->before[a], bytes, count,
                        single ? heads : call.width, single ? column * heads / call.width : column,
                        array->role == role_source ? rows
                        : is_per_element(array)    ? order
                                                   : NULL);
            if (wide->after[a] != NULL)
                take_column(narrow.after[a], wide->after[a], bytes, count, single ? 1 : call.width,
                            single ? 0 : column, is_per_element(array) ? order : NULL);
        }
        if (has_positions(wide->pair))
            undo_order(narrow.after[2], lengths, order);
        trial_compare(&narrow, call.how);
    }
    trial_end(&narrow);
}

/* No output outside the segments may change. */
static void expect_padding_untouched(const trial *wide, const placing *where, int64_t width) {
    const int a = wide->count - 1;
    const size_t bytes = (size_t)width * element_bytes(wide->pair->arrays[a].type);
    const char *const first = wide->before[wide->in_place > 0 ? wide->in_place - 1 : a];
    for (int64_t i = 0; i < where->n && is_per_element(&wide->pair->arrays[a]); ++i)
        if (!where->is_element[i])
            assert_memory_equal((char *)wide->after[a] + (size_t)i * bytes,
                                first + (size_t)i * bytes, bytes);
}

void check_wide(const pair_info *pair, shape lengths, wide_call call, uint64_t *seed) {
    placing where = place_shape(
        &lengths,
        (placing_choice){call.how, (call.indirect & pads) != 0, (call.indirect & permutes) != 0,
                         has_positions(pair), (call.indirect & reverses) != 0},
        seed);
    const shape flat = {where.n * call.width, lengths.m * call.width, NULL, 0};
    scope within = scope_random(call.kind, lengths.m, seed);
    trial wide = trial_begin(pair, &flat, seed);
    wide.within = &within;
    wide.has_fill = is_reduction(pair) && random_below(seed, 3) == 0;
    wide.fill = -3;
    if (can_accumulate(pair) && !wide.has_fill && random_below(seed, 2) == 0)
        trial_accumulate(&wide, seed);
    int64_t heads = has_weights(pair) ? 1 + random_below(seed, call.width < 8 ? call.width : 8) : 1;
    while (call.width % heads != 0)
        --heads;
    int64_t *const rows = allocate((size_t)where.n * sizeof *rows);
    for (int64_t i = 0; i < where.n; ++i)
        rows[i] = random_below(seed, where.n);
    buffer index = index_buffer(rows, (size_t)where.n, within.wide, 0);
    segops_segments seg = pair->type->parts == 1 ? segops_rows(where.seg, call.width) : where.seg;
    seg = heads > 1 ? segops_heads(seg, heads) : seg;
    if (call.indirect & gathers)
        seg = within.wide ? segops_gather(seg, (int64_t *)index.data)
                          : segops_gather(seg, (int32_t *)index.data);
    int64_t *const order = where.index_of;
    if (call.how >= unsorted_32 && !is_map(pair))
        sort_ids(order, &lengths, call.how);
    seg = lengths.m % 2 != 0 ? segops_invariant(seg) : seg;
    buffer scratch = lend_scratch(&seg, pair);
    int64_t *const sources = allocate((size_t)lengths.n * sizeof *sources);
    for (int64_t i = 0; i < lengths.n; ++i)
        sources[i] = call.indirect & gathers ? rows[order[i]] : order[i];
    wide.in_place = is_scan(pair) && random_below(seed, 2) != 0;

    assert_ok(trial_call(&wide, seg));
    assert_ok(segops_sync(&context));
    compare_columns(&wide, &lengths, call, heads, order, sources);
    expect_padding_untouched(&wide, &where, call.width);
    const uint64_t digest = trial_digest(&wide);
    wide.shifts[random_below(seed, wide.count)] = 1;
    assert_ok(trial_call(&wide, seg));
    assert_int_equal(trial_digest(&wide), digest);

    placing_free(&where);
    free_buffer(&index);
    read_buffer(&scratch, NULL);
    free_buffer(&scratch);
    free(rows);
    free(sources);
    trial_end(&wide);
    scope_free(&within);
    shape_free(&lengths);
}
