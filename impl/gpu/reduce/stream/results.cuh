/* Stores the totals in a warp's queue, and the empty segments between them.
 *
 * Totals wait, because even a trickle of small writes makes the memory turn round so often that
 * reads lose a tenth of their speed. Only segments with elements in the chunk have one. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_RESULTS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_RESULTS_CUH

#include "tile_memory.cuh"

namespace segops_impl {

/* Results of this many scalars pass through shared memory on their way out. */
constexpr uint32_t gathered_parts = 9;

/* Where some segments are empty, this many rows of them are looked at together. */
constexpr uint32_t occupancy_rows = 4;

template <class Op>
struct result {
    uint32_t length;
    typename Op::state total;
};

template <class Op>
SEGOPS_IMPL_DEVICE result<Op> queued_result(reducer<Op> &r, uint32_t rank) {
    return {Op::measures ? r.memory.begin(rank + 1) - r.memory.begin(rank) : 1,
            Op::fetches ? r.memory.totals()[rank] : Op::identity()};
}

/* The chunk's first segment may have begun earlier, so it goes to the edge record instead. */
template <class Op>
SEGOPS_IMPL_DEVICE void store_result(reducer<Op> &r, uint32_t segment, result<Op> of) {
    if (segment != 0)
        Op::store(r.args, slot_of(r.mine.first_segment + segment, of.length), of.total);
    else
        r.record.head = {of.length, of.total};
}

/* A built-in's result, and the scalars in it, if it has just one. */
template <class Op>
using only_result = first_of<results_of<Op>>;
template <class Op, bool = results_of<Op>::count == 1>
constexpr uint32_t out_parts = 0;
template <class Op>
constexpr uint32_t out_parts<Op, true> = only_result<Op>::parts;

/* Of 32 results that pass through shared memory, or 0 if they go straight out. Large ones would
 * fill their sectors a piece at a time, which halves the speed. store_singles lets them overwrite
 * a staged tile, but only the part that its first batch has read. */
template <class Op, bool = (out_parts<Op> >= gathered_parts) && stages_inputs<Op>>
constexpr uint32_t gathered_bytes = 0;
template <class Op>
constexpr uint32_t gathered_bytes<Op, true> =
    32 * only_result<Op>::entry_bytes <=
            tile<Op>::staged_at + 31 * first_of<inputs_of<Op>>::entry_bytes
        ? 32 * only_result<Op>::entry_bytes
        : 0;

/* Stores the first `count` lanes' results as the next segments, by way of `scratch`. What that
 * writes for the chunk's first segment is overwritten once the edges are joined. */
template <class Op>
SEGOPS_IMPL_DEVICE void store_gathered(reducer<Op> &r, uint32_t count, result<Op> of,
                                       void *scratch) {
    constexpr uint32_t parts = out_parts<Op>;
    typename Op::args copies = r.args;
    auto *const gathered = static_cast<typename only_result<Op>::scalar *>(scratch);
    only_result<Op>::redirect(copies, gathered);
    __syncwarp();
    Op::store(copies, slot_of(this_lane(), of.length), of.total);
    if (r.stored + this_lane() == 0)
        r.record.head = {of.length, of.total};
    __syncwarp();
    auto *const out =
        only_result<Op>::in(r.args) + (r.mine.first_segment + r.stored) * parts + this_lane();
    SEGOPS_IMPL_UNROLL_3
    for (uint32_t row = 0; row < parts; ++row)
        if (within(row, count * parts))
            out[size_t{row} * 32] = gathered[row * 32 + this_lane()];
    __syncwarp();
}

/* Stores the next `count` segments from result_of(j), in whole sectors. It may overwrite the memory
 * of the first 32 totals once it has asked for those. */
template <class Op, class Results>
SEGOPS_IMPL_DEVICE void store_next(reducer<Op> &r, uint32_t count, Results result_of) {
    if constexpr (gathered_bytes<Op> > 0) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < count; first += 32) {
            const uint32_t batch = least(count - first, 32);
            store_gathered(r, batch, result_of(least(first + this_lane(), count - 1)),
                           r.memory.memory);
            r.stored += batch;
        }
    } else {
        constexpr uint32_t rows = tile<Op>::total_bytes <= 8 ? 2 : 1;
        const uint32_t skew = (static_cast<uint32_t>(r.mine.first_segment) + r.stored) % 16;
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < count + skew; first += 32 * rows) {
            const uint32_t j = first + this_lane() - skew;
            result<Op> of[rows];
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row)
                of[row] = j + row * 32 < count ? result_of(j + row * 32) : result<Op>();
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row)
                if (j + row * 32 < count)
                    store_result(r, r.stored + j + row * 32, of[row]);
        }
        r.stored += count;
    }
}

