/* Visits the elements of a batch of spans, one span from each lane.
 *
 * A span is a stretch of one segment. The spans of a batch may lie anywhere, but the warp lays them
 * end to end as a stream and walks that, so its lanes are all busy and its accesses coalesce. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_BATCH_CUH
#define SEGOPS_IMPL_GPU_SPLIT_BATCH_CUH

#include "../../core/element.h"
#include "../../core/scope.h"
#include "../base/warp.cuh"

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

} // namespace segops_impl

#endif
