/* The GPU's engine for reductions of rows, and for gathers.
 *
 * Columns are cut into strips. Within a strip, a warp splits into workers: each is enough lanes for
 * one row, with a few neighbouring columns in each lane. A tile gives each worker a short run of
 * consecutive rows. Every segment is whole here, so no edges are joined: a warp keeps the short
 * ones that its chunk closes, and queues the long ones, strip by strip, for a second launch. */
#ifndef SEGOPS_IMPL_ROWS_CUH
#define SEGOPS_IMPL_ROWS_CUH

#include "scoped.cuh"

namespace segops_impl {

/* A lane's columns of one row. */
template <class Op>
struct lane_states {
    static constexpr uint32_t count = Op::takes_rows ? lane_columns(Op::state_bytes) : 1;
    static constexpr uint32_t run_rows = worker_rows(Op::state_bytes);
    typename Op::state at[count];

    static SEGOPS_IMPL_DEVICE lane_states identity() {
        lane_states none;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < count; ++k)
            none.at[k] = Op::identity();
        return none;
    }
    static SEGOPS_IMPL_DEVICE lane_states join(lane_states a, const lane_states &b) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < count; ++k)
            a.at[k] = Op::join(a.at[k], b.at[k]);
        return a;
    }
};

constexpr uint32_t settled_tiles = 12;

struct row_plan {
    span_plan spans;
    uint32_t lanes, workers; /* of a worker, and in a warp */
    int64_t strips;
};

/* A lane's place in a strip. Lanes that are left over belong to no worker, and have no columns. */
template <class Op>
struct strip_lane {
    typedef lane_states<Op> states;
    const segops_impl_layout &seg;
    const typename Op::args &args;
    uint32_t lanes, workers, worker;
    uint32_t columns;
    int64_t column;

    static SEGOPS_IMPL_DEVICE strip_lane of(const segops_impl_layout &seg,
                                            const typename Op::args &args, const row_plan &plan,
                                            int64_t strip) {
        const uint32_t worker = this_lane() / plan.lanes;
        const int64_t column = (strip * plan.lanes + this_lane() % plan.lanes) * states::count;
        const int64_t columns =
            worker < plan.workers ? segops_impl_clamp(seg.width - column, 0, states::count) : 0;
        return {seg,   args, plan.lanes, plan.workers, worker, static_cast<uint32_t>(columns),
                column};
    }

    /* The lane's share of the cells whose `present` is set. Their gather indices load together. */
    SEGOPS_IMPL_DEVICE void fetch(segops_impl_cell (&cells)[states::run_rows],
                                  const bool (&present)[states::run_rows],
                                  states (&values)[states::run_rows]) const {
        if (segops_impl_has(&seg, segops_impl_gathered)) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < states::run_rows; ++row)
                if (present[row])
                    cells[row].row =
                        segops_impl_read(seg.gather, seg.gather_bytes, cells[row].index);
        }
        bool all = columns == states::count;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < states::run_rows; ++row)
            all &= present[row];
        const auto fetch_where = [&](auto is_there) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < states::run_rows * states::count; ++k) {
                const uint32_t row = k / states::count, own = k % states::count;
                values[row].at[own] =
                    is_there(row, own)
                        ? Op::fetch(args,
                                    segops_impl_in_column(cells[row], column + own, seg.width))
                        : Op::identity();
            }
        };
        if (all) /* with no branches between them, the loads of any hook go out together */
            fetch_where([](uint32_t, uint32_t) { return true; });
        else
            fetch_where([&](uint32_t row, uint32_t own) { return present[row] && own < columns; });
    }

    SEGOPS_IMPL_DEVICE void store(segops_impl_slot slot, const states &totals) const {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < states::count; ++k)
            if (k < columns)
                Op::store(args, segops_impl_slot_in_column(slot, column + k, seg.width),
                          totals.at[k]);
    }

    /* Each worker gets the join of those from the nearest at or below it that `starts` up to
     * itself. */
    SEGOPS_IMPL_DEVICE states scan_workers(states value, bool starts) const {
        const uint32_t reach =
            this_lane() -
            highest_bit((ballot(starts) | 1) << (31 - this_lane()) >> (31 - this_lane()));
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = lanes; step < lanes * workers; step *= 2) {
            const states below = shuffle(value, this_lane() - step);
            if (step <= reach)
                value = states::join(below, value);
        }
        return value;
    }

    /* What the same columns of the last worker hold. */
    SEGOPS_IMPL_DEVICE states of_last_worker(const states &value) const {
        return shuffle(value, this_lane() + (workers - 1 - worker) * lanes);
    }
};

