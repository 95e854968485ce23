// 2. Half operands and float32 sums on the tensor cores, with the keys split across blocks.
//
// 8 heads of 512 queries make only 32 tiles, so each tile's keys are shared out among enough blocks
// to fill the card, and a second kernel merges their parts. In a block, one warpgroup copies keys
// and values to shared memory and two multiply. Near the queries, the accumulators start from the
// bias (-inf past the query) and wgmma adds Q K^T on top; beyond the band they start from zero.
//
// cpu: needs_gpu (inline PTX: wgmma, asynchronous copies and mbarriers)
// needs: sm_90a

/* judge
scratch:
  parts: 4 * 128 * 128 * max(sm_count, num_heads * cdiv(num_queries, 128))
  part_rows: 8 * 128 * max(sm_count, num_heads * cdiv(num_queries, 128))
launches:
  - kernel: attend
    grid:
      - num_heads
      - cdiv(num_queries, 128)
      - max(1, sm_count // (num_heads * cdiv(num_queries, 128)))
    block: [384]
    shared: 3 * (512 * 128 + 4096 + 16)
    args: [Q, K, V, bias, parts, part_rows, num_queries, num_keys, head_dim, band]
  - kernel: merge
    grid: [num_heads, num_queries]
    block: [head_dim]
    args: [parts, part_rows, output, max(1, sm_count // (num_heads * cdiv(num_queries, 128)))]
*/

#include <cuda_fp16.h>
#include <float.h>
#include <math.h>
#include <stdint.h>

constexpr int KEYS = 128;          // in a tile
constexpr int QUERIES = 128;       // in a block
constexpr int WARPS = 8;           // that compute: two warpgroups of 64 queries each
constexpr int PANEL = KEYS * 128;  // bytes in 64 columns of a tile
constexpr int STAGES = 3;          // tiles in shared memory
constexpr int D = 128;             // narrower heads are padded with zeros

// Keys and values lie in panels of 128 rows of 8 chunks of 8 halves. Chunk c of row r is stored at
// c ^ (r % 8), so that 8 rows of one chunk lie in different banks.
struct Stage {
    uint4 keys[D / 64][KEYS][8];
    uint4 values[D / 64][KEYS][8];
    // [KEYS + row - column]: the biases at columns (column, column + 1) of rows (row, row + 8).
    float4 biases[KEYS + QUERIES];
};

__device__ uint32_t address(const void* shared) { return __cvta_generic_to_shared(shared); }

__device__ float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ uint32_t pack(float x, float y) {
    const __half2 pair = __floats2half2_rn(x, y);
    return reinterpret_cast<const uint32_t&>(pair);
}

// ---- Asynchronous copies ----

struct Barrier {
    uint64_t state;

    __device__ void expect(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address(this)), "r"(arrivals));
    }
    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address(this)) : "memory");
    }
    __device__ void arrive_after_copies() {
        asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address(this))
                     : "memory");
    }
    __device__ void wait(uint32_t parity) {
        uint32_t done;
        do {
            asm volatile(
                "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                "  selp.u32 %0, 1, 0, p; }"
                : "=r"(done) : "r"(address(this)), "r"(parity) : "memory");
        } while (!done);
    }
};

// A warpgroup copies the first `rows` rows of d columns, and fills the rest of the tile with zeros.
template <int PANELS>
__device__ void copy_tile(uint4 (&tile)[PANELS][KEYS][8], const __half* source, int rows, int d) {
    const int first_row = threadIdx.x % 128 / 8, chunk = threadIdx.x % 8;
#pragma unroll
    for (int panel = 0; panel < PANELS; ++panel) {
        const int column = 64 * panel + 8 * chunk;
        const uint32_t to = address(&tile[panel][first_row][chunk ^ first_row % 8]);
        const __half* from = source + first_row * d + column;
        const int rows_left = column < d ? rows - first_row : 0;
#pragma unroll
        for (int row = 0; row < KEYS; row += 16, from += 16 * d)
            asm volatile(
                "{ .reg .pred skip; setp.ge.s32 skip, %2, %3;"
                "  cp.async.cg.shared.global [%0], [%1], 16, skip; }"
                :: "r"(to + 128 * row), "l"(from), "r"(row), "r"(rows_left) : "memory");
    }
}

// ---- wgmma: four warps multiply 64 x 16 in registers by 16 x N in shared memory ----
// A thread's sum[i] is at row 16 warp + lane / 4 + 8 (i / 2 % 2), column 8 (i / 4) + 2 (lane % 4) +
// i % 2. The left operand has the same layout, so weights never leave their thread.

#define EIGHT(x, i) "+f"(x[i]), "+f"(x[i + 1]), "+f"(x[i + 2]), "+f"(x[i + 3]), \
                    "+f"(x[i + 4]), "+f"(x[i + 5]), "+f"(x[i + 6]), "+f"(x[i + 7])
#define THIRTY_TWO(x, i) EIGHT(x, i), EIGHT(x, i + 8), EIGHT(x, i + 16), EIGHT(x, i + 24)
#define FIRST_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NEXT_32 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

