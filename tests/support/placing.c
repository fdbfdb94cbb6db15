#include "placing.h"

#include <stdlib.h>

static int compare_indices(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t length_of(const shape *lengths, int64_t s) {
    return lengths->offsets[s + 1] - lengths->offsets[s];
}

static int64_t longest_of(const shape *lengths) {
    int64_t longest = 0;
    for (int64_t s = 0; s < lengths->m; ++s)
        longest = length_of(lengths, s) > longest ? length_of(lengths, s) : longest;
    return longest;
}

/* Lengths that are 0 or the stride may need clamping. */
static described describe_padded(const shape *lengths, int64_t stride, bool wide) {
    int64_t *const told = allocate((size_t)lengths->m * sizeof *told);
    for (int64_t s = 0; s < lengths->m; ++s) {
        const int64_t length = length_of(lengths, s), beyond = s % 2 * ((INT64_C(1) << 32) - 1);
        told[s] = length == 0 ? -beyond : length == stride ? stride + beyond : length;
    }
    const buffer stored = index_buffer(told, (size_t)lengths->m, wide, 0);
    free(told);
    return (described){wide ? segops_padded((int64_t *)stored.data, stride, lengths->m)
                            : segops_padded((int32_t *)stored.data, stride, lengths->m),
                       stored};
}

static void drop_padding(shape *lengths) {
    for (int64_t s = lengths->m; s >= 0; --s)
        lengths->offsets[s] -= lengths->offsets[0];
    lengths->n = lengths->offsets[lengths->m];
}

placing place_shape(shape *lengths, placing_choice choice, uint64_t *seed) {
    if (choice.pads)
        drop_padding(lengths);
    const int64_t stride = choice.pads ? longest_of(lengths) + random_below(seed, 2) : 0;
    const described where = choice.pads ? describe_padded(lengths, stride, choice.how == offsets_64)
                                        : describe_shape(choice.how, lengths, 0);
    placing result = {.seg = where.seg,
                      .n = choice.pads ? stride * lengths->m : lengths->n,
                      .index = where.index};
    int64_t *const order = allocate((size_t)result.n * sizeof *order);
    for (int64_t i = 0; i < result.n; ++i) {
        const int64_t place = choice.permutes ? random_below(seed, i + 1) : i;
        order[i] = place < i ? order[place] : 0;
        order[place] = i;
    }
    result.index_of = allocate((size_t)lengths->n * sizeof *order);
    for (int64_t i = 0; i < lengths->n; ++i)
        result.index_of[i] = order[i];
    for (int64_t s = 0; s < lengths->m; ++s) {
        int64_t *const own = order + (choice.pads ? s * stride : lengths->offsets[s]);
        const int64_t length = length_of(lengths, s);
        if (choice.rises)
            qsort(own, (size_t)length, sizeof *own, compare_indices);
        for (int64_t k = 0; k < length; ++k)
            result.index_of[lengths->offsets[s] + k] = own[choice.reverses ? length - 1 - k : k];
    }
    result.is_element = memset(allocate((size_t)result.n), 0, (size_t)result.n);
    for (int64_t i = 0; i < lengths->n; ++i)
        result.is_element[result.index_of[i]] = true;

    const bool wide = random_below(seed, 2) != 0;
    result.order = index_buffer(order, choice.permutes ? (size_t)result.n : 0, wide, 0);
    if (choice.permutes)
        result.seg = wide ? segops_permute(result.seg, (int64_t *)result.order.data)
                          : segops_permute(result.seg, (int32_t *)result.order.data);
    result.seg = choice.reverses ? segops_reversed(result.seg) : result.seg;
    free(order);
    return result;
}

placing_choice random_placing(const shape *lengths, uint64_t *seed) {
    placing_choice choice = {.how = (layout)random_below(seed, uniform)};
    choice.permutes = random_below(seed, 4) == 0;
    choice.pads = !has_ids(choice.how) && random_below(seed, 2) == 0 &&
                  longest_of(lengths) * lengths->m <= 8 * lengths->n;
    return choice;
}

void placing_free(placing *old) {
    free(old->index_of);
    free(old->is_element);
    free_buffer(&old->index);
    free_buffer(&old->order);
}
