// 1. One block for each row of each head, with that row's scores in shared memory.
//
// The threads first share out the keys to score them, then the columns to sum them.

/* judge
launches:
  - kernel: attend
    grid: [N, h]
    block: [32]
    shared: 4 * N
    args: [Q, K, V, output, N, d_model, h]
*/

#include <math.h>

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int N, int d_model, int h) {
    extern __shared__ float scores[];
    const int row = blockIdx.x, head = blockIdx.y, d = d_model / h;
    const auto at = [=](int position, int c) { return position * d_model + head * d + c; };

    for (int key = threadIdx.x; key < N; key += blockDim.x) {
        float dot = 0.0f;
        for (int c = 0; c < d; ++c) dot += Q[at(row, c)] * K[at(key, c)];
        scores[key] = dot / sqrtf((float)d);
    }
    __syncthreads();
    if (threadIdx.x >= d) return;

    float largest = -INFINITY;
    for (int key = 0; key < N; ++key) largest = fmaxf(largest, scores[key]);
    for (int c = threadIdx.x; c < d; c += blockDim.x) {
        float total = 0.0f, weighted = 0.0f;
        for (int key = 0; key < N; ++key) {
            const float weight = expf(scores[key] - largest);
            total += weight;
            weighted += weight * V[at(key, c)];
        }
        output[at(row, c)] = weighted / total;
    }
}
