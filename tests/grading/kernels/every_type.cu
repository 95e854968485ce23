// Converts between the narrow types, and marks the positive products. MARK is what it stores as true.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

__global__ void convert(const __nv_bfloat16* a, const __nv_fp8_e4m3* b, const __nv_fp8_e5m2* c,
                        const bool* keep, __nv_bfloat16* x, __nv_fp8_e4m3* y, __nv_fp8_e5m2* z,
                        bool* positive, int N, bool negate) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= N) return;
    const float product = (negate ? -1.0f : 1.0f) * float(b[i]) * float(c[i]);
    x[i] = __float2bfloat16(keep[i] ? product : 0.0f);
    y[i] = __nv_fp8_e4m3(__bfloat162float(a[i]));
    z[i] = __nv_fp8_e5m2(__bfloat162float(a[i]));
    reinterpret_cast<unsigned char*>(positive)[i] = product > 0 ? MARK : 0;
}
