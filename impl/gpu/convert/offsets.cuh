/* Turns one description of segments into another on the GPU. Offsets to ids is a map. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_OFFSETS_CUH
#define SEGOPS_IMPL_GPU_CONVERT_OFFSETS_CUH

#include "../base/index_view.cuh"
#include "../split/merge_path.cuh"

namespace segops_impl {

/* ---- Sorted ids to offsets ------------------------------------------------------------------ */

/* Each lane sets ends[from, to) to its own value, alone if that is a short run, else with help. */
template <class Index>
SEGOPS_IMPL_DEVICE void fill_runs(Index *ends, uint32_t from, uint32_t to, Index value) {
    const bool is_long = to > from + 8;
    SEGOPS_IMPL_ROLLED
    for (uint32_t s = from; s < to && !is_long; ++s)
        ends[s] = value;
    for (uint32_t waiting = ballot(is_long); waiting != 0; waiting &= waiting - 1) {
        const uint32_t lane = lowest_bit(waiting);
        const uint32_t end = shuffle(to, lane);
        const Index theirs = shuffle(value, lane);
        SEGOPS_IMPL_ROLLED
        for (uint32_t s = shuffle(from, lane) + this_lane(); s < end; s += 32)
            ends[s] = theirs;
    }
}

/* An element ends every segment from the previous element's id up to its own. */
template <class Index>
__global__ void ids_to_offsets_kernel(segops_impl_layout seg, Index *offsets, grid_plan plan,
                                      workspace *work) {
    constexpr uint32_t rows = convert_rows;
    const chunk mine = find_chunk(seg, true, plan, own_chunk(), work);
    const index_view ids = view_from(seg, mine.first_element);
    const auto first_id = static_cast<uint32_t>(mine.first_segment);
    Index *const ends = offsets + mine.first_segment + 1;
    if (first_item() == 0)
        offsets[0] = static_cast<Index>(mine.first_element);

    /* Past the chunk's last element, the id is that of the segment which it leaves open. */
    uint32_t open = 0;
    for (uint32_t position = 0; open < mine.segments; position += 32 * rows) {
        uint32_t id[rows];
        stored_rows(ids, position, mine.elements - position, first_id + mine.segments, id);
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            const uint32_t to = least(id[row] - first_id, mine.segments);
            const uint32_t rotated = shuffle(to, this_lane() - 1);
            const uint32_t from = this_lane() > 0 ? rotated : open;
            if (ballot(to != id[row] - first_id || to < from) != 0) {
                report_broken(work); /* going on could fill the chunk once for each element */
                return;
            }
            const uint32_t place = position + row * 32 + this_lane();
            fill_runs(ends, from, to, static_cast<Index>(mine.first_element + place));
            open = shuffle(to, 31);
        }
    }
}

template <class Index>
segops_status cuda_ids_to_offsets(segops_context *ctx, segops_impl_layout seg, Index *offsets) {
    if (seg.m == 0)
        return cuda_clear(ctx, offsets, sizeof *offsets);
    const grid_plan plan =
        plan_grid(seg, int64_t{32} * convert_rows, full_grid(ctx, convert_blocks, 0), false, true);
    return launch(ctx, ids_to_offsets_kernel<Index>, plan.blocks, 0, seg, offsets, plan,
                  workspace_of(ctx));
}

/* ---- Ids for the elements that offsets leave out --------------------------------------------- */

template <class Index>
__global__ void pad_ids_kernel(segops_impl_layout seg, Index *ids) {
    const int64_t begin = segops_impl_covered(&seg, 0);
    const int64_t end = segops_impl_covered(&seg, seg.m);
    for (int64_t i = first_item(); i < begin; i += item_step())
        ids[i] = -1;
    for (int64_t i = end + first_item(); i < seg.n; i += item_step())
        ids[i] = static_cast<Index>(seg.m);
}

template <class Index>
segops_status cuda_pad_ids(segops_context *ctx, segops_impl_layout seg, Index *ids) {
    if (seg.layout == segops_impl_uniform)
        return SEGOPS_OK;
    const int64_t blocks =
        segops_impl_min(stride_blocks(ctx, seg.n), full_grid(ctx, convert_blocks, 0));
    return launch(ctx, pad_ids_kernel<Index>, blocks, 0, seg, ids);
}

} // namespace segops_impl

#endif
