#include "scopes.h"

#include <stdlib.h>

static int64_t *shuffled_segments(int64_t m, uint64_t *seed) {
    int64_t *const list = allocate((size_t)m * sizeof *list);
    const bool in_order = random_below(seed, 3) == 0;
    for (int64_t s = 0; s < m; ++s) {
        const int64_t place = in_order ? s : random_below(seed, s + 1);
        list[s] = place < s ? list[place] : 0;
        list[place] = s;
    }
    return list;
}

static uint8_t *random_mask(int64_t m, uint64_t *seed) {
    static const int64_t percents[] = {3, 50, 97, 100};
    const int64_t percent = percents[random_below(seed, COUNT(percents))];
    const int64_t run = random_below(seed, 2) * 90 + 1;
    uint8_t *const mask = allocate((size_t)m);
    for (int64_t s = 0; s < m; ++s)
        mask[s] = s % run != 0                        ? mask[s - 1]
                  : random_below(seed, 100) < percent ? (uint8_t)(1 << s % 8)
                                                      : 0;
    return mask;
}

/* Usually most of `count`. */
static int64_t share_of(int64_t count, uint64_t *seed) {
    return count - random_below(seed, (count >> random_below(seed, 4)) + 1);
}

scope scope_random(unsigned kind, int64_t m, uint64_t *seed) {
    scope result = {.kind = kind, .m = m, .count = m};
    result.wide = random_below(seed, 2) != 0;
    result.blocks = 1 + random_below(seed, 3);
    if (kind & (by_range | by_list))
        result.count = share_of(m, seed);
    if (kind & by_range)
        result.first = random_below(seed, m - result.count + 1);
    if (kind & by_list)
        result.list = shuffled_segments(m, seed);
    if (kind & by_mask)
        result.mask = random_mask(m, seed);
    const int64_t unusual[] = {0, -5, result.count + 1, result.wide ? INT64_MAX : INT32_MAX};
    result.live = random_below(seed, 4) == 0 ? unusual[random_below(seed, COUNT(unusual))]
                                             : share_of(result.count, seed);
    return result;
}

scope scope_of_list(const int64_t *list, int64_t count, int64_t m) {
    const size_t bytes = (size_t)count * sizeof *list;
    return (scope){.kind = by_list,
                   .m = m,
                   .count = count,
                   .list = memcpy(allocate(bytes), list, bytes),
                   .wide = true};
}

void scope_free(scope *old) {
    free(old->list);
    free(old->mask);
}

int64_t *scope_places(const scope *within, int64_t m) {
    int64_t *const places = allocate((size_t)m * sizeof *places);
    for (int64_t s = 0; s < m; ++s)
        places[s] = within == NULL ? s : -1;
    for (int64_t k = 0; within != NULL && k < within->count; ++k) {
        const int64_t s = within->kind & by_list ? within->list[k] : within->first + k;
        if ((!(within->kind & by_live) || k < within->live) &&
            (!(within->kind & by_mask) || within->mask[s] != 0))
            places[s] = within->kind & by_list ? k : s;
    }
    return places;
}

static segops_segments modify(const scope *within, const scoped *with, unsigned modifier) {
    const segops_segments seg = with->seg;
    switch (within->kind & modifier) {
    case by_range:
        return segops_range(seg, within->first, within->first + within->count);
    case by_list:
        return within->wide ? segops_subset(seg, (int64_t *)with->list.data, within->count)
                            : segops_subset(seg, (int32_t *)with->list.data, within->count);
    case by_live:
        return within->wide ? segops_live(seg, (int64_t *)with->live.data)
                            : segops_live(seg, (int32_t *)with->live.data);
    case by_mask:
        return segops_where(seg, with->mask.data);
    case by_cap:
        return segops_max_blocks(seg, within->blocks);
    default:
        return seg;
    }
}

segops_segments scope_modifiers(const scope *within, scoped with) {
    for (int64_t k = 0; k < 5; ++k)
        with.seg = modify(within, &with, 1U << (within->count + k * (within->m % 4 + 1)) % 5);
    return with.seg;
}

scoped scope_apply(const scope *within, segops_segments seg) {
    scoped result = {.seg = seg};
    if (within == NULL)
        return result;
    if (within->kind & by_list)
        result.list = index_buffer(within->list, (size_t)within->count, within->wide, 0);
    if (within->kind & by_live)
        result.live = index_buffer(&within->live, 1, within->wide, 0);
    if (within->kind & by_mask)
        result.mask = input_buffer(within->mask, (size_t)within->m, 1);
    result.seg = scope_modifiers(within, result);
    return result;
}

void scoped_free(scoped *old) {
    free_buffer(&old->list);
    free_buffer(&old->live);
    free_buffer(&old->mask);
}
