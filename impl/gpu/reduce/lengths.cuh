/* Offsets already hold the lengths, so an Op that fetches nothing has no elements to visit. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_LENGTHS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_LENGTHS_CUH

#include "../base/index_view.cuh"
#include "../split/carries.cuh"
#include "../split/merge_path.cuh"

namespace segops_impl {

/* Counts from offsets have this many in flight in each thread. */
constexpr int64_t length_rows = 4;

template <class Op>
__global__ void lengths_kernel(segops_impl_layout seg, typename Op::args args, workspace *work) {
    await_stream();
    const int64_t stop = seg.first + segops_impl_places(&seg);
    const int64_t first =
        seg.first + int64_t{blockIdx.x} * length_rows * block_threads + threadIdx.x;
    const auto store_with = [&](auto offset) {
        SEGOPS_IMPL_ROLLED
        for (int64_t s = first; s < stop; s += item_step() * length_rows) {
            window of[length_rows] = {};
            SEGOPS_IMPL_UNROLL
            for (int64_t row = 0; row < length_rows; ++row)
                if (s + row * block_threads < stop)
                    of[row] = {offset(s + row * block_threads),
                               offset(s + row * block_threads + 1)};
            SEGOPS_IMPL_UNROLL
            for (int64_t row = 0; row < length_rows; ++row) {
                if (!of[row].lies_within(seg.n))
                    report_broken(work);
                else if (s + row * block_threads < stop)
                    Op::store(args, slot_of(s + row * block_threads, of[row].end - of[row].begin),
                              Op::identity());
            }
        }
    };
    if (seg.layout == segops_impl_uniform)
        store_with([&](int64_t s) { return s * seg.length; });
    else
        with_entries(seg.index, seg.index_bytes, [&](const auto *offsets) {
            store_with([&](int64_t s) { return int64_t{offsets[s]}; });
        });
}

template <class Op>
segops_status launch_lengths(segops_context *ctx, segops_impl_layout seg, typename Op::args args) {
    const int64_t blocks =
        segops_impl_min(divide_up(seg.count, length_rows * block_threads), seg.max_blocks);
    return launch_early(ctx, lengths_kernel<Op>, {blocks}, 0, seg, args, workspace_of(ctx));
}

} // namespace segops_impl

#endif
