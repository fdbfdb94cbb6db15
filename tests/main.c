/* The suite, built once for each target. Usage: PROGRAM [GROUP [PATTERN]] */
#include "support/suite.h"

#include <stdio.h>
#include <stdlib.h>

#if defined(TARGET_SHIM)
const test_target target = target_shim;
#elif defined(TARGET_GPU)
const test_target target = target_gpu;
#else
const test_target target = target_cpu;
#endif

enum { exit_skipped = 77 };

segops_context context;
bool is_slow;
static int true_multiprocessors;

void pretend_multiprocessors(int count) {
    context.impl.multiprocessors = count > 0 ? count : true_multiprocessors;
}

int run_for_pairs(const char *group, CMUnitTestFunction test, bool (*wanted)(const pair_info *)) {
    struct CMUnitTest *tests = NULL;
    size_t count = 0;
    for (const pair_info *pair = pairs; pair->name != NULL; ++pair) {
        if (wanted == NULL || wanted(pair)) {
            tests = reallocate(tests, (count + 1) * sizeof *tests);
            tests[count++] = (struct CMUnitTest){pair->name, test, NULL, NULL, (void *)pair};
        }
    }
    print_message("%s\n", group);
    const int failed = count > 0 ? _cmocka_run_group_tests(group, tests, count, NULL, NULL) : 1;
    free(tests);
    return failed;
}

static const struct {
    const char *name;
    int (*run)(void);
} groups[] = {
    {"reductions", reduction_tests},
    {"maps", map_tests},
    {"scans", scan_tests},
    {"conversions", conversion_tests},
    {"group", group_tests},
    {"cases", case_tests},
    {"broken", broken_tests},
    {"refusals", refusal_tests},
    {"half", half_tests},
    {"large", large_tests},
    {"runtime", runtime_tests},
    {"scopes", scope_tests},
    {"rows", row_tests},
    {"direct", direct_tests},
    {"unsorted", unsorted_tests},
    {"element_dot", element_dot_tests},
    {"invariant", invariant_tests},
    {"custom", custom_tests},
    {"programs", program_tests},
    {"stress", stress_tests},
    {"order", order_tests},
    {"compact", compact_tests},
    {"padded", padded_tests},
    {"user_scans", user_scan_tests},
#if defined(TARGET_SHIM) || defined(TARGET_GPU)
    {"reducers", reducer_tests},
    {"routes", route_tests},
#endif
#ifdef TARGET_GPU
    {"debug_reducers", debug_reducer_tests},
#endif
};

/* A new context's records are zeros, which could hide a read of one that no kernel wrote. */
static segops_status soil_records(void) {
    const size_t start = 256; /* the bytes before them, and the most that alignment skips */
    return enqueue_dirt(&context, (char *)context.impl.workspace + start,
                        SEGOPS_WORKSPACE_BYTES - 2 * start);
}

int main(int argc, char **argv) {
    segops_status status =
        target == target_cpu ? segops_init_cpu(&context) : segops_init_cuda(&context, NULL);
    if (status == SEGOPS_OK && target != target_cpu)
        status = soil_records();
    if (status != SEGOPS_OK) {
        (void)fprintf(stderr, "%s\n", segops_status_string(status));
        return target == target_gpu && status == SEGOPS_ERROR_NO_GPU ? exit_skipped : EXIT_FAILURE;
    }
    true_multiprocessors = context.impl.multiprocessors;
    is_slow = target == target_shim || getenv("SEGOPS_SLOW") != NULL;
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);

    int ran = 0;
    int failed = 0;
    for (int g = 0; g < COUNT(groups); ++g) {
        if (argc < 2 || strcmp(argv[1], groups[g].name) == 0) {
            ++ran;
            failed += groups[g].run();
        }
    }
    if (ran == 0)
        (void)fprintf(stderr, "no group is called %s\n", argv[1]);
    return segops_destroy(&context) == SEGOPS_OK && ran > 0 && failed == 0 ? 0 : EXIT_FAILURE;
}
