/* The same share, with both back ends. */
#include "share.c" /* NOLINT(bugprone-suspicious-include) */
