/* Refuses a toolchain that cannot build what a file asks for, with one error that says what to
 * pass. The declarations need little; the implementation and SEGOPS_CUSTOM need more. A file may
 * ask for those at any inclusion of segops.h, so this is read each time, and has no guard.
 *
 * nvcc stops after an #error. Other compilers go on, and where they would report errors by the
 * hundred, a missing header stops them. */
#if defined(SEGOPS_ANY_TOOLCHAIN) || defined(SEGOPS_IMPL_REFUSED)

/* MSVC's __cplusplus is that of C++98 in every mode. */
#elif defined(__cplusplus) && __cplusplus < 201103L && !defined(_MSVC_LANG)
#define SEGOPS_IMPL_REFUSED
#error "segops needs C++11 or later: pass -std=c++17"
#ifndef __NVCC__
#include <segops stops at the error above>
#endif

#elif !defined(SEGOPS_IMPLEMENTATION) && !defined(SEGOPS_CUSTOM)

/* For NVIDIA's GPUs hipcc calls nvcc, which is supported. */
#elif defined(__HIPCC__) && !defined(__CUDACC__)
#define SEGOPS_IMPL_REFUSED
#error "segops has no HIP back end: for the CPU back end alone, pass -DSEGOPS_ANY_TOOLCHAIN"

#elif !defined(__CUDACC__)

#elif defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1108
#define SEGOPS_IMPL_REFUSED
#error "segops needs CUDA 11.8 or later: use a newer nvcc, or a C compiler for the CPU alone"

#elif __cplusplus < 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#define SEGOPS_IMPL_REFUSED
#error "segops needs C++17 or later for the GPU: pass -std=c++17"
#ifndef __NVCC__
#include <segops stops at the error above>
#endif

#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define SEGOPS_IMPL_REFUSED
#error "segops needs sm_70 or later: pass -arch=sm_70 or your GPU's, and no older architecture"
#endif
