/* Eight iterations of conjugate gradients from 0, on a block-diagonal CSR matrix with up to seven
 * entries in a row. */
#include "by_hand.cuh"

namespace {

STEP_FN float ratio(double a, double b) {
    return b > 1e-30 ? static_cast<float>(a) / static_cast<float>(b) : 0;
}

struct cg : systems {
    int *starts, *columns;
    float *entries, *b, *x, *r, *p, *q;
    double *residuals;

    void lay_out(arena &memory, int n, int m) {
        memory.take(starts, n + 1), memory.take(columns, int64_t{7} * n),
            memory.take(entries, int64_t{7} * n);
        for (float **array : {&b, &x, &r, &p, &q})
            memory.take(*array, n);
        memory.take(residuals, m);
    }
    void fill(int n, int m) const {
        int count = 0;
        for (int s = 0; s < m; ++s) {
            for (int i = offsets[s]; i < offsets[s + 1]; ++i) {
                starts[i] = count, b[i] = noise(i, 0);
                for (const int j : {i - 7, i - 2, i - 1, i, i + 1, i + 2, i + 7})
                    if (j >= offsets[s] && j < offsets[s + 1])
                        columns[count] = j, entries[count++] = j != i ? -1 : 6.6F + noise(i, 1) / 2;
            }
        }
        starts[n] = count;
    }
    floats result(int n) const { return {x, n}; }

#pragma nv_exec_check_disable
    template <class Team>
    STEP_FN void run(Team team) const {
        double rr = 0;
        team.each([&](auto i) {
            const float own = b[i];
            x[i] = 0, r[i] = own, p[i] = own;
            rr += own * own;
        });
        rr = team.sum(rr);
        SEGOPS_IMPL_ROLLED
        for (int iteration = 0; iteration < 8; ++iteration) {
            team.sync();
            double pq = 0, next = 0;
            team.each([&](auto i) {
                const float own = p[i];
                float row = 0;
                for (int at = starts[i], end = starts[i + 1]; at < end; ++at)
                    row += entries[at] * p[columns[at]];
                q[i] = row;
                pq += own * row;
            });
            const float alpha = ratio(rr, team.sum(pq));
            team.each([&](auto i) {
                const float moved = x[i] + alpha * p[i], rest = r[i] - alpha * q[i];
                x[i] = moved, r[i] = rest;
                next += rest * rest;
            });
            next = team.sum(next);
            const float beta = ratio(next, rr);
            rr = next;
            team.each([&](auto i) { p[i] = r[i] + beta * p[i]; });
        }
        if (team.leads())
            residuals[team.system()] = rr;
    }
};

} // namespace

DEFINE_STEP(cg);
