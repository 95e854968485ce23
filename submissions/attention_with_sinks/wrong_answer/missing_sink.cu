// The last sink is left out, so a row loses it once the window has moved past it.

/* judge
launches:
  - kernel: attend
    grid: [cdiv(M, 32)]
    block: [32]
    args: [Q, K, V, output, M, d, num_sinks, window_size]
*/

#include <math.h>

__device__ float score(const float* query, const float* key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += query[c] * key[c];
    return dot / sqrtf((float)d);
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d, int num_sinks, int window_size) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    const float* query = Q + row * d;
    auto visible = [=](int key) { return key < num_sinks - 1 || key > row - window_size; };

    float largest = -INFINITY;
    for (int key = 0; key <= row; ++key)
        if (visible(key)) largest = fmaxf(largest, score(query, K + key * d, d));

    float total = 0.0f, weighted[128] = {};
    for (int key = 0; key <= row; ++key) {
        if (!visible(key)) continue;
        const float weight = expf(score(query, K + key * d, d) - largest);
        total += weight;
        for (int c = 0; c < d; ++c) weighted[c] += weight * V[key * d + c];
    }
    for (int c = 0; c < d; ++c) output[row * d + c] = weighted[c] / total;
}
