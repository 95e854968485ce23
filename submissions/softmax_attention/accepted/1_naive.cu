// 1. The textbook three steps, with the M × N scores in memory: scores, softmax, weighted sum.
//
// Either of M and N may pass grid.y's limit of 65,535, so every grid has one dimension.

#include <cuda_runtime.h>
#include <math.h>

__global__ void compute_scores(const float* Q, const float* K, float* scores, int M, int N, int d) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;  // M·N <= 10⁸ fits an int
    if (index >= M * N) return;
    const int row = index / N, key = index % N;
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += Q[row * d + c] * K[key * d + c];
    scores[index] = dot / sqrtf((float)d);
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

constexpr int THREADS = 128;

static int blocks_for(int threads) { return (threads + THREADS - 1) / THREADS; }

extern "C" void solve(const float* Q, const float* K, const float* V, float* output,
                      int M, int N, int d) {
    float* scores;
    cudaMalloc(&scores, sizeof(float) * M * N);
    compute_scores<<<blocks_for(M * N), THREADS>>>(Q, K, scores, M, N, d);
    softmax_rows<<<blocks_for(M), THREADS>>>(scores, M, N);
    weigh_values<<<blocks_for(M * d), THREADS>>>(scores, V, output, M, N, d);
    cudaDeviceSynchronize();
    cudaFree(scores);
}
