// The weighted sum of values is kept in half precision. Everything else is float32.

/* judge
launches:
  - kernel: attend
    grid: [cdiv(M, 32)]
    block: [32]
    args: [Q, K, V, output, M, d]
*/

#include <cuda_fp16.h>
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

    float largest = -INFINITY;
    for (int key = 0; key <= row; ++key) largest = fmaxf(largest, score(query, K + key * d, d));

    float total = 0.0f;
    __half weighted[128];
    for (int c = 0; c < d; ++c) weighted[c] = __float2half(0.0f);
    for (int key = 0; key <= row; ++key) {
        const float weight = expf(score(query, K + key * d, d) - largest);
        total += weight;
        for (int c = 0; c < d; ++c)
            weighted[c] = __float2half(__half2float(weighted[c]) + weight * V[key * d + c]);
    }
    for (int c = 0; c < d; ++c) output[row * d + c] = __half2float(weighted[c]) / total;
}
