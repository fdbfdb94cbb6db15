/* One share of the implementation: the pairs of the operation SHARD, or else all that is not a
 * pair. The project's own build is split like this so that it compiles in parallel.
 * SAMPLE_PAIRS makes it the whole of a smaller implementation instead. */
#ifdef SHARD
#define SHARD_PAIRS(X, op) SEGOPS_IMPL_PAIRS_OF(X, op)
#define SEGOPS_ONLY(X) SHARD_PAIRS(X, SHARD)
#define SEGOPS_IMPL_PAIRS_ALONE
#elif defined(SAMPLE_PAIRS)
#include "shim/pairs.h"
#else
#define SEGOPS_ONLY(X)
#define SEGOPS_IMPL_BUILT SEGOPS_IMPL_PAIRS
#endif
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
