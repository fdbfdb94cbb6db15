/* What passes between the engines and the hooks, on either back end. */
#ifndef SEGOPS_IMPL_CORE_ELEMENT_H
#define SEGOPS_IMPL_CORE_ELEMENT_H

/* One column of one element. Built-in hooks take it as it is. */
typedef struct segops_impl_cell {
    int64_t segment, local, index, row, column;
    /* Where it lies in an array of each role in ops.def. */
    int64_t in_source, in_elements, in_weights, in_segments;
} segops_impl_cell;

/* Element i, whose segment starts at `begin`, with no rows and no gather. */
SEGOPS_IMPL_FN segops_impl_cell segops_impl_element(int64_t s, int64_t begin, int64_t i) {
    const segops_impl_cell cell = {s, i - begin, i, i, 0, i, i, i, s};
    return cell;
}

SEGOPS_IMPL_FN segops_impl_cell segops_impl_in_column(segops_impl_cell cell, int64_t column,
                                                      int64_t width) {
    cell.column = column;
    cell.in_source = cell.row * width + column;
    cell.in_elements = cell.index * width + column;
    cell.in_weights = cell.index;
    cell.in_segments = cell.segment * width + column;
    return cell;
}

SEGOPS_IMPL_FN segops_impl_cell segops_impl_in_head(segops_impl_cell cell, int64_t head,
                                                    int64_t heads) {
    cell.in_weights = cell.index * heads + head;
    return cell;
}

SEGOPS_IMPL_FN segops_element segops_impl_public_element(segops_impl_cell cell) {
    const segops_element element = {cell.segment, cell.local, cell.index, cell.row, cell.column};
    return element;
}

#ifdef __cplusplus
namespace segops_impl {
/* Converts to whichever a hook takes. */
struct as_taken {
    segops_impl_cell cell;
    SEGOPS_IMPL_SHARED operator segops_impl_cell() const { return cell; }
    SEGOPS_IMPL_SHARED operator segops_element() const { return segops_impl_public_element(cell); }
    SEGOPS_IMPL_SHARED operator int64_t() const { return cell.in_source; }
};
} // namespace segops_impl
#endif

/* The condition of an operation that has none. */
SEGOPS_IMPL_FN bool segops_impl_always(const void *args, int64_t s) {
    return (void)args, (void)s, true;
}

/* The roles of ops.def that hooks can take, as a set. */
enum {
    segops_impl_role_source = 1,
    segops_impl_role_input = 2,
    segops_impl_role_weight = 4,
    segops_impl_role_output = 8,
    segops_impl_role_update = 16,
    segops_impl_role_value = 32,
    segops_impl_role_result = 64
};

/* What a reduction's hooks read, whether they never see rows, and whether its store can accumulate.
 */
enum {
    segops_impl_needs_elements = 1,
    segops_impl_needs_lengths = 2,
    segops_impl_no_rows = 4,
    segops_impl_resumes = 8
};

/* What the engines tell a store. Some give a length that may only be compared with 0. */
typedef struct segops_impl_slot {
    int64_t segment, length, place, column;
    int64_t at; /* in the results */
} segops_impl_slot;

SEGOPS_IMPL_FN segops_impl_slot segops_impl_slot_of(int64_t segment, int64_t length,
                                                    int64_t place) {
    const segops_impl_slot slot = {segment, length, place, 0, segment};
    return slot;
}

SEGOPS_IMPL_FN segops_impl_slot segops_impl_slot_in_column(segops_impl_slot slot, int64_t column,
                                                           int64_t width) {
    slot.column = column;
    slot.at = slot.segment * width + column;
    return slot;
}

#endif
