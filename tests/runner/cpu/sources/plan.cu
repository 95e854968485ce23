// Rounds X to half or to bfloat16, by way of everything that a plan can ask for.

/* judge
options: [-DOFFSET=3, --std=c++20]
scratch:
  staged: 4 * N
launches:
  - kernel: formats::narrow<mode == 1>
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

typedef long long int64_t;
enum Mode { to_half, to_bfloat16 };

namespace formats {
template <bool BRAIN> __global__ void narrow(const float* X, float* staged, int64_t N) {
    extern __shared__ float far[];
    const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= min(N, 1LL << 40)) return;
    float& slot = far[24999 - threadIdx.x];
    slot = BRAIN ? float(__float2bfloat16(X[i])) : float(__float2half(X[i]));
    staged[i] = slot;
}
}  // namespace formats

consteval int offset() { return OFFSET; }

extern "C" __global__ void finish(const float* staged, float* Y, uint32_t N, short a, double b, bool c) {
    const bool as_given = a == -2 && b == 0.5 && c && offset() == 3;
    for (uint32_t i = threadIdx.x; i < N; i += 32) Y[i] = as_given ? staged[i] : -FLT_MAX;
}
