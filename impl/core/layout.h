/* Reads a segops_segments value, on either back end. */
#ifndef SEGOPS_IMPL_CORE_LAYOUT_H
#define SEGOPS_IMPL_CORE_LAYOUT_H

enum {
    segops_impl_no_layout,
    segops_impl_sorted_ids,
    segops_impl_unsorted_ids,
    segops_impl_offsets,
    segops_impl_uniform, /* from here on, segment s begins at s times the length */
    segops_impl_padded
};

SEGOPS_IMPL_FN int64_t segops_impl_min(int64_t a, int64_t b) { return a < b ? a : b; }
SEGOPS_IMPL_FN int64_t segops_impl_max(int64_t a, int64_t b) { return a > b ? a : b; }
SEGOPS_IMPL_FN int64_t segops_impl_clamp(int64_t value, int64_t low, int64_t high) {
    return segops_impl_min(segops_impl_max(value, low), high);
}

SEGOPS_IMPL_FN int64_t segops_impl_read(const void *index, int index_bytes, int64_t i) {
    return index_bytes == 8 ? ((const int64_t *)index)[i] : ((const int32_t *)index)[i];
}

SEGOPS_IMPL_FN void segops_impl_write(void *index, int bytes, int64_t i, int64_t value) {
    if (bytes == 8)
        ((int64_t *)index)[i] = value;
    else
        ((int32_t *)index)[i] = (int32_t)value;
}

SEGOPS_IMPL_FN bool segops_impl_has_ids(const segops_impl_layout *seg) {
    return seg->layout == segops_impl_sorted_ids || seg->layout == segops_impl_unsorted_ids;
}

SEGOPS_IMPL_FN int64_t segops_impl_id(const segops_impl_layout *seg, int64_t i) {
    return segops_impl_read(seg->index, seg->index_bytes, i);
}

/* Where segment s begins. Uniform lengths are offsets that need no memory. */
SEGOPS_IMPL_FN int64_t segops_impl_offset(const segops_impl_layout *seg, int64_t s) {
    return seg->layout >= segops_impl_uniform ? s * seg->length
                                              : segops_impl_read(seg->index, seg->index_bytes, s);
}

SEGOPS_IMPL_FN int64_t segops_impl_padded_length(const segops_impl_layout *seg, int64_t s) {
    return segops_impl_clamp(segops_impl_read(seg->index, seg->index_bytes, s), 0, seg->length);
}

/* Offset s as a bound on padding: within [0, n], and 0 if there are no offsets to read. */
SEGOPS_IMPL_FN int64_t segops_impl_covered(const segops_impl_layout *seg, int64_t s) {
    return seg->m > 0 ? segops_impl_clamp(segops_impl_offset(seg, s), 0, seg->n) : 0;
}

/* Padding counts as -1 in front and m behind, so its own order does not matter. */
SEGOPS_IMPL_FN int64_t segops_impl_padded_id(const segops_impl_layout *seg, int64_t i) {
    return segops_impl_clamp(segops_impl_id(seg, i), -1, seg->m);
}

/* How many entries of seg->index there are to read. */
SEGOPS_IMPL_FN int64_t segops_impl_entries(const segops_impl_layout *seg) {
    if (seg->layout == segops_impl_uniform)
        return 0;
    if (seg->layout == segops_impl_offsets)
        return seg->m > 0 ? seg->m + 1 : 0;
    return seg->layout == segops_impl_padded ? seg->m : seg->n;
}

SEGOPS_IMPL_FN bool segops_impl_entry_is_bad(const segops_impl_layout *seg, int64_t i) {
    if (seg->layout == segops_impl_unsorted_ids || seg->layout == segops_impl_padded)
        return false;
    if (seg->layout == segops_impl_sorted_ids)
        return i > 0 && segops_impl_padded_id(seg, i) < segops_impl_padded_id(seg, i - 1);
    const int64_t offset = segops_impl_offset(seg, i);
    return offset < 0 || offset > seg->n || (i > 0 && offset < segops_impl_offset(seg, i - 1));
}

#endif
