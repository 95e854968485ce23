// Each warp keeps its row's scores in global scratch, indexed by the warp but not by the block.
// Blocks that run at the same time overwrite each other's scores.

/* judge
scratch:
  scores: 4 * M * M
launches:
  - kernel: attend
    grid: [cdiv(M, 4)]
    block: [128]
    args: [Q, K, V, output, M, d, scores]
*/

#include <math.h>

__device__ float score(const float* query, const float* key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += query[c] * key[c];
    return dot / sqrtf((float)d);
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d, float* scratch) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int row = blockIdx.x * 4 + warp;
    if (row >= M) return;
    volatile float* scores = scratch + warp * M;  // the fault: this must be row * M

    for (int key = lane; key <= row; key += 32) scores[key] = score(Q + row * d, K + key * d, d);
    __syncwarp();

    float largest = -INFINITY;
    for (int key = 0; key <= row; ++key) largest = fmaxf(largest, scores[key]);
    for (int c = lane; c < d; c += 32) {
        float total = 0.0f, weighted = 0.0f;
        for (int key = 0; key <= row; ++key) {
            const float weight = expf(scores[key] - largest);
            total += weight;
            weighted += weight * V[key * d + c];
        }
        output[row * d + c] = weighted / total;
    }
}
