/* Whole steps of batched simulations, as programs and as the best of six hand-written kernels. */
#include "../../real_lengths.h"
#include "step.cuh"

#include <algorithm>
#include <numeric>

namespace {

constexpr int checked_steps = 2;

struct batch_shape {
    std::string name;
    std::vector<int> offsets;
    int n() const { return offsets.back(); }
    int m() const { return static_cast<int>(offsets.size()) - 1; }
    int length(int s) const { return offsets.begin()[s + 1] - offsets.begin()[s]; }
};

/* The frames of the first XYZ file, or else lengths like theirs. */
std::vector<int> molecule_lengths(const study_run &run) {
    const auto file = std::find_if(run.files.begin(), run.files.end(), [](const std::string &path) {
        return path.size() > 4 && path.substr(path.size() - 4) == ".xyz";
    });
    uint64_t seed = 1;
    shape frames =
        file != run.files.end() ? read_lengths(file->c_str()) : shape_named("L30", 30000, &seed);
    std::vector<int> lengths(static_cast<size_t>(frames.m));
    for (size_t s = 0; s < lengths.size(); ++s)
        lengths[s] = static_cast<int>(frames.offsets[s + 1] - frames.offsets[s]);
    shape_free(&frames);
    return lengths;
}

batch_shape make_shape(const std::string &kind, int n, const std::vector<int> &molecules) {
    batch_shape made = {kind + "/" + std::to_string(n), {0}};
    uint64_t seed = 7;
    for (size_t s = 0; made.n() < n; ++s) {
        const double random = static_cast<double>(next_random(&seed) >> 11) * 0x1p-53;
        int length = molecules[s % molecules.size()];
        if (kind[0] == 'L')
            length = static_cast<int>(std::lround(std::stoi(kind.substr(1)) * (0.5 + random)));
        else if (kind == "log")
            length = static_cast<int>(10 * std::pow(1000, random));
        else if (kind == "tail" && s % 1000 == 3)
            length = 10000;
        else if (kind == "giant" && s == 3)
            length = n / 2;
        made.offsets.push_back(made.n() + std::max(4, std::min(length, n - made.n())));
    }
    return made;
}

/* One step on one shape: its first state, and what the CPU back end makes of that. */
class contest {
    study_run &run;
    const step_methods &step;
    const batch_shape &lengths;
    std::vector<char> first;
    std::vector<float> want;
    device_array memory, order;
    step_on device = {};
    sorted_batch sorted = {};

    segops_segments scope_in(step_on where) const {
        const systems batch = step.batch(where);
        return segops_where(segops_offsets(batch.offsets, where.n, where.m), batch.active);
    }

    double checked_time(const std::string &method, const std::function<void()> &enqueue) {
        std::vector<float> got(want.size());
        check(segops_copy(&run.ctx, device.memory, first.data(), first.size()));
        for (int done = 0; done < checked_steps; ++done)
            enqueue();
        check(cudaGetLastError());
        check(segops_copy(&run.ctx, got.data(), step.result(device).values,
                          got.size() * sizeof(float)));
        for (size_t i = 0; i < got.size(); ++i)
            if (!(std::abs(got[i] - want[i]) <= 1e-4F * (1 + std::abs(want[i]))))
                die(std::string(step.name) + " on " + lengths.name + " is wrong with " + method);
        return time_calls(run.stream, enqueue);
    }

  public:
    /* One system in `stride`, at random, is active. */
    contest(study_run &of, const step_methods &methods, const batch_shape &shape, uint32_t stride)
        : run(of), step(methods), lengths(shape),
          first(step.bytes({nullptr, shape.n(), shape.m()})) {
        const step_on start = {first.data(), shape.n(), shape.m()};
        std::copy(shape.offsets.begin(), shape.offsets.end(), step.batch(start).offsets);
        for (int s = 0; s < start.m; ++s)
            step.batch(start).active[s] = hash_of(static_cast<uint32_t>(s)) % stride == 0;
        step.fill(start);
        memory = upload(first.data(), first.size());
        device = {as<char>(memory), start.n, start.m};

        std::vector<char> copy = first;
        const step_on host = {copy.data(), start.n, start.m};
        segops_context cpu;
        check(segops_init_cpu(&cpu));
        for (int done = 0; done < checked_steps; ++done)
            check(step.program(&cpu, scope_in(host), host));
        const floats result = step.result(host);
        want.assign(result.values, result.values + result.count);

        std::vector<int> by_length(static_cast<size_t>(start.m));
        std::iota(by_length.begin(), by_length.end(), 0);
        std::stable_sort(by_length.begin(), by_length.end(), [&](int a, int b) {
            return std::max(shape.length(a), 256) > std::max(shape.length(b), 256);
        });
        order = upload(by_length.data(), by_length.size() * sizeof(int));
        sorted = {start.m, 0, 0, 0, as<int>(order)};
        for (int s = 0; s < start.m; ++s) {
            sorted.longest = std::max(sorted.longest, shape.length(s));
            sorted.long_ones += shape.length(s) > 256;
            sorted.longest_ones += shape.length(s) > 2048;
        }
    }

    double time_program(bool knows_longest) {
        const segops_segments seg =
            knows_longest ? segops_longest(scope_in(device), sorted.longest) : scope_in(device);
        return checked_time("the program", [&] { check(step.program(&run.ctx, seg, device)); });
    }

    std::pair<std::string, double> best_by_hand() {
        std::pair<std::string, double> best = {"", INFINITY};
        for (int kernel = 0; kernel < hand_kernels; ++kernel) {
            const auto enqueue = [&] { return step.by_hand(kernel, run.stream, sorted, device); };
            const char *const name = enqueue();
            const double us = name != nullptr ? checked_time(name, enqueue) : INFINITY;
            if (us < best.second)
                best = {name, us};
        }
        return best;
    }
};

void compare(study_run &run, const char *grid, const step_methods &step, const batch_shape &lengths,
             uint32_t stride) {
    contest both(run, step, lengths, stride);
    const auto by_hand = both.best_by_hand();
    for (const bool knows_longest : {false, true})
        run.record({grid,
                    step.name,
                    knows_longest ? "longest" : "offsets",
                    lengths.name,
                    lengths.n(),
                    lengths.m(),
                    both.time_program(knows_longest),
                    NAN,
                    {by_hand}});
}

} // namespace

void study_steps(study_run &run) {
    const std::vector<int> molecules = molecule_lengths(run);
    const std::string kinds[] = {"L10",    "molecules", "L100", "L1000",
                                 "L10000", "log",       "tail", "giant"};
    for (const step_methods *step :
         {&nose_hoover_step, &fire2_step, &cg_step, &lbfgs_step, &align_step, &attend_step})
        for (const int n : {1000, 30000, 200000, 1000000})
            for (int kind = 0; kind < (n > 1000 ? 8 : 4); ++kind)
                compare(run, "steps", *step, make_shape(kinds[kind], n, molecules), 1);
    compare(run, "masked steps", fire2_step, make_shape("molecules", 1000000, molecules), 20);
}
