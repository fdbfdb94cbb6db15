/* A chunk's ids or offsets as 32-bit words. Within a chunk, differences fit 32 bits, so the low
 * word of a 64-bit index is enough, and the inner loops serve both widths. */
#ifndef SEGOPS_IMPL_GPU_BASE_INDEX_VIEW_CUH
#define SEGOPS_IMPL_GPU_BASE_INDEX_VIEW_CUH

#include "../../core/layout.h"
#include "warp.cuh"

namespace segops_impl {

/* Calls use(typed pointer). With the branch on the width outside, its loads go out together. */
template <class Use>
SEGOPS_IMPL_DEVICE void with_entries(const void *index, int bytes, Use use) {
    if (bytes == 8)
        use(static_cast<const int64_t *>(index));
    else
        use(static_cast<const int32_t *>(index));
}

struct index_view {
    const uint32_t *words; /* at entry 0 */
    uint32_t stride;       /* words to an entry; 0 for uniform lengths, which are computed */
    uint32_t first, length;
};

/* Entry j of the view is entry `first` + j of the segments' array. */
SEGOPS_IMPL_DEVICE index_view view_from(const segops_impl_layout &seg, int64_t first) {
    const uint32_t stride = seg.index_bytes / 4U;
    const uint32_t *words = static_cast<const uint32_t *>(seg.index) + first * stride;
#ifdef __CUDA_ARCH__
    asm("" : "+l"(words)); /* or the compiler repeats that 64-bit product at every load */
#endif
    return {words, stride, static_cast<uint32_t>(first), static_cast<uint32_t>(seg.length)};
}

/* Not __ldg, which needs data that is constant for the kernel's whole life: after launch_early,
 * the kernel before may still be writing these when this one starts. As a plain dereference, it
 * makes many kernels spill. */
SEGOPS_IMPL_DEVICE uint32_t load_word(const uint32_t *word) {
#ifdef __CUDA_ARCH__
    uint32_t value;
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(word));
    return value;
#else
    return *word;
#endif
}

SEGOPS_IMPL_DEVICE uint32_t stored_entry(const index_view &view, uint32_t j) {
    return load_word(view.words + size_t{j} * view.stride);
}

SEGOPS_IMPL_DEVICE uint32_t entry(const index_view &view, uint32_t j) {
    return view.stride != 0 ? stored_entry(view, j) : (view.first + j) * view.length;
}

template <uint32_t stride, bool mostly_all, uint32_t rows>
SEGOPS_IMPL_DEVICE void load_rows(const uint32_t *words, uint32_t count, uint32_t past_end,
                                  uint32_t (&values)[rows]) {
    const uint32_t *const mine = words + size_t{this_lane()} * stride;
    if (mostly_all && static_cast<int32_t>(count) >= int32_t{32 * rows}) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            values[row] = load_word(mine + size_t{row} * 32 * stride);
        return;
    }
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row)
        values[row] = within(row, count) ? load_word(mine + size_t{row} * 32 * stride) : past_end;
}

/* Entries [from, from + count), striped: row r of a lane is entry from + 32 r + lane. Branching
 * on the width once leaves each load a constant offset. If they are `mostly_all` there, that case
 * gets its own code, which is quicker but takes more registers. */
template <bool mostly_all = false, uint32_t rows>
SEGOPS_IMPL_DEVICE void stored_rows(const index_view &view, uint32_t from, uint32_t count,
                                    uint32_t past_end, uint32_t (&values)[rows]) {
    if (view.stride == 1)
        load_rows<1, mostly_all>(view.words + from, count, past_end, values);
    else
        load_rows<2, mostly_all>(view.words + size_t{from} * 2, count, past_end, values);
}

template <bool mostly_all = false, uint32_t rows>
SEGOPS_IMPL_DEVICE void entry_rows(const index_view &view, uint32_t from, uint32_t count,
                                   uint32_t past_end, uint32_t (&values)[rows]) {
    if (view.stride != 0) {
        stored_rows<mostly_all>(view, from, count, past_end, values);
        return;
    }
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row)
        values[row] = within(row, count) ? entry(view, from + row * 32 + this_lane()) : past_end;
}

/* The entry before the lane's `own`, given the lane's entry of the row `above`. */
SEGOPS_IMPL_DEVICE uint32_t previous_entry(uint32_t above, uint32_t own) {
    return shuffle(this_lane() == 31 ? above : own, this_lane() - 1);
}

} // namespace segops_impl

#endif
