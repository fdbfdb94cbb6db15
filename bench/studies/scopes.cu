/* A sum and a product within scopes, beside the same call on every segment. */
#include "studies.cuh"

#include <algorithm>
#include <numeric>
#include <random>

namespace {

enum class form { range, live, subset, mask };

struct selection {
    std::string name;
    form how;
    std::vector<int32_t> segments; /* consecutive for a range, and from 0 for a live count */
};

std::vector<int32_t> run_of(int64_t first, int64_t count) {
    std::vector<int32_t> segments(static_cast<size_t>(count));
    std::iota(segments.begin(), segments.end(), static_cast<int32_t>(first));
    return segments;
}

/* Out of scope, an output stays as dirty as checked_time leaves it. */
__global__ void dirty_kernel(uint32_t *want, int64_t count, const int32_t *ids,
                             const uint8_t *mask) {
    const int64_t i = thread_index();
    if (i < count && mask[ids != nullptr ? ids[i] : i] == 0)
        want[i] = UINT32_MAX;
}

void measure(study_run &run, const device_shape &lengths, const selection &chosen) {
    const int64_t n = lengths.n, m = lengths.m;
    const auto count = static_cast<int64_t>(chosen.segments.size());
    std::vector<uint8_t> host_mask(static_cast<size_t>(m));
    int64_t elements = 0;
    for (const int32_t s : chosen.segments) {
        host_mask[static_cast<size_t>(s)] = 1;
        elements += lengths.host->offsets[s + 1] - lengths.host->offsets[s];
    }
    const device_array mask = upload(host_mask.data(), host_mask.size());
    const device_array list = upload(chosen.segments.data(), chosen.segments.size() * 4);
    const device_array live = upload(&count, sizeof count);
    const device_array x = whole_numbers(kind_f32, n, 0), y = whole_numbers(kind_f32, m, 1);
    const device_array out = whole_numbers(kind_f32, n + m, 2);
    for (const named_layout &layout : layouts_of(lengths)) {
        const segops_segments scoped[] = {
            segops_range(layout.seg, chosen.segments[0], chosen.segments[0] + count),
            segops_live(layout.seg, as<int64_t>(live)),
            segops_subset(layout.seg, as<int32_t>(list), count),
            segops_where(layout.seg, as<uint8_t>(mask))};
        for (const bool is_map : {false, true}) {
            const auto call = [&](segops_segments seg) {
                check(is_map ? segops_mul(&run.ctx, seg, as<float>(x), as<float>(y), as<float>(out))
                             : segops_sum(&run.ctx, seg, as<float>(x), as<float>(out)));
            };
            const int64_t words = is_map ? n : m;
            const double unscoped = time_calls(run.stream, [&] { call(layout.seg); });
            const device_array want = upload(out.get(), static_cast<size_t>(words) * 4);
            dirty_kernel<<<blocks_for(words), 256>>>(as<uint32_t>(want), words,
                                                     is_map ? as<int32_t>(lengths.ids) : nullptr,
                                                     as<uint8_t>(mask));
            const double us = run.checked_time(
                chosen.name, [&] { call(scoped[static_cast<int>(chosen.how)]); }, out.get(),
                want.get(), words);
            const int64_t entries = layout.entries == n ? elements : count;
            run.record(
                {"scopes",
                 (is_map ? "mul " : "sum ") + chosen.name,
                 layout.name,
                 lengths.name,
                 n,
                 m,
                 us,
                 floor_of(run.limits, 4 * (entries + elements * (is_map ? 2 : 1) + count), is_map),
                 {{"no scope", unscoped}}});
        }
    }
}

} // namespace

void study_scopes(study_run &run) {
    run.with_shape("L1000", large_n, [&](const device_shape &lengths) {
        const int64_t few = lengths.m / 100;
        std::vector<int32_t> scattered = run_of(0, lengths.m);
        /* NOLINTNEXTLINE(bugprone-random-generator-seed): repeatable */
        std::shuffle(scattered.begin(), scattered.end(), std::mt19937(1));
        scattered.resize(static_cast<size_t>(few));
        measure(run, lengths, {"1% range", form::range, run_of(lengths.m / 2, few)});
        measure(run, lengths, {"1% live", form::live, run_of(0, few)});
        measure(run, lengths, {"1% subset", form::subset, scattered});
        measure(run, lengths, {"1% mask", form::mask, scattered});
        measure(run, lengths, {"1% mask in a run", form::mask, run_of(lengths.m / 2, few)});
    });
    run.with_shape("giant", large_n, [&](const device_shape &lengths) {
        const int64_t *const offsets = lengths.host->offsets;
        const int64_t giant =
            std::upper_bound(offsets, offsets + lengths.m, large_n / 2) - offsets - 1;
        measure(run, lengths, {"the giant alone", form::subset, run_of(giant, 1)});
    });
    run.for_large_shapes([&](const device_shape &lengths) {
        measure(run, lengths, {"all live", form::live, run_of(0, lengths.m)});
        measure(run, lengths, {"all in a subset", form::subset, run_of(0, lengths.m)});
        measure(run, lengths, {"all in a mask", form::mask, run_of(0, lengths.m)});
    });
}
