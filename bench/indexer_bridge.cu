/* The stages of examples/page_scores.c, for versus_torch.py. */
#define SEGOPS_ONLY_WITH(X) X(uniform)
#define SEGOPS_CUSTOM
#include "segops.h"

extern segops_context bridge_context;

constexpr int64_t most_pages = 2048, page_keys = 16, features = 128, pack = 8,
                  packs = features / pack;

struct alignas(16) feature_pack { /* NOLINT(misc-use-internal-linkage): the calls below take it */
    segops_bf16 at[pack];
};

namespace {

struct score_arrays {
    const feature_pack *least, *greatest, *queries;
    const int32_t *lengths, *stored_at;
    float *scores;
};

SEGOPS_FN float best_products(const score_arrays *a, int64_t i) {
    const int64_t slot = i / packs, p = i % packs;
    if (slot % most_pages >= a->lengths[slot / most_pages])
        return 0;
    const int64_t page = a->stored_at[slot];
    const feature_pack query = a->queries[slot / most_pages * packs + p];
    const feature_pack least = a->least[page * packs + p], greatest = a->greatest[page * packs + p];
    float sum = 0;
    for (int f = 0; f < pack; ++f) {
        const float q = segops_bf16_to_f32(query.at[f]);
        sum += fmaxf(q * segops_bf16_to_f32(least.at[f]), q * segops_bf16_to_f32(greatest.at[f]));
    }
    return sum;
}

SEGOPS_FN void keep_score(const score_arrays *a, segops_slot slot, float bound) {
    a->scores[slot.segment] = bound;
}

SEGOPS_REDUCTION(score_pages, score_arrays, segops_by_sum_f32, best_products, keep_score);

} // namespace

extern "C" {

/* The list may be null. */
segops_status bridge_envelopes(int64_t is_fp8, int64_t pages, const int32_t *list, int64_t count,
                               const void *keys, segops_bf16 *least, segops_bf16 *greatest) {
    segops_segments seg = segops_rows(segops_uniform(page_keys, pages), features);
    seg = list != nullptr ? segops_subset(seg, list, count) : seg;
    return is_fp8 != 0 ? segops_min_max(&bridge_context, seg,
                                        static_cast<const segops_e4m3 *>(keys), least, greatest)
                       : segops_min_max(&bridge_context, seg,
                                        static_cast<const segops_bf16 *>(keys), least, greatest);
}

segops_status bridge_scores(int64_t requests, const feature_pack *least,
                            const feature_pack *greatest, const feature_pack *queries,
                            const int32_t *lengths, const int32_t *stored_at, float *scores) {
    return score_pages(&bridge_context, segops_uniform(packs, requests * most_pages),
                       {least, greatest, queries, lengths, stored_at, scores});
}

segops_status bridge_page_softmax(int64_t requests, const int32_t *lengths, const float *scores,
                                  float *out) {
    return segops_softmax_f32(&bridge_context, segops_padded(lengths, most_pages, requests), scores,
                              out);
}

segops_status bridge_best_pages(int64_t requests, const int32_t *lengths, const float *scores,
                                int64_t k, float *values, int64_t *slots) {
    return segops_top_k_f32(&bridge_context, segops_padded(lengths, most_pages, requests), scores,
                            k, values, slots);
}

} // extern "C"
