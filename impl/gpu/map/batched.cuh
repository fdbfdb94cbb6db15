/* A map over batches of segments: any modifier, or a user's hook. */
#ifndef SEGOPS_IMPL_GPU_MAP_BATCHED_CUH
#define SEGOPS_IMPL_GPU_MAP_BATCHED_CUH

#include "../split/batch_loop.cuh"
#include "tile.cuh"

namespace segops_impl {

/* A map leaves segments above this length to a second launch. A reduction keeps four tiles. */
constexpr int64_t map_long_segment = 256;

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

template <class Op>
__global__ void __launch_bounds__(block_threads, span_map_blocks)
    scoped_map_kernel(segops_impl_layout seg, typename Op::args args, span_plan plan,
                      workspace *work) {
    auto *const tables = reinterpret_cast<span_table *>(shared_memory);
    span_table &table = tables[this_warp()];
    for_batches<Op>(seg, args, plan, tables, work, [&](batch spans, uint32_t) {
        if (plan.source == span_source::places)
            defer_long_spans(spans.mine, 0, plan.queue, work);
        if (ballot(spans.mine.length > 0) != 0)
            map_spans<Op>(args, seg, spans, table);
        __syncwarp();
    });
}

template <class Op>
segops_status scoped_map(segops_context *ctx, const segops_impl_layout &seg,
                         const typename Op::args &args) {
    constexpr size_t bytes = sizeof(span_table) * block_warps;
    const span_needs needs = {bytes,
                              0,
                              full_grid(ctx, span_map_blocks, bytes),
                              32,
                              divide_up(map_long_segment, seg.width),
                              Op::has_tiles ? segment_weight_log2 : hooked_map_segment_weight_log2};
    return launch_scoped(ctx, seg, args, scoped_map_kernel<Op>, needs, narrows<Op>(seg));
}

} // namespace segops_impl

#endif
