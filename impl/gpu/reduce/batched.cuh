/* A reduction over batches of segments: a list, a mask, a condition or a full fetch. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_BATCHED_CUH
#define SEGOPS_IMPL_GPU_REDUCE_BATCHED_CUH

#include "../base/warp_tile.cuh"
#include "../split/batch_loop.cuh"

namespace segops_impl {

/* If no span of a batch is longer than this, each lane reduces its own. */
constexpr int64_t short_span = 6;

/* Half vectors count as at least their own size, or a tile of them would spill. */
template <class Op>
constexpr size_t span_bytes =
    !Op::takes_rows && inputs_of<Op>::widest_scalar() == 2 && Op::state_bytes < 6 ? 6
                                                                                  : Op::state_bytes;
template <class Op>
using span_tile = scan_memory<Op, tile_rows(span_bytes<Op>)>;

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

/* The whole block calls this with its warps' totals in lane 0. The block that finishes a segment's
 * last piece joins them all and stores it. */
template <class Op>
SEGOPS_IMPL_DEVICE void join_piece(const typename Op::args &args, typename Op::state total,
                                   typename Op::state (&of_warps)[block_warps], uint32_t slot,
                                   const queue_plan &plan, workspace *work) {
    typedef typename Op::state state;
    queued_piece *const queue = queue_of(work);
    state *const of_pieces = reinterpret_cast<state *>(queue + plan.capacity);
    const queued_piece &piece = queue[slot];
    const uint32_t lane = this_lane();
    const uint32_t warp = this_warp();
    __syncthreads();
    if (lane == 0)
        of_warps[warp] = total;
    __syncthreads();
    if (warp != 0 || piece.count == 0)
        return;
    total = warp_total<Op>(lane < block_warps ? of_warps[lane] : Op::identity());
    if (piece.count > 1) {
        if (lane == 0)
            of_pieces[slot] = total;
        if (ballot(lane == 0 && arrives_last(&queue[piece.first].arrivals, piece.count)) == 0)
            return;
        __syncwarp();
        total = Op::identity();
        SEGOPS_IMPL_UNROLL_4
        for (uint32_t k = lane; k < piece.count; k += 32)
            total = Op::join(total, of_pieces[piece.first + k]);
        total = warp_total<Op>(total);
    }
    if (lane == 0)
        Op::store(args, segops_impl_slot_of(piece.segment, piece.length, piece.place), total);
}

template <class Op>
struct scoped_memory {
    union {
        span_tile<Op> tiles[block_warps];
        edge<Op> group_records[max_blocks / 32]; /* once the tiles are done with */
    };
    span_table tables[block_warps];
    union {
        edge<Op> records[block_warps];
        typename Op::state totals[block_warps];
    };
};

template <class Op>
constexpr uint32_t scoped_resident = span_resident_blocks(Op::state_bytes);

template <class Op>
__global__ void __launch_bounds__(block_threads, scoped_resident<Op>)
    scoped_reduce_kernel(segops_impl_layout seg, typename Op::args args, span_plan plan,
                         workspace *work) {
    auto &memory = *reinterpret_cast<scoped_memory<Op> *>(shared_memory);
    const uint32_t warp = this_warp();
    edge<Op> &record = memory.records[warp];
    if (plan.source == span_source::chunks && this_lane() == 0)
        record = {-1, piece<Op>::none(), piece<Op>::none()};
    __syncwarp();

    for_batches<Op>(seg, args, plan, memory.tables, work, [&](batch spans, uint32_t number) {
        if (plan.source == span_source::places)
            defer_long_spans(spans.mine, 0, plan.queue, work);
        const span &mine = spans.mine;
        typename Op::state total = Op::identity();
        if constexpr (Op::fetches)
            total = reduce_spans<Op>(args, spans, memory.tables[warp], memory.tiles[warp]);
        if (plan.source == span_source::pieces) {
            join_piece<Op>(args, total, memory.totals, number, plan.queue, work);
        } else if (mine.kind == span_kind::whole) {
            Op::store(args, segops_impl_slot_of(mine.segment, mine.length, mine.place), total);
        } else if (mine.kind == span_kind::tail) {
            record.tail = {mine.length, total};
        } else if (mine.kind != span_kind::none) {
            record.segment = mine.segment;
            record.head = {mine.kind == span_kind::head ? mine.length : out_of_scope, total};
        }
    });
    if (plan.source == span_source::chunks)
        join_edges<Op>(args, memory.records, memory.group_records, work);
}

template <class Op>
int64_t full_scoped_grid(const segops_context *ctx) {
    return full_grid(ctx, scoped_resident<Op>, sizeof(scoped_memory<Op>));
}

template <class Op>
segops_status scoped_reduce(segops_context *ctx, const segops_impl_layout &seg,
                            const typename Op::args &args) {
    static_assert(sizeof(scoped_memory<Op>) <= size_t{48} << 10, "more needs asking for");
    const span_needs needs = {sizeof(scoped_memory<Op>),
                              Op::state_bytes,
                              full_scoped_grid<Op>(ctx),
                              span_tile<Op>::length,
                              Op::fetches ? int64_t{4} * span_tile<Op>::length : SEGOPS_MAX_SIZE,
                              segment_weight_log2};
    return launch_scoped(ctx, seg, args, scoped_reduce_kernel<Op>, needs, narrows<Op>(seg));
}

} // namespace segops_impl

#endif
