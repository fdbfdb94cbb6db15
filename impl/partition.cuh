/* Gives each warp of a grid an equal, contiguous chunk of the work, whatever the lengths.
 *
 * Reading the elements and closing the segments, in order, traces a path from (first element,
 * segment 0) to (last element, segment m). A step along either axis is work. Each warp searches
 * the ids or offsets for the two points where its share of that path begins and ends. */
#ifndef SEGOPS_IMPL_PARTITION_CUH
#define SEGOPS_IMPL_PARTITION_CUH

#include "launch.cuh"
#include "warp.cuh"

namespace segops_impl {

/* Positions within a chunk are 32-bit. */
constexpr int64_t max_chunk_work = int64_t{1} << 29;

/* A warp reads `elements` elements and closes `segments` segments. Its first segment may have
 * begun in an earlier chunk, and its last elements may belong to one that a later chunk closes. */
struct chunk {
    int64_t first_element, first_segment;
    uint32_t elements, segments;
};

/* The elements that belong to some segment. */
struct window {
    int64_t begin, end;
};

/* The last position in [low, high] whose key is at most `target`, or any whose key is at most
 * `slack` short of it. The key at `low` is taken to qualify, unread. Each half of the warp makes
 * its own search. Keys that are out of order still give a position in the range. */
template <class Key>
SEGOPS_IMPL_DEVICE int64_t search(Key key, int64_t low, int64_t high, int64_t target,
                                  int64_t slack) {
    const uint32_t half = 0xffffU << (this_lane() & 16);
    while (ballot(low < high) != 0) {
        /* Probing multiples of a power of two lets neighbouring warps share cache lines. */
        const int64_t spacing = divide_up(high - low, int64_t{16} * search_probes);
        const int shift = 64 - __clzll(segops_impl_max(spacing, 1) - 1);
        const int64_t base = low >> shift;
        int64_t keys[search_probes];
        SEGOPS_IMPL_UNROLL
        for (int probe = 0; probe < search_probes; ++probe) {
            const int64_t position = (base + int64_t{probe} * 16 + this_lane() % 16 + 1) << shift;
            keys[probe] = position <= high ? key(position) : INT64_MAX;
        }
        int64_t passed = 0;
        bool near = false;
        SEGOPS_IMPL_UNROLL
        for (int probe = 0; probe < search_probes; ++probe) {
            passed += count_bits(ballot(keys[probe] <= target) & half);
            near |= keys[probe] <= target && keys[probe] >= target - slack;
        }
        low = segops_impl_max(low, (base + passed) << shift);
        high = (ballot(near) & half) != 0
                   ? low
                   : segops_impl_min(high, ((base + passed + 1) << shift) - 1);
    }
    return low;
}

SEGOPS_IMPL_DEVICE window window_of_ids(const segops_impl_layout &seg, workspace *work) {
    if (seg.n == 0)
        return {0, 0};
    const int64_t first = segops_impl_id(&seg, 0);
    const int64_t last = segops_impl_id(&seg, seg.n - 1);
    if ((first | (seg.m - 1 - segops_impl_max(last, 0))) >= 0)
        return {0, seg.n};
    const auto id_before = [&](int64_t i) { return segops_impl_padded_id(&seg, i - 1); };
    const int64_t found = search(id_before, 0, seg.n, this_lane() < 16 ? -1 : seg.m - 1, -1);
    const window live = {shuffle(found, 0), shuffle(found, 16)};
    if (live.end >= live.begin)
        return live;
    work->broken = 1;
    return {0, 0};
}

SEGOPS_IMPL_DEVICE window window_of_offsets(const segops_impl_layout &seg, workspace *work) {
    const window live = {segops_impl_offset(&seg, 0), segops_impl_offset(&seg, seg.m)};
    if ((live.begin >= 0) & (live.begin <= live.end) & (live.end <= seg.n))
        return live;
    work->broken = 1;
    return {0, 0};
}

/* The path, as the index array describes it: for each position along one axis, the least
 * position along the other. Ids run along the elements, and offsets along the segments. */
template <bool by_ids> struct path {
    static constexpr int along_log2 = by_ids ? 0 : segment_weight_log2;
    static constexpr int across_log2 = by_ids ? segment_weight_log2 : 0;

    const segops_impl_layout &seg;
    int64_t first_element, along_end, across_end;

    /* Clamped, so that no index array can lead outside the window. */
    SEGOPS_IMPL_DEVICE int64_t across(int64_t along) const {
        if (by_ids)
            return segops_impl_clamp(segops_impl_id(&seg, first_element + along - 1), 0, across_end);
        return segops_impl_clamp(segops_impl_offset(&seg, along), first_element,
                                 first_element + across_end) - first_element;
    }

    SEGOPS_IMPL_DEVICE int64_t operator()(int64_t along) const {
        return (along << along_log2) + (across(along) << across_log2);
    }
};

/* The calling warp's chunk. Needs m > 0. It is empty where broken segments leave none. */
template <bool by_ids>
SEGOPS_IMPL_DEVICE chunk find_chunk(const segops_impl_layout &seg, workspace *work) {
    typedef path<by_ids> route;
    const window live = by_ids ? window_of_ids(seg, work) : window_of_offsets(seg, work);
    const int64_t elements = live.end - live.begin;
    const route way = {seg, live.begin, by_ids ? elements : seg.m, by_ids ? seg.m : elements};

    /* Lanes 0 to 15 find the chunk's start and the rest its end, which is the next one's start
     * because it comes from the same steps. */
    const int64_t total = elements + (seg.m << segment_weight_log2);
    const int64_t share = divide_up(total, int64_t{gridDim.x} * block_warps);
    const uint32_t warp = blockIdx.x * block_warps + threadIdx.x / 32;
    const int64_t target = segops_impl_min(share * (warp + this_lane() / 16), total);
    const int64_t slack =
        target < total ? segops_impl_max(share / chunk_slack, segops_impl_min(share / 4, 64)) : 0;

    const int64_t low = segops_impl_max(target - (way.across_end << route::across_log2), 0);
    const int64_t high = segops_impl_min(target >> route::along_log2, way.along_end);
    const int64_t along = search(way, low >> route::along_log2, high, target, slack);
    const int64_t corner = along > 0 ? way.across(along) : 0;
    const int64_t next_corner = along < way.along_end ? way.across(along + 1) : way.across_end;
    const int64_t reach = (target - (along << route::along_log2)) >> route::across_log2;
    const bool at_corner = reach - corner <= slack >> route::across_log2;
    const int64_t across = at_corner ? corner : segops_impl_min(reach, next_corner);

    const int64_t element = live.begin + (by_ids ? along : across);
    const int64_t segment = by_ids ? across : along;
    chunk mine = {shuffle(element, 0), shuffle(segment, 0), 0, 0};
    const int64_t element_count = shuffle(element, 16) - mine.first_element;
    const int64_t segment_count = shuffle(segment, 16) - mine.first_segment;
    if (element_count < 0 || segment_count < 0 || element_count + segment_count > 2 * share + 64) {
        work->broken = 1;
        return mine;
    }
    mine.elements = static_cast<uint32_t>(element_count);
    mine.segments = static_cast<uint32_t>(segment_count);
    return mine;
}

/* The grid for find_chunk. A small call gets about one tile for each warp. */
static inline int64_t chunk_blocks(const segops_context *ctx, const segops_impl_layout &seg,
                                   int64_t tile_elements, int64_t blocks_each) {
    static_assert(SEGOPS_MAX_SIZE + (SEGOPS_MAX_SIZE << segment_weight_log2) <=
                      max_chunk_work * block_warps * max_blocks,
                  "the largest call must fit the largest grid");
    const int64_t total = seg.n + (seg.m << segment_weight_log2);
    const int64_t small_chunk = segops_impl_max(tile_elements * 3 / 4, 128);
    const int64_t blocks = segops_impl_min(divide_up(total, small_chunk * block_warps),
                                           ctx->impl.multiprocessors * blocks_each);
    return segops_impl_clamp(blocks, divide_up(total, max_chunk_work * block_warps), max_blocks);
}

/* How many of a chunk's elements, from `position`, the next tile takes. Only the first and last
 * tiles are short: the first so that the others start on a multiple of 32. */
SEGOPS_IMPL_DEVICE uint32_t tile_length(const chunk &mine, uint32_t position, uint32_t full) {
    const uint32_t skew = (static_cast<uint32_t>(mine.first_element) + position) % 32;
    return least(full - skew, mine.elements - position);
}

} // namespace segops_impl

#endif
