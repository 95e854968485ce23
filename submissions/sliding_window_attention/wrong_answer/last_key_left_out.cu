// The window stops one key short on the right: key i + window_size belongs to it.

/* judge
launches:
  - kernel: attend
    grid: [cdiv(M, 32)]
    block: [32]
    args: [Q, K, V, output, M, d, window_size]
*/

#include <math.h>

constexpr int MOST_KEYS = 2 * 32 + 1;

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d, int window_size) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    const int first = max(row - window_size, 0);
    const int count = min(row + window_size, M) - first;  // the fault: + 1 is missing

    float weights[MOST_KEYS], largest = -INFINITY, total = 0.0f;
    for (int k = 0; k < count; ++k) {
        float dot = 0.0f;
        for (int c = 0; c < d; ++c) dot += Q[row * d + c] * K[(first + k) * d + c];
        weights[k] = dot / sqrtf((float)d);
        largest = fmaxf(largest, weights[k]);
    }
    for (int k = 0; k < count; ++k) {
        weights[k] = expf(weights[k] - largest);
        total += weights[k];
    }
    for (int c = 0; c < d; ++c) {
        float weighted = 0.0f;
        for (int k = 0; k < count; ++k) weighted += weights[k] * V[(first + k) * d + c];
        output[row * d + c] = weighted / total;
    }
}
