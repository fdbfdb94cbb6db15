/* Says which segments a call covers, on either back end.
 *
 * A scope is a sequence of places: the entries of its list, or else the segments of its range.
 * The live count shortens the sequence, and the mask and a condition hook pass over some of it. */
#ifndef SEGOPS_IMPL_CORE_SCOPE_H
#define SEGOPS_IMPL_CORE_SCOPE_H

#include "element.h"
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
    segops_impl_permuted = 256,
    segops_impl_invariant = 512,
    segops_impl_accumulated = 1024,
    segops_impl_headed = 2048,
    segops_impl_reversed = 4096,
    segops_impl_of_built_ins = segops_impl_filled | segops_impl_accumulated | segops_impl_headed,
    segops_impl_indirect = segops_impl_gathered | segops_impl_permuted,
    segops_impl_narrowed =
        segops_impl_ranged | segops_impl_listed | segops_impl_live | segops_impl_masked
};

/* The call that sets the lowest of these bits. */
static inline const char *segops_impl_modifier_name(unsigned modifiers) {
    static const char *const names[] = {"segops_range",     "segops_subset",     "segops_live",
                                        "segops_where",     "segops_max_blocks", "segops_if_empty",
                                        "segops_rows",      "segops_gather",     "segops_permute",
                                        "segops_invariant", "segops_accumulate", "segops_heads",
                                        "segops_reversed"};
    size_t bit = 0;
    while (bit + 1 < sizeof names / sizeof *names && (modifiers >> bit & 1) == 0)
        ++bit;
    return names[bit];
}

SEGOPS_IMPL_FN bool segops_impl_has(const segops_impl_layout *seg, unsigned modifiers) {
    return (seg->modifiers & modifiers) != 0;
}

/* Whether the call has nothing to do, whatever its arrays hold. No engine is given such a call. */
static inline bool segops_impl_is_idle(const segops_impl_layout *seg, bool per_element) {
    return seg->m == 0 || seg->count == 0 || seg->width == 0 || (per_element && seg->n == 0);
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

/* Where the segments' element i is in the arrays. */
SEGOPS_IMPL_FN int64_t segops_impl_ordered(const segops_impl_layout *seg, int64_t i) {
    return segops_impl_has(seg, segops_impl_permuted)
               ? segops_impl_read(seg->order, seg->order_bytes, i)
               : i;
}

/* The row of x for the element at `index` in the arrays. */
SEGOPS_IMPL_FN int64_t segops_impl_row_of(const segops_impl_layout *seg, int64_t index) {
    return segops_impl_has(seg, segops_impl_gathered)
               ? segops_impl_read(seg->gather, seg->gather_bytes, index)
               : index;
}

/* The column of the weights that serves this one. */
SEGOPS_IMPL_FN int64_t segops_impl_head_of(const segops_impl_layout *seg, int64_t column) {
    return seg->heads > 1 ? column / (seg->width / seg->heads) : 0;
}

/* A column of a segops_impl_element, wherever the modifiers put it. */
SEGOPS_IMPL_FN segops_impl_cell segops_impl_placed(const segops_impl_layout *seg,
                                                   segops_impl_cell cell, int64_t column) {
    cell.index = segops_impl_ordered(seg, cell.index);
    cell.row = segops_impl_row_of(seg, cell.index);
    return segops_impl_in_column(cell, column, seg->width);
}

/* The same segments with a column for each head, whose hook does any gathering. */
static inline segops_impl_layout segops_impl_by_heads(segops_impl_layout seg) {
    seg.width = seg.heads;
    seg.modifiers &= (uint16_t)~(segops_impl_gathered | segops_impl_headed);
    return seg;
}

/* A team of one, for the segment at this place of the scope. */
SEGOPS_IMPL_FN segops_team segops_impl_team_of(const segops_impl_layout *seg, int64_t s,
                                               int64_t place, int64_t begin, int64_t length) {
    const segops_team team = {s,
                              seg->first + place,
                              begin,
                              length,
                              0,
                              1,
                              {seg->order, NULL, NULL, seg->order_bytes, 0, 0, 0}};
    return team;
}

/* No segment is longer, unless segops_longest was wrong. */
static inline int64_t segops_impl_longest(const segops_segments *seg) {
    if (seg->impl.layout == segops_impl_uniform)
        return seg->impl.length;
    const int64_t room = seg->impl.layout == segops_impl_padded ? seg->impl.length : seg->impl.n;
    return seg->impl_notes.has_longest ? segops_impl_min(seg->impl_notes.longest, room) : room;
}

/* Whether a cell may differ from its element. */
SEGOPS_IMPL_FN bool segops_impl_has_cells(const segops_impl_layout *seg) {
    return seg->width != 1 || segops_impl_has(seg, segops_impl_indirect);
}

/* Whether any id names a segment in scope. Needs a scope with no list. */
SEGOPS_IMPL_FN bool segops_impl_in_scope(const segops_impl_layout *seg, int64_t places,
                                         int64_t id) {
    return (uint64_t)id - (uint64_t)seg->first < (uint64_t)places && segops_impl_unmasked(seg, id);
}

#endif
