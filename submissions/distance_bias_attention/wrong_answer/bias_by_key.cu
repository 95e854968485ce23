// Looks the bias up by the key's position, not by its distance from the query.

/* judge
launches:
  - kernel: attend
    grid: [L, H]
    block: [128]
    args: [Q, K, V, bias, output, L, d]
*/

#include <cuda_fp16.h>
#include <math.h>

constexpr int TILE = 128;  // keys in a tile, threads in a block, and the most columns

// A thread reads its own row of K, so it takes 16 bytes at once. d is a multiple of 8.
struct alignas(16) Eight {
    half values[8];
};

__device__ float dot(const half* query, const half* key, int d) {
    float sum = 0.0f;
    for (int c = 0; c < d; c += 8) {
        const Eight q = *reinterpret_cast<const Eight*>(query + c);
        const Eight k = *reinterpret_cast<const Eight*>(key + c);
        for (int e = 0; e < 8; ++e) sum += __half2float(q.values[e]) * __half2float(k.values[e]);
    }
    return sum;
}

__global__ void attend(const half* Q, const half* K, const half* V, const half* bias, half* output,
                       int L, int d) {
    __shared__ float scores[TILE];
    const int row = blockIdx.x, head = blockIdx.y, column = threadIdx.x;
    const int query = head * L + row;
    K += head * L * d;
    V += head * L * d;

    float largest = -INFINITY, total = 0.0f, weighted = 0.0f;
    for (int first = 0; first <= row; first += TILE) {
        const int count = min(TILE, row + 1 - first), key = first + threadIdx.x;
        if (key <= row) {
            const float offset = __half2float(bias[key]);  // the fault: this must be row - key
            scores[threadIdx.x] = dot(Q + query * d, K + key * d, d) / sqrtf((float)d) + offset;
        }
        __syncthreads();

        if (column < d) {
            const float old_largest = largest;
            for (int k = 0; k < count; ++k) largest = fmaxf(largest, scores[k]);
            const float rescale = expf(old_largest - largest);
            total *= rescale;
            weighted *= rescale;
            for (int k = 0; k < count; ++k) {
                const float weight = expf(scores[k] - largest);
                total += weight;
                weighted += weight * __half2float(V[(first + k) * d + column]);
            }
        }
        __syncthreads();
    }
    if (column < d) output[query * d + column] = __float2half(weighted / total);
}
