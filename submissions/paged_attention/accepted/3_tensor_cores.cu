// 3. Keep loads in flight: cp.async runs tiles ahead, and the tensor cores keep up with it.
//
// A warp has 256 keys of one KV head, and a ring of tiles to itself, so there is no barrier. The
// queries of a group are the rows of each mma.sync. Most rows are wasted, which costs nothing here:
// the time is that of reading the cache.
//
// cpu: needs_gpu (inline PTX: mma.sync, ldmatrix and cp.async)
// needs: sm_80

/* judge
scratch:
  partials: 4 * (head_dim + 4) * batch * num_q_heads * cdiv(max_pages * page_size, 256)
launches:
  - kernel: attend<head_dim>
    grid: [num_kv_heads, cdiv(max_pages * page_size, 256), batch]
    block: [32]
    args: [Q, K, V, block_table, lengths, partials, num_q_heads, page_size, max_pages]
  - kernel: merge<head_dim>
    grid: [num_q_heads, batch]
    block: [32]
    args: [partials, lengths, output, cdiv(max_pages * page_size, 256)]
*/

#include <cuda_bf16.h>
#include <math.h>
#include <stdint.h>

using bf16 = __nv_bfloat16;

constexpr int KEYS = 16;  // in a tile, which therefore never spans two pages
constexpr int SHARE = 256, STAGES = 2;

// Rows of 16-byte chunks. A spare chunk puts 8 rows of one column in different banks.
template <int D>
struct Stage {
    uint4 keys[KEYS][D / 8 + 1], values[KEYS][D / 8 + 1];
};

// One query's sums over some of its keys, relative to their own largest score.
template <int D>
struct alignas(16) Partial {
    float weighted[D], largest, total;
};

__device__ uint32_t address(const void* shared) { return __cvta_generic_to_shared(shared); }

__device__ uint32_t pack(float x, float y) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(x, y);
    return reinterpret_cast<const uint32_t&>(pair);
}

// A warp starts to copy `count` rows. The others become zeros, so no unused slot is read.
template <int PITCH>
__device__ void copy(uint4 (&tile)[KEYS][PITCH], const bf16* source, int stride, int count) {
    constexpr int CHUNKS = PITCH - 1;
    const int lane = threadIdx.x % 32, chunk = lane % CHUNKS;
#pragma unroll
    for (int i = 0; i < KEYS; i += 32 / CHUNKS) {
        const int row = i + lane / CHUNKS;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(address(&tile[row][chunk])), "l"(source + row * stride + 8 * chunk),
                        "r"(row < count ? 16 : 0) : "memory");
    }
}

__device__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

__device__ void await_oldest_tile() {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 1) : "memory");
    __syncwarp();
}

// Four 8 x 8 matrices. Each lane names one row.
#define LOAD_MATRICES(how, to, row)                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"((to)[0]), "=r"((to)[1]), "=r"((to)[2]), "=r"((to)[3])              \
                 : "r"(address(&row)) : "memory")

// sum (16 x 8) += left (16 x 16) x right (16 x 8). In an array of such sums, a thread's element i
// is at row lane / 4 + 8 (i / 2 % 2), column 8 (i / 4) + 2 (lane % 4) + i % 2.
__device__ void multiply(float* sum, const uint32_t* left, const uint32_t* right) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
        "  {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]), "r"(right[1]));
}

// A warp's online softmax for one group of queries, which are the rows of its products.
template <int D>
struct Group {
    // The scale times log2(e), so that exp2 does for exp.
    static constexpr float UNIT = 1.442695041f * (D == 64 ? 0.125f : 0.08838834765f);
    const int lane = threadIdx.x % 32, row = lane / 4, column = 2 * (lane % 4), size;
    uint32_t query[D / 4];
    float sum[D / 2] = {}, largest[2] = {-INFINITY, -INFINITY}, total[2] = {};

    // The spare rows repeat the last query, and their results are dropped.
    __device__ Group(const bf16* queries, int size) : size(size) {
#pragma unroll
        for (int i = 0; i < D / 4; ++i) {
            const bf16* source = queries + min(row + i % 2 * 8, size - 1) * D;
            query[i] = *reinterpret_cast<const uint32_t*>(source + i / 2 * 8 + column);
        }
    }

    // Calls `refill` as soon as the stage has been read.
    template <class Refill>
    __device__ void take(const Stage<D>& stage, int count, Refill refill) {
        float scores[8] = {};
        uint32_t keys[4], values[D / 4], weights[4];
#pragma unroll
        for (int step = 0; step < D / 16; ++step) {
            LOAD_MATRICES("", keys, stage.keys[lane / 16 * 8 + lane % 8][2 * step + lane / 8 % 2]);
            LOAD_MATRICES(".trans", values + 4 * step, stage.values[lane % 16][2 * step + lane / 16]);
            multiply(scores, query + 4 * step, keys);
            multiply(scores + 4, query + 4 * step, keys + 2);
        }
        __syncwarp();
        refill();

#pragma unroll
        for (int i = 0; i < 8; ++i)
            if (i / 4 * 8 + column + i % 2 >= count) scores[i] = -INFINITY;
        // A thread shares its two rows with three neighbours, and totals only its own columns.
        float rescale[2];
#pragma unroll
        for (int r = 0; r < 2; ++r) {
            const float* own = scores + 2 * r;
            float best = fmaxf(fmaxf(own[0], own[1]), fmaxf(own[4], own[5]));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 1));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 2));
            best = fmaxf(best * UNIT, largest[r]);
            rescale[r] = exp2f(largest[r] - best);
            largest[r] = best;
            total[r] *= rescale[r];
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float even = exp2f(fmaf(scores[2 * i], UNIT, -largest[i % 2]));
            const float odd = exp2f(fmaf(scores[2 * i + 1], UNIT, -largest[i % 2]));
            total[i % 2] += even + odd;
            weights[i] = pack(even, odd);
        }
