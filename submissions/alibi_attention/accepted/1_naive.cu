// 1. One block for each query, with that query's biased scores in shared memory.
//
// The threads first share out the keys to score them, then the columns to sum them.

/* judge
launches:
  - kernel: attend
    grid: [M]
    block: [128]
    shared: 4 * N
    args: [Q, K, V, output, N, d, alpha]
*/

#include <math.h>

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int N, int d, float alpha) {
    extern __shared__ float scores[];
    const int row = blockIdx.x;

    for (int key = threadIdx.x; key < N; key += blockDim.x) {
        float dot = 0.0f;
        for (int c = 0; c < d; ++c) dot += Q[row * d + c] * K[key * d + c];
        const float bias = alpha * (row - key);
        scores[key] = dot / sqrtf((float)d) + bias;
    }
    __syncthreads();
    if (threadIdx.x >= d) return;

    float largest = -INFINITY;
    for (int key = 0; key < N; ++key) largest = fmaxf(largest, scores[key]);
    for (int c = threadIdx.x; c < d; c += blockDim.x) {
        float total = 0.0f, weighted = 0.0f;
        for (int key = 0; key < N; ++key) {
            const float weight = expf(scores[key] - largest);
            total += weight;
            weighted += weight * V[key * d + c];
        }
        output[row * d + c] = weighted / total;
    }
}
