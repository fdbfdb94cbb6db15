/* Many contexts at once, and many broken calls on one. test_stress_gpu.cu has what needs a GPU. */
#include "support/damage.h"
#include "support/medley.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#ifndef TARGET_GPU
segops_status enqueue_dirt(segops_context *ctx, void *to, size_t bytes) {
    (void)ctx;
    memset(to, dirt, bytes);
    return SEGOPS_OK;
}

segops_status enqueue_comparison(segops_context *ctx, const void *got, const void *want,
                                 size_t bytes, uint64_t *differences) {
    (void)ctx;
    *differences += memcmp(got, want, bytes) != 0;
    return SEGOPS_OK;
}
#endif

/* ---- Threads ------------------------------------------------------------------------------- */

typedef struct worker {
    pthread_t thread;
    segops_context ctx;
    const medley *calls;
    medley_player player;
    int first_call;
    segops_status status;
} worker;

static void *play_many_times(void *argument) {
    worker *const me = argument;
    const int turns = (at_full_size() ? 300 : 2) * medley_calls;
    for (int turn = 1; turn <= turns && me->status == SEGOPS_OK; ++turn) {
        const int call = (me->first_call + turn) % medley_calls;
        me->status = medley_play(me->calls, &me->player, call, call + 1);
        if (me->status == SEGOPS_OK && turn % medley_calls == 0)
            me->status = segops_sync(&me->ctx);
    }
    return NULL;
}

static void eight_contexts_on_eight_threads_give_the_same_bits(void **state) {
    (void)state;
    if (target == target_shim) /* it has one set of fibers */
        skip();
    medley calls = medley_begin(at_full_size() ? 3000000 : 60000);
    worker workers[8] = {0};
    for (int i = 0; i < COUNT(workers); ++i) {
        assert_ok(segops_init(&workers[i].ctx));
        workers[i].calls = &calls;
        workers[i].player = player_begin(&calls, &workers[i].ctx);
        workers[i].first_call = i / 2 * 4; /* some calls meet themselves, and some meet others */
    }
    int started = 0;
    while (started < COUNT(workers) &&
           pthread_create(&workers[started].thread, NULL, play_many_times, &workers[started]) == 0)
        ++started;
    for (int i = 0; i < started; ++i)
        (void)pthread_join(workers[i].thread, NULL);
    assert_int_equal(started, COUNT(workers));
    for (int i = 0; i < COUNT(workers); ++i) {
        assert_ok(workers[i].status);
        assert_int_equal(player_differences(&workers[i].player), 0);
        player_end(&workers[i].player);
        assert_ok(segops_destroy(&workers[i].ctx));
    }
    medley_end(&calls);
}

/* ---- Broken calls -------------------------------------------------------------------------- */

enum { guard_bytes = 4096 };

/* Memory on the target that is kept from one call to the next. */
typedef struct slab {
    void *memory;
    size_t bytes;
} slab;

enum { for_index = max_arrays, for_list, for_live, for_mask, slab_count };

/* The last `bytes` of the slab, which are initialised. Where a sanitizer watches, they are all of
 * it, so that it sees a stray read on either side. */
static char *take(slab *from, size_t bytes) {
    if (from->memory == NULL || bytes > from->bytes || is_slow) {
        assert_ok(segops_free(&context, from->memory));
        from->bytes = is_slow && bytes > 0 ? bytes : (bytes / 8 + 1) * 16;
        assert_ok(segops_alloc(&context, &from->memory, from->bytes));
        assert_ok(enqueue_dirt(&context, from->memory, from->bytes));
    }
    return (char *)from->memory + (from->bytes - bytes);
}

static void *put(slab *to, const void *host, size_t bytes) {
    void *const place = take(to, bytes);
    assert_ok(segops_copy(&context, place, host, bytes));
    return place;
}

static void *put_index(slab *to, const int64_t *index, int64_t count, bool is_wide) {
    if (is_wide)
        return put(to, index, (size_t)count * sizeof *index);
    int32_t *const narrow = narrowed_index(index, (size_t)count);
    void *const place = put(to, narrow, (size_t)count * sizeof *narrow);
    free(narrow);
    return place;
}

typedef struct broken_call {
    const pair_info *pair;
    layout how;
    int64_t n, m, width;
    unsigned scope_kind;
    bool is_small; /* enough to be left to a few blocks */
} broken_call;

