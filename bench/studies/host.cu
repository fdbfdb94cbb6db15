/* The host's time in a call, beside that of its launches alone and of as many empty ones. */
#include "studies.cuh"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

namespace {

/* A batch is far shorter than the queue of launches, so that no call waits for the GPU. */
constexpr int batch_calls = 40, batches = 101;
constexpr int64_t row_width = 8;

__global__ void empty_kernel() {}

/* A graph's chain of kernels, in order. Their arguments last as long as the graph. */
std::vector<cudaKernelNodeParams> launches_in(cudaGraph_t graph) {
    std::vector<cudaKernelNodeParams> launches;
    cudaGraphNode_t node = nullptr;
    size_t found = 1;
    check(cudaGraphGetRootNodes(graph, &node, &found));
    while (found > 0) {
        cudaGraphEdgeData edge = {};
        check(cudaGraphKernelNodeGetParams(node, &launches.emplace_back()));
        check(cudaGraphNodeGetDependentNodes(node, &node, &edge, &found));
    }
    return launches;
}

/* Microseconds for each call of a batch. The untimed one wakes the idle stream. */
template <class Call>
double time_batch(cudaStream_t stream, const Call &call) {
    check(cudaStreamSynchronize(stream));
    call();
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < batch_calls; ++k)
        call();
    const std::chrono::duration<double, std::micro> spent =
        std::chrono::steady_clock::now() - start;
    return spent.count() / batch_calls;
}

double median(std::vector<double> &times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

/* The kinds of batch alternate, so that a change in the host's speed affects them all. */
template <class Call>
void measure(study_run &run, const char *name, const char *layout, const device_shape &lengths,
             const Call &operation) {
    const auto call = [&] { check(operation()); };
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(run.stream, cudaStreamCaptureModeGlobal));
    call();
    check(cudaStreamEndCapture(run.stream, &graph));
    const std::vector<cudaKernelNodeParams> launches = launches_in(graph);
    const auto same = [&] {
        for (const cudaKernelNodeParams &one : launches)
            check(cudaLaunchKernel(one.func, one.gridDim, one.blockDim, one.kernelParams,
                                   one.sharedMemBytes, run.stream));
    };
    const auto empty = [&] {
        for (size_t k = 0; k < launches.size(); ++k)
            check(cudaLaunchKernel(empty_kernel, 1, 256, nullptr, 0, run.stream));
    };
    std::vector<double> ours(batches), sames(batches), empties(batches);
    for (size_t batch = 0; batch < batches; ++batch) {
        ours[batch] = time_batch(run.stream, call);
        sames[batch] = time_batch(run.stream, same);
        empties[batch] = time_batch(run.stream, empty);
    }
    check(cudaGraphDestroy(graph));
    const double us = median(ours), same_us = median(sames), empty_us = median(empties);
    run.record({"host",
                name,
                layout,
                lengths.name + "/" + std::to_string(lengths.n),
                lengths.n,
                lengths.m,
                us,
                NAN,
                {{"the same launches", same_us}, {"empty launches", empty_us}}});
    printf("%52s%+9.2f us beyond its launches (%zu), and %+.2f beyond empty ones\n", "",
           us - same_us, launches.size(), us - empty_us);
}

void measure_calls(study_run &run, const device_shape &lengths) {
    std::vector<int32_t> first_half(static_cast<size_t>(lengths.m + 1) / 2);
    std::iota(first_half.begin(), first_half.end(), 0);
    const auto listed = static_cast<int64_t>(first_half.size());
    const device_array list = upload(first_half.data(), first_half.size() * sizeof(int32_t));
    const device_array inputs = whole_numbers(kind_f32, lengths.n * row_width, 0);
    const device_array outputs = whole_numbers(kind_f32, lengths.n * row_width, 1);
    const float *const x = as<float>(inputs);
    float *const out = as<float>(outputs);
    segops_context *const ctx = &run.ctx;
    for (const named_layout &layout : layouts_of(lengths)) {
        const segops_segments seg = layout.seg;
        const auto time = [&](const char *name, const auto &operation) {
            measure(run, name, layout.name, lengths, operation);
        };
        time("sum", [&] { return segops_sum(ctx, seg, x, out); });
        time("sum of a subset", [&] {
            return segops_sum(ctx, segops_subset(seg, as<int32_t>(list), listed), x, out);
        });
        time("sum of rows", [&] { return segops_sum(ctx, segops_rows(seg, row_width), x, out); });
        time("mul", [&] { return segops_mul(ctx, seg, x, x, out); });
        time("softmax", [&] { return segops_softmax(ctx, seg, x, out); });
    }
}

} // namespace

void study_host(study_run &run) {
    for (const int64_t n : {int64_t{1000}, int64_t{100000}, int64_t{1} << 24})
        run.with_shape("L100", n,
                       [&](const device_shape &lengths) { measure_calls(run, lengths); });
}
