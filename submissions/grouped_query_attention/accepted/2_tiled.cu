// 2. Tiles in shared memory: a key that is loaded once serves all the queries of a block.
//
// A block takes 32 queries and walks their keys 64 at a time. Each thread computes a patch of 4
// queries by 4 keys, and then of 4 queries by a few columns, so every number read from shared
// memory feeds several FMAs. The running maximum and sum now move once a tile, not once a key.
// needs: 106 KiB of shared memory

/* judge
launches:
  - kernel: attend<1 if head_dim <= 64 else 2 if head_dim <= 128 else 4>
    grid: [cdiv(seq_len, 32), num_q_heads]
    block: [16, 8]
    shared: 4 * (32 + 64) * (4 + (64 if head_dim <= 64 else 128 if head_dim <= 128 else 256))
    args: [Q, K, V, output, num_q_heads // num_kv_heads, seq_len, head_dim]
*/

#include <float.h>
#include <math.h>

constexpr int QUERIES = 32, KEYS = 64, THREADS = 128;

// Copies ROWS rows from `first` on, with zeros beyond the matrix. A row in shared memory is 4
// floats longer than WIDTH, which moves each row on to the next banks.
template <int ROWS, int WIDTH>
__device__ void load_tile(float4* tile, const float* matrix, int first, int rows, int d) {
#pragma unroll 8
    for (int i = threadIdx.y * 16 + threadIdx.x; i < ROWS * WIDTH / 4; i += THREADS) {
        const int r = i / (WIDTH / 4), c = i % (WIDTH / 4) * 4;
        const int at = (first + r) * d + c, columns = first + r < rows ? d - c : 0;
        tile[r * (WIDTH / 4 + 1) + c / 4] =
            make_float4(columns > 0 ? matrix[at] : 0.0f, columns > 1 ? matrix[at + 1] : 0.0f,
                        columns > 2 ? matrix[at + 2] : 0.0f, columns > 3 ? matrix[at + 3] : 0.0f);
    }
}

// Thread (x, y) has queries 4 y to 4 y + 3, keys x + 16 j, and four columns from 4 x + 64 v.
template <int VECTORS>
__global__ void __launch_bounds__(THREADS)
attend(const float* Q, const float* K, const float* V, float* output, int group, int M, int d) {
    constexpr int WIDTH = 64 * VECTORS, STRIDE = WIDTH / 4 + 1;
    extern __shared__ float4 tiles[];
    __shared__ float4 weights[QUERIES / 4][KEYS];  // a key's weights for four queries
    float4* queries = tiles;
    float4* tile = tiles + QUERIES * STRIDE;  // the keys, and then their values

    const int x = threadIdx.x, y = threadIdx.y;
    const int first_query = blockIdx.x * QUERIES, head = blockIdx.y;
    Q += head * M * d;
    output += head * M * d;
    K += head / group * M * d;
    V += head / group * M * d;
    const float scale = 1.0f / sqrtf((float)d);
    load_tile<QUERIES, WIDTH>(queries, Q, first_query, M, d);

    // The maximum starts finite, as a tile may hide all its keys from a query.
    float largest[4] = {-FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX}, total[4] = {};
    float sum[4][4 * VECTORS] = {};
    for (int first_key = 0; first_key < M; first_key += KEYS) {
        load_tile<KEYS, WIDTH>(tile, K, first_key, M, d);
        __syncthreads();

        float score[4][4] = {};
        for (int c = 0; 4 * c < d; ++c) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
#pragma unroll
                for (int j = 0; j < 4; ++j) {
                    const float4 q = queries[(4 * y + i) * STRIDE + c];
                    const float4 k = tile[(x + 16 * j) * STRIDE + c];
                    score[i][j] = score[i][j] + q.x * k.x + q.y * k.y + q.z * k.z + q.w * k.w;
                }
            }
        }

#pragma unroll
        for (int i = 0; i < 4; ++i) {
            float best = largest[i];
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                const bool visible = first_key + x + 16 * j < M;
                score[i][j] = visible ? score[i][j] * scale : -INFINITY;
                best = fmaxf(best, score[i][j]);
            }
            for (int offset = 8; offset > 0; offset /= 2)
                best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, offset));
            const float rescale = expf(largest[i] - best);
            largest[i] = best;
            total[i] *= rescale;
#pragma unroll
            for (int c = 0; c < 4 * VECTORS; ++c) sum[i][c] *= rescale;
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                score[i][j] = expf(score[i][j] - best);
                total[i] += score[i][j];
            }
        }
#pragma unroll
        for (int j = 0; j < 4; ++j)
            weights[y][x + 16 * j] =
                make_float4(score[0][j], score[1][j], score[2][j], score[3][j]);
        __syncthreads();  // the keys have been read

        load_tile<KEYS, WIDTH>(tile, V, first_key, M, d);
        __syncthreads();

#pragma unroll 4
        for (int key = 0; key < KEYS; ++key) {
            const float4 four = weights[y][key];
            const float weight[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
            for (int v = 0; v < VECTORS; ++v) {
                const float4 value = tile[key * STRIDE + x + 16 * v];
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    sum[i][4 * v] += weight[i] * value.x;
                    sum[i][4 * v + 1] += weight[i] * value.y;
                    sum[i][4 * v + 2] += weight[i] * value.z;
                    sum[i][4 * v + 3] += weight[i] * value.w;
                }
            }
        }
        __syncthreads();  // the values have been read
    }

#pragma unroll
    for (int i = 0; i < 4; ++i) {
        for (int offset = 8; offset > 0; offset /= 2)
            total[i] += __shfl_xor_sync(0xffffffff, total[i], offset);
        const int query = first_query + 4 * y + i;
#pragma unroll
        for (int c = 0; c < 4 * VECTORS; ++c) {
            const int column = 4 * x + c / 4 * 64 + c % 4;
            if (query < M && column < d) output[query * d + column] = sum[i][c] / total[i];
        }
    }
}
