/* Each input is the step of a hashed height, so any stretch adds up to the difference of two. */
#include "call.cuh"

#include <cmath>

namespace {

__device__ int rise(int64_t from, int64_t to, int64_t column) {
    const auto height = [&](int64_t k) {
        return static_cast<int>(hash_of(static_cast<uint32_t>(k * 131 + column)) % 5);
    };
    return height(to) - height(from);
}

/* Softmax gets the logarithm of this. */
__device__ double mass(int64_t from, int64_t to, int64_t column) {
    return static_cast<double>(5 * (to - from) + rise(from, to, column));
}

__device__ int64_t cell_at(const sweep_call &call, int64_t k, int64_t column) {
    return (call.shuffles() ? shuffled(k, call.n) : k) * call.width + column;
}

__global__ void shuffle_kernel(const int32_t *ids, int64_t n, int32_t *unsorted, int32_t *order) {
    const int64_t k = thread_index();
    if (k < n) {
        order[k] = static_cast<int32_t>(shuffled(k, n));
        unsorted[order[k]] = ids[k];
    }
}

__global__ void inputs_kernel(sweep_call call) {
    const int64_t k = thread_index() / call.width, column = thread_index() % call.width;
    if (k < call.n)
        call.x[cell_at(call, k, column)] = call.what == verb::softmax
                                               ? logf(static_cast<float>(mass(k, k + 1, column)))
                                               : static_cast<float>(rise(k, k + 1, column));
    if (k < call.m)
        call.y[thread_index()] = static_cast<float>(rise(k, 0, column));
}

__global__ void check_kernel(sweep_call call, int *wrong) {
    const int64_t k = thread_index() / call.width, column = thread_index() % call.width;
    if (k >= (call.reduces() ? call.m : call.n))
        return;
    const int64_t s = call.reduces() ? k : call.ids[k];
    const float got = call.out[call.reduces() ? thread_index() : cell_at(call, k, column)];
    bool right = __float_as_int(got) == -1;
    if (s >= 0 && s < call.m && call.in_scope[s] != 0) {
        const int64_t begin = call.offsets[s], end = call.ends[s];
        const int whole = call.what == verb::sum   ? rise(begin, end, column)
                          : call.what == verb::mul ? rise(k, k + 1, column) * rise(s, 0, column)
                                                   : rise(begin, k + 1, column);
        right = call.what == verb::count ? __float_as_int(got) == end - begin
                : call.what == verb::softmax
                    ? fabs(got * mass(begin, end, column) / mass(k, k + 1, column) - 1) < 1e-4
                    : got == static_cast<float>(whole);
    }
    if (!right)
        *wrong = 1;
}

__device__ int64_t in_sectors(int64_t bytes) { return (bytes + 31) / 32 * 32; }

/* Adds up the bytes of the segments in scope, and their number. */
__global__ void bytes_kernel(sweep_call call, unsigned long long *totals) {
    const bool is_scattered =
        call.with == modifier::few_masked || call.with == modifier::few_listed;
    const auto run = [&](int64_t bytes) { return is_scattered ? in_sectors(bytes) : bytes; };
    const int64_t row = 4 * call.width;
    const int64_t arrays = call.what == verb::count ? 0 : call.what == verb::sum ? 1 : 2;
    int64_t bytes = 0, segments = 0;
    for (int64_t s = thread_index(); s < call.m; s += int64_t{gridDim.x} * 256) {
        if (call.in_scope[s] == 0)
            continue;
        const int64_t length = call.ends[s] - call.offsets[s];
        ++segments;
        if (call.given == layout::unsorted)
            bytes += length * (arrays * row + in_sectors(row));
        else if (call.shuffles() && arrays > 0)
            bytes += length * (4 + arrays * in_sectors(row));
        else
            bytes += arrays * run(length * row);
        bytes += call.reduces() || (call.what == verb::mul && length > 0) ? run(row) : 0;
        bytes += call.given == layout::offsets || call.given == layout::padded ? run(4)
                 : call.given == layout::ids && !is_scattered                  ? 4 * length
                                                                               : 0;
    }
    atomicAdd(totals, static_cast<unsigned long long>(bytes));
    atomicAdd(totals + 1, static_cast<unsigned long long>(segments));
}

unsigned blocks_of(const sweep_call &call) {
    return blocks_for(std::max(call.n, call.m) * call.width);
}

} // namespace

const char *name_of(verb what) {
    const char *const names[] = {"sum", "count", "mul", "softmax", "cumsum"};
    return names[static_cast<int>(what)];
}

const char *name_of(layout given) {
    const char *const names[] = {"ids", "offsets", "uniform", "unsorted", "padded"};
    return names[static_cast<int>(given)];
}

void shuffle_ids(const int32_t *ids, int64_t n, int32_t *unsorted, int32_t *order) {
    shuffle_kernel<<<blocks_for(n), 256>>>(ids, n, unsorted, order);
}

void fill_inputs(const sweep_call &call) { inputs_kernel<<<blocks_of(call), 256>>>(call); }

void dirty_output(const sweep_call &call) {
    check(cudaMemset(call.out, 0xff,
                     static_cast<size_t>((call.reduces() ? call.m : call.n) * call.width) * 4));
}

segops_status enqueue(segops_context *ctx, segops_segments seg, const sweep_call &call) {
    switch (call.what) {
    case verb::sum:
        return segops_sum(ctx, seg, call.x, call.out);
    case verb::count:
        return segops_count(ctx, seg, reinterpret_cast<int32_t *>(call.out));
    case verb::mul:
        return segops_mul(ctx, seg, call.x, call.y, call.out);
    case verb::softmax:
        return segops_softmax(ctx, seg, call.x, call.out);
    default:
        return segops_cumsum(ctx, seg, call.x, call.out);
    }
}

bool is_right(const sweep_call &call) {
    int wrong = 0;
    const device_array flag = upload(&wrong, sizeof wrong);
    check_kernel<<<blocks_for((call.reduces() ? call.m : call.n) * call.width), 256>>>(
        call, as<int>(flag));
    check(cudaMemcpy(&wrong, flag.get(), sizeof wrong, cudaMemcpyDefault));
    return wrong == 0;
}

int64_t least_bytes(const sweep_call &call) {
    int64_t totals[2] = {};
    const device_array sums = upload(totals, sizeof totals);
    bytes_kernel<<<std::min(blocks_for(call.m), 1024U), 256>>>(call, as<unsigned long long>(sums));
    check(cudaMemcpy(totals, sums.get(), sizeof totals, cudaMemcpyDefault));
    const bool masks = call.with == modifier::mask || call.with == modifier::few_masked;
    const bool lists = call.with == modifier::subset || call.with == modifier::few_listed;
    const int64_t searches = totals[1] * 32 * static_cast<int64_t>(std::log2(call.n));
    const int64_t ids = call.given == layout::unsorted      ? (masks ? 36 : 4) * call.n
                        : call.given != layout::ids         ? 0
                        : lists                             ? searches
                        : call.with == modifier::few_masked ? std::min(searches, 4 * call.n)
                                                            : 0;
    return totals[0] + ids + (masks ? call.m : lists ? 4 * totals[1] : 0);
}
