// The textbook three steps behind a host `solve`: scores, softmax, weighted sum.
// The M × M scores live in memory from cudaMalloc, and no error is checked.

#include <cuda_runtime.h>
#include <float.h>
#include <math.h>

__global__ void compute_scores(const float* Q, const float* K, float* scores, int M, int d) {
    int key = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= M || key > row) return;
    float dot = 0.0f;
    for (int c = 0; c < d; c++) dot += Q[row * d + c] * K[key * d + c];
    scores[(size_t)row * M + key] = dot / sqrtf((float)d);
}

constexpr int SOFTMAX_THREADS = 64;

__global__ void softmax_rows(float* scores, int M) {
    __shared__ float partial[SOFTMAX_THREADS];
    int row = blockIdx.x, tid = threadIdx.x;
    float* line = scores + (size_t)row * M;

    float largest = -FLT_MAX;
    for (int key = tid; key <= row; key += SOFTMAX_THREADS) largest = fmaxf(largest, line[key]);
    partial[tid] = largest;
    __syncthreads();
    for (int stride = SOFTMAX_THREADS / 2; stride > 0; stride /= 2) {
        if (tid < stride) partial[tid] = fmaxf(partial[tid], partial[tid + stride]);
        __syncthreads();
    }
    largest = partial[0];
    __syncthreads();  // everyone has read the maximum before its slot is reused

    float total = 0.0f;
    for (int key = tid; key <= row; key += SOFTMAX_THREADS) {
        line[key] = expf(line[key] - largest);
        total += line[key];
    }
    partial[tid] = total;
    __syncthreads();
    for (int stride = SOFTMAX_THREADS / 2; stride > 0; stride /= 2) {
        if (tid < stride) partial[tid] += partial[tid + stride];
        __syncthreads();
    }
    for (int key = tid; key <= row; key += SOFTMAX_THREADS) line[key] /= partial[0];
}

__global__ void weigh_values(const float* weights, const float* V, float* output, int M, int d) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= M || column >= d) return;
    float sum = 0.0f;
    for (int key = 0; key <= row; key++)
        sum += weights[(size_t)row * M + key] * V[key * d + column];
    output[row * d + column] = sum;
}

// Q, K, V and output are device pointers.
extern "C" void solve(const float* Q, const float* K, const float* V, float* output, int M, int d) {
    float* scores;
    cudaMalloc(&scores, (size_t)M * M * sizeof(float));
    dim3 block(16, 16);
    int tiles = (M + 15) / 16;
    compute_scores<<<dim3(tiles, tiles), block>>>(Q, K, scores, M, d);
    softmax_rows<<<M, SOFTMAX_THREADS>>>(scores, M);
    weigh_values<<<dim3((d + 15) / 16, tiles), block>>>(scores, V, output, M, d);
    cudaDeviceSynchronize();
    cudaFree(scores);
}
