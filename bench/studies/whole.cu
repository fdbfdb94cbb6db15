/* What a sum pays for taking its segments whole: under segops_invariant, with a mask of ones, or
 * with a full fetch. The baseline is the plain sum of the same segments. */
#define SEGOPS_CUSTOM
#include "studies.cuh"

namespace {

struct arrays {
    const float *x;
    float *out;
};

SEGOPS_FN float value(const arrays *a, segops_element e) { return a->x[e.index]; }
SEGOPS_FN void put(const arrays *a, segops_slot slot, float sum) { a->out[slot.segment] = sum; }
SEGOPS_REDUCTION(full_sum, arrays, segops_by_sum_f32, value, put);

void measure(study_run &run, const std::string &grid, const device_shape &lengths) {
    const int64_t n = lengths.n, m = lengths.m;
    const std::vector<uint8_t> ones(static_cast<size_t>(m), 1);
    const device_array mask = upload(ones.data(), ones.size());
    const device_array x = whole_numbers(kind_f32, n, 0), out = whole_numbers(kind_f32, m, 1);
    const arrays a = {as<float>(x), as<float>(out)};
    const auto sum = [&](segops_segments seg) { return segops_sum(&run.ctx, seg, a.x, a.out); };

    for (const named_layout &layout : layouts_of(lengths)) {
        const double plain = time_calls(run.stream, [&] { check(sum(layout.seg)); });
        const device_array want = upload(a.out, static_cast<size_t>(m) * 4);
        const auto compare = [&](const std::string &name, auto call) {
            for (const bool told : {false, true}) {
                const segops_segments seg =
                    told ? segops_longest(layout.seg, lengths.longest) : layout.seg;
                const double us =
                    run.checked_time(name, [&] { check(call(seg)); }, a.out, want.get(), m);
                run.record({"whole " + grid,
                            told ? name + " told" : name,
                            layout.name,
                            lengths.name,
                            n,
                            m,
                            us,
                            floor_of(run.limits, 4 * (layout.entries + n + m), false),
                            {{"plain", plain}}});
            }
        };
        compare("invariant", [&](segops_segments seg) { return sum(segops_invariant(seg)); });
        compare("mask",
                [&](segops_segments seg) { return sum(segops_where(seg, as<uint8_t>(mask))); });
        compare("full fetch", [&](segops_segments seg) { return full_sum(&run.ctx, seg, a); });
    }
}

} // namespace

void study_whole(study_run &run) {
    const auto on = [&](const char *grid) {
        return [&run, grid](const device_shape &lengths) { measure(run, grid, lengths); };
    };
    for (int64_t n = 1000; n <= 1000000; n *= 10)
        for (const char *name : {"L10", "L100", "L1000", "L10000"})
            run.with_shape(name, n, on("small"));
    for (int64_t n = 10000; n <= 1000000; n *= 10)
        for (const char *name : {"zipf", "giant"})
            run.with_shape(name, n, on("uneven"));
    run.for_large_shapes(on("large"));
}
