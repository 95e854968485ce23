// 2. Fill the card: cut each sequence into shares of 128 keys, and merge their results afterwards.
//
// A block has one share of one KV head, and serves the whole group of queries. So each key and value
// is read once, and a long sequence no longer keeps the others waiting.

/* judge
scratch:
  partials: 4 * (head_dim + 2) * batch * num_q_heads * cdiv(max_pages * page_size, 128)
launches:
  - kernel: attend<head_dim, 4 if num_q_heads <= 4 * num_kv_heads else 16>
    grid: [num_kv_heads, cdiv(max_pages * page_size, 128), batch]
    block: [128]
    args: [Q, K, V, block_table, lengths, partials, num_q_heads // num_kv_heads, page_size, max_pages]
  - kernel: merge<head_dim>
    grid: [num_q_heads, batch]
    block: [head_dim]
    args: [partials, lengths, output, cdiv(max_pages * page_size, 128)]
*/

#include <cuda_bf16.h>
#include <math.h>

using bf16 = __nv_bfloat16;

constexpr int KEYS = 128;  // in a share, and threads in a block

// One query's sums over one share, relative to that share's own largest score.
template <int D>
struct Partial {
    float weighted[D], largest, total;
};

struct alignas(16) Eight {
    bf16 values[8];
};

// GROUP is at least `group`. The spare queries are zeros, and their results are dropped.
template <int D, int GROUP>
__global__ void attend(const bf16* Q, const bf16* K, const bf16* V, const int* table,
                       const int* lengths, Partial<D>* partials, int group, int page_size,
                       int max_pages) {
    __shared__ __align__(16) float queries[D][GROUP], weights[KEYS][GROUP];
    __shared__ int rows[KEYS];
    const int t = threadIdx.x, kv_head = blockIdx.x, share = blockIdx.y, b = blockIdx.z;
    const int count = min(KEYS, lengths[b] - share * KEYS);
    if (count <= 0) return;
    const int first_query = (b * gridDim.x + kv_head) * group;
    const auto partial = [&](int h) -> auto& { return partials[(first_query + h) * gridDim.y + share]; };

    if (t < D)
        for (int h = 0; h < GROUP; ++h)
            queries[t][h] = h < group ? float(Q[(first_query + h) * D + t]) / sqrtf(D) : 0;
    __syncthreads();

    // A thread scores one key against every query.
    float scores[GROUP] = {};
    if (t < count) {
        const int j = share * KEYS + t, page = table[b * max_pages + j / page_size];
        const int row = rows[t] = ((page * page_size + j % page_size) * gridDim.x + kv_head) * D;
#pragma unroll(32 / GROUP)
        for (int c = 0; c < D; c += 8) {
            const Eight key = *reinterpret_cast<const Eight*>(K + row + c);
            for (int e = 0; e < 8; ++e)
                for (int h = 0; h < GROUP; ++h) scores[h] += queries[c + e][h] * float(key.values[e]);
        }
    }
    for (int h = 0; h < GROUP; ++h) weights[t][h] = t < count ? scores[h] : -INFINITY;
    __syncthreads();

    // A warp turns one query's scores into weights.
    for (int h = t / 32; h < group; h += KEYS / 32) {
        float largest = -INFINITY, total = 0;
        for (int k = t % 32; k < KEYS; k += 32) largest = fmaxf(largest, weights[k][h]);
        for (int lanes = 16; lanes > 0; lanes /= 2)
            largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, lanes));
        for (int k = t % 32; k < KEYS; k += 32) total += weights[k][h] = expf(weights[k][h] - largest);
        for (int lanes = 16; lanes > 0; lanes /= 2) total += __shfl_xor_sync(0xffffffff, total, lanes);
        if (t % 32 == 0) partial(h).largest = largest, partial(h).total = total;
    }
    __syncthreads();

    // A thread sums one column for every query.
    if (t >= D) return;
    float sums[GROUP] = {};
#pragma unroll(64 / GROUP)
    for (int k = 0; k < count; ++k) {
        const float value = V[rows[k] + t];
        for (int h = 0; h < GROUP; ++h) sums[h] += weights[k][h] * value;
    }
    for (int h = 0; h < GROUP; ++h)
        if (h < group) partial(h).weighted[t] = sums[h];
}

template <int D>
__global__ void merge(const Partial<D>* partials, const int* lengths, bf16* output, int most_shares) {
    const int query = blockIdx.y * gridDim.x + blockIdx.x;
    const int shares = (lengths[blockIdx.y] + KEYS - 1) / KEYS;
    partials += query * most_shares;

    float largest = -INFINITY, total = 0, weighted = 0;
    for (int i = 0; i < shares; ++i) largest = fmaxf(largest, partials[i].largest);
    for (int i = 0; i < shares; ++i) {
        const float rescale = expf(partials[i].largest - largest);
        total += rescale * partials[i].total;
        weighted += rescale * partials[i].weighted[threadIdx.x];
    }
    output[query * D + threadIdx.x] = bf16(weighted / total);
}