// The 128-byte swizzle, 1024 bytes between groups of 8 rows, PANEL bytes between panels.
__device__ uint64_t descriptor(const void* tile) {
    return (1ull << 62) + (1024ull / 16 << 32) + ((PANEL / 16 << 16) + address(tile) / 16);
}

// sum = left x right, plus the old sum if `add`. TRANSPOSE says that right's rows are summed over.
template <int TRANSPOSE>
__device__ void multiply(float (&sum)[64], const uint32_t* left, uint64_t right, bool add = true) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %69, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16"
        "  {" FIRST_32 ", " NEXT_32 "}, {%64, %65, %66, %67}, %68, p, 1, 1, %70; }"
        : THIRTY_TWO(sum, 0), THIRTY_TWO(sum, 32)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(int(add)),
          "n"(TRANSPOSE));
}

// Keeps the compiler from moving its own uses of these registers past this point.
template <int N>
__device__ void pin(float (&sum)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i) asm volatile("" : "+f"(sum[i])::"memory");
}

template <int N>
__device__ void begin_products(float (&sum)[N]) {
    pin(sum);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until only the latest PENDING batches are still running.
template <int PENDING, int N>
__device__ void await_products(float (&sum)[N]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    pin(sum);
}

// ---- Online softmax, for the two rows that a thread shares with its three neighbours ----

struct Softmax {
    float largest[2] = {-FLT_MAX, -FLT_MAX};  // in base 2; finite, as a tile may hide all its keys
    float total[2] = {};                      // over this thread's columns only
    float rescale[2];                         // what the latest tile asks of the output so far

    // Turns scores, in multiples of `unit`, into weights.
    __device__ void weigh(float (&scores)[64], float unit) {
#pragma unroll
        for (int r = 0; r < 2; ++r) {
            float even = scores[2 * r], odd = scores[2 * r + 1];
#pragma unroll
            for (int i = 4 + 2 * r; i < 64; i += 4) {
                even = fmaxf(even, scores[i]);
                odd = fmaxf(odd, scores[i + 1]);
            }
            float best = fmaxf(even, odd);
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 1));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 2));
            best = fmaxf(best * unit, largest[r]);
            rescale[r] = fast_exp2(largest[r] - best);
            largest[r] = best;
            total[r] *= rescale[r];
        }
#pragma unroll
        for (int i = 0; i < 64; ++i) {
            scores[i] = fast_exp2(fmaf(scores[i], unit, -largest[i / 2 % 2]));
            total[i / 2 % 2] += scores[i];
        }
    }

    __device__ float row_total(int r) const {
        const float pair = total[r] + __shfl_xor_sync(0xffffffff, total[r], 1);
        return pair + __shfl_xor_sync(0xffffffff, pair, 2);
    }
};

// ---- The kernel ----

