// Adds to a total that nothing has set to zero.
/* judge
launches:
  - kernel: add_up
    grid: [min(cdiv(N, 2048), 8 * sm_count)]
    block: [256]
    args: [X, total, N]
*/

__global__ void add_up(const float* X, float* total, int N) {
    __shared__ float sums[256];
    float sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < N; i += gridDim.x * 256) sum += X[i];
    sums[threadIdx.x] = sum;
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}
