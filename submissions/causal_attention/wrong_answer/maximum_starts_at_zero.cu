// The row's maximum starts at 0. When every score is far below 0, all the weights underflow.

/* judge
launches:
  - kernel: attend
    grid: [cdiv(M, 32)]
    block: [32]
    args: [Q, K, V, output, M, d]
*/

#include <math.h>

__device__ float score(const float* query, const float* key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += query[c] * key[c];
    return dot / sqrtf((float)d);
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    const float* query = Q + row * d;

    float largest = 0.0f;  // the fault
    for (int key = 0; key <= row; ++key) largest = fmaxf(largest, score(query, K + key * d, d));

    float total = 0.0f, weighted[128] = {};
    for (int key = 0; key <= row; ++key) {
        const float weight = expf(score(query, K + key * d, d) - largest);
        total += weight;
        for (int c = 0; c < d; ++c) weighted[c] += weight * V[key * d + c];
    }
    for (int c = 0; c < d; ++c) output[row * d + c] = weighted[c] / total;
}
