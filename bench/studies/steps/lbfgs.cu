/* The two-loop recursion of L-BFGS with a history of six, and a limited move. Each sweep applies
 * one update and takes the dot product for the next. */
#include "by_hand.cuh"

namespace {

constexpr int history = 6;

struct curvature {
    float rho[history], gamma;
};

struct lbfgs : systems {
    curvature *curvatures;
    vec *x, *gradient, *q, *steps[history], *changes[history];

    void lay_out(arena &memory, int n, int m) {
        memory.take(curvatures, m), memory.take(x, n), memory.take(gradient, n), memory.take(q, n);
        for (int k = 0; k < history; ++k)
            memory.take(steps[k], n), memory.take(changes[k], n);
    }
    void fill(int, int m) const {
        for (int s = 0; s < m; ++s) {
            for (int k = 0; k < history; ++k) {
                double sy = 0;
                for (int i = offsets[s]; i < offsets[s + 1]; ++i) {
                    steps[k][i] = noise_vec(i, static_cast<uint32_t>(2 + k));
                    changes[k][i] = (2 + noise(i, 63)) * steps[k][i];
                    sy += dot(steps[k][i], changes[k][i]);
                }
                curvatures[s].rho[k] = static_cast<float>(1 / sy);
            }
            curvatures[s].gamma = 0.5F;
            for (int i = offsets[s]; i < offsets[s + 1]; ++i)
                x[i] = 0.1F * noise_vec(i, 0), gradient[i] = noise_vec(i, 1);
        }
    }
    floats result(int n) const { return {&x->x, 3 * n}; }

#pragma nv_exec_check_disable
    template <class Team>
    STEP_FN void run(Team team) const {
        const curvature own = curvatures[team.system()];
        /* Sets q to scale (from + by along), and returns its dot product with `next`. */
        const auto sweep = [&](float scale, const vec *from, float by, const vec *along,
                               const vec *next) {
            double product = 0;
            team.each([&](auto i) {
                const vec moved = scale * (from[i] + by * along[i]), other = next[i];
                q[i] = moved;
                product += dot(moved, other);
            });
            return static_cast<float>(team.sum(product));
        };
        float alpha[history], product = sweep(1, gradient, 0, gradient, steps[history - 1]);
        SEGOPS_IMPL_UNROLL
        for (int k = history - 1; k >= 0; --k) {
            alpha[k] = own.rho[k] * product;
            product = sweep(k > 0 ? 1 : own.gamma, q, -alpha[k], changes[k],
                            k > 0 ? steps[k - 1] : changes[0]);
        }
        SEGOPS_IMPL_UNROLL
        for (int k = 0; k + 1 < history; ++k)
            product = sweep(1, q, alpha[k] - own.rho[k] * product, steps[k], changes[k + 1]);

        const float last = alpha[history - 1] - own.rho[history - 1] * product;
        float longest = 0;
        team.each([&](auto i) {
            const vec direction = q[i] + last * steps[history - 1][i];
            q[i] = direction;
            longest = fmaxf(longest, dot(direction, direction));
        });
        const float stride = -fminf(1, 0.2F / sqrtf(team.greatest(longest)));
        team.each([&](auto i) { x[i] = x[i] + stride * q[i]; });
    }
};

} // namespace

DEFINE_STEP(lbfgs);
