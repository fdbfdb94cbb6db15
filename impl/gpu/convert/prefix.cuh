/* Running totals over m entries, in two launches: counts to offsets, and a mask to a list.
 *
 * Each warp takes `share` entries. The first launch leaves the total of each warp and each block in
 * the workspace, and the second starts from those before its own. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_PREFIX_CUH
#define SEGOPS_IMPL_GPU_CONVERT_PREFIX_CUH

#include "../base/block.cuh"

namespace segops_impl {

typedef wrapping_sum<uint64_t> total_sum;

struct count_totals {
    uint64_t of_blocks[max_blocks], of_warps[max_blocks * block_warps];
};

/* An entry of a mask counts once. */
template <class Entry>
SEGOPS_IMPL_DEVICE uint64_t weight_of(Entry entry) {
    return sizeof entry == 1 ? entry != 0 : static_cast<uint64_t>(entry);
}

template <class Entry>
__global__ void total_entries_kernel(int64_t m, int64_t share, const Entry *entries,
                                     count_totals *totals) {
    const uint32_t warp = blockIdx.x * block_warps + this_warp();
    const int64_t end = segops_impl_min(share * (warp + 1), m);
    uint64_t total = 0;
    for (int64_t s = share * warp + this_lane(); s < end; s += 32)
        total += weight_of(entries[s]);
    total = warp_total<total_sum>(total);
    total = join_warps<total_sum>(total, this_lane() == 0,
                                  totals->of_warps + size_t{blockIdx.x} * block_warps);
    if (threadIdx.x == 0)
        totals->of_blocks[blockIdx.x] = total;
}

/* Calls emit(s, weight, total before it) for each s up to and including m, whose weight is 0. */
template <class Entry, class Emit>
__global__ void scan_entries_kernel(int64_t m, int64_t share, const Entry *entries,
                                    count_totals *totals, Emit emit) {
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
    total = warp_total<total_sum>(total);

    for (int64_t first = begin + this_lane(); first - this_lane() < end;
         first += int64_t{32} * rows) {
        Entry entry[rows];
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            entry[row] = first + int64_t{row} * 32 < m ? entries[first + int64_t{row} * 32] : 0;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
            const uint64_t mine = weight_of(entry[row]);
            const uint64_t after =
                total + (sizeof(Entry) == 1 ? count_bits(ballot(mine != 0) << (31 - this_lane()))
                                            : warp_scan<total_sum>(mine, 0));
            if (first + int64_t{row} * 32 < end)
                emit(first + int64_t{row} * 32, mine, after - mine);
            total = shuffle(after, 31);
        }
    }
}

template <class Entry, class Emit>
segops_status scan_entries(segops_context *ctx, int64_t m, const Entry *entries, Emit emit) {
    constexpr int64_t batch = int64_t{32} * convert_rows;
    const int64_t most_blocks = segops_impl_min(full_grid(ctx, convert_blocks, 0), max_blocks);
    const int64_t share = divide_up(m + 1, most_blocks * block_warps * batch) * batch;
    const int64_t blocks = divide_up(m + 1, share * block_warps);
    auto *const totals = reinterpret_cast<count_totals *>(workspace_of(ctx) + 1);
    if (m + 1 > share)
        SEGOPS_IMPL_TRY(
            launch(ctx, total_entries_kernel<Entry>, blocks, 0, m, share, entries, totals));
    return launch(ctx, scan_entries_kernel<Entry, Emit>, blocks, 0, m, share, entries, totals,
                  emit);
}

template <class Index>
struct emit_offset {
    Index *offsets;
    workspace *work;

    /* A negative count, or a total that has just overflowed, sets the top bit. */
    SEGOPS_IMPL_DEVICE void operator()(int64_t s, uint64_t count, uint64_t before) const {
        offsets[s] = static_cast<Index>(before);
        if ((count | before) >> (8 * sizeof(Index) - 1) != 0)
            report_broken(work);
    }
};

template <class Index>
struct emit_selected {
    int64_t m;
    Index *list, *count;

    SEGOPS_IMPL_DEVICE void operator()(int64_t s, uint64_t selected, uint64_t before) const {
        if (selected != 0)
            list[before] = static_cast<Index>(s);
        if (s == m)
            *count = static_cast<Index>(before);
    }
};

template <class Index>
segops_status cuda_counts_to_offsets(segops_context *ctx, int64_t m, const Index *counts,
                                     Index *offsets) {
    return scan_entries(ctx, m, counts, emit_offset<Index>{offsets, workspace_of(ctx)});
}

template <class Index>
segops_status cuda_select(segops_context *ctx, int64_t m, const uint8_t *mask, Index *list,
                          Index *count) {
    return scan_entries(ctx, m, mask, emit_selected<Index>{m, list, count});
}

} // namespace segops_impl

#endif
