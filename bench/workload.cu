#include "workload.cuh"

#include <algorithm>

namespace {

__global__ void ids_kernel(const int32_t *offsets, int64_t n, int32_t m, int32_t *ids) {
    const int64_t i = thread_index();
    if (i < n)
        ids[i] = i < offsets[0]    ? -1
                 : i >= offsets[m] ? m
                                   : bisect(offsets, m, static_cast<int32_t>(i));
}

__global__ void fill_kernel(sequence values, void *array, int64_t count) {
    if (thread_index() < count)
        values.write(array, thread_index());
}

__device__ double scalar_at(scalar_kind kind, const void *array, int64_t i) {
    switch (kind) {
    case kind_f16:
        return segops_f16_to_f32(static_cast<const segops_f16 *>(array)[i]);
    case kind_bf16:
        return segops_bf16_to_f32(static_cast<const segops_bf16 *>(array)[i]);
    case kind_f32:
        return static_cast<const float *>(array)[i];
    case kind_f64:
        return static_cast<const double *>(array)[i];
    case kind_i32:
        return static_cast<const int32_t *>(array)[i];
    default:
        return static_cast<double>(static_cast<const int64_t *>(array)[i]);
    }
}

/* Only sums of squares and of exponentials round, hence the tolerance. It is relative to `least` at
 * least, for results that cancel or underflow. NaN fails. */
__global__ void compare_kernel(scalar_kind kind, const void *got, const void *want, int64_t count,
                               double least, int *differs) {
    const int64_t i = thread_index();
    if (i >= count)
        return;
    const double found = scalar_at(kind, got, i);
    const double expected = scalar_at(kind, want, i);
    const double tolerance = kind == kind_f32                        ? 2e-5
                             : kind == kind_f16 || kind == kind_bf16 ? 8e-3
                                                                     : 1e-14;
    if (found != expected && !(fabs(found - expected) / fmax(fabs(expected), least) <= tolerance))
        *differs = 1;
}

int64_t scalars_in(const workload &work, int array) {
    return static_cast<int64_t>(work.bytes[array] / work.pair->arrays[array].type->scalar_bytes);
}

/* Gives an array the contents that every checked call starts from. */
void reset(const workload &work, int a) {
    if (is_read(&work.pair->arrays[a]))
        fill_kernel<<<blocks_for(scalars_in(work, a)), 256>>>(
            sequence_of(work.pair, a), work.pointers[a], scalars_in(work, a));
    else
        check(cudaMemset(work.pointers[a], 0xff, work.bytes[a]));
}

} // namespace

device_shape upload_shape(const std::string &name, const shape &lengths) {
    device_shape result = {name, &lengths, lengths.n, lengths.m, 0, false, nullptr, nullptr};
    std::vector<int32_t> offsets(static_cast<size_t>(lengths.m) + 1);
    for (size_t s = 0; s < offsets.size(); ++s) {
        offsets[s] = static_cast<int32_t>(lengths.offsets[s]);
        const int64_t length = s > 0 ? offsets[s] - offsets[s - 1] : -1;
        result.has_empty |= length == 0;
        result.longest = std::max(result.longest, length);
    }
    result.offsets = upload(offsets.data(), offsets.size() * sizeof(int32_t));
    result.ids = allocate_device(static_cast<size_t>(lengths.n) * sizeof(int32_t));
    ids_kernel<<<blocks_for(lengths.n), 256>>>(static_cast<int32_t *>(result.offsets.get()),
                                               lengths.n, static_cast<int32_t>(lengths.m),
                                               static_cast<int32_t *>(result.ids.get()));
    return result;
}

std::string name_of_file(const std::string &path) {
    std::string name = path.substr(path.find_last_of('/') + 1);
    std::replace(name.begin(), name.end(), ',', '_');
    return name;
}

std::vector<named_layout> layouts_of(const device_shape &lengths) {
    const int64_t n = lengths.n, m = lengths.m;
    return {
        {"ids", segops_sorted_ids(static_cast<int32_t *>(lengths.ids.get()), n, m), n},
        {"offsets", segops_offsets(static_cast<int32_t *>(lengths.offsets.get()), n, m), m + 1}};
}

device_array whole_numbers(scalar_kind kind, int64_t count, uint32_t seed) {
    device_array array = allocate_device(static_cast<size_t>(count) *
                                         (kind == kind_f64 || kind == kind_i64 ? 8 : 4));
    fill_kernel<<<blocks_for(count), 256>>>({kind, seed, false}, array.get(), count);
    return array;
}

workload make_workload(const pair_info *pair, const device_shape &lengths) {
    workload work = {pair, &lengths, 0, {}, {}, {}, {}};
    for (int &a = work.count; pair->arrays[a].type != nullptr; ++a) {
        work.bytes[a] = array_bytes(pair, a, lengths.n, lengths.m);
        work.arrays[a] = allocate_device(work.bytes[a]);
        work.pointers[a] = work.arrays[a].get();
        reset(work, a);
    }
    check(cudaDeviceSynchronize());
    return work;
}

void expect_arrays(workload &work, void *const *arrays) {
    for (int a = 0; a < work.count; ++a)
        if (is_written(&work.pair->arrays[a]))
            work.expected[a] = upload(arrays[a], work.bytes[a]);
}

void expect_from(workload &work, const std::function<void()> &enqueue) {
    enqueue();
    expect_arrays(work, work.pointers);
}

bool gives_expected(const workload &work, const std::function<void()> &enqueue) {
    for (int a = 0; a < work.count; ++a)
        if (work.expected[a] != nullptr)
            reset(work, a);
    enqueue();
    const std::string op = work.pair->op;
    const double least = op.rfind("log", 0) == 0 || op == "mean_var"              ? 1
                         : op == "softmax" && work.pair->type->scalar == kind_f16 ? 1e-4
                                                                                  : 0;
    int differs = 0;
    const device_array flag = upload(&differs, sizeof differs);
    for (int a = 0; a < work.count; ++a)
        if (work.expected[a] != nullptr)
            compare_kernel<<<blocks_for(scalars_in(work, a)), 256>>>(
                work.pair->arrays[a].type->scalar, work.pointers[a], work.expected[a].get(),
                scalars_in(work, a), least, static_cast<int *>(flag.get()));
    check(cudaMemcpy(&differs, flag.get(), sizeof differs, cudaMemcpyDefault));
    return differs == 0;
}