#pragma unroll
        for (int i = 0; i < D / 2; ++i) sum[i] *= rescale[i / 2 % 2];
#pragma unroll
        for (int j = 0; j < D / 8; ++j) multiply(sum + 4 * j, weights, values + 2 * j);
    }

    __device__ void write(Partial<D>* partials) {
#pragma unroll
        for (int r = 0; r < 2; ++r) {
            total[r] += __shfl_xor_sync(0xffffffff, total[r], 1);
            total[r] += __shfl_xor_sync(0xffffffff, total[r], 2);
            if (row + 8 * r >= size) continue;
            Partial<D>& partial = partials[row + 8 * r];
#pragma unroll
            for (int j = 0; j < D / 8; ++j)
                reinterpret_cast<float2&>(partial.weighted[8 * j + column]) =
                    {sum[4 * j + 2 * r], sum[4 * j + 2 * r + 1]};
            if (column == 0) partial.largest = largest[r], partial.total = total[r];
        }
    }
};

// A warp merges one query's partial results. It asks for several before it uses any.
template <int D>
__device__ void merge_query(const Partial<D>* partials, int count, int stride, bf16* output) {
    constexpr int WIDTH = D / 32, AT_ONCE = 10;
    struct alignas(4 * WIDTH) Columns {
        float values[WIDTH];
    };
    const int lane = threadIdx.x % 32;
    float largest = -INFINITY, total = 0, weighted[WIDTH] = {};
    for (int first = 0; first < count; first += AT_ONCE) {
        Columns columns[AT_ONCE];
        float bases[AT_ONCE], totals[AT_ONCE], higher = largest;
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            const Partial<D>& partial = partials[min(first + i, count - 1) * stride];
            columns[i] = reinterpret_cast<const Columns*>(partial.weighted)[lane];
            bases[i] = partial.largest, totals[i] = partial.total;
            higher = fmaxf(higher, bases[i]);
        }
        const float rescale = exp2f(largest - higher);
        largest = higher;
        total *= rescale;
        for (float& sum : weighted) sum *= rescale;
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            const float share = first + i < count ? exp2f(bases[i] - largest) : 0;
            total += share * totals[i];
            for (int c = 0; c < WIDTH; ++c) weighted[c] += share * columns[i].values[c];
        }
    }
    const float inverse = __fdividef(1, total);
    for (int c = 0; c < WIDTH; c += 2)
        reinterpret_cast<uint32_t&>(output[WIDTH * lane + c]) =
            pack(weighted[c] * inverse, weighted[c + 1] * inverse);
}

template <int D>
__global__ void __launch_bounds__(32)
attend(const bf16* Q, const bf16* K, const bf16* V, const int* table, const int* lengths,
       Partial<D>* partials, int heads, int page_size, int max_pages) {
    __shared__ Stage<D> ring[STAGES];
    const int kv_head = blockIdx.x, share = blockIdx.y, b = blockIdx.z;
    const int size = heads / gridDim.x, stride = gridDim.x * D;
    const int count = min(SHARE, lengths[b] - share * SHARE);
    if (count <= 0) return;

    // Lane i looks up the slot at which tile i begins.
    const int j = share * SHARE + min(int(threadIdx.x), (count - 1) / KEYS) * KEYS;
    const int slot = table[b * max_pages + j / page_size] * page_size + j % page_size;
    const auto fetch = [&](int tile) {
        if (tile * KEYS < count) {
            const int offset = __shfl_sync(0xffffffff, slot, tile) * stride + kv_head * D;
            copy(ring[tile % STAGES].keys, K + offset, stride, count - tile * KEYS);
            copy(ring[tile % STAGES].values, V + offset, stride, count - tile * KEYS);
        }
        commit_copies();
    };
    for (int tile = 0; tile < STAGES; ++tile) fetch(tile);

    Group<D> group(Q + (b * heads + kv_head * size) * D, size);
    for (int tile = 0; tile * KEYS < count; ++tile) {
        await_oldest_tile();
        group.take(ring[tile % STAGES], count - tile * KEYS, [&] { fetch(tile + STAGES); });
    }
    group.write(partials + (b * gridDim.y + share) * heads + kv_head * size);
}

template <int D>
__global__ void merge(const Partial<D>* partials, const int* lengths, bf16* output, int most_shares) {
    const int head = blockIdx.x, heads = gridDim.x, b = blockIdx.y;
    merge_query(partials + b * most_shares * heads + head, (lengths[b] + SHARE - 1) / SHARE, heads,
                output + (b * heads + head) * D);
}
