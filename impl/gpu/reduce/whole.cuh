/* Reductions on the whole-segment route. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_WHOLE_CUH
#define SEGOPS_IMPL_GPU_REDUCE_WHOLE_CUH

#include "../whole/launch.cuh"

namespace segops_impl {

template <class Op, cell_kind kind>
struct whole_reduction {
    typedef Op op;
    typedef strip_lane<Op, kind, pack_cells<Op>> lane;
    typedef typename lane::states states;
    typedef block_board<lane> board;
    typedef no_staging staging;

    static constexpr bool is_light = Op::state_bytes <= 4 && inputs_of<Op>::count <= 1;

    /* The rows that a worker loads at once: fewer for a lone lane, where absent ones still cost
     * instructions. A gather or an order must not change these, or the bits would differ. */
    static constexpr uint32_t rows =
        lane::wide ? worker_rows(Op::state_bytes)
                   : least(tile_rows(Op::state_bytes), inputs_of<Op>::count > 1 ? 8 : 16);
    static constexpr uint32_t lone_rows = least(rows, 12);

    static constexpr whole_shape shape = [] {
        whole_shape of = {};
        of.stores = of.has_teams = true;
        of.visits = Op::fetches;
        of.teams = {24, 128, Op::state_bytes <= 12 ? 2048 : 512, 3};
        of.block_rows = rows;
        of.most_pieces = lane::wide ? 512 : 1024;
        of.block_pieces = 4;
        return of;
    }();
    /* Blocks on a multiprocessor: as many as do not spill. */
    static constexpr uint32_t resident = [] {
        if (kind == cell_kind::indirect || Op::state_bytes > 16 || Op::joins_heavily ||
            (lane::wide && input_bytes<Op> >= 16))
            return 2U;
        return (!is_light ? 3U : Op::is_built_in ? 5U : 4U) - (is_light && lane::wide);
    }();
    static constexpr uint32_t queue_stages = 1;

    static bool aligns(const typename Op::args &args) { return aligns_packs<Op>(args); }

    static SEGOPS_IMPL_DEVICE void store(const lane &me, int64_t segment, int64_t length,
                                         int64_t place, const states &totals) {
        if (me.columns > 0)
            store_pack<Op, lane::pack>(
                me.args, me.fit(),
                Op::accumulates && segops_impl_has(&me.seg, segops_impl_accumulated),
                segment * me.width() + me.column,
                [&](const typename Op::args &to, uint32_t k, int64_t at) {
                    Op::store(to, {segment, length, me.seg.first + place, me.column + k, at},
                              totals.at[k]);
                });
    }

    static SEGOPS_IMPL_DEVICE void take_short(const lane &me, const team_seat &seat,
                                              int64_t first_place) {
        states total = states::identity();
        if constexpr (Op::fetches) {
            total = !lane::wide && lone_rows < rows && seat.size == 1
                        ? me.template total<lone_rows, false>(seat.walk())
                        : me.template total<rows, false>(seat.walk());
            __syncwarp(); /* a store comes after its segment's fetches in other lanes */
            total = me.join_team(total, seat.member, seat.size);
        }
        if (seat.member == 0 && seat.is_busy)
            store(me, seat.of.segment, seat.of.length, first_place + seat.of.place, total);
    }

    /* Of the blocks that share a segment, the last to finish joins the pieces. */
    static SEGOPS_IMPL_DEVICE void take_long(const long_segment<lane> &part, uint32_t,
                                             board &memory) {
        states share = states::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t p = part.first; p < part.end; ++p)
            part.template add_piece<rows>(p, share, memory);
        if (part.is_shared()) {
            if (!part.arrives_last())
                return;
            share = part.recorded_share(part.pieces);
        }
        const states total = part.join_shares(share, memory);
        if (part.me.worker_in_block() == 0)
            store(part.me, part.segment(), part.job.length, part.job.place, total);
    }
};

} // namespace segops_impl

#endif
