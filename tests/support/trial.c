#include "trial.h"
#include "reference.h"

#include <inttypes.h>
#include <stdlib.h>

described describe_index(layout how, const int64_t *index, int64_t n, int64_t m, bool shifted) {
    const size_t count = (size_t)(has_ids(how) ? n : m + 1);
    described result;
    if (how == ids_64 || how == offsets_64) {
        result.index = input_buffer(index, count * sizeof *index, shifted ? sizeof *index : 0);
        const int64_t *const wide = result.index.data;
        result.seg = has_ids(how) ? segops_sorted_ids(wide, n, m) : segops_offsets(wide, n, m);
        return result;
    }
    int32_t *const host = allocate(count * sizeof *host);
    for (size_t i = 0; i < count; ++i)
        host[i] = index[i] < INT32_MIN   ? INT32_MIN
                  : index[i] > INT32_MAX ? INT32_MAX
                                         : (int32_t)index[i];
    result.index = input_buffer(host, count * sizeof *host, shifted ? sizeof *host : 0);
    free(host);
    const int32_t *const narrow = result.index.data;
    result.seg = has_ids(how) ? segops_sorted_ids(narrow, n, m) : segops_offsets(narrow, n, m);
    return result;
}

described describe_shape(layout how, const shape *lengths, bool shifted) {
    const int64_t *const offsets = lengths->offsets;
    const int64_t m = lengths->m;
    if (how == uniform)
        return (described){segops_uniform(m > 0 ? lengths->n / m : 0, m), {0}};
    if (!has_ids(how))
        return describe_index(how, offsets, lengths->n, m, shifted);

    /* Padding is in no order. Some of it has a low word that looks like a valid id. */
    const int64_t in_front[] = {-1, INT64_MIN, -7, -(INT64_C(1) << 32)};
    const int64_t behind[] = {m, INT64_MAX, m + 9, INT64_C(1) << 32};
    int64_t *const ids = allocate((size_t)lengths->n * sizeof *ids);
    for (int64_t i = 0, s = 0; i < lengths->n; ++i) {
        while (s < m && offsets[s + 1] <= i)
            ++s;
        ids[i] = i < offsets[0] ? in_front[i % 4] : s == m ? behind[i % 4] : s;
    }
    const described result = describe_index(how, ids, lengths->n, m, shifted);
    free(ids);
    return result;
}

trial trial_begin(const pair_info *pair, const shape *lengths, uint64_t *seed) {
    trial t = {.pair = pair, .lengths = lengths};
    for (const array_info *array = pair->arrays; array->type != NULL; ++array, ++t.count) {
        const int64_t length = array_length(array, lengths->n, lengths->m);
        t.bytes[t.count] = (size_t)length * element_bytes(array->type);
        t.arrays[t.count] = allocate(t.bytes[t.count]);
        if (!is_written(array))
            fill_random(array->type->scalar, t.arrays[t.count], length * array->type->parts, seed);
    }
    return t;
}

void trial_end(trial *old) {
    for (int a = 0; a < old->count; ++a)
        free(old->arrays[a]);
}

segops_status trial_call(trial *t, segops_segments seg) {
    buffer buffers[max_arrays];
    void *pointers[max_arrays];
    for (int a = 0; a < t->count; ++a) {
        const array_info *const array = &t->pair->arrays[a];
        const size_t shift = t->shifted ? array->type->scalar_bytes : 0;
        buffers[a] = is_written(array) ? output_buffer(NULL, t->bytes[a], shift)
                                       : input_buffer(t->arrays[a], t->bytes[a], shift);
        pointers[a] = buffers[a].data;
    }
    const segops_status status =
        t->pair->call(&context, t->has_fill ? segops_if_empty(seg, t->fill) : seg, pointers);
    for (int a = 0; a < t->count; ++a) {
        if (is_written(&t->pair->arrays[a]))
            read_buffer(&buffers[a], t->arrays[a]);
        free_buffer(&buffers[a]);
    }
    return status;
}

static void compare_reduction(const trial *t, layout how) {
    reduction_reference *const reference = find_reduction_reference(t->pair->op);
    const int64_t *const offsets = t->lengths->offsets;
    for (int64_t s = 0; s < t->lengths->m; ++s) {
        const expectation want = reference(t->pair, t->arrays, offsets[s], offsets[s + 1]);
        const bool filled = t->has_fill && offsets[s] == offsets[s + 1];
        int at = 0;
        for (int a = 0; a < t->count; ++a) {
            const type_info *const type = t->pair->arrays[a].type;
            for (int k = 0; k < type->parts && is_written(&t->pair->arrays[a]); ++k, ++at) {
                const number got = read_number(type->scalar, t->arrays[a], s * type->parts + k);
                const number value = filled ? t->fill : want.value[at];
                if (!is_close(type->scalar, got, value, want.scale[at]))
                    fail_msg("%s, layout %d, n %" PRId64 ", m %" PRId64 ": segment %" PRId64
                             " [%" PRId64 ", %" PRId64 ") has %.20Lg at %d, not %.20Lg",
                             t->pair->name, how, t->lengths->n, t->lengths->m, s, offsets[s],
                             offsets[s + 1], got, at, value);
            }
        }
    }
}

void trial_check(trial *t, layout how) {
    described where = describe_shape(how, t->lengths, t->shifted);
    assert_ok(trial_call(t, where.seg));
    assert_ok(segops_sync(&context));
    free_buffer(&where.index);
    compare_reduction(t, how);
}

static bool is_uniform(const shape *lengths) {
    for (int64_t s = 0; s <= lengths->m; ++s)
        if (lengths->offsets[s] * lengths->m != s * lengths->n)
            return false;
    return lengths->m > 0 || lengths->n == 0;
}

void trial_check_layouts(trial *t) {
    for (layout how = ids_32; how <= (is_uniform(t->lengths) ? uniform : offsets_64); ++how)
        trial_check(t, how);
}

uint64_t trial_digest(const trial *t) {
    uint64_t digest = 0;
    for (int a = 0; a < t->count; ++a)
        for (size_t i = 0; i < t->bytes[a] && is_written(&t->pair->arrays[a]); ++i)
            digest = (digest ^ ((const unsigned char *)t->arrays[a])[i]) * 0x100000001b3U;
    return digest;
}

bool trial_outputs_are_dirt(const trial *t) {
    for (int a = 0; a < t->count; ++a)
        for (size_t i = 0; i < t->bytes[a] && is_written(&t->pair->arrays[a]); ++i)
            if (((const unsigned char *)t->arrays[a])[i] != dirt)
                return false;
    return true;
}
