/* The 16-bit types: every value, and every boundary between two roundings. */
#include "support/trial.h"

#include <math.h>

static float widen(scalar_kind kind, uint16_t bits) {
    return kind == kind_f16 ? segops_f16_to_f32((segops_f16){bits})
                            : segops_bf16_to_f32((segops_bf16){bits});
}

static void check_rounding(scalar_kind kind, float value) {
    uint16_t want = 0;
    write_number(kind, &want, 0, value);
    const uint16_t got =
        kind == kind_f16 ? segops_f32_to_f16(value).bits : segops_f32_to_bf16(value).bits;
    if (isnan(value))
        assert_true(isnan(read_number(kind, &got, 0)));
    else
        assert_int_equal(got, want);
}

static void host_conversions_are_exact(void **state) {
    (void)state;
    for (scalar_kind kind = kind_f16; kind <= kind_bf16; ++kind) {
        for (uint32_t i = 0; i <= UINT16_MAX; ++i) {
            const uint16_t bits = (uint16_t)i;
            const float value = widen(kind, bits);
            assert_true(is_close(kind_f32, value, read_number(kind, &bits, 0), 0));
            check_rounding(kind, value);

            const float tie = (float)(((double)value + widen(kind, (uint16_t)(i + 1))) / 2);
            check_rounding(kind, tie);
            check_rounding(kind, nextafterf(tie, 0));
            check_rounding(kind, nextafterf(tie, 2 * tie));
        }
        /* The edges of overflow, and a NaN whose payload is all in the low bits. */
        const uint32_t edges[] = {0x477fefff, 0x477ff000, 0x47800000,
                                  0x7f7f7fff, 0x7f7f8000, 0x7f800001};
        for (int i = 0; i < COUNT(edges); ++i)
            check_rounding(kind, segops_impl_bits_float(edges[i]));
    }
}

static bool averages_halves(const pair_info *pair) {
    return strcmp(pair->op, "mean") == 0 && pair->type->scalar_bytes == 2 &&
           pair->arrays[0].type == pair->type && pair->type->parts == 1;
}

/* The mean of two neighbours is a tie, so this takes the target's own conversions both ways. */
static void means_of_neighbours_round_to_even(void **state) {
    const pair_info *const pair = *state;
    const scalar_kind kind = pair->type->scalar;
    uint64_t seed = 1;
    shape lengths = shape_uniform(2, 0x7bfe);
    trial t = trial_begin(pair, &lengths, &seed);
    uint16_t *const x = t.before[0];
    for (int64_t i = 0; i < lengths.n; ++i)
        x[i] = (uint16_t)((i + 1) / 2);
    trial_check(&t, uniform);
    for (int64_t s = 0; s < lengths.m; ++s) {
        uint16_t want = 0;
        write_number(kind, &want, 0,
                     (read_number(kind, x, 2 * s) + read_number(kind, x, 2 * s + 1)) / 2);
        assert_int_equal(((const uint16_t *)t.after[1])[s], want);
    }
    trial_end(&t);
    shape_free(&lengths);
}

static bool reads_fp8(const pair_info *pair) {
    return is_reduction(pair) && pair->arrays[0].type->scalar_bytes == 1;
}

static void every_fp8_value_is_read_exactly(void **state) {
    uint64_t seed = 1;
    shape lengths = shape_uniform(1, 256);
    trial t = trial_begin(*state, &lengths, &seed);
    for (int bits = 0; bits < 256; ++bits)
        ((uint8_t *)t.before[0])[bits] = (uint8_t)bits;
    trial_check(&t, uniform);
    trial_end(&t);
    shape_free(&lengths);
}

int half_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(host_conversions_are_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL) +
           RUN_FOR_PAIRS(means_of_neighbours_round_to_even, averages_halves) +
           RUN_FOR_PAIRS(every_fp8_value_is_read_exactly, reads_fp8);
}
