/* Turns one description of segments into another on the GPU. Offsets to ids is a map. */
#ifndef SEGOPS_IMPL_CONVERT_CUH
#define SEGOPS_IMPL_CONVERT_CUH

#include "index_view.cuh"
#include "partition.cuh"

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
    const chunk mine = find_chunk<true>(seg, plan, work);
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
                work->broken = 1; /* going on could fill the chunk once for each element */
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
        return checked(ctx, cudaMemsetAsync(offsets, 0, sizeof *offsets, ctx->impl.stream));
    const grid_plan plan = plan_grid(ctx, seg, int64_t{32} * convert_rows, convert_blocks);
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
    const int64_t blocks = segops_impl_min(stride_blocks(ctx, seg.n),
                                           int64_t{ctx->impl.multiprocessors} * convert_blocks);
    return launch(ctx, pad_ids_kernel<Index>, blocks, 0, seg, ids);
}

/* ---- Counts to offsets ----------------------------------------------------------------------- */

struct wrapping_sum {
    typedef uint64_t state;
    static SEGOPS_IMPL_DEVICE state join(state a, state b) { return a + b; }
};

/* Each warp takes `share` counts. The first launch leaves the total of each warp and each block in
 * the workspace, and the second starts from those before its own. */
struct count_totals {
    uint64_t of_blocks[max_blocks], of_warps[max_blocks * block_warps];
};

template <class Index>
__global__ void total_counts_kernel(int64_t m, int64_t share, const Index *counts,
                                    count_totals *totals) {
    const uint32_t warp = blockIdx.x * block_warps + this_warp();
    const int64_t end = segops_impl_min(share * (warp + 1), m);
    uint64_t total = 0;
    for (int64_t s = share * warp + this_lane(); s < end; s += 32)
        total += static_cast<uint64_t>(counts[s]);
    total = warp_total<wrapping_sum>(total);
    if (this_lane() == 0)
        totals->of_warps[warp] = total;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (uint32_t other = 1; other < block_warps; ++other)
            total += totals->of_warps[warp + other];
        totals->of_blocks[blockIdx.x] = total;
    }
}

template <class Index>
__global__ void scan_counts_kernel(int64_t m, int64_t share, const Index *counts, Index *offsets,
                                   const count_totals *totals, workspace *work) {
    constexpr uint32_t rows = convert_rows;
    const uint32_t warp = this_warp();
    const int64_t begin = share * (blockIdx.x * block_warps + warp);
    const int64_t end = segops_impl_min(begin + share, m + 1);
    if (begin >= end)
        return;
    uint64_t total =
        this_lane() < warp ? totals->of_warps[blockIdx.x * block_warps + this_lane()] : 0;
    for (uint32_t block = this_lane(); block < blockIdx.x; block += 32)
        total += totals->of_blocks[block];
    total = warp_total<wrapping_sum>(total);

    uint64_t signs =
        0; /* a negative count, or a total that has just overflowed, sets the top bit */
    for (int64_t first = begin + this_lane(); first - this_lane() < end;
         first += int64_t{32} * rows) {
        Index count[rows];
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            count[row] = first + int64_t{row} * 32 < m ? counts[first + int64_t{row} * 32] : 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            const auto mine = static_cast<uint64_t>(count[row]);
            const uint64_t after = total + warp_scan<wrapping_sum>(mine, 0);
            if (first + int64_t{row} * 32 < end)
                offsets[first + int64_t{row} * 32] = static_cast<Index>(after - mine);
            signs |= mine | after;
            total = shuffle(after, 31);
        }
    }
    if (signs >> (8 * sizeof(Index) - 1) != 0)
        work->broken = 1;
}

template <class Index>
segops_status cuda_counts_to_offsets(segops_context *ctx, int64_t m, const Index *counts,
                                     Index *offsets) {
    constexpr int64_t batch = int64_t{32} * convert_rows;
    const int64_t most_blocks =
        segops_impl_min(int64_t{ctx->impl.multiprocessors} * convert_blocks, max_blocks);
    const int64_t share = divide_up(m + 1, most_blocks * block_warps * batch) * batch;
    const int64_t blocks = divide_up(m + 1, share * block_warps);
    workspace *const work = workspace_of(ctx);
    auto *const totals = reinterpret_cast<count_totals *>(work + 1);
    if (m + 1 > share)
        SEGOPS_IMPL_TRY(
            launch(ctx, total_counts_kernel<Index>, blocks, 0, m, share, counts, totals));
    return launch(ctx, scan_counts_kernel<Index>, blocks, 0, m, share, counts, offsets,
                  static_cast<const count_totals *>(totals), work);
}

} // namespace segops_impl

#endif
