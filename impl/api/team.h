/* What a program's routine may use: SEGOPS_FOR and the collectives. A team of one already has every
 * total, so on the CPU they only check their types, by the GPU's rules. */
#ifndef SEGOPS_IMPL_API_TEAM_H
#define SEGOPS_IMPL_API_TEAM_H

#include "custom.h"

#define SEGOPS_IMPL_NOT_NESTED "SEGOPS_FOR cannot nest: write the inner loop from begin and length"
#define SEGOPS_IMPL_NOT_SCALAR                                                                     \
    "a team's sum, max and min take scalars, and the sum vec3f and vec3d: use segops_team_reduce"
#define SEGOPS_IMPL_NOT_STATE                                                                      \
    "segops_team_reduce: a state has up to 128 bytes, aligned to at most 16"

/* One statement, so that break and continue work in it. Its counter hides the function of the same
 * name, which is how an inner one can tell that it would get only this member's share. */
#define SEGOPS_FOR(team, i)                                                                        \
    SEGOPS_IMPL_MEMBER_LOOP                                                                        \
    for (int64_t i = SEGOPS_IMPL_ZERO_UNLESS_NESTED,                                               \
                 segops_impl_at = (team)->begin + (team)->rank;                                    \
         segops_impl_team_element(team, segops_impl_at, &i); segops_impl_at += (team)->size)
SEGOPS_IMPL_FN void segops_impl_at(void) {}
#ifdef __NVCC__
#pragma nv_diag_suppress 780 /* that before C++98 a counter outlived its loop */
#endif

/* A member has so few elements that unrolling would only cost registers. */
#ifdef __CUDA_ARCH__
#define SEGOPS_IMPL_MEMBER_LOOP _Pragma("unroll 1")
#else
#define SEGOPS_IMPL_MEMBER_LOOP
#endif

/* Whether position `at` is still in the segment. If so, *i is where its element lies. */
SEGOPS_IMPL_FN bool segops_impl_team_element(const segops_team *team, int64_t at, int64_t *i) {
    if (at >= team->begin + team->length)
        return false;
    *i = team->impl.order == NULL ? at
                                  : segops_impl_read(team->impl.order, team->impl.order_bytes, at);
    return true;
}

SEGOPS_IMPL_FN void segops_team_sync(segops_team *team) {
    (void)team;
    SEGOPS_IMPL_CUDA_TEAM(await_team, team, *team);
}

#ifdef __cplusplus

#include <type_traits>

namespace segops_impl {

template <class Counter>
struct unless_nested {
    static_assert(std::is_function<Counter>::value, SEGOPS_IMPL_NOT_NESTED);
    static constexpr int64_t zero = 0;
};

/* The type of a total. A comparison is an int in C, so its sum must be a count here too. */
template <class Value, bool adds>
struct total_of_scalars {
    static_assert(std::is_arithmetic<Value>::value || same<Value, segops_f16>::value ||
                      same<Value, segops_bf16>::value || same<Value, __half>::value ||
                      same<Value, __nv_bfloat16>::value ||
                      (adds &&
                       (same<Value, segops_vec3f>::value || same<Value, segops_vec3d>::value)),
                  SEGOPS_IMPL_NOT_SCALAR);
    typedef typename std::conditional<same<Value, bool>::value, int, Value>::type type;
};

template <class State, class Join>
SEGOPS_IMPL_FN State team_reduce(segops_team *team, State state, Join join) {
    static_assert(sizeof(State) <= SEGOPS_MAX_STATE_BYTES && alignof(State) <= 16,
                  SEGOPS_IMPL_NOT_STATE);
    (void)team, (void)join;
    SEGOPS_IMPL_CUDA_TEAM(exchange, team, *team, &state, 1, join);
    return state;
}

} // namespace segops_impl

#define SEGOPS_IMPL_ZERO_UNLESS_NESTED segops_impl::unless_nested<decltype(segops_impl_at)>::zero

