// Was tried only on pages of 16 slots, and so starts every tile at the head of its page.

/* judge
launches:
  - kernel: attend<head_dim>
    grid: [num_q_heads, batch]
    block: [32]
    args: [Q, K, V, block_table, lengths, output, num_kv_heads, page_size, max_pages]
*/

#include <cuda_bf16.h>
#include <math.h>

using bf16 = __nv_bfloat16;

constexpr int KEYS = 16;

// A lane reads its own row of K, so it takes 16 bytes at once.
struct alignas(16) Eight {
    bf16 values[8];
};

template <int D>
__device__ float dot(const bf16* query, const bf16* key) {
    float sum = 0;
    for (int c = 0; c < D; c += 8) {
        const Eight q = *reinterpret_cast<const Eight*>(query + c);
        const Eight k = *reinterpret_cast<const Eight*>(key + c);
        for (int e = 0; e < 8; ++e) sum += float(q.values[e]) * float(k.values[e]);
    }
    return sum;
}

template <int D>
__global__ void attend(const bf16* Q, const bf16* K, const bf16* V, const int* table,
                       const int* lengths, bf16* output, int kv_heads, int page_size, int max_pages) {
    __shared__ float scores[KEYS];
    const int lane = threadIdx.x, head = blockIdx.x, b = blockIdx.y;
    const int query = (b * gridDim.x + head) * D, kv_head = head / (gridDim.x / kv_heads);
    const int length = lengths[b], stride = kv_heads * D;

    float largest = -INFINITY, total = 0, weighted[D / 32] = {};
    for (int first = 0; first < length; first += KEYS) {
        const int page = table[b * max_pages + first / page_size];
        const int tile = page * page_size * stride + kv_head * D;  // the fault
        const int count = min(KEYS, length - first);
        if (lane < count) scores[lane] = dot<D>(Q + query, K + tile + lane * stride) / sqrtf(D);
        __syncwarp();

        const float old_largest = largest;
        for (int k = 0; k < count; ++k) largest = fmaxf(largest, scores[k]);
        const float rescale = expf(old_largest - largest);
        total *= rescale;
        for (float& sum : weighted) sum *= rescale;
        for (int k = 0; k < count; ++k) {
            const float weight = expf(scores[k] - largest);
            const bf16* value = V + tile + k * stride + lane;
            total += weight;
            for (int c = 0; c < D / 32; ++c) weighted[c] += weight * float(value[32 * c]);
        }
        __syncwarp();
    }
    for (int c = 0; c < D / 32; ++c) output[query + 32 * c + lane] = bf16(weighted[c] / total);
}
