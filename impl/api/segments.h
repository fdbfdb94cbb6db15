/* Makes segops_segments values. A bad argument is kept in the value as its refusal. */
#ifndef SEGOPS_IMPL_API_SEGMENTS_H
#define SEGOPS_IMPL_API_SEGMENTS_H

#include "../core/ranking.h"
#include "../math/arithmetic.h"

static inline bool segops_impl_is_size(int64_t size) {
    return size >= 0 && size <= SEGOPS_MAX_SIZE;
}

/* Whether a and b are sizes, and their product too. */
static inline bool segops_impl_is_area(int64_t a, int64_t b) {
    return segops_impl_is_size(a) && segops_impl_is_size(b) && (b == 0 || a <= SEGOPS_MAX_SIZE / b);
}

/* Unless it `fits`, the value will be refused. The first refusal stands. */
static inline segops_segments segops_impl_require(segops_segments seg, bool fits,
                                                  segops_status status, const char *culprit,
                                                  const char *fault) {
    if (!fits && seg.impl_notes.refusal == SEGOPS_OK) {
        seg.impl_notes.refusal = status;
        seg.impl_notes.culprit = culprit;
        seg.impl_notes.fault = fault;
    }
    return seg;
}

static inline segops_segments segops_impl_require_size(segops_segments seg, bool fits,
                                                       const char *culprit) {
    return segops_impl_require(seg, fits, SEGOPS_ERROR_SIZE, culprit,
                               "is negative or above SEGOPS_MAX_SIZE");
}

static inline segops_segments segops_impl_describe(uint8_t layout, const void *index,
                                                   uint8_t index_bytes, int64_t n, int64_t m) {
    segops_segments seg;
    memset(&seg, 0, sizeof seg);
    seg.impl.layout = layout;
    seg.impl.index = index;
    seg.impl.index_bytes = index_bytes;
    seg.impl.n = n;
    seg.impl.m = seg.impl.count = seg.impl.slices = m;
    seg.impl.width = seg.impl.live_unit = 1;
    seg.impl.max_blocks = INT32_MAX;
    seg.impl.heads = 1;
    seg = segops_impl_require_size(seg, segops_impl_is_size(m), "m");
    return segops_impl_require_size(seg, segops_impl_is_size(n), "n");
}

#define SEGOPS_IMPL_DEFINE_LAYOUT(name, type)                                                      \
    segops_segments segops_##name##_##type(const segops_##type *index, int64_t n, int64_t m) {     \
        return segops_impl_describe(segops_impl_##name, index, sizeof *index, n, m);               \
    }
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_DEFINE_LAYOUT, sorted_ids)
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_DEFINE_LAYOUT, unsorted_ids)
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_DEFINE_LAYOUT, offsets)

static inline segops_segments segops_impl_stride(uint8_t layout, const void *lengths, uint8_t bytes,
                                                 int64_t stride, int64_t m) {
    const bool fits = segops_impl_is_area(stride, m);
    segops_segments seg = segops_impl_describe(layout, lengths, bytes, fits ? stride * m : 0, m);
    seg.impl.length = stride;
    return segops_impl_require_size(seg, fits,
                                    layout == segops_impl_padded
                                        ? "the stride, or its product with m,"
                                        : "the length, or its product with m,");
}

segops_segments segops_uniform(int64_t length, int64_t m) {
    return segops_impl_stride(segops_impl_uniform, NULL, 0, length, m);
}

#define SEGOPS_IMPL_DEFINE_PADDED(unused, type)                                                    \
    segops_segments segops_padded_##type(const segops_##type *lengths, int64_t stride,             \
                                         int64_t m) {                                              \
        return segops_impl_stride(segops_impl_padded, lengths, sizeof *lengths, stride, m);        \
    }
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_DEFINE_PADDED, ~)

