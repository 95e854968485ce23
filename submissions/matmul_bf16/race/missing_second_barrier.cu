// A fast warp loads the next tiles while a slow one still reads these.
/* judge
launches:
  - kernel: multiply
    grid: [cdiv(N, 16), cdiv(M, 16)]
    block: [16, 16]
    args: [A, B, C, M, N, K]
*/
#include <cuda_bf16.h>

__global__ void multiply(const __nv_bfloat16* A, const __nv_bfloat16* B, __nv_bfloat16* C, int M,
                         int N, int K) {
    __shared__ float a[16][16], b[16][16];
    const int x = threadIdx.x, y = threadIdx.y;
    const int i = blockIdx.y * 16 + y, j = blockIdx.x * 16 + x;

    float sum = 0;
    for (int start = 0; start < K; start += 16) {
        a[y][x] = i < M && start + x < K ? __bfloat162float(A[i * K + start + x]) : 0;
        b[y][x] = start + y < K && j < N ? __bfloat162float(B[(start + y) * N + j]) : 0;
        __syncthreads();
        for (int k = 0; k < 16; ++k) sum += a[y][k] * b[k][x];
    }
    if (i < M && j < N) C[i * N + j] = __float2bfloat16(sum);
}
