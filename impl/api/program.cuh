/* Hands a routine to the GPU's engine for programs, and its collectives to the team. */
#ifndef SEGOPS_IMPL_API_PROGRAM_CUH
#define SEGOPS_IMPL_API_PROGRAM_CUH

#include "../gpu/program/program.cuh"
#include "reducers.cuh"
#include "with_cuda.cuh"

namespace segops_impl {

template <class Args, auto routine, auto condition_hook>
struct program_hooks : scoped_hooks<Args, condition_hook> {
    /* Returns how many turns the team took. */
    static SEGOPS_IMPL_DEVICE uint32_t run(const Args &a, segops_team team) {
        routine(&a, &team);
        return team.impl.turn;
    }
};

template <class Join, class Value>
SEGOPS_IMPL_DEVICE void exchange_scalar(segops_team &team, Value &value) {
    constexpr bool adds = std::is_same_v<Join, sum_of_scalars>;
    if constexpr (adds && std::is_same_v<Value, segops_vec3f>) {
        exchange(team, &value, 1, [](Value a, Value b) { return segops_by_sum_vec3f_join(a, b); });
    } else if constexpr (adds && std::is_same_v<Value, segops_vec3d>) {
        exchange(team, &value, 1, [](Value a, Value b) { return segops_by_sum_vec3d_join(a, b); });
    } else {
        auto wide = widen(value);
        exchange(team, &wide, 1, Join());
        value = narrow<Value>(wide);
    }
}

/* With a constant count the loops unroll, and the array can stay in registers. */
template <class Real>
SEGOPS_IMPL_DEVICE void exchange_sums(segops_team &team, Real *array, int count) {
    constexpr int at_once = exchange_bytes / sizeof(Real);
    SEGOPS_IMPL_UNROLL
    for (int first = 0; first == 0 || first < count; first += at_once)
        exchange(team, array + first, count - first < at_once ? count - first : at_once,
                 sum_of_scalars());
}

} // namespace segops_impl

#define SEGOPS_IMPL_CUDA_PROGRAM(op, ...) SEGOPS_IMPL_CUDA_OP(op, program_hooks<__VA_ARGS__>)

/* A CUDA compiler knows which back end it is compiling for. Under the tests' shim, one copy of a
 * routine serves both. */
#if defined(__CUDA_ARCH__)
#define SEGOPS_IMPL_CUDA_TEAM(step, team, ...) segops_impl::step(__VA_ARGS__)
#elif defined(__NVCC__) || defined(__CUDA__)
#define SEGOPS_IMPL_CUDA_TEAM(...) (void)0
#else
#define SEGOPS_IMPL_CUDA_TEAM(step, team, ...)                                                     \
    ((team)->impl.kind != 0 ? segops_impl::step(__VA_ARGS__) : void())
#endif

#endif
