/* The GPU's engine for reductions with rows, a gather or an order, and of short uniform segments.
 */
#ifndef SEGOPS_IMPL_GPU_REDUCE_COLUMNS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_COLUMNS_CUH

#include "../columns/long_segments.cuh"

namespace segops_impl {

constexpr uint32_t row_resident_blocks(size_t state_bytes, bool one_input) {
    return state_bytes <= 4 && one_input ? 4 : span_resident_blocks(state_bytes);
}

/* Beyond this many waves of blocks, a warp takes several items, to spread its set-up. */
constexpr int64_t slice_waves = 6;
constexpr int64_t warp_slices(size_t scalar_bytes) { return scalar_bytes == 2 ? 4 : 2; }

template <class Op>
constexpr uint32_t row_resident =
    row_resident_blocks(Op::state_bytes, runs_on_copies<Op> &&inputs_of<Op>::count == 1) -
    Op::joins_heavily;

/* With narrow rows, workers on separate segments would each read their own cache line. So the warp
 * first fetches all the `count` cells from row `begin` on, in order. */
template <class Op, bool indirect>
SEGOPS_IMPL_DEVICE void stage_cells(const strip_lane<Op> &me, int64_t begin, uint32_t count,
                                    typename Op::state *stage) {
    constexpr uint32_t depth = 2 * rows_in_flight<Op>;
    const uint32_t width = me.plan.staged_width.value;
    SEGOPS_IMPL_ROLLED
    for (uint32_t first = this_lane(); first < count; first += 32 * depth) {
        const auto present = [&](uint32_t p) {
            return static_cast<int32_t>(32 * p) < static_cast<int32_t>(count - first);
        };
        const auto cell_at = [&](uint32_t p, uint32_t) {
            const uint32_t at = present(p) ? first + 32 * p : first;
            segops_impl_cell cell =
                segops_impl_element(0, 0, begin + me.plan.staged_width.quotient(at));
            cell.in_source = cell.in_elements = begin * width + first + int64_t{32} * p;
            return indirect ? segops_impl_placed(&me.seg, cell, me.plan.staged_width.remainder(at))
                            : cell;
        };
        fetch_packs<Op, 1, depth, false>(me.args, {1, true}, present, cell_at,
                                         [&](uint32_t p, const pack_states<Op, 1> &value) {
                                             if (present(p))
                                                 stage[first + 32 * p] = value.at[0];
                                         });
    }
}

template <class Op>
SEGOPS_IMPL_DEVICE pack_states<Op> total_of_staged(const strip_lane<Op> &me,
                                                   const typename Op::state *row, int32_t length) {
    pack_states<Op> total = pack_states<Op>::identity();
    SEGOPS_IMPL_ROLLED
    for (row += me.column; length > 0; --length, row += me.plan.staged_width.value) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < pack_cells<Op>; ++k)
            if (k < me.columns)
                total.at[k] = Op::join(total.at[k], row[k]);
    }
    return total;
}

template <class Op>
SEGOPS_IMPL_DEVICE void reduce_round(const strip_lane<Op> &me, strip_round round,
                                     const strip_table &table, typename Op::state *stage) {
    const bool owns = round.first + me.worker < round.end;
    const auto &of = table.spans[owns ? round.first + me.worker : round.first];
    const auto &last = table.spans[round.end - 1];
    const int64_t begin = table.spans[round.first].begin;
    const int64_t cells = (last.begin + last.length - begin) * me.plan.staged_width.value;
    pack_states<Op> total;
    if (stages<Op> && !round.shared && ballot(cells > 0 && cells <= staged_cells<Op>) != 0) {
        if (segops_impl_has(&me.seg, segops_impl_indirect))
            stage_cells<Op, true>(me, begin, static_cast<uint32_t>(cells), stage);
        else
            stage_cells<Op, false>(me, begin, static_cast<uint32_t>(cells), stage);
        __syncwarp();
        const uint32_t first = static_cast<uint32_t>(of.begin - begin) * me.plan.staged_width.value;
        total = total_of_staged(me, stage + first, owns ? of.length : 0);
    } else {
        total = total_of_round(me, round, table);
    }
    __syncwarp(); /* a store comes after its segment's fetches in other lanes */
    if (round.shared)
        total = me.join_workers(total);
    if (owns)
        me.store(segops_impl_slot_of(of.segment, of.length, of.place), total);
}

