// 3. Tensor cores at float32 accuracy: each product is made of three TF32 products.
//
// TF32 keeps 11 bits. With x = hi + lo, both TF32, a b is a_hi b_hi + a_hi b_lo + a_lo b_hi to
// about 22 bits. Tensor cores truncate their sums, which drifts in a long chain. So the small
// products have their own sum, and each key tile is summed from zero and added by an ordinary FMA.
//
// A warp takes 16 queries. cp.async brings the values while the keys are multiplied, and the next
// keys while the values are.
//
// cpu: needs_gpu (inline PTX: mma.sync and asynchronous copies)
// needs: sm_80, 165 KiB of shared memory

/* judge
launches:
  - kernel: attend<(head_dim + 127) // 128 * 128>
    grid: [cdiv(seq_len, 64), num_q_heads, cdiv(head_dim, 128)]
    block: [128]
    shared: 4 * 64 * (2 * (128 * cdiv(head_dim, 128) + 8) + 132)
    args: [Q, K, V, output, num_q_heads // num_kv_heads, seq_len, head_dim]
*/

#include <float.h>
#include <math.h>
#include <stdint.h>

constexpr int TILE = 64;      // queries in a block, and keys at a time
constexpr int COLUMNS = 128;  // of the output, in a block

// Starts to copy TILE rows of WIDTH floats, with zeros beyond `rows` and `columns`.
template <int WIDTH, int STRIDE>
__device__ void start_copy(float* tile, const float* source, int rows, int columns, int d) {
    constexpr int ROWS_AT_ONCE = 4 * 128 / WIDTH;
    const int first = 4 * threadIdx.x / WIDTH, c = 4 * threadIdx.x % WIDTH;
    const uint32_t to = __cvta_generic_to_shared(tile + first * STRIDE + c);
    const int rows_left = c < columns ? rows - first : 0;
    source += first * d + c;
#pragma unroll 8
    for (int r = 0; r < TILE; r += ROWS_AT_ONCE, source += ROWS_AT_ONCE * d)
        asm volatile(
            "{ .reg .pred skip; setp.ge.s32 skip, %2, %3;"
            "  cp.async.cg.shared.global [%0], [%1], 16, skip; }"
            :: "r"(to + 4 * STRIDE * r), "l"(source), "r"(r), "r"(rows_left) : "memory");
}

__device__ void finish_copies() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}

// Adding 2^13 x and taking it away again rounds x to 11 bits, with no help from the integer units.
struct Split {
    float hi, lo;

    __device__ Split(float x) : hi(fmaf(-8192, x, fmaf(8192, x, x))), lo(x - hi) {}
};

// (16 x 8) += (16 x 8) (8 x 8). With g = lane / 4 and t = lane % 4, a thread holds
// a at (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4); b at (t, g), (t + 4, g);
// and the sum at (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1).
__device__ void mma(float (&sum)[4], float a0, float a1, float a2, float a3, float b0, float b1) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(__float_as_uint(a0)), "r"(__float_as_uint(a1)), "r"(__float_as_uint(a2)),
          "r"(__float_as_uint(a3)), "r"(__float_as_uint(b0)), "r"(__float_as_uint(b1)));
}

struct Product {
    float large[4] = {}, small[4] = {};

    // A sum may take its terms in any order. Calling terms t and t + 4 "2t" and "2t + 1" makes a
    // thread's operands neighbours, and gives `a` the layout of a sum: weights stay in registers.
    __device__ void add(const Split (&a)[4], Split b0, Split b1) {
        mma(small, a[0].lo, a[2].lo, a[1].lo, a[3].lo, b0.hi, b1.hi);
        mma(large, a[0].hi, a[2].hi, a[1].hi, a[3].hi, b0.hi, b1.hi);
        mma(small, a[0].hi, a[2].hi, a[1].hi, a[3].hi, b0.lo, b1.lo);
    }

    __device__ float operator[](int i) const { return large[i] + small[i]; }
};

