/* CUB's running sum by key. */
#include "baselines.cuh"

#include <cub/device/device_scan.cuh>

std::vector<baseline> scan_baselines(const workload &work, cudaStream_t stream) {
    if (std::string(work.pair->name) != "cumsum_f32")
        return {};
    const auto *const ids = static_cast<const int32_t *>(work.lengths->ids.get());
    const auto *const x = static_cast<const float *>(work.pointers[0]);
    auto *const out = static_cast<float *>(work.pointers[1]);
    const auto n = static_cast<int>(work.lengths->n);
    const auto scan = [=](void *scratch, size_t &bytes) {
        check(cub::DeviceScan::InclusiveSumByKey(scratch, bytes, ids, x, out, n,
                                                 cuda::std::equal_to<>(), stream));
    };
    size_t bytes = 0;
    scan(nullptr, bytes);
    const device_array scratch = allocate_device(bytes);
    return {{"CUB InclusiveSumByKey", "ids", {[=]() mutable { scan(scratch.get(), bytes); }}}};
}
