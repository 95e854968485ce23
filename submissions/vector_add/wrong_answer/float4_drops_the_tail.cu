// Adds whole float4s, and forgets the up to three elements that follow them.
/* judge
launches:
  - kernel: add
    grid: [min(cdiv(N, 1024), 64 * sm_count)]
    block: [256]
    args: [A, B, C, N]
*/

__global__ void add(const float* A, const float* B, float* C, int N) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = thread; i < N / 4; i += gridDim.x * blockDim.x) {
        const float4 a = reinterpret_cast<const float4*>(A)[i];
        const float4 b = reinterpret_cast<const float4*>(B)[i];
        reinterpret_cast<float4*>(C)[i] = make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
    }
}
