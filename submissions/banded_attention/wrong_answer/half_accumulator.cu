// The accumulator is half. Near 1000 its steps are 0.5 apart, while each of 131,072 keys adds about
// 0.008: the shares are rounded away, and with V ~ U(900, 1100) most of the output is lost.
// With zero-mean V the largest error is about 0.001, which a fixed tolerance of 0.01 lets through.
//
// accepted/1_naive.cu differs only in the type of the accumulator.

/* judge
launches:
  - kernel: attend
    grid: [num_queries, num_heads]
    block: [128]
    args: [Q, K, V, bias, output, num_queries, num_keys, head_dim, band]
*/

#include <cuda_fp16.h>
#include <math.h>

using Accumulator = half;  // the fault

constexpr int TILE = 128;  // keys in a tile, threads in a block, and the most columns

// A thread reads its own row of K, so it takes 16 bytes at once. head_dim is a multiple of 8.
struct alignas(16) Eight {
    half values[8];
};

__device__ float dot(const float* query, const half* key, int d) {
    float sum = 0.0f;
    for (int c = 0; c < d; c += 8) {
        const Eight eight = *reinterpret_cast<const Eight*>(key + c);
        for (int e = 0; e < 8; ++e) sum += query[c + e] * __half2float(eight.values[e]);
    }
    return sum;
}

__global__ void attend(const float* Q, const half* K, const half* V, const float* bias,
                       float* output, int num_queries, int num_keys, int d, int band) {
    __shared__ float query[TILE], scores[TILE], weights[TILE];
    const int row = blockIdx.y * num_queries + blockIdx.x, thread = threadIdx.x;
    const int position = num_keys - num_queries + blockIdx.x;
    if (thread < d) query[thread] = Q[row * d + thread];
    __syncthreads();

    float largest = -INFINITY, total = 0.0f;
    Accumulator mean = Accumulator(0.0f);
    for (int first = 0; first <= position; first += TILE) {
        const int count = min(TILE, position + 1 - first), key = first + thread;
        if (thread < count) {
            const int distance = position - key;
            const float near = distance < band ? bias[distance] : 0.0f;
            scores[thread] = dot(query, K + key * d, d) / sqrtf((float)d) + near;
        }
        __syncthreads();

        const float old_largest = largest;
        for (int k = 0; k < count; ++k) largest = fmaxf(largest, scores[k]);
        if (thread < count) weights[thread] = expf(scores[thread] - largest);
        __syncthreads();

        if (thread < d) {
            const float earlier = total * expf(old_largest - largest);
            float added = 0.0f;
            for (int k = 0; k < count; ++k) added += weights[k];
            total = earlier + added;
            const float inverse = 1.0f / total;
            mean = Accumulator(float(mean) * (earlier / total));
            for (int k = 0; k < count; ++k) {
                const float value = __half2float(V[(first + k) * d + thread]);
                mean = Accumulator(float(mean) + weights[k] * inverse * value);
            }
        }
    }
    if (thread < d) output[row * d + thread] = float(mean);
}
