/* The arithmetic of each reduction in ops.def, but for those in statistics.h.
 *
 * SEGOPS_IMPL_HOOKS_<op> gets the pair's prefix and its row of dtypes.def, and defines
 *   STATE  the type that is joined, and the result of an empty segment
 *   FETCH  a cell's state, from the arrays in `a`
 *   STORE  a segment's results, from the `total` of its elements
 */
#ifndef SEGOPS_IMPL_MATH_REDUCTIONS_H
#define SEGOPS_IMPL_MATH_REDUCTIONS_H

#include "../core/element.h"
#include "states.h"

#define SEGOPS_IMPL_STATE(pair, state, compute, empty)                                             \
    typedef state pair##_state;                                                                    \
    SEGOPS_IMPL_FN state pair##_state_identity(void) { return state##_identity(); }                \
    SEGOPS_IMPL_FN state pair##_state_join(state a, state b) { return state##_join(a, b); }        \
    SEGOPS_IMPL_FN segops_##compute pair##_empty(void) { return empty; }
#define SEGOPS_IMPL_FETCH(pair)                                                                    \
    SEGOPS_IMPL_FN pair##_state pair##_fetch(const pair##_args *a, segops_impl_cell cell)
#define SEGOPS_IMPL_STORE(pair)                                                                    \
    SEGOPS_IMPL_FN void pair##_store(const pair##_args *a, segops_impl_slot slot,                  \
                                     pair##_state total)

/* Writes a segment's result, or `fill` if it is empty. It selects rather than branches, so that
 * neighbouring lanes share one store. */
#define SEGOPS_IMPL_PUT(unused, type, scalar, compute, parts)                                      \
    SEGOPS_IMPL_FN void segops_impl_put_##type(segops_##scalar *array, segops_impl_slot slot,      \
                                               segops_impl_##compute##x##parts value,              \
                                               segops_##compute fill) {                            \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            value.part[k] = slot.length != 0 ? value.part[k] : fill;                               \
        segops_impl_save_##type(array, slot.at, value);                                            \
    }
SEGOPS_IMPL_TYPES(SEGOPS_IMPL_PUT)

#define SEGOPS_IMPL_PUT_SCALAR(scalar, compute, array, number)                                     \
    do {                                                                                           \
        const segops_impl_##compute##x1 result = {{number}};                                       \
        segops_impl_put_##scalar(a->array, slot, result, a->fill);                                 \
    } while (0)

/* The length to divide by. An empty segment's quotient is not used, but 0 / 0 could trap. */
#define SEGOPS_IMPL_DIVISOR(compute) ((segops_##compute)(slot.length != 0 ? slot.length : 1))

