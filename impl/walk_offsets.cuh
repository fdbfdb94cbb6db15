/* Reduces a chunk whose segments are given by offsets or a uniform length. */
#ifndef SEGOPS_IMPL_WALK_OFFSETS_CUH
#define SEGOPS_IMPL_WALK_OFFSETS_CUH

#include "index_view.cuh"
#include "tile.cuh"

namespace segops_impl {

/* The position at which a segment ends; the chunk's end for the one that it leaves open. Entry s
 * of `ends` is the offset that ends segment s. */
SEGOPS_IMPL_DEVICE uint32_t end_of(const chunk &mine, const index_view &ends, uint32_t segment) {
    return segment < mine.segments
               ? entry(ends, segment) - static_cast<uint32_t>(mine.first_element)
               : mine.elements;
}

/* Gathers the lane's run of `rows` flags, each a byte of 0 or 1, into bits, and zeroes them. */
template <uint32_t rows>
SEGOPS_IMPL_DEVICE uint32_t take_flags(unsigned char *flags) {
    uint32_t bits = 0;
    if constexpr (rows >= 4) {
        struct alignas(rows < 16 ? rows : 16) words {
            uint32_t at[rows / 4];
        };
        words &place = reinterpret_cast<words *>(flags)[this_lane()];
        const words mine = place;
        place = words();
        SEGOPS_IMPL_UNROLL
        for (uint32_t word = 0; word < rows / 4; ++word) /* the product's top 4 bits are the 4 */
            bits |= mine.at[word] * 0x10204080U >> 28 << (4 * word);
    } else {
        SEGOPS_IMPL_UNROLL
        for (uint32_t j = 0; j < rows; ++j) {
            bits |= uint32_t{flags[this_lane() * rows + j]} << j;
            flags[this_lane() * rows + j] = 0;
        }
    }
    return bits;
}

/* Reduces the next `length` elements, and returns where the segment then open ends. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t reduce_offset_tile(reducer<Op> &r, const index_view &ends,
                                               uint32_t length) {
    const uint32_t origin = static_cast<uint32_t>(r.mine.first_element) + r.position;
    const uint32_t remaining = r.mine.segments - r.segment;
    unsigned char *const flags = reinterpret_cast<unsigned char *>(r.memory.marks);
    uint32_t batch[offset_rows];
    entry_rows(ends, r.segment, remaining, origin + length, batch);
    fetch_tile(r, length);

    /* Flag each element before which a segment ends, until a batch reaches past the tile. */
    uint32_t closed = 0;
    for (uint32_t read = 32 * offset_rows;; read += 32 * offset_rows) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < offset_rows; ++row) {
            const uint32_t end = batch[row] - origin;
            if (end < length)
                flags[end] = 1;
            closed += count_bits(ballot(end < length));
        }
        if (closed < read)
            break;
        entry_rows(ends, r.segment + closed, remaining - closed, origin + length, batch);
    }
    const uint32_t next_end = end_of(r.mine, ends, r.segment + closed);
    __syncwarp();
    scan_tile(r, take_flags<tile<Op>::rows>(flags));
    __syncwarp();

    /* A lane for each segment, so that stores coalesce. The offsets are still in cache. */
    uint32_t last_end = r.segment_begin - r.position; /* wraps if it lies before the tile */
    const uint32_t skew = row_skew(r, closed);
    for (uint32_t row = 0; row < closed + skew; row += 32) {
        const uint32_t j = row + this_lane() - skew;
        const uint32_t offset = entry(ends, r.segment + least(j, closed - 1));
        const uint32_t end = static_cast<int32_t>(j) < 0 ? last_end : offset - origin;
        const uint32_t below = shuffle(end, this_lane() - 1);
        const uint32_t elements = end - (this_lane() == 0 ? last_end : below);
        last_end = shuffle(end, 31);
        r.broken |= static_cast<int32_t>(elements) < 0;
        if (j < closed)
            close_segment(r, r.segment + j, elements,
                          elements != 0 ? total_before(r, end % tile<Op>::length) : Op::identity());
    }
    __syncwarp();
    r.segment_begin = r.position + last_end;
    r.segment += closed;
    r.position += length;
    return next_end;
}

template <class Op>
SEGOPS_IMPL_DEVICE void walk_offsets(reducer<Op> &r, const segops_impl_layout &seg) {
    const index_view ends = view_from(seg, r.mine.first_segment + 1);
    uint32_t open_end = end_of(r.mine, ends, 0);
    while (r.position < r.mine.elements) {
        const uint32_t length = tile_length(r.mine, r.position, tile<Op>::length);
        const uint32_t clear = least(open_end - r.position, r.mine.elements - r.position);
        if (length == tile<Op>::length && clear >= length)
            absorb_tiles(r, least(clear / tile<Op>::length, 32));
        else
            open_end = reduce_offset_tile(r, ends, length);
    }
    r.broken |= open_end != r.mine.elements;
}

} // namespace segops_impl

#endif
