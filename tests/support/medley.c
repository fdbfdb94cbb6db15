#include "medley.h"
#include "trial.h"

#include <math.h>
#include <stdlib.h>

enum { small, large, wide };
enum { row_width = 12 };
enum { by_ids = 1, in_list = 2, in_mask = 4 };

static const struct {
    const char *pair;
    int shape;
    unsigned how;
} table[medley_calls] = {
    {"sum_f32", large, by_ids},     {"sum_f32", large, 0},
    {"sum_f32", large, in_list},    {"sum_f32", wide, 0},
    {"softmax_f32", large, by_ids}, {"cumsum_f32", large, 0},
    {"sum_f32", small, by_ids},     {"sum_f32", small, 0},
    {"mean_f32", large, in_mask},   {"sum_f32", wide, by_ids | in_list},
    {"cumsum_f32", wide, by_ids},   {"softmax_f32", large, in_list},
    {"mul_f32", large, 0},          {"mul_f32", large, by_ids | in_list},
    {"select_i32", large, 0},
};

static bool selects(int call) { return find_pair(table[call].pair)->engine_kind == engine_select; }

static segops_segments segments_of(const medley *calls, int call) {
    const int k = table[call].shape;
    const unsigned how = table[call].how;
    const int64_t n = calls->shapes[k].n, m = calls->shapes[k].m;
    if (selects(call))
        return segops_uniform(1, n);
    segops_segments seg = how & by_ids ? segops_sorted_ids_i32(calls->shapes[k].ids.data, n, m)
                                       : segops_offsets_i64(calls->shapes[k].offsets.data, n, m);
    if (how & in_list)
        seg = segops_subset_i64(seg, calls->shapes[k].list.data, calls->shapes[k].listed);
    if (how & in_mask)
        seg = segops_where(seg, calls->mask.data);
    return k == wide ? segops_rows(seg, row_width) : seg;
}

/* Points to each array of a call, and returns where its outputs end. */
static size_t bind_arrays(const medley *calls, int call, char *outputs, void **pointers) {
    const segops_segments seg = segments_of(calls, call);
    size_t at = calls->starts[call];
    for (const array_info *array = find_pair(table[call].pair)->arrays; array->type; ++array) {
        if (is_written(array)) {
            *pointers++ = outputs != NULL ? outputs + at : NULL;
            at += (size_t)(array_length(array, seg.impl.n, seg.impl.m) * seg.impl.width) *
                  element_bytes(array->type);
        } else {
            *pointers++ = array->type->scalar == kind_u8 ? calls->mask.data : calls->x.data;
        }
    }
    return at;
}

static segops_status run_calls(const medley *calls, segops_context *ctx, char *outputs, int first,
                               int end) {
    segops_status status = SEGOPS_OK;
    for (int call = first; call < end && status == SEGOPS_OK; ++call) {
        void *pointers[max_arrays];
        (void)bind_arrays(calls, call, outputs, pointers);
        status = find_pair(table[call].pair)->call(ctx, segments_of(calls, call), pointers);
    }
    return status;
}

/* The list runs backwards, and leaves out every third of the short segments. */
static void add_shape(medley *calls, int k, const char *name, int64_t n, uint64_t *seed) {
    shape lengths = shape_named(name, n, seed);
    int64_t *const list = allocate((size_t)lengths.m * sizeof *list);
    int64_t listed = 0;
    for (int64_t s = lengths.m - 1; s >= 0; --s)
        if (s % 3 != 0 || lengths.offsets[s + 1] - lengths.offsets[s] > 100)
            list[listed++] = s;
    calls->shapes[k].n = lengths.n;
    calls->shapes[k].m = lengths.m;
    calls->shapes[k].listed = listed;
    calls->shapes[k].ids = describe_shape(ids_32, &lengths, 0).index;
    calls->shapes[k].offsets = describe_shape(offsets_64, &lengths, 0).index;
    calls->shapes[k].list = index_buffer(list, (size_t)listed, true, 0);
    free(list);
    shape_free(&lengths);
}

/* The values are positive, so that no sum cancels. */
static void add_values(medley *calls, int64_t n, uint64_t *seed) {
    float *const x = allocate((size_t)n * sizeof *x);
    uint8_t *const mask = allocate((size_t)n);
    fill_random(kind_f32, x, n, seed);
    for (int64_t i = 0; i < n; ++i) {
        x[i] = fabsf(x[i]);
        mask[i] = random_below(seed, 8) != 0;
    }
    calls->x = input_buffer(x, (size_t)n * sizeof *x, 0);
    calls->mask = input_buffer(mask, (size_t)n, 0);
    free(x);
    free(mask);
}

