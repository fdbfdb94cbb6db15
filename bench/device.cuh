/* Device memory, timing, and the machine's own limits. */
#ifndef SEGOPS_BENCH_DEVICE_CUH
#define SEGOPS_BENCH_DEVICE_CUH

#include "segops.h"

#include <functional>
#include <memory>
#include <string>

[[noreturn]] void die(const std::string &why);
void check(cudaError_t error);
void check(segops_status status);

typedef std::shared_ptr<void> device_array;
device_array allocate_device(size_t bytes);
device_array upload(const void *host, size_t bytes);

/* Microseconds for one `enqueue`: the median over replays of a graph that has so many calls. */
double median_replay(cudaStream_t stream, const std::function<void()> &enqueue, int calls,
                     size_t replays);
/* The same, with enough of both to hide the noise. */
double time_calls(cudaStream_t stream, const std::function<void()> &enqueue);

/* Enqueues the yardstick of softmax: a copy with a thread for every 16 bytes. */
std::function<void()> plain_copy(const void *from, void *to, size_t bytes, cudaStream_t stream);

struct machine_limits {
    double read_bytes_per_us, copy_bytes_per_us, launch_us;
};
machine_limits measure_limits(cudaStream_t stream);

inline double floor_of(const machine_limits &limits, int64_t bytes, bool is_map) {
    return static_cast<double>(bytes) /
               (is_map ? limits.copy_bytes_per_us : limits.read_bytes_per_us) +
           limits.launch_us;
}

inline unsigned blocks_for(int64_t threads) { return static_cast<unsigned>(threads / 256 + 1); }
inline __device__ int64_t thread_index() { return int64_t{blockIdx.x} * 256 + threadIdx.x; }

#endif
