/* The GPU's engine for calls that must know an element's segment before they touch it: those with
 * a list, a mask, a condition or a full fetch. It serves reductions and maps alike.
 *
 * Warps take batches of spans from one of three sources. Chunks balance any lengths in one launch.
 * Places need no search for a chunk and can follow a list, but leave pieces to a second launch. */
#ifndef SEGOPS_IMPL_SCOPED_CUH
#define SEGOPS_IMPL_SCOPED_CUH

#include "place_spans.cuh"

namespace segops_impl {

enum class span_source : uint8_t { chunks, places, pieces };

struct span_plan {
    span_source source;
    grid_plan grid;
    queue_plan queue;
};

/* Calls visit(batch, number) for each of the warp's batches. For pieces, `number` is the slot in
 * the queue, and the whole block makes the same calls. */
template <class Op, class Visit>
SEGOPS_IMPL_DEVICE void for_batches(const segops_impl_layout &seg, const typename Op::args &args,
                                    const span_plan &plan, span_table *tables, workspace *work,
                                    Visit visit) {
    chunk_cursor at = {};
    int64_t number = blockIdx.x;
    uint32_t &pieces = at.segments; /* they need no cursor, and a register more would spill */
    const int64_t warps = int64_t{gridDim.x} * block_warps;
    if (plan.source == span_source::chunks) {
        at = open_chunk(seg, plan.grid, own_chunk(), work);
    } else if (plan.source == span_source::places) {
        number = number * block_warps + this_warp();
    } else {
        pieces = queued_pieces(plan.queue, work);
    }
    for (;; number += plan.source == span_source::pieces ? gridDim.x : warps) {
        batch spans;
        if (plan.source == span_source::chunks) {
            if (at.segment >= at.segments)
                break;
            spans = next_of_chunk<Op>(seg, args, at, work);
        } else if (plan.source == span_source::places) {
            const int64_t places = segops_impl_places(&seg); /* each time, to free its registers */
            if (number >= warps && number * 32 >= places)
                break;
            spans = batch_of_places<Op>(seg, args, places, number, tables, work);
        } else {
            if (number >= pieces)
                break;
            if (number + gridDim.x < pieces)
                prefetch(queue_of(work) + number + gridDim.x);
            spans = batch_of_piece(queue_of(work), static_cast<uint32_t>(number));
        }
        visit(spans, static_cast<uint32_t>(number));
    }
    if (plan.source == span_source::pieces && pieces > 0)
        leave_queue(work);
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

/* What the launch of a scoped kernel depends on. */
struct span_needs {
    size_t shared_bytes, state_bytes;
    int64_t resident, tile_length, longest_kept;
    int segment_log2;
};

/* Whether places suit a scope that has no list. They must be few enough for one batch in each warp.
 * Very long segments all go to the second launch, which pays only for a small part of them. */
static inline bool suits_places(const segops_context *ctx, const segops_impl_layout &seg,
                                int64_t resident) {
    const int64_t warps = ctx->impl.multiprocessors * resident * block_warps;
    const int64_t mean_length = seg.n / seg.m;
    return seg.n >= warps * placed_share && seg.count <= warps * 32 &&
           mean_length >= placed_lengths[0] &&
           (mean_length <= placed_lengths[1] || seg.count <= seg.m / 8);
}

/* The second launch, unless no segment can have been long enough to queue. */
template <class Launch>
segops_status launch_pieces(segops_context *ctx, const segops_impl_layout &seg,
                            const queue_plan &queue, int64_t strips, int64_t full,
                            Launch launch_over) {
    if ((seg.layout == segops_impl_uniform ? seg.length : seg.n) <= queue.longest_kept)
        return SEGOPS_OK;
    const segops_status status =
        launch_over(segops_impl_min(divide_up(seg.n, queue.longest_kept) * strips, full));
    auto *const queued = &workspace_of(ctx)->queued;
    if (status != SEGOPS_OK) /* or the next call would take these pieces for its own */
        (void)checked(ctx, cudaMemsetAsync(queued, 0, sizeof *queued, ctx->impl.stream));
    return status;
}

template <class Args>
segops_status launch_scoped(segops_context *ctx, segops_impl_layout seg, Args args,
                            void (*kernel)(segops_impl_layout, Args, span_plan, workspace *),
                            span_needs needs, bool narrowed) {
    span_plan plan = {};
    const auto launch_over = [&](int64_t blocks) {
        return launch(ctx, kernel, blocks, needs.shared_bytes, seg, args, plan, workspace_of(ctx));
    };
    if (!segops_impl_has(&seg, segops_impl_listed) &&
        !(narrowed && suits_places(ctx, seg, needs.resident))) {
        plan.grid = plan_grid(ctx, seg, needs.tile_length, needs.resident, needs.state_bytes > 0,
                              needs.segment_log2);
        return launch_over(plan.grid.blocks);
    }

    const int64_t full =
        segops_impl_min(ctx->impl.multiprocessors * needs.resident, seg.max_blocks);
    plan.source = span_source::places;
    plan.queue = plan_queue(seg.n, needs.state_bytes, needs.longest_kept, full, most_segment_pieces,
                            piece_factor(false));
    SEGOPS_IMPL_TRY(launch_over(segops_impl_min(divide_up(seg.count, block_warps), full)));
    plan.source = span_source::pieces;
    return launch_pieces(ctx, seg, plan.queue, 1, full, launch_over);
}

template <class Op>
constexpr bool narrows(const segops_impl_layout &seg) {
    return Op::has_condition || (seg.modifiers & segops_impl_narrowed) != 0;
}

template <class Op>
segops_status scoped_reduce(segops_context *ctx, const segops_impl_layout &seg,
                            const typename Op::args &args) {
    static_assert(sizeof(scoped_memory<Op>) <= size_t{48} << 10, "more needs asking for");
    const span_needs needs = {sizeof(scoped_memory<Op>),
                              Op::state_bytes,
                              scoped_resident<Op>,
                              span_tile<Op>::length,
                              Op::fetches ? int64_t{4} * span_tile<Op>::length : SEGOPS_MAX_SIZE,
                              segment_weight_log2};
    return launch_scoped(ctx, seg, args, scoped_reduce_kernel<Op>, needs, narrows<Op>(seg));
}

template <class Op>
segops_status scoped_map(segops_context *ctx, const segops_impl_layout &seg,
                         const typename Op::args &args) {
    const span_needs needs = {sizeof(span_table) * block_warps,
                              0,
                              span_map_blocks,
                              32,
                              divide_up(map_long_segment, seg.width),
                              Op::has_tiles ? segment_weight_log2 : hooked_map_segment_weight_log2};
    return launch_scoped(ctx, seg, args, scoped_map_kernel<Op>, needs, narrows<Op>(seg));
}

} // namespace segops_impl

#endif
