/* Operations on every type. See ../operations.h. */

SEGOPS_IMPL_STATE(sum, segops_impl_whole, 0)
SEGOPS_IMPL_LIFT(sum) { return x; }
SEGOPS_IMPL_TOTAL(sum)
