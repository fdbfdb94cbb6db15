/* The front door of an implementation file that nvcc compiles: both back ends. segops.h includes
 * it when SEGOPS_IMPLEMENTATION is defined. */
#ifndef SEGOPS_IMPL_CUH
#define SEGOPS_IMPL_CUH

#include "impl/convert.cuh"
#include "impl/histogram.cuh"
#include "impl/map.cuh"
#include "impl/reduce.cuh"
#ifndef SEGOPS_IMPL_PAIRS_ALONE
#include "impl/cuda_context.cuh"
#endif

#define SEGOPS_IMPL_CUDA(name, ...) segops_impl::cuda_##name(__VA_ARGS__)

/* Wraps a reduction's hooks in a type, so that the kernels inline them. */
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
    };

/* The same for a map, with a place in registers for each of its arrays. */
#define SEGOPS_IMPL_HELD(type, role, shape, name)                                                  \
    segops_impl::held_##role<SEGOPS_IMPL_PART(shape, type),                                        \
                             SEGOPS_IMPL_SHAPED(segops_, shape, type), pack, packs>                \
        name;
#define SEGOPS_IMPL_COUNT_INPUT(type, role, shape, name)                                           \
    +segops_impl::held_##role<char, char, 1, 1>::reads
#define SEGOPS_IMPL_VISIT(type, role, shape, name) visit(registers.name, arrays.name);
#define SEGOPS_IMPL_CUDA_MAP(op, pair, type)                                                       \
    struct pair##_op                                                                               \
        : segops_impl::map_shape<SEGOPS_IMPL_PART(whole, type), segops_##type,                     \
                                 0 SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_COUNT_INPUT, op, type)> {        \
        typedef pair##_args args;                                                                  \
        template <uint32_t pack, uint32_t packs>                                                   \
        struct held {                                                                              \
            SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_HELD, op, type)                                         \
        };                                                                                         \
        template <class Held, class Args, class Visit>                                             \
        static SEGOPS_IMPL_DEVICE void for_arrays(Held &registers, Args &arrays, Visit visit) {    \
            SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_VISIT, op, type)                                        \
        }                                                                                          \
        static __device__ void each(const args &a, int64_t i, int64_t s) {                         \
            pair##_each(&a, i, s);                                                                 \
        }                                                                                          \
    };

#include "impl/pairs.h"

#endif
