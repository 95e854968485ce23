// 4. Split once, then stream: keep Hopper's tensor cores fed with operands that are ready to use.
//
// A first pass scales each tile of 128 rows by a power of two and splits it into two halves,
// x = hi + lo / 2048. That keeps 22 bits, as two TF32 numbers do, and half products run twice as
// fast. (An element below 2^-27 of its tile's largest keeps fewer.) The pass writes the very bytes
// that wgmma wants in shared memory, so in the main kernel one thread issues bulk copies, and two
// warpgroups only multiply and exponentiate: one's softmax hides behind the other's products.
//
// Tensor cores truncate their sums, which drifts in a long chain. So the small products go first,
// and each key tile is summed from zero and then added to the output by an ordinary FMA.
//
// Query tiles see different numbers of key tiles. So all the (query tile, key tile) steps are laid
// end to end, each multiprocessor takes an equal run of them, and a last pass merges the parts.
//
// cpu: needs_gpu (inline PTX: wgmma, bulk copies and mbarriers)
// needs: sm_90a

/* judge
scratch:
  planes: 65536 * 3 * cdiv(M, 128)
  units: 4 * 3 * cdiv(M, 128)
  parts: 4 * 128 * 128 * (sm_count + cdiv(M, 128))
  part_rows: 8 * 128 * (sm_count + cdiv(M, 128))
launches:
  - kernel: split_tiles
    grid: [cdiv(M, 128), 3]
    block: [512]
    args: [Q, K, V, planes, units, M, d]
  - kernel: attend
    grid: [sm_count]
    block: [384]
    shared: 7 * (32768 + 16)
    args: [planes, units, parts, part_rows, cdiv(M, 128), d]
  - kernel: merge
    grid: [cdiv(M, 8)]
    block: [256]
    args: [parts, part_rows, output, M, d, sm_count]
*/

#include <cuda_fp16.h>
#include <float.h>
#include <math.h>
#include <stdint.h>

constexpr int TILE = 128;          // queries, keys and columns at a time
constexpr int WARPS = 8;           // that compute: two warpgroups of 64 queries each
constexpr int PANEL = TILE * 128;  // bytes in 64 columns of a tile

constexpr float LOG2_E = 1.442695041f;
constexpr float LO_SCALE = 2048;       // lifts lo out of half's subnormal range
constexpr float WEIGHT_SCALE = 16384;  // does the same for small weights, and cancels at the end

// The hi or the lo of 128 x 128 numbers: two panels of 128 rows of 8 chunks of 8 halves. Chunk c of
// row r is stored at c ^ (r % 8), so that 8 rows of one chunk lie in different banks.
struct Plane {
    uint4 chunks[2][TILE][8];
};

__device__ void split_pair(float x, float y, uint32_t& hi, uint32_t& lo) {
    const __half2 high = __floats2half2_rn(x, y);
    const __half2 low =
        __floats2half2_rn((x - __low2float(high)) * LO_SCALE, (y - __high2float(high)) * LO_SCALE);
    hi = reinterpret_cast<const uint32_t&>(high);
    lo = reinterpret_cast<const uint32_t&>(low);
}

__device__ float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// ---- First pass: tile t becomes planes (lo, hi), padded with zeros, in multiples of units[t] ----

__global__ void __launch_bounds__(512)
split_tiles(const float* Q, const float* K, const float* V, Plane* planes, float* units, int M,
            int d) {
    __shared__ uint32_t warp_largest[16];
    const float* source = blockIdx.y == 0 ? Q : blockIdx.y == 1 ? K : V;
    const int tile = blockIdx.y * gridDim.x + blockIdx.x, chunk = threadIdx.x % 16;

    __align__(16) float x[4][8] = {};
    float largest = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const int row = blockIdx.x * TILE + threadIdx.x / 16 + 32 * i, column = 8 * chunk;
        const float* from = source + row * d + column;
        if (d % 8 == 0) {
            if (row < M && column < d) {
                reinterpret_cast<float4*>(x[i])[0] = reinterpret_cast<const float4*>(from)[0];
                reinterpret_cast<float4*>(x[i])[1] = reinterpret_cast<const float4*>(from)[1];
            }
        } else {
#pragma unroll
            for (int c = 0; c < 8; ++c)
                if (row < M && column + c < d) x[i][c] = from[c];
        }
    }
