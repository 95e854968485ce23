// 1. Online softmax: one warp walks one query's keys, and no score is ever stored.
//
// The warp keeps the largest score so far, the sum of exp(score - largest) and the weighted sum of
// values. When a larger score arrives, both sums are rescaled by exp(old largest - new largest).

/* judge
launches:
  - kernel: attend
    grid: [cdiv(M, 4)]
    block: [128]
    args: [Q, K, V, output, M, d]
*/

#include <math.h>

constexpr int PER_LANE = 4;  // d <= 128 = 32 lanes x 4

__device__ float warp_sum(float x) {
    for (int offset = 16; offset > 0; offset /= 2) x += __shfl_xor_sync(0xffffffff, x, offset);
    return x;
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output, int M,
                       int d) {
    const int lane = threadIdx.x % 32;
    const int row = blockIdx.x * 4 + threadIdx.x / 32;
    if (row >= M) return;

    float query[PER_LANE], weighted[PER_LANE];
    for (int c = 0; c < PER_LANE; ++c) {
        const int column = lane + 32 * c;
        query[c] = column < d ? Q[row * d + column] : 0.0f;
        weighted[c] = 0.0f;
    }

    const float scale = 1.0f / sqrtf((float)d);
    float largest = -INFINITY, total = 0.0f;
    for (int key = 0; key <= row; ++key) {
        float dot = 0.0f;
        for (int c = 0; c < PER_LANE; ++c) {
            const int column = lane + 32 * c;
            if (column < d) dot += query[c] * K[key * d + column];
        }
        const float score = warp_sum(dot) * scale;
        const float new_largest = fmaxf(largest, score);
        const float rescale = expf(largest - new_largest);
        const float weight = expf(score - new_largest);
        largest = new_largest;
        total = total * rescale + weight;
        for (int c = 0; c < PER_LANE; ++c) {
            const int column = lane + 32 * c;
            if (column < d) weighted[c] = weighted[c] * rescale + weight * V[key * d + column];
        }
    }

    for (int c = 0; c < PER_LANE; ++c) {
        const int column = lane + 32 * c;
        if (column < d) output[row * d + column] = weighted[c] / total;
    }
}
