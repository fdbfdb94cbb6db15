/* What is particular to an implementation file that was compiled without CUDA. */
#define SEGOPS_CUSTOM
#include "support/suite.h"

static void cuda_is_not_built(void **state) {
    (void)state;
    segops_context ctx;
    assert_status(segops_init_cuda(&ctx, NULL), SEGOPS_ERROR_NOT_BUILT);
    assert_status(segops_init_cuda_with(&ctx, NULL, &ctx, SEGOPS_WORKSPACE_BYTES),
                  SEGOPS_ERROR_NOT_BUILT);
    assert_status(segops_sync(&ctx), SEGOPS_ERROR_CONTEXT);
    assert_ok(segops_destroy(&ctx));
}

static void the_cpu_has_no_streams(void **state) {
    assert_ok(segops_set_stream(&context, NULL));
    assert_status(segops_set_stream(&context, (struct CUstream_st *)state),
                  SEGOPS_ERROR_UNSUPPORTED);
    assert_null(segops_get_stream(&context));
}

typedef struct reading {
    int64_t *next, *strays;
} reading;

SEGOPS_FN int32_t in_turn(const reading *log, int64_t cell) {
    *log->strays += cell != (*log->next)++;
    return 0;
}
SEGOPS_FN void discard(const reading *log, segops_slot slot, int32_t total) {
    (void)log, (void)slot, (void)total;
}
SEGOPS_REDUCTION(read_in_turn, reading, segops_by_sum_i32, in_turn, discard);

static void rows_are_read_in_memory_order(void **state) {
    (void)state;
    int64_t next = 0, strays = 0;
    assert_ok(read_in_turn(&context, segops_rows(segops_uniform(300, 3), 1024),
                           (reading){&next, &strays}));
    assert_int_equal(next, 300 * 3 * 1024);
    assert_int_equal(strays, 0);
}

int runtime_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuda_is_not_built),
        cmocka_unit_test(the_cpu_has_no_streams),
        cmocka_unit_test(rows_are_read_in_memory_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
