// 4. Keep the tensor cores fed: every other job is done while they are busy.
//
// A warpgroup starts the scores of one tile together with the values of the tile before, and the two
// warpgroups take turns at that. Each exponentiates while the other's products run, and seldom looks
// for a maximum. A block stays on its multiprocessor, and goes from one tile of queries to the next
// without a pause. Where two heads share their keys, two blocks fetch half of each tile, for both.
//
// cpu: needs_gpu (inline PTX: wgmma, tensor maps, mbarriers and clusters)
// needs: sm_90a

/* judge
scratch:
  maps: 4 * 128 * sm_count
launches:
  - kernel: attend<head_dim, 2 - num_q_heads // num_kv_heads % 2>
    grid: ["min(sm_count // 2 * 2, batch * num_q_heads * cdiv(seq_len, 128))"]
    block: [384]
    shared: 7 * 256 * head_dim + 1024
    args: [Q, K, V, output, maps, batch * num_q_heads, num_q_heads // num_kv_heads, seq_len]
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
    // Once for the warp, in this block or in each of a cluster's BLOCKS.
    template <int BLOCKS>
    __device__ void arrive() {
        if (BLOCKS == 1)
            asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0;"
                         "  @p mbarrier.arrive.shared::cta.b64 _, [%0]; }"
                         :: "r"(address(this)), "r"(threadIdx.x % 32) : "memory");
        else
            asm volatile("{ .reg .pred p; .reg .u32 there; setp.lt.u32 p, %1, %2;"
                         "  mapa.shared::cluster.u32 there, %0, %3;"
                         "  @p mbarrier.arrive.shared::cluster.b64 _, [there]; }"
                         :: "r"(address(this)), "r"(threadIdx.x % 32), "n"(BLOCKS),
                            "r"(threadIdx.x % BLOCKS) : "memory");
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

// Tiles on their way from one loading thread to the computing warps. Each of the BLOCKS of a
// cluster fetches a share of the rows, and the copy engine delivers it to all of them.
template <int SLOTS, int BLOCKS>
struct Ring {
    Barrier filled[SLOTS], emptied[SLOTS];

    struct Place {
        uint32_t slot = 0, lap = 0;

        __device__ void advance() {
            if (++slot == SLOTS) slot = 0, lap ^= 1;
        }
    };

    __device__ void open() {
        for (int i = 0; i < SLOTS; ++i) filled[i].expect(1), emptied[i].expect(WARPS * BLOCKS);
    }
    __device__ void await_room(Place at) { emptied[at.slot].wait(at.lap ^ 1); }
    __device__ void await_tile(Place at) { filled[at.slot].wait(at.lap); }
    __device__ void release(Place at) { emptied[at.slot].template arrive<BLOCKS>(); }

    template <int PANELS>
    __device__ void load(uint4 (&tile)[PANELS][ROWS][8], Place at, const TensorMap* map, int head,
                         int first_row) {
        filled[at.slot].arrive_expecting(sizeof(tile));
        const int row = blockIdx.x % BLOCKS * (ROWS / BLOCKS);
#define LOAD(how, to_whom)                                                                         \
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" how \
                 " [%0], [%1, {%2, %3, %4}], [%5]" to_whom ";"                                     \
                 :: "r"(address(tile[panel][row])), "l"(map), "r"(64 * panel), "r"(first_row + row), \
                    "r"(head), "r"(address(filled + at.slot)) : "memory")
#pragma unroll
        for (int panel = 0; panel < PANELS; ++panel)
            if (BLOCKS == 1) LOAD("", "");
            else LOAD(".multicast::cluster", ", 3");
    }
};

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
__device__ uint64_t descriptor(const void* tile, int bytes) {
    const uint32_t low = (PANEL / 16 << 16) + address(tile) % (1 << 18) / 16 + bytes / 16;
    return (1ull << 62) | (1024ull / 16 << 32) | low;
}

// sum = left x right, plus the old sum if `add`. TRANSPOSE says that right's rows are summed over.
template <int TRANSPOSE>
__device__ void multiply(float (&sum)[64], const uint32_t* left, uint64_t right, bool add = true) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %69, 0;"
        "  wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"
        "  {" FIRST_32 ", " NEXT_32 "}, {%64, %65, %66, %67}, %68, p, 1, 1, %70; }"
        : THIRTY_TWO(sum, 0), THIRTY_TWO(sum, 32)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "r"(int(add)),
          "n"(TRANSPOSE));
}

template <int TRANSPOSE>
__device__ void multiply(float (&sum)[32], const uint32_t* left, uint64_t right) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16"
        "  {" FIRST_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, %37;"
        : THIRTY_TWO(sum, 0)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(TRANSPOSE));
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

template <int D>
__device__ void start_scores(float (&scores)[64], const uint32_t* query, const Tile<D>& keys) {
    begin_products(scores);
#pragma unroll
    for (int step = 0; step < D / 16; ++step)
        multiply<0>(scores, query + 4 * step, descriptor(keys, step / 4 * PANEL + step % 4 * 32),
                    step > 0);
    commit_products();
}

template <int D>
__device__ void start_values(float (&sum)[D / 2], const uint32_t* weights, const Tile<D>& values) {
    begin_products(sum);
#pragma unroll
    for (int step = 0; step < ROWS / 16; ++step)
        multiply<1>(sum, weights + 4 * step, descriptor(values, step * 16 * 128));
    commit_products();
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

// Weights are relative to a base that may lag behind the row's maximum, since bfloat16 and float32
// have range to spare. Only if a tile's weights come out too large is the base raised to that
// maximum, and the tile weighed again.
template <int D>
struct Softmax {
    static constexpr float TOO_LARGE = 4096;
    float base[2], total[2];  // the total is over this thread's columns only

    __device__ void begin(float (&scores)[64], uint32_t (&weights)[32]) {
        mask(scores);
#pragma unroll
        for (int r = 0; r < 2; ++r) base[r] = row_largest(own_largest(scores, r)) * UNIT<D>;
        const float2 added = weigh(scores, weights);
        total[0] = added.x, total[1] = added.y;
    }

    __device__ void go_on(const float (&scores)[64], uint32_t (&weights)[32], float (&sum)[D / 2]) {
        float2 added = weigh(scores, weights);
        if (__any_sync(0xffffffff, added.x + added.y > TOO_LARGE)) {
            float rescale[2];
#pragma unroll
            for (int r = 0; r < 2; ++r) {
                const float higher = fmaxf(row_largest(own_largest(scores, r)) * UNIT<D>, base[r]);
                rescale[r] = fast_exp2(base[r] - higher);
                base[r] = higher;
                total[r] *= rescale[r];
            }
#pragma unroll
            for (int i = 0; i < D / 2; ++i) sum[i] *= rescale[i / 2 % 2];
            added = weigh(scores, weights);
        }
        total[0] += added.x, total[1] += added.y;
    }

    // Returns what the tile adds to each total.
    __device__ float2 weigh(const float (&scores)[64], uint32_t (&weights)[32]) const {
        float added[2];
#pragma unroll
        for (int i = 0; i < 32; ++i) {
            const float even = fast_exp2(fmaf(scores[2 * i], UNIT<D>, -base[i % 2]));
            const float odd = fast_exp2(fmaf(scores[2 * i + 1], UNIT<D>, -base[i % 2]));
            added[i % 2] = i < 2 ? even + odd : added[i % 2] + (even + odd);
            weights[i] = pack(even, odd);
        }
        return {added[0], added[1]};
    }

    __device__ float2 inverses() const {
        return {__fdividef(1, row_total(total[0])), __fdividef(1, row_total(total[1]))};
    }
};

// ---- The schedule ----

struct Job {
    int head, tile;  // of queries; a negative tile ends the work
};

// Jobs are dealt from the longest down, to and fro across the clusters, which evens out their totals.
template <int BLOCKS>
__device__ Job job_in(int round, int heads, int length) {
    const int clusters = gridDim.x / BLOCKS, cluster = blockIdx.x / BLOCKS;
    const int turn = round * clusters + (round % 2 ? clusters - 1 - cluster : cluster);
    const int index = turn * BLOCKS + blockIdx.x % BLOCKS;
    return {index % heads, (length - 1) / ROWS - index / heads};
}

// ---- The kernel ----

enum Tensor { KEYS, VALUES, QUERIES, OUTPUTS };

template <int D, int BLOCKS>
struct Shared {
    Tile<D> queries, keys[2], values[3], outputs;
    TensorMap drafts[4];
    Ring<1, 1> query_ring;
    Ring<2, BLOCKS> key_ring;
    Ring<3, BLOCKS> value_ring;
    Job job;  // comes with the queries
};

// Keys and values go from the diagonal back to the start.
template <int SLOTS, int BLOCKS, class Tile>
__device__ void feed(Ring<SLOTS, BLOCKS>& ring, Tile* tiles, const TensorMap* map, int heads,
                     int group, int length) {
    typename Ring<SLOTS, BLOCKS>::Place at;
    for (int round = 0;; ++round) {
        const Job job = job_in<BLOCKS>(round, heads, length);
        if (job.tile < 0) return;
#pragma unroll 1
        for (int tile = job.tile; tile >= 0; --tile, at.advance()) {
            ring.await_room(at);
            ring.load(tiles[at.slot], at, map, job.head / group, tile * ROWS);
        }
    }
}

template <int D, int BLOCKS>
__device__ void feed_queries(Shared<D, BLOCKS>& shared, const TensorMap* map, int heads, int length) {
    Ring<1, 1>::Place at;
    for (int round = 0;; ++round, at.advance()) {
        const Job job = job_in<BLOCKS>(round, heads, length);
        shared.query_ring.await_room(at);
        shared.job = job;
        if (job.tile < 0) return shared.query_ring.filled[0].arrive_expecting(0);
        shared.query_ring.load(shared.queries, at, map, job.head, job.tile * ROWS);
    }
}

// The chunk that a lane names to ldmatrix or stmatrix, for 16 columns of its warp's 16 rows.
template <int D>
__device__ uint32_t chunk(const Tile<D>& tile, int warp, int step) {
    const int lane = threadIdx.x % 32;
    return address(&tile[step / 4][16 * warp + lane % 16][(step % 4 * 2 + lane / 16) ^ lane % 8]);
}

// A warp lays its rows out in shared memory, and leaves the rest to the copy engine.
template <int D>
__device__ void write(Tile<D>& tile, const TensorMap* map, Job job, int warp, const float* sum,
                      float2 inverses) {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    __syncwarp();
#pragma unroll
    for (int step = 0; step < D / 16; ++step, sum += 8)
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(chunk<D>(tile, warp, step)),
                        "r"(pack(sum[0] * inverses.x, sum[1] * inverses.x)),
                        "r"(pack(sum[2] * inverses.y, sum[3] * inverses.y)),
                        "r"(pack(sum[4] * inverses.x, sum[5] * inverses.x)),
                        "r"(pack(sum[6] * inverses.y, sum[7] * inverses.y)) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    if (threadIdx.x % 32 == 0) {
#pragma unroll
        for (int panel = 0; panel < D / 64; ++panel)
            asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group"
                         " [%0, {%1, %2, %3}], [%4];"
                         :: "l"(map), "r"(64 * panel), "r"(job.tile * ROWS + 16 * warp),
                            "r"(job.head), "r"(address(tile[panel][16 * warp])) : "memory");
        asm volatile("cp.async.bulk.commit_group;" ::: "memory");
    }
    __syncwarp();
}

template <int D, int BLOCKS>
__device__ void compute(Shared<D, BLOCKS>& shared, const TensorMap* outputs, int warp) {
    float scores[64] = {}, sum[D / 2] = {};
    uint32_t query[D / 4], weights[32];
    Softmax<D> softmax{};
    Ring<1, 1>::Place query_at;
    typename Ring<2, BLOCKS>::Place key_at;
    typename Ring<3, BLOCKS>::Place value_at;

    const auto take_turn = [&] { asm volatile("bar.sync %0, 256;" ::"r"(1 + warp / 4) : "memory"); };
    const auto pass_turn = [&] { asm volatile("bar.arrive %0, 256;" ::"r"(2 - warp / 4) : "memory"); };
    const auto next_job = [&] {
        shared.query_ring.await_tile(query_at);
        query_at.advance();
#pragma unroll
        for (int i = 0; i < D / 4; i += 4)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(query[i]), "=r"(query[i + 1]), "=r"(query[i + 2]), "=r"(query[i + 3])
                         : "r"(chunk<D>(shared.queries, warp, i / 4)) : "memory");
        return Job{shared.job.head, __shfl_sync(0xffffffff, shared.job.tile, 0)};
    };
    // Gives the next scores, and adds the last weights times their values to the sum.
    const auto step = [&] {
        shared.value_ring.await_tile(value_at);
        shared.key_ring.await_tile(key_at);
        take_turn();
        start_scores<D>(scores, query, shared.keys[key_at.slot]);
        start_values<D>(sum, weights, shared.values[value_at.slot]);
        pass_turn();
        await_products<1>(scores);
        shared.key_ring.release(key_at);
        await_products<0>(sum);
        shared.value_ring.release(value_at);
        key_at.advance(), value_at.advance();
    };

    if (warp >= 4) pass_turn();
    Job job = next_job();  // There are no more blocks than jobs.
    shared.key_ring.await_tile(key_at);
    start_scores<D>(scores, query, shared.keys[key_at.slot]);
    await_products<0>(scores);
    shared.key_ring.release(key_at);
    key_at.advance();
    while (true) {
        shared.query_ring.release(query_at);
        softmax.begin(scores, weights);
#pragma unroll 1
        for (int tile = job.tile; tile > 0; --tile) {
            step();
            softmax.go_on(scores, weights, sum);
        }
        const Job next = next_job();
        if (next.tile < 0) break;

        step();  // The first scores of the next job go with the last values of this one.
        write<D>(shared.outputs, outputs, job, warp, sum, softmax.inverses());
#pragma unroll
        for (int i = 0; i < D / 2; ++i) sum[i] = 0;
        job = next;
    }
    shared.value_ring.await_tile(value_at);
    start_values<D>(sum, weights, shared.values[value_at.slot]);
    await_products<0>(sum);
    write<D>(shared.outputs, outputs, job, warp, sum, softmax.inverses());
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

template <int D, int BLOCKS>
__global__ void __launch_bounds__(384, 1) __cluster_dims__(BLOCKS, 1, 1)
attend(const bf16* Q, const bf16* K, const bf16* V, bf16* output, TensorMap* maps, int heads,
       int group, int length) {
    extern __shared__ __align__(1024) char memory[];
    auto& shared = *reinterpret_cast<Shared<D, BLOCKS>*>(memory);
    const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);  // so ptxas knows it is uniform
    const int tensor = warp - WARPS;  // The last four warps look after one each.
    const bool leader = threadIdx.x % 32 == 0;

    maps += 4 * blockIdx.x;
    if (tensor == KEYS || tensor == VALUES)
        describe(maps + tensor, shared.drafts[tensor], tensor == KEYS ? K : V, heads / group, length,
                 D, ROWS / BLOCKS);
    if (tensor == QUERIES || tensor == OUTPUTS)
        describe(maps + tensor, shared.drafts[tensor], tensor == QUERIES ? Q : output, heads, length,
                 D, tensor == QUERIES ? ROWS : 16);
    if (threadIdx.x == 0) {
        shared.query_ring.open(), shared.key_ring.open(), shared.value_ring.open();
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    const TensorMap* map = maps + (warp < WARPS ? OUTPUTS : tensor);
    if (leader) acquire(map);
    __syncwarp();

    if (warp < WARPS) {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        compute(shared, map, warp);
    } else {
        // This warpgroup only loads, so it hands its registers to the other two.
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        if (leader && tensor == KEYS) feed(shared.key_ring, shared.keys, map, heads, group, length);
        if (leader && tensor == VALUES)
            feed(shared.value_ring, shared.values, map, heads, group, length);
        if (leader && tensor == QUERIES) feed_queries(shared, map, heads, length);
        __syncwarp();
    }
    // A block stays as long as the other may arrive at its barriers.
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}
