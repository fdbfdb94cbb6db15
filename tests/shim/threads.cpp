/* The shim's device: fibers, and the steps at which they wait for each other. */
#include "threads.h"
#include "cuda_awbarrier_primitives.h"
#include "cuda_runtime.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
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

enum class step { warp_barrier, ballot, shuffle, pause, block_barrier, exit };

struct fiber {
    fiber_context context;
    step waiting_at;
    unsigned mask, offered;
    dim3 index;
};

/* The fibers of a resident block. They serve one block after another. */
struct resident_block {
    fiber fibers[max_threads];
    std::vector<std::unique_ptr<char[]>> stacks;
    unsigned ready[max_threads / 32]; /* the lanes of each warp that can run */
    dim3 index;
    std::vector<char> shared; /* while another block runs */
    int any;
};

std::deque<resident_block> residents; /* NOLINT(bugprone-throwing-static-initialization) */
resident_block *current;
fiber_context scheduler;
const std::function<void()> *kernel_body;
bool cooperates;
unsigned threads, running;     /* how many the block has, and which one runs */
unsigned exchanged[32], votes; /* of the running warp's latest step */

[[noreturn]] void die(const char *why) {
    (void)fprintf(stderr, "shim: %s (block %u, thread %u)\n", why, blockIdx.x, running);
    abort();
}

void wait_at(step where, unsigned mask, unsigned offered) {
    if ((mask >> running % 32 & 1) == 0)
        die("a lane is not in its own mask");
    fiber &self = current->fibers[running];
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
        if (first.waiting_at >= step::pause || (first.mask & released) != 0)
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

unsigned lanes_of(unsigned warp) {
    return 0xffffffffU >> (32 - std::min(threads - warp * 32, 32U));
}

/* Runs a warp up to a block barrier, its exit, or a lane's pause, which leaves that lane ready. */
void run_warp(unsigned warp, std::minstd_rand &random) {
    fiber *const lanes = current->fibers + size_t{warp} * 32;
    const unsigned present = lanes_of(warp);
    for (unsigned ready = std::exchange(current->ready[warp], 0); ready != 0;
         ready = release(lanes, present)) {
        const auto order = static_cast<unsigned>(random());
        for (unsigned turn = 0; turn < 32; ++turn) {
            running = warp * 32 + (turn * (order | 1) + (order >> 8)) % 32;
            if (ready >> running % 32 & 1) {
                threadIdx = lanes[running % 32].index;
                switch_to(scheduler, lanes[running % 32].context);
                if (lanes[running % 32].waiting_at == step::pause)
                    current->ready[warp] |= 1U << running % 32;
            }
        }
    }
    for (unsigned lane = 0; lane < 32 && current->ready[warp] == 0; ++lane)
        if (present >> lane & 1 && (lanes[lane].waiting_at != lanes[0].waiting_at ||
                                    lanes[lane].waiting_at < step::block_barrier))
            die("the lanes of a warp reached different steps");
}

std::vector<unsigned> shuffled(unsigned count, std::minstd_rand &random) {
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0U);
    std::shuffle(order.begin(), order.end(), random);
    return order;
}

enum class progress { some, none, finished };

/* Runs some of the current block's warps as far as they can go. */
progress run_block(std::minstd_rand &random) {
    const unsigned warps = (threads + 31) / 32;
    /* Some warps may dawdle, so that others get a barrier ahead. */
    const bool dawdles = random() % 2 == 0;
    for (const unsigned warp : shuffled(warps, random))
        if (current->ready[warp] != 0 && !(dawdles && random() % 2 == 0))
            run_warp(warp, random);
    if (std::any_of(current->ready, current->ready + warps, [](unsigned lanes) { return lanes; }))
        return progress::none;
    progress made = progress::finished; /* unless some wait at the barrier, for all that stay */
    for (unsigned warp = 0; warp < warps; ++warp) {
        if (current->fibers[size_t{warp} * 32].waiting_at == step::block_barrier) {
            current->ready[warp] = lanes_of(warp);
            made = progress::some;
        }
    }
    return made;
}

resident_block *start_block(size_t slot, dim3 index, size_t shared_bytes) {
    residents.resize(std::max(residents.size(), slot + 1));
    resident_block &block = residents[slot];
    while (block.stacks.size() < threads) {
        block.stacks.emplace_back(new char[stack_bytes]);
        prepare(block.fibers[block.stacks.size() - 1].context, block.stacks.back().get());
    }
    for (unsigned i = 0; i < threads; ++i)
        block.fibers[i].index =
            dim3(i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y);
    for (unsigned warp = 0; warp * 32 < threads; ++warp)
        block.ready[warp] = lanes_of(warp);
    block.index = index;
    block.shared.assign(shared_bytes, 0x7d);
    return &block;
}

/* Blocks take turns of random lengths, until all have finished. */
void run_together(std::vector<resident_block *> blocks, std::minstd_rand &random) {
    char *const shared = reinterpret_cast<char *>(segops_impl::shared_memory);
    for (size_t idle = 0; !blocks.empty();) {
        const auto chosen = blocks.begin() + static_cast<ptrdiff_t>(random() % blocks.size());
        current = *chosen;
        blockIdx = current->index;
        std::copy(current->shared.begin(), current->shared.end(), shared);
        progress made = progress::some;
        do {
            made = run_block(random);
            idle = made == progress::none ? idle + 1 : 0;
            if (idle > 5000 * blocks.size())
                die("threads wait for each other for ever");
        } while (made != progress::finished && (blocks.size() == 1 || random() % 3 != 0));
        std::copy_n(shared, current->shared.size(), current->shared.begin());
        if (made == progress::finished)
            blocks.erase(chosen);
    }
}

} // namespace

void shim_pause() { wait_at(step::pause, 0xffffffffU, 0); }

/* NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names */
void __syncthreads() { wait_at(step::block_barrier, 0xffffffffU, 0); }
void __nanosleep(unsigned) {
    if (!cooperates)
        die("a wait for a block that might not be resident");
    shim_pause();
}
int __syncthreads_or(int vote) {
    int &any = current->any;
    any = 0;
    __syncthreads();
    any |= vote;
    __syncthreads();
    const int result = any;
    __syncthreads();
    return result;
}
void __syncwarp(unsigned mask) { wait_at(step::warp_barrier, mask, 0); }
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
unsigned __match_any_sync(unsigned mask, unsigned long long value) {
    unsigned same = mask;
    for (const unsigned word : {static_cast<unsigned>(value), static_cast<unsigned>(value >> 32)}) {
        wait_at(step::shuffle, mask, word);
        for (unsigned lane = 0; lane < 32; ++lane)
            same &= ~(unsigned{exchanged[lane] != word} << lane);
    }
    return same;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void shim_run_grid(dim3 grid, dim3 size, size_t shared_bytes, bool is_cooperative,
                   const std::function<void()> &thread) {
    static std::minstd_rand random(1); /* NOLINT(bugprone-random-generator-seed): repeatable */
    cooperates = is_cooperative;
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
    std::vector<resident_block *> together;
    for (const unsigned block : shuffled(blocks, random)) {
        together.push_back(
            start_block(together.size(), dim3(block % grid.x, block / grid.x), shared_bytes));
        if (!cooperates || together.size() == blocks)
            run_together(std::exchange(together, {}), random);
    }
}
