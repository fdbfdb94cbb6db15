/* Half a step of a Nosé-Hoover chain of three: the kinetic energy, the chain, and a rescaling. */
#include "by_hand.cuh"

namespace {

struct thermostat {
    double rates[3], freedom;
};

/* Returns the factor for the velocities. The outer rates are bounded, so that it can run for ever.
 */
STEP_FN float advance(thermostat &chain, double twice_kinetic) {
    constexpr double dt = 0.05, half = dt / 2;
    double &first = chain.rates[0], &second = chain.rates[1], &third = chain.rates[2];
    const double heat = twice_kinetic * (1 / chain.freedom);
    third += half * (second * second - 1);
    second += half * (chain.freedom * first * first - 1 - second * third);
    first += half * (heat - 1 - first * second);
    const double factor = exp(-dt * first);
    first += half * (heat * factor * factor - 1 - first * second);
    second += half * (chain.freedom * first * first - 1 - second * third);
    third += half * (second * second - 1);
    second = fmin(fmax(second, -2.0), 2.0);
    third = fmin(fmax(third, -2.0), 2.0);
    return static_cast<float>(factor);
}

struct nose_hoover : systems {
    thermostat *chains;
    float *factors, *mass;
    vec *v;

    void lay_out(arena &memory, int n, int m) {
        memory.take(chains, m), memory.take(factors, m), memory.take(mass, n), memory.take(v, n);
    }
    void fill(int n, int m) const {
        for (int i = 0; i < n; ++i)
            v[i] = noise_vec(i, 0), mass[i] = 2.5F + 1.5F * noise(i, 3);
        for (int s = 0; s < m; ++s)
            chains[s] = {{0, 0, 0}, 3.0 * (offsets[s + 1] - offsets[s])};
    }
    floats result(int n) const { return {&v->x, 3 * n}; }

#pragma nv_exec_check_disable
    template <class Team>
    STEP_FN void run(Team team) const {
        thermostat chain = chains[team.system()];
        double twice_kinetic = 0;
        team.each([&](auto i) { twice_kinetic += mass[i] * dot(v[i], v[i]); });
        const float factor = advance(chain, team.sum(twice_kinetic));
        if (team.leads())
            chains[team.system()] = chain, factors[team.system()] = factor;
        team.each([&](auto i) { v[i] = factor * v[i]; });
    }
};

} // namespace

DEFINE_STEP(nose_hoover);
