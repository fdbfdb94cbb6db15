/* Gives each warp of a grid an equal, contiguous chunk of the work, whatever the lengths.
 *
 * Reading the elements and closing the segments, in order, traces a path from (first element,
 * first segment) to (last element, last segment). A step along either axis is work. Each warp
 * searches the ids or offsets for the two points where its share of that path begins and ends. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_MERGE_PATH_CUH
#define SEGOPS_IMPL_GPU_SPLIT_MERGE_PATH_CUH

#include "search.cuh"

namespace segops_impl {

/* With ids, an element weighs 2^this times a segment, which if empty is only a store. */
constexpr int id_weight_log2 = 3;

/* With offsets, a segment weighs 2^this times an element, if the elements then have at least half
 * of the weight. Otherwise most segments may be empty, and the two weigh the same. */
constexpr int segment_weight_log2 = 2;

/* The same for a user's brief fetch, which often gathers. */
constexpr int brief_segment_weight_log2 = 0;

/* A chunk may be off by 1 part in this if that shortens the search for its ends. */
constexpr uint32_t chunk_slack = 16;

/* Rows of offsets that are read at a time. */
constexpr uint32_t offset_rows = 4;
constexpr uint32_t offset_batch = 32 * offset_rows;

/* Positions within a chunk are 32-bit. */
constexpr int64_t max_chunk_work = int64_t{1} << 29;

/* A warp reads `elements` elements and closes `segments` segments. Its first segment may have
 * begun in an earlier chunk, and its last elements may belong to one that a later chunk closes. */
struct chunk {
    int64_t first_element, first_segment;
    uint32_t elements, segments;
};

/* What find_chunk needs from the host. It spares every warp a 64-bit division. */
struct grid_plan {
    uint32_t blocks;
    int segment_log2;  /* a segment's weight, unless there are ids */
    uint64_t per_warp; /* 2^64 / warps, rounded down */
};

static inline grid_plan grid_of(uint32_t blocks, int segment_log2) {
    return {blocks, segment_log2, UINT64_MAX / (uint64_t{blocks} * block_warps)};
}

/* The elements of a whole scope, which usually has them all. Broken segments give none. */
SEGOPS_IMPL_DEVICE window window_of_ids(const segops_impl_layout &seg, window segments,
                                        workspace *work) {
    if (seg.n == 0)
        return {0, 0};
    const int64_t first = segops_impl_id(&seg, 0);
    const int64_t last = segops_impl_id(&seg, seg.n - 1);
    if ((first >= segments.begin) & (last < segments.end))
        return {0, seg.n};
    const window live = search_ids(seg, segments);
    if (live.end >= live.begin)
        return live;
    report_broken(work);
    return {0, 0};
}

SEGOPS_IMPL_DEVICE window window_of_offsets(const segops_impl_layout &seg, window segments,
                                            workspace *work) {
    const window live = {segops_impl_offset(&seg, segments.begin),
                         segops_impl_offset(&seg, segments.end)};
    if (live.lies_within(seg.n))
        return live;
    report_broken(work);
    return {0, 0};
}

/* The path as the index array gives it. Ids run along the elements and offsets along the segments;
 * entry by entry, each says how far the path has come across the other axis. The arithmetic is
 * unsigned because a broken array may hold anything. */
struct path {
    const segops_impl_layout &seg;
    bool by_ids;
    int along_log2;
    int64_t first_element, first_segment;
    uint64_t target;

    /* Needs along > 0. */
    SEGOPS_IMPL_DEVICE uint64_t across(int64_t along) const {
        if (by_ids)
            return static_cast<uint64_t>(segops_impl_id(&seg, first_element + along - 1)) -
                   static_cast<uint64_t>(first_segment);
        return static_cast<uint64_t>(segops_impl_offset(&seg, first_segment + along)) -
               static_cast<uint64_t>(first_element);
    }

    /* How far across the target's work reaches. */
    SEGOPS_IMPL_DEVICE uint64_t reach(int64_t along) const {
        return target - (static_cast<uint64_t>(along) << along_log2);
    }

    SEGOPS_IMPL_DEVICE int64_t operator()(int64_t along) const {
        return static_cast<int64_t>(reach(along) - across(along));
    }
};

SEGOPS_IMPL_DEVICE uint32_t own_chunk() { return blockIdx.x * block_warps + threadIdx.x / 32; }

/* Chunk `number` of the range, up to its live count. Needs m > 0. It is empty where broken segments
 * leave none. */
