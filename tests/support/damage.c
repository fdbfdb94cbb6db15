#include "damage.h"

void damage(int64_t *index, int64_t count, int64_t limit, uint64_t *seed) {
    const int64_t wild[] = {-1, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX, limit, limit + 1, 0};
    const int64_t begin = random_below(seed, count);
    const int64_t end = begin + 1 + random_below(seed, 2) * random_below(seed, count - begin);
    const int64_t kind = random_below(seed, 5);
    for (int64_t i = begin; i < end; ++i) {
        const int64_t choices[] = {random_below(seed, limit + 1),
                                   wild[random_below(seed, COUNT(wild))], limit - i * limit / count,
                                   i * limit / count + random_below(seed, 9) - 4,
                                   (int64_t)next_random(seed)};
        index[i] = choices[kind];
    }
}

int64_t *damaged_index(layout how, int64_t n, int64_t m, bool ends_early, uint64_t *seed) {
    const int64_t count = has_ids(how) ? n : m + 1;
    const int64_t limit = has_ids(how) ? m : n;
    int64_t *const index = allocate((size_t)count * sizeof *index);
    const int64_t spread = count * (1 + ends_early * random_below(seed, 9));
    for (int64_t i = 0; i < count; ++i)
        index[i] = i * limit / spread;
    for (int64_t times = random_below(seed, 3); times >= 0; --times)
        damage(index, count, limit, seed);
    return index;
}
