// Hands the products to cuBLAS. Only CUDA's header libraries are allowed.

#include <cublas_v2.h>

extern "C" void solve(const float* Q, const float* K, const float* V, float* output, int M, int d) {
    cublasHandle_t handle;
    cublasCreate(&handle);
    float* scores;
    cudaMalloc(&scores, sizeof(float) * M * M);
    const float one = 1.0f, zero = 0.0f;
    cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, M, M, d, &one, K, d, Q, d, &zero, scores, M);
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, d, M, M, &one, V, d, scores, M, &zero, output, d);
    cudaFree(scores);
    cublasDestroy(handle);
}
