/* Turns and shifts each system a little towards a reference. The state is 16 doubles: the weight,
 * both centres, and the 3 x 3 covariance that a Kabsch fit needs. */
#include "by_hand.cuh"

namespace {

/* Entry 4 j + k is the weighted sum of x[j] reference[k], where each has a fourth component of 1.
 */
struct moments {
    double at[16];
};
STEP_FN moments join(moments a, moments b) {
    for (int k = 0; k < 16; ++k)
        a.at[k] += b.at[k];
    return a;
}

struct align : systems {
    float *mass, *overlaps;
    vec *x, *reference;

    void lay_out(arena &memory, int n, int m) {
        memory.take(overlaps, m), memory.take(mass, n), memory.take(x, n),
            memory.take(reference, n);
    }
    void fill(int n, int) const {
        for (int i = 0; i < n; ++i) {
            reference[i] = noise_vec(i, 0), mass[i] = 2.5F + 1.5F * noise(i, 6);
            x[i] = reference[i] + 0.3F * noise_vec(i, 1);
        }
    }
    floats result(int n) const { return {&x->x, 3 * n}; }

#pragma nv_exec_check_disable
    template <class Team>
    STEP_FN void run(Team team) const {
        moments all = {};
        team.each([&](auto i) {
            const vec weighted = mass[i] * x[i];
            const double from[] = {weighted.x, weighted.y, weighted.z, mass[i]};
            const double to[] = {reference[i].x, reference[i].y, reference[i].z, 1};
            for (int k = 0; k < 16; ++k)
                all.at[k] += from[k / 4] * to[k % 4];
        });
        all = team.all(all);

        const double share = 1 / all.at[15];
        const auto mean = [&](int k) { return static_cast<float>(all.at[k] * share); };
        const auto covariance = [&](int j, int k) {
            return mean(4 * j + k) - mean(4 * j + 3) * mean(12 + k);
        };
        const vec shift = {mean(12) - mean(3), mean(13) - mean(7), mean(14) - mean(11)};
        const vec turn = {covariance(1, 2) - covariance(2, 1), covariance(2, 0) - covariance(0, 2),
                          covariance(0, 1) - covariance(1, 0)};
        if (team.leads())
            overlaps[team.system()] = covariance(0, 0) + covariance(1, 1) + covariance(2, 2);
        team.each([&](auto i) {
            const vec at = x[i];
            const vec across = {turn.y * at.z - turn.z * at.y, turn.z * at.x - turn.x * at.z,
                                turn.x * at.y - turn.y * at.x};
            x[i] = at + 0.5F * (shift + across);
        });
    }
};

} // namespace

DEFINE_STEP(align);
