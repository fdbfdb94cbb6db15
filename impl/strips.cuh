/* A warp's reduction of whole segments, or of part of one, within a strip of columns.
 *
 * The warp splits into workers: each is enough lanes for one row, with a pack of columns in each
 * lane. */
#ifndef SEGOPS_IMPL_STRIPS_CUH
#define SEGOPS_IMPL_STRIPS_CUH

#include "packs.cuh"
#include "scope.h"
#include "span.cuh"

namespace segops_impl {

struct strip_plan {
    int64_t count;
    small_divisor lanes; /* of a worker */
    uint32_t workers, short_length;
    bool aligned;
    uint32_t prefetched_rows;
    small_divisor staged_width; /* or 0 */
};

template <class Op>
constexpr uint32_t rows_in_flight = worker_rows(Op::state_bytes);

/* A lane's place in a strip. Lanes that are left over belong to no worker, and have no columns. */
template <class Op>
struct strip_lane {
    typedef pack_states<Op> states;
    const segops_impl_layout &seg;
    const typename Op::args &args;
    const strip_plan &plan;
    uint32_t worker, columns;
    int64_t column;

    static SEGOPS_IMPL_DEVICE strip_lane of(const segops_impl_layout &seg,
                                            const typename Op::args &args, const strip_plan &plan,
                                            int64_t strip) {
        const uint32_t worker = plan.lanes.quotient(this_lane());
        const int64_t column =
            (strip * plan.lanes.value + plan.lanes.remainder(this_lane())) * pack_cells<Op>;
        const int64_t columns =
            worker < plan.workers ? segops_impl_clamp(seg.width - column, 0, pack_cells<Op>) : 0;
        return {seg, args, plan, worker, static_cast<uint32_t>(columns), column};
    }

    /* The total of every `step`-th of the `left` rows from `first` on. Joining by trip, then by 64
     * trips, keeps every serial chain short. */
    template <uint32_t rows>
    SEGOPS_IMPL_DEVICE states total(segops_impl_cell first, int32_t left, uint32_t step) const {
        states total = states::identity(), part = total;
        SEGOPS_IMPL_ROLLED
        for (uint32_t trips = 1; left > 0 && columns > 0; ++trips) {
            const auto present = [&](uint32_t p) { return static_cast<int32_t>(p * step) < left; };
            int64_t source[rows];
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < rows; ++p)
                source[p] = first.index + int64_t{step} * p;
            if (segops_impl_has(&seg, segops_impl_gathered)) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t p = 0; p < rows; ++p)
                    source[p] = segops_impl_gather_row(&seg, present(p) ? source[p] : first.index);
                if (present(prefetched_trips * rows))
                    prefetch(static_cast<const char *>(seg.gather) +
                             (first.index + int64_t{step} * prefetched_trips * rows) *
                                 seg.gather_bytes);
            }
            const auto cell_at = [&](uint32_t p, uint32_t k) {
                segops_impl_cell cell = segops_impl_element(
                    first.segment, first.index - first.local, first.index + int64_t{step} * p);
                cell.row = source[p];
                return segops_impl_in_column(cell, column + k, seg.width);
            };
            states trip;
            fetch_packs<Op, pack_cells<Op>, rows, false>(
                args, {columns, plan.aligned}, present, cell_at,
                [&](uint32_t p, const states &value) {
                    trip = p == 0 ? value : states::join(trip, value);
                });
            part = states::join(part, trip);
            if (trips % 64 == 0) {
                total = states::join(total, part);
                part = states::identity();
            }
            first.index += int64_t{step} * rows;
            first.local += int64_t{step} * rows;
            left -= static_cast<int32_t>(rows * step);
        }
        return states::join(total, part);
    }

    /* Worker 0 gets the join of all. */
    SEGOPS_IMPL_DEVICE states join_workers(states value) const {
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = 1; step < plan.workers; step *= 2) {
            const states above = shuffle(value, this_lane() + step * plan.lanes.value);
            if (worker + step < plan.workers)
                value = states::join(value, above);
        }
        return value;
    }

    SEGOPS_IMPL_DEVICE void store(segops_impl_slot slot, const states &totals) const {
        if (columns > 0)
            store_pack<Op>(args, {columns, plan.aligned},
                           segops_impl_slot_in_column(slot, column, seg.width), totals);
    }
};

/* Short segments keep too few loads in flight, so the rows after them are prefetched. */
struct prefetcher {
    uint32_t done, end; /* rows, modulo 2^32 */

    template <class Op>
    SEGOPS_IMPL_DEVICE void from(const strip_lane<Op> &me, int64_t row) {
        const auto low = static_cast<uint32_t>(row);
        const auto skipped = static_cast<int32_t>(done - low);
        const uint32_t reach = least(end - low, me.plan.prefetched_rows);
        if (skipped >= static_cast<int32_t>(reach))
            return;
        const auto width = static_cast<uint32_t>(me.seg.width);
        prefetch_cells<Op>(me.args, row * width, skipped > 0 ? (done - low) * width : 0,
                           reach * width);
        done = low + reach;
    }
};

