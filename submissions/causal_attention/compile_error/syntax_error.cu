// A semicolon is missing. The message must give this file's own name and line.

extern "C" void solve(const float* Q, const float* K, const float* V, float* output, int M, int d) {
    const size_t bytes = sizeof(float) * M * d
    cudaMemcpy(output, V, bytes, cudaMemcpyDeviceToDevice);
}
