/* Operations on real scalars. See ../operations.h. */

SEGOPS_IMPL_STATE(l2_norm, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(l2_norm) { return x * x; }
SEGOPS_IMPL_FINISH(l2_norm) { *out = segops_impl_root(total); }

SEGOPS_IMPL_STATE(mean_var, SEGOPS_IMPL_TYPED(segops_impl_moments), 0)
SEGOPS_IMPL_LIFT(mean_var) { return SEGOPS_IMPL_TYPED(segops_impl_moments_of)(x); }
SEGOPS_IMPL_FINISH(mean_var) {
    const double count = (double)segops_impl_divisor(length), divisor = count - correction;
    const segops_impl_spread spread =
        SEGOPS_IMPL_TYPED(segops_impl_spread)(total, count, divisor > 0 ? divisor : 1);
    *mean = (segops_impl_number)spread.mean;
    *var = divisor > 0 ? (segops_impl_number)spread.var : 0;
}

SEGOPS_IMPL_STATE(logsumexp, SEGOPS_IMPL_TYPED(segops_impl_exps), -INFINITY)
SEGOPS_IMPL_LIFT(logsumexp) { return SEGOPS_IMPL_TYPED(segops_impl_exps_of)(x); }
SEGOPS_IMPL_FINISH(logsumexp) { *out = total.top + segops_impl_log(length != 0 ? total.sum : 1); }

SEGOPS_IMPL_STATE(softmax, SEGOPS_IMPL_TYPED(segops_impl_exps), -INFINITY)
SEGOPS_IMPL_LIFT(softmax) { return SEGOPS_IMPL_TYPED(segops_impl_exps_of)(x); }
SEGOPS_IMPL_VALUE(softmax) {
    const segops_impl_number below = own.top - SEGOPS_IMPL_TYPED(segops_impl_shift)(total);
    return SEGOPS_IMPL_TYPED(segops_impl_over)(segops_impl_exp(below), total.sum);
}

SEGOPS_IMPL_STATE(log_softmax, SEGOPS_IMPL_TYPED(segops_impl_exps), -INFINITY)
SEGOPS_IMPL_LIFT(log_softmax) { return SEGOPS_IMPL_TYPED(segops_impl_exps_of)(x); }
SEGOPS_IMPL_VALUE(log_softmax) {
    const segops_impl_number below = own.top - SEGOPS_IMPL_TYPED(segops_impl_shift)(total);
    return below - segops_impl_log(total.sum);
}

SEGOPS_IMPL_STATE(softmax_backward, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(softmax_backward) { return y * dy; }
SEGOPS_IMPL_VALUE(softmax_backward) { return y * (dy - total); }

SEGOPS_IMPL_STATE(log_softmax_backward, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(log_softmax_backward) { return dy; }
SEGOPS_IMPL_VALUE(log_softmax_backward) {
    return SEGOPS_IMPL_TYPED(segops_impl_fused)(-segops_impl_exp(y), total, dy);
}

SEGOPS_IMPL_APPLY(div) {
    const segops_impl_number quotient =
        numerator / (segops_impl_number)(denominator != 0 ? denominator : 1);
    *out = denominator != 0 ? quotient : 0;
}
