/* What the engines know of an Op's arrays. */
#ifndef SEGOPS_IMPL_GPU_BASE_TRAITS_CUH
#define SEGOPS_IMPL_GPU_BASE_TRAITS_CUH

#include "launch.cuh"

#include <type_traits>

struct segops_impl_exps_f64;

namespace segops_impl {

/* Such an Op has the array x, and may have y, w and out of the same type. */
template <class Op>
constexpr bool runs_on_copies = Op::is_built_in && Op::takes_rows && Op::fetches;

template <class Op, class = void>
constexpr bool has_y = false;
template <class Op>
constexpr bool has_y<Op, std::void_t<decltype(Op::args::y)>> = Op::is_built_in;
template <class Op, class = void>
constexpr bool has_w = false;
template <class Op>
constexpr bool has_w<Op, std::void_t<decltype(Op::args::w)>> = Op::is_built_in;
template <class Op, class = void>
constexpr bool has_out = false;
template <class Op>
constexpr bool has_out<Op, std::void_t<decltype(Op::args::out)>> = runs_on_copies<Op>;

/* Of an input, or a guess at it. */
template <class Op, bool = runs_on_copies<Op>>
constexpr size_t scalar_bytes = 4;
template <class Op>
constexpr size_t scalar_bytes<Op, true> = sizeof(std::remove_pointer_t<decltype(Op::args::x)>);

/* A built-in has x, and at most one more input. */
template <class Op, class Args>
SEGOPS_IMPL_DEVICE auto &second_of(Args &args) {
    if constexpr (has_y<Op>)
        return args.y;
    else
        return args.w;
}
template <class Op>
constexpr uint32_t parts_of_second() {
    if constexpr (has_y<Op>)
        return Op::args::y_parts;
    else if constexpr (has_w<Op>)
        return Op::args::w_parts;
    else
        return 0;
}

/* Of one element's inputs, or 0 if only the hook knows. */
template <class Op, bool = Op::is_built_in && Op::fetches>
constexpr size_t input_bytes = 0;
template <class Op>
constexpr size_t input_bytes<Op, true> =
    sizeof(*Op::args::x) * (Op::args::x_parts + parts_of_second<Op>());

/* Such an Op gets one resident block fewer than the size of its state allows, or it would spill. */
template <class Op>
constexpr bool has_f64_exps() {
    return std::is_same_v<typename Op::state, segops_impl_exps_f64>;
}

} // namespace segops_impl

#endif
