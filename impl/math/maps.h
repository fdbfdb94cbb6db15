/* The arithmetic of each map in ops.def.
 *
 * SEGOPS_IMPL_HOOKS_<op> gets the pair's prefix and its row of dtypes.def, and defines what is
 * done for element i of segment s. A hook indexes per-element arrays by i alone, and reads them
 * before it writes, so that an engine can hand it copies and a call can be in place.
 */
#ifndef SEGOPS_IMPL_MATH_MAPS_H
#define SEGOPS_IMPL_MATH_MAPS_H

#include "../core/element.h"
#include "arithmetic.h"

#define SEGOPS_IMPL_APPLY(pair)                                                                    \
    SEGOPS_IMPL_FN void pair##_apply(const pair##_args *a, int64_t i, int64_t s);                  \
    SEGOPS_IMPL_FN void pair##_each(const pair##_args *a, segops_impl_cell cell) {                 \
        pair##_apply(a, cell.in_elements, cell.in_segments);                                       \
    }                                                                                              \
    SEGOPS_IMPL_FN void pair##_apply(const pair##_args *a, int64_t i, int64_t s)

#define SEGOPS_IMPL_NUMBER(scalar, array, at) segops_impl_load_##scalar(a->array, at).part[0]

/* Copies bits, with no conversion. */
#define SEGOPS_IMPL_HOOKS_broadcast(pair, type, scalar, compute, parts)                            \
    SEGOPS_IMPL_APPLY(pair) {                                                                      \
        segops_##scalar value[parts];                                                              \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            value[k] = a->values[s * (parts) + k];                                                 \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            a->out[i * (parts) + k] = value[k];                                                    \
    }

/* out = x `sign` y, component by component. An operand of one part serves every component. */
#define SEGOPS_IMPL_BINARY(pair, type, compute, parts, x_type, x_parts, sign, y_type, y_parts)     \
    SEGOPS_IMPL_APPLY(pair) {                                                                      \
        const segops_impl_##compute##x##x_parts x = segops_impl_load_##x_type(a->x, i);            \
        const segops_impl_##compute##x##y_parts y = segops_impl_load_##y_type(a->y, s);            \
        segops_impl_##compute##x##parts out;                                                       \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            out.part[k] = x.part[k % (x_parts)] sign y.part[k % (y_parts)];                        \
        segops_impl_save_##type(a->out, i, out);                                                   \
    }
#define SEGOPS_IMPL_HOOKS_mul(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_BINARY(pair, type, compute, parts, type, parts, *, scalar, 1)
#define SEGOPS_IMPL_HOOKS_add(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_BINARY(pair, type, compute, parts, type, parts, +, type, parts)
#define SEGOPS_IMPL_HOOKS_sub(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_BINARY(pair, type, compute, parts, type, parts, -, type, parts)
#define SEGOPS_IMPL_HOOKS_add_scalar(pair, type, scalar, compute, parts)                           \
    SEGOPS_IMPL_BINARY(pair, type, compute, parts, type, parts, +, scalar, 1)
#define SEGOPS_IMPL_HOOKS_add_to_scalar(pair, type, scalar, compute, parts)                        \
    SEGOPS_IMPL_BINARY(pair, type, compute, parts, scalar, 1, +, type, parts)

/* out[k] is the sum over j of m[k * k_step + j * j_step] * v[j]. */
#define SEGOPS_IMPL_LINEAR(pair, type, compute, k_step, j_step)                                    \
    SEGOPS_IMPL_APPLY(pair) {                                                                      \
        const segops_impl_##compute##x3 v = segops_impl_load_##type(a->v, i);                      \
        const segops_impl_##compute##x9 m = SEGOPS_IMPL_MATRIX_##type(segops_impl_load_)(a->m, s); \
        segops_impl_##compute##x3 out;                                                             \
        SEGOPS_IMPL_EACH(3) {                                                                      \
            const int at = k * (k_step);                                                           \
            out.part[k] = segops_impl_fused_##compute(                                             \
                m.part[at + 2 * (j_step)], v.part[2],                                              \
                segops_impl_fused_##compute(m.part[at + (j_step)], v.part[1],                      \
                                            m.part[at] * v.part[0]));                              \
        }                                                                                          \
        segops_impl_save_##type(a->out, i, out);                                                   \
    }
#define SEGOPS_IMPL_HOOKS_matvec(pair, type, scalar, compute, parts)                               \
    SEGOPS_IMPL_LINEAR(pair, type, compute, 1, 3)
#define SEGOPS_IMPL_HOOKS_transform(pair, type, scalar, compute, parts)                            \
    SEGOPS_IMPL_LINEAR(pair, type, compute, 3, 1)

#define SEGOPS_IMPL_HOOKS_axpy(pair, type, scalar, compute, parts)                                 \
    SEGOPS_IMPL_APPLY(pair) {                                                                      \
        segops_impl_save_##type(                                                                   \
            a->y, i,                                                                               \
            segops_impl_##compute##x##parts##_add_scaled(segops_impl_load_##type(a->y, i),         \
                                                         SEGOPS_IMPL_NUMBER(scalar, a, s),         \
                                                         segops_impl_load_##type(a->x, i)));       \
    }

#define SEGOPS_IMPL_HOOKS_axpby(pair, type, scalar, compute, parts)                                \
    SEGOPS_IMPL_APPLY(pair) {                                                                      \
        const segops_impl_##compute##x##parts by = segops_impl_##compute##x##parts##_scale(        \
            segops_impl_load_##type(a->y, i), SEGOPS_IMPL_NUMBER(scalar, b, s));                   \
        segops_impl_save_##type(                                                                   \
            a->out, i,                                                                             \
            segops_impl_##compute##x##parts##_add_scaled(by, SEGOPS_IMPL_NUMBER(scalar, a, s),     \
                                                         segops_impl_load_##type(a->x, i)));       \
    }

#define SEGOPS_IMPL_HOOKS_div(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_APPLY(pair) {                                                                      \
        const int32_t by = a->denominator[i];                                                      \
        const segops_##compute quotient =                                                          \
            SEGOPS_IMPL_NUMBER(type, numerator, i) / (segops_##compute)(by != 0 ? by : 1);         \
        const segops_impl_##compute##x1 out = {{by != 0 ? quotient : 0}};                          \
        segops_impl_save_##type(a->out, i, out);                                                   \
        (void)s;                                                                                   \
    }

#define SEGOPS_IMPL_HOOKS_offsets_to_ids(pair, type, scalar, compute, parts)                       \
    SEGOPS_IMPL_APPLY(pair) { a->ids[i] = (segops_##type)s; }

#endif
