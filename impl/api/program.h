/* SEGOPS_PROGRAM and what a routine may use, for a file that defines SEGOPS_CUSTOM.
 * docs/programs.md has the contract. */
#ifndef SEGOPS_IMPL_API_PROGRAM_H
#define SEGOPS_IMPL_API_PROGRAM_H

#include "../cpu/program.h"
#include "custom.h"

/* One statement, so that break and continue work in it. */
#define SEGOPS_FOR(team, i)                                                                        \
    SEGOPS_IMPL_MEMBER_LOOP                                                                        \
    for (int64_t segops_impl_at_##i = (team)->begin + (team)->rank, i = 0;                         \
         segops_impl_team_element(team, segops_impl_at_##i, &i);                                   \
         segops_impl_at_##i += (team)->size)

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

/* ---- Collectives. A team of one already has every total. ----------------------------------- */

SEGOPS_IMPL_FN void segops_team_sync(segops_team *team) {
    (void)team;
    SEGOPS_IMPL_CUDA_TEAM(await_team, team, *team);
}

#ifdef __cplusplus

#define SEGOPS_IMPL_TEAM_SCALARS(name)                                                             \
    template <class Value>                                                                         \
    SEGOPS_IMPL_FN Value segops_team_##name(segops_team *team, Value value) {                      \
        (void)team;                                                                                \
        SEGOPS_IMPL_CUDA_TEAM(exchange_scalar<segops_impl::name##_of_scalars>, team, *team,        \
                              value);                                                              \
        return value;                                                                              \
    }
SEGOPS_IMPL_TEAM_SCALARS(sum)
SEGOPS_IMPL_TEAM_SCALARS(max)
SEGOPS_IMPL_TEAM_SCALARS(min)

template <class State, class Join>
SEGOPS_IMPL_FN State segops_team_reduce(segops_team *team, State state, Join join) {
    static_assert(sizeof(State) <= SEGOPS_MAX_STATE_BYTES && alignof(State) <= 16,
                  "segops_team_reduce: a state has up to 128 bytes, aligned to at most 16");
    (void)team, (void)join;
    SEGOPS_IMPL_CUDA_TEAM(exchange, team, *team, &state, 1, join);
    return state;
}

#define SEGOPS_IMPL_TEAM_ARRAYS(real)                                                              \
    SEGOPS_IMPL_FN void segops_team_sum_array(segops_team *team, real *array, int count) {         \
        (void)team, (void)array, (void)count;                                                      \
        SEGOPS_IMPL_CUDA_TEAM(exchange_sums, team, *team, array, count);                           \
    }
SEGOPS_IMPL_TEAM_ARRAYS(float)  /* NOLINT(readability-non-const-parameter): a GPU writes it */
SEGOPS_IMPL_TEAM_ARRAYS(double) /* NOLINT(readability-non-const-parameter) */

#else

#define segops_team_sum(team, ...) (segops_team_sync(team), (__VA_ARGS__))
#define segops_team_max(team, ...) (segops_team_sync(team), (__VA_ARGS__))
#define segops_team_min(team, ...) (segops_team_sync(team), (__VA_ARGS__))
#define segops_team_reduce(team, state, join)                                                      \
    (segops_team_sync(team), (void)(join), (void)sizeof(struct {                                   \
         _Static_assert(sizeof((join)(state, state)) <= SEGOPS_MAX_STATE_BYTES,                    \
                        "segops_team_reduce: a state has up to 128 bytes");                        \
         char segops_impl_member;                                                                  \
     }),                                                                                           \
     (state))
#define segops_team_sum_array(team, array, count)                                                  \
    (segops_team_sync(team), (void)_Generic((array), float *: 0, double *: 0), (void)(count))

#endif

/* ---- The call ------------------------------------------------------------------------------ */

#define SEGOPS_PROGRAM(...) SEGOPS_IMPL_PROGRAM(__VA_ARGS__, segops_impl_always, ~)

static inline segops_status segops_impl_check_program(segops_context *ctx,
                                                      const segops_impl_layout *seg) {
    SEGOPS_IMPL_TRY(segops_impl_check_map(ctx, seg));
    SEGOPS_IMPL_TRY(segops_impl_check_without(ctx, seg, segops_impl_rowed));
    return segops_impl_check_ordered(ctx, seg);
}

#define SEGOPS_IMPL_CPU_PROGRAM(op, args, routine, condition)                                      \
    SEGOPS_IMPL_CONDITION(op, args, condition)                                                     \
    static inline void op##_routine(const void *segops_impl_a, segops_team *segops_impl_t) {       \
        routine((const args *)segops_impl_a, segops_impl_t);                                       \
    }                                                                                              \
    SEGOPS_IMPL_ON_CPU(op, args) {                                                                 \
        return segops_impl_cpu_program(op##_routine, op##_wanted, &segops_impl_a,                  \
                                       segops_impl_seg);                                           \
    }

#define SEGOPS_IMPL_PROGRAM(name, args, routine, condition, ...)                                   \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_IS(routine, void (*)(const args *, segops_team *)),             \
                       #name ": " #routine " must return void and take const " #args               \
                             " * and segops_team *");                                              \
    SEGOPS_IMPL_ASSERT_CONDITION(name, args, condition);                                           \
    SEGOPS_IMPL_UNLESS_GPU_ONLY(SEGOPS_IMPL_CPU_PROGRAM, segops_impl_user_##name, args, routine,   \
                                condition)                                                         \
    SEGOPS_IMPL_CUDA_PROGRAM(segops_impl_user_##name, args, routine, condition)                    \
    SEGOPS_IMPL_USER_CALL(name, args, segops_impl_check_program, false,                            \
                          SEGOPS_IMPL_CUDA(program<segops_impl_user_##name##_op>, segops_impl_ctx, \
                                           segops_impl_seg.impl, segops_impl_a,                    \
                                           segops_impl_longest(&segops_impl_seg)))

#endif