__global__ void __launch_bounds__(384, 1)
attend(const float* Q, const __half* K, const __half* V, const float* bias, float* parts,
       float2* part_rows, int num_queries, int num_keys, int d, int band) {
    extern __shared__ __align__(1024) Stage stages[];
    Barrier* filled = reinterpret_cast<Barrier*>(stages + STAGES);
    Barrier* emptied = filled + STAGES;
    if (threadIdx.x < STAGES) {
        filled[threadIdx.x].expect(2 * 128);  // each loading thread's copies, and its biases
        emptied[threadIdx.x].expect(WARPS);
    }
    __syncthreads();

    // This block takes every gridDim.z-th key tile, which shares out the band as well.
    const int first_query = blockIdx.y * QUERIES, position = num_keys - num_queries + first_query;
    const int all_tiles = (min(position + QUERIES, num_keys) + KEYS - 1) / KEYS;
    const int tiles = (all_tiles + gridDim.z - 1 - blockIdx.z) / gridDim.z;
    const auto first_key = [](int tile) -> int { return (tile * gridDim.z + blockIdx.z) * KEYS; };
    const auto is_near = [&](int tile) { return position - first_key(tile) - KEYS < band; };
    const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);  // so ptxas knows it is uniform

    if (warp >= WARPS) {
        // This warpgroup only loads, so it hands its registers to the other two.
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        const float root = d * rsqrtf(d);  // scores are divided by sqrt(d) later
        const auto bias_at = [&](int distance) {
            const float value = bias[min(max(distance, 0), band - 1)];
            return distance < 0 ? -INFINITY : distance < band ? value * root : 0;
        };
        for (int tile = 0; tile < tiles; ++tile) {
            const int slot = tile % STAGES, key = first_key(tile);
            emptied[slot].wait((tile / STAGES + 1) % 2);  // passes at once on the first lap
            copy_tile(stages[slot].keys, K + key * d, num_keys - key, d);
            copy_tile(stages[slot].values, V + key * d, num_keys - key, d);
            filled[slot].arrive_after_copies();
#pragma unroll 1
            for (int i = threadIdx.x % 128; i < KEYS + QUERIES && is_near(tile); i += 128) {
                const int t = position - key + i - KEYS;
                stages[slot].biases[i] =
                    {bias_at(t), bias_at(t - 1), bias_at(t + 8), bias_at(t + 7)};
            }
            filled[slot].arrive();
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        const int row = 16 * warp + threadIdx.x % 32 / 4, column = 2 * (threadIdx.x % 4);
        const float unit = 1.442695041f * rsqrtf(d);

        uint32_t query[D / 4] = {};
#pragma unroll
        for (int i = 0; i < D / 4; ++i) {
            const int r = first_query + row + i % 2 * 8, c = i / 2 * 8 + column;
            const float* from = Q + (blockIdx.x * num_queries + r) * d + c;
            if (r < num_queries && c < d) query[i] = pack(from[0], from[1]);
        }

        __align__(16) float scores[64] = {};
        float sum[D / 2] = {};
        uint32_t weights[32];
        Softmax softmax;

        const auto start_scores = [&](int tile) {
            const auto& stage = stages[tile % STAGES];
            const float4* biases = stage.biases + KEYS + row - column;
            filled[tile % STAGES].wait(tile / STAGES % 2);
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");  // wgmma reads the copies
            if (is_near(tile)) {
#pragma unroll
                for (int j = 0; j < 16; ++j)
                    reinterpret_cast<float4*>(scores)[j] = biases[-8 * j];
            }
            if (tile > 0) asm volatile("bar.sync %0, 256;" ::"r"(1 + warp / 4) : "memory");
            begin_products(scores);
#pragma unroll
            for (int step = 0; step < D / 16; ++step)
                multiply<0>(scores, query + 4 * step,
                            descriptor(stage.keys) + (step / 4 * PANEL + step % 4 * 32) / 16,
                            step > 0 || is_near(tile));
            commit_products();
        };
        const auto round_weights = [&] {
#pragma unroll
            for (int i = 0; i < 32; ++i) weights[i] = pack(scores[2 * i], scores[2 * i + 1]);
#pragma unroll
            for (int i = 0; i < D / 2; ++i) sum[i] *= softmax.rescale[i / 2 % 2];
        };
        const auto start_values = [&](int tile) {
            begin_products(sum);
#pragma unroll
            for (int step = 0; step < KEYS / 16; ++step)
                multiply<1>(sum, weights + 4 * step,
                            descriptor(stages[tile % STAGES].values) + step * 16 * 128 / 16);
            commit_products();
        };

        // A tile's scores go to the tensor cores together with the values of the tile before.
        // Barriers 1 and 2 make the warpgroups take turns, so one multiplies while the other
        // exponentiates.
        if (tiles > 0) {
            start_scores(0);
            await_products<0>(scores);
            softmax.weigh(scores, unit);
            round_weights();
            if (warp >= 4 && tiles > 1) asm volatile("bar.arrive 1, 256;" ::: "memory");
            for (int tile = 1; tile < tiles; ++tile) {
                start_scores(tile);
                start_values(tile - 1);
                if (warp < 4 || tile < tiles - 1)
                    asm volatile("bar.arrive %0, 256;" ::"r"(2 - warp / 4) : "memory");
                await_products<1>(scores);
                softmax.weigh(scores, unit);
                await_products<0>(sum);
                if (threadIdx.x % 32 == 0) emptied[(tile - 1) % STAGES].arrive();
                round_weights();
            }
            start_values(tiles - 1);
            await_products<0>(sum);
        }

#pragma unroll
        for (int r = 0; r < 2; ++r) {
            const int part = (blockIdx.x * gridDim.y + blockIdx.y) * gridDim.z + blockIdx.z;
            const int part_row = part * QUERIES + row + 8 * r;
            const float total = softmax.row_total(r);
            if (column == 0) part_rows[part_row] = {softmax.largest[r], total};
#pragma unroll
            for (int j = 0; j < D / 8; ++j)
                *reinterpret_cast<float2*>(parts + part_row * D + 8 * j + column) = {
                    sum[4 * j + 2 * r], sum[4 * j + 2 * r + 1]};
        }
    }
}

// A block merges one query's parts, as online softmax merges tiles; a thread takes one column.
__global__ void merge(const float* parts, const float2* part_rows, float* output, int splits) {
    const int head = blockIdx.x, query = blockIdx.y;
    const int query_tiles = (gridDim.y + QUERIES - 1) / QUERIES;
    const int first_part = (head * query_tiles + query / QUERIES) * splits;
    float largest = -FLT_MAX, total = 0, sum = 0;
#pragma unroll 4
    for (int part = first_part; part < first_part + splits; ++part) {
        const int part_row = part * QUERIES + query % QUERIES;
        const float2 row = part_rows[part_row];
        const float best = fmaxf(largest, row.x);
        const float rescale = fast_exp2(largest - best), weight = fast_exp2(row.x - best);
        largest = best;
        total = total * rescale + row.y * weight;
        sum = sum * rescale + parts[part_row * D + threadIdx.x] * weight;
    }
    output[(head * gridDim.y + query) * blockDim.x + threadIdx.x] = sum / total;
}
