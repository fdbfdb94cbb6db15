/* CUB's running sums, and for softmax a copy. */
#include "baselines.cuh"

#include <cub/device/device_scan.cuh>
#if CUB_VERSION >= 300600
#include <cub/device/device_segmented_scan.cuh>
#endif

std::vector<baseline> scan_baselines(const workload &work, cudaStream_t stream) {
    if (std::string(work.pair->op) == "softmax")
        return {{"a copy",
                 "",
                 {plain_copy(work.pointers[0], work.pointers[1], work.bytes[0], stream)},
                 false}};
    if (std::string(work.pair->name) != "cumsum_f32")
        return {};
    const auto *const ids = static_cast<const int32_t *>(work.lengths->ids.get());
    const auto *const x = static_cast<const float *>(work.pointers[0]);
    auto *const out = static_cast<float *>(work.pointers[1]);
    const auto n = static_cast<int>(work.lengths->n);
    const auto by_key = [=](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, ids, x, out, n,
                                                  cuda::std::equal_to<>(), stream);
    };
    std::vector<baseline> found = {{"CUB InclusiveSumByKey", "ids", {with_scratch(by_key)}}};
#if CUB_VERSION >= 300600
    const auto *const offsets = static_cast<const int32_t *>(work.lengths->offsets.get());
    const int64_t m = work.lengths->m;
    const auto segmented = [=](void *scratch, size_t &bytes) {
        return cub::DeviceSegmentedScan::InclusiveSegmentedSum(scratch, bytes, x, out, offsets,
                                                               offsets + 1, m, stream);
    };
    for (const char *layout : {"offsets", "uniform"})
        found.push_back({"CUB DeviceSegmentedScan", layout, {with_scratch(segmented)}});
#endif
    return found;
}
