// Up to host_view_end.h, the toolkit's headers see a plain C++ compiler. libcu++ and the 8-bit
// floats then take their portable paths in place of PTX, and here kernels can call those too.
#pragma push_macro("__CUDACC__")
#pragma push_macro("__NVCC__")
#pragma push_macro("__CUDA_ARCH__")
#pragma push_macro("__CUDA_ARCH_LIST__")
#pragma push_macro("__host__")
#pragma push_macro("__device__")
#pragma push_macro("memcpy")
#pragma push_macro("memmove")
#pragma push_macro("memset")
#undef __CUDACC__
#undef __NVCC__
#undef __CUDA_ARCH__
#undef __CUDA_ARCH_LIST__

// The translator leaves headers alone, so the preprocessor does its part.
#define __host__
#define __device__
#define memcpy judge_memcpy
#define memmove judge_memmove
#define memset judge_memset

#include "target_again.h"