/* A warp's shared memory: its batch laid end to end, in which an empty segment takes one row. */
struct row_table {
    uint32_t ends[32];
    struct {
        int64_t segment, place, begin;
        uint32_t length;
    } spans[32];
};

/* Reduces and stores the whole segments of a batch, in one strip. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_short_rows(const strip_lane<Op> &me, const span &mine,
                                          row_table &table) {
    typedef lane_states<Op> states;
    constexpr uint32_t rows = states::run_rows;
    const auto length = static_cast<uint32_t>(mine.length);
    const bool taken = mine.kind == span_kind::whole;
    const uint32_t end = warp_scan<wrapping_sum<uint32_t>>(taken ? most(length, 1) : 0, 0);
    const uint32_t total = shuffle(end, 31);
    const uint32_t number = count_bits(ballot(taken) & lanes_below());
    __syncwarp();
    table.ends[this_lane()] = UINT32_MAX;
    __syncwarp();
    if (taken) {
        table.ends[number] = end;
        table.spans[number] = {mine.segment, mine.place, mine.begin, length};
    }
    __syncwarp();

    /* The open segment's total is `settled` and `carry` joined. Moving one into the other every few
     * tiles keeps both serial chains short. */
    states carry = states::identity();
    states settled = states::identity();
    uint32_t open_tiles = 0;
    SEGOPS_IMPL_ROLLED
    for (uint32_t tile = 0; tile < total; tile += me.workers * rows) {
        const uint32_t position = me.worker < me.workers ? tile + me.worker * rows : total;
        uint32_t first_rank = 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t step = 16; step > 0; step /= 2)
            first_rank += table.ends[first_rank + step - 1] <= position ? step : 0;

        segops_impl_cell cells[rows];
        bool present[rows];
        uint32_t closes = 0; /* a bit for each row that is its segment's last */
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            cells[row] = segops_impl_element(0, 0, 0);
            present[row] = false;
            if (position + row < total) {
                const uint32_t rank = first_rank + count_bits(closes);
                const uint32_t left = table.ends[rank] - (position + row);
                const auto &of = table.spans[rank];
                cells[row] = segops_impl_element(of.segment, of.begin, of.begin + of.length - left);
                present[row] = of.length > 0;
                closes |= uint32_t{left == 1} << row;
            }
        }
        states values[rows];
        me.fetch(cells, present, values);
        __syncwarp(); /* a store comes after its segment's fetches in other lanes */

        if (ballot(closes != 0) != 0) {
            carry = open_tiles >= settled_tiles ? states::join(settled, carry) : carry;
            settled = states::identity();
            open_tiles = 0;
        } else if (++open_tiles % settled_tiles == 0) {
            settled = states::join(settled, carry);
            carry = states::identity();
        }

        /* What is open at a run's start comes from the workers below it, or from the last tile. */
        states open = carry;
        if (me.workers > 1) {
            states tail = me.worker == 0 ? carry : states::identity();
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row)
                tail = (closes >> row) & 1 ? states::identity() : states::join(tail, values[row]);
            const bool leads = this_lane() == me.worker * me.lanes;
            const states below =
                shuffle(me.scan_workers(tail, leads && closes != 0), this_lane() - me.lanes);
            if (me.worker > 0)
                open = below;
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            open = states::join(open, values[row]);
            if ((closes >> row) & 1) {
                const auto &of = table.spans[first_rank++];
                me.store(segops_impl_slot_of(of.segment, of.length, of.place), open);
                open = states::identity();
            }
        }
        carry = me.workers > 1 ? me.of_last_worker(open) : open;
    }
}

