/* Visits the elements of a batch of spans, one span from each lane.
 *
 * A span is a stretch of one segment. The spans of a batch may lie anywhere, but the warp lays them
 * end to end as a stream and walks that, so its lanes are all busy and its accesses coalesce. */
#ifndef SEGOPS_IMPL_SPAN_CUH
#define SEGOPS_IMPL_SPAN_CUH

#include "element.h"
#include "map_tile.cuh"
#include "scan.cuh"
#include "scope.h"

namespace segops_impl {

/* What a span is of its segment. */
enum class span_kind : uint8_t {
    none,
    whole,
    head,    /* the last part, which closes a chunk's first segment */
    skipped, /* the same, of a segment out of scope */
    tail,    /* the part of the segment that a chunk leaves open */
    piece    /* a warp's part of a deferred segment */
};

/* The lengths of a batch add up to less than 2^31, unless no element is visited. */
struct span {
    int64_t segment, place, begin, length;
    span_kind kind;
};

struct batch {
    span mine;
    int64_t earlier; /* elements of lane 0's segment before its span; other spans start theirs */
};

/* A warp's shared memory. */
struct alignas(16) span_table {
    uint32_t ends[32]; /* a bit for each of the next elements before which a span ends */
    struct {
        int64_t shift, segment; /* shift takes a position in the stream to an element */
        uint32_t start;
    } filled[32]; /* the spans that are not empty, in order */
};

struct span_stream {
    span_table &table;
    int64_t earlier;
    uint32_t end; /* of the lane's span; 0 if it is empty */
    uint32_t length;

    static SEGOPS_IMPL_DEVICE span_stream of(const batch &spans, span_table &table) {
        const auto length = static_cast<uint32_t>(spans.mine.length);
        const uint32_t end = warp_scan<wrapping_sum<uint32_t>>(length, 0);
        const uint32_t filled = ballot(length > 0);
        __syncwarp();
        if (length > 0)
            table.filled[count_bits(filled & lanes_below())] = {spans.mine.begin - (end - length),
                                                                spans.mine.segment, end - length};
        __syncwarp();
        return {table, filled & 1 ? spans.earlier : 0, length > 0 ? end : 0, shuffle(end, 31)};
    }

    /* Whether the lane's span ends between two of the `count` elements from `position` on. */
    SEGOPS_IMPL_DEVICE bool ends_within(uint32_t position, uint32_t count) const {
        return end - position - 1 < count - 1;
    }

    /* How many spans have ended by `position`. */
    SEGOPS_IMPL_DEVICE uint32_t passed(uint32_t position) const {
        return count_bits(ballot(end - 1 < position));
    }

    /* Sets table.ends for `count` elements, at most 1,024. */
    SEGOPS_IMPL_DEVICE void mark(uint32_t position, uint32_t count) const {
        __syncwarp();
        table.ends[this_lane()] = 0;
        __syncwarp();
        if (ends_within(position, count))
            atomicOr(&table.ends[(end - position) / 32], 1U << (end - position) % 32);
        __syncwarp();
    }

    /* The lane's span in a marked row. `before` counts the spans that end in earlier rows. */
    SEGOPS_IMPL_DEVICE uint32_t rank(uint32_t row, uint32_t &before) const {
        const uint32_t ends = table.ends[row];
        const uint32_t mine = before + count_bits(ends << (31 - this_lane()));
        before += count_bits(ends);
        return mine;
    }

    SEGOPS_IMPL_DEVICE segops_impl_cell element(uint32_t rank, uint32_t position) const {
        const auto &of = table.filled[rank];
        return segops_impl_element(of.segment, of.shift + of.start - (rank == 0 ? earlier : 0),
                                   of.shift + position);
    }
};

/* A built-in map takes several rows at once. Past the stream's end it reads the last element. */
template <class Op>
SEGOPS_IMPL_DEVICE void map_rows(const typename Op::args &args, const span_stream &stream,
                                 uint32_t last_rank, uint32_t position, uint32_t first_row,
                                 uint32_t &before) {
    int64_t index[Op::span_rows];
    membership found[Op::span_rows];
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < Op::span_rows; ++row) {
        const uint32_t mine = position + (first_row + row) * 32 + this_lane();
        const segops_impl_cell element = stream.element(
            least(stream.rank(first_row + row, before), last_rank), least(mine, stream.length - 1));
        index[row] = element.index;
        found[row] = {element.segment, mine < stream.length};
    }
    map_copies<Op>(args, index, found);
}

/* With rows or an order, the lanes go through the stream's cells, and each keeps its own count of
 * spans. */