/* A warp's shared memory. */
struct strip_table {
    struct {
        int64_t segment, place, begin;
        int32_t length;
    } spans[32]; /* of its batch, short ones first */
};

template <class Op>
constexpr uint32_t staged_cells = Op::is_built_in ? staged_row_bytes / Op::state_bytes : 1;

/* With narrow rows, workers on separate segments would each read their own cache line. So the warp
 * first fetches all the `count` cells from row `begin` on, in order. */
template <class Op, bool gathers>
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
            cell.in_x = cell.in_elements = begin * width + first + 32 * p;
            if (gathers)
                cell.in_x = segops_impl_gather_row(&me.seg, cell.index) * width +
                            me.plan.staged_width.remainder(at);
            return cell;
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

struct listed_spans {
    uint32_t shorts, all;
};

/* Lists the whole segments of a batch in the table. */
SEGOPS_IMPL_DEVICE listed_spans list_spans(const span &mine, const strip_plan &plan,
                                           strip_table &table) {
    const bool taken = mine.kind == span_kind::whole;
    const bool is_short = taken && (mine.length <= plan.short_length || plan.workers == 1);
    const uint32_t all = ballot(taken), shorts = ballot(is_short);
    const uint32_t before = is_short ? shorts & lanes_below() : shorts | (all & lanes_below());
    __syncwarp();
    if (taken)
        table.spans[count_bits(before)] = {mine.segment, mine.place, mine.begin,
                                           static_cast<int32_t>(mine.length)};
    __syncwarp();
    return {count_bits(shorts), count_bits(all)};
}

/* Reduces and stores them: short ones with a worker each, and then the others one by one. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_listed(const strip_lane<Op> &me, listed_spans count,
                                      const strip_table &table, typename Op::state *stage,
                                      prefetcher &ahead) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t next = 0; next < count.all;) {
        const bool shared = next >= count.shorts;
        const uint32_t end = shared ? next + 1 : least(next + me.plan.workers, count.shorts);
        const bool owns = next + me.worker < end;
        const auto &of = table.spans[owns ? next + me.worker : next];
        const int64_t begin = table.spans[next].begin;
        if (!shared)
            ahead.from(me, begin);
        const int64_t cells = (table.spans[end - 1].begin + table.spans[end - 1].length - begin) *
                              me.plan.staged_width.value;
        pack_states<Op> total;
        if (Op::is_built_in && !shared && ballot(cells > 0 && cells <= staged_cells<Op>) != 0) {
            if (segops_impl_has(&me.seg, segops_impl_gathered))
                stage_cells<Op, true>(me, begin, static_cast<uint32_t>(cells), stage);
            else
                stage_cells<Op, false>(me, begin, static_cast<uint32_t>(cells), stage);
            __syncwarp();
            total = total_of_staged(
                me, stage + static_cast<uint32_t>(of.begin - begin) * me.plan.staged_width.value,
                owns ? of.length : 0);
        } else {
            const uint32_t first = shared ? me.worker : 0;
            total = me.template total<rows_in_flight<Op>>(
                segops_impl_element(of.segment, of.begin, of.begin + first),
                owns || shared ? of.length - static_cast<int32_t>(first) : 0,
                shared ? me.plan.workers : 1);
        }
        __syncwarp(); /* a store comes after its segment's fetches in other lanes */
        if (shared)
            total = me.join_workers(total);
        if (owns)
            me.store(segops_impl_slot_of(of.segment, of.length, of.place), total);
        next = end;
    }
}

/* `gapless` says that what lies between two segments of a batch is also in scope. */
template <class Op>
strip_plan plan_strips(const segops_impl_layout &seg, const typename Op::args &args, bool gapless) {
    constexpr int64_t pack = pack_cells<Op>;
    const bool staged = gapless && Op::is_built_in && seg.width <= staged_row_width;
    strip_plan plan = {};
    plan.count = divide_up(seg.width, 32 * pack);
    plan.lanes = small_divisor::of(divide_up(seg.width, plan.count * pack));
    plan.workers = 32 / plan.lanes.value;
    plan.short_length = short_rows(staged);
    plan.aligned = seg.width % pack == 0 && aligns_packs<Op>(args);
    if (gapless && plan.count == 1 && !segops_impl_has(&seg, segops_impl_gathered))
        plan.prefetched_rows = static_cast<uint32_t>(prefetched_row_bytes(staged) /
                                                     (seg.width * int64_t{scalar_bytes<Op>}));
    if (staged)
        plan.staged_width = small_divisor::of(seg.width);
    return plan;
}

} // namespace segops_impl

#endif
