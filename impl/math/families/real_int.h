/* Operations on real and integer scalars. See ../operations.h. */

SEGOPS_IMPL_STATE(max, SEGOPS_IMPL_TYPED(segops_by_max), SEGOPS_IMPL_OF(max, state_identity)())
SEGOPS_IMPL_LIFT(max) { return x; }
SEGOPS_IMPL_TOTAL(max)

SEGOPS_IMPL_STATE(min, SEGOPS_IMPL_TYPED(segops_by_min), SEGOPS_IMPL_OF(min, state_identity)())
SEGOPS_IMPL_LIFT(min) { return x; }
SEGOPS_IMPL_TOTAL(min)

SEGOPS_IMPL_STATE(min_max, SEGOPS_IMPL_TYPED(segops_impl_extremes), 0)
SEGOPS_IMPL_LIFT(min_max) {
    const SEGOPS_IMPL_OF(min_max, state) both = {x, x};
    return both;
}
SEGOPS_IMPL_FINISH(min_max) {
    *least = total.least;
    *greatest = total.greatest;
}

SEGOPS_IMPL_STATE(prod, SEGOPS_IMPL_TYPED(segops_by_prod), SEGOPS_IMPL_OF(prod, state_identity)())
SEGOPS_IMPL_LIFT(prod) { return x; }
SEGOPS_IMPL_TOTAL(prod)

SEGOPS_IMPL_STATE(argmax, SEGOPS_IMPL_TYPED(segops_by_argmax),
                  SEGOPS_IMPL_OF(argmax, state_identity)().value)
SEGOPS_IMPL_LIFT(argmax) {
    const SEGOPS_IMPL_OF(argmax, state) element = {x, index};
    return element;
}
SEGOPS_IMPL_FINISH(argmax) {
    *value = total.value;
    *position = total.position;
}

SEGOPS_IMPL_STATE(argmin, SEGOPS_IMPL_TYPED(segops_by_argmin),
                  SEGOPS_IMPL_OF(argmin, state_identity)().value)
SEGOPS_IMPL_LIFT(argmin) {
    const SEGOPS_IMPL_OF(argmin, state) element = {x, index};
    return element;
}
SEGOPS_IMPL_FINISH(argmin) {
    *value = total.value;
    *position = total.position;
}

SEGOPS_IMPL_STATE(cumsum, SEGOPS_IMPL_TYPED(segops_impl_running), 0)
SEGOPS_IMPL_LIFT(cumsum) { return (SEGOPS_IMPL_OF(cumsum, state))x; }
SEGOPS_IMPL_VALUE(cumsum) {
    return (segops_impl_number)SEGOPS_IMPL_OF(cumsum, state_join)(total, own);
}

SEGOPS_IMPL_STATE(cumsum_exclusive, SEGOPS_IMPL_TYPED(segops_impl_running), 0)
SEGOPS_IMPL_LIFT(cumsum_exclusive) { return (SEGOPS_IMPL_OF(cumsum, state))x; }
SEGOPS_IMPL_VALUE(cumsum_exclusive) { return (segops_impl_number)total; }

SEGOPS_IMPL_STATE(cumprod, SEGOPS_IMPL_TYPED(segops_impl_running_product), 1)
SEGOPS_IMPL_LIFT(cumprod) { return (SEGOPS_IMPL_OF(cumprod, state))x; }
SEGOPS_IMPL_VALUE(cumprod) {
    return (segops_impl_number)SEGOPS_IMPL_OF(cumprod, state_join)(total, own);
}

SEGOPS_IMPL_STATE(cummax, SEGOPS_IMPL_TYPED(segops_by_max),
                  SEGOPS_IMPL_OF(cummax, state_identity)())
SEGOPS_IMPL_LIFT(cummax) { return x; }
SEGOPS_IMPL_VALUE(cummax) { return SEGOPS_IMPL_OF(cummax, state_join)(total, own); }

SEGOPS_IMPL_STATE(cummin, SEGOPS_IMPL_TYPED(segops_by_min),
                  SEGOPS_IMPL_OF(cummin, state_identity)())
SEGOPS_IMPL_LIFT(cummin) { return x; }
SEGOPS_IMPL_VALUE(cummin) { return SEGOPS_IMPL_OF(cummin, state_join)(total, own); }
