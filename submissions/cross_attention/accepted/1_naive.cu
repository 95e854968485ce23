// 1. One block for each query of each head, with that query's scores in shared memory.
//
// The threads first share out the keys to score them, then the columns to sum them.

#include <cuda_runtime.h>
#include <math.h>

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int N, int H, int D) {
    extern __shared__ float scores[];
    const int row = blockIdx.x, head = blockIdx.y;
    const int query_start = (row * H + head) * D;
    const auto key_start = [=](int key) { return (key * H + head) * D; };

    for (int key = threadIdx.x; key < N; key += blockDim.x) {
        float dot = 0.0f;
        for (int c = 0; c < D; ++c) dot += Q[query_start + c] * K[key_start(key) + c];
        scores[key] = dot / sqrtf((float)D);
    }
    __syncthreads();
    if (threadIdx.x >= D) return;

    float largest = -INFINITY;
    for (int key = 0; key < N; ++key) largest = fmaxf(largest, scores[key]);
    for (int c = threadIdx.x; c < D; c += blockDim.x) {
        float total = 0.0f, weighted = 0.0f;
        for (int key = 0; key < N; ++key) {
            const float weight = expf(scores[key] - largest);
            total += weight;
            weighted += weight * V[key_start(key) + c];
        }
        output[query_start + c] = weighted / total;
    }
}

extern "C" void solve(const float* Q, const float* K, const float* V, float* output,
                      int M, int N, int H, int D) {
    attend<<<dim3(M, H), 64, N * sizeof(float)>>>(Q, K, V, output, M, N, H, D);
    cudaDeviceSynchronize();
}