static const pair_info *random_pair(uint64_t *seed) {
    /* clang-format off */
    static const char *const names[] = {
        "sum_f32", "sum_f16", "sum_vec3d", "sum_mat33h", "dot_vec3f", "inner_products_bf16",
        "min_i64", "mean_f32", "count_i32", "count_i64", "argmax_f32", "weighted_mean_f32",
        "outer_sum_vec3f", "logsumexp_f32", "mean_var_f64",
        "softmax_f32", "softmax_f64", "log_softmax_bf16", "cumsum_f32", "cumsum_exclusive_i64",
        "broadcast_f16", "broadcast_mat33f", "mul_f32", "mul_vec3h", "add_scalar_vec3d",
        "matvec_vec3f", "axpy_f32", "axpby_f64",
        "ids_to_offsets_i32", "ids_to_offsets_i64", "offsets_to_ids_i32", "offsets_to_ids_i64"};
    /* clang-format on */
    const pair_info *const pair = find_pair(names[random_below(seed, COUNT(names))]);
    assert_non_null(pair);
    return pair;
}

static int64_t random_size(int64_t most, uint64_t *seed) {
    return 1 + random_below(seed, (most >> random_below(seed, 14)) + 1);
}

static broken_call random_call(int round, uint64_t *seed) {
    static const int64_t widths[] = {2, 3, 4, 7, 8, 33, 132};
    broken_call call = {.pair = random_pair(seed), .width = 1};
    call.how = (layout)random_below(seed, offsets_64 + 1);
    if (!takes_a_scope(call.pair)) {
        const layout narrow = call.pair->engine_kind == engine_offsets ? ids_32 : offsets_32;
        call.how = (layout)(narrow + call.how % 2);
    } else if (random_below(seed, 4) != 0) {
        call.scope_kind = scope_kind(random_below(seed, scope_kinds));
    }
    if (takes_a_scope(call.pair) && call.pair->type->parts == 1 && random_below(seed, 3) == 0)
        call.width = widths[random_below(seed, COUNT(widths))];

    const bool is_huge = at_full_size() && round % 200 == 199;
    call.is_small = !at_full_size() || round % 20 != 19;
    const int64_t most = is_huge ? 3000000 : !call.is_small ? 500000 : is_slow ? 8192 : 16384;
    call.n = (is_huge * most + random_size(most, seed) - 1) / call.width + 1;
    call.m = (random_size(most, seed) - 1) / call.width + 1;
    if (call.is_small && call.scope_kind != 0 && random_below(seed, 4) == 0)
        call.scope_kind |= by_cap;
    return call;
}

/* The damage is to the list, to the ids or offsets, or to both. A live count may be anything. */
static segops_segments describe_broken(const broken_call *call, slab *slabs, uint64_t *seed) {
    const int64_t n = call->n, m = call->m;
    scope within = scope_random(call->scope_kind, m, seed);
    const bool breaks_list = (within.kind & by_list) && within.count > 0 && random_below(seed, 3);
    if (breaks_list)
        damage(within.list, within.count, m, seed);
    if (random_below(seed, 4) == 0)
        damage(&within.live, 1, within.count, seed);
    const int64_t count = has_ids(call->how) ? n : m + 1;
    int64_t *const index = damaged_index(call->how, n, m, random_below(seed, 2) != 0, seed);
    if (breaks_list && random_below(seed, 2) == 0)
        for (int64_t i = 0; i < count; ++i)
            index[i] = has_ids(call->how) ? i * m / n : i * n / m;

    const void *const stored = put_index(&slabs[for_index], index, count, call->how % 2 != 0);
    const segops_segments layouts[] = {
        segops_sorted_ids_i32(stored, n, m), segops_sorted_ids_i64(stored, n, m),
        segops_offsets_i32(stored, n, m), segops_offsets_i64(stored, n, m)};
    scoped with = {.seg = layouts[call->how]};
    if (within.kind & by_list)
        with.list.data = put_index(&slabs[for_list], within.list, within.count, within.wide);
    if (within.kind & by_live)
        with.live.data = put_index(&slabs[for_live], &within.live, 1, within.wide);
    if (within.kind & by_mask)
        with.mask.data = put(&slabs[for_mask], within.mask, (size_t)m);
    const segops_segments seg = scope_modifiers(&within, with);
    free(index);
    scope_free(&within);
    return call->width > 1 ? segops_rows(seg, call->width) : seg;
}

