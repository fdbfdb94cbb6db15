/* The implementation of the row SHARE of pairs.def, or else of all that is not a pair. */
#include "pairs.def"

#ifdef SHARE
#define OWN_PAIRS(X, op) PAIRS_OF(X, op)
#define OWN_WITH(X, op) WITH_OF(X, op)
#define WITH_OF(X, op) SHARE_##op(PICK_WITH)(X)
#define SEGOPS_ONLY(X) OWN_PAIRS(X, SHARE)
#define SEGOPS_ONLY_WITH(X) OWN_WITH(X, SHARE)
#define SEGOPS_IMPL_PAIRS_ALONE
#else
#define SEGOPS_ONLY(X)
#endif
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
