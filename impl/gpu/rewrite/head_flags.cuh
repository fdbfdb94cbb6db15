/* Finds where segments begin in a slice: the elements that one warp takes of a block's tile.
 *
 * Each end of a slice has a mark: the id before it, or the number of offsets before it. Where the
 * two agree, no segment begins, and nothing more is read. Needs m < 2^31.
 *
 * In a reversed scan, position p is element n - 1 - p, and a flag marks a segment's last element.
 */
#ifndef SEGOPS_IMPL_GPU_REWRITE_HEAD_FLAGS_CUH
#define SEGOPS_IMPL_GPU_REWRITE_HEAD_FLAGS_CUH

#include "../base/index_view.cuh"
#include "../base/warp_tile.cuh"
#include "../split/merge_path.cuh"
#include "../split/runs.cuh"

namespace segops_impl {

/* Rows of offsets that are read at a time, and how many for each element make a search cheaper. */
constexpr uint32_t flag_rows = 8;
constexpr uint32_t flagged_offsets = 8;

struct slice_marks {
    uint32_t before, after;
};

/* The mark at `position`, among the elements of `live`. Its ends count as no boundary. */
template <bool by_ids>
SEGOPS_IMPL_DEVICE uint32_t mark_at(const segops_impl_layout &seg, window live, int64_t position) {
    position = segops_impl_clamp(position, live.begin + 1, live.end);
    if constexpr (by_ids) {
        return static_cast<uint32_t>(segops_impl_id(&seg, position - 1));
    } else {
        const auto last = static_cast<uint32_t>(seg.first + segops_impl_places(&seg));
        auto below = static_cast<uint32_t>(seg.first);
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = 1U << (highest_bit((last - below) | 1) & ~1U); step > 0; step /= 4) {
            uint32_t passed = 0;
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 1; k < 4; ++k) {
                const uint32_t probe = below + least(k * step, last - below);
                passed += segops_impl_offset(&seg, probe) < position;
            }
            below += least(passed * step, last - below);
        }
        return below + 1;
    }
}

/* These give a bit for each element of the lane's run that begins a segment. `count` of the slice's
 * elements exist. */
template <uint32_t rows>
SEGOPS_IMPL_DEVICE uint32_t flags_of_ids(const segops_impl_layout &seg, int64_t first,
                                         uint32_t count, slice_marks marks, bool is_reversed,
                                         bool &falls) {
    const uint32_t lane = this_lane();
    uint32_t id[rows];
    if (is_reversed) { /* their complements rise */
        const index_view ids = view_from(seg, seg.n - 1 - first - lane);
        marks = {~marks.before, ~marks.after};
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            id[row] = within(row, count) ? ~load_word(ids.words - size_t{32} * row * ids.stride)
                                         : marks.after;
    } else {
        stored_rows(view_from(seg, first), 0, count, marks.after, id);
    }
    uint32_t flags = 0, above = marks.before;
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        const uint32_t before = shuffle(lane == 31 ? above : id[row], lane - 1);
        const uint32_t row_flags = ballot(id[row] != before);
        falls |= id[row] < before;
        flags = lane * rows / 32 == row ? row_flags : flags;
        above = id[row];
    }
    return (flags >> (lane * rows % 32)) & (all_lanes >> (32 - rows));
}

/* Where empty segments make the offsets far outnumber the elements, each element looks for its own
 * position among them. */
template <uint32_t rows>
SEGOPS_IMPL_DEVICE void flag_by_search(const index_view &offsets, uint32_t count, uint32_t origin,
                                       unsigned char *bytes) {
    constexpr uint32_t depth = least(rows, flag_rows);
    SEGOPS_IMPL_ROLLED
    for (uint32_t first = this_lane(); first < 32 * rows; first += 32 * depth) {
        uint32_t last[depth] = {}; /* the last entry that is not beyond the element */
        bisect_each<depth>([&](uint32_t row) -> uint32_t & { return last[row]; }, count, count - 1,
                           [&](uint32_t row, uint32_t at) {
                               return stored_entry(offsets, at) - origin <= first + 32 * row;
                           });
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < depth; ++row)
            bytes[first + 32 * row] = stored_entry(offsets, last[row]) - origin == first + 32 * row;
    }
}

/* `bytes` is the warp's shared memory, one for each element, and zero between calls. */
template <uint32_t rows>
SEGOPS_IMPL_DEVICE uint32_t flags_of_offsets(const segops_impl_layout &seg, int64_t first,
                                             slice_marks marks, unsigned char *bytes,
                                             bool &strays) {
    if (marks.after < marks.before) {
        strays = true;
        return 0;
    }
    const index_view offsets = view_from(seg, marks.before);
    const uint32_t count = marks.after - marks.before;
    const auto origin = static_cast<uint32_t>(first);
    const bool searches = count > 32 * rows * flagged_offsets;
    if (searches) /* so they are not uniform */
        flag_by_search<rows>(offsets, count, origin, bytes);
    SEGOPS_IMPL_ROLLED
    for (uint32_t done = 0; done < count && !searches; done += 32 * flag_rows) {
        uint32_t ends[flag_rows];
        entry_rows(offsets, done, count - done, origin - 1, ends);
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < flag_rows; ++row) {
            if (ends[row] - origin < 32 * rows)
                bytes[ends[row] - origin] = 1;
            else
                strays |= within(row, count - done);
        }
    }
    __syncwarp();
    return take_flags<rows>(bytes);
}

/* The flags of a slice, from its other end. */
template <uint32_t rows>
SEGOPS_IMPL_DEVICE uint32_t mirrored(uint32_t flags) {
    return __brev(shuffle(flags, 31 - this_lane())) >> (32 - rows);
}

/* The segment of element i, which lies between these marks. As a pure call it is dropped unless a
 * hook reads it. */
SEGOPS_IMPL_PURE static __device__ int64_t marked_segment(const void *offsets, int bytes,
                                                          int64_t length, extent marks, int64_t i) {
    if (offsets == nullptr)
        return i / length;
    uint32_t rank = 0;
    with_entries(offsets, bytes,
                 [&](const auto *entries) { rank = rank_among(entries, marks, i); });
    return int64_t{rank} - 1;
}

} // namespace segops_impl

#endif
