// A sum over four warps has no block-wide barrier between its steps, so the first warp can read the
// second warp's partial sums before they are complete.

/* judge
launches:
  - kernel: attend
    grid: [M]
    block: [128]
    args: [Q, K, V, output, M, d]
*/

#include <math.h>

constexpr int THREADS = 128, MAX_KEYS = 10000;

__device__ float score(const float* query, const float* key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += query[c] * key[c];
    return dot / sqrtf((float)d);
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d) {
    __shared__ float weights[MAX_KEYS], partial[THREADS];
    const int row = blockIdx.x, tid = threadIdx.x;

    float largest = -INFINITY;
    for (int key = tid; key <= row; key += THREADS) {
        weights[key] = score(Q + row * d, K + key * d, d);
        largest = fmaxf(largest, weights[key]);
    }
    partial[tid] = largest;
    __syncthreads();
    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        if (tid < stride) partial[tid] = fmaxf(partial[tid], partial[tid + stride]);
        __syncthreads();
    }
    largest = partial[0];
    __syncthreads();

    float total = 0.0f;
    for (int key = tid; key <= row; key += THREADS) {
        weights[key] = expf(weights[key] - largest);
        total += weights[key];
    }
    partial[tid] = total;
    __syncthreads();
    for (int stride = THREADS / 2; stride > 0; stride /= 2) {
        if (tid < stride) partial[tid] += partial[tid + stride];
        __syncwarp();  // the fault: this must be __syncthreads()
    }
    __syncthreads();

    if (tid >= d) return;
    float weighted = 0.0f;
    for (int key = 0; key <= row; ++key) weighted += weights[key] * V[key * d + tid];
    output[row * d + tid] = weighted / partial[0];
}