#pragma unroll
    for (int i = 0; i < 32; ++i) largest = fmaxf(largest, fabsf(x[i / 8][i % 8]));

    // Floats that are not negative sort as their bits do. The largest is scaled into [2^14, 2^15).
    const uint32_t in_warp = __reduce_max_sync(0xffffffff, __float_as_uint(largest));
    if (threadIdx.x % 32 == 0) warp_largest[threadIdx.x / 32] = in_warp;
    __syncthreads();
    const uint32_t in_tile = __reduce_max_sync(0xffffffff, warp_largest[threadIdx.x % 16]);
    const int unit_exponent = max(int(in_tile >> 23) - 14, 1);
    const float scale = __int_as_float((254 - unit_exponent) << 23);
    if (threadIdx.x == 0) units[tile] = __int_as_float(unit_exponent << 23);

#pragma unroll
    for (int i = 0; i < 4; ++i) {
        uint4 hi, lo;
        split_pair(x[i][0] * scale, x[i][1] * scale, hi.x, lo.x);
        split_pair(x[i][2] * scale, x[i][3] * scale, hi.y, lo.y);
        split_pair(x[i][4] * scale, x[i][5] * scale, hi.z, lo.z);
        split_pair(x[i][6] * scale, x[i][7] * scale, hi.w, lo.w);
        const int row = threadIdx.x / 16 + 32 * i;
        Plane* pair = planes + 2 * tile;
        pair[0].chunks[chunk / 8][row][(chunk ^ row) % 8] = lo;
        pair[1].chunks[chunk / 8][row][(chunk ^ row) % 8] = hi;
    }
}

// ---- Bulk copies: a ring of shared-memory slots, filled by one thread and read by the rest ----

__device__ void wait_for(uint32_t barrier, uint32_t parity) {
    uint32_t done;
    do {
        asm volatile(
            "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
            "  selp.u32 %0, 1, 0, p; }"
            : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
    } while (!done);
}

template <int SLOTS>
struct Ring {
    uint32_t planes, barriers;  // addresses in shared memory
    uint32_t turn = 0;          // how many planes this thread has loaded, or acquired

    __device__ uint32_t plane(uint32_t slot) const { return planes + slot * sizeof(Plane); }
    __device__ uint32_t filled(uint32_t slot) const { return barriers + 16 * slot; }
    __device__ uint32_t emptied(uint32_t slot) const { return barriers + 16 * slot + 8; }

    __device__ void initialise() const {
        for (int slot = 0; slot < SLOTS; ++slot) {
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(filled(slot)));
            asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                         :: "r"(emptied(slot)), "n"(WARPS));
        }
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }

    __device__ void load(const Plane* source) {
        const uint32_t slot = turn % SLOTS, lap = turn++ / SLOTS;
        wait_for(emptied(slot), (lap + 1) % 2);  // passes at once on the first lap
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
            "  [%2], [%3], %1, [%0];"
            :: "r"(filled(slot)), "n"((int)sizeof(Plane)), "r"(plane(slot)), "l"(source)
            : "memory");
    }

    __device__ uint32_t acquire() {
        const uint32_t slot = turn % SLOTS, lap = turn++ / SLOTS;
        wait_for(filled(slot), lap % 2);
        return slot;
    }

    __device__ void release(uint32_t slot) const {
        if (threadIdx.x % 32 == 0)
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
                         :: "r"(emptied(slot)) : "memory");
    }
};

