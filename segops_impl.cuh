/* The front door of an implementation file that nvcc compiles: both back ends. segops.h includes
 * it when SEGOPS_IMPLEMENTATION is defined. */
#ifndef SEGOPS_IMPL_CUH
#define SEGOPS_IMPL_CUH

#include "impl/api/with_cuda.cuh"
#include "impl/gpu/convert/group.cuh"
#include "impl/gpu/convert/histogram.cuh"
#include "impl/gpu/convert/offsets.cuh"
#include "impl/gpu/convert/prefix.cuh"
#include "impl/gpu/rewrite/rewrite.cuh"
#ifndef SEGOPS_IMPL_PAIRS_ALONE
#include "impl/api/cuda_context.cuh"
#endif

/* A built-in map, with a place in registers for each of its arrays. `most` is a map_takes. */
#define SEGOPS_IMPL_HELD(type, role, shape, name)                                                  \
    segops_impl::held_##role<SEGOPS_IMPL_PART(shape, type),                                        \
                             SEGOPS_IMPL_SHAPED(segops_, shape, type), pack, packs>                \
        name;
#define SEGOPS_IMPL_COUNT_INPUT(type, role, shape, name)                                           \
    +segops_impl::held_##role<char, char, 1, 1>::reads
#define SEGOPS_IMPL_VISIT(type, role, shape, name) visit(registers.name, arrays.name);
#define SEGOPS_IMPL_CUDA_MAP(op, pair, type, most)                                                 \
    struct pair##_tiles                                                                            \
        : segops_impl::map_shape<SEGOPS_IMPL_PART(whole, type), segops_##type,                     \
                                 0 SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_COUNT_INPUT, op, type)> {        \
        static constexpr auto takes = segops_impl::map_takes::most;                                \
        template <uint32_t pack, uint32_t packs>                                                   \
        struct held {                                                                              \
            SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_HELD, op, type)                                         \
        };                                                                                         \
        template <class Held, class Args, class Visit>                                             \
        static SEGOPS_IMPL_DEVICE void for_arrays(Held &registers, Args &arrays, Visit visit) {    \
            SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_VISIT, op, type)                                        \
        }                                                                                          \
    };                                                                                             \
    typedef segops_impl::map_hooks<pair##_args, pair##_each, segops_impl_always, pair##_tiles>     \
        pair##_op;

#define SEGOPS_IMPL_CUDA_SCAN(pair, compute, runs)                                                 \
    SEGOPS_IMPL_CUDA_REDUCTION(pair##_fold, pair##_args, pair##_state, pair##_fetch, nullptr,      \
                               segops_impl_always, nullptr, segops_impl_needs_elements)            \
    typedef segops_impl::scan_hooks<pair##_fold_op, compute, runs, pair##_empty, pair##_load,      \
                                    pair##_lift, pair##_value, pair##_save>                        \
        pair##_op;

#include "impl/api/pairs.h"

#endif
