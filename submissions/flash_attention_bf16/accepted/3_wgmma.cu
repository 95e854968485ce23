// 3. Hopper's units: the copy engine fetches tiles, and wgmma reads them from shared memory.
//
// No thread computes an address or moves a key any more. One thread asks for tiles, two ahead. Two
// warpgroups of 64 queries each multiply, exponentiate and multiply again. They wait for tiles and
// not for each other, so one can use the tensor cores while the other exponentiates.
//
// cpu: needs_gpu (inline PTX: wgmma, tensor maps and mbarriers)
// needs: sm_90a

/* judge
scratch:
  maps: 3 * 128
launches:
  - kernel: prepare
    grid: [3]
    block: [32]
    args: [maps, Q, K, V, batch * num_q_heads, batch * num_kv_heads, seq_len, head_dim]
  - kernel: attend<head_dim>
    grid: [batch * num_q_heads, cdiv(seq_len, 128)]
    block: [384]
    shared: 7 * 256 * head_dim + 64
    args: [maps, output, num_q_heads // num_kv_heads, seq_len]
*/

#include <cuda_bf16.h>
#include <math.h>
#include <stdint.h>

using bf16 = __nv_bfloat16;

constexpr int ROWS = 128;          // in a tile, of queries or of keys
constexpr int WARPS = 8;           // that compute: two warpgroups of 64 queries each
constexpr int PANEL = ROWS * 128;  // bytes in 64 columns of a tile

// A tile lies in panels of 128 rows of 8 chunks of 8 numbers. Chunk c of row r is stored at
// c ^ (r % 8), so that 8 rows of one chunk lie in different banks.
template <int D>
using Tile = uint4[D / 64][ROWS][8];

__device__ uint32_t address(const void* shared) { return __cvta_generic_to_shared(shared); }

__device__ float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ uint32_t pack(float x, float y) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(x, y);
    return reinterpret_cast<const uint32_t&>(pair);
}

// ---- The copy engine (TMA) ----

struct Barrier {
    uint64_t state;

    __device__ void expect(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address(this)), "r"(arrivals));
    }
    __device__ void arrive_expecting(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: "r"(address(this)), "r"(bytes) : "memory");
    }
    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address(this)) : "memory");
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

struct alignas(128) TensorMap {
    uint32_t words[32];
};

#define SET(field, type, operands, value)                                                  \
    asm volatile("tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " operands ";" \
                 :: "r"(address(&draft)), value : "memory")

// A warp describes a tensor of [heads][length][d], to be copied in boxes of `rows` x 64. The copy
// engine then swizzles each box, reads zeros past a head's last row, and writes nothing there.
// A map is usually made by the host, but a launch plan has no host code.
__device__ void describe(TensorMap* map, TensorMap& draft, const bf16* tensor, int heads,
                         int length, int d, int rows) {
    draft.words[threadIdx.x % 32] = 0;
    __syncwarp();
    if (threadIdx.x % 32 == 0) {
        SET("global_address", "b64", "%1", "l"(tensor));
        SET("rank", "b32", "%1", "n"(3 - 1));
        SET("box_dim", "b32", "0, %1", "r"(64));
        SET("box_dim", "b32", "1, %1", "r"(rows));
        SET("box_dim", "b32", "2, %1", "r"(1));
        SET("global_dim", "b32", "0, %1", "r"(d));
        SET("global_dim", "b32", "1, %1", "r"(length));
        SET("global_dim", "b32", "2, %1", "r"(heads));
        SET("global_stride", "b64", "0, %1", "l"(2ll * d));
        SET("global_stride", "b64", "1, %1", "l"(2ll * d * length));
        SET("element_stride", "b32", "0, %1", "r"(1));
        SET("element_stride", "b32", "1, %1", "r"(1));
        SET("element_stride", "b32", "2, %1", "r"(1));
        SET("elemtype", "b32", "%1", "n"(10));     // bfloat16
        SET("swizzle_mode", "b32", "%1", "n"(3));  // 128 bytes
        SET("interleave_layout", "b32", "%1", "n"(0));
        SET("fill_mode", "b32", "%1", "n"(0));
    }
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
                 ".sync.aligned [%0], [%1], 128;" ::"l"(map), "r"(address(&draft)) : "memory");
}

// Before a thread's first use of a map. It waits until the copy engine has dropped any older one.
__device__ void acquire(const TensorMap* map) {
    asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
                 :: "l"(map) : "memory");
}

