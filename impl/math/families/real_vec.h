/* Operations on real scalars and vectors. See ../operations.h. */

SEGOPS_IMPL_STATE(mean, segops_impl_whole, 0)
SEGOPS_IMPL_LIFT(mean) { return x; }
SEGOPS_IMPL_FINISH(mean) {
    *out = segops_impl_divide_whole(total, (segops_impl_number)segops_impl_divisor(length));
}

SEGOPS_IMPL_STATE(dot, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(dot) { return segops_impl_dot(x, y); }
SEGOPS_IMPL_TOTAL(dot)

SEGOPS_IMPL_STATE(inner_products, SEGOPS_IMPL_SUMS(3), 0)
SEGOPS_IMPL_LIFT(inner_products) {
    const SEGOPS_IMPL_SUMS(3)
        dots = {{segops_impl_dot(x, y), segops_impl_dot(x, x), segops_impl_dot(y, y)}};
    return dots;
}
SEGOPS_IMPL_FINISH(inner_products) {
    *xy = total.part[0];
    *xx = total.part[1];
    *yy = total.part[2];
}

SEGOPS_IMPL_STATE(weighted_sum, segops_impl_whole, 0)
SEGOPS_IMPL_LIFT(weighted_sum) { return segops_impl_scale(x, w); }
SEGOPS_IMPL_TOTAL(weighted_sum)

SEGOPS_IMPL_STATE(weighted_mean, segops_impl_weighted, 0)
SEGOPS_IMPL_LIFT(weighted_mean) {
    segops_impl_weighted term;
    term.part[segops_impl_parts] = w;
    SEGOPS_IMPL_EACH(segops_impl_parts)
        term.part[k] = w * x.part[k];
    return term;
}
SEGOPS_IMPL_FINISH(weighted_mean) {
    const bool weighs = total.part[segops_impl_parts] != 0;
    const segops_impl_number weight = weighs ? total.part[segops_impl_parts] : 1;
    SEGOPS_IMPL_EACH(segops_impl_parts)
        out->part[k] = weighs ? total.part[k] : 0;
    if (SEGOPS_IMPL_TYPED(segops_impl_is_moderate)(weight)) {
        *out = segops_impl_divide_whole(*out, weight);
    } else {
        SEGOPS_IMPL_EACH(segops_impl_parts)
            out->part[k] /= weight;
    }
}

SEGOPS_IMPL_STATE(element_dot, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(element_dot) { return segops_impl_dot(x, y); }
SEGOPS_IMPL_FINISH(element_dot) { *out = total; }

SEGOPS_IMPL_APPLY(mul) { *out = segops_impl_scale(x, y); }

SEGOPS_IMPL_APPLY(add) {
    SEGOPS_IMPL_EACH(segops_impl_parts)
        out->part[k] = x.part[k] + y.part[k];
}

SEGOPS_IMPL_APPLY(sub) {
    SEGOPS_IMPL_EACH(segops_impl_parts)
        out->part[k] = x.part[k] - y.part[k];
}

SEGOPS_IMPL_APPLY(axpy) { *y = segops_impl_add_scaled(*y, a, x); }

SEGOPS_IMPL_APPLY(axpby) { *out = segops_impl_add_scaled(segops_impl_scale(y, b), a, x); }
