// C = A·B on tensor cores, a warp for each 16 × 16 tile. The includer defines the types In, Out and
// Sum, and Factor, which the operands are staged in: bfloat16, half, or float for TF32.

/* judge
launches:
  - {kernel: multiply, grid: ["cdiv(N, 16)", "cdiv(M, 16)"], block: 32, args: [A, B, C, M, N, K]}
*/

#include <mma.h>
using namespace nvcuda::wmma;

template <class T> struct Step { using Type = T; static constexpr int depth = 16; };
template <> struct Step<float> { using Type = precision::tf32; static constexpr int depth = 8; };
constexpr int DEPTH = Step<Factor>::depth;

__global__ void multiply(const In* A, const In* B, Out* C, int M, int N, int K) {
    __shared__ __align__(32) Factor left[16 * DEPTH], right[DEPTH * 16];
    __shared__ __align__(32) Sum tile[16 * 16];
    fragment<matrix_a, 16, 16, DEPTH, Step<Factor>::Type, row_major> a;
    fragment<matrix_b, 16, 16, DEPTH, Step<Factor>::Type, row_major> b;
    fragment<accumulator, 16, 16, DEPTH, Sum> total;
    fill_fragment(total, Sum(0.0f));
    const int top = blockIdx.y * 16, first = blockIdx.x * 16;
    for (int start = 0; start < K; start += DEPTH) {
        for (int i = threadIdx.x; i < 16 * DEPTH; i += 32) {
            int row = top + i / DEPTH, k = start + i % DEPTH;
            left[i] = Factor(row < M && k < K ? float(A[row * K + k]) : 0.0f);
            int column = first + i % 16;
            k = start + i / 16;
            right[i] = Factor(column < N && k < K ? float(B[k * N + column]) : 0.0f);
        }
        __syncwarp();
        load_matrix_sync(a, left, DEPTH);
        load_matrix_sync(b, right, 16);
        mma_sync(total, a, b, total);
        __syncwarp();
    }
    store_matrix_sync(tile, total, 16, mem_row_major);
    __syncwarp();
    for (int i = threadIdx.x; i < 16 * 16; i += 32) {
        const int row = top + i / 16, column = first + i % 16;
        if (row < M && column < N) C[row * N + column] = Out(float(tile[i]));
    }
}
