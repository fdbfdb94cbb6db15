/* Attention over each system's positions: a softmax of the scores, the weighted centre, and each
 * element's weighted distance from it. No size of team was chosen with this step in view. */
#include "by_hand.cuh"

namespace {

struct weighted {
    float weight;
    vec sum;
};
STEP_FN weighted join(weighted a, weighted b) { return {a.weight + b.weight, a.sum + b.sum}; }

struct attend : systems {
    float *scores, *out;
    vec *x, *centres;

    void lay_out(arena &memory, int n, int m) {
        memory.take(centres, m), memory.take(scores, n), memory.take(out, n), memory.take(x, n);
    }
    void fill(int n, int) const {
        for (int i = 0; i < n; ++i)
            x[i] = noise_vec(i, 0), scores[i] = 2 * noise(i, 3);
    }
    floats result(int n) const { return {out, n}; }

#pragma nv_exec_check_disable
    template <class Team>
    STEP_FN void run(Team team) const {
        float top = -INFINITY;
        team.each([&](auto i) { top = fmaxf(top, scores[i]); });
        top = team.greatest(top);
        weighted all = {0, {0, 0, 0}};
        team.each([&](auto i) {
            const float weight = expf(scores[i] - top);
            all = join(all, {weight, weight * x[i]});
        });
        all = team.all(all);
        const vec centre = 1 / all.weight * all.sum;
        const float scale = static_cast<float>(team.length()) / all.weight;
        if (team.leads())
            centres[team.system()] = centre;
        team.each([&](auto i) {
            const vec apart = x[i] + -1 * centre;
            out[i] = scale * expf(scores[i] - top) * dot(apart, apart);
        });
    }
};

} // namespace

DEFINE_STEP(attend);
