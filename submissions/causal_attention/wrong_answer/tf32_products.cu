// Products at TF32 precision, as a tensor core forms them: each operand keeps 10 of its 23 fraction
// bits, although the sums are float32.

/* judge
launches:
  - kernel: attend
    grid: [cdiv(M, 32)]
    block: [32]
    args: [Q, K, V, output, M, d]
*/

#include <math.h>

__device__ float tf32(float x) {
    return __uint_as_float((__float_as_uint(x) + 0x1000u) & 0xffffe000u);
}

__device__ float score(const float* query, const float* key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += tf32(query[c]) * tf32(key[c]);
    return dot / sqrtf((float)d);
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    const float* query = Q + row * d;

    float largest = -INFINITY;
    for (int key = 0; key <= row; ++key) largest = fmaxf(largest, score(query, K + key * d, d));

    float total = 0.0f, weighted[128] = {};
    for (int key = 0; key <= row; ++key) {
        const float weight = expf(score(query, K + key * d, d) - largest);
        total += weight;
        for (int c = 0; c < d; ++c) weighted[c] += tf32(weight) * tf32(V[key * d + c]);
    }
    for (int c = 0; c < d; ++c) output[row * d + c] = weighted[c] / total;
}
