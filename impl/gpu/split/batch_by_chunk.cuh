/* The spans of a warp's chunk, 32 segments at a time. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_BATCH_BY_CHUNK_CUH
#define SEGOPS_IMPL_GPU_SPLIT_BATCH_BY_CHUNK_CUH

#include "../base/index_view.cuh"
#include "batch.cuh"
#include "merge_path.cuh"
#include "runs.cuh"

namespace segops_impl {

/* Ids are prefetched if a batch has up to this many. */
constexpr uint32_t prefetched_ids = 2048;

/* Segments and positions are counted from the chunk's first. */
struct chunk_cursor {
    chunk mine;
    uint32_t segments; /* with the one that the chunk leaves open, if that is in the range */
    uint32_t segment;  /* the next batch's first */
    uint32_t position; /* where that begins, unless `stale`: then somewhere before */
    uint32_t reach;    /* the elements that a batch is expected to stay within */
    bool stale;
    uint32_t offset, mask; /* the lane's of the next batch, which load during the one before */
};

SEGOPS_IMPL_DEVICE void load_ahead(const segops_impl_layout &seg, chunk_cursor &at) {
    const uint32_t j = at.segment + this_lane();
    at.offset = static_cast<uint32_t>(at.mine.first_element) + at.mine.elements;
    if (!segops_impl_has_ids(&seg) && j < at.mine.segments)
        at.offset = entry(view_from(seg, at.mine.first_segment + 1), j);
    at.mask = j < at.segments;
    if (segops_impl_has(&seg, segops_impl_masked) && j < at.segments)
        at.mask = seg.mask[at.mine.first_segment + j];
}

/* For an engine that has no registers to keep those in, and loads them again after the batch. */
SEGOPS_IMPL_DEVICE void prefetch_ahead(const segops_impl_layout &seg, const chunk_cursor &at) {
    const uint32_t j = at.segment + this_lane();
    const int64_t s = at.mine.first_segment + j;
    if (seg.layout == segops_impl_offsets && j < at.mine.segments)
        prefetch(static_cast<const char *>(seg.index) + (s + 1) * seg.index_bytes);
    if (segops_impl_has(&seg, segops_impl_masked) && j < at.segments)
        prefetch(seg.mask + s);
}

SEGOPS_IMPL_DEVICE chunk_cursor open_chunk(const segops_impl_layout &seg, grid_plan plan,
                                           uint32_t number, workspace *work) {
    const chunk mine = find_chunk(seg, segops_impl_has_ids(&seg), plan, number, work);
    const bool leaves_open = mine.elements > 0 && mine.first_segment + mine.segments <
                                                      seg.first + segops_impl_places(&seg);
    const uint32_t reach = 48 * least(mine.elements / (mine.segments + 1) + 1, 1U << 24);
    chunk_cursor at = {mine, mine.segments + leaves_open, 0, 0, reach, false, 0, 0};
    load_ahead(seg, at);
    return at;
}

/* Where the lane's segment ends among the sorted ids from at.position on.
 * Whatever the ids hold, a later segment does not end earlier. */
SEGOPS_IMPL_DEVICE uint32_t end_among_ids(const segops_impl_layout &seg, const chunk_cursor &at,
                                          uint32_t segment) {
    const index_view ids = view_from(seg, at.mine.first_element + at.position);
    const auto first_id = static_cast<uint32_t>(at.mine.first_segment);
    const uint32_t left = at.mine.elements - at.position;
    /* Without this, each of the first steps would wait for memory. */
    const uint32_t soon = at.reach <= prefetched_ids ? least(2 * at.reach, left) : 0;
    SEGOPS_IMPL_ROLLED
    for (uint32_t k = this_lane() * 16; k < soon; k += 32 * 16)
        prefetch(ids.words + size_t{k} * ids.stride);
    SEGOPS_IMPL_ROLLED
    for (uint32_t reach = least(at.reach, left);; reach = reach < left / 16 ? reach * 16 : left) {
        uint32_t count = 0;
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = 1U << highest_bit(reach | 1); step > 0; step /= 2)
            if (count + step <= reach && stored_entry(ids, count + step - 1) - first_id <= segment)
                count += step;
        if (ballot((reach != left) & (count >= reach)) == 0)
            return at.position + count;
    }
}

/* Needs at.segment < at.segments. */
template <class Op>
SEGOPS_IMPL_DEVICE batch next_of_chunk(const segops_impl_layout &seg, const typename Op::args &args,
                                       chunk_cursor &at, workspace *work) {
    const chunk &mine = at.mine;
    const uint32_t first = at.segment;
    const uint32_t j = first + this_lane();
    const int64_t s = mine.first_segment + j;
    uint32_t end = at.offset - static_cast<uint32_t>(mine.first_element);
    bool wanted = at.mask != 0 && Op::wanted(args, s);
    at.segment += 32;
    load_ahead(seg, at);
    if (segops_impl_has_ids(&seg)) {
        const bool any = ballot(wanted) != 0;
        end = at.position;
        SEGOPS_IMPL_ROLLED
        for (int search = !any ? 0 : at.stale ? 2 : 1; search > 0; --search) {
            at.position = end;
            end = end_among_ids(seg, at, search == 2 ? first - 1 : j);
        }
        at.stale = !any;
    }
    const uint32_t rotated = shuffle(end, this_lane() - 1);
    const uint32_t begin = this_lane() > 0 ? rotated : at.position;
    at.position = shuffle(end, 31);
    if (ballot(begin > end || end > mine.elements) != 0) {
        report_broken(work);
        at.segment = at.segments;
        wanted = false;
    }

    span_kind kind = wanted ? span_kind::whole : span_kind::none;
    if (j == mine.segments)
        kind = wanted ? span_kind::tail : span_kind::none;
    else if (j == 0)
        kind = wanted ? span_kind::head : span_kind::skipped;
    int64_t earlier = 0;
    if (first == 0)
        earlier = mine.first_element - begin_of(seg, mine.first_segment, mine.first_element);
    return {{s, s, mine.first_element + begin, wanted ? end - begin : 0, kind}, earlier};
}

} // namespace segops_impl

#endif
