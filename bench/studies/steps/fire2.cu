/* A step of FIRE 2.0 (Guénolé and others, 2020) with given forces: survey the system, mix its
 * velocities, limit the longest move, and move. */
#include "by_hand.cuh"

namespace {

struct survey {
    double vf, vv, ff;
    float greatest_ff;
};
STEP_FN survey join(survey a, survey b) {
    return {a.vf + b.vf, a.vv + b.vv, a.ff + b.ff, fmaxf(a.greatest_ff, b.greatest_ff)};
}

struct pace {
    float dt, mixing;
    int downhill_steps;
};

struct fire2 : systems {
    pace *paces;
    vec *x, *v, *f;

    void lay_out(arena &memory, int n, int m) {
        memory.take(paces, m), memory.take(x, n), memory.take(v, n), memory.take(f, n);
    }
    /* Every fifth system starts uphill. */
    void fill(int, int m) const {
        for (int s = 0; s < m; ++s) {
            paces[s] = {0.05F, 0.1F, 0};
            for (int i = offsets[s]; i < offsets[s + 1]; ++i) {
                x[i] = 0.1F * noise_vec(i, 0), f[i] = noise_vec(i, 1);
                v[i] = noise_vec(i, 2) + (s % 5 != 0 ? 1.F : -2.F) * f[i];
            }
        }
    }
    floats result(int n) const { return {&x->x, 3 * n}; }

#pragma nv_exec_check_disable
    template <class Team>
    STEP_FN void run(Team team) const {
        pace own = paces[team.system()];
        survey all = {0, 0, 0, 0};
        team.each([&](auto i) {
            const float ff = dot(f[i], f[i]);
            all = join(all, {dot(v[i], f[i]), dot(v[i], v[i]), ff, ff});
        });
        all = team.all(all);
        if (all.greatest_ff < 1e-12F) {
            if (team.leads())
                active[team.system()] = 0;
            return;
        }

        const float kick = own.dt; /* which the sums allow for, in place of another sweep */
        const bool uphill = static_cast<float>(all.vf + kick * all.ff) <= 0;
        const auto vv = static_cast<float>(all.vv + 2 * kick * all.vf + kick * kick * all.ff);
        if (uphill)
            own = {fmaxf(0.75F * kick, 0.005F), 0.09F, 0};
        else if (++own.downhill_steps > 5)
            own.dt = fminf(1.05F * kick, 0.08F), own.mixing *= 0.985F;
        const float keep = 1 - own.mixing;
        const float push = keep * kick + own.mixing * sqrtf(vv / static_cast<float>(all.ff));
        float fastest = 0;
        team.each([&](auto i) {
            const vec mixed = keep * v[i] + push * f[i];
            v[i] = mixed;
            fastest = fmaxf(fastest, dot(mixed, mixed));
        });

        const float stride = uphill ? -0.5F * own.dt : own.dt;
        const float limit = fminf(1, 0.1F / (fabsf(stride) * sqrtf(team.greatest(fastest))));
        own.dt *= limit;
        if (team.leads())
            paces[team.system()] = own;
        team.each([&](auto i) {
            x[i] = x[i] + stride * limit * v[i];
            if (uphill)
                v[i] = {0, 0, 0};
        });
    }
};

} // namespace

DEFINE_STEP(fire2);
