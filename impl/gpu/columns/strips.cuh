/* A warp's reduction of whole segments, or of part of one, within a strip of columns.
 *
 * The warp splits into workers: each is enough lanes for one row, with a pack of columns in each
 * lane. */
#ifndef SEGOPS_IMPL_GPU_COLUMNS_STRIPS_CUH
#define SEGOPS_IMPL_GPU_COLUMNS_STRIPS_CUH

#include "../../core/scope.h"
#include "../base/index_view.cuh"
#include "../split/batch.cuh"
#include "packs.cuh"

namespace segops_impl {

/* Rows up to this wide pass through this much shared memory in each warp. */
constexpr int64_t staged_row_width = 7;
constexpr size_t staged_row_bytes = 4864;

/* A segment up to this length takes one worker, and a longer one all of a warp's. */
constexpr uint32_t short_rows(bool staged) { return staged ? 48 : 24; }

/* How far ahead of short segments their rows are prefetched. Much more, and the L2 cache drops them
 * before they are used. At most 4096. */
constexpr int64_t prefetched_row_bytes(bool staged) { return staged ? 4096 : 3072; }

struct strip_plan {
    int64_t first, end;  /* the strips of this launch */
    small_divisor lanes; /* of a worker */
    uint32_t workers, short_length;
    bool aligned;
    uint32_t prefetched_rows;
    small_divisor staged_width; /* or 0 */
};

template <class Op>
constexpr uint32_t rows_in_flight = worker_rows(Op::state_bytes);

/* Replaces each position by the array's entry there. */
template <uint32_t count>
SEGOPS_IMPL_DEVICE void look_up(const void *array, int bytes, int64_t (&positions)[count]) {
    with_entries(array, bytes, [&](const auto *entries) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < count; ++k)
            positions[k] = entries[positions[k]];
    });
}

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

    /* Fetches one trip: up to `rows` of every `step`-th of the `left` rows from `first` on. Calls
     * take(p, states) for each, present or not. */
    template <uint32_t rows, class Take>
    SEGOPS_IMPL_DEVICE void fetch(const segops_impl_cell &first, int32_t left, uint32_t step,
                                  Take take) const {
        const auto present = [&](uint32_t p) { return static_cast<int32_t>(p * step) < left; };
        int64_t index[rows], source[rows];
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < rows; ++p)
            index[p] = source[p] = first.index + int64_t{step} * p;
        if (segops_impl_has(&seg, segops_impl_indirect)) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < rows; ++p)
                source[p] = present(p) ? source[p] : first.index;
            if (segops_impl_has(&seg, segops_impl_permuted)) {
                look_up(seg.order, seg.order_bytes, source);
                SEGOPS_IMPL_UNROLL
                for (uint32_t p = 0; p < rows; ++p)
                    index[p] = source[p];
            }
            if (segops_impl_has(&seg, segops_impl_gathered))
                look_up(seg.gather, seg.gather_bytes, source);
        }
        const auto cell_at = [&](uint32_t p, uint32_t k) {
            return segops_impl_in_column({first.segment, first.local + int64_t{step} * p, index[p],
                                          source[p], 0, 0, 0, 0, 0},
                                         column + k, seg.width);
        };
        fetch_packs<Op, pack_cells<Op>, rows, false>(args, {columns, plan.aligned}, present,
                                                     cell_at, take);
    }

    /* The total of them all. Joining by trip, then by 64 trips, keeps every serial chain short. */
    template <uint32_t rows>
    SEGOPS_IMPL_DEVICE states total(segops_impl_cell first, int32_t left, uint32_t step) const {
        states total = states::identity(), part = total;
        SEGOPS_IMPL_ROLLED
        for (uint32_t trips = 1; left > 0 && columns > 0; ++trips) {
            states trip;
            fetch<rows>(first, left, step, [&](uint32_t p, const states &value) {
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
            store_pack<Op>(args, {columns, plan.aligned}, slot.segment * seg.width + column,
                           [&](const typename Op::args &to, uint32_t k, int64_t at) {
                               Op::store(to,
                                         {slot.segment, slot.length, slot.place, column + k, at},
                                         totals.at[k]);
                           });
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
        prefetch_lines<Op>(me.args, row * width, skipped > 0 ? (done - low) * width : 0,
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
constexpr bool stages = Op::is_built_in && Op::stores;
template <class Op>
constexpr uint32_t staged_cells = stages<Op> ? staged_row_bytes / Op::state_bytes : 1;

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

/* The listed segments [first, end), which the warp takes together: short ones with a worker each,
 * or one that all workers share. */
struct strip_round {
    uint32_t first, end;
    bool shared;
};

template <class Op, class Visit>
SEGOPS_IMPL_DEVICE void for_rounds(const strip_lane<Op> &me, listed_spans count,
                                   const strip_table &table, prefetcher &ahead, Visit visit) {
    SEGOPS_IMPL_ROLLED
    for (uint32_t next = 0; next < count.all;) {
        const bool shared = next >= count.shorts;
        const uint32_t end = shared ? next + 1 : least(next + me.plan.workers, count.shorts);
        if (!shared)
            ahead.from(me, table.spans[next].begin);
        visit(strip_round{next, end, shared});
        next = end;
    }
}

/* The lane's share of its segment's total. If they share one, the workers must still be joined. */
template <class Op>
SEGOPS_IMPL_DEVICE pack_states<Op> total_of_round(const strip_lane<Op> &me, strip_round round,
                                                  const strip_table &table) {
    const bool owns = round.first + me.worker < round.end;
    const auto &of = table.spans[owns ? round.first + me.worker : round.first];
    const uint32_t first = round.shared ? me.worker : 0;
    return me.template total<rows_in_flight<Op>>(
        segops_impl_element(of.segment, of.begin, of.begin + first),
        owns || round.shared ? of.length - static_cast<int32_t>(first) : 0,
        round.shared ? me.plan.workers : 1);
}

/* `gapless` says that what lies between two segments of a batch is also in scope. */
template <class Op>
strip_plan plan_strips(const segops_impl_layout &seg, const typename Op::args &args, bool gapless) {
    constexpr int64_t pack = pack_cells<Op>;
    const bool staged = gapless && stages<Op> && seg.width <= staged_row_width;
    strip_plan plan = {};
    plan.end = divide_up(seg.width, 32 * pack);
    plan.lanes = small_divisor::of(divide_up(seg.width, plan.end * pack));
    plan.workers = 32 / plan.lanes.value;
    plan.short_length = short_rows(staged);
    plan.aligned = seg.width % pack == 0 && aligns_packs<Op>(args);
    if (gapless && plan.end == 1 && !segops_impl_has(&seg, segops_impl_indirect))
        plan.prefetched_rows = static_cast<uint32_t>(prefetched_row_bytes(staged) /
                                                     (seg.width * int64_t{scalar_bytes<Op>}));
    if (staged)
        plan.staged_width = small_divisor::of(seg.width);
    return plan;
}

} // namespace segops_impl

#endif
