// C = A·B, a thread for each element. The includer defines the types In, Out and Sum, and OPERAND(x).

/* judge
launches:
  - {kernel: multiply, grid: ["cdiv(M * N, 64)"], block: 64, args: [A, B, C, M, N, K]}
*/

__global__ void multiply(const In* A, const In* B, Out* C, int M, int N, int K) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= M * N) return;
    float total = 0.0f;
    for (int k = 0; k < K; ++k) {
        const float a = OPERAND(float(A[i / N * K + k])), b = OPERAND(float(B[k * N + i % N]));
        total = float(Sum(total + a * b));
    }
    C[i] = Out(total);
}