/* The last worker gets the total of a stretch of one segment. Joining by tile, then by 64 tiles,
 * keeps every serial chain short. */
template <class Op>
SEGOPS_IMPL_DEVICE lane_states<Op>
total_of_rows(const strip_lane<Op> &me, const queued_piece &piece, int64_t first, int64_t end) {
    typedef lane_states<Op> states;
    constexpr uint32_t rows = states::run_rows;
    states total = states::identity();
    while (first < end) {
        states part = states::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t tiles = 0; tiles < 64 && first < end; ++tiles, first += me.workers * rows) {
            segops_impl_cell cells[rows];
            bool present[rows];
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 0; row < rows; ++row) {
                const int64_t local = first + (row * me.workers + me.worker);
                cells[row] = segops_impl_element(piece.segment, piece.begin, piece.begin + local);
                present[row] = local < end && me.columns > 0;
            }
            states values[rows];
            me.fetch(cells, present, values);
            SEGOPS_IMPL_UNROLL
            for (uint32_t row = 1; row < rows; ++row)
                values[0] = states::join(values[0], values[row]);
            part = states::join(part, values[0]);
        }
        total = states::join(total, part);
    }
    return total;
}

template <class Op>
union row_memory {
    struct {
        span_table dealt[block_warps];
        row_table tables[block_warps];
    } batches;
    lane_states<Op> totals[block_warps][32];
};

/* The whole block calls this. Worker 0 of warp 0 gets the join of every worker of every warp. */
template <class Op>
SEGOPS_IMPL_DEVICE lane_states<Op> join_block(const strip_lane<Op> &me, lane_states<Op> total,
                                              row_memory<Op> &memory) {
    const uint32_t warp = this_warp();
    total = me.of_last_worker(me.scan_workers(total, false));
    __syncthreads();
    memory.totals[warp][this_lane()] = total;
    __syncthreads();
    SEGOPS_IMPL_ROLLED
    for (uint32_t other = 1; other < block_warps && warp == 0; ++other)
        total = lane_states<Op>::join(total, memory.totals[other][this_lane()]);
    return total;
}

