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
constexpr uint32_t scatter_resident = 4;

/* Atomics that miss the L2 cache are several times slower. So a larger table is filled a window of
 * segments at a time, if a few windows will do. Each reads all the ids. */
constexpr int64_t window_bytes = int64_t{28} << 20, most_windows = 8;

/* From this mean length on, most terms beat no extreme, and a load is quicker than an atomic. */
constexpr int64_t peeked_length = 16;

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

/* A thread takes one word, so that those of an element share their atomics' sector. */
template <class Op, class Pass>
__global__ void __launch_bounds__(block_threads, scatter_resident)
    scatter_kernel(segops_impl_layout seg, typename Op::args args, scatter_plan plan,
                   cache_plan caching) {
    typedef typename Pass::word word;
    constexpr uint32_t each = state_parts<Op> * Pass::words, depth = scatter_depth;
    const auto cache = block_cache<word>::open(caching);
    await_stream();
    const int64_t items = seg.n * seg.width * each;
    const auto count = static_cast<uint64_t>(
        segops_impl_clamp(seg.first + segops_impl_places(&seg) - plan.first, 0, plan.count));
    const bool is_plain =
        !segops_impl_has_cells(&seg) && !segops_impl_has(&seg, segops_impl_narrowed);
    SEGOPS_IMPL_ROLLED
    for (int64_t first = int64_t{blockIdx.x} * block_threads * depth + threadIdx.x; first < items;
         first += item_step() * depth) {
        int64_t keys[depth]; /* or -1 */
        number_of<Op> terms[depth];
        const auto item_of = [&](uint32_t k) {
            return static_cast<uint64_t>(
                segops_impl_min(first + int64_t{k} * block_threads, items - 1));
        };
        const auto take = [&](uint32_t k, segops_impl_cell cell) {
            typename Op::state own = Op::fetch(args, cell);
            SEGOPS_IMPL_UNROLL
            for (uint32_t part = 0; part < state_parts<Op>; ++part)
                if (part == 0 || item_of(k) % each / Pass::words == part)
                    terms[k] = scalars_of<typename Op::state>::at(own, part);
        };
        const auto key_of = [&](uint32_t k, int64_t s, int64_t width, int64_t column) -> int64_t {
            const uint64_t place = static_cast<uint64_t>(s) - static_cast<uint64_t>(plan.first);
            return place < count && first + int64_t{k} * block_threads < items
                       ? (static_cast<int64_t>(place) * width + column) * each +
                             static_cast<int64_t>(item_of(k) % each)
                       : -1;
        };
        if (is_plain) { /* the terms need not wait for the ids */
            with_entries(seg.index, seg.index_bytes, [&](const auto *ids) {
                SEGOPS_IMPL_UNROLL
                for (uint32_t k = 0; k < depth; ++k) {
                    const auto i = static_cast<int64_t>(item_of(k) / each);
                    keys[k] = key_of(k, ids[i], 1, 0);
                    take(k, segops_impl_element(0, 0, i));
                }
            });
        } else {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < depth; ++k) {
                const auto cell = static_cast<int64_t>(item_of(k) / each);
                const int64_t i = cell / seg.width, column = cell - i * seg.width;
                const int64_t s = segops_impl_id(&seg, i);
                keys[k] = key_of(k, s, seg.width, column);
                terms[k] = 0;
                if (keys[k] >= 0 && segops_impl_unmasked(&seg, s))
                    take(k, segops_impl_unsorted_cell(&seg, s, i, column));
                else
                    keys[k] = -1;
            }
        }

        word *slots[depth], words[depth], olds[depth];
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k)
            slots[k] = keys[k] >= 0 ? cache.find(keys[k]) : nullptr;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k)
            words[k] = Pass::word_of(plan, segops_impl_max(keys[k], 0), terms[k],
                                     slots[k] != nullptr || keys[k] < 0);
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k) {
            words[k] = keys[k] >= 0 ? words[k] : 0;
            olds[k] =
                words[k] != 0 && slots[k] == nullptr ? Pass::send(plan, keys[k], words[k]) : 0;
        }
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k) {
            if (slots[k] == nullptr)
                Pass::settle(plan, keys[k], olds[k], words[k]);
            else if (words[k] != 0)
                Pass::gather(plan, keys[k], slots[k], words[k]);
        }
    }
    cache.close([&](int64_t key, word total) {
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
    const int64_t count =
        segops_impl_min(seg.first + segops_impl_places(&seg) - plan.first, plan.count);
    for (int64_t cell = first_item(); cell < count * seg.width; cell += item_step()) {
        const int64_t place = seg.width > 1 ? cell / seg.width : cell, s = plan.first + place;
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
                   cell - place * seg.width, plan.first * seg.width + cell},
                  total);
    }
}

