#define SEGOPS_CUSTOM
#include "programs.h"

#include <math.h>
#include <string.h>

/* Whether any two members hold different bytes. */
SEGOPS_FN bool differs(segops_team *t, const void *value, size_t bytes) {
    uint64_t hash = 0;
    for (size_t k = 0; k < bytes; ++k)
        hash = (hash + ((const unsigned char *)value)[k]) * 0x9e3779b97f4a7c15U;
    const uint64_t greatest = segops_team_max(t, hash);
    return segops_team_min(t, hash) != greatest;
}

/* Two teams that took one segment at the same time must not count as one. */
SEGOPS_FN void count_visit(int32_t *count) {
#ifdef __CUDA_ARCH__
    atomicAdd(count, 1);
#else
    ++*count;
#endif
}

/* An odd number of collectives, the last of which shows: so the next team's first could spoil it.
 */
SEGOPS_FN void census(const census_arrays *a, segops_team *t) {
    if (t->rank == 0 && a->mask != NULL)
        a->mask[t->segment] = 0;
    if (t->rank == 0 && a->allowed != NULL)
        a->allowed[t->segment] = 0;
    team_log log = {t->place, t->begin, t->length, t->size, 0, 0, 0, 0, 0};
    if (t->length > 0)
        SEGOPS_FOR(t, i) {
            ++log.elements;
            log.indices += (uint64_t)i;
            if (a->visits == NULL)
                continue;
            count_visit(&a->visits[i]);
        }
    log.members = segops_team_sum(t, t->rank >= 0);
    log.ranks = segops_team_sum(t, (int64_t)t->rank);
    log.elements = segops_team_sum(t, log.elements);
    log.indices = segops_team_sum(t, log.indices);
    log.disagreements = differs(t, &log, sizeof log);
    log.size = segops_team_max(t, t->rank) + 1;
    if (t->rank == t->size - 1) {
        a->teams[t->segment] = log;
        count_visit(&a->runs[t->segment]);
    }
}

SEGOPS_FN bool is_allowed(const census_arrays *a, int64_t s) {
    return a->allowed == NULL || a->allowed[s] != 0;
}

/* One half reads others' writes after a sync, and the other after a sum. */
SEGOPS_FN void stir_segment(const stirring *a, segops_team *t) {
    uint64_t sum = 0;
    SEGOPS_FOR(t, i)
        sum += a->x[i];
    sum = segops_team_sum(t, sum);
    for (uint64_t left = sum % 4 + 1; left > 0; --left) {
        SEGOPS_FOR(t, i)
            a->y[i] = stirred(a->x[2 * t->begin + t->length - 1 - i], sum);
        segops_team_sync(t);
        sum = 0;
        for (int64_t k = t->length - 1 - t->rank; k >= 0; k -= t->size)
            sum += a->x[t->begin + k] = a->y[t->begin + k];
        sum = segops_team_sum(t, sum);
    }
}

SEGOPS_FN spread spread_join(spread a, spread b) {
    a.count += b.count;
    const double share = b.count / fmax(a.count, 1.0);
    for (int k = 0; k < state_sums; ++k)
        a.means[k] += (b.means[k] - a.means[k]) * share;
    return a;
}

SEGOPS_FN three_bytes either_bytes(three_bytes a, three_bytes b) {
    for (int k = 0; k < 3; ++k)
        a.at[k] |= b.at[k];
    return a;
}

SEGOPS_FN void add_up(const totals_arrays *a, segops_team *t) {
    totals own;
    memset(&own, 0, sizeof own);
    own.greatest = segops_by_max_f64_identity();
    own.least = INFINITY;
    SEGOPS_FOR(t, i) {
        const float x = a->x[i];
        spread lone = {1, {0}};
        for (int k = 0; k < state_sums; ++k)
            lone.means[k] = (double)x * (k + 1);
        own.joined = spread_join(own.joined, lone);
        for (int k = 0; k < a->count; ++k) {
            own.sums[k] += x * (float)(k + 1);
            own.wide_sums[k] += (double)x * (k + 1);
        }
        own.sum += x;
        own.vector.x += x, own.vector.y += 2.0 * x, own.vector.z += 3.0 * x;
        own.greatest = segops_by_max_f64_join(own.greatest, x);
        own.least = segops_by_min_f32_join(own.least, x);
    }
    const segops_vec3f one = {1, 2, (float)(t->rank == 0)};
    const three_bytes marks = {{1, (uint8_t)(t->rank == t->size - 1), (uint8_t)t->rank}};
    own.narrow_vector = segops_team_sum(t, one);
    own.marks = segops_team_reduce(t, marks, either_bytes);
    own.half_sum = segops_team_sum(t, segops_f32_to_f16(t->rank % 4 == 0 ? 1.0F : 0.0F));
    own.size = t->size;
    own.half_greatest = segops_team_max(t, segops_f32_to_bf16((float)own.greatest));
    own.joined = segops_team_reduce(t, own.joined, spread_join);
    segops_team_sum_array(t, own.sums, a->count);
    segops_team_sum_array(t, own.wide_sums, a->count);
    own.sum = segops_team_sum(t, own.sum);
    own.vector = segops_team_sum(t, own.vector);
    own.greatest = segops_team_max(t, own.greatest);
    own.least = segops_team_min(t, own.least);
    own.disagreements = differs(t, &own, sizeof own);
    if (t->rank == t->size / 2)
        a->out[t->segment] = own;
}

SEGOPS_PROGRAM(census_program, census_arrays, census, is_allowed);
SEGOPS_PROGRAM(stir_program, stirring, stir_segment);
SEGOPS_PROGRAM(totals_program, totals_arrays, add_up);

segops_status take_census(segops_context *ctx, segops_segments seg, census_arrays arrays) {
    return census_program(ctx, seg, arrays);
}

segops_status stir(segops_context *ctx, segops_segments seg, stirring arrays) {
    return stir_program(ctx, seg, arrays);
}

segops_status find_totals(segops_context *ctx, segops_segments seg, totals_arrays arrays) {
    return totals_program(ctx, seg, arrays);
}
