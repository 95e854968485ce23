// 1. P and dS are rebuilt from l and m where they are needed, and never stored.
//
// One kernel gives each query a block that walks the keys, for dQ. The other gives each key a block
// that walks the queries, for dK and dV. So each gradient has one writer, and there are no atomics.
// In each tile a thread first rebuilds one pair, then sums one column.

/* judge
launches:
  - kernel: query_gradients
    grid: [M, H]
    block: [128]
    args: [Q, K, V, O, dO, l, m, dQ, M, N, d, scale, mask, extent]
  - kernel: key_gradients
    grid: [N, H]
    block: [128]
    args: [Q, K, V, O, dO, l, m, dK, dV, M, N, d, scale, mask, extent]
*/

#include <math.h>

constexpr int TILE = 128;  // pairs in a tile, threads in a block, and the most columns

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

struct Pair {
    float P, dS;
};

// `i` and `j` count the queries and the keys of all heads together.
__device__ Pair rebuild(const float* Q, const float* K, const float* V, const float* O,
                        const float* dO, const float* l, const float* m,
                        int i, int j, int d, float scale, bool visible) {
    if (!visible) return {0.0f, 0.0f};
    const float P = expf(scale * dot(Q + i * d, K + j * d, d) - m[i]) / l[i];
    return {P, P * (dot(dO + i * d, V + j * d, d) - dot(dO + i * d, O + i * d, d))};
}

__global__ void query_gradients(const float* Q, const float* K, const float* V, const float* O,
                                const float* dO, const float* l, const float* m, float* dQ,
                                int M, int N, int d, float scale, int mask, int extent) {
    __shared__ Pair pairs[TILE];
    const int row = blockIdx.x, head = blockIdx.y, column = threadIdx.x;
    const int i = head * M + row;

    float sum = 0.0f;
    for (int first = 0; first < N; first += TILE) {
        const int count = min(TILE, N - first), key = first + threadIdx.x;
        if (key < N)
            pairs[threadIdx.x] = rebuild(Q, K, V, O, dO, l, m, i, head * N + key, d, scale,
                                         sees(row, key, mask, extent));
        __syncthreads();
        if (column < d)
            for (int k = 0; k < count; ++k)
                sum += pairs[k].dS * K[(head * N + first + k) * d + column];
        __syncthreads();
    }
    if (column < d) dQ[i * d + column] = scale * sum;
}

__global__ void key_gradients(const float* Q, const float* K, const float* V, const float* O,
                              const float* dO, const float* l, const float* m, float* dK, float* dV,
                              int M, int N, int d, float scale, int mask, int extent) {
    __shared__ Pair pairs[TILE];
    const int key = blockIdx.x, head = blockIdx.y, column = threadIdx.x;
    const int j = head * N + key;

    float key_sum = 0.0f, value_sum = 0.0f;
    for (int first = 0; first < M; first += TILE) {
        const int count = min(TILE, M - first), row = first + threadIdx.x;
        if (row < M)
            pairs[threadIdx.x] = rebuild(Q, K, V, O, dO, l, m, head * M + row, j, d, scale,
                                         sees(row, key, mask, extent));
        __syncthreads();
        if (column < d)
            for (int k = 0; k < count; ++k) {
                const int element = (head * M + first + k) * d + column;
                key_sum += pairs[k].dS * Q[element];
                value_sum += pairs[k].P * dO[element];
            }
        __syncthreads();
    }
    if (column < d) {
        dK[j * d + column] = scale * key_sum;
        dV[j * d + column] = value_sum;
    }
}