template <class Op, class Pass>
segops_status launch_pass(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                          scatter_plan plan) {
    typedef block_cache<typename Pass::word> cache;
    const int64_t each = seg.width * state_parts<Op> * Pass::words;
    const cache_plan caching =
        cache::plan_for(ctx, seg.n * each, plan.count * each, scatter_resident, seg.max_blocks);
    return launch_early(ctx, scatter_kernel<Op, Pass>, {caching.blocks},
                        cache::bytes(caching.slots_log2), seg, args, plan, caching);
}

/* A sum if it `adds`, and else max or min. */
template <class Op, bool adds>
segops_status scatter(segops_context *ctx, const segops_segments &segments,
                      const typename Op::args &args) {
    typedef number_of<Op> number;
    constexpr bool is_real = std::is_floating_point_v<number>;
    constexpr int64_t digits = digit_pass<number>::words;
    constexpr int64_t touched_bytes = !adds     ? int64_t{sizeof(number)}
                                      : is_real ? 8 * digits + 4
                                                : 8;
    const segops_impl_layout &seg = segments.impl;
    const auto clear = [&](void *start, int64_t bytes) {
        return launch_early(ctx, clear_kernel<uint4>,
                            {stride_blocks(ctx, bytes / 16, seg.max_blocks)}, 0,
                            static_cast<uint4 *>(start), divide_up(bytes, 16));
    };
    scatter_plan plan = {};
    if (Op::measures || (!is_real && segops_impl_has(&seg, segops_impl_filled))) {
        int64_t *const lengths = segops_impl_scattered_lengths(&segments);
        SEGOPS_IMPL_TRY(clear(lengths, seg.m * 8));
        SEGOPS_IMPL_TRY(add_counts(ctx, seg, lengths));
        plan.lengths = lengths;
    }
    plan.peeks = seg.n >= seg.m * peeked_length &&
                 seg.n * seg.width > block_items * scatter_resident * ctx->impl.multiprocessors * 2;

    const int64_t scalars = seg.width * state_parts<Op>;
    const int64_t windows = divide_up(seg.count * scalars * touched_bytes, window_bytes);
    const int64_t step = divide_up(seg.count, windows <= most_windows ? windows : 1);
    for (plan.first = seg.first; plan.first < seg.first + seg.count; plan.first += step) {
        plan.count = segops_impl_min(step, seg.first + seg.count - plan.first);
        const int64_t sums = plan.count * scalars;
        plan.table = segops_impl_lay_out_sums(&segments, sums, digits);
        SEGOPS_IMPL_TRY(clear(plan.table.digits, adds && is_real
                                                     ? segops_impl_fixed_bytes(sums, digits)
                                                     : sums * touched_bytes));
        if constexpr (adds && is_real)
            SEGOPS_IMPL_TRY((launch_pass<Op, greatest_pass<scale_ranks>>(ctx, seg, args, plan)));
        if constexpr (adds)
            SEGOPS_IMPL_TRY((launch_pass<Op, digit_pass<number>>(ctx, seg, args, plan)));
        else
            SEGOPS_IMPL_TRY(
                (launch_pass<Op, greatest_pass<extreme_ranks<Op>>>(ctx, seg, args, plan)));
        SEGOPS_IMPL_TRY(launch_early(ctx, scattered_results_kernel<Op, adds>,
                                     {stride_blocks(ctx, plan.count * seg.width, seg.max_blocks)},
                                     0, seg, args, plan));
    }
    return SEGOPS_OK;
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
