/* A FIRE update, fused through hooks and then chained from fixed operations.
 * One chain has an operation for each line of the method. The other is the shortest that we know:
 * like the hooks, it folds the kick into the mixing and infers the new speed from the sums. Neither
 * has a mask to read, since they freeze a converged system through its coefficients. */
#define SEGOPS_CUSTOM
#include "studies.cuh"

#include <cmath>

namespace {

template <class Real>
struct survey {
    Real vf, vv, ff, greatest_ff;
};

template <class Real, class Vector>
struct systems {
    typedef Real real;
    typedef Vector vector;
    Vector *x, *v, *f;
    Real *dt, *mixing, *keep, *push, *stride;
    Real *vf, *vv, *ff, *greatest_f; /* the chain's temporaries */
    int32_t *downhill_steps;
    uint8_t *active;
};

template <class Real>
SEGOPS_FN survey<Real> join(survey<Real> a, survey<Real> b) {
    return {a.vf + b.vf, a.vv + b.vv, a.ff + b.ff, fmax(a.greatest_ff, b.greatest_ff)};
}

template <class Systems>
SEGOPS_FN survey<typename Systems::real> survey_atom(const Systems *a, int64_t i) {
    const auto dot = [](auto p, auto q) { return p.x * q.x + p.y * q.y + p.z * q.z; };
    const auto v = a->v[i], f = a->f[i];
    return {dot(v, f), dot(v, v), dot(f, f), dot(f, f)};
}

template <class Systems>
SEGOPS_FN void steer(const Systems *a, segops_slot slot, survey<typename Systems::real> all) {
    typedef typename Systems::real real;
    const int64_t s = slot.segment;
    const bool downhill = all.vf > 0, active = all.greatest_ff > real(1e-12);
    const int32_t steps = downhill ? a->downhill_steps[s] + 1 : 0;
    const real mixing = a->mixing[s], old_dt = a->dt[s];
    const real dt = !downhill   ? old_dt / 2
                    : steps > 5 ? fmin(real(1.1) * old_dt, real(0.06))
                                : old_dt;
    const real keep = downhill ? 1 - mixing : 0;
    const real push = dt + (downhill ? mixing * sqrt(all.vv / all.ff) : 0);
    const real speed = sqrt(keep * keep * all.vv + 2 * keep * push * all.vf + push * push * all.ff);
    a->downhill_steps[s] = steps;
    a->mixing[s] = !downhill ? real(0.1) : steps > 5 ? mixing * real(0.99) : mixing;
    a->dt[s] = dt;
    a->keep[s] = active ? keep : 1;
    a->push[s] = active ? push : 0;
    a->stride[s] = active ? fmin(dt, real(0.2) / speed) : 0;
    a->active[s] = active;
}

template <class Systems>
SEGOPS_FN void move_atom(const Systems *a, segops_element atom) {
    const auto keep = a->keep[atom.segment], push = a->push[atom.segment],
               stride = a->stride[atom.segment];
    const auto x = a->x[atom.index], old = a->v[atom.index], f = a->f[atom.index];
    const typename Systems::vector v = {keep * old.x + push * f.x, keep * old.y + push * f.y,
                                        keep * old.z + push * f.z};
    a->v[atom.index] = v;
    a->x[atom.index] = {x.x + stride * v.x, x.y + stride * v.y, x.z + stride * v.z};
}

#define FUSED_UPDATE(name, real, vector)                                                           \
    typedef systems<real, vector> name;                                                            \
    typedef survey<real> name##_survey;                                                            \
    SEGOPS_FN name##_survey name##_survey_identity() { return {}; }                                \
    SEGOPS_FN name##_survey name##_survey_join(name##_survey a, name##_survey b) {                 \
        return join(a, b);                                                                         \
    }                                                                                              \
    SEGOPS_FN name##_survey name##_fetch(const name *a, int64_t i) { return survey_atom(a, i); }   \
    SEGOPS_FN void name##_store(const name *a, segops_slot slot, name##_survey all) {              \
        steer(a, slot, all);                                                                       \
    }                                                                                              \
    SEGOPS_FN void name##_each(const name *a, segops_element atom) { move_atom(a, atom); }         \
    SEGOPS_REDUCTION(name##_steer, name, name##_survey, name##_fetch, name##_store);               \
    SEGOPS_MAP(name##_move, name, name##_each);                                                    \
    void fused(segops_context *ctx, segops_segments seg, const name &a) {                          \
        check(name##_steer(ctx, segops_where(seg, a.active), a));                                  \
        check(name##_move(ctx, segops_where(seg, a.active), a));                                   \
    }
FUSED_UPDATE(in_f32, float, segops_vec3f)
FUSED_UPDATE(in_f64, double, segops_vec3d)

template <class Systems>
__device__ void steer_from_arrays(const Systems &a, int64_t s) {
    steer(&a, {s, 0, s, false}, {a.vf[s], a.vv[s], a.ff[s], a.greatest_f[s] * a.greatest_f[s]});
}

template <class Systems>
__global__ void steer_kernel(Systems a, int64_t m) {
    const int64_t s = thread_index();
    if (s < m)
        steer_from_arrays(a, s);
}

template <class Systems>
void shortest(segops_context *ctx, segops_segments seg, const Systems &a, int64_t m) {
    check(segops_inner_products(ctx, seg, a.v, a.f, a.vf, a.vv, a.ff));
    check(segops_max_norm(ctx, seg, a.f, a.greatest_f));
    steer_kernel<<<blocks_for(m), 256, 0, segops_get_stream(ctx)>>>(a, m);
    check(segops_axpby(ctx, seg, a.keep, a.v, a.push, a.f, a.v));
    check(segops_axpy(ctx, seg, a.stride, a.v, a.x));
}

template <class Systems>
__global__ void unfold_kick_kernel(Systems a, int64_t m) {
    const int64_t s = thread_index();
    if (s < m) {
        steer_from_arrays(a, s);
        a.stride[s] = a.active[s] ? a.dt[s] : 0;
        a.push[s] -= a.stride[s];
    }
}

template <class Systems>
__global__ void limit_kernel(Systems a, int64_t m) {
    const int64_t s = thread_index();
    if (s < m)
        a.stride[s] = fmin(a.stride[s], typename Systems::real(0.2) / sqrt(a.vv[s]));
}

template <class Systems>
void line_by_line(segops_context *ctx, segops_segments seg, const Systems &a, int64_t m) {
    check(segops_inner_products(ctx, seg, a.v, a.f, a.vf, a.vv, a.ff));
    check(segops_max_norm(ctx, seg, a.f, a.greatest_f));
    unfold_kick_kernel<<<blocks_for(m), 256, 0, segops_get_stream(ctx)>>>(a, m);
    check(segops_axpby(ctx, seg, a.keep, a.v, a.push, a.f, a.v));
    check(segops_axpy(ctx, seg, a.stride, a.f, a.v));
    check(segops_dot(ctx, seg, a.v, a.v, a.vv));
    limit_kernel<<<blocks_for(m), 256, 0, segops_get_stream(ctx)>>>(a, m);
    check(segops_axpy(ctx, seg, a.stride, a.v, a.x));
}

/* Returns the time of `update`, and leaves the positions after its first step in `x`. */
template <class Systems, class Update>
double time_update(study_run &run, const device_shape &lengths,
                   std::vector<typename Systems::real> &x, Update update) {
    typedef typename Systems::real real;
    std::vector<device_array> owned;
    const auto per_atom = [&](uint32_t seed) {
        owned.push_back(
            whole_numbers(sizeof(real) == 4 ? kind_f32 : kind_f64, 3 * lengths.n, seed));
        return as<typename Systems::vector>(owned.back());
    };
    const auto per_system = [&](auto value) {
        const std::vector<decltype(value)> host(static_cast<size_t>(lengths.m), value);
        owned.push_back(upload(host.data(), host.size() * sizeof value));
        return as<decltype(value)>(owned.back());
    };
    const auto reals = [&] { return per_system(real(0.02)); };
    const Systems a = {per_atom(0),
                       per_atom(1),
                       per_atom(2),
                       reals(),
                       reals(),
                       reals(),
                       reals(),
                       reals(),
                       reals(),
                       reals(),
                       reals(),
                       reals(),
                       per_system(int32_t{0}),
                       per_system(uint8_t{1})};
    update(a);
    x.resize(3 * static_cast<size_t>(lengths.n));
    check(cudaMemcpy(x.data(), a.x, x.size() * sizeof(real), cudaMemcpyDefault));
    return time_calls(run.stream, [&] { update(a); });
}

template <class Systems>
void measure(study_run &run, const char *name, const device_shape &lengths) {
    typedef typename Systems::real real;
    for (const named_layout &layout : layouts_of(lengths)) {
        std::vector<real> got, want;
        const double ours = time_update<Systems>(
            run, lengths, got, [&](const Systems &a) { fused(&run.ctx, layout.seg, a); });
        const auto time_chain = [&](auto chain) {
            const double us = time_update<Systems>(run, lengths, want, [&](const Systems &a) {
                chain(&run.ctx, layout.seg, a, lengths.m);
            });
            for (size_t i = 0; i < got.size(); ++i)
                if (!(std::fabs(got[i] - want[i]) <= 1e-6))
                    die("the fused and the chained FIRE update differ");
            return us;
        };
        const int64_t bytes = 4 * layout.entries + 15 * lengths.n * int64_t{sizeof(real)};
        run.record({"fire",
                    name,
                    layout.name,
                    lengths.name,
                    lengths.n,
                    lengths.m,
                    ours,
                    floor_of(run.limits, bytes, true),
                    {{"line by line", time_chain(line_by_line<Systems>)},
                     {"shortest chain", time_chain(shortest<Systems>)}}});
    }
}

} // namespace

void study_fire(study_run &run) {
    for (const char *name : {"L10", "L100", "L1000", "L10000"}) {
        run.with_shape(name, 1000000, [&](const device_shape &lengths) {
            measure<in_f32>(run, "vec3f", lengths);
            measure<in_f64>(run, "vec3d", lengths);
        });
    }
}
