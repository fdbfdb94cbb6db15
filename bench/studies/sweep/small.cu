/* Small calls with rows, padding or unsorted ids, beside the kernels that a user would write. The
 * benchmark itself has one column in the other layouts. */
#include "rivals.cuh"

#include <algorithm>
#include <cmath>

namespace {

/* Beyond this many, the input and the output no longer stay in the L2 cache. */
constexpr int64_t most_cells = 1 << 22;

/* Some segments as the check reads them, and `index` as their layout has them. */
struct small_batch {
    std::string name;
    layout given;
    int64_t n, m, longest, elements;
    device_array ids, offsets, ends, index;
};

device_array upload_words(const std::vector<int32_t> &words) {
    return upload(words.data(), words.size() * 4);
}

small_batch dense_batch(const std::string &name, shape host, layout given) {
    const device_shape lengths = upload_shape(name, host);
    const device_array ends =
        upload(as<int32_t>(lengths.offsets) + 1, static_cast<size_t>(host.m) * 4);
    small_batch made = {name,   given,       host.n,          host.m, lengths.longest,
                        host.n, lengths.ids, lengths.offsets, ends,   nullptr};
    made.index = given == layout::ids       ? made.ids
                 : given == layout::offsets ? made.offsets
                                            : nullptr;
    if (given == layout::unsorted) {
        const device_array order = allocate_device(static_cast<size_t>(host.n) * 4);
        made.index = allocate_device(static_cast<size_t>(host.n) * 4);
        shuffle_ids(as<int32_t>(made.ids), host.n, as<int32_t>(made.index), as<int32_t>(order));
    }
    shape_free(&host);
    return made;
}

/* Half of the n elements are padding. */
small_batch padded_batch(const std::string &name, int64_t n, int64_t mean) {
    const int64_t stride = 2 * mean, m = n / stride;
    std::vector<int32_t> ids(static_cast<size_t>(m * stride), -1), offsets, ends, lengths;
    uint64_t seed = 1;
    int64_t elements = 0;
    for (int32_t s = 0; s < m; ++s) {
        lengths.push_back(static_cast<int32_t>(1 + random_below(&seed, stride - 1)));
        offsets.push_back(static_cast<int32_t>(s * stride));
        ends.push_back(offsets.back() + lengths.back());
        std::fill_n(ids.begin() + offsets.back(), lengths.back(), s);
        elements += lengths.back();
    }
    return {name,
            layout::padded,
            m * stride,
            m,
            stride,
            elements,
            upload_words(ids),
            upload_words(offsets),
            upload_words(ends),
            upload_words(lengths)};
}

segops_segments describe(const small_batch &of, int64_t width) {
    const int32_t *const index = as<int32_t>(of.index);
    const segops_segments layouts[] = {
        segops_sorted_ids(index, of.n, of.m), segops_offsets(index, of.n, of.m),
        segops_uniform(of.longest, of.m), segops_unsorted_ids(index, of.n, of.m),
        segops_padded(index, of.longest, of.m)};
    const segops_segments seg = layouts[static_cast<int>(of.given)];
    return width > 1 ? segops_rows(seg, width) : seg;
}

double checked_time(const study_run &run, const std::string &name, const sweep_call &call,
                    const std::function<void()> &once) {
    dirty_output(call);
    once();
    if (!is_right(call))
        die(name + " is wrong");
    return time_calls(run.stream, once);
}

/* A short trial of each way picks the one to time. */
double best_by_hand(const study_run &run, const std::string &name, const sweep_call &call,
                    const small_batch &batch) {
    double best = INFINITY;
    std::function<void()> quickest;
    for (const auto &way : by_hand(call, as<int32_t>(batch.index), run.stream)) {
        const double us = median_replay(run.stream, way, 16, 3);
        quickest = us < best ? way : quickest;
        best = std::min(best, us);
    }
    return checked_time(run, name + " by hand", call, quickest);
}

void measure(study_run &run, const small_batch &batch, const sweep_call &call) {
    const std::string pair = name_of(call.what) + (" x" + std::to_string(call.width));
    const std::string name = "small " + pair + " " + name_of(call.given) + " " + batch.name;
    if (!run.wants(name))
        return;
    segops_segments seg = describe(batch, call.width);
    size_t bytes = 0;
    check(segops_scratch_bytes(seg, SEGOPS_SCRATCH_UNSORTED, SEGOPS_TYPE_F32, &bytes));
    const device_array scratch = allocate_device(bytes);
    seg = segops_scratch(seg, scratch.get(), bytes);
    fill_inputs(call);

    cell result = {"small", pair, "", batch.name, call.n, call.m};
    result.floor_us = floor_of(run.limits, least_bytes(call), !call.reduces());
    result.baselines = {{"by hand", best_by_hand(run, name, call, batch)}};
    if (call.what == verb::softmax)
        result.baselines.emplace_back(
            "a copy",
            time_calls(run.stream, plain_copy(call.x, call.out,
                                              static_cast<size_t>(batch.elements * call.width) * 4,
                                              run.stream)));
    const auto record = [&](const char *suffix, segops_segments given) {
        result.layout = name_of(call.given) + std::string(suffix);
        result.us = checked_time(run, name, call, [&] { check(enqueue(&run.ctx, given, call)); });
        result.route = segops_impl_route_name(run.ctx.impl.route);
        run.record(result);
    };
    if (call.given == layout::ids || call.given == layout::offsets)
        record(" told", segops_longest(seg, batch.longest));
    if (call.given != layout::offsets || batch.name[0] != 'U')
        record("", seg);
}

void measure_verbs(study_run &run, const small_batch &batch, int64_t width) {
    const auto rows = [&](int64_t count) {
        return allocate_device(static_cast<size_t>(count * width) * 4);
    };
    const device_array x = rows(batch.n), y = rows(batch.m), out = rows(batch.n);
    const std::vector<uint8_t> ones(static_cast<size_t>(batch.m), 1);
    const device_array in_scope = upload(ones.data(), ones.size());
    for (const verb what : {verb::sum, verb::mul, verb::softmax, verb::cumsum})
        if (what != verb::cumsum || batch.given != layout::unsorted)
            measure(run, batch,
                    {what, batch.given, modifier::none, batch.n, batch.m, batch.longest, width,
                     as<int32_t>(batch.ids), as<int32_t>(batch.offsets), as<int32_t>(batch.ends),
                     as<uint8_t>(in_scope), as<float>(x), as<float>(y), as<float>(out)});
}

small_batch named_batch(const std::string &name, int64_t n, layout given) {
    uint64_t seed = 1;
    return dense_batch(name + "/" + std::to_string(n),
                       name[0] == 'U'
                           ? shape_uniform(std::stol(name.substr(1)), n / std::stol(name.substr(1)))
                           : shape_named(name.c_str(), n, &seed),
                       given);
}

void measure_shapes(study_run &run, int64_t n, int64_t width) {
    const auto dense = [&](const std::string &name, std::initializer_list<layout> layouts) {
        for (const layout given : layouts)
            if (width > 1 || given == layout::unsorted)
                measure_verbs(run, named_batch(name, n, given), width);
    };
    for (const int64_t mean : {2, 10, 100, 1000}) {
        if (2 * mean > n)
            break;
        const std::string length = std::to_string(mean);
        dense("L" + length, {layout::ids, layout::offsets, layout::unsorted});
        dense("U" + length, {layout::uniform, layout::offsets});
        measure_verbs(run, padded_batch("L" + length + "/" + std::to_string(n), n, mean), width);
    }
    for (const char *name : {"zipf", "giant"})
        dense(name, {layout::ids, layout::offsets});
}

} // namespace

void study_small(study_run &run) {
    for (const int64_t width : {1, 3, 16, 128})
        for (int64_t n = 1000; n <= 1000000 && n * width <= most_cells; n *= 10)
            measure_shapes(run, n, width);
}
