// The last block's spare threads read and write past the vectors.
/* judge
launches:
  - kernel: add
    grid: [cdiv(N, 256)]
    block: [256]
    args: [A, B, C, N]
*/

__global__ void add(const float* A, const float* B, float* C, int N) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    C[i] = A[i] + B[i];
}
