/* segops_group on the GPU: sorts the keys with their indices, and takes offsets from the keys. */
#ifndef SEGOPS_IMPL_GPU_CONVERT_GROUP_CUH
#define SEGOPS_IMPL_GPU_CONVERT_GROUP_CUH

#include "../../core/scratch_plan.h"
#include "offsets.cuh"
#include "radix.cuh"

namespace segops_impl {

template <class Index>
segops_status cuda_group(segops_context *ctx, segops_impl_layout seg, Index *offsets, Index *order,
                         void *scratch) {
    if (seg.n == 0)
        return cuda_clear(ctx, offsets, static_cast<size_t>(seg.m + 1) * sizeof *offsets);
    const segops_impl_group_plan plan = segops_impl_plan_group(&seg);
    radix_pass pass = {};
    pass.from = {const_cast<void *>(seg.index), nullptr, seg.index_bytes, 0};
    pass.n = seg.n;
    pass.m = seg.m;
    pass.bits = plan.digit_bits;
    if (plan.passes == 1) {
        pass.to = {nullptr, order, 0, sizeof *order};
        return sort_by_digit(ctx, pass, offsets);
    }

    /* Passes write to each side in turn. Until the last, `order` holds indices of the plan's
     * width, which may be less than its own. */
    char *const keys = static_cast<char *>(scratch) +
                       (0 - reinterpret_cast<uintptr_t>(scratch)) % segops_impl_scratch_alignment;
    const int64_t stride = plan.capacity * plan.key_bytes;
    const keyed_indices sides[] = {
        {keys, order, plan.key_bytes, plan.index_bytes},
        {keys + stride, keys + 2 * stride, plan.key_bytes, plan.index_bytes}};
    for (uint32_t left = plan.passes; left-- > 0; pass.shift += pass.bits) {
        pass.to = sides[left % 2];
        if (left == 0)
            pass.to.index_bytes = sizeof *order;
        SEGOPS_IMPL_TRY(sort_by_digit<Index>(ctx, pass, nullptr));
        pass.from = pass.to;
    }
    seg.layout = segops_impl_sorted_ids;
    seg.index = keys;
    seg.index_bytes = plan.key_bytes;
    return cuda_ids_to_offsets(ctx, seg, offsets);
}

/* A template, so that only a file with an Op that needs these kernels builds them. */
template <class Op>
segops_status cuda_regroup([[maybe_unused]] segops_context *ctx,
                           [[maybe_unused]] const segops_impl_grouping &call) {
    if constexpr (SEGOPS_IMPL_BUILDS(segops_impl_with_unsorted_ids)) {
        const auto as = [&](auto *offsets) {
            return cuda_group(ctx, call.ids, offsets, static_cast<decltype(offsets)>(call.order),
                              call.scratch);
        };
        return call.bytes == 4 ? as(static_cast<int32_t *>(call.offsets))
                               : as(static_cast<int64_t *>(call.offsets));
    } else {
        return SEGOPS_ERROR_NOT_BUILT;
    }
}

} // namespace segops_impl

#endif