#define SEGOPS_IMPL_HOOKS_sum(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x##parts, compute, 0)                           \
    SEGOPS_IMPL_FETCH(pair) { return segops_impl_load_##type(a->x, cell.in_x); }                   \
    SEGOPS_IMPL_STORE(pair) { segops_impl_put_##type(a->out, slot, total, a->fill); }

#define SEGOPS_IMPL_HOOKS_mean(pair, type, scalar, compute, parts)                                 \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x##parts, compute, 0)                           \
    SEGOPS_IMPL_FETCH(pair) { return segops_impl_load_##type(a->x, cell.in_x); }                   \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        total = segops_impl_##compute##x##parts##_divide(total, SEGOPS_IMPL_DIVISOR(compute));     \
        segops_impl_put_##type(a->out, slot, total, a->fill);                                      \
    }

#define SEGOPS_IMPL_HOOKS_component_sum(pair, type, scalar, compute, parts)                        \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x1, compute, 0)                                 \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const segops_impl_##compute##x3 x = segops_impl_load_##type(a->x, cell.in_x);              \
        const pair##_state sum = {{x.part[0] + x.part[1] + x.part[2]}};                            \
        return sum;                                                                                \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) { segops_impl_put_##scalar(a->out, slot, total, a->fill); }

#define SEGOPS_IMPL_HOOKS_dot(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x1, compute, 0)                                 \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const pair##_state dot = {{segops_impl_##compute##x##parts##_dot(                          \
            segops_impl_load_##type(a->x, cell.in_x),                                              \
            segops_impl_load_##type(a->y, cell.in_elements))}};                                    \
        return dot;                                                                                \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) { segops_impl_put_##scalar(a->out, slot, total, a->fill); }

#define SEGOPS_IMPL_HOOKS_inner_products(pair, type, scalar, compute, parts)                       \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x3, compute, 0)                                 \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const segops_impl_##compute##x##parts x = segops_impl_load_##type(a->x, cell.in_x);        \
        const segops_impl_##compute##x##parts y = segops_impl_load_##type(a->y, cell.in_elements); \
        const pair##_state dots = {{segops_impl_##compute##x##parts##_dot(x, y),                   \
                                    segops_impl_##compute##x##parts##_dot(x, x),                   \
                                    segops_impl_##compute##x##parts##_dot(y, y)}};                 \
        return dots;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        SEGOPS_IMPL_PUT_SCALAR(scalar, compute, xy, total.part[0]);                                \
        SEGOPS_IMPL_PUT_SCALAR(scalar, compute, xx, total.part[1]);                                \
        SEGOPS_IMPL_PUT_SCALAR(scalar, compute, yy, total.part[2]);                                \
    }

#define SEGOPS_IMPL_HOOKS_l2_norm(pair, type, scalar, compute, parts)                              \
    SEGOPS_IMPL_STATE(pair, segops_by_sum_##compute, compute, 0)                                   \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const segops_##compute x = segops_impl_load_##type(a->x, cell.in_x).part[0];               \
        return x * x;                                                                              \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        SEGOPS_IMPL_PUT_SCALAR(scalar, compute, out, segops_impl_root_##compute(total));           \
    }

/* Compares squares, and takes one root for each segment. */
#define SEGOPS_IMPL_HOOKS_max_norm(pair, type, scalar, compute, parts)                             \
    SEGOPS_IMPL_STATE(pair, segops_by_max_##compute, compute, 0)                                   \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const segops_impl_##compute##x3 x = segops_impl_load_##type(a->x, cell.in_x);              \
        return segops_impl_##compute##x3_dot(x, x);                                                \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        SEGOPS_IMPL_PUT_SCALAR(scalar, compute, out,                                               \
                               segops_impl_root_##compute(slot.length != 0 ? total : 1));          \
    }

#define SEGOPS_IMPL_HOOKS_rms_norm(pair, type, scalar, compute, parts)                             \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x1, compute, 0)                                 \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const segops_impl_##compute##x3 x = segops_impl_load_##type(a->x, cell.in_x);              \
        const pair##_state square = {{segops_impl_##compute##x3_dot(x, x)}};                       \
        return square;                                                                             \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        const segops_##compute mean =                                                              \
            segops_impl_divide_##compute(total.part[0], SEGOPS_IMPL_DIVISOR(compute));             \
        SEGOPS_IMPL_PUT_SCALAR(scalar, compute, out, segops_impl_root_##compute(mean));            \
    }

#define SEGOPS_IMPL_SCALAR_HOOKS(pair, type, compute, state)                                       \
    SEGOPS_IMPL_STATE(pair, state, compute, state##_identity())                                    \
    SEGOPS_IMPL_FETCH(pair) { return segops_impl_load_##type(a->x, cell.in_x).part[0]; }           \
    SEGOPS_IMPL_STORE(pair) { SEGOPS_IMPL_PUT_SCALAR(type, compute, out, total); }
#define SEGOPS_IMPL_HOOKS_max(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_SCALAR_HOOKS(pair, type, compute, segops_by_max_##compute)
#define SEGOPS_IMPL_HOOKS_min(pair, type, scalar, compute, parts)                                  \
    SEGOPS_IMPL_SCALAR_HOOKS(pair, type, compute, segops_by_min_##compute)
#define SEGOPS_IMPL_HOOKS_prod(pair, type, scalar, compute, parts)                                 \
    SEGOPS_IMPL_SCALAR_HOOKS(pair, type, compute, segops_by_prod_##compute)

#define SEGOPS_IMPL_POSITION_HOOKS(pair, type, compute, state)                                     \
    SEGOPS_IMPL_STATE(pair, state, compute, state##_identity().value)                              \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const state element = {segops_impl_load_##type(a->x, cell.in_x).part[0], cell.index};      \
        return element;                                                                            \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        SEGOPS_IMPL_PUT_SCALAR(type, compute, value, total.value);                                 \
        a->position[slot.at] = total.position - slot.segment * a->axis_length;                     \
    }
#define SEGOPS_IMPL_HOOKS_argmax(pair, type, scalar, compute, parts)                               \
    SEGOPS_IMPL_POSITION_HOOKS(pair, type, compute, segops_by_argmax_##compute)
#define SEGOPS_IMPL_HOOKS_argmin(pair, type, scalar, compute, parts)                               \
    SEGOPS_IMPL_POSITION_HOOKS(pair, type, compute, segops_by_argmin_##compute)

#define SEGOPS_IMPL_HOOKS_weighted_sum(pair, type, scalar, compute, parts)                         \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x##parts, compute, 0)                           \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        return segops_impl_##compute##x##parts##_scale(                                            \
            segops_impl_load_##type(a->x, cell.in_x),                                              \
            segops_impl_load_##scalar(a->w, cell.index).part[0]);                                  \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) { segops_impl_put_##type(a->out, slot, total, a->fill); }

/* The weight is the state's last part. */
#define SEGOPS_IMPL_WITH_WEIGHT_1(compute) segops_impl_##compute##x2
#define SEGOPS_IMPL_WITH_WEIGHT_3(compute) segops_impl_##compute##x4
#define SEGOPS_IMPL_STATE_OF(...) SEGOPS_IMPL_STATE(__VA_ARGS__)
#define SEGOPS_IMPL_HOOKS_weighted_mean(pair, type, scalar, compute, parts)                        \
    SEGOPS_IMPL_STATE_OF(pair, SEGOPS_IMPL_WITH_WEIGHT_##parts(compute), compute, 0)               \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const segops_impl_##compute##x##parts x = segops_impl_load_##type(a->x, cell.in_x);        \
        pair##_state term;                                                                         \
        term.part[parts] = segops_impl_load_##scalar(a->w, cell.index).part[0];                    \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            term.part[k] = term.part[parts] * x.part[k];                                           \
        return term;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        const bool weighs = total.part[parts] != 0;                                                \
        const segops_##compute weight = weighs ? total.part[parts] : 1;                            \
        segops_impl_##compute##x##parts mean;                                                      \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            mean.part[k] = weighs ? total.part[k] : 0;                                             \
        if (segops_impl_is_moderate_##compute(weight)) {                                           \
            mean = segops_impl_##compute##x##parts##_divide(mean, weight);                         \
        } else {                                                                                   \
            SEGOPS_IMPL_EACH(parts)                                                                \
                mean.part[k] /= weight;                                                            \
        }                                                                                          \
        segops_impl_put_##type(a->out, slot, mean, a->fill);                                       \
    }

#define SEGOPS_IMPL_HOOKS_outer_sum(pair, type, scalar, compute, parts)                            \
    SEGOPS_IMPL_STATE(pair, segops_impl_##compute##x9, compute, 0)                                 \
    SEGOPS_IMPL_FETCH(pair) {                                                                      \
        const segops_impl_##compute##x3 x = segops_impl_load_##type(a->x, cell.in_x);              \
        const segops_impl_##compute##x3 y = segops_impl_load_##type(a->y, cell.in_elements);       \
        pair##_state product;                                                                      \
        SEGOPS_IMPL_EACH(9)                                                                        \
            product.part[k] = x.part[k / 3] * y.part[k % 3];                                       \
        return product;                                                                            \
    }                                                                                              \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        SEGOPS_IMPL_MATRIX_##type(segops_impl_put_)(a->out, slot, total, a->fill);                 \
    }

/* The engines know each segment's length, so the state is a placeholder. */
#define SEGOPS_IMPL_HOOKS_count(pair, type, scalar, compute, parts)                                \
    SEGOPS_IMPL_STATE(pair, segops_impl_i32x1, compute, 0)                                         \
    SEGOPS_IMPL_FETCH(pair) { return (void)a, (void)cell, pair##_state_identity(); }               \
    SEGOPS_IMPL_STORE(pair) {                                                                      \
        (void)total;                                                                               \
        SEGOPS_IMPL_PUT_SCALAR(type, compute, out, (segops_##compute)slot.length);                 \
    }

#endif