SEGOPS_IMPL_DEVICE chunk find_chunk(const segops_impl_layout &seg, bool by_ids, grid_plan plan,
                                    uint32_t number, workspace *work) {
    const int along_log2 = by_ids ? id_weight_log2 : plan.segment_log2;
    const int64_t places = segops_impl_places(&seg);
    const window range = {seg.first, seg.first + places};
    const window live =
        by_ids ? window_of_ids(seg, range, work) : window_of_offsets(seg, range, work);
    const int64_t along_end = by_ids ? live.end - live.begin : places;
    const int64_t across_end = by_ids ? places : live.end - live.begin;

    /* Lanes 0 to 15 find the chunk's start and the rest its end, which is the next one's start
     * because it comes from the same steps. */
    const int64_t total = (along_end << along_log2) + across_end;
    const auto share =
        static_cast<uint32_t>(__umul64hi(static_cast<uint64_t>(total), plan.per_warp)) + 1;
    const uint32_t cut = number + this_lane() / 16;
    const int64_t target = segops_impl_min(static_cast<int64_t>(uint64_t{share} * cut), total);
    const uint32_t slack = target < total ? share / chunk_slack + least(share / 4, 48) : 0;

    const path way = {seg,        by_ids,      along_log2,
                      live.begin, range.begin, static_cast<uint64_t>(target)};
    const int64_t along = search(way, segops_impl_max(target - across_end, 0) >> along_log2,
                                 segops_impl_min(target >> along_log2, along_end),
                                 segops_impl_min((across_end >> along_log2) + 1, along_end), slack);
    uint64_t across = along > 0 ? way.across(along) : 0;
    if (way.reach(along) - across >= slack) {
        const uint64_t next = along < along_end ? way.across(along + 1) : UINT64_MAX;
        across = next < way.reach(along) ? next : way.reach(along);
    }

    /* Whatever the array held, a chunk that passes lies within the window and fits 32 bits. */
    const bool outside = across > static_cast<uint64_t>(across_end);
    const uint64_t element = by_ids ? static_cast<uint64_t>(along) : across;
    const uint64_t segment = by_ids ? across : static_cast<uint64_t>(along);
    const uint64_t first_element = shuffle(element, 0);
    const uint64_t first_segment = shuffle(segment, 0);
    const uint64_t elements = shuffle(element, 16) - first_element;
    const uint64_t segments = shuffle(segment, 16) - first_segment;
    if (ballot(outside) != 0 || (elements | segments) >= 2 * max_chunk_work) {
        report_broken(work);
        return {0, 0, 0, 0};
    }
    return {live.begin + static_cast<int64_t>(first_element),
            range.begin + static_cast<int64_t>(first_segment), static_cast<uint32_t>(elements),
            static_cast<uint32_t>(segments)};
}

/* A warp joins 32 tiles at a time, and then this many such totals at most one after another, which
 * keeps the promised accuracy of a sum. */
constexpr int64_t longest_chain = 96;

/* A small call gets about one tile for each warp, or with a user's fetch, which may be heavy, two
 * elements for each lane. The longest chunk overrides a cap on blocks. */
static inline grid_plan plan_grid(const segops_impl_layout &seg, int64_t tile_elements,
                                  int64_t full, bool joins, bool is_built_in) {
    static_assert(SEGOPS_MAX_SIZE + (SEGOPS_MAX_SIZE << id_weight_log2) <=
                      max_chunk_work * block_warps * max_blocks,
                  "the largest call must fit the largest grid");
    const bool by_ids = seg.layout == segops_impl_sorted_ids;
    const int weight = by_ids ? id_weight_log2 : 0;
    const int wanted_log2 = is_built_in ? segment_weight_log2 : brief_segment_weight_log2;
    const int segment_log2 = !by_ids && seg.n >= seg.m << wanted_log2 ? wanted_log2 : 0;
    const int64_t total = (seg.n << weight) + (seg.count << segment_log2);
    const int64_t small_chunk = (is_built_in ? segops_impl_max(tile_elements * 3 / 4, 128) : 64)
                                << weight;
    const int64_t long_chunk =
        joins ? (longest_chain * 32 * tile_elements) << weight : max_chunk_work;
    const int64_t wanted = segops_impl_min(divide_up(total, small_chunk * block_warps),
                                           segops_impl_min(full, seg.max_blocks));
    const auto blocks = static_cast<uint32_t>(
        segops_impl_clamp(wanted, divide_up(total, long_chunk * block_warps), max_blocks));
    return grid_of(blocks, segment_log2);
}

/* How many of a chunk's elements, from `position`, the next tile takes. Only the first and last
 * tiles are short: the first so that the others start on a multiple of 32. */
SEGOPS_IMPL_DEVICE uint32_t tile_length(const chunk &mine, uint32_t position, uint32_t full) {
    const uint32_t skew = (static_cast<uint32_t>(mine.first_element) + position) % 32;
    return least(full - skew, mine.elements - position);
}

} // namespace segops_impl

#endif
