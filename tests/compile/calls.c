/* A user's file, valid as C, C++ and CUDA: each generic name must pick the right typed call. The
 * tests also build it with MISTAKE set to a statement that must not compile. */
#ifndef __CUDACC__
#define real double /* as much simulation code does */
typedef struct float3 {
    float x, y, z;
} float3;
typedef struct double3 {
    double x, y, z;
} double3;
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include "segops.h"

#include <stdio.h>

static int failures;

static void expect(segops_status status, int right, int line) {
    if (status != SEGOPS_OK || !right) {
        printf("line %d: %s, result %s\n", line, segops_status_string(status),
               right ? "right" : "wrong");
        ++failures;
    }
}
#define EXPECT(call, right)                                                                        \
    do {                                                                                           \
        const segops_status status = call;                                                         \
        expect(status, right, __LINE__);                                                           \
    } while (0)

int main(void) {
    segops_context ctx;
    EXPECT(segops_init_cpu(&ctx), !segops_on_gpu(&ctx));

    const int ids[] = {0, 0};
    long long offsets[] = {0, 2};
    const int64_t wide_ids[] = {0, 0};
    const segops_segments seg = segops_sorted_ids(ids, 2, 1);
    const float x[] = {3, 5};
    double y[] = {3, 5};
    const segops_vec3f v[] = {{2, 3, 6}, {0, 0, 1}};
    const float3 cuda_v[] = {{2, 3, 6}, {0, 0, 1}};
    double3 cuda_w[] = {{2, 3, 6}, {0, 0, 1}};
    const segops_f16 h[] = {segops_f32_to_f16(3), segops_f32_to_f16(5)};
    float f[3];
    double d;
    long long big;
    int32_t small;
    segops_vec3f net;
    double3 cuda_net;
    segops_f16 half;

    EXPECT(segops_sum(&ctx, seg, x, f), f[0] == 8);
    EXPECT(segops_sum(&ctx, segops_offsets(offsets, 2, 1), y, &d), d == 8);
    EXPECT(segops_sum(&ctx, segops_sorted_ids(wide_ids, 2, 1), offsets, &big), big == 2);
    EXPECT(segops_sum(&ctx, seg, cuda_v, &net), net.z == 7);
    EXPECT(segops_mean(&ctx, seg, cuda_w, &cuda_net), cuda_net.z == 3.5);
    EXPECT(segops_mean(&ctx, seg, h, &half), segops_f16_to_f32(half) == 4);
    EXPECT(segops_component_sum(&ctx, seg, v, f), f[0] == 12);
    EXPECT(segops_dot(&ctx, seg, v, cuda_v, f), f[0] == 50);
    EXPECT(segops_inner_products(&ctx, seg, x, x, f, f + 1, f + 2), f[0] + f[1] + f[2] == 102);
    EXPECT(segops_max_norm(&ctx, seg, v, f), f[0] == 7);
    EXPECT(segops_rms_norm(&ctx, seg, cuda_w, &d), d == 5);
    EXPECT(segops_max(&ctx, seg, x, f), f[0] == 5);
    EXPECT(segops_min(&ctx, seg, y, &d), d == 3);
    EXPECT(segops_count(&ctx, seg, &small), small == 2);
    EXPECT(segops_count(&ctx, segops_uniform(9, 1), &big), big == 9);

    const segops_segments any = segops_unsorted_ids(ids, 2, 1);
    const segops_mat33f turn = {{{0, -1, 0}, {1, 0, 0}, {0, 0, 1}}};
    const int32_t by[] = {2, 0};
    segops_vec3f w[2];
    int64_t index[3];
    EXPECT(segops_broadcast(&ctx, any, x, f), f[1] == 3);
    EXPECT(segops_mul(&ctx, any, cuda_v, x, w), w[0].z == 18);
    EXPECT(segops_add(&ctx, any, v, v, w), w[1].z == 7);
    EXPECT(segops_add(&ctx, any, v, x, w), w[1].z == 4);
    EXPECT(segops_add(&ctx, any, x, v, w), w[1].z == 11);
    EXPECT(segops_add(&ctx, any, x, x, f), f[1] == 8);
    EXPECT(segops_add_scalar(&ctx, any, v, x, w), w[1].z == 4);
    EXPECT(segops_add_to_scalar(&ctx, any, x, v, w), w[1].z == 11);
    EXPECT(segops_sub(&ctx, any, x, x, f), f[1] == 2);
    EXPECT(segops_matvec(&ctx, any, v, &turn, w), w[0].x == 3 && w[0].y == -2);
    EXPECT(segops_transform(&ctx, any, v, &turn, w), w[0].x == -3 && w[0].y == 2);
    EXPECT(segops_axpy(&ctx, any, x, v, w), w[0].x == 3);
    EXPECT(segops_axpby(&ctx, any, x, x, x + 1, x, f), f[1] == 40);
    EXPECT(segops_div(&ctx, 2, x, by, f), f[0] == 1.5F && f[1] == 0);
    EXPECT(segops_ids_to_offsets(&ctx, seg, index), index[1] == 2);
    EXPECT(segops_offsets_to_ids(&ctx, segops_uniform(1, 3), index), index[1] == 1);
    EXPECT(segops_counts_to_offsets(&ctx, 2, offsets, index), index[1] == 0 && index[2] == 2);

    const uint8_t mask[] = {0, 1};
    segops_mat33f outer;
    EXPECT(segops_argmax(&ctx, seg, x, f, &big), f[0] == 5 && big == 1);
    EXPECT(segops_argmin(&ctx, seg, y, &d, index), d == 3 && index[0] == 0);
    EXPECT(segops_l2_norm(&ctx, segops_gather(segops_uniform(1, 1), offsets), x, f), f[0] == 3);
    EXPECT(segops_prod(&ctx, seg, x, f), f[0] == 15);
    EXPECT(segops_weighted_sum(&ctx, seg, x, v, &net), net.z == 23);
    EXPECT(segops_weighted_mean(&ctx, seg, y, y, &d), d == 4.25);
    EXPECT(segops_outer_sum(&ctx, seg, v, v, &outer), outer.m[2][2] == 37);
    EXPECT(segops_select(&ctx, 2, mask, index, &big), index[0] == 1 && big == 1);
    EXPECT(segops_sum(&ctx, segops_live(segops_subset(segops_uniform(1, 2), index, 2), &big), x, f),
           f[0] == 15 && f[1] == 5);

    size_t bytes;
    int32_t bounds[2], order[2];
    EXPECT(segops_group_bytes(any, &bytes), bytes == 0);
    EXPECT(segops_group(&ctx, any, bounds, order, NULL, 0), bounds[1] == 2 && order[1] == 1);
    EXPECT(segops_group(&ctx, any, offsets, index, f, sizeof f), offsets[1] == 2 && index[0] == 0);
    EXPECT(segops_cumsum(&ctx, segops_permute(seg, order), x, f), f[1] == 8);
    EXPECT(segops_cumsum_exclusive(&ctx, segops_permute(seg, index), by, bounds), bounds[1] == 2);
    EXPECT(segops_softmax(&ctx, segops_uniform(1, 2), x, f), f[1] == 1);
    EXPECT(segops_log_softmax(&ctx, segops_uniform(1, 2), x, f), f[1] == 0);
    EXPECT(segops_logsumexp(&ctx, segops_uniform(1, 1), y, &d), d == 3);
    EXPECT(segops_mean_var(&ctx, seg, x, 1, f, f + 1), f[0] == 4 && f[1] == 2);

    const segops_e4m3 tiny[] = {{0x38}, {0x40}};
    segops_bf16 ends[2];
    EXPECT(segops_sum(&ctx, seg, x, &d), d == 8);
    EXPECT(segops_weighted_sum(&ctx, seg, x, cuda_v, &cuda_net), cuda_net.z == 23);
    EXPECT(segops_dot(&ctx, seg, h, h, f), f[0] == 34);
    EXPECT(segops_reduce(&ctx, seg, SEGOPS_OP_MEAN, SEGOPS_TYPE_F32_TO_F64, x, &d), d == 4);
    EXPECT(segops_min_max(&ctx, seg, tiny, ends, ends + 1), segops_bf16_to_f32(ends[1]) == 2);
    EXPECT(segops_element_dot(&ctx, any, v, v, f), f[0] == 49 && f[1] == 6);
    EXPECT(segops_softmax_backward(&ctx, seg, x, x, f), f[0] == -93);
    EXPECT(segops_log_softmax_backward(&ctx, segops_uniform(1, 1), x, x, f), f[0] < -57);

    char scratch[1024];
    const segops_segments lent = segops_scratch(seg, scratch, sizeof scratch);
    const int32_t one = 1;
    const int64_t wide_one = 1;
    EXPECT(segops_sum(&ctx, segops_padded(&one, 2, 1), x, f), f[0] == 3);
    EXPECT(segops_sum(&ctx, segops_padded(&wide_one, 2, 1), x, f), f[0] == 3);
    EXPECT(segops_cumprod(&ctx, segops_reversed(seg), x, f), f[0] == 15 && f[1] == 5);
    EXPECT(segops_cummax(&ctx, seg, by, bounds), bounds[1] == 2);
    EXPECT(segops_cummin(&ctx, seg, x, f), f[1] == 3);
    EXPECT(segops_top_k(&ctx, seg, x, 1, f, &big), f[0] == 5 && big == 1);
    EXPECT(segops_bottom_k(&ctx, seg, h, 1, NULL, &big), big == 0);
    EXPECT(segops_sort(&ctx, lent, x, 1, f, NULL), f[0] == 5);
    EXPECT(segops_sort(&ctx, lent, by, 0, NULL, index), index[0] == 1);
    EXPECT(segops_quantile(&ctx, seg, y, 0.5, &d), d == 4);
    EXPECT(segops_compact(&ctx, seg, mask, bounds, order), bounds[1] == 1 && order[0] == 1);
    EXPECT(segops_compact(&ctx, seg, NULL, bounds, order), bounds[1] == 2);
#ifdef __cplusplus
    EXPECT(segops_sort(&ctx, lent, x, 0, nullptr, index), index[1] == 1);
#endif
#ifdef __CUDACC__
    const __half cuda_h[] = {__float2half(3), __float2half(5)};
    const __nv_bfloat16 cuda_b[] = {__float2bfloat16(3), __float2bfloat16(5)};
    __nv_bfloat16 brain;
    EXPECT(segops_sum(&ctx, seg, cuda_h, &half), segops_f16_to_f32(half) == 8);
    EXPECT(segops_max(&ctx, seg, cuda_b, &brain), __bfloat162float(brain) == 5);
#endif
#ifdef MISTAKE
    MISTAKE;
#endif
    return failures;
}
