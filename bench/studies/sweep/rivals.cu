#include "rivals.cuh"

#include <algorithm>
#include <cmath>

namespace {

typedef std::vector<std::function<void()>> ways;

/* A layout gives an element's segment, or -1, and a segment's begin and end. */
struct by_ids {
    const int32_t *ids;
    int n;
    __device__ int segment(int i) const { return ids[i]; }
    __device__ int2 bounds(int s) const {
        int2 run = {0, 0};
        for (int left = n + 1; left > 1; left -= left / 2) {
            run.x += ids[run.x + left / 2 - 1] < s ? left / 2 : 0;
            run.y += ids[run.y + left / 2 - 1] <= s ? left / 2 : 0;
        }
        return run;
    }
};

struct by_offsets {
    const int32_t *offsets;
    int m;
    __device__ int segment(int i) const { return bisect(offsets, m, i); }
    __device__ int2 bounds(int s) const { return {offsets[s], offsets[s + 1]}; }
};

struct by_stride {
    const int32_t *lengths; /* null if they are all the stride */
    int stride;
    __device__ int2 bounds(int s) const {
        return {s * stride, s * stride + (lengths != nullptr ? lengths[s] : stride)};
    }
    __device__ int segment(int i) const {
        const auto s = static_cast<int>(static_cast<unsigned>(i) / static_cast<unsigned>(stride));
        return i < bounds(s).y ? s : -1;
    }
};

__device__ float times(float a, float b) { return a * b; }
__device__ float4 times(float4 a, float4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }

template <class Word, class Layout>
__global__ void mul_kernel(Layout layout, unsigned words, unsigned width, const Word *x,
                           const Word *y, Word *out) {
    const unsigned at = blockIdx.x * 256 + threadIdx.x, row = at / width;
    if (at >= words)
        return;
    const int s = layout.segment(static_cast<int>(row));
    if (s >= 0)
        out[at] = times(x[at], y[static_cast<unsigned>(s) * width + (at - row * width)]);
}

template <class Word, class Layout>
std::function<void()> mul_in(const sweep_call &call, Layout layout, cudaStream_t stream) {
    const auto width = static_cast<unsigned>(call.width * 4 / sizeof(Word));
    const auto words = static_cast<unsigned>(call.n) * width;
    return [=] {
        mul_kernel<<<blocks_for(words), 256, 0, stream>>>(
            layout, words, width, reinterpret_cast<const Word *>(call.x),
            reinterpret_cast<const Word *>(call.y), reinterpret_cast<Word *>(call.out));
    };
}

/* The threads of a segment: a lane for each of some columns, and the rest along its rows. */
struct team_shape {
    unsigned lanes_log2, size_log2;
};

struct team_totals {
    float before, all;
};

/* The whole block calls this, to join each column along its team. */
template <class Join>
__device__ team_totals join_rows(team_shape team, float value, float none, Join join) {
    __shared__ float board[32][32];
    const unsigned lanes = 1U << team.lanes_log2, size = min(1U << team.size_log2, 32U);
    const unsigned lane = threadIdx.x & (size - 1), column = lane & (lanes - 1);
    for (unsigned step = lanes; step < size; step *= 2) {
        const float below = __shfl_up_sync(~0U, value, step);
        value = lane >= step ? join(below, value) : value;
    }
    const float below = __shfl_up_sync(~0U, value, lanes);
    team_totals found = {lane >= lanes ? below : none,
                         __shfl_sync(~0U, value, static_cast<int>(threadIdx.x | (size - lanes)))};
    if (team.size_log2 <= 5)
        return found;
    const unsigned warp = threadIdx.x / 32, warps = 1U << (team.size_log2 - 5);
    if (lane < lanes)
        board[warp][column] = found.all;
    __syncthreads();
    found.all = none;
    for (unsigned other = warp & (0 - warps); other <= (warp | (warps - 1)); ++other) {
        found.before = other == warp ? join(found.all, found.before) : found.before;
        found.all = join(found.all, board[other][column]);
    }
    __syncthreads();
    return found;
}

template <verb what, class Layout>
__global__ void __launch_bounds__(1024)
    team_kernel(Layout layout, team_shape team, int m, int width, const float *x, float *out) {
    const auto s = static_cast<int>((blockIdx.x * blockDim.x + threadIdx.x) >> team.size_log2);
    const unsigned member = threadIdx.x & ((1U << team.size_log2) - 1);
    const auto worker = static_cast<int>(member >> team.lanes_log2);
    const auto column =
        static_cast<int>((blockIdx.y << team.lanes_log2) + member % (1U << team.lanes_log2));
    const int workers = 1 << (team.size_log2 - team.lanes_log2);
    const bool is_busy = s < m && column < width;
    const int2 rows = is_busy ? layout.bounds(s) : int2{0, 0};

    /* For a running sum, a worker's rows are neighbours. */
    constexpr bool runs = what == verb::cumsum;
    const int each = (rows.y - rows.x + workers - 1) >> (team.size_log2 - team.lanes_log2);
    const int first = rows.x + worker * (runs ? each : 1);
    const int end = runs ? min(first + each, rows.y) : rows.y;
    const auto each_cell = [&](auto visit) {
#pragma unroll 4
        for (int i = first; i < end; i += runs ? 1 : workers)
            visit(i * width + column);
    };
    float top = -INFINITY, total = 0;
    if (what == verb::softmax) {
        each_cell([&](int at) { top = fmaxf(top, __ldg(x + at)); });
        top = join_rows(team, top, -INFINITY, [](float a, float b) { return fmaxf(a, b); }).all;
    }
    const auto term = [&](int at) {
        return what == verb::softmax ? __expf(__ldg(x + at) - top) : __ldg(x + at);
    };
    each_cell([&](int at) { total += term(at); });
    team_totals sums = join_rows(team, total, 0, [](float a, float b) { return a + b; });
    const float scale = 1 / sums.all;
    if (what != verb::sum)
        each_cell([&](int at) { out[at] = runs ? sums.before += term(at) : term(at) * scale; });
    else if (is_busy && worker == 0)
        out[s * width + column] = sums.all;
}

/* Each size of team that leaves a worker neither too few rows nor far too many. */
template <class Layout>
void add_teams(
    ways &found, const sweep_call &call, Layout layout, cudaStream_t stream,
    const std::function<void()> &before = [] {}) {
    const auto kernel = call.what == verb::sum       ? team_kernel<verb::sum, Layout>
                        : call.what == verb::softmax ? team_kernel<verb::softmax, Layout>
                                                     : team_kernel<verb::cumsum, Layout>;
    const auto widest = static_cast<unsigned>(std::ceil(std::log2(call.width)));
    for (const unsigned lanes : {3U, 5U}) {
        const unsigned lanes_log2 = std::min(lanes, widest);
        for (unsigned size = lanes_log2; size <= 10; ++size) {
            const int64_t workers = int64_t{1} << (size - lanes_log2), mean = call.n / call.m;
            if (workers > 2 * call.longest || workers * 128 < mean ||
                (size < 10 && workers * 512 < call.longest))
                continue;
            const unsigned threads = std::max(1U << size, 256U);
            const dim3 grid(static_cast<unsigned>(((call.m << size) - 1) / threads + 1),
                            static_cast<unsigned>(((call.width - 1) >> lanes_log2) + 1));
            found.emplace_back([=] {
                before();
                kernel<<<grid, threads, 0, stream>>>(
                    layout, {lanes_log2, size}, static_cast<int>(call.m),
                    static_cast<int>(call.width), call.x, call.out);
            });
        }
        if (widest <= lanes)
            break;
    }
}

__global__ void offsets_kernel(const int32_t *ids, int n, int m, int32_t *offsets) {
    const auto i = static_cast<int>(thread_index());
    if (i <= n)
        for (int s = i > 0 ? ids[i - 1] + 1 : 0; s <= (i < n ? ids[i] : m); ++s)
            offsets[s] = i;
}

/* A thread walks one column of a stretch of rows, with one atomic for each run of ids. */
__global__ void run_length_kernel(const int32_t *ids, int n, int width, int stretch, const float *x,
                                  float *out) {
    const auto at = static_cast<int>(thread_index());
    const int column = at % width, first = at / width * stretch, end = min(first + stretch, n);
    float total = 0;
    for (int i = first; i < end; ++i) {
        total += x[i * width + column];
        if (i + 1 == end || ids[i + 1] != ids[i]) {
            atomicAdd(out + (ids[i] * width + column), total);
            total = 0;
        }
    }
}

std::function<void()> sum_by_atomics(const sweep_call &call, const int32_t *ids, int stretch,
                                     cudaStream_t stream) {
    return [=] {
        check(cudaMemsetAsync(call.out, 0, static_cast<size_t>(call.m * call.width) * 4, stream));
        run_length_kernel<<<blocks_for((call.n / stretch + 1) * call.width), 256, 0, stream>>>(
            ids, static_cast<int>(call.n), static_cast<int>(call.width), stretch, call.x, call.out);
    };
}

/* Three passes: each result's greatest term, its sum of powers, and the quotients. The greatest is
 * kept as bits in the order of unsigned integers, so that zeros can start both. */
template <int pass>
__global__ void scattered_softmax_kernel(const int32_t *ids, int cells, int width, const float *x,
                                         unsigned *tops, float *sums, float *out) {
    const auto at = static_cast<int>(thread_index());
    if (at >= cells)
        return;
    constexpr unsigned sign = 1U << 31;
    const int result = ids[at / width] * width + at % width;
    if (pass == 0) {
        const unsigned bits = __float_as_uint(x[at]);
        atomicMax(tops + result, bits < sign ? bits | sign : ~bits);
        return;
    }
    const unsigned top = tops[result];
    const float power = __expf(x[at] - __uint_as_float(top < sign ? ~top : top ^ sign));
    if (pass == 1)
        atomicAdd(sums + result, power);
    else
        out[at] = power / sums[result];
}

std::function<void()> softmax_by_atomics(const sweep_call &call, const int32_t *ids,
                                         cudaStream_t stream) {
    const auto results = static_cast<size_t>(call.m * call.width);
    const device_array table = allocate_device(8 * results);
    return [=] {
        check(cudaMemsetAsync(table.get(), 0, 8 * results, stream));
        for (const auto kernel : {scattered_softmax_kernel<0>, scattered_softmax_kernel<1>,
                                  scattered_softmax_kernel<2>})
            kernel<<<blocks_for(call.n * call.width), 256, 0, stream>>>(
                ids, static_cast<int>(call.n * call.width), static_cast<int>(call.width), call.x,
                as<unsigned>(table), as<float>(table) + results, call.out);
    };
}

template <class Layout>
ways in_one_launch(const sweep_call &call, Layout layout, cudaStream_t stream) {
    ways found;
    if (call.what != verb::mul)
        add_teams(found, call, layout, stream);
    else if (call.width % 4 == 0)
        found.push_back(mul_in<float4>(call, layout, stream));
    else
        found.push_back(mul_in<float>(call, layout, stream));
    return found;
}

} // namespace

ways by_hand(const sweep_call &call, const int32_t *index, cudaStream_t stream) {
    const auto n = static_cast<int>(call.n), m = static_cast<int>(call.m);
    if (call.given == layout::offsets)
        return in_one_launch(call, by_offsets{index, m}, stream);
    if (call.given == layout::uniform || call.given == layout::padded)
        return in_one_launch(call, by_stride{index, n / m}, stream);
    if (call.given == layout::unsorted && call.what != verb::mul)
        return {call.what == verb::sum ? sum_by_atomics(call, index, 1, stream)
                                       : softmax_by_atomics(call, index, stream)};
    ways found = in_one_launch(call, by_ids{index, n}, stream);
    if (call.what == verb::mul)
        return found;
    const device_array offsets = allocate_device(static_cast<size_t>(m + 1) * 4);
    add_teams(found, call, by_offsets{as<int32_t>(offsets), m}, stream, [=] {
        offsets_kernel<<<blocks_for(n), 256, 0, stream>>>(index, n, m, as<int32_t>(offsets));
    });
    if (call.what == verb::sum)
        for (const int stretch : {1, 4, 16})
            found.push_back(sum_by_atomics(call, index, stretch, stream));
    return found;
}
