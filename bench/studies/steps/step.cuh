/* What the steps share: their arguments, their shapes, and the comparison.
 *
 * A step is a struct of arrays that derives from `systems`, with
 *   lay_out(arena, n, m)   which takes its arrays from an arena, on the host or the device
 *   fill(n, m)             which gives them their first values, on the host
 *   result(n)              the floats that are checked
 *   run(team)              the step of one system, for any team of by_hand.cuh or a program's */
#ifndef SEGOPS_BENCH_STEP_CUH
#define SEGOPS_BENCH_STEP_CUH

#define SEGOPS_CUSTOM
#include "../studies.cuh"

#include <cmath>

#define STEP_FN __host__ __device__ __forceinline__

typedef segops_vec3f vec;
STEP_FN float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
STEP_FN vec operator*(float by, vec a) { return {by * a.x, by * a.y, by * a.z}; }
STEP_FN vec operator+(vec a, vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }

/* In [-1, 1), and the same for the same arguments. */
inline float noise(int i, uint32_t stream) {
    return static_cast<float>(hash_of(static_cast<uint32_t>(i) * 64 + stream) >> 8) * 0x1p-23F - 1;
}
inline vec noise_vec(int i, uint32_t stream) {
    return {noise(i, 3 * stream), noise(i, 3 * stream + 1), noise(i, 3 * stream + 2)};
}

/* With no memory, it only counts. */
struct arena {
    char *memory;
    size_t used;

    template <class Value>
    void take(Value *&array, int64_t count) {
        array = memory != nullptr ? reinterpret_cast<Value *>(memory + used) : nullptr;
        used += (static_cast<size_t>(count) * sizeof(Value) + 255) / 256 * 256;
    }
};

struct systems {
    int *offsets;
    uint8_t *active;
};

struct floats {
    const float *values;
    int count;
};

/* The team that a step sees when it runs as a program. */
struct program_team {
    segops_team *team;

    STEP_FN int64_t system() const { return team->segment; }
    STEP_FN int64_t length() const { return team->length; }
    STEP_FN bool leads() const { return team->rank == 0; }
    template <class Visit>
    STEP_FN void each(Visit visit) const {
        SEGOPS_FOR(team, i)
            visit(i);
    }
    STEP_FN double sum(double value) { return segops_team_sum(team, value); }
    STEP_FN float greatest(float value) { return segops_team_max(team, value); }
    template <class State>
    STEP_FN State all(State state) {
        return segops_team_reduce(team, state, [](State a, State b) { return join(a, b); });
    }
    STEP_FN void sync() { segops_team_sync(team); }
};

/* What the hand-written kernels know of a batch beyond its arrays. The host sorts `by_length`,
 * untimed: `long_ones` of its systems pass 256 elements, and `longest_ones` of those 2,048. */
struct sorted_batch {
    int m, longest, long_ones, longest_ones;
    const int *by_length;
};

/* One step with its type erased. Each function takes the start of an arena, with n and m. */
struct step_on {
    char *memory;
    int n, m;
};
struct step_methods {
    const char *name;
    size_t (*bytes)(step_on);
    systems (*batch)(step_on);
    void (*fill)(step_on);
    floats (*result)(step_on);
    segops_status (*program)(segops_context *, segops_segments, step_on);
    /* Returns the kernel's name, or null if it does not suit the batch, and was not launched. */
    const char *(*by_hand)(int kernel, cudaStream_t, const sorted_batch &, step_on);
};
constexpr int hand_kernels = 6;

extern const step_methods nose_hoover_step, fire2_step, cg_step, lbfgs_step, align_step,
    attend_step;

#endif
