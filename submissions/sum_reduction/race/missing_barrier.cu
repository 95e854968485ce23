// Waits once before the halving, and not at each step. A warp may read a sum that is not ready.
/* judge
launches:
  - kernel: clear
    grid: [1]
    block: [1]
    args: [total]
  - kernel: add_up
    grid: [min(cdiv(N, 2048), 8 * sm_count)]
    block: [256]
    args: [X, total, N]
*/

__global__ void clear(float* total) { *total = 0; }

__global__ void add_up(const float* X, float* total, int N) {
    __shared__ float sums[256];
    float sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < N; i += gridDim.x * 256) sum += X[i];
    sums[threadIdx.x] = sum;
    __syncthreads();
    for (int half = 128; half > 0; half /= 2) {
        __syncwarp();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}