// ---- wgmma: four warps multiply 64 x 16 by 16 x 128 ----
// A thread's sum[i] is at row 16 warp + lane / 4 + 8 (i / 2 % 2), column 8 (i / 4) + 2 (lane % 4) +
// i % 2. A left operand in registers has the same layout, so weights never leave their thread.

#define EIGHT(x, i) "+f"(x[i]), "+f"(x[i + 1]), "+f"(x[i + 2]), "+f"(x[i + 3]), \
                    "+f"(x[i + 4]), "+f"(x[i + 5]), "+f"(x[i + 6]), "+f"(x[i + 7])
#define SUMS(x) EIGHT(x, 0), EIGHT(x, 8), EIGHT(x, 16), EIGHT(x, 24), \
                EIGHT(x, 32), EIGHT(x, 40), EIGHT(x, 48), EIGHT(x, 56)
#define WGMMA "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"                   \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "            \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "  \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "  \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "

// The 128-byte swizzle, 1024 bytes between groups of 8 rows, PANEL bytes between panels.
__device__ uint64_t descriptor(uint32_t address) {
    return (1ull << 62) + (1024ull / 16 << 32) + ((PANEL / 16 << 16) + address / 16);
}

__device__ void begin_products(float (&sum)[64]) {
    asm volatile("wgmma.fence.sync.aligned;" : SUMS(sum)::"memory");
}

__device__ void finish_products(float (&sum)[64]) {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : SUMS(sum)::"memory");
}

// sum = queries x keys^T, plus the old sum if `add`.
__device__ void multiply_keys(float (&sum)[64], uint32_t queries, uint32_t keys, bool add) {
#pragma unroll
    for (int step = 0; step < 8; ++step) {
        const int offset = (step / 4 * PANEL + step % 4 * 32) / 16;
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %66, 0;" WGMMA "%64, %65, p, 1, 1, 0, 0; }"
                     : SUMS(sum)
                     : "l"(descriptor(queries) + offset), "l"(descriptor(keys) + offset),
                       "r"(int(add || step > 0)));
    }
}

// sum = weights x values, plus the old sum if `add`.
__device__ void multiply_values(float (&sum)[64], const uint32_t (&weights)[32], uint32_t values,
                                bool add) {
#pragma unroll
    for (int step = 0; step < 8; ++step) {
        const uint32_t* w = weights + 4 * step;
        asm volatile(
            "{ .reg .pred p; setp.ne.u32 p, %69, 0;"
            WGMMA "{%64, %65, %66, %67}, %68, p, 1, 1, 1; }"
            : SUMS(sum)
            : "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]),
              "l"(descriptor(values) + step * 16 * 128 / 16), "r"(int(add || step > 0)));
    }
}

// ---- Online softmax, for the two rows that a thread shares with its three neighbours ----

struct Rows {
    float output[64] = {};
    float largest[2] = {-FLT_MAX, -FLT_MAX};  // in base 2; finite, as a tile may hide all its keys
    float total[2] = {};                      // over this thread's columns only

    // Takes a tile's scores, in multiples of `unit`, and its values from the ring.
    template <int SLOTS>
    __device__ void add_tile(float (&sum)[64], float unit, Ring<SLOTS>& ring, float value_unit) {
        float rescale[2];
#pragma unroll
        for (int r = 0; r < 2; ++r) {
            float best = -INFINITY;
#pragma unroll
            for (int i = 2 * r; i < 64; i += 4) best = fmaxf(best, fmaxf(sum[i], sum[i + 1]));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 1));
            best = fmaxf(best, __shfl_xor_sync(0xffffffff, best, 2));
            best = fmaxf(best * unit, largest[r]);
            rescale[r] = fast_exp2(largest[r] - best);
            largest[r] = best;
        }

        uint32_t weights_hi[32], weights_lo[32];
        float tile_total[2] = {};
