/* The shim's device: fibers, and the steps at which they wait for each other. */
#include "threads.h"
#include "cuda_runtime.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include <sanitizer/asan_interface.h>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace segops_impl {
/* NOLINTNEXTLINE(misc-use-internal-linkage): launch.cuh declares it */
uint4 shared_memory[(size_t{48} << 10) / sizeof(uint4)];
} // namespace segops_impl

namespace {

constexpr unsigned max_threads = 1024;
constexpr size_t stack_bytes = size_t{128} << 10;
alignas(64) char stacks[max_threads][stack_bytes];

[[noreturn]] void fiber_main();

} // namespace

#if defined(__x86_64__) && defined(__linux__)

/* swapcontext makes a system call each time, which is 30 times slower than this. */
extern "C" void shim_switch(void **save, void *resume);
asm(".text\n.globl shim_switch\nshim_switch:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

namespace {
typedef void *fiber_context;
void switch_to(fiber_context &from, fiber_context &to) { shim_switch(&from, to); }
void prepare(fiber_context &fiber, char *stack) {
    void **const frame = reinterpret_cast<void **>(stack + stack_bytes) - 8;
    frame[6] = reinterpret_cast<void *>(&fiber_main); /* after the six saved registers */
    frame[7] = nullptr;
    fiber = static_cast<void *>(frame);
}
} // namespace

#else

#include <ucontext.h>

namespace {
typedef ucontext_t fiber_context;
void switch_to(fiber_context &from, fiber_context &to) { swapcontext(&from, &to); }
void prepare(fiber_context &fiber, char *stack) {
    getcontext(&fiber);
    fiber.uc_stack.ss_sp = stack;
    fiber.uc_stack.ss_size = stack_bytes;
    makecontext(&fiber, fiber_main, 0);
}
} // namespace

#endif

namespace {

enum class step { warp_barrier, ballot, shuffle, block_barrier, exit };

struct fiber {
    fiber_context context;
    step waiting_at;
    unsigned mask, offered;
    dim3 index;
};

fiber fibers[max_threads];
fiber_context scheduler;
const std::function<void()> *kernel_body;
unsigned threads, running;     /* how many the block has, and which one runs */
unsigned exchanged[32], votes; /* of the running warp's latest step */

[[noreturn]] void die(const char *why) {
    (void)fprintf(stderr, "shim: %s (block %u, thread %u)\n", why, blockIdx.x, running);
    abort();
}

void wait_at(step where, unsigned mask, unsigned offered) {
    if ((mask >> running % 32 & 1) == 0)
        die("a lane is not in its own mask");
    fiber &self = fibers[running];
    self.mask = mask;
    self.waiting_at = where;
    self.offered = offered;
    switch_to(self.context, scheduler);
}

/* A fiber serves the same thread of every block. */
void fiber_main() {
    for (;;) {
        (*kernel_body)();
        wait_at(step::exit, 0xffffffffU, 0);
    }
}

/* Completes each step at which every lane of the mask waits, and returns those lanes. */
unsigned release(const fiber *lanes, unsigned present) {
    unsigned released = 0;
    votes = 0;
    for (unsigned left = present; left != 0; left &= left - 1) {
        const fiber &first = lanes[__builtin_ctz(left)];
        if (first.waiting_at >= step::block_barrier || (first.mask & released) != 0)
            continue;
        unsigned alike = 0;
        for (unsigned lane = 0; lane < 32; ++lane) {
            if ((first.mask & present) >> lane & 1 && lanes[lane].mask == first.mask &&
                lanes[lane].waiting_at == first.waiting_at) {
                alike |= 1U << lane;
                exchanged[lane] = lanes[lane].offered;
                votes |= (lanes[lane].offered & 1) << lane;
            }
        }
        released |= alike == first.mask ? alike : 0;
    }
    return released;
}

/* Runs a warp up to a block barrier or its exit, and says which. */
step run_warp(unsigned warp, std::minstd_rand &random) {
    fiber *const lanes = fibers + size_t{warp} * 32;
    const unsigned count = std::min(threads - warp * 32, 32U);
    const unsigned present = 0xffffffffU >> (32 - count);
    for (unsigned ready = present; ready != 0; ready = release(lanes, present)) {
        const auto order = static_cast<unsigned>(random());
        for (unsigned turn = 0; turn < 32; ++turn) {
            running = warp * 32 + (turn * (order | 1) + (order >> 8)) % 32;
            if (ready >> running % 32 & 1) {
                threadIdx = fibers[running].index;
                switch_to(scheduler, fibers[running].context);
            }
        }
    }
    for (unsigned lane = 0; lane < count; ++lane)
        if (lanes[lane].waiting_at != lanes[0].waiting_at ||
            lanes[lane].waiting_at < step::block_barrier)
            die("the lanes of a warp reached different steps");
    return lanes[0].waiting_at;
}

std::vector<unsigned> shuffled(unsigned count, std::minstd_rand &random) {
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0U);
    std::shuffle(order.begin(), order.end(), random);
    return order;
}

} // namespace

/* NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names */
void __syncthreads() { wait_at(step::block_barrier, 0xffffffffU, 0); }
int __syncthreads_or(int vote) {
    static int any;
    any = 0;
    __syncthreads();
    any |= vote;
    __syncthreads();
    const int result = any;
    __syncthreads();
    return result;
}
void __syncwarp() { wait_at(step::warp_barrier, 0xffffffffU, 0); }
unsigned __ballot_sync(unsigned mask, bool vote) {
    wait_at(step::ballot, mask, vote);
    return votes & mask;
}
unsigned __shfl_sync(unsigned mask, unsigned value, int source, int width) {
    wait_at(step::shuffle, mask, value);
    const auto within = static_cast<unsigned>(width - 1);
    const unsigned lane = (running % 32 & ~within) | (static_cast<unsigned>(source) & within);
    if ((mask >> lane & 1) == 0)
        die("a shuffle from a lane outside the mask");
    return exchanged[lane];
}
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int bits) {
    return __shfl_sync(mask, value, static_cast<int>(running) ^ bits);
}
/* NOLINTEND(bugprone-reserved-identifier) */

void shim_run_grid(dim3 grid, dim3 size, size_t shared_bytes, const std::function<void()> &thread) {
    static std::minstd_rand random(1); /* NOLINT(bugprone-random-generator-seed): repeatable */
    if (kernel_body == nullptr)
        for (unsigned i = 0; i < max_threads; ++i)
            prepare(fibers[i].context, stacks[i]);
    kernel_body = &thread;

    const unsigned blocks = grid.x * grid.y;
    threads = size.x * size.y * size.z;
    auto &shared = segops_impl::shared_memory;
    if (blocks == 0 || threads == 0 || threads > max_threads || shared_bytes > sizeof shared)
        die("a launch of a size that cannot run");
    ASAN_POISON_MEMORY_REGION(shared, sizeof shared);
    ASAN_UNPOISON_MEMORY_REGION(shared, shared_bytes);

    gridDim = grid;
    blockDim = size;
    for (unsigned i = 0; i < threads; ++i)
        fibers[i].index = dim3(i % size.x, i / size.x % size.y, i / size.x / size.y);
    for (const unsigned block : shuffled(blocks, random)) {
        blockIdx = dim3(block % grid.x, block / grid.x);
        memset(shared, 0x7d, shared_bytes);
        std::vector<unsigned> warps = shuffled((threads + 31) / 32, random);
        while (!warps.empty()) {
            const auto exits = [](unsigned warp) { return run_warp(warp, random) == step::exit; };
            warps.erase(std::remove_if(warps.begin(), warps.end(), exits), warps.end());
        }
    }
}
