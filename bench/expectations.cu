#include "expectations.cuh"

#include <algorithm>
#include <atomic>
#include <thread>

namespace {

/* The elements and segments, or the scalars, that a thread takes at a time. */
constexpr int64_t piece_size = int64_t{1} << 21;

size_t padded_bytes(const bench_case &of, int array) {
    return (array_bytes(of.pair, array, of.lengths->n, of.lengths->m) + 255) / 256 * 256;
}

size_t output_bytes(const bench_case &of) {
    size_t bytes = 0;
    for (int a = 0; of.pair->arrays[a].type != nullptr; ++a)
        bytes += is_written(&of.pair->arrays[a]) ? padded_bytes(of, a) : 0;
    return bytes;
}

void fill(sequence values, void *array, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
        values.write(array, i);
}

/* The segment after a piece that starts with segment `first`. */
int64_t end_of_piece(const shape &lengths, int64_t first) {
    const int64_t *const begin = lengths.offsets + first;
    const int64_t *const limit = lengths.offsets + std::min(first + piece_size, lengths.m);
    return std::lower_bound(begin, limit, *begin + piece_size) - lengths.offsets;
}

void compute_piece(const bench_case &of, void *const *arrays, int64_t first, int64_t end) {
    const shape &lengths = *of.lengths;
    for (int a = 0; of.pair->arrays[a].type != nullptr; ++a) {
        const int parts = of.pair->arrays[a].type->parts;
        if (of.pair->arrays[a].role == role_update)
            fill(sequence_of(of.pair, a), arrays[a], lengths.offsets[first] * parts,
                 lengths.offsets[end] * parts);
    }
    segops_context cpu;
    const segops_segments all = segops_offsets(lengths.offsets, lengths.n, lengths.m);
    check(segops_init_cpu(&cpu));
    check(of.pair->call(&cpu, segops_range(all, first, end), arrays));
    check(segops_sync(&cpu));
}

} // namespace

/* A container may be allowed fewer cores than it can see, and more than 16 would gain nothing. */
void in_parallel(size_t count, const std::function<void(size_t)> &each) {
    std::atomic<size_t> next = 0;
    std::vector<std::thread> threads(std::clamp(std::thread::hardware_concurrency(), 3U, 16U) - 2);
    for (std::thread &thread : threads)
        thread = std::thread([&] {
            for (size_t k = next++; k < count; k = next++)
                each(k);
        });
    for (std::thread &thread : threads)
        thread.join();
}

cpu_expectations::cpu_expectations(const std::vector<bench_case> &cases) {
    if (cases.empty())
        return;
    for (const bench_case &each : cases)
        jobs.push_back({each, 0, {}, {}});
    const size_t bytes = plan_batches();
    ahead = std::async(std::launch::async, [this] { make_inputs(); });
    while (buffers.size() < 2 && buffers.size() <= jobs.back().batch) {
        void *memory = nullptr;
        if (cudaMallocHost(&memory, bytes) == cudaSuccess) {
            buffers.emplace_back(static_cast<char *>(memory),
                                 [](void *old) { check(cudaFreeHost(old)); });
        } else { /* pageable memory is only slower */
            (void)cudaGetLastError();
            buffers.emplace_back(static_cast<char *>(allocate(bytes)), free);
        }
    }
    ahead.get();
    for (job &each : jobs)
        for (int a = 0; each.pair->arrays[a].type != nullptr; ++a)
            each.arrays[a] = is_written(&each.pair->arrays[a])
                                 ? buffers[each.batch % 2].get() + each.starts[a]
                                 : inputs.at(sequence_of(each.pair, a)).get();
    ahead = std::async(std::launch::async, [this] { compute(0); });
}

/* Returns the size of the largest. A batch keeps to one shape, so that the first is ready soon. */
size_t cpu_expectations::plan_batches() {
    size_t limit = size_t{1} << 30;
    for (const job &each : jobs)
        limit = std::max(limit, output_bytes(each));
    size_t batch = 0, used = 0, most = 0;
    const shape *lengths = jobs[0].lengths;
    for (job &each : jobs) {
        if (each.lengths != lengths || used + output_bytes(each) > limit) {
            ++batch;
            used = 0;
        }
        lengths = each.lengths;
        each.batch = batch;
        for (int a = 0; each.pair->arrays[a].type != nullptr; ++a) {
            each.starts[a] = used;
            used += is_written(&each.pair->arrays[a]) ? padded_bytes(each, a) : 0;
        }
        most = std::max(most, used);
    }
    return most;
}

void cpu_expectations::make_inputs() {
    struct extent {
        int64_t scalars;
        size_t scalar_bytes;
    };
    std::map<sequence, extent> longest;
    for (const job &each : jobs) {
        for (int a = 0; each.pair->arrays[a].type != nullptr; ++a) {
            const array_info &array = each.pair->arrays[a];
            if (is_written(&array))
                continue;
            extent &known = longest[sequence_of(each.pair, a)];
            const int64_t length = array_length(&array, each.lengths->n, each.lengths->m);
            known = {std::max(known.scalars, length * array.type->parts), array.type->scalar_bytes};
        }
    }
    for (const auto &entry : longest) {
        const int64_t scalars = entry.second.scalars;
        char *const array = new char[static_cast<size_t>(scalars) * entry.second.scalar_bytes];
        inputs[entry.first].reset(array);
        in_parallel(static_cast<size_t>(scalars / piece_size + 1), [&](size_t k) {
            const int64_t begin = static_cast<int64_t>(k) * piece_size;
            fill(entry.first, array, begin, std::min(begin + piece_size, scalars));
        });
    }
}

void cpu_expectations::compute(size_t batch) const {
    struct piece {
        const job *of;
        int64_t first, end;
    };
    std::vector<piece> pieces;
    for (const job &each : jobs)
        for (int64_t s = 0; each.batch == batch && s < each.lengths->m; s = pieces.back().end)
            pieces.push_back({&each, s, end_of_piece(*each.lengths, s)});
    in_parallel(pieces.size(), [&](size_t k) {
        compute_piece(*pieces[k].of, pieces[k].of->arrays, pieces[k].first, pieces[k].end);
    });
}

void *const *cpu_expectations::next() {
    const job &wanted = jobs.at(taken);
    if (taken == 0 || jobs[taken - 1].batch != wanted.batch) {
        ahead.get();
        ahead = std::async(std::launch::async, [this, &wanted] { compute(wanted.batch + 1); });
    }
    ++taken;
    return wanted.arrays;
}
