/* Says which segments a call covers, on either back end.
 *
 * A scope is a sequence of places: the entries of its list, or else the segments of its range.
 * The live count shortens the sequence, and the mask and a condition hook pass over some of it. */
#ifndef SEGOPS_IMPL_SCOPE_H
#define SEGOPS_IMPL_SCOPE_H

#include "layout.h"

/* The bits of a scope's `modifiers`. */
enum {
    segops_impl_ranged = 1,
    segops_impl_listed = 2,
    segops_impl_live = 4,
    segops_impl_masked = 8,
    segops_impl_capped = 16,
    segops_impl_filled = 32,
    segops_impl_rowed = 64,
    segops_impl_gathered = 128,
    segops_impl_narrowed =
        segops_impl_ranged | segops_impl_listed | segops_impl_live | segops_impl_masked
};

SEGOPS_IMPL_FN bool segops_impl_has(const segops_impl_layout *seg, unsigned modifiers) {
    return (seg->modifiers & modifiers) != 0;
}

/* Reads the live count, so the host must not call it for a GPU's segments. */
SEGOPS_IMPL_FN int64_t segops_impl_places(const segops_impl_layout *seg) {
    if (!segops_impl_has(seg, segops_impl_live))
        return seg->count;
    const int64_t live = segops_impl_read(seg->live, seg->live_bytes, 0);
    return segops_impl_clamp(live, 0, seg->slices) * seg->live_unit;
}

/* A broken list can make this anything. */
SEGOPS_IMPL_FN int64_t segops_impl_segment_at(const segops_impl_layout *seg, int64_t place) {
    return segops_impl_has(seg, segops_impl_listed)
               ? segops_impl_read(seg->list, seg->list_bytes, place)
               : seg->first + place;
}

SEGOPS_IMPL_FN bool segops_impl_unmasked(const segops_impl_layout *seg, int64_t s) {
    return !segops_impl_has(seg, segops_impl_masked) || seg->mask[s] != 0;
}

/* Needs a gather. */
SEGOPS_IMPL_FN int64_t segops_impl_gather_row(const segops_impl_layout *seg, int64_t i) {
    return segops_impl_read(seg->gather, seg->gather_bytes, i);
}

/* Whether a cell may differ from its element. */
SEGOPS_IMPL_FN bool segops_impl_has_cells(const segops_impl_layout *seg) {
    return seg->width != 1 || segops_impl_has(seg, segops_impl_gathered);
}

/* Whether any id names a segment in scope. Needs a scope with no list. */
SEGOPS_IMPL_FN bool segops_impl_in_scope(const segops_impl_layout *seg, int64_t places,
                                         int64_t id) {
    return (uint64_t)id - (uint64_t)seg->first < (uint64_t)places && segops_impl_unmasked(seg, id);
}

#endif
