/* Sums and extremes over random ids, beside the atomics that people would write. */
#include "studies.cuh"

namespace {

__global__ void random_ids_kernel(int64_t n, uint32_t m, int32_t *ids) {
    const int64_t i = thread_index();
    if (i < n)
        ids[i] = static_cast<int32_t>(hash_of(hash_of(static_cast<uint32_t>(i) + 1)) % m);
}

/* Whole numbers of either sign, below 2^bits. */
__global__ void terms_kernel(int64_t count, uint32_t bits, float *x) {
    const int64_t i = thread_index();
    const auto word = static_cast<int32_t>(hash_of(hash_of(~static_cast<uint32_t>(i))));
    const int32_t whole = word / (1 << (31 - bits));
    if (i < count)
        x[i] = static_cast<float>(whole);
}

template <int parts>
__global__ void add_kernel(const int32_t *ids, const float *x, int64_t n, float *out) {
    const int64_t at = thread_index();
    if (at < n * parts)
        atomicAdd(out + (int64_t{ids[at / parts]} * parts + at % parts), x[at]);
}

__global__ void fill_kernel(float value, int64_t m, float *out) {
    if (thread_index() < m)
        out[thread_index()] = value;
}

/* Positive floats are in the order of signed integers, and negative ones in the reverse of unsigned
 * integers. So the result needs no decoding. */
template <bool is_max>
__global__ void extreme_kernel(const int32_t *ids, const float *x, int64_t n, float *out) {
    const int64_t i = thread_index();
    if (i >= n)
        return;
    const int bits = __float_as_int(x[i]);
    int *const to = reinterpret_cast<int *>(out) + ids[i];
    if (bits >= 0)
        is_max ? atomicMax(to, bits) : atomicMin(to, bits);
    else
        is_max ? atomicMin(reinterpret_cast<unsigned *>(to), static_cast<unsigned>(bits))
               : atomicMax(reinterpret_cast<unsigned *>(to), static_cast<unsigned>(bits));
}

struct scatter_call {
    study_run &run;
    int64_t n, m;
    const int32_t *ids;
    float *x, *out;

    void compare(const char *pair, segops_type type, int64_t parts, const char *rival,
                 const std::function<void()> &theirs,
                 const std::function<segops_status(segops_segments)> &ours) const {
        const std::string shape = "m" + std::to_string(m) + "/" + std::to_string(n);
        if (!run.wants(pair + (" " + shape)))
            return;
        const segops_segments seg = segops_unsorted_ids(ids, n, m);
        size_t bytes = 0;
        check(segops_scratch_bytes(seg, SEGOPS_SCRATCH_UNSORTED, type, &bytes));
        const device_array scratch = allocate_device(bytes);
        const double their_us = time_calls(run.stream, theirs);
        const device_array want = upload(out, static_cast<size_t>(m * parts) * 4);
        const double us = run.checked_time(
            pair, [&] { check(ours(segops_scratch(seg, scratch.get(), bytes))); }, out, want.get(),
            m * parts);
        run.record({"unsorted",
                    pair,
                    "unsorted",
                    shape,
                    n,
                    m,
                    us,
                    floor_of(run.limits, 4 * (n + (n + m) * parts), false),
                    {{rival, their_us}}});
    }

    /* The terms are as large as keeps every partial sum exact. */
    template <class Value>
    void sum(const char *pair, segops_type type) const {
        constexpr int parts = sizeof(Value) / 4;
        terms_kernel<<<blocks_for(n * parts), 256>>>(n * parts, 10, x);
        compare(
            pair, type, parts, "float atomics",
            [&] {
                check(cudaMemsetAsync(out, 0, static_cast<size_t>(m) * sizeof(Value), run.stream));
                add_kernel<parts><<<blocks_for(n * parts), 256, 0, run.stream>>>(ids, x, n, out);
            },
            [&](segops_segments seg) {
                return segops_sum(&run.ctx, seg, reinterpret_cast<Value *>(x),
                                  reinterpret_cast<Value *>(out));
            });
    }

    template <bool is_max>
    void extreme(const char *pair) const {
        terms_kernel<<<blocks_for(n), 256>>>(n, 24, x);
        compare(
            pair, SEGOPS_TYPE_F32, 1, "integer atomics",
            [&] {
                fill_kernel<<<blocks_for(m), 256, 0, run.stream>>>(is_max ? -INFINITY : INFINITY, m,
                                                                   out);
                extreme_kernel<is_max><<<blocks_for(n), 256, 0, run.stream>>>(ids, x, n, out);
            },
            [&](segops_segments seg) {
                return (is_max ? segops_max_f32 : segops_min_f32)(&run.ctx, seg, x, out);
            });
    }
};

} // namespace

void study_unsorted(study_run &run) {
    for (const int64_t n : {100000, 1000000, 1 << 24}) {
        const auto bytes = static_cast<size_t>(n) * 4;
        const device_array ids = allocate_device(bytes), x = allocate_device(3 * bytes),
                           out = allocate_device(bytes);
        for (const int64_t m : {int64_t{16}, int64_t{1000}, n / 50, n / 4}) {
            random_ids_kernel<<<blocks_for(n), 256>>>(n, static_cast<uint32_t>(m),
                                                      as<int32_t>(ids));
            const scatter_call call = {run, n, m, as<int32_t>(ids), as<float>(x), as<float>(out)};
            call.sum<float>("sum_f32", SEGOPS_TYPE_F32);
            call.sum<segops_vec3f>("sum_vec3f", SEGOPS_TYPE_VEC3F);
            call.extreme<true>("max_f32");
            call.extreme<false>("min_f32");
        }
    }
}