template <int D>
__device__ void load(Tile<D>& tile, const TensorMap* map, int head, int row, Barrier& filled) {
#pragma unroll
    for (int panel = 0; panel < D / 64; ++panel)
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3, %4}], [%5];"
                     :: "r"(address(tile[panel])), "l"(map), "r"(64 * panel), "r"(row), "r"(head),
                        "r"(address(&filled)) : "memory");
}

// ---- wgmma: four warps multiply 64 x 16 by 16 x N ----
// A thread's sum[i] is at row 16 warp + lane / 4 + 8 (i / 2 % 2), column 8 (i / 4) + 2 (lane % 4) +
// i % 2. A left operand in registers has the same layout, so weights never leave their thread.

#define EIGHT(x, i) "+f"(x[i]), "+f"(x[i + 1]), "+f"(x[i + 2]), "+f"(x[i + 3]), \
                    "+f"(x[i + 4]), "+f"(x[i + 5]), "+f"(x[i + 6]), "+f"(x[i + 7])
#define THIRTY_TWO(x, i) EIGHT(x, i), EIGHT(x, i + 8), EIGHT(x, i + 16), EIGHT(x, i + 24)
#define FIRST_32 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NEXT_32 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

// The 128-byte swizzle, 1024 bytes between groups of 8 rows, PANEL bytes between panels.
__device__ uint64_t descriptor(const void* tile, int bytes) {
    const uint32_t low = (PANEL / 16 << 16) + address(tile) % (1 << 18) / 16 + bytes / 16;
    return (1ull << 62) | (1024ull / 16 << 32) | low;
}

// sum = left x the transpose of right, plus the old sum if `add`. Both are in shared memory.
__device__ void multiply(float (&sum)[64], uint64_t left, uint64_t right, bool add) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %66, 0;"
        "  wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"
        "  {" FIRST_32 ", " NEXT_32 "}, %64, %65, p, 1, 1, 0, 0; }"
        : THIRTY_TWO(sum, 0), THIRTY_TWO(sum, 32) : "l"(left), "l"(right), "r"(int(add)));
}

// sum += left x right, with left in registers.
__device__ void multiply(float (&sum)[64], const uint32_t* left, uint64_t right) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"
        "  {" FIRST_32 ", " NEXT_32 "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
        : THIRTY_TWO(sum, 0), THIRTY_TWO(sum, 32)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right));
}

__device__ void multiply(float (&sum)[32], const uint32_t* left, uint64_t right) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16"
        "  {" FIRST_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
        : THIRTY_TWO(sum, 0)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right));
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

template <int N>
__device__ void finish_products(float (&sum)[N]) {
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sum);
}

// `queries` is the warpgroup's first row.
template <int D>
__device__ void score(float (&scores)[64], const uint4* queries, const Tile<D>& keys) {
    begin_products(scores);
#pragma unroll
    for (int step = 0; step < D / 16; ++step) {
        const int bytes = step / 4 * PANEL + step % 4 * 32;
        multiply(scores, descriptor(queries, bytes), descriptor(keys, bytes), step > 0);
    }
    finish_products(scores);
}

template <int D>
__device__ void add_values(float (&sum)[D / 2], const uint32_t* weights, const Tile<D>& values) {
    begin_products(sum);
#pragma unroll
    for (int step = 0; step < ROWS / 16; ++step)
        multiply(sum, weights + 4 * step, descriptor(values, step * 16 * 128));
    finish_products(sum);
}

// ---- Online softmax, for the two rows that a thread shares with its three neighbours ----

// For the tile on the diagonal, where the keys have the same positions as the queries.
__device__ void mask(float (&scores)[64]) {
    const int reach = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 - threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < 64; ++i)
        if (i / 4 * 8 + i % 2 - i / 2 % 2 * 8 > reach) scores[i] = -INFINITY;
}

__device__ float own_largest(const float (&scores)[64], int r) {
    float even = scores[2 * r], odd = scores[2 * r + 1];
#pragma unroll
    for (int i = 4 + 2 * r; i < 64; i += 4) {
        even = fmaxf(even, scores[i]);
        odd = fmaxf(odd, scores[i + 1]);
    }
    return fmaxf(even, odd);
}

__device__ float row_largest(float own) {
    const float pair = fmaxf(own, __shfl_xor_sync(0xffffffff, own, 1));
    return fmaxf(pair, __shfl_xor_sync(0xffffffff, pair, 2));
}

__device__ float row_total(float own) {
    const float pair = own + __shfl_xor_sync(0xffffffff, own, 1);
    return pair + __shfl_xor_sync(0xffffffff, pair, 2);
}

