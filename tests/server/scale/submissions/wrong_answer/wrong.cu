// The wrong factor.

/* judge
launches:
  - kernel: scale
    grid: [cdiv(N, 128)]
    block: [128]
    args: [x, y, N]
*/
__global__ void scale(const float* x, float* y, int N) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < N) y[i] = 2.0f * x[i];
}
