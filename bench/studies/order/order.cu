/* sort, top_k and a median beside CUB, and the other scans beside cumsum. */
#define SEGOPS_ONLY_WITH(X) X(offsets) X(sorted_ids) X(reversed)
#define SEGOPS_CUSTOM
#include "rivals.cuh"

namespace {

constexpr int64_t order_n = 1 << 24;

/* Uniform in [-1, 1), which crowds the best keys into few exponents. */
__global__ void scores_kernel(int64_t n, float *x) {
    if (thread_index() < n)
        x[thread_index()] =
            static_cast<float>(
                static_cast<int32_t>(hash_of(hash_of(static_cast<uint32_t>(thread_index())))) >>
                8) *
            0x1p-23F;
}

/* From CUB's sort: the positions of the k best, or with k = 0 of all, and the medians. */
__global__ void expect_kernel(const int32_t *offsets, const int32_t *indices, int64_t count,
                              int32_t k, int64_t *positions) {
    const int64_t at = thread_index();
    if (at >= count)
        return;
    const int64_t i = k == 0 ? at : offsets[at / k] + at % k;
    positions[at] = k == 0 || i < offsets[at / k + 1] ? indices[i] : -1;
}
__global__ void median_kernel(const int32_t *offsets, const float *sorted, int64_t m,
                              float *medians) {
    const int64_t s = thread_index();
    if (s < m)
        medians[s] = (sorted[(offsets[s] + offsets[s + 1] - 1) / 2] +
                      sorted[(offsets[s] + offsets[s + 1]) / 2]) /
                     2;
}

void time_ranks(study_run &run, const device_shape &lengths, const float *x,
                std::initializer_list<int32_t> ks) {
    const int64_t n = lengths.n, m = lengths.m;
    const auto *const offsets = as<int32_t>(lengths.offsets);
    const segops_segments seg = segops_offsets(offsets, n, m);
    size_t bytes = 0;
    check(segops_scratch_bytes(seg, SEGOPS_SCRATCH_SORT, SEGOPS_TYPE_F32, &bytes));
    const auto room = static_cast<size_t>(2 * n) * 4;
    const device_array scratch = allocate_device(bytes), sorted = allocate_device(room),
                       indices = allocate_device(room);
    const device_array values = allocate_device(room), positions = allocate_device(2 * room),
                       want = allocate_device(2 * room);
    const double cub_us =
        time_cub_sort(run.stream, lengths, x, as<float>(sorted), as<int32_t>(indices));
    const auto time = [&](const std::string &pair, int32_t k,
                          const std::function<void()> &enqueue) {
        const int64_t count = k == 0 ? n : m * k;
        expect_kernel<<<blocks_for(count), 256>>>(offsets, as<int32_t>(indices), count, k,
                                                  as<int64_t>(want));
        return cell{"order",
                    pair,
                    "offsets",
                    lengths.name,
                    n,
                    m,
                    run.checked_time(pair, enqueue, positions.get(), want.get(), 2 * count),
                    floor_of(run.limits, 4 * (n + m) + 12 * count, true)};
    };

    cell sort = time("sort_f32", 0, [&] {
        check(segops_sort(&run.ctx, segops_scratch(seg, scratch.get(), bytes), x, 1,
                          as<float>(values), as<int64_t>(positions)));
    });
    sort.baselines = {{"CUB sort", cub_us}};
    run.record(sort);
    for (const int32_t k : ks) {
        cell best = time("top_k_f32 k=" + std::to_string(k), k, [&] {
            check(segops_top_k(&run.ctx, seg, x, k, as<float>(values), as<int64_t>(positions)));
        });
        if (const double us = time_cub_top_k(run.stream, lengths, x, k); !std::isnan(us))
            best.baselines = {{"CUB top-k", us}};
        run.record(best);
    }
    median_kernel<<<blocks_for(m), 256>>>(offsets, as<float>(sorted), m, as<float>(want));
    const double us = run.checked_time(
        "a median", [&] { check(segops_quantile(&run.ctx, seg, x, 0.5, as<float>(values))); },
        values.get(), want.get(), m);
    run.record({"order",
                "quantile_f32",
                "offsets",
                lengths.name,
                n,
                m,
                us,
                floor_of(run.limits, 4 * n + 8 * m, false),
                {{"sort", sort.us}}});
}

__global__ void signs_kernel(int64_t n, float *x) {
    if (thread_index() < n)
        sequence{kind_f32, 0, true}.write(x, thread_index());
}

struct scan_arrays {
    const float *x;
    float *out;
};
SEGOPS_FN float fetch_term(const scan_arrays *a, int64_t i) { return a->x[i]; }
SEGOPS_FN void put_sum(const scan_arrays *a, segops_element element, float so_far) {
    a->out[element.index] = so_far;
}
SEGOPS_SCAN(user_sums, scan_arrays, segops_by_sum_f32, fetch_term, put_sum);

/* Each is checked against the whole-segment route. Signs keep every result exact. */
void time_scans(study_run &run, const device_shape &lengths) {
    const int64_t n = lengths.n;
    const auto bytes = static_cast<size_t>(n) * 4;
    const device_array signs = allocate_device(bytes), outputs = allocate_device(bytes);
    const float *const x = as<float>(signs);
    auto *const out = as<float>(outputs);
    signs_kernel<<<blocks_for(n), 256>>>(n, as<float>(signs));
    for (const named_layout &layout : layouts_of(lengths)) {
        const segops_segments seg = layout.seg;
        const auto time = [&](const char *name, const std::function<segops_status()> &call) {
            run.ctx.impl.forced_route = segops_impl_route_whole;
            check(call());
            check(segops_sync(&run.ctx));
            run.ctx.impl.forced_route = segops_impl_no_route;
            const device_array want = upload(out, bytes);
            return run.checked_time(name, [&] { check(call()); }, out, want.get(), n);
        };
        const double sum_us = time("cumsum", [&] { return segops_cumsum(&run.ctx, seg, x, out); });
        const auto compare = [&](const char *name, const std::function<segops_status()> &call) {
            run.record({"scans",
                        name,
                        layout.name,
                        lengths.name,
                        n,
                        lengths.m,
                        time(name, call),
                        floor_of(run.limits, 8 * n + 4 * layout.entries, true),
                        {{"cumsum", sum_us}}});
        };
        compare("cummax_f32", [&] { return segops_cummax(&run.ctx, seg, x, out); });
        compare("cummin_f32", [&] { return segops_cummin(&run.ctx, seg, x, out); });
        compare("cumprod_f32", [&] { return segops_cumprod(&run.ctx, seg, x, out); });
        compare("reversed", [&] { return segops_cumsum(&run.ctx, segops_reversed(seg), x, out); });
        compare("SEGOPS_SCAN", [&] { return user_sums(&run.ctx, seg, {x, out}); });
    }
}

} // namespace

void study_order(study_run &run) {
    const device_array x = allocate_device(order_n * 4);
    scores_kernel<<<blocks_for(order_n), 256>>>(order_n, as<float>(x));
    const auto time = [&](const std::string &name, std::initializer_list<int32_t> ks) {
        if (run.wants("order " + name) || run.wants("scans " + name))
            study_run::with_shape(name, order_n, [&](const device_shape &lengths) {
                if (run.wants("order " + name))
                    time_ranks(run, lengths, as<float>(x), ks);
                if (run.wants("scans " + name))
                    time_scans(run, lengths);
            });
    };
    time("L10", {8});
    time("L100", {8, 64});
    time("L1000", {8, 64});
    time("L10000", {8, 64, 2048});
    time("L100000", {8, 64, 2048});
    time("one", {8, 2048});
    time("zipf", {8});
}
