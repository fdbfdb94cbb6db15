#include "trial.h"
#include "impl/core/routes.h"
#include "reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define DESCRIBE(how, index, n, m)                                                                 \
    ((how) >= unsorted_32 ? segops_unsorted_ids(index, n, m)                                       \
     : has_ids(how)       ? segops_sorted_ids(index, n, m)                                         \
                          : segops_offsets(index, n, m))

described describe_index(layout how, const int64_t *index, int64_t n, int64_t m, int shift) {
    const size_t count = (size_t)(has_ids(how) ? n : m + 1);
    const bool wide = how == ids_64 || how == offsets_64 || how == unsorted_64;
    const buffer stored = index_buffer(index, count, wide, (size_t)shift);
    return (described){wide ? DESCRIBE(how, (int64_t *)stored.data, n, m)
                            : DESCRIBE(how, (int32_t *)stored.data, n, m),
                       stored};
}

int64_t *ids_of_shape(layout how, const shape *lengths) {
    /* Padding is in no order. Some of it has a low word that looks like a valid id. */
    const int64_t *const offsets = lengths->offsets;
    const int64_t m = lengths->m;
    const int64_t in_front[] = {-1, INT64_MIN, -7, -(INT64_C(1) << 32)};
    const int64_t behind[] = {m, INT64_MAX, m + 9, INT64_C(1) << 32};
    int64_t *const ids = allocate((size_t)lengths->n * sizeof *ids);
    uint64_t seed = (uint64_t)m;
    for (int64_t i = 0, s = 0; i < lengths->n; ++i) {
        while (s < m && offsets[s + 1] <= i)
            ++s;
        const int64_t place = how >= unsorted_32 ? random_below(&seed, i + 1) : i;
        ids[i] = place < i ? ids[place] : 0;
        ids[place] = i < offsets[0] ? in_front[i % 4] : s == m ? behind[i % 4] : s;
    }
    return ids;
}

described describe_shape(layout how, const shape *lengths, int shift) {
    const int64_t m = lengths->m;
    if (how == uniform)
        return (described){segops_uniform(m > 0 ? lengths->n / m : 0, m), {0}};
    if (!has_ids(how))
        return describe_index(how, lengths->offsets, lengths->n, m, shift);
    int64_t *const ids = ids_of_shape(how, lengths);
    const described result = describe_index(how, ids, lengths->n, m, shift);
    free(ids);
    return result;
}

buffer lend_scratch(segops_segments *seg, const pair_info *pair) {
    size_t bytes = 0;
    assert_ok(segops_scratch_bytes(*seg, SEGOPS_SCRATCH_UNSORTED, pair->code, &bytes));
    const buffer scratch = output_buffer(NULL, bytes, 1);
    *seg = segops_scratch(*seg, scratch.data, bytes);
    return scratch;
}

/* Keeps a long product away from 0 and infinity, and a total weight away from 0. */
static void condition_inputs(const trial *t) {
    const scalar_kind kind = t->pair->type->scalar;
    const bool is_product = strcmp(t->pair->op, "prod") == 0 || strcmp(t->pair->op, "cumprod") == 0;
    if (!is_product && strcmp(t->pair->op, "weighted_mean") != 0)
        return;
    for (int64_t i = 0; i < t->lengths->n; ++i) {
        const number x = read_number(kind, t->before[0], i);
        write_number(kind, t->before[0], i,
                     !is_product        ? fabsl(x)
                     : is_integer(kind) ? (number)((int64_t)x | 1)
                                        : copysignl(1 + (fabsl(x) - 1.125L) / 200, x));
    }
}

trial trial_begin(const pair_info *pair, const shape *lengths, uint64_t *seed) {
    trial t = {.pair = pair, .lengths = lengths};
    for (const array_info *array = pair->arrays; array->type != NULL; ++array, ++t.count) {
        const int64_t length = array_length(array, lengths->n, lengths->m);
        const size_t bytes = t.bytes[t.count] = (size_t)length * element_bytes(array->type);
        t.before[t.count] = memset(allocate(bytes), dirt, bytes);
        t.after[t.count] = is_written(array) ? allocate(bytes) : NULL;
        if (is_read(array))
            fill_random(array->type->scalar, t.before[t.count], length * array->type->parts, seed);
    }
    condition_inputs(&t);
    return t;
}

void trial_accumulate(trial *t, uint64_t *seed) {
    const type_info *const type = t->pair->arrays[t->count - 1].type;
    fill_random(type->scalar, t->before[t->count - 1], t->lengths->m * type->parts, seed);
    t->accumulates = true;
}

