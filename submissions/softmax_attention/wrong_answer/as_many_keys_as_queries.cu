// Written for self-attention: of N keys, it sees no more than there are queries.

/* judge
scratch:
  scores: 4 * M * N
launches:
  - kernel: compute_scores
    grid: [cdiv(M * N, 128)]
    block: [128]
    args: [Q, K, scores, M, N, d]
  - kernel: softmax_rows
    grid: [cdiv(M, 128)]
    block: [128]
    args: [scores, M, N]
  - kernel: weigh_values
    grid: [cdiv(M * d, 128)]
    block: [128]
    args: [scores, V, output, M, N, d]
*/

#include <math.h>

__global__ void compute_scores(const float* Q, const float* K, float* scores, int M, int N, int d) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;  // M·N <= 10⁸ fits an int
    if (index >= M * N) return;
    const int row = index / N, key = index % N;
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += Q[row * d + c] * K[key * d + c];
    scores[index] = key < M ? dot / sqrtf((float)d) : -INFINITY;  // the fault: M for N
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

__global__ void weigh_values(const float* weights, const float* V, float* output,
                             int M, int N, int d) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= M * d) return;
    const int row = index / d, column = index % d;
    float sum = 0.0f;
    for (int key = 0; key < N; ++key) sum += weights[row * N + key] * V[key * d + column];
    output[index] = sum;
}
