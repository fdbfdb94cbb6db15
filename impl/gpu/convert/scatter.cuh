/* Sums and extremes over unsorted ids, by integer atomics, which give the same bits in any order.
 * core/fixed_point.h has the method for real sums. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_SCATTER_CUH
#define SEGOPS_IMPL_GPU_CONVERT_SCATTER_CUH

#include "../../core/scratch_plan.h"
#include "../base/index_view.cuh"
#include "histogram.cuh"
#include "scatter_passes.cuh"

namespace segops_impl {

constexpr uint32_t scatter_depth = 4; /* a thread's words in flight */
template <class Op>
constexpr uint32_t scatter_resident = Op::state_bytes <= 24 ? 4 : 3;

/* Atomics that miss the L2 cache are several times slower. So a larger table is filled a window
 * at a time, if two windows will do. Each reads all the ids. */
constexpr int64_t window_bytes = int64_t{28} << 20, most_windows = 2;

/* From this mean length on, most terms beat no extreme, and a load is quicker than an atomic. That
 * takes more cells for each multiprocessor than are in flight together. */
constexpr int64_t peeked_length = 16, peeked_cells = 8192;

/* A state as its scalars. */
template <class State, bool = std::is_arithmetic_v<State>>
struct scalars_of {
    typedef State number;
    static SEGOPS_IMPL_DEVICE number &at(State &state, uint32_t) { return state; }
};
template <class State>
struct scalars_of<State, false> {
    typedef std::remove_extent_t<decltype(State::part)> number;
    static SEGOPS_IMPL_DEVICE number &at(State &state, uint32_t k) { return state.part[k]; }
};
template <class Op>
using number_of = typename scalars_of<typename Op::state>::number;
template <class Op>
constexpr uint32_t state_parts = Op::state_bytes / sizeof(number_of<Op>);

/* A thread takes the same word of each of its cells, so that a cell's words share their atomics'
 * sector. Keys count the words of the window. */
template <class Op, class Pass>
__global__ void __launch_bounds__(block_threads, scatter_resident<Op>)
    scatter_kernel(segops_impl_layout seg, typename Op::args args, scatter_plan plan,
                   cache_plan caching) {
    typedef typename Pass::word word;
    constexpr uint32_t each = state_parts<Op> * Pass::words, block_cells = block_threads / each;
    constexpr uint32_t depth = scatter_depth, no_key = UINT32_MAX;
    const auto cache = block_cache<word>::open(caching);
    await_stream();
    const int64_t places = segops_impl_places(&seg), cells = seg.n * seg.width;
    const uint32_t own = threadIdx.x % each, step = gridDim.x * block_cells;
    const auto key_of = [&](int64_t cell) {
        const uint64_t place = static_cast<uint64_t>(cell) - static_cast<uint64_t>(plan.first);
        return place < static_cast<uint64_t>(plan.count) ? static_cast<uint32_t>(place) * each + own
                                                         : no_key;
    };
    const auto term_of = [&](segops_impl_cell cell) {
        typename Op::state all = Op::fetch(args, cell);
        number_of<Op> term = scalars_of<typename Op::state>::at(all, 0);
        SEGOPS_IMPL_UNROLL
        for (uint32_t part = 1; part < state_parts<Op>; ++part) {
            /* Hidden, or the compiler would index the state in local memory. */
            const auto next = hidden(scalars_of<typename Op::state>::at(all, part));
            term = own / Pass::words == part ? next : term;
        }
        return term;
    };
    const bool is_plain =
        !segops_impl_has(&seg, segops_impl_narrowed | segops_impl_indirect | segops_impl_headed);
    SEGOPS_IMPL_ROLLED
    for (int64_t first = threadIdx.x < block_cells * each
                             ? blockIdx.x * block_cells + threadIdx.x / each
                             : cells;
         first < cells; first += int64_t{depth} * step) {
        const auto left = static_cast<uint32_t>(segops_impl_min(cells - first, INT32_MAX));
        uint32_t keys[depth];
        number_of<Op> terms[depth] = {};
        if (is_plain && seg.width == 1) { /* the terms need not wait for the ids */
            with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t k = 0; k < depth; ++k) {
                    const int64_t i = first + (k * step < left ? k * step : 0);
                    const uint32_t key = key_of(ids[i]);
                    keys[k] = k * step < left ? key : no_key;
                    terms[k] = term_of(segops_impl_element(0, 0, i));
                }
            });
        } else if (Op::takes_rows && is_plain && cells <= INT32_MAX) {
            const auto width = static_cast<uint32_t>(seg.width);
            with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t k = 0; k < depth; ++k) {
                    const uint32_t cell =
                        static_cast<uint32_t>(first) + (k * step < left ? k * step : 0);
                    const uint32_t i = cell / width, column = cell - i * width;
                    const int64_t s = ids[i];
                    const bool has = (k * step < left) &
                                     (static_cast<uint64_t>(s) < static_cast<uint64_t>(seg.m));
                    keys[k] = has ? key_of(s * width + column) : no_key;
                    terms[k] =
                        term_of(segops_impl_in_column(segops_impl_element(0, 0, i), column, width));
                }
            });
        } else {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < depth; ++k) {
                const int64_t cell = first + int64_t{k} * step;
                const int64_t i = cell / seg.width, column = cell - i * seg.width;
                const int64_t s = k * step < left ? segops_impl_id(&seg, i) : -1;
                keys[k] =
                    segops_impl_in_scope(&seg, places, s) ? key_of(s * seg.width + column) : no_key;
                if (keys[k] != no_key)
                    terms[k] = term_of(segops_impl_unsorted_cell(&seg, s, i, column));
            }
        }

        uint32_t slots[depth];
        word seen[depth], words[depth], olds[depth];
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k)
            slots[k] = keys[k] != no_key ? cache.find(keys[k]) : no_slot;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k)
            seen[k] = keys[k] != no_key ? Pass::look(plan, keys[k], slots[k] != no_slot) : 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k) {
            words[k] = keys[k] != no_key ? Pass::word_of(terms[k], keys[k], seen[k]) : 0;
            olds[k] =
                words[k] != 0 && slots[k] == no_slot ? Pass::send(plan, keys[k], words[k]) : 0;
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k) {
            if (slots[k] == no_slot)
                Pass::settle(plan, keys[k], olds[k], words[k]);
            else if (words[k] != 0)
                Pass::gather(plan, keys[k], cache.values + slots[k], words[k]);
        }
    }
    cache.close([&](int64_t at, word total) {
        const auto key = static_cast<uint32_t>(at);
        Pass::settle(plan, key, Pass::send(plan, key, total), total);
    });
}