void trial_add_specials(const trial *t, uint64_t *seed) {
    const number specials[] = {NAN, INFINITY, -INFINITY};
    const int parts = t->pair->arrays[0].type->parts;
    for (int64_t s = -1; s <= t->lengths->m; ++s) {
        const int64_t begin = s < 0 ? 0 : t->lengths->offsets[s];
        const int64_t end = s < t->lengths->m ? t->lengths->offsets[s + 1] : t->lengths->n;
        const bool all = s < 0 || s == t->lengths->m || s % 7 == 0;
        const int64_t one =
            begin < end && s % 2 != 0 ? random_below(seed, (end - begin) * parts) : -1;
        for (int64_t i = 0; i < (end - begin) * parts; ++i)
            if (all || i == one)
                write_number(t->pair->arrays[0].type->scalar, t->before[0], begin * parts + i,
                             specials[(s + 1) % 3]);
    }
}

void trial_end(trial *old) {
    for (int a = 0; a < old->count; ++a) {
        free(old->before[a]);
        free(old->after[a]);
    }
}

static const void *first_contents(const trial *t, int array) {
    return t->before[t->in_place > 0 && array == t->count - 1 ? t->in_place - 1 : array];
}

segops_status trial_call(trial *t, segops_segments seg) {
    buffer buffers[max_arrays];
    void *pointers[max_arrays] = {0};
    for (int a = 0; a < t->count; ++a) {
        const size_t shift = (size_t)t->shifts[a] * t->pair->arrays[a].type->scalar_bytes;
        buffers[a] = (t->after[a] != NULL ? output_buffer : input_buffer)(first_contents(t, a),
                                                                          t->bytes[a], shift);
        pointers[a] = buffers[a].data;
    }
    if (t->in_place > 0)
        pointers[t->in_place - 1] = pointers[t->count - 1];
    seg = t->longest > 0 ? segops_longest(seg, t->longest) : seg;
    seg = t->accumulates ? segops_accumulate(seg) : seg;
    scoped narrowed = scope_apply(t->within, t->has_fill ? segops_if_empty(seg, t->fill) : seg);
    const segops_status status = t->pair->call(&context, narrowed.seg, pointers);
    for (int a = 0; a < t->count; ++a) {
        if (t->after[a] != NULL)
            read_buffer(&buffers[a], t->after[a]);
        free_buffer(&buffers[a]);
    }
    scoped_free(&narrowed);
    return status;
}

/* Compares entry `index` of every output. */
static void compare(const trial *t, layout how, int64_t index, const expectation *want,
                    bool filled) {
    for (int a = 0, at = 0; a < t->count; ++a) {
        const type_info *const type = t->pair->arrays[a].type;
        for (int k = 0; k < type->parts && t->after[a] != NULL; ++k, ++at) {
            const number got = read_number(type->scalar, t->after[a], index * type->parts + k);
            const number value = filled && strcmp(t->pair->arrays[a].name, "position") != 0
                                     ? t->fill
                                     : want->value[at];
            if (!is_close(type->scalar, got, value, want->scale[at]))
                fail_msg("%s, layout %d, n %" PRId64 ", m %" PRId64 ": output %" PRId64
                         ", part %d is %.20Lg, not %.20Lg",
                         t->pair->name, how, t->lengths->n, t->lengths->m, index, at, got, value);
        }
    }
}

static void expect_untouched(const trial *t, int64_t index) {
    for (int a = 0; a < t->count; ++a) {
        const size_t bytes = element_bytes(t->pair->arrays[a].type);
        if (t->after[a] != NULL)
            assert_memory_equal((const char *)t->after[a] + (size_t)index * bytes,
                                (const char *)first_contents(t, a) + (size_t)index * bytes, bytes);
    }
}

static void compare_reduction(const trial *t, layout how, const int64_t *places) {
    reduction_reference *const reference = find_reduction_reference(t->pair->op);
    const int64_t *const offsets = t->lengths->offsets;
    assert_non_null(reference);
    for (int64_t s = 0; s < t->lengths->m; ++s) {
        if (places[s] < 0) {
            expect_untouched(t, s);
            continue;
        }
        expectation want = reference(t->pair, t->before, offsets[s], offsets[s + 1]);
        want = t->accumulates ? accumulated(want, t->pair, t->before[t->count - 1], s) : want;
        compare(t, how, s, &want, t->has_fill && offsets[s] == offsets[s + 1]);
    }
}

static void compare_map(const trial *t, layout how, const int64_t *places) {
    map_reference *const reference = find_map_reference(t->pair->op);
    int64_t *const ids = ids_of_shape(how, t->lengths);
    assert_non_null(reference);
    for (int64_t i = 0; i < t->lengths->n; ++i) {
        if (ids[i] >= 0 && ids[i] < t->lengths->m && places[ids[i]] >= 0) {
            const expectation want = reference(t->pair, t->before, i, ids[i]);
            compare(t, how, i, &want, false);
        } else {
            expect_untouched(t, i);
        }
    }
    free(ids);
}