// The scale times log2(e), so that exp2 does for exp.
template <int D>
constexpr float UNIT = 1.442695041f * (D == 64 ? 0.125f : 0.08838834765f);

// ---- The kernels ----

constexpr int STAGES = 3;

enum Tensor { QUERIES, KEYS, VALUES };

template <int D>
struct Shared {
    Tile<D> queries, keys[STAGES], values[STAGES];
    Barrier filled[STAGES], emptied[STAGES];
};

__global__ void prepare(TensorMap* maps, const bf16* Q, const bf16* K, const bf16* V, int heads,
                        int kv_heads, int length, int d) {
    __shared__ TensorMap draft;
    const int tensor = blockIdx.x;
    describe(maps + tensor, draft, tensor == QUERIES ? Q : tensor == KEYS ? K : V,
             tensor == QUERIES ? heads : kv_heads, length, d, ROWS);
}

template <int D>
__global__ void __launch_bounds__(384, 1)
attend(const TensorMap* maps, bf16* output, int group, int length) {
    extern __shared__ __align__(1024) char memory[];
    auto& shared = *reinterpret_cast<Shared<D>*>(memory);
    if (threadIdx.x < STAGES) {
        shared.filled[threadIdx.x].expect(1);
        shared.emptied[threadIdx.x].expect(WARPS);
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __syncthreads();

    // The last queries have the most keys, so their blocks start first.
    const int head = blockIdx.x, diagonal = gridDim.y - 1 - blockIdx.y, lane = threadIdx.x % 32;
    const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);  // so ptxas knows it is uniform
    if (warp >= WARPS) {
        // This warpgroup only loads, so it hands its registers to the other two.
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        if (threadIdx.x > 32 * WARPS) return;
        acquire(maps + QUERIES), acquire(maps + KEYS), acquire(maps + VALUES);
        for (int tile = 0; tile <= diagonal; ++tile) {
            const int slot = tile % STAGES;
            Barrier& filled = shared.filled[slot];
            shared.emptied[slot].wait((tile / STAGES + 1) % 2);  // passes at once on the first lap
            filled.arrive_expecting((tile == 0 ? 3 : 2) * sizeof(Tile<D>));
            if (tile == 0) load<D>(shared.queries, maps + QUERIES, head, diagonal * ROWS, filled);
            load<D>(shared.keys[slot], maps + KEYS, head / group, tile * ROWS, filled);
            load<D>(shared.values[slot], maps + VALUES, head / group, tile * ROWS, filled);
        }
        return;
    }

    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    const int row = diagonal * ROWS + 16 * warp + lane / 4, column = 2 * (lane % 4);
    float scores[64] = {}, sum[D / 2] = {}, largest[2] = {-INFINITY, -INFINITY}, total[2] = {};
    for (int tile = 0; tile <= diagonal; ++tile) {
        const int slot = tile % STAGES;
        shared.filled[slot].wait(tile / STAGES % 2);
        score<D>(scores, shared.queries[0][warp / 4 * 64], shared.keys[slot]);
        if (tile == diagonal) mask(scores);

        float rescale[2];
#pragma unroll
        for (int r = 0; r < 2; ++r) {
            const float best = fmaxf(row_largest(own_largest(scores, r)) * UNIT<D>, largest[r]);
            rescale[r] = fast_exp2(largest[r] - best);
            largest[r] = best;
            total[r] *= rescale[r];
        }
        uint32_t weights[32];
#pragma unroll
        for (int i = 0; i < 32; ++i) {
            const float even = fast_exp2(fmaf(scores[2 * i], UNIT<D>, -largest[i % 2]));
            const float odd = fast_exp2(fmaf(scores[2 * i + 1], UNIT<D>, -largest[i % 2]));
            total[i % 2] += even + odd;
            weights[i] = pack(even, odd);
        }
#pragma unroll
        for (int i = 0; i < D / 2; ++i) sum[i] *= rescale[i / 2 % 2];

        add_values<D>(sum, weights, shared.values[slot]);
        if (lane == 0) shared.emptied[slot].arrive();
    }

#pragma unroll
    for (int r = 0; r < 2; ++r) {
        const float inverse = 1 / row_total(total[r]);
        bf16* target = output + (head * length + row + 8 * r) * D + column;
#pragma unroll
        for (int j = 0; j < D / 8; ++j)
            if (row + 8 * r < length)
                *reinterpret_cast<uint32_t*>(target + 8 * j) =
                    pack(sum[4 * j + 2 * r] * inverse, sum[4 * j + 2 * r + 1] * inverse);
    }
}