/* The whole block calls this. The one that finishes a strip's last piece joins them all. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_row_piece(const segops_impl_layout &seg,
                                         const typename Op::args &args, const row_plan &plan,
                                         uint32_t slot, row_memory<Op> &memory, workspace *work) {
    typedef lane_states<Op> states;
    queued_piece *const queue = queue_of(work);
    const queued_piece piece = read_piece(queue[slot]);
    if (piece.count == 0)
        return;
    const auto me = strip_lane<Op>::of(seg, args, plan, piece.strip);
    const uint32_t warp = this_warp();
    const int64_t share = divide_up(piece.length, int64_t{piece.count} * block_warps);
    const int64_t first = share * ((slot - piece.first) * block_warps + warp);
    states total = join_block(
        me, total_of_rows(me, piece, first, segops_impl_min(first + share, piece.length)), memory);
    if (piece.count > 1) {
        states *const of_pieces =
            reinterpret_cast<states *>(queue + plan.spans.queue.capacity) + this_lane() % me.lanes;
        if (warp == 0 && me.worker == 0)
            of_pieces[size_t{slot} * me.lanes] = total;
        __syncwarp();
        if (!__syncthreads_or(threadIdx.x == 0 &&
                              arrives_last(&queue[piece.first].arrivals, piece.count)))
            return;
        total = states::identity();
        SEGOPS_IMPL_UNROLL_4
        for (uint32_t k = warp * me.workers + me.worker; k < piece.count && me.columns > 0;
             k += block_warps * me.workers)
            total = states::join(total, of_pieces[size_t{piece.first + k} * me.lanes]);
        total = join_block(me, total, memory);
    }
    if (warp == 0 && me.worker == 0)
        me.store(segops_impl_slot_of(piece.segment, piece.length, piece.place), total);
}

/* Each row of the grid takes every gridDim.y-th strip. */
template <class Op>
__global__ void __launch_bounds__(block_threads, scoped_resident<Op>)
    rows_kernel(segops_impl_layout seg, typename Op::args args, row_plan plan, workspace *work) {
    auto &memory = *reinterpret_cast<row_memory<Op> *>(shared_memory);
    row_table &table = memory.batches.tables[this_warp()];
    for_batches<Op>(
        seg, args, plan.spans, memory.batches.dealt, work,
        [&](const batch &spans, uint32_t number) {
            if (plan.spans.source == span_source::pieces) {
                reduce_row_piece<Op>(seg, args, plan, number, memory, work);
                return;
            }
            span whole = spans.mine;
            if (whole.kind == span_kind::head)
                whole = {whole.segment, whole.place, whole.begin - spans.earlier,
                         whole.length + spans.earlier, span_kind::whole};
            if (whole.kind != span_kind::whole)
                whole = span();
            SEGOPS_IMPL_ROLLED
            for (int64_t strip = blockIdx.y; strip < plan.strips; strip += gridDim.y) {
                span kept = whole;
                defer_long_spans(kept, static_cast<uint32_t>(strip), plan.spans.queue, work);
                reduce_short_rows(strip_lane<Op>::of(seg, args, plan, strip), kept, table);
            }
        });
}

/* Needs ordered segments, and m > 0. */
template <class Op>
segops_status reduce_rows(segops_context *ctx, const segops_impl_layout &seg,
                          const typename Op::args &args) {
    typedef lane_states<Op> states;
    static_assert(sizeof(row_memory<Op>) <= size_t{48} << 10, "more needs asking for");
    row_plan plan = {};
    plan.lanes = static_cast<uint32_t>(segops_impl_min(divide_up(seg.width, states::count), 32));
    plan.workers = 32 / plan.lanes;
    plan.strips = divide_up(seg.width, int64_t{plan.lanes} * states::count);
    const int64_t tile = int64_t{plan.workers} * states::run_rows;
    const int64_t full =
        segops_impl_min(int64_t{ctx->impl.multiprocessors} * scoped_resident<Op>, seg.max_blocks);
    plan.spans.queue =
        plan_queue(seg.n * plan.strips, sizeof(states) * plan.lanes, kept_row_tiles * tile, full);

    /* A user's store may put its segment out of scope, so one warp must decide for all strips. */
    const bool may_leave =
        !Op::is_built_in && (Op::has_condition || segops_impl_has(&seg, segops_impl_masked));
    const int64_t across = may_leave ? 1 : divide_up(plan.strips, divide_up(plan.strips, full));
    int64_t along = segops_impl_min(divide_up(seg.count, block_warps), full / across);
    if (segops_impl_has(&seg, segops_impl_listed) || seg.layout == segops_impl_uniform) {
        plan.spans.source = span_source::places;
    } else {
        segops_impl_layout each = seg;
        each.max_blocks = static_cast<int32_t>(full / across);
        plan.spans.grid = plan_grid(ctx, each, tile, scoped_resident<Op>, false);
        along = plan.spans.grid.blocks;
    }
    const auto launch_over = [&](grid_size blocks) {
        return launch(ctx, rows_kernel<Op>, blocks, sizeof(row_memory<Op>), seg, args, plan,
                      workspace_of(ctx));
    };
    SEGOPS_IMPL_TRY(launch_over({along, across}));
    plan.spans.source = span_source::pieces;
    return launch_pieces(ctx, seg, plan.spans.queue, plan.strips, full, launch_over);
}

} // namespace segops_impl

#endif