/* Along dim 1, a slice is a segment of d0 rows. Along dim 2, it is d0 segments. */
segops_segments segops_axis(int64_t n, int64_t d0, int64_t d1, int dim) {
    if (!segops_impl_is_area(n, d0) || !segops_impl_is_area(n, d1) ||
        !segops_impl_is_area(n * d0, d1))
        return segops_impl_require_size(segops_uniform(0, 0), false,
                                        "a size of segops_axis, or their product,");
    segops_segments seg =
        dim == 1 ? segops_uniform(d0, d1 > 0 ? n : 0) : segops_uniform(d1, n * d0);
    seg.impl.axis = true;
    seg.impl.slices = n;
    seg.impl.live_unit = dim == 1 ? d1 > 0 : d0;
    seg.impl.width = dim == 1 ? d1 : 1;
    return segops_impl_require(seg, dim == 1 || dim == 2, SEGOPS_ERROR_UNSUPPORTED, "segops_axis",
                               "needs a dim of 1 or 2");
}

segops_status segops_output_shape(segops_segments seg, int64_t shape[3]) {
    if (shape == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    SEGOPS_IMPL_TRY(segops_impl_check_modifiers(NULL, &seg));
    shape[0] = seg.impl.axis ? seg.impl.slices : seg.impl.m;
    shape[1] = seg.impl.width == 0 ? 1 : seg.impl.live_unit;
    shape[2] = seg.impl.width;
    return SEGOPS_OK;
}

static inline segops_status segops_impl_give_bytes(int64_t needed, size_t *bytes) {
    if ((uint64_t)needed > SIZE_MAX)
        return SEGOPS_ERROR_SIZE;
    *bytes = (size_t)needed;
    return SEGOPS_OK;
}

segops_status segops_group_bytes(segops_segments seg, size_t *bytes) {
    if (bytes == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    SEGOPS_IMPL_TRY(segops_impl_check_modifiers(NULL, &seg));
    SEGOPS_IMPL_TRY(segops_impl_check_keys(NULL, seg.impl, sizeof(int64_t)));
    return segops_impl_give_bytes(segops_impl_plan_group(&seg.impl).scratch_bytes, bytes);
}

#define SEGOPS_IMPL_TRAITS(unused, type, scalar, compute, parts)                                   \
    {parts, SEGOPS_IMPL_DIGITS(sizeof(segops_##compute)), sizeof(segops_##scalar)},
#define SEGOPS_IMPL_TRAITS_OF(name, type)                                                          \
    SEGOPS_IMPL_WITH_ROW(SEGOPS_IMPL_HELD(result, type), SEGOPS_IMPL_TRAITS, ~)
segops_status segops_scratch_bytes(segops_segments seg, segops_scratch_use use, segops_type type,
                                   size_t *bytes) {
    static const struct {
        int parts, digits;
        size_t scalar_bytes;
    } traits[] = {SEGOPS_IMPL_TYPE_NAMES(SEGOPS_IMPL_TRAITS_OF)};
    if (bytes == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    SEGOPS_IMPL_TRY(segops_impl_check_modifiers(NULL, &seg));
    if ((unsigned)use > SEGOPS_SCRATCH_SORT || (size_t)type >= sizeof traits / sizeof *traits)
        return SEGOPS_ERROR_UNSUPPORTED;
    return segops_impl_give_bytes(
        use == SEGOPS_SCRATCH_SORT
            ? segops_impl_sort_bytes(&seg.impl, traits[type].scalar_bytes)
            : segops_impl_unsorted_bytes(&seg.impl, traits[type].parts, traits[type].digits),
        bytes);
}

/* `fault` says what the modifier needs, in case its value does not fit. */
static inline segops_segments segops_impl_modify(segops_segments seg, uint16_t modifier, bool fits,
                                                 const char *fault) {
    const bool repeats = segops_impl_has(&seg.impl, modifier);
    seg.impl.modifiers |= modifier;
    return segops_impl_require(seg, fits && !repeats, SEGOPS_ERROR_MODIFIER,
                               segops_impl_modifier_name(modifier),
                               repeats ? "is repeated" : fault);
}

segops_segments segops_range(segops_segments seg, int64_t begin, int64_t end) {
    const bool fits = begin >= 0 && begin <= end && end <= seg.impl.m;
    seg.impl.first = begin;
    seg.impl.count = seg.impl.slices = fits ? end - begin : 0;
    return segops_impl_modify(seg, segops_impl_ranged, fits, "needs 0 <= begin <= end <= m");
}

#define SEGOPS_IMPL_DEFINE_SCOPES(unused, type)                                                    \
    segops_segments segops_subset_##type(segops_segments seg, const segops_##type *list,           \
                                         int64_t count) {                                          \
        seg.impl.list = list;                                                                      \
        seg.impl.list_bytes = sizeof *list;                                                        \
        seg.impl.count = seg.impl.slices = count;                                                  \
        return segops_impl_modify(seg, segops_impl_listed, segops_impl_is_size(count),             \
                                  "needs a count in [0, SEGOPS_MAX_SIZE]");                        \
    }                                                                                              \
    segops_segments segops_live_##type(segops_segments seg, const segops_##type *count) {          \
        seg.impl.live = count;                                                                     \
        seg.impl.live_bytes = sizeof *count;                                                       \
        return segops_impl_modify(seg, segops_impl_live, true, "");                                \
    }                                                                                              \
    segops_segments segops_gather_##type(segops_segments seg, const segops_##type *index) {        \
        seg.impl.gather = index;                                                                   \
        seg.impl.gather_bytes = sizeof *index;                                                     \
        return segops_impl_modify(seg, segops_impl_gathered, true, "");                            \
    }                                                                                              \
    segops_segments segops_permute_##type(segops_segments seg, const segops_##type *order) {       \
        seg.impl.order = order;                                                                    \
        seg.impl.order_bytes = sizeof *order;                                                      \
        return segops_impl_modify(seg, segops_impl_permuted, true, "");                            \
    }
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_DEFINE_SCOPES, ~)

segops_segments segops_where(segops_segments seg, const uint8_t *mask) {
    seg.impl.mask = mask;
    return segops_impl_modify(seg, segops_impl_masked, true, "");
}

segops_segments segops_rows(segops_segments seg, int64_t width) {
    seg.impl.width = width;
    seg = segops_impl_require_size(seg,
                                   width < 0 || (segops_impl_is_area(seg.impl.n, width) &&
                                                 segops_impl_is_area(seg.impl.m, width)),
                                   "the width of segops_rows, times n or m,");
    return segops_impl_modify(seg, segops_impl_rowed, width >= 0, "needs a width of 0 or more");
}

segops_segments segops_heads(segops_segments seg, int64_t heads) {
    const bool fits = heads > 0 && heads <= INT32_MAX;
    seg.impl.heads = fits ? (int32_t)heads : 1;
    seg = segops_impl_require_size(seg, segops_impl_is_area(seg.impl.n, seg.impl.heads),
                                   "the number of segops_heads, times n,");
    return segops_impl_modify(seg, segops_impl_headed, fits, "needs a number in [1, INT32_MAX]");
}

segops_segments segops_accumulate(segops_segments seg) {
    return segops_impl_modify(seg, segops_impl_accumulated, true, "");
}

segops_segments segops_reversed(segops_segments seg) {
    return segops_impl_modify(seg, segops_impl_reversed, true, "");
}

segops_segments segops_if_empty(segops_segments seg, double value) {
    seg.impl.fill = value;
    return segops_impl_modify(seg, segops_impl_filled, true, "");
}

segops_segments segops_max_blocks(segops_segments seg, int64_t blocks) {
    seg.impl.max_blocks = (int32_t)segops_impl_clamp(blocks, 1, INT32_MAX);
    return segops_impl_modify(seg, segops_impl_capped, blocks > 0, "needs 1 block or more");
}

segops_segments segops_invariant(segops_segments seg) {
    return segops_impl_modify(seg, segops_impl_invariant, true, "");
}

/* These two are no modifier's bit, so that they send no call down a slower route. */
segops_segments segops_scratch(segops_segments seg, void *pointer, size_t bytes) {
    const bool repeats = seg.impl_notes.has_scratch;
    seg.impl_notes.has_scratch = true;
    seg.impl_notes.scratch = pointer;
    seg.impl_notes.scratch_bytes = bytes;
    return segops_impl_require(seg, !repeats, SEGOPS_ERROR_MODIFIER, "segops_scratch",
                               "is repeated");
}

segops_segments segops_longest(segops_segments seg, int64_t length) {
    const bool repeats = seg.impl_notes.has_longest;
    seg.impl_notes.has_longest = true;
    seg.impl_notes.longest = length;
    return segops_impl_require(seg, length >= 0 && !repeats, SEGOPS_ERROR_MODIFIER,
                               "segops_longest",
                               repeats ? "is repeated" : "needs a length of 0 or more");
}

#endif
