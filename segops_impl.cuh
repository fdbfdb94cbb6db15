/* The front door of an implementation file that nvcc compiles: both back ends. segops.h includes
 * it when SEGOPS_IMPLEMENTATION is defined. */
#ifndef SEGOPS_IMPL_CUH
#define SEGOPS_IMPL_CUH

#include "impl/reduce.cuh"
#ifndef SEGOPS_IMPL_PAIRS_ALONE
#include "impl/cuda_context.cuh"
#endif

#define SEGOPS_IMPL_CUDA(name, ...) segops_impl::cuda_##name(__VA_ARGS__)

/* Defines pair_on_gpu from the pair's hooks, wrapped in a type so that the kernels inline them. */
#define SEGOPS_IMPL_CUDA_REDUCTION(pair, reads_elements, reads_lengths)                            \
    struct pair##_op {                                                                             \
        typedef pair##_args args;                                                                  \
        typedef pair##_state state;                                                                \
        static constexpr bool fetches = reads_elements, measures = reads_lengths;                  \
        static __device__ state identity() { return pair##_identity(); }                           \
        static __device__ state join(state a, state b) { return pair##_join(a, b); }               \
        static __device__ state fetch(const args &a, int64_t i) { return pair##_fetch(&a, i); }    \
        static __device__ void store(const args &a, segops_impl_slot slot, state total) {          \
            pair##_store(&a, slot, total);                                                         \
        }                                                                                          \
    };                                                                                             \
    static segops_status pair##_on_gpu(segops_context *ctx, segops_impl_layout seg,                \
                                       pair##_args args) {                                         \
        return segops_impl::reduce<pair##_op>(ctx, seg, args);                                     \
    }

#include "impl/pairs.h"

#endif
