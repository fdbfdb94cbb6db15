/* The GPU's engine for calls that must know an element's segment before they touch it: those with
 * a list, a mask, a condition or a full fetch. It serves reductions and maps alike.
 *
 * Warps take batches of spans from one of three sources. Chunks balance any lengths in one launch.
 * Places need no search for a chunk and can follow a list, but leave pieces to a second launch. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_BATCH_LOOP_CUH
#define SEGOPS_IMPL_GPU_SPLIT_BATCH_LOOP_CUH

#include "batch_by_list.cuh"

namespace segops_impl {

constexpr uint32_t span_resident_blocks(size_t state_bytes) { return state_bytes <= 16 ? 3 : 2; }

/* Segments are dealt out by place if their mean length is in this range, and if each warp's share
 * of all elements is this much. */
constexpr int64_t placed_lengths[] = {256, 1500};
constexpr int64_t placed_share = 1024;

/* A piece is at least this many times what a warp keeps. Gathered rows come at an uneven pace. */
constexpr int64_t piece_factor(bool indirect) { return indirect ? 2 : 4; }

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

/* What the launch of a scoped kernel depends on. */
struct span_needs {
    size_t shared_bytes, state_bytes;
    int64_t full, tile_length, longest_kept;
    int segment_log2;
};

/* Whether places suit a scope that has no list. They must be few enough for one batch in each warp.
 * Very long segments all go to the second launch, which pays only for a small part of them. */
static inline bool suits_places(const segops_impl_layout &seg, int64_t full) {
    const int64_t warps = full * block_warps;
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
        !(narrowed && suits_places(seg, needs.full))) {
        plan.grid = plan_grid(seg, needs.tile_length, needs.full, needs.state_bytes > 0,
                              needs.segment_log2);
        return launch_over(plan.grid.blocks);
    }

    const int64_t full = segops_impl_min(needs.full, seg.max_blocks);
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

} // namespace segops_impl

#endif
