// What nvcc gives a .cu file unasked. Precompiled once, and included before every submission.
#include <cassert>
#include <cfloat>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <limits>
#include <math.h>
#include <new>
#include <stdlib.h>
#include <type_traits>
#include <utility>

#include "emulated/runtime.h"

// The translator rewrites these, so they must survive the preprocessor.
#undef __global__
#undef __host__
#undef __device__
#undef __shared__
#undef __constant__
#undef __managed__
#undef __launch_bounds__
#undef __cluster_dims__
#undef __noinline__

// Without this, the host compiler would keep a value in a register across a barrier.
#undef __restrict__
#define __restrict__
#define __restrict
#undef __grid_constant__
#define __grid_constant__
#undef __maxnreg__
#define __maxnreg__(...)
#undef __forceinline__
#define __forceinline__ inline
#define __builtin_assume(...) ((void)0)
#define __assume(...) ((void)0)

// This file stands for cuda_runtime.h, whichever header asks for that.
#define __CUDA_RUNTIME_H__
#define __CUDACC__
#define __NVCC__
#define __CUDACC_VER_MAJOR__ (CUDART_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDART_VERSION % 1000 / 10)

#include "emulated/atomics.h"
#include "emulated/groups.h"
#include "emulated/half.h"
#include "emulated/host.h"
#include "emulated/integers.h"
#include "emulated/kernel.h"
#include "emulated/numbers.h"
#include "emulated/warp.h"