/* A template, so that only a file that needs it builds it. */
template <class Word>
__global__ void clear_kernel(Word *words, int64_t count) {
    await_stream();
    for (int64_t at = first_item(); at < count; at += item_step())
        words[at] = {};
}

template <class Op, bool adds>
__global__ void scattered_results_kernel(segops_impl_layout seg, typename Op::args args,
                                         scatter_plan plan) {
    typedef number_of<Op> number;
    await_stream();
    const int64_t count = segops_impl_min(
        (seg.first + segops_impl_places(&seg)) * seg.width - plan.first, plan.count);
    for (int64_t cell = first_item(); cell < count; cell += item_step()) {
        const int64_t result = plan.first + cell, s = seg.width > 1 ? result / seg.width : result;
        if (!segops_impl_unmasked(&seg, s))
            continue;
        typename Op::state total;
        bool has_terms = true;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < state_parts<Op>; ++k) {
            number &part = scalars_of<typename Op::state>::at(total, k);
            const int64_t at = cell * state_parts<Op> + k;
            if constexpr (!adds) {
                const auto rank = extreme_ranks<Op>::in(plan.table)[at];
                part = extreme_ranks<Op>::total(rank), has_terms = rank != 0;
            } else if constexpr (digit_pass<number>::is_real) {
                part = static_cast<number>(
                    segops_impl_from_fixed(plan.table, at, digit_pass<number>::words));
                has_terms = plan.table.scales[at] != 0;
            } else {
                part = static_cast<number>(plan.table.digits[at]);
            }
        }
        Op::store(args,
                  {s, plan.lengths != nullptr ? plan.lengths[s] : has_terms, s,
                   result - s * seg.width, result},
                  total);
    }
}

template <class Op, class Pass>
segops_status launch_pass(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                          scatter_plan plan) {
    typedef block_cache<typename Pass::word> cache;
    constexpr int64_t each = state_parts<Op> * Pass::words;
    const cache_plan caching = cache::plan_for(ctx, seg.n * seg.width * each, plan.count * each,
                                               seg.width, scatter_resident<Op>, seg.max_blocks);
    return launch_early(ctx, scatter_kernel<Op, Pass>, {caching.blocks},
                        cache::bytes(caching.slots_log2), seg, args, plan, caching);
}