#pragma unroll
        for (int i = 0; i < 32; ++i) {
            const float x = fast_exp2(fmaf(sum[2 * i], unit, -largest[i % 2])) * WEIGHT_SCALE;
            const float y = fast_exp2(fmaf(sum[2 * i + 1], unit, -largest[i % 2])) * WEIGHT_SCALE;
            tile_total[i % 2] += x + y;
            split_pair(x, y, weights_hi[i], weights_lo[i]);
        }
#pragma unroll
        for (int r = 0; r < 2; ++r) total[r] = fmaf(total[r], rescale[r], tile_total[r]);

        const uint32_t lo = ring.acquire(), hi = ring.acquire();
        begin_products(sum);
        multiply_values(sum, weights_hi, ring.plane(lo), false);
        multiply_values(sum, weights_lo, ring.plane(hi), true);
        finish_products(sum);
        ring.release(lo);
#pragma unroll
        for (int i = 0; i < 64; ++i) sum[i] *= 1 / LO_SCALE;
        begin_products(sum);
        multiply_values(sum, weights_hi, ring.plane(hi), true);
#pragma unroll
        for (int i = 0; i < 64; ++i) output[i] *= rescale[i / 2 % 2];
        finish_products(sum);
        ring.release(hi);
#pragma unroll
        for (int i = 0; i < 64; ++i) output[i] = fmaf(sum[i], value_unit, output[i]);
    }

    __device__ float row_total(int r) const {
        const float pair = total[r] + __shfl_xor_sync(0xffffffff, total[r], 1);
        return pair + __shfl_xor_sync(0xffffffff, pair, 2);
    }
};

// sum = (Q_hi K_lo + Q_lo K_hi) / 2048 + Q_hi K_hi. `queries` is the warpgroup's first Q_lo row.
template <int SLOTS>
__device__ void score_tile(float (&sum)[64], uint32_t queries, Ring<SLOTS>& ring) {
    const uint32_t lo = ring.acquire(), hi = ring.acquire();
    begin_products(sum);
    multiply_keys(sum, queries + sizeof(Plane), ring.plane(lo), false);
    multiply_keys(sum, queries, ring.plane(hi), true);
    finish_products(sum);
    ring.release(lo);
#pragma unroll
    for (int i = 0; i < 64; ++i) sum[i] *= 1 / LO_SCALE;
    begin_products(sum);
    multiply_keys(sum, queries + sizeof(Plane), ring.plane(hi), true);
    finish_products(sum);
    ring.release(hi);
}

// ---- The schedule: block b takes steps [b share, (b + 1) share) ----
// What block b finds for query tile t is part b + t: one or the other grows from part to part.

struct Schedule {
    int tiles, share;

    __device__ Schedule(int tiles, int blocks)
        : tiles(tiles), share((first_step(tiles) + blocks - 1) / blocks) {}

    __device__ int first_step(int tile) const { return tile * (tile + 1) / 2; }
    __device__ int key_tile(int tile, int step) const { return step - first_step(tile); }

    // Calls visit(query tile, first step, end step) for each of this block's parts.
    template <typename Visit>
    __device__ void for_each_part(Visit visit) const {
        int step = blockIdx.x * share, tile = 0;
        const int end = min(step + share, first_step(tiles));
        for (int stride = 64; stride > 0; stride /= 2)  // M <= 10000 makes under 128 tiles
            if (first_step(tile + stride) <= step) tile += stride;
        for (; step < end; step = first_step(++tile))
            visit(tile, step, min(end, first_step(tile + 1)));
    }
};

// ---- The main kernel ----

