/* segops_validate: checks the ids or offsets, and then the list. */
#ifndef SEGOPS_IMPL_API_VALIDATE_H
#define SEGOPS_IMPL_API_VALIDATE_H

#include "context.h"

#include <stdlib.h>

static inline segops_status
segops_impl_validate_index(segops_context *ctx, const segops_impl_layout *seg, int64_t *first_bad) {
    if (segops_on_gpu(ctx))
        return SEGOPS_IMPL_CUDA(validate, ctx, seg, first_bad);
    const int64_t entries = segops_impl_entries(seg);
    for (int64_t i = 0; i < entries && *first_bad < 0; ++i)
        *first_bad = segops_impl_entry_is_bad(seg, i) ? i : -1;
    return SEGOPS_OK;
}

/* `copy` has room for the list, and `seen` holds m zero bits. */
static inline segops_status segops_impl_find_bad_entry(segops_context *ctx, segops_impl_layout seg,
                                                       void *copy, uint8_t *seen,
                                                       int64_t *first_bad) {
    SEGOPS_IMPL_TRY(segops_impl_copy(ctx, copy, seg.list, (size_t)(seg.count * seg.list_bytes)));
    for (int64_t place = 0; place < seg.count && *first_bad < 0; ++place) {
        const int64_t s = segops_impl_read(copy, seg.list_bytes, place);
        if (s < 0 || s >= seg.m || (seen[s / 8] >> s % 8 & 1) != 0)
            *first_bad = place;
        else
            seen[s / 8] |= (uint8_t)(1 << s % 8);
    }
    return SEGOPS_OK;
}

/* On the host, because finding repeats takes memory that grows with m. Entries beyond the live
 * count are spare capacity, and may hold anything. */
static inline segops_status segops_impl_validate_list(segops_context *ctx, segops_impl_layout seg,
                                                      int64_t *first_bad) {
    int32_t narrow = 0;
    int64_t wide = 0;
    void *const live = seg.live_bytes == sizeof wide ? (void *)&wide : (void *)&narrow;
    SEGOPS_IMPL_TRY(segops_impl_copy(ctx, live, seg.live, seg.live_bytes));
    seg.live = live;
    seg.count = segops_impl_places(&seg);
    seg.live = NULL;

    void *const copy = malloc((size_t)(seg.count * seg.list_bytes) + 1);
    uint8_t *const seen = (uint8_t *)calloc((size_t)seg.m / 8 + 1, 1);
    const segops_status status = copy != NULL && seen != NULL
                                     ? segops_impl_find_bad_entry(ctx, seg, copy, seen, first_bad)
                                     : segops_impl_fail(ctx, SEGOPS_ERROR_OUT_OF_MEMORY);
    free(copy);
    free(seen);
    return status;
}

static inline segops_status segops_impl_validate(segops_context *ctx, const segops_impl_layout *seg,
                                                 int64_t *position) {
    int64_t first_bad = -1;
    const char *fault = segops_impl_has_ids(seg) ? "the ids are not sorted"
                                                 : "the offsets decrease or leave [0, n]";
    SEGOPS_IMPL_TRY(segops_impl_validate_index(ctx, seg, &first_bad));
    if (first_bad < 0 && segops_impl_has(seg, segops_impl_listed)) {
        fault = "the list of segops_subset repeats or leaves [0, m)";
        SEGOPS_IMPL_TRY(segops_impl_validate_list(ctx, *seg, &first_bad));
    }
    if (position != NULL)
        *position = first_bad;
    return first_bad < 0 ? SEGOPS_OK : segops_impl_refuse(ctx, SEGOPS_ERROR_BROKEN_SEGMENTS, fault);
}

segops_status segops_validate(segops_context *ctx, segops_segments seg, int64_t *position) {
    SEGOPS_IMPL_TRY(segops_impl_check_call(ctx, "validate", &seg));
    return segops_impl_validate(ctx, &seg.impl, position);
}

segops_status segops_impl_check_debug(segops_context *ctx, const segops_segments *seg) {
#ifdef SEGOPS_DEBUG
    const segops_context before = *ctx;
    const segops_status status = segops_impl_validate(ctx, &seg->impl, NULL);
    if (status != SEGOPS_ERROR_CAPTURING)
        return status;
    *ctx = before; /* a captured call goes unchecked, which is no error to explain */
    return SEGOPS_OK;
#else
    return (void)ctx, (void)seg, SEGOPS_OK;
#endif
}

#endif
