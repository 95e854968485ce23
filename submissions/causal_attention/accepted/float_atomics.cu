// Float atomics add in whatever order the blocks arrive, so no two runs need agree to the last bit.
// That is rounding, not a race: every order lands inside the budget.
//
// A warp takes one query and one chunk of its keys. The first pass finds the row's maximum, the
// second adds the chunk's weights and weighted values to the row's totals, the third divides.

/* judge
scratch:
  largest: 4 * M
  total: 4 * M
launches:
  - kernel: start_rows
    grid: [cdiv(M, 4)]
    block: [32, 4]
    args: [Q, K, output, largest, total, M, d]
  - kernel: add_chunks
    grid: [cdiv(M, 4), cdiv(M, 32)]
    block: [32, 4]
    args: [Q, K, V, output, largest, total, M, d]
  - kernel: divide
    grid: [cdiv(M * d, 256)]
    block: [256]
    args: [output, total, M, d]
*/

#include <math.h>

__device__ float score(const float* Q, const float* K, int row, int key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += Q[row * d + c] * K[key * d + c];
    return dot / sqrtf((float)d);
}

__global__ void start_rows(const float* Q, const float* K, float* output, float* largest,
                           float* total, int M, int d) {
    const int lane = threadIdx.x, row = blockIdx.x * 4 + threadIdx.y;
    if (row >= M) return;
    float best = -INFINITY;
    for (int key = lane; key <= row; key += 32) best = fmaxf(best, score(Q, K, row, key, d));
    for (int offset = 16; offset > 0; offset /= 2)
        best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, offset));
    for (int c = lane; c < d; c += 32) output[row * d + c] = 0.0f;
    if (lane == 0) {
        largest[row] = best;
        total[row] = 0.0f;
    }
}

__global__ void add_chunks(const float* Q, const float* K, const float* V, float* output,
                           const float* largest, float* total, int M, int d) {
    __shared__ float weights[4][32];
    const int lane = threadIdx.x, row = blockIdx.x * 4 + threadIdx.y, first = blockIdx.y * 32;
    if (row >= M || first > row) return;
    const int count = min(32, row + 1 - first);
    float* weight = weights[threadIdx.y];
    if (lane < count) weight[lane] = expf(score(Q, K, row, first + lane, d) - largest[row]);
    __syncwarp();

    for (int c = lane; c < d; c += 32) {
        float sum = 0.0f;
        for (int k = 0; k < count; ++k) sum += weight[k] * V[(first + k) * d + c];
        atomicAdd(&output[row * d + c], sum);
    }
    if (lane == 0) {
        float sum = 0.0f;
        for (int k = 0; k < count; ++k) sum += weight[k];
        atomicAdd(&total[row], sum);
    }
}

__global__ void divide(float* output, const float* total, int M, int d) {
    const int index = blockIdx.x * 256 + threadIdx.x;
    if (index < M * d) output[index] /= total[index / d];
}