template <class Op>
SEGOPS_IMPL_DEVICE void map_cells(const typename Op::args &args, const span_stream &stream,
                                  uint32_t last_rank, const segops_impl_layout &seg) {
    const int64_t width = seg.width;
    const uint32_t narrow = static_cast<uint32_t>(segops_impl_min(width, 33));
    uint32_t rank = 0;
    uint32_t position = this_lane() / narrow;
    SEGOPS_IMPL_ROLLED
    for (int64_t column = this_lane() % narrow; position < stream.length;) {
        while (rank < last_rank && stream.table.filled[rank + 1].start <= position)
            ++rank;
        Op::each(args, segops_impl_placed(&seg, stream.element(rank, position), column));
        column += 32 % narrow;
        position += 32 / narrow + (column >= width);
        column -= column >= width ? width : 0;
    }
}

template <class Op>
SEGOPS_IMPL_DEVICE void map_spans(const typename Op::args &args, const segops_impl_layout &seg,
                                  const batch &spans, span_table &table) {
    const span_stream stream = span_stream::of(spans, table);
    const uint32_t last_rank = stream.passed(stream.length) - 1;
    if (segops_impl_has_cells(&seg)) {
        map_cells<Op>(args, stream, last_rank, seg);
        return;
    }
    SEGOPS_IMPL_ROLLED
    for (uint32_t position = 0; position < stream.length; position += 1024) {
        const uint32_t count = least(stream.length - position, 1024);
        uint32_t before = stream.passed(position);
        stream.mark(position, 1024);
        if constexpr (Op::has_tiles) {
            SEGOPS_IMPL_ROLLED
            for (uint32_t row = 0; row * 32 < count; row += Op::span_rows)
                map_rows<Op>(args, stream, last_rank, position, row, before);
        } else {
            SEGOPS_IMPL_ROLLED
            for (uint32_t k = this_lane(); k < count; k += 32)
                Op::each(args, stream.element(stream.rank(k / 32, before), position + k));
        }
    }
}

template <class Op, bool = Op::is_built_in && !Op::takes_rows>
constexpr bool reads_vec3h = false;
template <class Op>
constexpr bool reads_vec3h<Op, true> = std::is_same_v<decltype(Op::args::x), const segops_f16 *>;

/* Half vectors count as at least their own size, or a tile of them would spill. */
template <class Op>
using span_tile =
    scan_memory<Op, tile_rows(reads_vec3h<Op> &&Op::state_bytes < 6 ? 6 : Op::state_bytes)>;

/* Fetches and scans the tile at `position`, in which some span ends. */
template <class Op>
SEGOPS_IMPL_DEVICE void scan_spans(const typename Op::args &args, const span_stream &stream,
                                   uint32_t position, uint32_t before, span_tile<Op> &tile,
                                   typename Op::state &carry) {
    constexpr uint32_t rows = span_tile<Op>::rows;
    const uint32_t lane = this_lane();
    stream.mark(position, span_tile<Op>::length);
    tile.fill(least(stream.length - position, span_tile<Op>::length), [&](uint32_t k) {
        return Op::fetch(args, stream.element(stream.rank(k / 32, before), position + k + lane));
    });
    __syncwarp();
    const uint32_t ends = stream.table.ends[lane * rows / 32] >> (lane * rows % 32);
    tile.scan(ends & (all_lanes >> (32 - rows)), carry);
    __syncwarp();
}

/* The total of the lane's span. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state reduce_spans(const typename Op::args &args,
                                                   const batch &spans, span_table &table,
                                                   span_tile<Op> &tile) {
    constexpr uint32_t length = span_tile<Op>::length;
    typename Op::state mine = Op::identity();
    if (ballot(spans.mine.length > short_span) == 0) {
        const int64_t begin = spans.mine.begin - (this_lane() == 0 ? spans.earlier : 0);
        SEGOPS_IMPL_ROLLED
        for (uint32_t k = 0; k < static_cast<uint32_t>(spans.mine.length); ++k)
            mine = Op::join(mine, Op::fetch(args, segops_impl_element(spans.mine.segment, begin,
                                                                      spans.mine.begin + k)));
        __syncwarp();
        return mine;
    }

    const span_stream stream = span_stream::of(spans, table);
    typename Op::state carry = Op::identity();
    for (uint32_t position = 0; position < stream.length;) {
        const uint32_t before = stream.passed(position);
        const uint32_t clear =
            shuffle(stream.end, lowest_bit(ballot(stream.end > position))) - position;
        if (clear >= length) {
            const uint32_t count = least(clear / length, 32);
            const segops_impl_cell first = stream.element(before, position + this_lane());
            const auto fetch = [&](int64_t k) {
                return Op::fetch(args, segops_impl_element(first.segment, first.index - first.local,
                                                           first.index + k));
            };
            carry = Op::join(carry, total_of_tiles<Op, span_tile<Op>::rows>(count, fetch));
            position += count * length;
        } else {
            scan_spans<Op>(args, stream, position, before, tile, carry);
            if (stream.ends_within(position, length))
                mine = tile.total_before(stream.end - position);
            position += length;
        }
        if (ballot(stream.end == position) != 0) {
            carry = shuffle(carry, 0);
            if (stream.end == position)
                mine = carry;
            carry = Op::identity();
        }
    }
    __syncwarp();
    return mine;
}

} // namespace segops_impl

#endif
