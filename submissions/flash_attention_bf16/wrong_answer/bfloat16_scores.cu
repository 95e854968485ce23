// Keeps its scores in bfloat16, as a product of bfloat16 tensors gives them. exp magnifies the error.

/* judge
launches:
  - kernel: attend<head_dim>
    grid: [seq_len, batch * num_q_heads]
    block: [32]
    args: [Q, K, V, output, num_q_heads // num_kv_heads, seq_len]
*/

#include <cuda_bf16.h>
#include <math.h>

using bf16 = __nv_bfloat16;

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

// The heads of all sequences are numbered through, so head h still reads KV head h / group.
template <int D>
__global__ void attend(const bf16* Q, const bf16* K, const bf16* V, bf16* output, int group,
                       int length) {
    __shared__ bf16 scores[32];  // the fault
    const int lane = threadIdx.x, row = blockIdx.x, head = blockIdx.y;
    const int query = (head * length + row) * D, cache = head / group * length * D;

    float largest = -INFINITY, total = 0, weighted[D / 32] = {};
    for (int first = 0; first <= row; first += 32) {
        const int count = min(32, row + 1 - first);
        if (lane < count)
            scores[lane] = dot<D>(Q + query, K + cache + (first + lane) * D) / sqrtf(D);
        __syncwarp();

        const float old_largest = largest;
        for (int k = 0; k < count; ++k) largest = fmaxf(largest, scores[k]);
        const float rescale = expf(old_largest - largest);
        total *= rescale;
        for (float& sum : weighted) sum *= rescale;
        for (int k = 0; k < count; ++k) {
            const float weight = expf(float(scores[k]) - largest);
            const bf16* value = V + cache + (first + k) * D + lane;
            total += weight;
            for (int c = 0; c < D / 32; ++c) weighted[c] += weight * float(value[32 * c]);
        }
        __syncwarp();
    }
    for (int c = 0; c < D / 32; ++c) output[query + 32 * c + lane] = bf16(weighted[c] / total);
}
