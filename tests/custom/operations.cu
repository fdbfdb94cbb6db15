/* The same operations, with both back ends. */
#include "operations.c" /* NOLINT(bugprone-suspicious-include) */