enum { input_count = 2 + 3 * medley_shapes };

static buffer *input_of(medley *calls, int which) {
    if (which >= 3 * medley_shapes)
        return which == 3 * medley_shapes ? &calls->x : &calls->mask;
    buffer *const of_shape[] = {&calls->shapes[which / 3].ids, &calls->shapes[which / 3].offsets,
                                &calls->shapes[which / 3].list};
    return of_shape[which % 3];
}

/* The outputs of the CPU back end, for the caller to free. */
static void *outputs_on_cpu(medley calls) {
    for (int i = 0; i < input_count; ++i) {
        buffer *const input = input_of(&calls, i);
        input->data = allocate(input->bytes);
        read_buffer(input, input->data);
    }
    segops_context cpu;
    char *const outputs = memset(allocate(calls.want.bytes), dirt, calls.want.bytes);
    assert_ok(segops_init_cpu(&cpu));
    assert_ok(run_calls(&calls, &cpu, outputs, 0, medley_calls));
    assert_ok(segops_destroy(&cpu));
    for (int i = 0; i < input_count; ++i)
        free(input_of(&calls, i)->data);
    return outputs;
}

static void compare_with_cpu(medley *calls) {
    typedef union {
        uint32_t bits;
        float value;
    } word;
    word *const want = outputs_on_cpu(*calls);
    word *const got = allocate(calls->want.bytes);
    read_buffer(&calls->want, got);
    for (int call = 0; call < medley_calls; ++call) {
        const bool is_exact = selects(call);
        for (size_t i = calls->starts[call] / 4; i < calls->starts[call + 1] / 4; ++i) {
            if (got[i].bits == want[i].bits)
                continue;
            calls->differs_from_cpu = true;
            if (is_exact || !(fabsf(got[i].value / want[i].value - 1) <= 3e-5F))
                fail_msg("call %d, %s: output %zu is %.9g, not %.9g", call, table[call].pair,
                         i - calls->starts[call] / 4, got[i].value, want[i].value);
        }
    }
    free(got);
    free(want);
}

medley medley_begin(int64_t n) {
    uint64_t seed = (uint64_t)n;
    medley calls = {0};
    add_values(&calls, n, &seed);
    add_shape(&calls, small, "L30", n < 5000 ? n : 5000, &seed);
    add_shape(&calls, large, "giant", n, &seed);
    add_shape(&calls, wide, "giant", n / row_width, &seed);
    for (int call = 0; call < medley_calls; ++call) {
        void *unused[max_arrays];
        calls.starts[call + 1] = bind_arrays(&calls, call, NULL, unused);
    }
    calls.want = output_buffer(NULL, calls.starts[medley_calls], 0);
    assert_ok(run_calls(&calls, &context, calls.want.data, 0, medley_calls));
    assert_ok(segops_sync(&context));
    compare_with_cpu(&calls);
    return calls;
}

void medley_end(medley *old) {
    for (int i = 0; i < input_count; ++i)
        free_buffer(input_of(old, i));
    free_buffer(&old->want);
}

medley_player player_begin(const medley *calls, segops_context *ctx) {
    return (medley_player){ctx, output_buffer(NULL, calls->want.bytes, 0),
                           output_buffer(&(uint64_t){0}, sizeof(uint64_t), 0)};
}

void player_end(medley_player *old) {
    read_buffer(&old->outputs, NULL);
    free_buffer(&old->outputs);
    free_buffer(&old->differences);
}

segops_status medley_play(const medley *calls, const medley_player *player, int first, int end) {
    const size_t start = calls->starts[first], bytes = calls->starts[end] - start;
    char *const outputs = player->outputs.data;
    segops_status status = enqueue_dirt(player->ctx, outputs + start, bytes);
    if (status == SEGOPS_OK)
        status = run_calls(calls, player->ctx, outputs, first, end);
    if (status == SEGOPS_OK)
        status = enqueue_comparison(player->ctx, outputs + start, (char *)calls->want.data + start,
                                    bytes, player->differences.data);
    return status;
}

uint64_t player_differences(const medley_player *player) {
    uint64_t count = 0;
    assert_ok(segops_copy(player->ctx, &count, player->differences.data, sizeof count));
    return count;
}
