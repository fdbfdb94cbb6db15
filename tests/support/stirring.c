#include "stirring.h"

#include <stdlib.h>

shape shape_with_giants(int64_t segments, int giants, int64_t longest, uint64_t *seed) {
    shape lengths = shape_begin(3);
    while (lengths.m < segments) {
        const bool is_giant = random_below(seed, segments - lengths.m) < giants;
        giants -= is_giant;
        shape_append(&lengths, is_giant ? longest - random_below(seed, longest / 2)
                                        : random_below(seed, lengths.m % 37 == 0 ? 500 : 20));
    }
    lengths.n += 5;
    return lengths;
}

static uint64_t sum_of(const uint64_t *x, int64_t length) {
    uint64_t sum = 0;
    for (int64_t k = 0; k < length; ++k)
        sum += x[k];
    return sum;
}

static void stir_one(uint64_t *x, int64_t length) {
    for (uint64_t left = sum_of(x, length) % 4 + 1; left > 0; --left) {
        const uint64_t sum = sum_of(x, length);
        for (int64_t low = 0, high = length - 1; low <= high; ++low, --high) {
            const uint64_t first = x[low], last = x[high];
            x[low] = stirred(last, sum);
            x[high] = stirred(first, sum);
        }
    }
}

stirred_values stir_by_loops(const shape *lengths, int times, uint64_t *seed) {
    const size_t bytes = (size_t)lengths->n * sizeof(uint64_t);
    uint64_t *const x = allocate(bytes);
    for (int64_t i = 0; i < lengths->n; ++i)
        x[i] = next_random(seed);
    stirred_values values;
    values.before = output_buffer(x, bytes, 0);
    for (int done = 0; done < times; ++done)
        for (int64_t s = 0; s < lengths->m; ++s)
            stir_one(x + lengths->offsets[s], lengths->offsets[s + 1] - lengths->offsets[s]);
    values.after = input_buffer(x, bytes, 0);
    free(x);
    return values;
}
