/* Scans on the whole-segment route.
 *
 * Queued pieces take two launches: one records their totals, and the last rewrites them. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_WHOLE_CUH
#define SEGOPS_IMPL_GPU_REWRITE_WHOLE_CUH

#include "../whole/launch.cuh"
#include "staged.cuh"

namespace segops_impl {

/* Fetches an element's entries as they are. */
template <class Op>
struct holding : Op {
    typedef typename Op::entries state;
    static constexpr size_t state_bytes = sizeof(state);

    static SEGOPS_IMPL_DEVICE state identity() { return Op::filler(); }
    static SEGOPS_IMPL_DEVICE state fetch(const typename Op::args &args, segops_impl_cell cell) {
        return Op::load(args, cell);
    }
};

template <class Op, cell_kind kind>
struct whole_scan {
    typedef Op op;
    typedef strip_lane<Op, kind, pack_cells<Op>> lane;
    typedef typename lane::states states;
    typedef block_board<lane> board;
    static constexpr uint32_t staged_cells = staging_capacity(sizeof(typename Op::entries));
    typedef std::conditional_t<(staged_cells > 0), scan_staging<Op, lane::wide>, no_staging>
        staging;

    /* The rows that a worker loads at once. With large packs, a running scan or several inputs
     * would spill with four. */
    static constexpr bool has_large_packs =
        lane::pack == 4 || (lane::pack == 2 && sizeof(Op::filler()) == 8);
    static constexpr uint32_t rows = lane::pack == 4 && inputs_of<Op>::count > 1
                                         ? 2
                                         : worker_rows(Op::state_bytes) -
                                               (Op::runs && has_large_packs);
    static constexpr whole_shape shape = [] {
        whole_shape of = {};
        of.visits = of.has_teams = true;
        of.teams = {8, 64, 512, 3};
        of.block_rows = rows;
        /* Fewer would lose accuracy. More would be slow, since each reads the others' totals. */
        of.most_pieces = 384;
        of.block_pieces = 4;
        of.staged_cells = staged_cells;
        return of;
    }();
    static constexpr uint32_t resident = [] {
        if (Op::is_heavy || !Op::is_built_in || (lane::wide && inputs_of<Op>::count > 1) ||
            Op::state_bytes > 16)
            return 2U;
        return !lane::wide && sizeof(typename Op::entries) == 4 ? 4U : 3U;
    }();
    static constexpr uint32_t queue_stages = 2;

    static bool aligns(const typename Op::args &args) { return aligns_packs<Op>(args); }

    typedef pack_states<holding<Op>, lane::pack> entries;