static void compare_scan(const trial *t, layout how, const int64_t *places) {
    scan_reference *const reference = find_scan_reference(t->pair->op);
    const int64_t *const offsets = t->lengths->offsets;
    scanned *const each = allocate((size_t)t->lengths->n * sizeof *each);
    assert_non_null(reference);
    int64_t i = 0;
    for (int64_t s = 0; s < t->lengths->m; ++s) {
        if (places[s] < 0)
            continue;
        for (; i < offsets[s]; ++i)
            expect_untouched(t, i);
        reference(t->pair, t->before, i, offsets[s + 1], each + i);
        for (; i < offsets[s + 1]; ++i)
            compare(t, how, i, &(expectation){{each[i].value}, {each[i].scale}}, false);
    }
    for (; i < t->lengths->n; ++i)
        expect_untouched(t, i);
    free(each);
}

void trial_check(trial *t, layout how) {
    described where = describe_shape(how, t->lengths, t->shifts[max_arrays]);
    assert_ok(trial_call(t, t->cap > 0 ? segops_max_blocks(where.seg, t->cap) : where.seg));
    assert_ok(segops_sync(&context));
    free_buffer(&where.index);
    trial_compare(t, how);
}

void trial_check_routes(trial *t, layout how) {
    trial_check(t, how);
    const int taken = context.impl.route;
    const bool is_masked = t->within != NULL && (t->within->kind & by_mask) != 0;
    const bool in_teams = taken == segops_impl_route_teams;
    if (taken != segops_impl_route_direct && !(in_teams && (is_scan(t->pair) || how == uniform)))
        return;
    context.impl.forced_route = is_map(t->pair)    ? segops_impl_route_elements
                                : is_masked        ? segops_impl_route_whole
                                : is_scan(t->pair) ? segops_impl_route_tiles
                                : how == uniform   ? segops_impl_route_slices
                                                   : segops_impl_route_chunks;
    trial_check(t, how);
    context.impl.forced_route = segops_impl_no_route;
}

void trial_compare(const trial *t, layout how) {
    int64_t *const places = scope_places(t->within, t->lengths->m);
    (is_reduction(t->pair) ? compare_reduction
     : is_scan(t->pair)    ? compare_scan
                           : compare_map)(t, how, places);
    free(places);
}

static bool is_uniform(const shape *lengths) {
    for (int64_t s = 0; s <= lengths->m; ++s)
        if (lengths->offsets[s] * lengths->m != s * lengths->n)
            return false;
    return lengths->m > 0 || lengths->n == 0;
}

void trial_check_layouts(trial *t) {
    const bool listed = t->within != NULL && (t->within->kind & by_list) != 0;
    const bool any_order = !listed && (is_map(t->pair) || t->pair->engine_kind == engine_tally);
    for (layout how = ids_32; how <= (any_order ? unsorted_64 : uniform); ++how) {
        if (how == uniform && !is_uniform(t->lengths))
            continue;
        trial_check_routes(t, how);
        if (target != target_cpu && is_reduction(t->pair) && t->within == NULL) {
            t->cap = how == ids_32 || how == offsets_32 ? 1 : 999;
            trial_check(t, how);
            t->cap = 0;
        }
    }
}

void trial_check_alignments(trial *t, layout how) {
    uint64_t seed = (uint64_t)t->lengths->n;
    trial_check(t, how);
    const uint64_t digest = trial_digest(t);
    for (int round = 0; round < 3; ++round) { /* all alike, the second alone, and at random */
        for (int a = 0; a <= max_arrays; ++a)
            t->shifts[a] = round < 2 ? round == 0 || a == 1 : (int)random_below(&seed, 32);
        trial_check(t, how);
        assert_int_equal(trial_digest(t), digest);
    }
    memset(t->shifts, 0, sizeof t->shifts);
}

uint64_t trial_digest(const trial *t) {
    uint64_t digest = 0;
    for (int a = 0; a < t->count; ++a)
        for (size_t i = 0; i < t->bytes[a] && t->after[a] != NULL; ++i)
            digest = (digest ^ ((const unsigned char *)t->after[a])[i]) * 0x100000001b3U;
    return digest;
}

bool trial_wrote_nothing(const trial *t) {
    for (int a = 0; a < t->count; ++a)
        if (t->after[a] != NULL && memcmp(t->after[a], first_contents(t, a), t->bytes[a]) != 0)
            return false;
    return true;
}
