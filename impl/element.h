/* What passes between the engines and the hooks, on either back end. */
#ifndef SEGOPS_IMPL_ELEMENT_H
#define SEGOPS_IMPL_ELEMENT_H

/* What a hook is told of element i, whose segment starts at `begin`. */
SEGOPS_IMPL_FN segops_element segops_impl_element(int64_t s, int64_t begin, int64_t i) {
    const segops_element element = {s, i - begin, i, i, 0};
    return element;
}

#ifdef __cplusplus
namespace segops_impl {
/* Converts to whichever a fetch hook takes. */
struct full_or_brief {
    segops_element element;
    SEGOPS_IMPL_SHARED operator segops_element() const { return element; }
    SEGOPS_IMPL_SHARED operator int64_t() const { return element.index; }
};
} // namespace segops_impl
#endif

/* The condition of an operation that has none. */
SEGOPS_IMPL_FN bool segops_impl_always(const void *args, int64_t s) {
    return (void)args, (void)s, true;
}

/* What a reduction's hooks read. */
enum { segops_impl_needs_elements = 1, segops_impl_needs_lengths = 2 };

/* What the engines tell a store. Some give a length that may only be compared with 0. */
typedef struct segops_impl_slot {
    int64_t segment, length, place;
} segops_impl_slot;

#endif
