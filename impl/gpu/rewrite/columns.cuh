/* The GPU's engine for softmax and running sums with rows, an order, a list or a mask.
 *
 * A warp reduces and rewrites the segments that it keeps. The pieces of longer ones take two more
 * launches: one records their totals, and the last rewrites them. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_COLUMNS_CUH
#define SEGOPS_IMPL_GPU_REWRITE_COLUMNS_CUH

#include "../columns/long_segments.cuh"

namespace segops_impl {

template <class Op>
constexpr uint32_t row_scan_resident = span_resident_blocks(Op::state_bytes) - Op::joins_heavily;

/* What the other workers of a team hold of one trip. */
template <class Op>
struct trip_totals {
    pack_states<Op> before, all;
};

template <class Op>
SEGOPS_IMPL_DEVICE trip_totals<Op> scan_workers(const strip_lane<Op> &me, pack_states<Op> value) {
    typedef pack_states<Op> states;
    const uint32_t lanes = me.plan.lanes.value;
    SEGOPS_IMPL_ROLLED
    for (uint32_t step = 1; step < me.plan.workers; step *= 2) {
        const states below = shuffle(value, this_lane() - step * lanes);
        if (me.worker >= step)
            value = states::join(below, value);
    }
    const states below = shuffle(value, this_lane() - lanes);
    return {me.worker > 0 ? below : states::identity(),
            shuffle(value, this_lane() + (me.plan.workers - 1 - me.worker) * lanes)};
}

template <class Op>
SEGOPS_IMPL_DEVICE trip_totals<Op>
scan_block(const strip_lane<Op> &me, const pack_states<Op> &value, row_memory<Op> &memory) {
    typedef pack_states<Op> states;
    const uint32_t warp = this_warp();
    const trip_totals<Op> of_warp = scan_workers(me, value);
    __syncthreads();
    memory.pieces.totals[warp][this_lane()] = of_warp.all;
    __syncthreads();
    trip_totals<Op> of_block = {of_warp.before, states::identity()};
    SEGOPS_IMPL_ROLLED
    for (uint32_t other = 0; other < block_warps; ++other) {
        if (other == warp)
            of_block.before = states::join(of_block.all, of_warp.before);
        of_block.all = states::join(of_block.all, memory.pieces.totals[other][this_lane()]);
    }
    return of_block;
}

/* A team of workers rewrites `left` rows from `first` on. `total` is that of their segment, or for
 * a running sum, of the rows before them; then scan(states) must give a trip's trip_totals. */
template <class Op, class Scan>
SEGOPS_IMPL_DEVICE void rewrite_rows(const strip_lane<Op> &me, int64_t first, int32_t left,
                                     uint32_t member, uint32_t team, pack_states<Op> total,
                                     Scan scan) {
    typedef pack_states<Op> states;
    /* A half type's running sum would spill with all of them. */
    constexpr uint32_t rows = rows_in_flight<Op> - (Op::runs && scalar_bytes<Op> == 2);
    const uint32_t own = Op::runs ? member * rows : member, step = Op::runs ? 1 : team;
    states part = states::identity();
    SEGOPS_IMPL_ROLLED
    for (uint32_t trips = 1; left > 0; ++trips) {
        const int32_t mine = me.columns > 0 ? left - static_cast<int32_t>(own) : 0;
        states values[rows], trip = states::identity();
        if (mine > 0)
            me.template fetch<rows>(segops_impl_element(0, 0, first + own), mine, step,
                                    [&](uint32_t p, const states &value) {
                                        values[p] = value;
                                        trip = states::join(trip, value);
                                    });
        states before = total;
        if constexpr (Op::runs) {
            const trip_totals<Op> others = scan(trip);
            before = states::join(total, states::join(part, others.before));
            part = states::join(part, others.all);
            if (trips % 64 == 0) {
                total = states::join(total, part);
                part = states::identity();
            }
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < rows && static_cast<int32_t>(p * step) < mine; ++p) {
            const int64_t row = segops_impl_ordered(&me.seg, first + (own + p * step));
            store_pack<Op>(me.args, {me.columns, me.plan.aligned}, row * me.seg.width + me.column,
                           [&](const typename Op::args &to, uint32_t k, int64_t at) {
                               Op::save(to, at, Op::value(values[p].at[k], before.at[k]));
                           });
            if constexpr (Op::runs)
                before = states::join(before, values[p]);
        }
        first += int64_t{team} * rows;
        left -= static_cast<int32_t>(team * rows);
    }
}

