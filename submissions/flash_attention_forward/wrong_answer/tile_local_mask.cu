// The mask is given a key's index within its tile, so it is right only in the first tile.

/* judge
launches:
  - kernel: attend
    grid: [M, H]
    block: [128]
    args: [Q, K, V, O, l, m, M, N, d, scale, mask, extent]
*/

#include <math.h>

constexpr int TILE = 128;  // keys in a tile, threads in a block, and the most columns

enum Mask { NONE, CAUSAL, KEY_PADDING, WINDOW };

__device__ bool sees(int row, int key, int mask, int extent) {
    if (mask == CAUSAL) return key <= row;
    if (mask == KEY_PADDING) return key < extent;
    if (mask == WINDOW) return key <= row && key > row - extent;
    return true;
}

__device__ float dot(const float* a, const float* b, int d) {
    float sum = 0.0f;
    for (int c = 0; c < d; ++c) sum += a[c] * b[c];
    return sum;
}

__global__ void attend(const float* Q, const float* K, const float* V, float* O, float* l, float* m,
                       int M, int N, int d, float scale, int mask, int extent) {
    __shared__ float scores[TILE];
    const int row = blockIdx.x, head = blockIdx.y, column = threadIdx.x;
    const int query = head * M + row;
    K += head * N * d;
    V += head * N * d;

    // A finite start: a tile that is wholly hidden would otherwise give exp(-∞ + ∞).
    float largest = -1e30f, total = 0.0f, weighted = 0.0f;
    for (int first = 0; first < N; first += TILE) {
        const int count = min(TILE, N - first), key = first + threadIdx.x;
        const bool visible = key < N && sees(row, threadIdx.x, mask, extent);  // the fault
        scores[threadIdx.x] = visible ? scale * dot(Q + query * d, K + key * d, d) : -INFINITY;
        __syncthreads();

        if (column < d) {
            const float old_largest = largest;
            for (int k = 0; k < count; ++k) largest = fmaxf(largest, scores[k]);
            const float rescale = expf(old_largest - largest);
            total *= rescale;
            weighted *= rescale;
            for (int k = 0; k < count; ++k) {
                const float weight = expf(scores[k] - largest);
                total += weight;
                weighted += weight * V[(first + k) * d + column];
            }
        }
        __syncthreads();
    }

    if (column < d) O[query * d + column] = weighted / total;
    if (column == 0) {
        l[query] = total;
        m[query] = largest;
    }
}
