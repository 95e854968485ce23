// Splits gamma^(i - j) into gamma^i · gamma^-j, as if to fold the factors into Q and K.
// For a small gamma or a late key, one underflows and the other overflows.

/* judge
launches:
  - kernel: attend
    grid: [seq_len]
    block: [128]
    shared: 4 * seq_len
    args: [Q, K, V, output, d_model, gamma]
*/

#include <math.h>

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int d, float gamma) {
    extern __shared__ float weights[];
    const int row = blockIdx.x;

    for (int key = threadIdx.x; key <= row; key += blockDim.x) {
        float dot = 0.0f;
        for (int c = 0; c < d; ++c) dot += Q[row * d + c] * K[key * d + c];
        const float fading = powf(gamma, (float)row) * powf(gamma, (float)-key);  // the fault
        weights[key] = dot / sqrtf((float)d) * fading;
    }
    __syncthreads();

    for (int c = threadIdx.x; c < d; c += blockDim.x) {
        float sum = 0.0f;
        for (int key = 0; key <= row; ++key) sum += weights[key] * V[key * d + c];
        output[row * d + c] = sum;
    }
}
