/* Softmax and its kin over unsorted ids. scatter.cuh finds each segment's total, and then every
 * element is rewritten where it lies.
 *
 * A backward pass's total is a plain sum. A forward one first keeps the greatest term in the place
 * of the scale, since the powers are then at most 1. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_SCATTER_SOFTMAX_CUH
#define SEGOPS_IMPL_GPU_CONVERT_SCATTER_SOFTMAX_CUH

#include "scatter.cuh"

namespace segops_impl {

/* A forward pass's terms, as those of a max. */
template <class Op>
struct exponents_of : Op {
    typedef decltype(Op::state::top) state;
    static constexpr size_t state_bytes = sizeof(state);

    static SEGOPS_IMPL_DEVICE state identity() { return Op::identity().top; }
    static SEGOPS_IMPL_DEVICE state fetch(const typename Op::args &args, segops_impl_cell cell) {
        return Op::fetch(args, cell).top;
    }
};

template <class Op>
struct top_ranks : extreme_ranks<exponents_of<Op>> {
    using typename extreme_ranks<exponents_of<Op>>::word;
    static SEGOPS_IMPL_DEVICE word *in(segops_impl_fixed_sums table) {
        return reinterpret_cast<word *>(table.scales);
    }
};

constexpr uint32_t scale_of_one = 1023;

template <class Op>
struct power_pass : digit_pass<typename exponents_of<Op>::state> {
    typedef typename exponents_of<Op>::state number;
    typedef digit_pass<number> base;
    typedef typename base::word word;

    static SEGOPS_IMPL_DEVICE word look(const scatter_plan &plan, uint32_t key, bool) {
        return top_ranks<Op>::in(plan.table)[key / base::words];
    }
    static SEGOPS_IMPL_DEVICE word word_of(number term, uint32_t key, word rank) {
        const number top = top_ranks<Op>::total(static_cast<typename top_ranks<Op>::word>(rank));
        return base::word_of(Op::join({top, 0}, {term, 1}).sum, key, scale_of_one);
    }
};

template <class Op>
constexpr bool is_backward = std::is_arithmetic_v<decltype(Op::identity())>;

template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state scattered_total(segops_impl_fixed_sums table, int64_t at) {
    typedef typename Op::state state;
    if constexpr (is_backward<Op>) {
        return static_cast<state>(segops_impl_from_fixed(table, at, digit_pass<state>::words));
    } else {
        const double digits = segops_impl_digits_value(table, at, power_pass<Op>::words);
        return {top_ranks<Op>::total(top_ranks<Op>::in(table)[at]),
                static_cast<typename power_pass<Op>::number>(digits * 0x1p-52)};
    }
}

template <class Op>
__global__ void scattered_rewrite_kernel(segops_impl_layout seg, typename Op::args args,
                                         scatter_plan plan) {
    await_stream();
    const int64_t places = segops_impl_places(&seg);
    SEGOPS_IMPL_ROLLED
    for (int64_t at = first_item(); at < seg.n * seg.width; at += item_step()) {
        const int64_t i = seg.width > 1 ? at / seg.width : at, column = at - i * seg.width;
        const int64_t s = segops_impl_id(&seg, i);
        if (!segops_impl_in_scope(&seg, places, s))
            continue;
        const int64_t result = s * seg.width + column - plan.first;
        const segops_impl_cell cell = segops_impl_element(0, 0, at);
        if (result >= 0 && result < plan.count)
            Op::save(args, cell,
                     Op::value(Op::load(args, cell), scattered_total<Op>(plan.table, result)));
    }
}

/* Needs n > 0 and m > 0. */
template <class Op>
segops_status cuda_scatter_softmax([[maybe_unused]] segops_context *ctx,
                                   [[maybe_unused]] const segops_segments &segments,
                                   [[maybe_unused]] const typename Op::args &args) {
    if constexpr (!Op::runs && SEGOPS_IMPL_BUILDS(segops_impl_with_unsorted_ids)) {
        typedef std::conditional_t<is_backward<Op>, Op, exponents_of<Op>> terms;
        const segops_impl_layout &seg = segments.impl;
        return for_windows<terms, true>(ctx, segments, {}, [&](const scatter_plan &plan) {
            if constexpr (is_backward<Op>) {
                SEGOPS_IMPL_TRY(launch_sums<Op>(ctx, seg, args, plan));
            } else {
                SEGOPS_IMPL_TRY(
                    (launch_pass<terms, greatest_pass<top_ranks<Op>>>(ctx, seg, args, plan)));
                SEGOPS_IMPL_TRY((launch_pass<terms, power_pass<Op>>(ctx, seg, args, plan)));
            }
            return launch_early(ctx, scattered_rewrite_kernel<Op>,
                                {stride_blocks(ctx, seg.n * seg.width, seg.max_blocks)}, 0, seg,
                                args, plan);
        });
    } else {
        return SEGOPS_ERROR_NOT_BUILT;
    }
}

} // namespace segops_impl

#endif
