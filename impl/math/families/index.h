/* Operations on the types of ids and offsets. See ../operations.h. */

/* The engines know each segment's length, so the state is a placeholder. */
SEGOPS_IMPL_STATE(count, segops_impl_i32x1, 0)
SEGOPS_IMPL_LIFT(count) { return segops_impl_i32x1_identity(); }
SEGOPS_IMPL_FINISH(count) { *out = (segops_impl_number)length; }

SEGOPS_IMPL_APPLY(offsets_to_ids) { *ids = (segops_impl_number)segment; }
