/* Stands in for CUDA's barriers in shared memory. */
#ifndef SEGOPS_SHIM_CUDA_AWBARRIER_PRIMITIVES_H
#define SEGOPS_SHIM_CUDA_AWBARRIER_PRIMITIVES_H

#include <cstdint>

void shim_pause();

/* NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names */
struct __mbarrier_t {
    uint32_t count, arrivals;
};
typedef uint32_t __mbarrier_token_t;

inline void __mbarrier_init(__mbarrier_t *barrier, uint32_t count) { *barrier = {count, 0}; }
inline __mbarrier_token_t __mbarrier_arrive(__mbarrier_t *barrier) {
    return barrier->arrivals++ / barrier->count;
}
inline bool __mbarrier_test_wait(const __mbarrier_t *barrier, __mbarrier_token_t phase) {
    shim_pause();
    return barrier->arrivals / barrier->count > phase;
}
/* NOLINTEND(bugprone-reserved-identifier) */

#endif
