// Rounds X to a narrow format, by way of everything that a plan can ask for.

/* judge
options: [-DOFFSET=3, --std=c++20]
scratch:
  staged: 4 * N
launches:
  - kernel: formats::narrow<mode>
    grid: [cdiv(N, 64)]
    block: [64]
    shared: 100000
    args: [X, staged, N]
  - kernel: finish
    grid: [1]
    block: [32]
    args: [staged, Y, N, -2, 0.5, true]
*/
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda/std/span>

typedef long long int64_t;
enum Mode { to_half, to_bfloat16, to_e4m3, to_e5m2 };

namespace formats {
template <int MODE> __global__ void narrow(const float* X, float* staged, int64_t N) {
    extern __shared__ float far[];
    const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= min(N, 1LL << 40)) return;
    float& slot = cuda::std::span<float>(far, 25000)[24999 - threadIdx.x];
    if (MODE == to_half) slot = __float2half(X[i]);
    if (MODE == to_bfloat16) slot = __float2bfloat16(X[i]);
    if (MODE == to_e4m3) slot = float(__nv_fp8_e4m3(X[i]));
    if (MODE == to_e5m2) slot = float(__nv_fp8_e5m2(X[i]));
    staged[i] = slot;
}
}  // namespace formats

consteval int offset() { return OFFSET; }

extern "C" __global__ void finish(const float* staged, float* Y, uint32_t N, short a, double b, bool c) {
    const bool as_given = a == -2 && b == 0.5 && c && offset() == 3;
    for (uint32_t i = threadIdx.x; i < N; i += 32) Y[i] = as_given ? staged[i] : -FLT_MAX;
}
