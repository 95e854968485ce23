// Differentiates softmax as if it were a sigmoid, P·(1 - P), though each score moves its whole row.
// dV is still right; dQ and dK are not.

/* judge
scratch:
  P: 4 * M * N
  dS: 4 * M * N
launches:
  - kernel: compute_scores
    grid: [cdiv(M * N, 128)]
    block: [128]
    args: [Q, K, P, M, N, d]
  - kernel: softmax_rows
    grid: [cdiv(M, 32)]
    block: [32]
    args: [P, M, N]
  - kernel: score_gradients
    grid: [cdiv(M * N, 128)]
    block: [128]
    args: [P, V, dO, dS, M, N, d]
  - kernel: multiply<false>
    grid: [cdiv(M * d, 128)]
    block: [128]
    args: [dS, K, dQ, M, N, d]
  - kernel: multiply<true>
    grid: [cdiv(N * d, 128)]
    block: [128]
    args: [dS, Q, dK, N, M, d]
  - kernel: multiply<true>
    grid: [cdiv(N * d, 128)]
    block: [128]
    args: [P, dO, dV, N, M, d]
*/

#include <math.h>

__device__ float dot(const float* a, const float* b, int d) {
    float sum = 0.0f;
    for (int c = 0; c < d; ++c) sum += a[c] * b[c];
    return sum;
}

__global__ void compute_scores(const float* Q, const float* K, float* scores, int M, int N, int d) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;  // M·N <= 10⁸ fits an int
    if (index >= M * N) return;
    scores[index] = dot(Q + index / N * d, K + index % N * d, d) / sqrtf((float)d);
}

__global__ void softmax_rows(float* scores, int M, int N) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    float* line = scores + row * N;
    float largest = -INFINITY, total = 0.0f;
    for (int key = 0; key < N; ++key) largest = fmaxf(largest, line[key]);
    for (int key = 0; key < N; ++key) total += expf(line[key] - largest);
    for (int key = 0; key < N; ++key) line[key] = expf(line[key] - largest) / total;
}

__global__ void score_gradients(const float* P, const float* V, const float* dO, float* dS,
                                int M, int N, int d) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= M * N) return;
    const int row = index / N, key = index % N;
    const float dP = dot(dO + row * d, V + key * d, d);
    dS[index] = P[index] * (1.0f - P[index]) * dP / sqrtf((float)d);  // the fault
}

// C = A B, where C is rows × d and B is inner × d. A transposed A is stored as inner × rows.
template <bool TRANSPOSED>
__global__ void multiply(const float* A, const float* B, float* C, int rows, int inner, int d) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= rows * d) return;
    const int row = index / d, column = index % d;
    float sum = 0.0f;
    for (int k = 0; k < inner; ++k)
        sum += A[TRANSPOSED ? k * rows + row : row * inner + k] * B[k * d + column];
    C[index] = sum;
}
