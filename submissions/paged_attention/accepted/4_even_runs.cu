// 4. An even schedule: every warp on the card reads the same number of tiles.
//
// The tiles of all sequences are laid end to end, and cut into equal runs. A warp has one run of one
// KV head, and keeps loading as it passes from one sequence to the next. So no block is
// started late or left over, whatever the lengths are. The merge follows a barrier across the grid,
// which is quicker than a second launch.
//
// cpu: needs_gpu (inline PTX: mma.sync, ldmatrix and cp.async)
// needs: sm_90

/* judge
scratch:
  partials: 4 * (head_dim + 4) * num_q_heads * (8 * sm_count // num_kv_heads + batch)
launches:
  - kernel: attend<head_dim>
    grid: [sm_count]
    block: [256]
    shared: 8 * 64 * (head_dim + 8)
    cooperative: true
    args: [Q, K, V, block_table, lengths, partials, output, batch, num_q_heads, num_kv_heads,
           page_size, max_pages]
*/

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <math.h>
#include <stdint.h>

using bf16 = __nv_bfloat16;

constexpr int KEYS = 16;  // in a tile, which therefore never spans two pages
constexpr int WARPS = 8, MOST_SEQUENCES = 256;

// Rows of 16-byte chunks. A spare chunk puts 8 rows of one column in different banks. One stage for
// each warp keeps the memory busy; more would only lengthen its queue.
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
// Nothing is read twice, so L2 is told to drop these lines first.
template <int PITCH>
__device__ void copy(uint4 (&tile)[KEYS][PITCH], const bf16* source, int stride, int count) {
    constexpr int CHUNKS = PITCH - 1;
    const int lane = threadIdx.x % 32, chunk = lane % CHUNKS;
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
#pragma unroll
    for (int i = 0; i < KEYS; i += 32 / CHUNKS) {
        const int row = i + lane / CHUNKS;
        asm volatile("cp.async.cg.shared.global.L2::cache_hint.L2::256B [%0], [%1], 16, %2, %3;"
                     :: "r"(address(&tile[row][chunk])), "l"(source + row * stride + 8 * chunk),
                        "r"(row < count ? 16 : 0), "l"(policy) : "memory");
    }
}

__device__ void await_copies() {
    asm volatile("cp.async.wait_all;" ::: "memory");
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

// Where each sequence lies among the tiles. Every block works this out for itself.
struct Layout {
    int batch, lengths[MOST_SEQUENCES], starts[MOST_SEQUENCES + 1];

    __device__ void find(const int* given, int count) {
        for (int b = threadIdx.x; b < count; b += blockDim.x) lengths[b] = given[b];
        if (threadIdx.x == 0) batch = count, starts[0] = 0;
        __syncthreads();
        const int lane = threadIdx.x;
        for (int b = lane, before = 0; lane < 32 && b - lane < count; b += 32) {
            int sum = b < count ? (lengths[b] + KEYS - 1) / KEYS : 0;
#pragma unroll
            for (int step = 1; step < 32; step *= 2) {
                const int other = __shfl_up_sync(0xffffffff, sum, step);
                if (lane >= step) sum += other;
            }
            starts[b + 1] = before + sum;
            before += __shfl_sync(0xffffffff, sum, 31);
        }
        __syncthreads();
    }

    __device__ int sequence_of(int tile) const {
        int b = 0;
#pragma unroll
        for (int step = MOST_SEQUENCES / 2; step > 0; step /= 2)
            if (b + step < batch && starts[b + step] <= tile) b += step;
        return b;
    }
};

struct Runs {
    int tiles, count;

    __device__ int start(int run) const { return run * tiles / count; }
    __device__ int holding(int tile) const { return ((tile + 1) * count - 1) / tiles; }
};

// Asks L2 for an array, a sector to each thread of the grid.
__device__ void prefetch(const void* array, int bytes) {
    const int offset = 32 * (threadIdx.x * gridDim.x + blockIdx.x);
    if (offset < bytes)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char*>(array) + offset));
}

// A run's part of sequence b is number run + b, which no other part has.
template <int D>
__global__ void __launch_bounds__(32 * WARPS, 1)
attend(const bf16* Q, const bf16* K, const bf16* V, const int* table, const int* lengths,
       Partial<D>* partials, bf16* output, int batch, int heads, int kv_heads, int page_size,
       int max_pages) {
    extern __shared__ uint4 memory[];
    __shared__ Layout layout;
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    Stage<D>& stage = reinterpret_cast<Stage<D>*>(memory)[warp];

    // The memory would stand idle while the runs are laid out, so each block asks L2 for one page.
    if (warp == WARPS - 1 && lane < 2 && blockIdx.x / batch < max_pages) {
        const int page = table[blockIdx.x % batch * max_pages + blockIdx.x / batch];
        const int elements = page_size * kv_heads * D;
        if (page >= 0)
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                         :: "l"((lane ? V : K) + page * elements), "r"(min(2 * elements, 32768)));
    }
    // Later, a load that misses L2 would wait behind every tile that is on its way.
    prefetch(table, 4 * batch * max_pages);
    prefetch(Q, 2 * batch * heads * D);
    layout.find(lengths, batch);
    const int* starts = layout.starts;
    const Runs runs{starts[batch], min(starts[batch], int(gridDim.x) * WARPS / kv_heads)};

    // Neighbouring warps take the heads of one run, and so read whole pages between them.
    const int number = blockIdx.x * WARPS + warp, run = number / kv_heads, kv_head = number % kv_heads;
    const int begin = runs.start(run), end = run < runs.count ? runs.start(run + 1) : begin;
    const int size = heads / kv_heads, stride = kv_heads * D;

    int slot, left;  // Each lane looks up one of 32 tiles: where it begins, and the keys from it on.
    const auto fetch = [&](int tile) {
        if (tile >= end) return;
        const int turn = (tile - begin) % 32;
        if (turn == 0) {
            const int own = min(tile + lane, end - 1), b = layout.sequence_of(own);
            const int j = (own - starts[b]) * KEYS;
            slot = table[b * max_pages + j / page_size] * page_size + j % page_size;
            left = layout.lengths[b] - j;
        }
        const int offset = __shfl_sync(0xffffffff, slot, turn) * stride + kv_head * D;
        const int count = __shfl_sync(0xffffffff, left, turn);
        copy(stage.keys, K + offset, stride, count);
        copy(stage.values, V + offset, stride, count);
    };
    fetch(begin);

    for (int tile = begin, b = layout.sequence_of(begin); tile < end; ++b) {
        Group<D> group(Q + (b * heads + kv_head * size) * D, size);
        const int stop = min(end, starts[b + 1]);
        int count = layout.lengths[b] - (tile - starts[b]) * KEYS;
        for (; tile < stop; ++tile, count -= KEYS) {
            await_copies();
            group.take(stage, count, [&] { fetch(tile + 1); });
        }
        group.write(partials + (run + b) * heads + kv_head * size);
    }

    cooperative_groups::this_grid().sync();
    for (int query = number; query < batch * heads; query += gridDim.x * WARPS) {
        const int b = query / heads;
        const int first = runs.holding(starts[b]), last = runs.holding(starts[b + 1] - 1);
        merge_query(partials + (first + b) * heads + query % heads, last - first + 1, heads,
                    output + query * D);
    }
}
