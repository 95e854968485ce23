// 1. One thread for each row: a window has at most 65 keys, so the thread can keep their scores.

#include <cuda_runtime.h>
#include <math.h>

constexpr int MOST_KEYS = 2 * 32 + 1;

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d, int window_size) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    const int first = max(row - window_size, 0);
    const int count = min(row + window_size + 1, M) - first;

    float weights[MOST_KEYS], largest = -INFINITY, total = 0.0f;
    for (int k = 0; k < count; ++k) {
        float dot = 0.0f;
        for (int c = 0; c < d; ++c) dot += Q[row * d + c] * K[(first + k) * d + c];
        weights[k] = dot / sqrtf((float)d);
        largest = fmaxf(largest, weights[k]);
    }
    for (int k = 0; k < count; ++k) {
        weights[k] = expf(weights[k] - largest);
        total += weights[k];
    }
    for (int c = 0; c < d; ++c) {
        float weighted = 0.0f;
        for (int k = 0; k < count; ++k) weighted += weights[k] * V[(first + k) * d + c];
        output[row * d + c] = weighted / total;
    }
}

extern "C" void solve(const float* Q, const float* K, const float* V, float* output,
                      int M, int d, int window_size) {
    attend<<<(M + 31) / 32, 32>>>(Q, K, V, output, M, d, window_size);
    cudaDeviceSynchronize();
}
