#pragma once
#define __CUDA_FP16_H__  // Keeps the toolkit's out, where cuda_fp8.h includes its neighbour.

typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)