/* The whole block calls this. The one that finishes a strip's last piece joins them all. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_piece(const row_piece<Op> &piece, row_memory<Op> &memory) {
    pack_states<Op> total = piece.total(memory);
    queued_piece &whole = piece.leader();
    if (whole.count > 1) {
        piece.record(total);
        __syncwarp();
        if (!__syncthreads_or(threadIdx.x == 0 && arrives_last(&whole.arrivals, whole.count)))
            return;
        total = piece.total_of_first(whole.count, memory);
    }
    if (piece.worker == 0)
        piece.me.store(segops_impl_slot_of(whole.segment, whole.length, whole.place), total);
}

template <class Op>
__global__ void __launch_bounds__(block_threads, row_resident<Op>)
    rows_kernel(segops_impl_layout seg, typename Op::args args, row_plan plan, workspace *work) {
    static_assert(sizeof(row_memory<Op>) <= size_t{48} << 10, "more needs asking for");
    auto &memory = *reinterpret_cast<row_memory<Op> *>(shared_memory);
    if (plan.slices.items > 0) {
        reduce_slices<Op>(seg, args, plan.slices, plan.strips.aligned, memory.boards[this_warp()]);
    } else if (plan.spans.source != span_source::pieces) {
        for_row_rounds<Op>(seg, args, plan, memory, work,
                           [&](const auto &me, strip_round round, const strip_table &table) {
                               reduce_round(me, round, table, memory.batches.stages[this_warp()]);
                           });
    } else if (for_row_pieces<Op>(plan, memory, work, [&](uint32_t slot) {
                   reduce_piece(row_piece<Op>::of(seg, args, plan, slot, work), memory);
               })) {
        leave_queue(work);
    }
}

template <class Op>
int64_t full_row_grid(const segops_context *ctx) {
    return full_grid(ctx, row_resident<Op>, sizeof(row_memory<Op>));
}

/* With a live count, most blocks of a grid for the whole capacity might only start and exit. */
template <class Op>
segops_status launch_slices(segops_context *ctx, const segops_impl_layout &seg,
                            const typename Op::args &args, const slice_plan &slices) {
    row_plan plan = {};
    plan.slices = slices;
    plan.strips.aligned = aligns_packs<Op>(args);
    const int64_t waves = full_row_grid<Op>(ctx) * slice_waves;
    const int64_t wanted =
        segops_impl_has(&seg, segops_impl_live)
            ? waves
            : segops_impl_max(divide_up(slices.items, block_warps * warp_slices(scalar_bytes<Op>)),
                              waves);
    const int64_t blocks = segops_impl_min(divide_up(slices.items, block_warps),
                                           segops_impl_min(wanted, seg.max_blocks));
    return launch(ctx, rows_kernel<Op>, blocks, shared_bytes<Op>(plan), seg, args, plan,
                  workspace_of(ctx));
}

/* Needs ordered segments, and m > 0. */
template <class Op>
segops_status reduce_rows(segops_context *ctx, const segops_impl_layout &seg,
                          const typename Op::args &args) {
    const int64_t full = segops_impl_min(full_row_grid<Op>(ctx), seg.max_blocks);
    return plan_rows<Op>(seg, args, full, [&](row_plan plan, grid_size grid) {
        const auto launch_over = [&](grid_size blocks) {
            return launch(ctx, rows_kernel<Op>, blocks, shared_bytes<Op>(plan), seg, args, plan,
                          workspace_of(ctx));
        };
        SEGOPS_IMPL_TRY(launch_over(grid));
        plan.spans.source = span_source::pieces;
        return launch_pieces(ctx, seg, plan.spans.queue, plan.strips.end - plan.strips.first, full,
                             launch_over);
    });
}

} // namespace segops_impl

#endif