    static SEGOPS_IMPL_DEVICE states lift(const entries &held) {
        states own;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < lane::pack; ++k)
            own.at[k] = Op::lift(held.at[k]);
        return own;
    }

    /* What the members of a team hold of one trip. */
    struct trip_totals {
        states before, all;
    };

    /* The whole warp calls this, as it does join_team. */
    static SEGOPS_IMPL_DEVICE trip_totals scan_team(const lane &me, states value, uint32_t member,
                                                    uint32_t size) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = 1; step < size; step *= 2) {
            const states below = me.from_worker(value, 0 - step);
            if (member >= step)
                value = states::join(below, value);
        }
        const states below = me.from_worker(value, 0 - 1U);
        return {member > 0 ? below : states::identity(), me.from_worker(value, size - 1 - member)};
    }

    static SEGOPS_IMPL_DEVICE trip_totals scan_block(const lane &me, const states &value,
                                                     board &memory) {
        states *const cells = memory.of_warps + me.lane_in_worker();
        const trip_totals of_warp = scan_team(me, value, me.worker, me.workers());
        __syncthreads();
        if (me.worker == 0)
            cells[threadIdx.x / 32 * board::stride] = of_warp.all;
        __syncthreads();
        trip_totals of_block = {of_warp.before, states::identity()};
        SEGOPS_IMPL_ROLLED
        for (uint32_t warp = 0; warp < block_warps; ++warp) {
            if (warp == threadIdx.x / 32)
                of_block.before = states::join(of_block.all, of_warp.before);
            of_block.all = states::join(of_block.all, cells[warp * board::stride]);
        }
        return of_block;
    }

    /* Writes the rows of one trip. `before` is the segment's total, or for a running one, that of
     * the earlier rows. */
    static SEGOPS_IMPL_DEVICE void save(const lane &me, const row_walk &own,
                                        const entries (&values)[rows], states before) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < rows && static_cast<int32_t>(p * own.step) < own.left; ++p) {
            segops_impl_cell cell = segops_impl_element(own.segment, own.begin, me.element(own, p));
            cell.index = cell.row = segops_impl_ordered(&me.seg, cell.index);
            store_pack<Op, lane::pack>(
                me.args, me.fit(), false, cell.index * me.width() + me.column,
                [&](const typename Op::args &to, uint32_t k, int64_t at) {
                    cell.column = me.column + k, cell.in_elements = at;
                    Op::save(to, cell, Op::value(values[p].at[k], before.at[k]));
                });
            if constexpr (Op::runs)
                before = states::join(before, lift(values[p]));
        }
    }

    /* A team goes through every row from `team.first` on, and rewrites them if it `saves`. A
     * running total is joined in order, and returned. There scan(states) must give a trip's
     * trip_totals. */
    template <bool saves = true, class Scan>
    static SEGOPS_IMPL_DEVICE states sweep(const lane &me, row_walk team, uint32_t member,
                                           states total, Scan scan) {
        const uint32_t skipped = Op::runs ? member * rows : member;
        states part = states::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t trips = 1; any_lane(team.left > 0); ++trips, team.pass(rows)) {
            row_walk own = team;
            own.first += skipped;
            own.left = me.columns > 0 ? team.left - static_cast<int32_t>(skipped) : 0;
            own.step = Op::runs ? 1 : team.step;
            entries values[rows];
            states trip = states::identity(), before = total;
            if (own.left > 0)
                me.template fetch<rows, false, holding<Op>>(
                    own, [&](uint32_t p, const entries &value) {
                        values[p] = Op::is_built_in ? value : me.sealed(value);
                        trip = states::join(trip, lift(values[p]));
                    });
            if constexpr (Op::runs) {
                const trip_totals others = scan(trip);
                before = states::join(total, states::join(part, others.before));
                part = states::join(part, others.all);
                if (trips % 64 == 0) {
                    total = states::join(total, part);
                    part = states::identity();
                }
            }
            if constexpr (saves)
                save(me, own, values, before);
        }
        return states::join(total, part);
    }

    static SEGOPS_IMPL_DEVICE void take_short(const lane &me, const team_seat &seat, int64_t) {
        states total = states::identity();
        if constexpr (!Op::runs) {
            total = me.template total<rows, false>(seat.walk());
            __syncwarp();
            total = me.from_worker(me.join_team(total, seat.member, seat.size), 0 - seat.member);
        }
        sweep(me, team_seat{seat.of, 0, seat.size, seat.is_busy}.walk(), seat.member, total,
              [&](const states &trip) { return scan_team(me, trip, seat.member, seat.size); });
    }

    /* A piece's total is taken before it is rewritten, since the call may be in place. */
    static SEGOPS_IMPL_DEVICE void take_long(const long_segment<lane> &part, uint32_t stage,
                                             board &memory) {
        const lane &me = part.me;
        const bool totals = stage < 2, rewrites = stage == 2 || !part.is_shared();
        if (!totals && !part.is_shared())
            return;
        const auto scan = [&](const states &trip) { return scan_block(me, trip, memory); };
        const auto rewrite_piece = [&](uint32_t p, const states &total) {
            sweep(me, part.walk(p, 0), me.worker_in_block(), total, scan);
        };
        states share = part.recorded_share(totals ? 0 : Op::runs ? part.first : part.pieces);
        SEGOPS_IMPL_ROLLED
        for (uint32_t p = part.first; p < part.end; ++p) {
            const states earlier = Op::runs && rewrites ? part.join_shares(share, memory) : share;
            if (totals && (!Op::runs || p + 1 < part.pieces)) {
                if constexpr (Op::commutes)
                    part.template add_piece<rows>(p, share, memory);
                else
                    part.add_total(p,
                                   sweep<false>(me, part.walk(p, 0), me.worker_in_block(),
                                                states::identity(), scan),
                                   share);
            }
            if (Op::runs && rewrites)
                rewrite_piece(p, earlier);
        }
        if (Op::runs || !rewrites)
            return;
        const states total = part.join_shares(share, memory);
        SEGOPS_IMPL_ROLLED
        for (uint32_t p = part.first; p < part.end; ++p)
            rewrite_piece(p, total);
    }
};

} // namespace segops_impl

#endif
