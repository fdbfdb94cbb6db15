/* Reductions on the whole-segment route. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_WHOLE_CUH
#define SEGOPS_IMPL_GPU_REDUCE_WHOLE_CUH

#include "../whole/whole.cuh"

namespace segops_impl {

#ifndef T_FLOG
#define T_FLOG 3
#endif
#ifndef T_ONE
#define T_ONE 24
#endif
#ifndef T_FEW
#define T_FEW 256
#endif
#ifndef T_ALL
#define T_ALL 2048
#endif
#ifndef T_OROWS
#define T_OROWS 24
#endif
#ifndef T_ROWS
#define T_ROWS 16
#endif
#ifndef T_RES
#define T_RES 4
#endif
#ifndef T_WRES
#define T_WRES 4
#endif
#ifndef T_WROWS
#define T_WROWS 1
#endif

template <class Op, cell_kind kind>
struct whole_reduction {
    typedef Op op;
    typedef strip_lane<Op, kind, pack_cells<Op>> lane;
    typedef typename lane::states states;
    typedef block_board<lane> board;

    /* In flight. A gather or an order takes registers for each. */
    static constexpr uint32_t rows = lane::wide ? worker_rows(Op::state_bytes) * T_WROWS
                                     : least(tile_rows(Op::state_bytes), lane::is_plain ? 16 : 8);
    static constexpr bool is_light = Op::state_bytes <= 4 && inputs_of<Op>::count <= 1;

    static constexpr whole_shape shape = {true, Op::fetches, true, {T_ONE, T_FEW, Op::state_bytes <= 12 ? T_ALL : T_ALL / 4, T_FLOG},
                                          lane::wide ? rows : tile_rows(Op::state_bytes),
                                          lane::wide ? 512 : 1024,
                                          Op::state_bytes,
                                          sizeof(states)};
    static constexpr uint32_t resident =
        (is_light && kind == cell_kind::plain ? T_RES : is_light && lane::wide && Op::is_built_in ? T_WRES
         : Op::state_bytes <= 16              ? 3
                                              : 2) -
        Op::joins_heavily;
    static constexpr uint32_t queue_stages = 1;

    static SEGOPS_IMPL_DEVICE void store(const lane &me, segops_impl_slot slot,
                                         const states &totals) {
        if (me.columns > 0)
            store_pack<Op, lane::pack>(
                me.args, me.fit(), slot.segment * me.width() + me.column,
                [&](const typename Op::args &to, uint32_t k, int64_t at) {
                    Op::store(to, {slot.segment, slot.length, slot.place, me.column + k, at},
                              totals.at[k]);
                });
    }

    static SEGOPS_IMPL_DEVICE void take_short(const lane &me, const team_seat &seat) {
        states total = states::identity();
        if constexpr (Op::fetches) {
            if (lane::is_plain && seat.size == 1)
                total = me.template total<rows == 16 && is_light ? T_OROWS : rows, false>(seat.walk());
            else
                total = me.template total<least(rows, T_ROWS), false>(seat.walk());
            __syncwarp(); /* a store comes after its segment's fetches in other lanes */
            total = me.join_team(total, seat.member, seat.size);
        }
        if (seat.member == 0 && seat.is_busy)
            store(me, seat.of.slot(), total);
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
            store(part.me, segops_impl_slot_of(part.segment(), part.job.length, part.job.place),
                  total);
    }
};

} // namespace segops_impl

#endif