#define SEGOPS_IMPL_TEAM_SCALARS(name, adds)                                                       \
    template <class Value>                                                                         \
    SEGOPS_IMPL_FN typename segops_impl::total_of_scalars<Value, adds>::type segops_team_##name(   \
        segops_team *team, Value value) {                                                          \
        typename segops_impl::total_of_scalars<Value, adds>::type total = value;                   \
        (void)team;                                                                                \
        SEGOPS_IMPL_CUDA_TEAM(exchange_scalar<segops_impl::name##_of_scalars>, team, *team,        \
                              total);                                                              \
        return total;                                                                              \
    }
SEGOPS_IMPL_TEAM_SCALARS(sum, true)
SEGOPS_IMPL_TEAM_SCALARS(max, false)
SEGOPS_IMPL_TEAM_SCALARS(min, false)

/* nvcc notices a join that lacks SEGOPS_FN only where it is called by name. */
#ifdef __CUDACC__
#define segops_team_reduce(team, state, ...)                                                       \
    segops_impl::team_reduce(team, state, [&](auto segops_impl_a, auto segops_impl_b) {            \
        return (__VA_ARGS__)(segops_impl_a, segops_impl_b);                                        \
    })
#else
#define segops_team_reduce(team, state, ...) segops_impl::team_reduce(team, state, __VA_ARGS__)
#endif

#define SEGOPS_IMPL_TEAM_ARRAYS(real)                                                              \
    SEGOPS_IMPL_FN void segops_team_sum_array(segops_team *team, real *array, int count) {         \
        (void)team, (void)array, (void)count;                                                      \
        SEGOPS_IMPL_CUDA_TEAM(exchange_sums, team, *team, array, count);                           \
    }
SEGOPS_IMPL_TEAM_ARRAYS(float)  /* NOLINT(readability-non-const-parameter): a GPU writes it */
SEGOPS_IMPL_TEAM_ARRAYS(double) /* NOLINT(readability-non-const-parameter) */

#else

/* clang-format off */
/* An assertion as an expression, which is 0. */
#define SEGOPS_IMPL_ZERO_IF(holds, message)                                                        \
    (0 * (int)sizeof(struct { _Static_assert(holds, message); char segops_impl_member; }))
#define SEGOPS_IMPL_ZERO_UNLESS_NESTED                                                             \
    (int64_t)SEGOPS_IMPL_ZERO_IF(_Generic(segops_impl_at, int64_t: 0, default: 1),                 \
                                 SEGOPS_IMPL_NOT_NESTED)

#define SEGOPS_IMPL_TEAM_SCALAR(team, adds, value)                                                 \
    (segops_team_sync(team), (void)SEGOPS_IMPL_ZERO_IF(_Generic(value,                             \
        bool: 1, char: 1, signed char: 1, unsigned char: 1, short: 1, unsigned short: 1, int: 1,   \
        unsigned: 1, long: 1, unsigned long: 1, long long: 1, unsigned long long: 1, float: 1,     \
        double: 1, segops_f16: 1, segops_bf16: 1, segops_vec3f: adds, segops_vec3d: adds,          \
        default: 0), SEGOPS_IMPL_NOT_SCALAR), value)
#define segops_team_sum(team, ...) SEGOPS_IMPL_TEAM_SCALAR(team, 1, (__VA_ARGS__))
#define segops_team_max(team, ...) SEGOPS_IMPL_TEAM_SCALAR(team, 0, (__VA_ARGS__))
#define segops_team_min(team, ...) SEGOPS_IMPL_TEAM_SCALAR(team, 0, (__VA_ARGS__))

#define segops_team_reduce(team, state, join)                                                      \
    (segops_team_sync(team), (void)(join),                                                         \
     (void)SEGOPS_IMPL_ZERO_IF(sizeof((join)(state, state)) <= SEGOPS_MAX_STATE_BYTES,             \
                               SEGOPS_IMPL_NOT_STATE), (state))
#define segops_team_sum_array(team, array, count)                                                  \
    (segops_team_sync(team), (void)_Generic((array), float *: 0, double *: 0), (void)(count))
/* clang-format on */

#endif
#endif
