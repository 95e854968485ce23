// Takes the variance as E[x^2] - E[x]^2, which cancels when the mean dwarfs the spread.
/* judge
launches:
  - kernel: normalise
    grid: [cdiv(M, 64)]
    block: [64]
    args: [X, gamma, beta, Y, M, N, eps]
*/

__global__ void normalise(const float* X, const float* gamma, const float* beta, float* Y, int M,
                          int N, float eps) {
    const size_t row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;

    float sum = 0, squares = 0;
    for (int j = 0; j < N; ++j) {
        sum += X[row * N + j];
        squares += X[row * N + j] * X[row * N + j];
    }
    const float mean = sum / N;
    const float scale = rsqrtf(squares / N - mean * mean + eps);
    for (int j = 0; j < N; ++j)
        Y[row * N + j] = (X[row * N + j] - mean) * scale * gamma[j] + beta[j];
}
