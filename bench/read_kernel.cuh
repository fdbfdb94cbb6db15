/* The streaming read that sets the floor of a reduction, in blocks of 256 threads. */
#ifndef SEGOPS_BENCH_READ_KERNEL_CUH
#define SEGOPS_BENCH_READ_KERNEL_CUH

#include <cstdint>

template <int depth>
__global__ void read_kernel(const uint4 *from, unsigned *sink) {
    unsigned bits = 0;
    for (int i = 0; i < depth; ++i) {
        const uint4 word = from[(int64_t{blockIdx.x} * depth + i) * 256 + threadIdx.x];
        bits |= word.x | word.y | word.z | word.w;
    }
    if (bits != 0)
        *sink = bits;
}

#endif
