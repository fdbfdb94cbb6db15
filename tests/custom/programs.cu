/* The same programs, with both back ends. */
#include "programs.c" /* NOLINT(bugprone-suspicious-include) */
