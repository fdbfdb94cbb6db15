/* The same share, with both back ends. */
#include "library.c" /* NOLINT(bugprone-suspicious-include) */
