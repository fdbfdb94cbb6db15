/* One share of the implementation with every pair: the pairs of the operation SHARE, or else all
 * that is not a pair. It is split like this so that it compiles in parallel. A SEGOPS_ONLY that
 * is already defined makes it the whole of a smaller implementation instead. */
#ifdef SHARE
#define SHARE_PAIRS(X, op) SEGOPS_IMPL_PAIRS_OF(X, op)
#define SEGOPS_ONLY(X) SHARE_PAIRS(X, SHARE)
#define SEGOPS_IMPL_PAIRS_ALONE
#elif !defined(SEGOPS_ONLY)
#define SEGOPS_ONLY(X)
#define SEGOPS_IMPL_BUILT SEGOPS_IMPL_PAIRS
#endif
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
