/* What is particular to an implementation file that was compiled without CUDA. */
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

int runtime_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuda_is_not_built),
        cmocka_unit_test(the_cpu_has_no_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