template <class Op>
SEGOPS_IMPL_DEVICE void rewrite_round(const strip_lane<Op> &me, strip_round round,
                                      const strip_table &table) {
    typedef pack_states<Op> states;
    states total = states::identity();
    if constexpr (!Op::runs) {
        total = total_of_round(me, round, table);
        __syncwarp();
        if (round.shared)
            total = shuffle(me.join_workers(total), me.plan.lanes.remainder(this_lane()));
    }
    const bool owns = round.first + me.worker < round.end;
    const auto &of = table.spans[owns ? round.first + me.worker : round.first];
    rewrite_rows(me, of.begin, owns || round.shared ? of.length : 0, round.shared ? me.worker : 0,
                 round.shared ? me.plan.workers : 1, total, [&](const states &trip) {
                     return round.shared ? scan_workers(me, trip)
                                         : trip_totals<Op>{states::identity(), trip};
                 });
    __syncwarp();
}

template <class Op>
SEGOPS_IMPL_DEVICE void rewrite_piece(const row_piece<Op> &piece, row_memory<Op> &memory) {
    const auto total =
        piece.total_of_first(Op::runs ? piece.number() : piece.leader().count, memory);
    rewrite_rows(piece.me, piece.first, piece.length, piece.worker, piece.workers,
                 shuffle(total, piece.me.plan.lanes.remainder(this_lane())),
                 [&](const pack_states<Op> &trip) { return scan_block(piece.me, trip, memory); });
}

template <class Op>
__global__ void __launch_bounds__(block_threads, row_scan_resident<Op>)
    row_scan_kernel(segops_impl_layout seg, typename Op::args args, row_plan plan, bool is_last,
                    workspace *work) {
    auto &memory = *reinterpret_cast<row_memory<Op> *>(shared_memory);
    if (plan.spans.source != span_source::pieces) {
        for_row_rounds<Op>(seg, args, plan, memory, work,
                           [](const auto &me, strip_round round, const strip_table &table) {
                               rewrite_round(me, round, table);
                           });
        return;
    }
    const bool any = for_row_pieces<Op>(plan, memory, work, [&](uint32_t slot) {
        const auto piece = row_piece<Op>::of(seg, args, plan, slot, work);
        if (is_last)
            rewrite_piece(piece, memory);
        else if (!Op::runs || piece.number() + 1 < piece.leader().count)
            piece.record(piece.total(memory));
    });
    if (any && is_last)
        leave_queue(work);
}

/* Needs ordered segments, and m > 0. */
template <class Op>
segops_status scan_with_rows(segops_context *ctx, const segops_impl_layout &seg,
                             const typename Op::args &args) {
    const int64_t full = segops_impl_min(
        full_grid(ctx, row_scan_resident<Op>, sizeof(row_memory<Op>)), seg.max_blocks);
    return plan_rows<Op>(seg, args, full, [&](row_plan plan, grid_size grid) {
        bool is_last = false;
        const auto launch_over = [&](grid_size blocks) {
            return launch(ctx, row_scan_kernel<Op>, blocks, shared_bytes<Op>(plan), seg, args, plan,
                          is_last, workspace_of(ctx));
        };
        const int64_t strips = plan.strips.end - plan.strips.first;
        SEGOPS_IMPL_TRY(launch_over(grid));
        plan.spans.source = span_source::pieces;
        SEGOPS_IMPL_TRY(launch_pieces(ctx, seg, plan.spans.queue, strips, full, launch_over));
        is_last = true;
        return launch_pieces(ctx, seg, plan.spans.queue, strips, full, launch_over);
    });
}

} // namespace segops_impl

#endif
