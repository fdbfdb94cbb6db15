/* The front door of an implementation file that nvcc compiles: both back ends. segops.h includes
 * it when SEGOPS_IMPLEMENTATION is defined. */
#ifndef SEGOPS_IMPL_CUH
#define SEGOPS_IMPL_CUH

#include "impl/api/with_cuda.cuh"
#include "impl/gpu/convert/group.cuh"
#include "impl/gpu/convert/histogram.cuh"
#include "impl/gpu/convert/offsets.cuh"
#include "impl/gpu/convert/prefix.cuh"
#include "impl/gpu/convert/scatter_softmax.cuh"
#include "impl/gpu/map/contraction.cuh"
#include "impl/gpu/order/order.cuh"
#ifndef SEGOPS_IMPL_PAIRS_ALONE
#include "impl/api/cuda_context.cuh"
#endif

/* Defines pair_arrays, the array_list of a pair's form. */
#define SEGOPS_IMPL_SPEC(pair_and_type, role, shape, name)                                         \
    SEGOPS_IMPL_SPEC_OF(SEGOPS_IMPL_IF_yes pair_and_type, role, shape, name)
#define SEGOPS_IMPL_SPEC_OPTION(type, name)
#define SEGOPS_IMPL_SPEC_OF(...) SEGOPS_IMPL_LISTED(__VA_ARGS__)
#define SEGOPS_IMPL_LISTED(args, type, role, shape, name)                                          \
    +segops_impl::array_list<segops_impl::array_spec<                                              \
        args, SEGOPS_IMPL_CONST(role) SEGOPS_IMPL_PART(role, shape, type), &args::name,            \
        segops_impl_role_##role, SEGOPS_IMPL_SHAPED(segops_, role, shape, type)>>()
#define SEGOPS_IMPL_CUDA_ARRAYS(op, pair, type)                                                    \
    typedef decltype(segops_impl::array_list<>() SEGOPS_IMPL_ARRAYS(                               \
        SEGOPS_IMPL_SPEC, op, (pair##_args, type))) pair##_arrays;

#define SEGOPS_IMPL_CUDA_FOLD(op, pair, math, type, needs)                                         \
    SEGOPS_IMPL_CUDA_ARRAYS(op, pair, type)                                                        \
    SEGOPS_IMPL_CUDA_REDUCTION(pair, pair##_args, math##_state, pair##_fetch, pair##_store,        \
                               segops_impl_always, segops_impl_whole_slot, needs, pair##_arrays)

/* `takes` is a map_takes. */
#define SEGOPS_IMPL_CUDA_MAP(op, pair, type, takes)                                                \
    SEGOPS_IMPL_CUDA_ARRAYS(op, pair, type)                                                        \
    SEGOPS_IMPL_CUDA_OP(                                                                           \
        pair, map_hooks<pair##_args, pair##_each, segops_impl_always,                              \
                        segops_impl::map_shape<pair##_arrays, segops_impl::map_takes::takes>>)

#define SEGOPS_IMPL_CUDA_CONTRACTION(op, pair, math, type)                                         \
    SEGOPS_IMPL_CUDA_ARRAYS(op, pair, type)                                                        \
    SEGOPS_IMPL_CUDA_REDUCTION(pair##_fold, pair##_args, math##_state, pair##_fetch, pair##_store, \
                               segops_impl_always, segops_impl_whole_slot,                         \
                               segops_impl_needs_elements, pair##_arrays)                          \
    SEGOPS_IMPL_CUDA_OP(pair, contraction_hooks<pair##_fold_op, pair##_each>)

#define SEGOPS_IMPL_CUDA_SCAN(op, pair, math, type, runs)                                          \
    SEGOPS_IMPL_CUDA_ARRAYS(op, pair, type)                                                        \
    SEGOPS_IMPL_CUDA_REDUCTION(pair##_fold, pair##_args, math##_state, pair##_fetch, nullptr,      \
                               segops_impl_always, nullptr, segops_impl_needs_elements,            \
                               pair##_arrays)                                                      \
    SEGOPS_IMPL_CUDA_OP(pair, scan_hooks<pair##_fold_op, runs, pair##_filler, pair##_load,         \
                                         pair##_lift, pair##_value, pair##_save>)

#define SEGOPS_IMPL_CUDA_RANK(bytes, wants, ...)                                                   \
    segops_impl::cuda_rank<segops_impl_this_file, bytes, wants>(__VA_ARGS__)

#include "impl/api/pairs.h"

#endif
