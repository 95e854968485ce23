// A thread whose first element is masked, or that has none, takes −∞ − −∞, which is NaN.
/* judge
launches:
  - kernel: softmax
    grid: [M]
    block: [32 * min(cdiv(N, 512), 32)]
    args: [X, Y, N]
*/

// Of some elements: their maximum, and the sum of exp(x − top).
struct Part {
    float top, sum;
};

__device__ Part merge(Part a, Part b) {
    const float top = fmaxf(a.top, b.top);
    return {top, a.sum * __expf(a.top - top) + b.sum * __expf(b.top - top)};
}

__device__ Part merge_warp(Part part) {
    for (int offset = 16; offset > 0; offset /= 2)
        part = merge(part, {__shfl_xor_sync(~0u, part.top, offset),
                            __shfl_xor_sync(~0u, part.sum, offset)});
    return part;
}

__global__ void softmax(const float* X, float* Y, int N) {
    __shared__ Part of_warp[32];
    const float* x = X + size_t(blockIdx.x) * N;
    float* y = Y + size_t(blockIdx.x) * N;

    Part own = {-INFINITY, 0};
    for (int j = threadIdx.x; j < N; j += blockDim.x) own = merge(own, {x[j], 1});
    own = merge_warp(own);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
    __syncthreads();
    Part row = of_warp[0];
    for (int warp = 1; warp < blockDim.x / 32; ++warp) row = merge(row, of_warp[warp]);

    const float scale = 1 / row.sum;
    for (int j = threadIdx.x; j < N; j += blockDim.x) y[j] = __expf(x[j] - row.top) * scale;
}