/* Counts guard zones that then differ from `guard`. */
static segops_status run_broken(const broken_call *call, segops_segments seg, slab *slabs,
                                const buffer *guard, uint64_t *differences) {
    const array_info *const arrays = call->pair->arrays;
    void *pointers[max_arrays] = {0};
    const char *zones[2 * max_arrays];
    int zone_count = 0;
    for (int a = 0; arrays[a].type != NULL; ++a) {
        const bool has_columns =
            call->pair->engine_kind != engine_tally && arrays[a].role != role_weight;
        const size_t bytes = (size_t)array_length(&arrays[a], call->n, call->m) *
                             (size_t)(has_columns ? call->width : 1) *
                             element_bytes(arrays[a].type);
        const size_t margin = is_written(&arrays[a]) ? guard_bytes : 0;
        char *const start = take(&slabs[a], margin + bytes + margin);
        pointers[a] = start + margin;
        if (margin > 0) {
            assert_ok(enqueue_dirt(&context, start, margin + bytes + margin));
            zones[zone_count++] = start;
            zones[zone_count++] = start + margin + bytes;
        }
    }
    segops_status status = call->pair->call(&context, seg, pointers);
    for (int z = 0; z < zone_count && status == SEGOPS_OK; ++z)
        status = enqueue_comparison(&context, zones[z], guard->data, guard_bytes, differences);
    return status == SEGOPS_OK ? segops_sync(&context) : status;
}

static void expect(bool holds, const char *what, int round, const broken_call *call) {
    if (!holds)
        fail_msg("round %d, %s, layout %d, n %" PRId64 ", m %" PRId64 ", width %" PRId64
                 ", scope %u: %s",
                 round, call->pair->name, call->how, call->n, call->m, call->width,
                 call->scope_kind, what);
}

/* A round's call depends on its number alone. */
static void broken_calls_leave_the_context_sound(void **state) {
    (void)state;
    const int rounds = at_full_size() ? 10000 : is_slow ? 60 : 1000;
    medley calls = medley_begin(at_full_size() ? 300000 : 6000);
    medley_player player = player_begin(&calls, &context);
    buffer guard = input_buffer(NULL, guard_bytes, 0);
    slab slabs[slab_count] = {0};
    int reported = 0;
    for (int round = 0; round < rounds; ++round) {
        uint64_t seed = (uint64_t)round;
        const broken_call call = random_call(round, &seed);
        const segops_segments seg = describe_broken(&call, slabs, &seed);
        pretend_multiprocessors(call.is_small && random_below(&seed, 3) == 0);
        segops_status status = run_broken(&call, seg, slabs, &guard, player.differences.data);
        pretend_multiprocessors(0);
        reported += status == SEGOPS_ERROR_BROKEN_SEGMENTS;
        expect(status == SEGOPS_OK || status == SEGOPS_ERROR_BROKEN_SEGMENTS,
               segops_status_string(status), round, &call);
        expect(player_differences(&player) == 0, "a guard zone was written", round, &call);

        /* Each call gets to be the first, which another could tidy up for. */
        const int first = round % medley_calls;
        assert_ok(medley_play(&calls, &player, first, is_slow ? first + 1 : medley_calls));
        if (!is_slow && first > 0)
            assert_ok(medley_play(&calls, &player, 0, first));
        status = segops_sync(&context);
        expect(status == SEGOPS_OK, "a later call was not clean", round, &call);
        expect(player_differences(&player) == 0, "a later call was wrong", round, &call);
    }
    print_message("%d of %d calls reported their segments\n", reported, rounds);
    assert_true(reported > rounds / 5);
    for (int i = 0; i < slab_count; ++i)
        assert_ok(segops_free(&context, slabs[i].memory));
    free_buffer(&guard);
    player_end(&player);
    medley_end(&calls);
}

int stress_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_contexts_on_eight_threads_give_the_same_bits),
#ifdef TARGET_GPU
        cmocka_unit_test(replays_beside_a_competitor_give_the_same_bits),
        cmocka_unit_test(time_grows_no_faster_than_the_input),
#endif
        cmocka_unit_test(broken_calls_leave_the_context_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
