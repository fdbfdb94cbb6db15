/* A call of top_k, bottom_k, sort or quantile, as both back ends see it. Each ranks a segment's
 * items: an element's key, and then its place in the segment. No two are equal, so any method gives
 * the same result. */
#ifndef SEGOPS_IMPL_CORE_RANKING_H
#define SEGOPS_IMPL_CORE_RANKING_H

#include "keys.h"
#include "scratch_plan.h"

#include <math.h>

enum { segops_impl_wants_all, segops_impl_wants_best, segops_impl_wants_quantile };

/* A greater k is taken from a whole sort, in scratch memory. */
enum { segops_impl_most_selected = 2048 };

typedef struct segops_impl_ranking {
    const void *x;
    void *values;       /* may be null */
    int64_t *positions; /* so may these */
    void *scratch;      /* aligned */
    int32_t wants, bytes;
    int64_t k;
    double q, fill;
    segops_impl_key64_format format;
    uint64_t last_bits; /* of a value that precedes no other */
} segops_impl_ranking;

static inline bool segops_impl_sorts(const segops_impl_ranking *call) {
    return call->wants == segops_impl_wants_all || call->k > segops_impl_most_selected;
}

/* Whether an item needs two words of 64 bits. */
static inline bool segops_impl_has_wide_items(const segops_impl_layout *seg, size_t bytes) {
    return bytes == 8 || (seg->layout >= segops_impl_uniform ? seg->length : seg->n) > INT32_MAX;
}

/* The GPU merges between two arrays of items. The CPU sorts wide ones in place. */
static inline int64_t segops_impl_sort_bytes(const segops_impl_layout *seg, size_t bytes) {
    return seg->n > 0 ? seg->n * (segops_impl_has_wide_items(seg, bytes) ? 32 : 16) +
                            segops_impl_scratch_alignment
                      : 0;
}

static inline segops_status segops_impl_check_ranking(segops_context *ctx,
                                                      const segops_segments *seg,
                                                      const segops_impl_ranking *call) {
    const bool is_quantile = call->wants == segops_impl_wants_quantile;
    SEGOPS_IMPL_TRY(
        segops_impl_check_elements(ctx, &seg->impl, is_quantile ? 0U | segops_impl_filled : 0U));
    if (call->k < 0 || call->k > INT32_MAX ||
        (call->k > 0 && seg->impl.m > SEGOPS_MAX_SIZE / call->k))
        return segops_impl_refuse(
            ctx, SEGOPS_ERROR_SIZE,
            "k is outside [0, INT32_MAX], or m times k is above SEGOPS_MAX_SIZE");
    if (!(call->q >= 0 && call->q <= 1))
        return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED, "q must be in [0, 1]");
    if (call->x != NULL && seg->impl.n > 0 && call->x == call->values)
        return segops_impl_refuse(ctx, SEGOPS_ERROR_UNSUPPORTED, "cannot write its output over x");
    return segops_impl_sorts(call)
               ? segops_impl_check_lent(ctx, seg,
                                        segops_impl_sort_bytes(&seg->impl, (size_t)call->bytes))
               : SEGOPS_OK;
}

/* ---- Outputs ------------------------------------------------------------------------------- */

/* Writes output `at`, for the element that is `local` in the segment from `begin`. Its `bits` are
 * read again if its key `is_shared`. */
SEGOPS_IMPL_FN void segops_impl_put_ranked(const segops_impl_layout *seg,
                                           const segops_impl_ranking *call, int64_t at,
                                           int64_t begin, int64_t local, uint64_t bits,
                                           bool is_shared) {
    const int64_t index = segops_impl_ordered(seg, begin + local);
    if (call->positions != NULL)
        call->positions[at] = seg->axis ? local : index;
    if (call->values != NULL)
        segops_impl_store_bits(call->values, call->bytes, at,
                               is_shared ? segops_impl_load_bits(call->x, call->bytes, index)
                                         : bits);
}

/* For a rank that the segment is too short for: the worst value, at position -1. */
SEGOPS_IMPL_FN void segops_impl_put_filler(const segops_impl_ranking *call, int64_t at) {
    call->positions[at] = -1;
    if (call->values != NULL)
        segops_impl_store_bits(call->values, call->bytes, at, call->last_bits);
}

/* The rank of the quantile, with its fraction. The fmin keeps the product from being fused. */
SEGOPS_IMPL_FN double segops_impl_quantile_rank(double q, int64_t length) {
    return fmin(q * (double)(length - 1), (double)(length - 1));
}

SEGOPS_IMPL_FN bool segops_impl_ranks_f16(const segops_impl_ranking *call) {
    return call->format.infinity >> 48 == SEGOPS_IMPL_INFINITY_f16;
}

SEGOPS_IMPL_FN double segops_impl_real_of(const segops_impl_ranking *call, uint64_t key) {
    const uint64_t bits = segops_impl_key64_bits(call->format, key);
    const segops_f16 narrow = {(uint16_t)(bits >> 48)};
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    return call->bytes == 8              ? wide
           : segops_impl_ranks_f16(call) ? (double)segops_f16_to_f32(narrow)
                                         : (double)segops_impl_bits_float((uint32_t)(bits >> 32));
}

SEGOPS_IMPL_FN void segops_impl_put_real(const segops_impl_ranking *call, int64_t at,
                                         double value) {
    if (call->bytes == 8)
        ((double *)call->values)[at] = value;
    else if (call->bytes == 4)
        ((float *)call->values)[at] = (float)value;
    else if (segops_impl_ranks_f16(call))
        ((segops_f16 *)call->values)[at] = segops_f32_to_f16((float)value);
    else
        ((segops_bf16 *)call->values)[at] = segops_f32_to_bf16((float)value);
}

/* From the keys at the quantile's rank, after it, and at the last rank. Going from the nearer of
 * the two keeps the result between them. */
SEGOPS_IMPL_FN double segops_impl_quantile_of(const segops_impl_ranking *call, int64_t length,
                                              uint64_t own, uint64_t next, uint64_t last) {
    const double rank = segops_impl_quantile_rank(call->q, length), past = rank - floor(rank);
    const double low = segops_impl_real_of(call, own), high = segops_impl_real_of(call, next);
    if (last == call->format.nan)
        return NAN;
    if (past == 0 || own == next)
        return low;
    if (!(high - low < INFINITY))
        return low * (1 - past) + high * past;
    return past < 0.5 ? low + (high - low) * past : high - (high - low) * (1 - past);
}

#endif
