/* Heavy hooks and large states, beside the same call with a mask of ones, which should never be the
 * quicker way. */
#define SEGOPS_ONLY_WITH(X) X(sorted_ids) X(offsets) X(where)
#define SEGOPS_CUSTOM
#include "studies.cuh"

namespace {

struct arrays {
    const float *x;
    const int32_t *row_ends;
    uint32_t n;
    float *out;
};

/* A sparse row of about 27 entries times x, and then a term of the dot product with x. */
SEGOPS_FN float row_and_dot(const arrays *a, int64_t i) {
    float sum = 0;
    for (int32_t k = 0; k < 27 + a->row_ends[i]; ++k)
        sum += a->x[hash_of(static_cast<uint32_t>(i * 32 + k)) % a->n];
    return sum * a->x[i];
}
SEGOPS_FN void put(const arrays *a, segops_slot slot, float sum) { a->out[slot.segment] = sum; }
SEGOPS_REDUCTION(sparse_dot, arrays, segops_by_sum_f32, row_and_dot, put);

/* So many sums of doubles. */
#define MOMENTS(name, count)                                                                       \
    struct name {                                                                                  \
        double at[count];                                                                          \
    };                                                                                             \
    SEGOPS_FN name name##_identity() { return {}; }                                                \
    SEGOPS_FN name name##_join(name a, name b) {                                                   \
        for (int k = 0; k < (count); ++k)                                                          \
            a.at[k] += b.at[k];                                                                    \
        return a;                                                                                  \
    }                                                                                              \
    SEGOPS_FN name name##_of(const arrays *a, int64_t i) {                                         \
        name own;                                                                                  \
        for (int k = 0; k < (count); ++k)                                                          \
            own.at[k] = a->x[i] * (a->x[i] + static_cast<float>(k));                               \
        return own;                                                                                \
    }                                                                                              \
    SEGOPS_FN void name##_put(const arrays *a, segops_slot slot, name total) {                     \
        for (int k = 1; k < (count); ++k)                                                          \
            total.at[0] += total.at[k];                                                            \
        a->out[slot.segment] = static_cast<float>(total.at[0]);                                    \
    }                                                                                              \
    SEGOPS_REDUCTION(name##_sum, arrays, name, name##_of, name##_put)
MOMENTS(bytes_32, 4);
MOMENTS(bytes_48, 6);
MOMENTS(bytes_64, 8);
MOMENTS(bytes_96, 12);

void measure(study_run &run, const device_shape &lengths) {
    const int64_t n = lengths.n, m = lengths.m;
    const std::vector<uint8_t> ones(static_cast<size_t>(m), 1);
    const device_array mask = upload(ones.data(), ones.size());
    const device_array x = whole_numbers(kind_f32, n, 0), ends = whole_numbers(kind_i32, n, 1),
                       out = whole_numbers(kind_f32, m, 2);
    const arrays a = {as<float>(x), as<int32_t>(ends), static_cast<uint32_t>(n), as<float>(out)};
    for (const named_layout &layout : layouts_of(lengths)) {
        const auto compare = [&](const char *name, auto call) {
            const double masked = time_calls(run.stream, [&] {
                check(call(&run.ctx, segops_where(layout.seg, as<uint8_t>(mask)), a));
            });
            const device_array want = upload(a.out, static_cast<size_t>(m) * 4);
            const double us = run.checked_time(
                name, [&] { check(call(&run.ctx, layout.seg, a)); }, a.out, want.get(), m);
            run.record({"heavy",
                        name,
                        layout.name,
                        lengths.name + "/" + std::to_string(n),
                        n,
                        m,
                        us,
                        NAN,
                        {{"mask of ones", masked}},
                        nullptr,
                        segops_impl_route_name(run.ctx.impl.route)});
        };
        if (n <= 1000000) /* or its sums could round */
            compare("sparse row and dot", sparse_dot);
        compare("32 bytes", bytes_32_sum);
        compare("48 bytes", bytes_48_sum);
        compare("64 bytes", bytes_64_sum);
        compare("96 bytes", bytes_96_sum);
    }
}

} // namespace

void study_heavy(study_run &run) {
    for (const int64_t n : {30000, 1000000, 1 << 24})
        for (const char *name : {"L10", "L100", "L10000", "one", "zipf"})
            run.with_shape(name, n, [&](const device_shape &lengths) { measure(run, lengths); });
}
