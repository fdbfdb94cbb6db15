/* The CPU's engine for programs: a team of one takes each segment in turn. */
#ifndef SEGOPS_IMPL_CPU_PROGRAM_H
#define SEGOPS_IMPL_CPU_PROGRAM_H

#include "scope.h"

typedef void segops_impl_cpu_routine(const void *args, segops_team *team);

/* Needs m > 0. Returns false if it met broken segments. */
SEGOPS_IMPL_INLINE bool segops_impl_cpu_program(segops_impl_cpu_routine *routine,
                                                segops_impl_cpu_condition *wanted, const void *args,
                                                segops_impl_layout seg) {
    segops_impl_cpu_cursor at = segops_impl_cpu_open(&seg);
    while (segops_impl_cpu_next(&at, &seg, wanted, args)) {
        segops_team team =
            segops_impl_team_of(&seg, at.segment, at.place, at.begin, at.end - at.begin);
        routine(args, &team);
    }
    return at.sound;
}

#endif
