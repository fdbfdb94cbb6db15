/* User-defined operations beside the built-in ones, and a sparse product beside cuSPARSE. */
#define SEGOPS_CUSTOM
#include "studies.cuh"

#include <cusparse.h>

namespace {

struct arrays {
    const int32_t *column;
    const float *x, *y;
    float *out;
};

SEGOPS_FN float value(const arrays *a, int64_t i) { return a->x[i]; }
SEGOPS_FN float located_value(const arrays *a, segops_element e) { return a->x[e.index]; }
SEGOPS_FN float term(const arrays *a, int64_t i) { return a->x[i] * a->y[a->column[i]]; }
SEGOPS_FN void put(const arrays *a, segops_slot slot, float sum) { a->out[slot.segment] = sum; }
SEGOPS_FN void scale(const arrays *a, segops_element e) {
    a->out[e.index] = a->x[e.index] * a->y[e.segment];
}

SEGOPS_REDUCTION(brief_sum, arrays, segops_by_sum_f32, value, put);
SEGOPS_REDUCTION(full_sum, arrays, segops_by_sum_f32, located_value, put);
SEGOPS_REDUCTION(spmv, arrays, segops_by_sum_f32, term, put);
SEGOPS_MAP(user_mul, arrays, scale);

constexpr int64_t used_columns = 1 << 20;

/* Within `spread` of the diagonal. */
__global__ void columns_kernel(int32_t *column, int64_t n, uint32_t spread) {
    const int64_t i = thread_index();
    if (i < n)
        column[i] = static_cast<int32_t>(
            (i * used_columns / n + hash_of(static_cast<uint32_t>(i)) % spread) % used_columns);
}

void check_sparse(cusparseStatus_t status) {
    if (status != CUSPARSE_STATUS_SUCCESS)
        die(cusparseGetErrorString(status));
}

/* The matrix is declared n columns wide, since cuSPARSE refuses rows longer than that. */
double time_cusparse(study_run &run, cusparseHandle_t handle, cusparseSpMVAlg_t algorithm,
                     const device_shape &lengths, const arrays &a, const void *want) {
    const float one = 1, zero = 0;
    cusparseConstSpMatDescr_t matrix = nullptr;
    cusparseConstDnVecDescr_t in = nullptr;
    cusparseDnVecDescr_t out = nullptr;
    check_sparse(cusparseCreateConstCsr(&matrix, lengths.m, lengths.n, lengths.n,
                                        lengths.offsets.get(), a.column, a.x, CUSPARSE_INDEX_32I,
                                        CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    check_sparse(cusparseCreateConstDnVec(&in, lengths.n, a.y, CUDA_R_32F));
    check_sparse(cusparseCreateDnVec(&out, lengths.m, a.out, CUDA_R_32F));
    const auto call = [&](auto step, auto last) {
        check_sparse(step(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, in, &zero, out,
                          CUDA_R_32F, algorithm, last));
    };
    size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    const device_array scratch = allocate_device(bytes);
    call(cusparseSpMV_preprocess, scratch.get());
    const double us = run.checked_time(
        "cuSPARSE on " + lengths.name, [&] { call(cusparseSpMV, scratch.get()); }, a.out, want,
        lengths.m);
    check_sparse(cusparseDestroyDnVec(out));
    check_sparse(cusparseDestroyDnVec(in));
    check_sparse(cusparseDestroySpMat(matrix));
    return us;
}

} // namespace

void study_hooks(study_run &run) {
    run.for_large_shapes([&](const device_shape &lengths) {
        const int64_t n = lengths.n, m = lengths.m;
        const device_array x = whole_numbers(kind_f32, n, 0), y = whole_numbers(kind_f32, m, 1);
        const device_array out = whole_numbers(kind_f32, n + m, 2);
        const arrays a = {nullptr, as<float>(x), as<float>(y), as<float>(out)};
        for (const named_layout &layout : layouts_of(lengths)) {
            const auto compare = [&](const char *name, auto call, bool is_map) {
                const auto built_in = [&] {
                    check(is_map ? segops_mul(&run.ctx, layout.seg, a.x, a.y, a.out)
                                 : segops_sum(&run.ctx, layout.seg, a.x, a.out));
                };
                const int64_t words = is_map ? n : m;
                const double theirs = time_calls(run.stream, built_in);
                const device_array want = upload(a.out, static_cast<size_t>(words) * 4);
                const double ours = run.checked_time(
                    name, [&] { check(call(&run.ctx, layout.seg, a)); }, a.out, want.get(), words);
                run.record(
                    {"hooks",
                     name,
                     layout.name,
                     lengths.name,
                     n,
                     m,
                     ours,
                     floor_of(run.limits, 4 * (layout.entries + (is_map ? 2 * n : n) + m), is_map),
                     {{"built-in", theirs}}});
            };
            compare("brief sum", brief_sum, false);
            compare("full sum", full_sum, false);
            compare("user mul", user_mul, true);
        }
    });
}

void study_spmv(study_run &run) {
    cusparseHandle_t handle = nullptr;
    check_sparse(cusparseCreate(&handle));
    check_sparse(cusparseSetStream(handle, run.stream));
    run.for_large_shapes([&](const device_shape &lengths) {
        const int64_t n = lengths.n, m = lengths.m;
        const device_array x = whole_numbers(kind_f32, n, 0), y = whole_numbers(kind_f32, n, 1);
        const device_array column = whole_numbers(kind_i32, n, 2),
                           out = whole_numbers(kind_f32, m, 3);
        const arrays a = {as<int32_t>(column), as<float>(x), as<float>(y), as<float>(out)};
        const segops_segments rows = segops_offsets(as<int32_t>(lengths.offsets), n, m);
        for (const uint32_t spread : {uint32_t{used_columns}, 1024U}) {
            columns_kernel<<<blocks_for(n), 256>>>(as<int32_t>(column), n, spread);
            const double ours = time_calls(run.stream, [&] { check(spmv(&run.ctx, rows, a)); });
            const device_array want = upload(a.out, static_cast<size_t>(m) * 4);
            run.record({"spmv",
                        spread == used_columns ? "random columns" : "banded columns",
                        "offsets",
                        lengths.name,
                        n,
                        m,
                        ours,
                        floor_of(run.limits, 4 * (2 * n + 2 * m + used_columns), false),
                        {{"cuSPARSE ALG1", time_cusparse(run, handle, CUSPARSE_SPMV_CSR_ALG1,
                                                         lengths, a, want.get())},
                         {"cuSPARSE ALG2", time_cusparse(run, handle, CUSPARSE_SPMV_CSR_ALG2,
                                                         lengths, a, want.get())}}});
        }
    });
    check_sparse(cusparseDestroy(handle));
}
