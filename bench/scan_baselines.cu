/* CUB's running sums, and for softmax a copy. */
#include "baselines.cuh"

#include <cub/device/device_scan.cuh>
#if CUB_VERSION >= 300600
#include <cub/device/device_segmented_scan.cuh>
#endif

namespace {

__global__ void copy_kernel(const uint4 *from, uint4 *to, int64_t words) {
    if (thread_index() < words)
        to[thread_index()] = from[thread_index()];
}

std::vector<baseline> copies(const workload &work, cudaStream_t stream) {
    const auto words = static_cast<int64_t>(work.bytes[0] / sizeof(uint4));
    const auto *const from = static_cast<const uint4 *>(work.pointers[0]);
    auto *const to = static_cast<uint4 *>(work.pointers[1]);
    const auto copy = [=] { copy_kernel<<<blocks_for(words), 256, 0, stream>>>(from, to, words); };
    return {{"a copy", "", {copy}, false}};
}

} // namespace

std::vector<baseline> scan_baselines(const workload &work, cudaStream_t stream) {
    if (std::string(work.pair->op) == "softmax")
        return copies(work, stream);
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
