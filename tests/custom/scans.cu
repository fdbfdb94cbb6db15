/* The same scans, with both back ends. */
#include "scans.c" /* NOLINT(bugprone-suspicious-include) */
