// A warp takes a row in three passes: the mean, the squared deviations, the result.
/* judge
launches:
  - kernel: normalise
    grid: [M]
    block: [32]
    args: [X, gamma, beta, Y, N, eps]
*/

__device__ float warp_sum(float value) {
    for (int offset = 16; offset > 0; offset /= 2)
        value += __shfl_xor_sync(0xffffffff, value, offset);
    return value;
}

__global__ void normalise(const float* X, const float* gamma, const float* beta, float* Y, int N,
                          float eps) {
    const float* x = X + size_t(blockIdx.x) * N;
    float* y = Y + size_t(blockIdx.x) * N;

    float sum = 0;
    for (int j = threadIdx.x; j < N; j += 32) sum += x[j];
    const float mean = warp_sum(sum) / N;

    float squares = 0;
    for (int j = threadIdx.x; j < N; j += 32) squares += (x[j] - mean) * (x[j] - mean);
    const float scale = rsqrtf(warp_sum(squares) / N + eps);

    for (int j = threadIdx.x; j < N; j += 32) y[j] = (x[j] - mean) * scale * gamma[j] + beta[j];
}
