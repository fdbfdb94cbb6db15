/* The GPU's reduction engine: partition, reduce each chunk, join the edges, in one launch.
 *
 * An Op is a reduction_hooks. Without `fetches`, no element is read. Without `measures`, the length
 * in a slot may only be compared with 0. These kernels fetch an element before they know its
 * segment, so calls that need it go to scoped.cuh. */
#ifndef SEGOPS_IMPL_REDUCE_CUH
#define SEGOPS_IMPL_REDUCE_CUH

#include "rows.cuh"
#include "walk_ids.cuh"
#include "walk_offsets.cuh"

namespace segops_impl {

template <class Op>
struct reduce_memory {
    union {
        tile<Op> tiles[block_warps];
        edge<Op> group_records[max_blocks / 32]; /* once the tiles are done with */
    };
    edge<Op> records[block_warps];
};

/* An Op and the walk that its kernel takes. */
template <class Op, bool ids>
struct walked : Op {
    static constexpr bool by_ids = ids;
    static constexpr uint32_t resident = resident_blocks(Op::state_bytes, ids, widens<Op>);
};

template <class Op>
__global__ void __launch_bounds__(block_threads, Op::resident)
    reduce_kernel(segops_impl_layout seg, typename Op::args args, grid_plan plan, workspace *work) {
    reduce_memory<Op> &memory = *reinterpret_cast<reduce_memory<Op> *>(shared_memory);
    const uint32_t warp = this_warp();
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row * 32 < tile<Op>::mark_count; ++row)
        if (within(row, tile<Op>::mark_count))
            memory.tiles[warp].marks[row * 32 + this_lane()] = 0;
    __syncwarp();

    const chunk mine = find_chunk(seg, Op::by_ids, plan, own_chunk(), work);
    reducer<Op> r = {args, memory.tiles[warp], memory.records[warp], mine, Op::identity()};
    if constexpr (Op::by_ids)
        walk_ids(r, seg);
    else
        walk_offsets(r, seg);
    finish_chunk(r);
    if (r.broken)
        work->broken = 1;
    join_edges<Op>(args, memory.records, memory.group_records, work);
}

/* Offsets already hold the lengths, so an Op that fetches nothing has no elements to visit. */
template <class Op>
__global__ void lengths_kernel(segops_impl_layout seg, typename Op::args args, workspace *work) {
    const int64_t stop = seg.first + segops_impl_places(&seg);
    for (int64_t s = seg.first + first_item(); s < stop; s += item_step()) {
        const int64_t begin = segops_impl_offset(&seg, s);
        const int64_t end = segops_impl_offset(&seg, s + 1);
        if ((begin >= 0) & (begin <= end) & (end <= seg.n))
            Op::store(args, slot_of(s, end - begin), Op::identity());
        else
            work->broken = 1;
    }
}

template <class Op>
segops_status launch_reduction(segops_context *ctx, segops_impl_layout seg,
                               typename Op::args args) {
    constexpr size_t bytes = sizeof(reduce_memory<Op>);
    static_assert(bytes <= size_t{48} << 10, "a block may have 48 KiB without asking");
    const int64_t blocks_each = seg.n >= seg.m * long_segment
                                    ? segops_impl_min(Op::resident, long_segment_blocks)
                                    : Op::resident;
    const grid_plan plan = plan_grid(ctx, seg, tile<Op>::length, blocks_each, Op::fetches);
    return launch(ctx, reduce_kernel<Op>, plan.blocks, bytes, seg, args, plan, workspace_of(ctx));
}

template <class Op>
segops_status reduce_range(segops_context *ctx, const segops_impl_layout &seg,
                           const typename Op::args &args) {
    if (seg.layout == segops_impl_sorted_ids)
        return launch_reduction<walked<Op, true>>(ctx, seg, args);
    if constexpr (Op::fetches)
        return launch_reduction<walked<Op, false>>(ctx, seg, args);
    else
        return launch(ctx, lengths_kernel<Op>, stride_blocks(ctx, seg.count, seg.max_blocks), 0,
                      seg, args, workspace_of(ctx));
}

/* Needs ordered segments, and m > 0. */
template <class Op>
segops_status cuda_reduce(segops_context *ctx, segops_impl_layout seg, typename Op::args args) {
    if constexpr (Op::fetches) {
        const slice_plan slices = plan_slices<Op>(seg, full_row_grid<Op>(ctx) * block_warps);
        if (slices.items > 0)
            return launch_slices<Op>(ctx, seg, args, slices);
        if (segops_impl_has_cells(&seg))
            return reduce_rows<Op>(ctx, seg, args);
    }
    if constexpr (!Op::locates && !Op::has_condition) {
        const bool picks = segops_impl_has(&seg, segops_impl_listed | segops_impl_masked);
        if (!picks && !(narrows<Op>(seg) && suits_places(ctx, seg, scoped_resident<Op>)))
            return reduce_range<Op>(ctx, seg, args);
    }
    return scoped_reduce<Op>(ctx, seg, args);
}

} // namespace segops_impl

#endif
