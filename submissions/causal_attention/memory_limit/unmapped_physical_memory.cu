// Takes 5 GiB with the driver's virtual memory calls. It never becomes a pointer, and shows only in
// the driver's own account of the process.
// cpu: needs_gpu (the driver's interface is not emulated)

#include <cuda.h>
#include <math.h>

__device__ float score(const float* query, const float* key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += query[c] * key[c];
    return dot / sqrtf((float)d);
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    const float* query = Q + row * d;

    float largest = -INFINITY;
    for (int key = 0; key <= row; ++key) largest = fmaxf(largest, score(query, K + key * d, d));

    float total = 0.0f, weighted[128] = {};
    for (int key = 0; key <= row; ++key) {
        const float weight = expf(score(query, K + key * d, d) - largest);
        total += weight;
        for (int c = 0; c < d; ++c) weighted[c] += weight * V[key * d + c];
    }
    for (int c = 0; c < d; ++c) output[row * d + c] = weighted[c] / total;
}

extern "C" void solve(const float* Q, const float* K, const float* V, float* output, int M, int d) {
    static CUmemGenericAllocationHandle handle = 0;
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    if (!handle) cuMemCreate(&handle, size_t{5} << 30, &properties, 0);
    attend<<<(M + 31) / 32, 32>>>(Q, K, V, output, M, d);
}
