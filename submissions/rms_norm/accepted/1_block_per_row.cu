// A block takes a row. The first pass writes the residual, and the second reads it back.
/* judge
launches:
  - kernel: add_and_normalise
    grid: [M]
    block: [32 * min(cdiv(N, 512), 32)]
    args: [X, residual, weight, Y, N, eps]
*/
#include <cuda_bf16.h>

__global__ void add_and_normalise(const __nv_bfloat16* X, __nv_bfloat16* residual,
                                  const __nv_bfloat16* weight, __nv_bfloat16* Y, int N, float eps) {
    __shared__ float of_warp[32];
    const size_t row = size_t(blockIdx.x) * N;

    float squares = 0;
    for (int j = threadIdx.x; j < N; j += blockDim.x) {
        const float h = __bfloat162float(X[row + j]) + __bfloat162float(residual[row + j]);
        residual[row + j] = __float2bfloat16(h);
        squares += h * h;
    }
    for (int offset = 16; offset > 0; offset /= 2) squares += __shfl_xor_sync(~0u, squares, offset);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = squares;
    __syncthreads();
    float total = 0;
    for (int warp = 0; warp < blockDim.x / 32; ++warp) total += of_warp[warp];

    const float scale = rsqrtf(total / N + eps);
    for (int j = threadIdx.x; j < N; j += blockDim.x) {
        const float h = __bfloat162float(residual[row + j]);
        Y[row + j] = __float2bfloat16(h * scale * __bfloat162float(weight[j]));
    }
}
