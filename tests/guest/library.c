/* The implementation, after the plain header, and after headers and macros that programs have. */
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#elif !defined(__cplusplus)
#include <tgmath.h> /* and so complex and I */
#endif
#ifdef __cplusplus
#include <algorithm>
#include <cmath>
using namespace std; /* NOLINT(google-build-using-namespace) */
#endif
#include <iso646.h>

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define real double
#define N 1
#define M 2
#define X 3
#define T 4

#include "segops.h"

#ifndef EVERY_PAIR
#define SEGOPS_ONLY(X) X(max, f32) X(softmax, f32)
#endif
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
