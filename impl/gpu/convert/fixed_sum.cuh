/* Real sums over unsorted ids. core/fixed_point.h has the method, and integer atomics give the same
 * bits in any order. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_FIXED_SUM_CUH
#define SEGOPS_IMPL_GPU_CONVERT_FIXED_SUM_CUH

#include "../../core/scratch_plan.h"
#include "histogram.cuh"

namespace segops_impl {

/* Shared memory has no 64-bit atomic sum of its own. */
struct fixed_words {
    uint32_t at[4];
};
typedef block_cache<fixed_words, 2048> fixed_cache;

/* A word that would add nothing is skipped, as most high ones are. */
template <class Word>
SEGOPS_IMPL_DEVICE void add_fixed(Word *to, segops_impl_fixed term) {
    constexpr uint32_t bits = 8 * sizeof(Word);
    bool carries = false;
    SEGOPS_IMPL_UNROLL
    for (uint32_t k = 0; k < 128 / bits; ++k) {
        const auto own =
            static_cast<Word>((k * bits < 64 ? term.low : term.high) >> (k * bits % 64));
        const Word word = own + carries;
        if (word != 0)
            carries = static_cast<Word>(atomicAdd(to + k, word) + word) < word;
    }
}

template <class Op>
struct fixed_terms {
    typedef typename Op::state state;
    typedef std::remove_extent_t<decltype(state::part)> number;
    static constexpr int parts = sizeof(state) / sizeof(number);

    /* Calls visit(sum's index, term) for the thread's share of the terms in scope. */
    template <class Visit>
    static SEGOPS_IMPL_DEVICE void each(const segops_impl_layout &seg,
                                        const typename Op::args &args, Visit visit) {
        const int64_t places = segops_impl_places(&seg);
        SEGOPS_IMPL_ROLLED
        for (int64_t item = first_item(); item < seg.n * seg.width; item += item_step()) {
            const int64_t i = seg.width > 1 ? item / seg.width : item, s = segops_impl_id(&seg, i);
            if (!segops_impl_in_scope(&seg, places, s))
                continue;
            const segops_impl_cell cell =
                segops_impl_unsorted_cell(&seg, s, i, item - i * seg.width);
            const state own = Op::fetch(args, cell);
            SEGOPS_IMPL_UNROLL
            for (int k = 0; k < parts; ++k)
                visit(cell.in_segments * parts + k, static_cast<double>(own.part[k]));
        }
    }
};

/* A stale read costs only an atomic. */
template <class Op>
__global__ void fixed_scales_kernel(segops_impl_layout seg, typename Op::args args,
                                    uint32_t *scales) {
    fixed_terms<Op>::each(seg, args, [&](int64_t at, double term) {
        if (scales[at] < segops_impl_scale_of(term))
            atomicMax(scales + at, segops_impl_scale_of(term));
    });
}

template <class Op>
__global__ void fixed_sums_kernel(segops_impl_layout seg, typename Op::args args,
                                  segops_impl_fixed_sums table) {
    const int kept = segops_impl_kept_bits(sizeof(typename fixed_terms<Op>::number));
    const auto add_to_all = [&](int64_t at, segops_impl_fixed term) {
        add_fixed(reinterpret_cast<unsigned long long *>(table.sums + at), term);
    };
    fixed_cache &cache = fixed_cache::open();
    fixed_terms<Op>::each(seg, args, [&](int64_t at, double term) {
        const segops_impl_fixed fixed = segops_impl_to_fixed(term, table.scales[at], kept);
        if (fixed_words *const sum = cache.find(at))
            add_fixed(sum->at, fixed);
        else
            add_to_all(at, fixed);
    });
    cache.close([&](int64_t at, const fixed_words &sum) {
        add_to_all(at,
                   {uint64_t{sum.at[1]} << 32 | sum.at[0], uint64_t{sum.at[3]} << 32 | sum.at[2]});
    });
}

template <class Op>
__global__ void fixed_results_kernel(segops_impl_layout seg, typename Op::args args,
                                     segops_impl_fixed_sums table) {
    typedef fixed_terms<Op> terms;
    const int64_t end = (seg.first + segops_impl_places(&seg)) * seg.width;
    for (int64_t at = seg.first * seg.width + first_item(); at < end; at += item_step()) {
        const int64_t s = seg.width > 1 ? at / seg.width : at;
        if (!segops_impl_unmasked(&seg, s))
            continue;
        typename Op::state total;
        SEGOPS_IMPL_UNROLL
        for (int k = 0; k < terms::parts; ++k)
            total.part[k] = static_cast<typename terms::number>(segops_impl_from_fixed(
                table.sums[at * terms::parts + k], table.scales[at * terms::parts + k],
                segops_impl_kept_bits(sizeof *total.part)));
        const int64_t length =
            Op::measures ? table.lengths[s] : table.scales[at * terms::parts] != 0;
        Op::store(args, {s, length, s, at - s * seg.width, at}, total);
    }
}

/* Needs m > 0. */
template <class Op>
segops_status cuda_fixed_sum([[maybe_unused]] segops_context *ctx,
                             [[maybe_unused]] segops_impl_layout seg,
                             [[maybe_unused]] typename Op::args args,
                             [[maybe_unused]] segops_impl_fixed_sums table) {
    if constexpr (SEGOPS_IMPL_BUILDS(segops_impl_with_unsorted_ids) &&
                  std::is_floating_point_v<typename fixed_terms<Op>::number>) {
        const auto bytes =
            static_cast<size_t>(segops_impl_fixed_bytes(&seg, fixed_terms<Op>::parts));
        const int64_t cells = seg.n * seg.width;
        SEGOPS_IMPL_TRY(checked(ctx, cudaMemsetAsync(table.sums, 0, bytes, ctx->impl.stream)));
        if constexpr (Op::measures)
            SEGOPS_IMPL_TRY(add_counts(ctx, seg, table.lengths));
        SEGOPS_IMPL_TRY(launch(ctx, fixed_scales_kernel<Op>,
                               stride_blocks(ctx, cells, seg.max_blocks), 0, seg, args,
                               table.scales));
        SEGOPS_IMPL_TRY(launch(ctx, fixed_sums_kernel<Op>,
                               fixed_cache::blocks(ctx, cells, seg.max_blocks), sizeof(fixed_cache),
                               seg, args, table));
        return launch(ctx, fixed_results_kernel<Op>,
                      stride_blocks(ctx, seg.count * seg.width, seg.max_blocks), 0, seg, args,
                      table);
    } else {
        return SEGOPS_ERROR_NOT_BUILT;
    }
}

} // namespace segops_impl

#endif
