// 1. One block for each query. Its warps split the cache, and merge their results in shared memory.
//
// Each warp runs an online softmax over its own tiles of 32 keys. The merge takes the warps in a
// fixed order, so every run gives the same bits.

/* judge
launches:
  - kernel: attend
    grid: [batch * num_q_heads]
    block: [128]
    args: [Q, K, V, output, num_q_heads // num_kv_heads, cache_len, head_dim]
*/

#include <math.h>

constexpr int WARPS = 4, MOST_COLUMNS = 256;

struct Partial {
    float largest, total, weighted[MOST_COLUMNS];
};

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int group_size, int cache_len, int d) {
    __shared__ Partial partials[WARPS];
    __shared__ float scores[WARPS][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int query = blockIdx.x, cache = query / group_size;
    K += cache * cache_len * d;
    V += cache * cache_len * d;

    float largest = -INFINITY, total = 0.0f, weighted[MOST_COLUMNS / 32] = {};
    for (int first = 32 * warp; first < cache_len; first += 32 * WARPS) {
        const int count = min(32, cache_len - first);
        if (lane < count) {
            float dot = 0.0f;
            for (int c = 0; c < d; ++c) dot += Q[query * d + c] * K[(first + lane) * d + c];
            scores[warp][lane] = dot / sqrtf((float)d);
        }
        __syncwarp();

        const float old_largest = largest;
        for (int k = 0; k < count; ++k) largest = fmaxf(largest, scores[warp][k]);
        const float rescale = expf(old_largest - largest);
        total *= rescale;
        for (int c = lane; c < d; c += 32) weighted[c / 32] *= rescale;
        for (int k = 0; k < count; ++k) {
            const float weight = expf(scores[warp][k] - largest);
            total += weight;
            for (int c = lane; c < d; c += 32) weighted[c / 32] += weight * V[(first + k) * d + c];
        }
        __syncwarp();
    }

    if (lane == 0) {
        partials[warp].largest = largest;
        partials[warp].total = total;
    }
    for (int c = lane; c < d; c += 32) partials[warp].weighted[c] = weighted[c / 32];
    __syncthreads();

    // A warp that had no keys has a maximum of -∞, and so a share of 0.
    for (int c = threadIdx.x; c < d; c += blockDim.x) {
        float overall = -INFINITY, merged_total = 0.0f, merged = 0.0f;
        for (int w = 0; w < WARPS; ++w) overall = fmaxf(overall, partials[w].largest);
        for (int w = 0; w < WARPS; ++w) {
            const float share = expf(partials[w].largest - overall);
            merged_total += share * partials[w].total;
            merged += share * partials[w].weighted[c];
        }
        output[query * d + c] = merged / merged_total;
    }
}