__global__ void __launch_bounds__(384, 1)
attend(const Plane* planes, const float* units, float* parts, float2* part_rows, int tiles, int d) {
    extern __shared__ __align__(1024) Plane slots[];
    const uint32_t base = __cvta_generic_to_shared(slots), barriers = base + 7 * sizeof(Plane);
    Ring<2> queries{base, barriers};
    Ring<5> ring{queries.plane(2), barriers + 16 * 2};
    if (threadIdx.x == 0) {
        queries.initialise();
        ring.initialise();
    }
    __syncthreads();

    const Schedule schedule(tiles, gridDim.x);
    const int keys = tiles, values = 2 * tiles;  // where their tiles start
    const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);  // so ptxas knows it is uniform
    if (warp >= WARPS) {
        // This warpgroup only loads, so it hands its registers to the other two.
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        if (threadIdx.x != 32 * WARPS) return;
        schedule.for_each_part([&](int tile, int first, int end) {
            for (int p = 0; p < 2; ++p) queries.load(planes + 2 * tile + p);
            for (int step = first; step < end; ++step) {
                const int key_tile = schedule.key_tile(tile, step);
                for (int p = 0; p < 2; ++p) ring.load(planes + 2 * (keys + key_tile) + p);
                for (int p = 0; p < 2; ++p) ring.load(planes + 2 * (values + key_tile) + p);
            }
        });
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        const int row = 16 * warp + threadIdx.x % 32 / 4, column = 2 * (threadIdx.x % 4);
        float sum[64] = {};
        schedule.for_each_part([&](int tile, int first, int end) {
            const float query_unit = units[tile] * (LOG2_E * rsqrtf(d));
            for (int p = 0; p < 2; ++p) queries.acquire();

            Rows rows;
            for (int step = first; step < end; ++step) {
                const int key_tile = schedule.key_tile(tile, step);
                const float key_unit = units[keys + key_tile];
                const float value_unit = units[values + key_tile];
                score_tile(sum, base + warp / 4 * 64 * 128, ring);
                if (step == end - 1)
                    for (int p = 0; p < 2; ++p) queries.release(p);
                if (key_tile == tile) {
#pragma unroll
                    for (int i = 0; i < 64; ++i)
                        if (i / 4 * 8 + i % 2 - i / 2 % 2 * 8 > row - column) sum[i] = -INFINITY;
                }
                // A unit that underflowed to zero would turn -inf into NaN.
                rows.add_tile(sum, fmaxf(query_unit * key_unit, FLT_MIN), ring, value_unit);
            }

#pragma unroll
            for (int r = 0; r < 2; ++r) {
                const int part_row = (blockIdx.x + tile) * TILE + row + 8 * r;
                const float total = rows.row_total(r);
                if (column == 0) part_rows[part_row] = {rows.largest[r], total};
#pragma unroll
                for (int j = 0; j < 16; ++j)
                    *reinterpret_cast<float2*>(parts + part_row * TILE + column + 8 * j) = {
                        rows.output[4 * j + 2 * r], rows.output[4 * j + 2 * r + 1]};
            }
        });
    }
}

// ---- Last pass: a warp merges one query's parts, as online softmax merges tiles ----

__global__ void merge(const float4* parts, const float2* part_rows, float* output, int M, int d,
                      int blocks) {
    const int query = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
    const int tile = query / TILE;
    if (query >= M) return;
    const Schedule schedule((M + TILE - 1) / TILE, blocks);
    const int first = schedule.first_step(tile) / schedule.share;
    const int last = (schedule.first_step(tile + 1) - 1) / schedule.share;

    float largest = -FLT_MAX, total = 0, sum[4] = {};
#pragma unroll 4
    for (int block = first; block <= last; ++block) {
        const int part_row = block * TILE + query;
        const float2 row = part_rows[part_row];
        const float4 part = parts[part_row * 32 + lane];
        const float best = fmaxf(largest, row.x);
        const float rescale = fast_exp2(largest - best), weight = fast_exp2(row.x - best);
        largest = best;
        total = total * rescale + row.y * weight;
        sum[0] = sum[0] * rescale + part.x * weight;
        sum[1] = sum[1] * rescale + part.y * weight;
        sum[2] = sum[2] * rescale + part.z * weight;
        sum[3] = sum[3] * rescale + part.w * weight;
    }
    const float inverse = 1 / total;
#pragma unroll
    for (int c = 0; c < 4; ++c)
        if (4 * lane + c < d) output[query * d + 4 * lane + c] = sum[c] * inverse;
}