template <class Word>
segops_status launch_clear(segops_context *ctx, const segops_impl_layout &seg, void *start,
                           int64_t bytes) {
    constexpr int64_t word = sizeof(Word);
    return launch_early(ctx, clear_kernel<Word>, {stride_blocks(ctx, bytes / word, seg.max_blocks)},
                        0, static_cast<Word *>(start), divide_up(bytes, word));
}

/* Calls fill(plan) for each window of the results, with a clear table for a sum if it `adds`, and
 * else for an extreme. */
template <class Op, bool adds, class Fill>
segops_status for_windows(segops_context *ctx, const segops_segments &segments, scatter_plan plan,
                          Fill fill) {
    typedef number_of<Op> number;
    constexpr bool is_real = std::is_floating_point_v<number>;
    constexpr int64_t digits = digit_pass<number>::words;
    constexpr int64_t touched_bytes = !adds     ? int64_t{sizeof(number)}
                                      : is_real ? 8 * digits + 4
                                                : 8;
    const segops_impl_layout &seg = segments.impl;
    plan.peeks = seg.n >= seg.m * peeked_length &&
                 seg.n * seg.width > peeked_cells * ctx->impl.multiprocessors;

    const int64_t cells = seg.count * seg.width, end = seg.first * seg.width + cells;
    const int64_t windows = divide_up(cells * state_parts<Op> * touched_bytes, window_bytes);
    const int64_t step = segops_impl_min(divide_up(cells, windows <= most_windows ? windows : 1),
                                         INT32_MAX / (state_parts<Op> * digits));
    for (plan.first = end - cells; plan.first < end; plan.first += step) {
        plan.count = segops_impl_min(step, end - plan.first);
        const int64_t sums = plan.count * state_parts<Op>;
        plan.table = segops_impl_lay_out_sums(&segments, sums, digits);
        SEGOPS_IMPL_TRY(launch_clear<uint4>(ctx, seg, plan.table.digits,
                                            adds && is_real ? segops_impl_fixed_bytes(sums, digits)
                                                            : sums * touched_bytes));
        SEGOPS_IMPL_TRY(fill(plan));
    }
    return SEGOPS_OK;
}

template <class Op>
segops_status launch_sums(segops_context *ctx, const segops_impl_layout &seg,
                          const typename Op::args &args, const scatter_plan &plan) {
    if constexpr (std::is_floating_point_v<number_of<Op>>)
        SEGOPS_IMPL_TRY((launch_pass<Op, greatest_pass<scale_ranks>>(ctx, seg, args, plan)));
    return launch_pass<Op, digit_pass<number_of<Op>>>(ctx, seg, args, plan);
}

/* A sum if it `adds`, and else max or min. */
template <class Op, bool adds>
segops_status scatter(segops_context *ctx, const segops_segments &segments,
                      const typename Op::args &args) {
    const segops_impl_layout &seg = segments.impl;
    scatter_plan counted = {};
    if (Op::measures ||
        (!std::is_floating_point_v<number_of<Op>> && segops_impl_has(&seg, segops_impl_filled))) {
        int64_t *const lengths = segops_impl_scattered_lengths(&segments);
        SEGOPS_IMPL_TRY(launch_clear<uint4>(ctx, seg, lengths, seg.m * 8));
        SEGOPS_IMPL_TRY(add_counts(ctx, seg, lengths));
        counted.lengths = lengths;
    }
    return for_windows<Op, adds>(ctx, segments, counted, [&](const scatter_plan &plan) {
        if constexpr (adds)
            SEGOPS_IMPL_TRY(launch_sums<Op>(ctx, seg, args, plan));
        else
            SEGOPS_IMPL_TRY(
                (launch_pass<Op, greatest_pass<extreme_ranks<Op>>>(ctx, seg, args, plan)));
        return launch_early(ctx, scattered_results_kernel<Op, adds>,
                            {stride_blocks(ctx, plan.count, seg.max_blocks)}, 0, seg, args, plan);
    });
}

/* Needs m > 0. A sum's state is a struct of its parts, and an extreme's is a plain number. */
template <class Op>
segops_status cuda_scatter([[maybe_unused]] segops_context *ctx,
                           [[maybe_unused]] const segops_segments &segments,
                           [[maybe_unused]] const typename Op::args &args) {
    if constexpr (SEGOPS_IMPL_BUILDS(segops_impl_with_unsorted_ids))
        return scatter<Op, !std::is_arithmetic_v<typename Op::state>>(ctx, segments, args);
    else
        return SEGOPS_ERROR_NOT_BUILT;
}

} // namespace segops_impl

#endif
