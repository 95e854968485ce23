// One block per query, with its visible scores in dynamic shared memory.
// It includes "solve.h" and leaves out extern "C", as files from older LeetGPU starters do.

#include "solve.h"

#include <cuda_runtime.h>
#include <cmath>

#define THREADS 128

// The visible keys, numbered from 0: first the sinks, then the part of the window behind them.
__device__ int key_at(int slot, int sinks, int window_start) {
    return slot < sinks ? slot : window_start + slot - sinks;
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output, int d,
                       int num_sinks, int window_size) {
    extern __shared__ float shared[];
    float* query = shared;
    float* weights = shared + d;
    __shared__ float partial[THREADS];

    const int row = blockIdx.x, tid = threadIdx.x;
    const int sinks = min(num_sinks, row + 1);
    const int window_start = max(sinks, row - window_size + 1);
    const int visible = sinks + row + 1 - window_start;

    if (tid < d) query[tid] = Q[row * d + tid];
    __syncthreads();

    float largest = -1e30f;
    for (int slot = tid; slot < visible; slot += THREADS) {
        const float* key = K + key_at(slot, sinks, window_start) * d;
        float dot = 0.0f;
        for (int c = 0; c < d; ++c) dot += query[c] * key[c];
        weights[slot] = dot * rsqrtf((float)d);
        largest = fmaxf(largest, weights[slot]);
    }
    partial[tid] = largest;
    __syncthreads();

    for (int t = 0; t < THREADS; ++t) largest = fmaxf(largest, partial[t]);
    for (int slot = tid; slot < visible; slot += THREADS)
        weights[slot] = __expf(weights[slot] - largest);
    __syncthreads();

    if (tid < d) {
        float total = 0.0f, sum = 0.0f;
        for (int slot = 0; slot < visible; ++slot) {
            total += weights[slot];
            sum += weights[slot] * V[key_at(slot, sinks, window_start) * d + tid];
        }
        output[row * d + tid] = sum / total;
    }
}

void solve(const float* Q, const float* K, const float* V, float* output, int M, int d,
           int num_sinks, int window_size) {
    size_t shared = (d + num_sinks + window_size) * sizeof(float);
    attend<<<M, THREADS, shared>>>(Q, K, V, output, d, num_sinks, window_size);
    cudaDeviceSynchronize();
}
