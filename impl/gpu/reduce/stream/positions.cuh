/* argmax and argmin with 32-bit positions, which halves most of their states. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_STREAM_POSITIONS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_STREAM_POSITIONS_CUH

#include "../../../core/element.h"
#include "../../base/warp.cuh"

namespace segops_impl {

/* Needs n <= UINT32_MAX. That is the identity's position, so it is still later than all. */
template <class Op>
struct short_positions : Op {
    struct state {
        decltype(Op::state::value) value;
        uint32_t position;
    };
    static constexpr size_t state_bytes = sizeof(state);

    static SEGOPS_IMPL_DEVICE state cut(typename Op::state whole) {
        return {whole.value, static_cast<uint32_t>(whole.position)};
    }
    static SEGOPS_IMPL_DEVICE state identity() { return cut(Op::identity()); }
    static SEGOPS_IMPL_DEVICE state join(state a, state b) {
        return cut(Op::join({a.value, a.position}, {b.value, b.position}));
    }
    static SEGOPS_IMPL_DEVICE state fetch(const typename Op::args &a, segops_impl_cell cell) {
        return cut(Op::fetch(a, cell));
    }
    static SEGOPS_IMPL_DEVICE void store(const typename Op::args &a, segops_impl_slot slot,
                                         state total) {
        Op::store(a, slot, {total.value, slot.length != 0 ? int64_t{total.position} : -1});
    }
};

} // namespace segops_impl

#endif