template <class Op>
SEGOPS_IMPL_DEVICE void store_empty(reducer<Op> &r, uint32_t count) {
    const uint32_t skipped = r.stored == 0; /* the edge record starts out empty */
    const int64_t first = r.mine.first_segment + r.stored + skipped;
    r.stored += count;
    count -= skipped;
    if constexpr (out_parts<Op> > 1) {
        /* All parts are alike, so lanes can write neighbouring scalars rather than results. */
        typename only_result<Op>::scalar empty[out_parts<Op>];
        typename Op::args copies = r.args;
        only_result<Op>::redirect(copies, empty);
        Op::store(copies, slot_of(0, 0), Op::identity());
        const int64_t begin = first * out_parts<Op>, end = (first + count) * out_parts<Op>;
        SEGOPS_IMPL_UNROLL_4
        for (int64_t at = begin / 32 * 32 + this_lane(); at < end; at += 32)
            if (at >= begin)
                only_result<Op>::in(r.args)[at] = empty[0];
    } else {
        const uint32_t skew = static_cast<uint32_t>(first) % 32;
        const int64_t own = first - skew + this_lane();
        if (this_lane() - skew < count)
            Op::store(r.args, slot_of(own, 0), Op::identity());
        SEGOPS_IMPL_UNROLL_4
        for (uint32_t j = 32; j + this_lane() < count + skew; j += 32)
            Op::store(r.args, slot_of(own + j, 0), Op::identity());
    }
}

/* Lane k says which of the 32 segments from r.stored + 32 k on have elements, for k below
 * occupancy_rows. If none has, `empty_run` says how many empty ones follow; otherwise it is 0. */
struct occupancy {
    uint32_t occupied, empty_run;
};

/* Stores up to 32 segments, of which those that are `occupied` have the totals from `taken` on.
 * Returns how many of those it took. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t store_sparse(reducer<Op> &r, uint32_t occupied, uint32_t taken,
                                         bool more) {
    const uint32_t rank = taken + count_bits(occupied & lanes_below());
    const bool stores = this_lane() < r.segment - r.stored && (rank < r.queued || !more);
    const bool has_total = (occupied >> this_lane() & 1) != 0 && rank < r.queued;
    const uint32_t storing = ballot(stores);
    const result<Op> of = has_total ? queued_result(r, rank) : result<Op>{0, Op::identity()};
    if constexpr (gathered_bytes<Op> > 0) {
        if (r.queued * tile<Op>::entry_bytes + 4 + gathered_bytes<Op> <= tile<Op>::bytes)
            store_gathered(r, count_bits(storing), of,
                           r.memory.memory + r.queued * tile<Op>::total_bytes);
        else if (stores)
            store_result(r, r.stored + this_lane(), of);
    } else if (stores) {
        store_result(r, r.stored + this_lane(), of);
    }
    __syncwarp();
    r.stored += count_bits(storing);
    return count_bits(occupied & storing);
}

/* Stores the queue and the empty segments around it, or with `more` to come only those before its
 * last total. Unless it is known to be `dense`, occupancy_after(totals taken) finds those. */
template <class Op, class Occupancy>
SEGOPS_IMPL_DEVICE void store_queue(reducer<Op> &r, bool dense, bool more,
                                    Occupancy occupancy_after) {
    __syncwarp();
    uint32_t taken = 0;
    if (dense) {
        store_next(r, r.queued, [&](uint32_t j) { return queued_result(r, j); });
        taken = r.queued;
    }
    SEGOPS_IMPL_ROLLED
    while (r.stored < r.segment && (taken < r.queued || !more)) {
        const uint32_t left = r.segment - r.stored;
        const occupancy next = taken < r.queued ? occupancy_after(taken) : occupancy{0, left};
        if (next.empty_run > 0) {
            store_empty(r, least(next.empty_run, left));
            __syncwarp();
            continue;
        }
        SEGOPS_IMPL_ROLLED
        for (uint32_t row = 0; row < occupancy_rows && row * 32 < left; ++row)
            taken += store_sparse(r, shuffle(next.occupied, row), taken, more);
    }
    report_if(r, taken != r.queued);
    __syncwarp();
    if (tile<Op>::keeps_ends && this_lane() == 0)
        r.memory.begin(0) = r.memory.begin(r.queued);
    r.queued = 0;
    __syncwarp();
}

/* After the last tile: closes the segments that remain, of which all but the first are empty, and
 * completes the edge record. */
template <class Op, class Occupancy>
SEGOPS_IMPL_DEVICE void finish_chunk(reducer<Op> &r, Occupancy occupancy_after) {
    const bool ends_here = r.segment < r.mine.segments, has_elements = r.mine.elements > 0;
    __syncwarp();
    if (this_lane() == 0) {
        const uint32_t length = Op::measures ? r.position - r.memory.begin(r.queued) : has_elements;
        r.record.segment = r.mine.segments > 0 ? r.mine.first_segment : -1;
        r.record.tail = ends_here ? piece<Op>::none() : piece<Op>{length, r.carry};
        if constexpr (Op::fetches)
            r.memory.totals()[r.queued] = r.carry;
        if constexpr (tile<Op>::keeps_ends)
            r.memory.begin(r.queued + 1) = r.position;
    }
    r.queued += ends_here && has_elements;
    r.segment = r.mine.segments;
    store_queue(r, true, false, occupancy_after);
}

} // namespace segops_impl

#endif
