// Caps the grid at 256 blocks, but has no loop to reach what lies beyond them.
/* judge
launches:
  - kernel: add
    grid: [min(cdiv(N, 256), 256)]
    block: [256]
    args: [A, B, C, N]
*/

__global__ void add(const float* A, const float* B, float* C, int N) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < N) C[i] = A[i] + B[i];
}
