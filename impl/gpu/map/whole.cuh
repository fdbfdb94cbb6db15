/* Maps on the whole-segment route. */
#ifndef SEGOPS_IMPL_GPU_MAP_WHOLE_CUH
#define SEGOPS_IMPL_GPU_MAP_WHOLE_CUH

#include "../whole/launch.cuh"
#include "packs.cuh"

namespace segops_impl {

/* A built-in map has several rows in flight. A user's hook may write what the next one reads. */
template <class Op>
constexpr uint32_t map_rows_in_flight([[maybe_unused]] bool wide) {
    if constexpr (Op::has_tiles)
        return Op::element_bytes <= 8 && !wide ? 4 : Op::element_bytes <= 24 ? 2 : 1;
    return 1;
}

/* A lane's neighbouring columns. */
template <class Op>
constexpr uint32_t map_pack() {
    if constexpr (Op::has_tiles)
        return Op::takes_rows ? lane_columns(1, Op::arrays::widest_scalar()) : 1;
    return 1;
}

template <class Op, cell_kind kind>
struct whole_map {
    typedef Op op;
    typedef strip_lane<Op, kind, map_pack<Op>()> lane;
    struct board {};
    typedef no_staging staging;

    static constexpr uint32_t rows = map_rows_in_flight<Op>(lane::wide);
    static constexpr whole_shape shape = [] {
        whole_shape of = {};
        of.visits = true;
        of.teams = {1024, 1024, 1024, 0};
        of.block_rows = 4;
        of.most_pieces = 4096;
        of.block_pieces = 8;
        return of;
    }();
    /* Blocks on a multiprocessor. More would speed up a light hook, but make a heavy one spill. */
    static constexpr uint32_t resident = [] {
        if constexpr (Op::has_tiles && rows == 4)
            return 4U + (Op::element_bytes <= 4 && Op::inputs <= 1) -
                   (Op::element_bytes == 6 && Op::values::count > 1);
        else if constexpr (lane::pack > 1)
            return 4U - (Op::inputs > 1);
        else if constexpr (Op::has_tiles)
            return 4U - (lane::wide && Op::values::entry_bytes > 64);
        else
            return 4U;
    }();
    static constexpr uint32_t queue_stages = 1;

    static bool aligns(const typename Op::args &args) {
        return Op::arrays::aligned(args, lane::pack);
    }

    struct row {
        segops_impl_cell element; /* some element of the scope, even if the row is not present */
        bool is_present;
    };

    /* One trip to memory, for the lane's columns of each row_at(p). */
    template <uint32_t count, class RowAt>
    static SEGOPS_IMPL_DEVICE void visit(const lane &me, RowAt row_at) {
        [[maybe_unused]] int64_t index[count];
        [[maybe_unused]] membership found[count];
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < count; ++p) {
            const row next = row_at(p);
            const bool is_present = next.is_present && me.columns > 0;
            const segops_impl_cell cell =
                lane::wide ? segops_impl_placed(&me.seg, next.element, is_present ? me.column : 0)
                           : next.element;
            index[p] = cell.in_elements;
            found[p] = {cell.in_segments, is_present};
            if (!Op::has_tiles && is_present)
                Op::each(me.args, cell);
        }
        if constexpr (lane::pack > 1)
            map_packs<Op, lane::pack>(me.args, me.fit(), index, found);
        else if constexpr (Op::has_tiles)
            map_copies<Op>(me.args, index, found);
    }

    /* A map joins nothing, so it needs no teams. */
    static SEGOPS_IMPL_DEVICE void take_short(const lane &me, const team_table &table) {
        const bool has = this_lane() < table.count;
        const uint32_t worker = least(me.worker, me.workers() - 1);
        end_to_end laid =
            end_to_end::of(has ? static_cast<uint32_t>(table.segments[this_lane()].length) : 0);
        SEGOPS_IMPL_ROLLED
        while (!laid.is_done())
            visit<rows>(me, [&](uint32_t) -> row {
                const end_to_end::spot next = laid.next(worker, me.workers());
                const whole_segment &of = table.segments[next.number];
                return {segops_impl_element(of.segment, of.begin, of.begin + next.local),
                        next.is_present};
            });
    }

    static SEGOPS_IMPL_DEVICE void take_long(const long_segment<lane> &part, uint32_t, board &) {
        constexpr uint32_t count = rows >= 4 && !lane::wide ? 8 : rows;
        SEGOPS_IMPL_ROLLED
        for (uint32_t p = part.first; p < part.end; ++p) {
            SEGOPS_IMPL_ROLLED
            for (row_walk walk = part.walk(p, part.me.worker_in_block()); walk.left > 0;
                 walk.pass(count))
                visit<count>(part.me, [&](uint32_t k) -> row {
                    const bool is_present = static_cast<int32_t>(k * walk.step) < walk.left;
                    return {segops_impl_element(walk.segment, walk.begin,
                                                walk.first + (is_present ? k * walk.step : 0)),
                            is_present};
                });
        }
    }
};

} // namespace segops_impl

#endif
