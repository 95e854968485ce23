// One kernel for each function that intrinsics.py measures. It is compiled with --use_fast_math.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define FUNCTION(name, expression)                                                        \
    extern "C" __global__ void fast_##name(const float* xs, float y, float* out, int n) { \
        const int i = blockIdx.x * blockDim.x + threadIdx.x;                              \
        if (i >= n) return;                                                               \
        const float x = xs[i];                                                            \
        out[i] = (expression);                                                            \
    }

// The half types have a tanh of their own in hardware, which libraries reach through PTX.
#define NARROW_TANH(name, type, ptx)                                  \
    __device__ type name(type x) {                                    \
        unsigned short bits = reinterpret_cast<unsigned short&>(x);   \
        asm(ptx " %0, %0;" : "+h"(bits));                             \
        return reinterpret_cast<type&>(bits);                         \
    }
NARROW_TANH(half_tanh, __half, "tanh.approx.f16")
NARROW_TANH(bfloat_tanh, __nv_bfloat16, "tanh.approx.bf16")

FUNCTION(exp, expf(x))
FUNCTION(exp2, exp2f(x))
FUNCTION(exp10, exp10f(x))
FUNCTION(expm1, expm1f(x))
FUNCTION(log, logf(x))
FUNCTION(log2, log2f(x))
FUNCTION(log10, log10f(x))
FUNCTION(log1p, log1pf(x))
FUNCTION(sin, sinf(x))
FUNCTION(cos, cosf(x))
FUNCTION(tan, tanf(x))
FUNCTION(atan, atanf(x))
FUNCTION(tanh, tanhf(x))
FUNCTION(erf, erff(x))
FUNCTION(reciprocal, 1.0f / x)
FUNCTION(divide, y / x)
FUNCTION(sqrt, sqrtf(x))
FUNCTION(rsqrt, rsqrtf(x))
FUNCTION(power, powf(x, y))
FUNCTION(power_of, powf(y, x))
FUNCTION(multiply, x * y)
FUNCTION(sigmoid, 1.0f / (1.0f + expf(-x)))
FUNCTION(sigmoid_by_tanh, 0.5f * tanhf(0.5f * x) + 0.5f)
FUNCTION(gelu, 0.5f * x * (1.0f + erff(x * 0.70710678f)))
FUNCTION(gelu_tanh, 0.5f * x * (1.0f + tanhf(0.79788456f * (x + 0.044715f * x * x * x))))
FUNCTION(softplus, fmaxf(x, 0.0f) + logf(1.0f + expf(-fabsf(x))))
FUNCTION(mish, x * tanhf(fmaxf(x, 0.0f) + logf(1.0f + expf(-fabsf(x)))))
FUNCTION(half_exp, __half2float(hexp(__float2half(x))))
FUNCTION(half_exp2, __half2float(hexp2(__float2half(x))))
FUNCTION(half_log, __half2float(hlog(__float2half(x))))
FUNCTION(half_rsqrt, __half2float(hrsqrt(__float2half(x))))
FUNCTION(half_tanh, __half2float(half_tanh(__float2half(x))))
FUNCTION(bfloat_exp, __bfloat162float(hexp(__float2bfloat16(x))))
FUNCTION(bfloat_exp2, __bfloat162float(hexp2(__float2bfloat16(x))))
FUNCTION(bfloat_log, __bfloat162float(hlog(__float2bfloat16(x))))
FUNCTION(bfloat_rsqrt, __bfloat162float(hrsqrt(__float2bfloat16(x))))
FUNCTION(bfloat_tanh, __bfloat162float(bfloat_tanh(__float2bfloat16(x))))
