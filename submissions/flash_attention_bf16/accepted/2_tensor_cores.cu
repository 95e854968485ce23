// 2. Tensor cores: a block shares each tile of keys among 128 queries, and multiplies by mma.sync.
//
// A warp has 16 queries. Its scores come out of the first product in the layout that the second one
// takes, so the weights are rounded to bfloat16 and never leave their registers. cp.async fetches
// the next tile meanwhile.
//
// cpu: needs_gpu (inline PTX: mma.sync, ldmatrix and cp.async)
// needs: sm_80, 68 KiB of shared memory

/* judge
options: [--ftz=true]
launches:
  - kernel: attend<head_dim>
    grid: [batch * num_q_heads, cdiv(seq_len, 128)]
    block: [256]
    shared: 512 * (head_dim + 8)
    args: [Q, K, V, output, num_q_heads // num_kv_heads, seq_len, 1.442695041 / sqrt(head_dim)]
*/

#include <cuda_bf16.h>
#include <math.h>
#include <stdint.h>

using bf16 = __nv_bfloat16;

constexpr int QUERIES = 128, KEYS = 64, THREADS = 256;

// Rows of 16-byte chunks. A spare chunk puts 8 rows of one column in different banks.
template <int D>
struct Stage {
    uint4 keys[KEYS][D / 8 + 1], values[KEYS][D / 8 + 1];
};

__device__ uint32_t address(const void* shared) { return __cvta_generic_to_shared(shared); }

__device__ uint32_t pack(float x, float y) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(x, y);
    return reinterpret_cast<const uint32_t&>(pair);
}

// Reads 16 bytes if they are wanted, and writes zeros otherwise.
__device__ void copy(uint4& to, const bf16* from, bool wanted) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(address(&to)), "l"(from), "r"(wanted ? 16 : 0) : "memory");
}

// Four 8 x 8 matrices. Each lane names one row.
#define LOAD_MATRICES(how, to, row)                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address(&row)) : "memory")

// sum (16 x 8) += left (16 x 16) x right (16 x 8). In an array of such sums, a thread's element i
// is at row lane / 4 + 8 (i / 2 % 2), column 8 (i / 4) + 2 (lane % 4) + i % 2.
__device__ void multiply(float* sum, const uint32_t* left, const uint32_t* right) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
        "  {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
}

// `unit` is the scale times log2(e), so that exp2 does for exp.
template <int D>
__global__ void __launch_bounds__(THREADS)
attend(const bf16* Q, const bf16* K, const bf16* V, bf16* output, int group, int length, float unit) {
    extern __shared__ uint4 shared[];
    auto* stages = reinterpret_cast<Stage<D>*>(shared);
    // The last queries have the most keys, so their blocks start first.
    const int head = blockIdx.x, first_query = (gridDim.y - 1 - blockIdx.y) * QUERIES;
    const int tiles = (min(first_query + QUERIES, length) + KEYS - 1) / KEYS;
    const int lane = threadIdx.x % 32, warps_first = first_query + threadIdx.x / 32 * 16;
    const int row = warps_first + lane / 4, column = 2 * (lane % 4);

    const auto fetch = [&](int tile) {
#pragma unroll
        for (int i = 0; i < KEYS * D / 8; i += THREADS) {
            const int r = (i + threadIdx.x) / (D / 8), c = threadIdx.x % (D / 8);
            const int key = tile * KEYS + r, offset = (head / group * length + key) * D + 8 * c;
            copy(stages[tile % 2].keys[r][c], K + offset, key < length);
            copy(stages[tile % 2].values[r][c], V + offset, key < length);
        }
    };
    fetch(0);

    uint32_t query[D / 4];
#pragma unroll
    for (int i = 0; i < D / 4; ++i) {
        const bf16* source = Q + (head * length + min(row + i % 2 * 8, length - 1)) * D;
        query[i] = *reinterpret_cast<const uint32_t*>(source + i / 2 * 8 + column);
    }

    float sum[D / 2] = {}, largest[2] = {-INFINITY, -INFINITY}, total[2] = {};
    for (int tile = 0; tile < tiles; ++tile) {
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();  // This tile has come, and every warp is done with the one before.
        if (tile + 1 < tiles) fetch(tile + 1);
        if (tile * KEYS > warps_first) continue;
        const Stage<D>& stage = stages[tile % 2];

        float scores[KEYS / 2] = {};
        uint32_t right[4];
#pragma unroll
        for (int step = 0; step < D / 16; ++step)
#pragma unroll
            for (int j = 0; j < KEYS; j += 16) {
                const uint4* key = stage.keys[j + lane / 16 * 8 + lane % 8];
                LOAD_MATRICES("", right, key[2 * step + lane / 8 % 2]);
                multiply(scores + j / 2, query + 4 * step, right);
                multiply(scores + j / 2 + 4, query + 4 * step, right + 2);
            }
        if ((tile + 1) * KEYS > warps_first) {
#pragma unroll
            for (int i = 0; i < KEYS / 2; ++i)
                if (tile * KEYS + i / 4 * 8 + column + i % 2 > row + i / 2 % 2 * 8)
                    scores[i] = -INFINITY;
        }

        // A thread shares its two rows with three neighbours, and totals only its own columns.
        float rescale[2];
#pragma unroll
        for (int r = 0; r < 2; ++r) {
            float best = -INFINITY;
#pragma unroll
            for (int i = 2 * r; i < KEYS / 2; i += 4)
                best = fmaxf(best, fmaxf(scores[i], scores[i + 1]));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 1));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 2));
            best = fmaxf(best * unit, largest[r]);
            rescale[r] = exp2f(largest[r] - best);
            largest[r] = best;
            total[r] *= rescale[r];
        }
        uint32_t weights[KEYS / 4];
#pragma unroll
        for (int i = 0; i < KEYS / 4; ++i) {
            const float even = exp2f(fmaf(scores[2 * i], unit, -largest[i % 2]));
            const float odd = exp2f(fmaf(scores[2 * i + 1], unit, -largest[i % 2]));
            total[i % 2] += even + odd;
            weights[i] = pack(even, odd);
        }
#pragma unroll
        for (int i = 0; i < D / 2; ++i) sum[i] *= rescale[i / 2 % 2];

#pragma unroll
        for (int j = 0; j < KEYS; j += 16)
#pragma unroll
            for (int step = 0; step < D / 16; ++step) {
                LOAD_MATRICES(".trans", right, stage.values[j + lane % 16][2 * step + lane / 16]);
                multiply(sum + 8 * step, weights + j / 4, right);
                multiply(sum + 8 * step + 4, weights + j / 4, right + 2);
            }
    }

#pragma unroll
    for (int r = 0; r < 2; ++r) {
        total[r] += __shfl_xor_sync(0xffffffff, total[r], 1);
        const float inverse = 1 / (total[r] + __shfl_xor_sync(0xffffffff, total[r], 2));
        bf16* target = output + (head * length + row + 8 * r) * D + column;
#pragma unroll
        for (int j = 0; j < D / 8; ++j)
            if (row + 8 * r < length)
                *reinterpret_cast<uint32_t*>(target + 8 * j) =
                    pack(sum[4 * j + 2 * r] * inverse, sum[4 * j + 2 * r + 1] * inverse);
    }
}
