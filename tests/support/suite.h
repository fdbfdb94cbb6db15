/* What every test file shares: cmocka, the target's context, and memory on that target. */
#ifndef SEGOPS_TESTS_SUITE_H
#define SEGOPS_TESTS_SUITE_H

#include "pairs.h"
#include "shapes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define assert_status(call, status)                                                                \
    assert_string_equal(segops_status_string(call), segops_status_string(status))
#define assert_ok(call) assert_status(call, SEGOPS_OK)

typedef enum test_target { target_cpu, target_shim, target_gpu } test_target;
extern const test_target target;
extern segops_context context;
/* Whether kernels run hundreds of times slower: under the shim, or if SEGOPS_SLOW says so, as it
 * should under racecheck. Tests then take fewer elements. */
extern bool is_slow;
static inline bool at_full_size(void) { return target == target_gpu && !is_slow; }

/* Makes the kernels split their work as on a GPU of this size; 0 restores the true one. */
void pretend_multiprocessors(int count);

/* Runs `test` once for each built pair that `wanted` accepts, with the pair as its state. */
int run_for_pairs(const char *group, CMUnitTestFunction test, bool (*wanted)(const pair_info *));
#define RUN_FOR_PAIRS(test, wanted) run_for_pairs(#test, test, wanted)

/* An array on the target. */
typedef struct buffer {
    void *data; /* null if there are no bytes */
    char *allocation;
    size_t before, bytes, after;
} buffer;

enum { dirt = 0xa5 };

/* Both start `shift` bytes past an aligned address. An input ends where its allocation does, so
 * that the sanitizers see a stray read. An output lies between guard zones, and holds `host`, or
 * dirt if that is null. */
buffer input_buffer(const void *host, size_t bytes, size_t shift);
buffer output_buffer(const void *host, size_t bytes, size_t shift);
buffer zeroed_buffer(size_t bytes); /* an output */
/* Clamped to 32 bits, for the caller to free. */
int32_t *narrowed_index(const int64_t *index, size_t count);
/* An input of 64-bit indices, or else of 32-bit ones, clamped. `shift` counts indices. */
buffer index_buffer(const int64_t *index, size_t count, bool wide, size_t shift);
/* Checks the guard zones, and copies the array to `host` unless that is null. */
void read_buffer(const buffer *from, void *host);
/* The same into memory for the caller to free, and then frees the buffer. */
void *read_and_free(buffer *from);
void free_buffer(buffer *old);

/* These only enqueue on the context's stream. If the arrays differ, the comparison adds to a count
 * on the target: on a GPU, one for each word that does. */
segops_status enqueue_dirt(segops_context *ctx, void *to, size_t bytes);
segops_status enqueue_comparison(segops_context *ctx, const void *got, const void *want,
                                 size_t bytes, uint64_t *differences);

/* The stress group's tests from test_stress_gpu.cu. */
void replays_beside_a_competitor_give_the_same_bits(void **state);
void time_grows_no_faster_than_the_input(void **state);

/* The groups of tests. Each returns how many failed. */
int reduction_tests(void);
int map_tests(void);
int scan_tests(void);
int conversion_tests(void);
int group_tests(void);
int case_tests(void);
int broken_tests(void);
int refusal_tests(void);
int half_tests(void);
int large_tests(void);
int runtime_tests(void);
int scope_tests(void);
int row_tests(void);
int direct_tests(void);
int unsorted_tests(void);
int element_dot_tests(void);
int invariant_tests(void);
int route_tests(void);
int custom_tests(void);
int program_tests(void);
int gpu_program_tests(void);
int stress_tests(void);
int order_tests(void);
int compact_tests(void);
int padded_tests(void);
int user_scan_tests(void);
int reducer_tests(void);
int debug_reducer_tests(void);

#ifdef __cplusplus
}
#endif

#endif
