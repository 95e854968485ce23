// Query heads are dealt to the KV heads in turn, where consecutive ones should share. The two agree
// only with one KV head, or with one for each query head.

/* judge
launches:
  - kernel: attend
    grid: [cdiv(seq_len, 32), num_q_heads]
    block: [32]
    args: [Q, K, V, output, seq_len, head_dim, num_kv_heads]
*/

#include <math.h>

__device__ float score(const float* query, const float* key, int d) {
    float dot = 0.0f;
    for (int c = 0; c < d; ++c) dot += query[c] * key[c];
    return dot / sqrtf((float)d);
}

__global__ void attend(const float* Q, const float* K, const float* V, float* output,
                       int M, int d, int num_kv_heads) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M) return;
    const int head = blockIdx.y, kv_head = head % num_kv_heads;  // the fault
    Q += head * M * d;
    output += head * M * d;
    K += kv_head * M * d;
    V += kv_head * M * d;
    const float* query = Q + row * d;

    float largest = -INFINITY;
    for (int key = 0; key < M; ++key) largest = fmaxf(largest, score(query, K + key * d, d));

    float total = 0.0f, weighted[256] = {};
    for (int key = 0; key < M; ++key) {
        const float weight = expf(score(query, K + key * d, d) - largest);
        total += weight;
        for (int c = 0; c < d; ++c) weighted[c] += weight * V[key * d + c];
    }
    for (int c = 0; c < d; ++c) output[row * d + c] = weighted[c] / total;
}