template <int WIDTH>
__global__ void __launch_bounds__(128)
attend(const float* Q, const float* K, const float* V, float* output, int group, int M, int d) {
    // The padding spreads a warp's reads over all the banks.
    constexpr int STRIDE = WIDTH + 8, VALUE_STRIDE = COLUMNS + 4;
    extern __shared__ __align__(16) float queries[];
    float* keys = queries + TILE * STRIDE;
    float* values = keys + TILE * STRIDE;

    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4, row = threadIdx.x / 32 * 16 + g;
    const int first_query = blockIdx.x * TILE, head = blockIdx.y;
    const int columns = d - blockIdx.z * COLUMNS;  // from this block's first one on
    Q += head * M * d;
    K += head / group * M * d;
    V += head / group * M * d + blockIdx.z * COLUMNS;
    output += head * M * d + blockIdx.z * COLUMNS;
    const float scale = 1.442695041f / sqrtf((float)d);  // to base 2
    start_copy<WIDTH, STRIDE>(queries, Q + first_query * d, M - first_query, d, d);
    start_copy<WIDTH, STRIDE>(keys, K, M, d, d);

    float largest[2] = {-FLT_MAX, -FLT_MAX}, total[2] = {}, sum[COLUMNS / 8][4] = {};
    for (int first_key = 0; first_key < M; first_key += TILE) {
        const int next_key = first_key + TILE;
        finish_copies();
        start_copy<COLUMNS, VALUE_STRIDE>(values, V + first_key * d, M - first_key, columns, d);

        Product dots[TILE / 8];
#pragma unroll 1
        for (int first = 0; first < d; first += 8) {
            const int c = first + 2 * t;
            const float2 upper = *reinterpret_cast<float2*>(queries + row * STRIDE + c);
            const float2 lower = *reinterpret_cast<float2*>(queries + (row + 8) * STRIDE + c);
            const Split q[4] = {upper.x, upper.y, lower.x, lower.y};
#pragma unroll
            for (int j = 0; j < TILE / 8; ++j) {
                const float2 k = *reinterpret_cast<float2*>(keys + (8 * j + g) * STRIDE + c);
                dots[j].add(q, k.x, k.y);
            }
        }
        finish_copies();
        if (next_key < M) start_copy<WIDTH, STRIDE>(keys, K + next_key * d, M - next_key, d, d);

        float weight[TILE / 8][4], rescale[2];
#pragma unroll
        for (int r = 0; r < 2; ++r) {
            float best = -INFINITY;
#pragma unroll
            for (int i = 0; i < TILE / 4; ++i) {
                const int key = first_key + i / 2 * 8 + 2 * t + i % 2;
                const bool visible = key < M;
                weight[i / 2][2 * r + i % 2] = visible ? dots[i / 2][2 * r + i % 2] : -INFINITY;
                best = fmaxf(best, weight[i / 2][2 * r + i % 2]);
            }
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 1));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 2));
            best = fmaxf(best * scale, largest[r]);
            rescale[r] = exp2f(largest[r] - best);
            largest[r] = best;
            total[r] *= rescale[r];
#pragma unroll
            for (int i = 0; i < TILE / 4; ++i) {
                float& w = weight[i / 2][2 * r + i % 2];
                w = exp2f(__fmul_rn(w, scale) - best);  // no FMA: the largest weight is exactly 1
                total[r] += w;
            }
        }

        constexpr int SUMS = 8;  // of 8 columns each, at a time: all 16 would not fit in registers
#pragma unroll
        for (int first = 0; first < COLUMNS / 8; first += SUMS) {
            Product part[SUMS];
#pragma unroll
            for (int j = 0; j < TILE / 8; ++j) {
                const Split w[4] = {weight[j][0], weight[j][1], weight[j][2], weight[j][3]};
                const float* v = values + (8 * j + 2 * t) * VALUE_STRIDE + 8 * first + g;
#pragma unroll
                for (int n = 0; n < SUMS; ++n) part[n].add(w, v[8 * n], v[8 * n + VALUE_STRIDE]);
            }
#pragma unroll
            for (int i = 0; i < 4 * SUMS; ++i) {
                float& so_far = sum[first + i / 4][i % 4];
                so_far = fmaf(so_far, rescale[i / 2 % 2], part[i / 4][i % 4]);
            }
        }
    }

#pragma unroll
    for (int r = 0; r < 2; ++r) {
        total[r] += __shfl_xor_sync(0xffffffff, total[r], 1);
        total[r] += __shfl_xor_sync(0xffffffff, total[r], 2);
        const int query = first_query + row + 8 * r;
        const float inverse = 1 / total[r];
#pragma unroll
        for (int j = 0; j < COLUMNS / 8; ++j)
            if (query < M && 8 * j < columns)
                *reinterpret_cast<float2*>(output + query * d + 8 * j + 2 * t) = {
                    sum[j][2 * r] * inverse, sum[j][2 * r + 1] * inverse};
    }
}
