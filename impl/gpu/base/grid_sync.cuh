/* Counters through which blocks learn of each other's work. Only a cooperative launch may wait,
 * because only there is every block sure to be resident. */
#ifndef SEGOPS_IMPL_GPU_BASE_GRID_SYNC_CUH
#define SEGOPS_IMPL_GPU_BASE_GRID_SYNC_CUH

#include "warp.cuh"

namespace segops_impl {

/* Whoever awaits the new value, and acquires, sees what this thread wrote, and what it saw through
 * barriers. */
template <class Counter>
SEGOPS_IMPL_DEVICE void add_release(Counter *counter, uint32_t amount) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Counter) == 4)
        asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(counter), "r"(amount)
                     : "memory");
    else
        asm volatile("red.release.gpu.global.add.u64 [%0], %1;" ::"l"(counter), "l"(Counter{amount})
                     : "memory");
#else
    atomicAdd(counter, Counter{amount});
#endif
}

/* Whether this is the last of `count` to arrive. If so, it sees what the others wrote before they
 * arrived, and *arrivals has wrapped to zero. */
SEGOPS_IMPL_DEVICE bool arrives_last(uint32_t *arrivals, uint32_t count) {
    uint32_t earlier = 0;
#ifdef __CUDA_ARCH__
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(arrivals), "r"(count - 1)
                 : "memory");
#else
    earlier = atomicInc(arrivals, count - 1);
#endif
    return earlier == count - 1;
}

/* After await_value, makes visible what was written before the matching add_release. It empties the
 * multiprocessor's L1 cache for its other blocks too, so it is no part of the polling. */
SEGOPS_IMPL_DEVICE void acquire() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12080
    asm volatile("fence.acquire.gpu;" ::: "memory");
#elif defined(__CUDA_ARCH__)
    __threadfence();
#endif
}

/* Returns the first value of the counter that `suffices`. */
template <class Counter, class Suffices>
SEGOPS_IMPL_DEVICE Counter await_value(const Counter *counter, Suffices suffices) {
    Counter value;
    do {
#ifdef __CUDA_ARCH__
        if constexpr (sizeof(Counter) == 4)
            asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];"
                         : "=r"(value)
                         : "l"(counter)
                         : "memory");
        else
            asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                         : "=l"(value)
                         : "l"(counter)
                         : "memory");
#else
        __nanosleep(0); /* on a CPU, the other blocks run meanwhile */
        value = *counter;
#endif
    } while (!suffices(value));
    return value;
}

/* One thread of each block calls this. It returns once the counter has had `all` arrivals. */
SEGOPS_IMPL_DEVICE void meet(uint32_t *arrivals, uint32_t all) {
    add_release(arrivals, 1);
    await_value(arrivals,
                [&](uint32_t arrived) { return static_cast<int32_t>(arrived - all) >= 0; });
    acquire();
}

} // namespace segops_impl

#endif
