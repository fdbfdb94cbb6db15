/* Operations on vectors. See ../operations.h. */

SEGOPS_IMPL_STATE(component_sum, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(component_sum) { return x.part[0] + x.part[1] + x.part[2]; }
SEGOPS_IMPL_FINISH(component_sum) { *out = total; }

/* Compares squares, and takes one root for each segment. */
SEGOPS_IMPL_STATE(max_norm, SEGOPS_IMPL_TYPED(segops_by_max), 0)
SEGOPS_IMPL_LIFT(max_norm) { return segops_impl_dot(x, x); }
SEGOPS_IMPL_FINISH(max_norm) { *out = segops_impl_root(length != 0 ? total : 1); }

SEGOPS_IMPL_STATE(rms_norm, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(rms_norm) { return segops_impl_dot(x, x); }
SEGOPS_IMPL_FINISH(rms_norm) {
    *out = segops_impl_root(
        segops_impl_divide(total, (segops_impl_number)segops_impl_divisor(length)));
}

SEGOPS_IMPL_STATE(outer_sum, segops_impl_matrix, 0)
SEGOPS_IMPL_LIFT(outer_sum) {
    segops_impl_matrix product;
    SEGOPS_IMPL_EACH(9)
        product.part[k] = x.part[k / 3] * y.part[k % 3];
    return product;
}
SEGOPS_IMPL_TOTAL(outer_sum)

SEGOPS_IMPL_APPLY(add_scalar) {
    SEGOPS_IMPL_EACH(segops_impl_parts)
        out->part[k] = x.part[k] + y;
}

SEGOPS_IMPL_APPLY(add_to_scalar) {
    SEGOPS_IMPL_EACH(segops_impl_parts)
        out->part[k] = x + y.part[k];
}

SEGOPS_IMPL_APPLY(matvec) {
    SEGOPS_IMPL_EACH(3) {
        const segops_impl_whole column = {{m.part[k], m.part[k + 3], m.part[k + 6]}};
        out->part[k] = segops_impl_dot(column, v);
    }
}

SEGOPS_IMPL_APPLY(transform) {
    SEGOPS_IMPL_EACH(3) {
        const int at = 3 * k;
        const segops_impl_whole row = {{m.part[at], m.part[at + 1], m.part[at + 2]}};
        out->part[k] = segops_impl_dot(row, v);
    }
}
