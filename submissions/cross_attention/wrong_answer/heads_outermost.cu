// Takes the tensors to be (H, rows, D). They are (rows, H, D).

/* judge
launches:
  - kernel: attend
    grid: [M, H]
    block: [64]
    shared: 4 * N
    args: [Q, K, V, output, M, N, H, D]
*/

#include <math.h>

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int N, int H, int D) {
    extern __shared__ float scores[];
    const int row = blockIdx.x, head = blockIdx.y;
    // The fault: these must be (row * H + head) * D and (key * H + head) * D.
    const int query_start = (head * M + row) * D;
    const auto key_start = [=](int key) { return (head * N + key) * D; };

    for (int key = threadIdx.x; key < N; key += blockDim.x) {
        float dot = 0.0f;
        for (int c = 0; c < D; ++c) dot += Q[query_start + c] * K[key_start(key) + c];
        scores[key] = dot / sqrtf((float)D);
    }
    __syncthreads();
    if (threadIdx.x >= D) return;

    float largest = -INFINITY;
    for (int key = 0; key < N; ++key) largest = fmaxf(largest, scores[key]);
    for (int c = threadIdx.x; c < D; c += blockDim.x) {
        float total = 0.0f, weighted = 0.0f;
        for (int key = 0; key < N; ++key) {
            const float weight = expf(scores[key] - largest);
            total += weight;
            weighted += weight * V[key_start(key) + c];
        }
        output[query_start + c] = weighted / total;
    }
}
