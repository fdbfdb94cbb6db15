/* SEGOPS_PROGRAM, for a file that defines SEGOPS_CUSTOM.
 * docs/programs.md has the contract. */
#ifndef SEGOPS_IMPL_API_PROGRAM_H
#define SEGOPS_IMPL_API_PROGRAM_H

#include "../cpu/program.h"
#include "custom.h"
#include "team.h"

#define SEGOPS_PROGRAM(...) SEGOPS_IMPL_PROGRAM(__VA_ARGS__, segops_impl_always, ~)

static inline segops_status segops_impl_check_program(segops_context *ctx,
                                                      const segops_impl_layout *seg) {
    SEGOPS_IMPL_TRY(segops_impl_check_map(ctx, seg));
    SEGOPS_IMPL_TRY(segops_impl_check_without(ctx, seg, segops_impl_rowed | segops_impl_invariant));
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
                          SEGOPS_IMPL_USER_ON_GPU(program, name))

#endif
