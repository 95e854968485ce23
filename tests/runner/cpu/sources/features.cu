// Each mode asserts what CUDA promises of one group of features. X holds 0, 1, ..., 255.
#include <assert.h>
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <math_constants.h>
#include <mma.h>
#include <stdio.h>
#include <sys/time.h>

#include <chrono>
#include <cuda/std/limits>
#include <vector>

#include "solve.h"

namespace cg = cooperative_groups;

enum Mode {
    launches, shared_memory, variables, barriers, shuffles, votes, atomics, vectors, halves,
    intrinsics, groups, runtime_calls, waiting_warps, kernel_heap, launches_by_address, clocks
};
constexpr unsigned ALL = 0xffffffffu;

template <class T> std::vector<T> fetch(const T* from, int count) {
    std::vector<T> values(count);
    assert(cudaMemcpy(values.data(), from, count * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
    return values;
}

struct Pair {
    int first;
    double second;
};
namespace inner {
template <int FACTOR, class T>
__global__ void __launch_bounds__(64, 2) scale(T* to, const T* from, int* unused = nullptr) {
    to += threadIdx.x;  // Each thread has its own copy of a parameter.
    *to = FACTOR * from[threadIdx.x];
}
}  // namespace inner
static __global__ void put(float* to, int value) { *to = value; }
static __global__ void put(float* to, Pair pair) { *to = pair.first + pair.second; }
__global__ void ranks(float* to);
__global__ void ranks(float* to) {
    int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    to[block * 30 + thread] = block * 30 + thread;
}
template <class F> __global__ void apply(float* to, F function) { *to = function(3.0f); }
#define LAUNCH(kernel, ...) kernel<<<1, 64 >> 1>>>(__VA_ARGS__)

void check_launches(const float* X, float* Y) {
    ranks<<<dim3(2, 2, 2), dim3(5, 3, 2)>>>(Y);
    assert(fetch(Y, 240) == fetch(X, 240));
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    inner::scale<3><<<1, 64, 0, stream>>>(Y, X, NULL);
    cudaStreamSynchronize(stream);
    assert(fetch(Y, 64)[63] == 189);
    LAUNCH((inner::scale<2, float>), Y, X);
    assert(fetch(Y, 32)[31] == 62);
    if (Y) put << <1, 1 >> > (Y, 7);
    else put<<<1, 1>>>(Y, 8);
    put<<<1,
          1>>>(Y + 1, Pair{1, 0.5});
    void (*pointer)(float*, int) = put;
    pointer<<<1, 1>>>(Y + 2, 9);
    int value = 4;
    float* fourth = Y + 3;
    void* arguments[] = {&fourth, &value};
    cudaLaunchKernel((const void*)pointer, 1, 1, arguments, 0, 0);
    cudaLaunchKernel(reinterpret_cast<void*>(pointer), 1, 1, arguments, 0, 0);
    apply<<<1, 1>>>(Y + 4, [=] __device__(float x) { return x * value; });
    cudaLaunchConfig_t how = {dim3(1), dim3(1)};
    cudaLaunchKernelEx(&how, pointer, Y + 5, 6);
    assert(fetch(Y, 6) == (std::vector<float>{7, 1.5, 9, 4, 12, 6}));
}

struct Many {
    float values[100];
};
template <class... T> __global__ void add_up(float* to, Many many, char, T... rest) {
    *to = (many.values[99] + ... + rest);
}

void check_launches_by_address(const float* X, float* Y) {
    const void* const table[] = {(void*)add_up<short, double>, (void*)inner::scale<4, float>};
    Many many = {};
    many.values[99] = 1;
    char unnamed = 0;
    short two = 2;
    double half = 0.5;
    int* none = nullptr;
    void *for_sum[] = {&Y, &many, &unnamed, &two, &half}, *for_scale[] = {&Y, &X, &none};
    cudaLaunchKernel(table[0], 1, 1, for_sum, 0, 0);
    assert(fetch(Y, 1)[0] == 3.5f);
    cudaLaunchConfig_t how = {dim3(1), dim3(8)};
    cudaLaunchKernelExC(&how, table[1], for_scale);
    assert(fetch(Y, 8)[7] == 28);
    cudaLaunchCooperativeKernel(table[1], 1, 16, for_scale);
    assert(fetch(Y, 16)[15] == 60);
    assert(cudaLaunchCooperativeKernel(table[1], 100000, 16, for_scale) == cudaErrorCooperativeLaunchTooLarge);
    assert(cudaLaunchKernel(table[1], 1, 128, for_scale, 0, 0) != cudaSuccess);  // Its launch bounds.
    assert(cudaLaunchKernel((void*)nullptr, 1, 1, for_scale, 0, 0) != cudaSuccess);
    cudaGetLastError();
}

__global__ void wait_a_little() {
    for (const unsigned start = clock(); unsigned(clock()) - start < 100000;) {}
}

void check_clocks(float* Y) {
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    cudaEventRecord(start);
    for (float milliseconds = 0; milliseconds < 20;) {
        wait_a_little<<<1, 32>>>();
        cudaEventRecord(end), cudaEventSynchronize(end);
        cudaEventElapsedTime(&milliseconds, start, end);
    }
    using namespace std::chrono;
    timeval before, after;
    gettimeofday(&before, nullptr);
    for (const auto until = steady_clock::now() + 30ms; steady_clock::now() < until;) {}
    gettimeofday(&after, nullptr);
    assert((after.tv_sec - before.tv_sec) * 1000000 + after.tv_usec - before.tv_usec >= 29000);
    for (const clock_t since = clock(); clock() - since < CLOCKS_PER_SEC / 50;) put<<<1, 1>>>(Y, 0);
}

__shared__ int at_file_scope;
template <int ID> __device__ float* own_slots() {
    static __shared__ float slots[64];
    return slots;
}
template <class T> __global__ void use_shared(int words) {
    extern __shared__ __align__(16) unsigned char bytes[];
    extern __shared__ T dynamic[];
    __shared__ float tile[8][9], row[64];
    volatile __shared__ struct { int a, b; } record;
    __shared__ alignas(16) T scalar;
    const int t = threadIdx.x;
    auto mirrored = [=] { return row[63 - t]; };
    for (int i = t; i < words; i += 64) dynamic[i] = i + blockIdx.x;
    tile[t / 8][t % 8] = row[t] = own_slots<0>()[t] = t;
    own_slots<1>()[t] = -t;
    if (t == 5) record.b = at_file_scope = scalar = blockIdx.x;
    __syncthreads();
    assert(reinterpret_cast<T*>(bytes)[words - 1] == words - 1 + blockIdx.x);
    assert(tile[t % 8][t / 8] == t % 8 * 8 + t / 8 && mirrored() == 63 - t && sizeof tile == 288);
    assert(own_slots<0>()[7] == 7 && own_slots<1>()[7] == -7);
    assert(record.b == blockIdx.x && at_file_scope == blockIdx.x && scalar == blockIdx.x);
}

void check_shared() {
    use_shared<int><<<3, 64, 400>>>(100);
    cudaFuncSetAttribute(use_shared<int>, cudaFuncAttributeMaxDynamicSharedMemorySize, 80000);
    use_shared<int><<<6, 64, 80000>>>(20000);
}

__constant__ float weights[4];
__constant__ int primes[] = {2, 3, 5}, seven = 7;
__device__ const float table[2] = {0.5f, 0.25f};
__device__ float workspace[1 << 20];
__device__ unsigned long_table[1 << 15] = {7};
__device__ unsigned counter = 10;
__global__ void use_variables() {
    workspace[(1 << 20) - 1 - threadIdx.x] = weights[threadIdx.x] * primes[2] * table[threadIdx.x % 2];
    atomicAdd(&counter, seven);
}

void check_variables() {
    const float given[] = {1, 2, 3, 4};
    unsigned before, after;
    cudaMemcpyToSymbol(weights, given, sizeof given);
    cudaMemcpyFromSymbol(&before, counter, sizeof before);
    use_variables<<<1, 4>>>();
    cudaMemcpyFromSymbol(&after, counter, sizeof after);
    float* address;
    cudaGetSymbolAddress((void**)&address, workspace);
    put<<<1, 1>>>(address, 3);
    assert(fetch(address, 1)[0] == 3);
    assert(after - before == 28);
    assert(!cudaMemcpyFromSymbol(&after, long_table, sizeof after) && after == 7);
    assert(fetch(address + (1 << 20) - 4, 4) == (std::vector<float>{5, 7.5, 2.5, 2.5}));
}

__global__ void use_barriers() {
    const int t = threadIdx.x;
    assert(__syncthreads_count(t % 3 == 0) == 34);
    assert(__syncthreads_or(t == 99) && !__syncthreads_or(0));
    assert(__syncthreads_and(t < 100) && !__syncthreads_and(t != 50));
    __shared__ int seen[40];
    if (t >= 40) return;
    seen[t] = t;
    __syncthreads();
    assert(seen[39 - t] == 39 - t);
}

__global__ void use_shuffles() {
    const int lane = threadIdx.x % 32;
    assert(__shfl_sync(ALL, lane, 37) == 5 && __shfl_sync(ALL, lane, 1, 8) == lane / 8 * 8 + 1);
    assert(__shfl_sync(ALL, lane, -1) == 31);
    assert(__shfl_up_sync(ALL, 0.5 + lane, 3, 16) == 0.5 + (lane % 16 < 3 ? lane : lane - 3));
    assert(__shfl_down_sync(ALL, 1ll << lane, 4) == 1ll << (lane < 28 ? lane + 4 : lane));
    assert(__shfl_xor_sync(ALL, float(lane), 5) == (lane ^ 5));
    assert(__shfl_xor_sync(ALL, lane, 8, 8) == (lane & ~8));  // Only earlier segments can be read.
    if (lane % 2) {
        for (int i = 0; i < 3; ++i) assert(__shfl_xor_sync(0xaaaaaaaa, lane + i, 2) == (lane ^ 2) + i);
    } else {
        assert(__shfl_sync(0x55555555, lane, 30) == 30);
    }
    assert(__shfl_xor_sync(ALL, lane, 1) == (lane ^ 1));
    if (lane >= 16) return;
    assert(__shfl_xor_sync(ALL, lane, 15) == 15 - lane);
}

__global__ void use_votes() {
    const int lane = threadIdx.x % 32;
    const unsigned present = threadIdx.x < 32 ? ALL : 0xff;
    assert(__ballot_sync(ALL, lane % 2) == (0xaaaaaaaa & present));
    assert(__any_sync(ALL, lane == 3) && !__any_sync(ALL, 0) && __all_sync(ALL, 1) && !__all_sync(ALL, lane));
    assert(__match_any_sync(present, lane / 4) == 0xfu << lane / 4 * 4);
    int alike;
    assert(__match_all_sync(present, 1.5f, &alike) == present && alike);
    assert(__reduce_add_sync(present, lane) == (present == ALL ? 496 : 28));
    assert(__reduce_max_sync(present, -lane) == 0 && __reduce_or_sync(present, 1u << lane) == present);
    if (lane < 5) assert((__activemask() & ~0x1fu) == 0 && __activemask() >> lane & 1);
    __shared__ int exchanged[40];
    exchanged[threadIdx.x] = lane;
    __syncwarp();
    assert(exchanged[threadIdx.x ^ 1] == (lane ^ 1));
}

struct Totals {
    float2 pair;
    double wide;
    unsigned long long bits;
    float sum, most;
    int least, taken;
    unsigned wrapped;
    __half2 narrow;
};
__device__ float atomicMax(float* address, float value) {
    int old = *(int*)address, assumed;
    do {
        assumed = old;
        old = atomicCAS((int*)address, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
    } while (old != assumed);
    return __int_as_float(old);
}
__global__ void use_atomics(Totals* totals) {
    const int t = blockIdx.x * blockDim.x + threadIdx.x;
    __shared__ int in_block;
    in_block = 0;
    __syncthreads();
    atomicAdd_block(&in_block, 1);
    __syncthreads();
    assert(in_block == 32);
    atomicAdd(&totals->sum, t);
    atomicAdd(&totals->wide, 0.25);
    atomicAdd(&totals->narrow, __floats2half2_rn(1, 2));
    atomicMax(&totals->most, t * 0.5f);
    atomicMin(&totals->least, -t);
    atomicSub(&totals->taken, 2);
    atomicOr(&totals->bits, 1ull << t);
    atomicInc(&totals->wrapped, 9);
}

void check_atomics() {
    Totals* totals;
    cudaMalloc(&totals, sizeof *totals);
    cudaMemset(totals, 0, sizeof *totals);
    use_atomics<<<2, 32>>>(totals);
    const Totals got = fetch(totals, 1)[0];
    assert(got.sum == 2016 && got.wide == 16 && got.most == 31.5f && got.least == -63);
    assert(got.taken == -128 && got.bits == ~0ull && got.wrapped == 4 && __high2float(got.narrow) == 128);
    cudaFree(totals);
}

__global__ void use_vectors(const float* __restrict__ X, float* __restrict__ Y) {
    const int t = threadIdx.x;
    __shared__ float staged[256];
    float own[5];
    __pipeline_memcpy_async(&staged[4 * t], &X[4 * t], 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    *reinterpret_cast<float4*>(own) = reinterpret_cast<const float4*>(staged)[63 - t];
    const float2 pair = __ldg(reinterpret_cast<const float2*>(X) + t);
    const float3 triple = *reinterpret_cast<const float3*>(X + t);
    const float4* never_read = reinterpret_cast<const float4*>(X + 1);
    assert(own[3] == 255 - 4 * t && pair.y == 2 * t + 1 && triple.z == t + 2 && never_read);
    reinterpret_cast<float4*>(Y)[t] = make_float4(own[0], own[1], own[2], own[3]);
    memcpy(own, X + t, 20);
    assert(own[4] == t + 4);
}

__global__ void use_halves(const float* X) {
    const half one = __float2half(X[1]), tiny = __float2half(0x1p-11f);
    assert(__half_as_ushort(one) == 0x3c00 && __hadd(one, tiny) == one);  // A tie goes to even.
    assert(__half2float(__hfma(tiny, __float2half(1.5f), one)) == 1 + 0x1p-10f);
    assert(__half2float(__float2half_ru(1.0001f)) == 1 + 0x1p-10f && __float2half_rz(1.0009f) == one);
    assert(__hisinf(__float2half(65520 * X[1])) && float(__float2half_rz(1e9f)) == 65504);
    half2 pair = __floats2half2_rn(X[2], X[3]);
    pair = __hfma2(pair, pair, __half2half2(one));
    pair += __lowhigh2highlow(pair) * __float2half2_rn(2);
    assert(__half22float2(pair).x == 25 && __high2float(pair) == 20 && __hmax(pair.x, pair.y) == pair.x);
    assert(__low2float(__shfl_xor_sync(ALL, __float2half2_rn(threadIdx.x), 1)) == (threadIdx.x ^ 1));
    assert(hexp(__int2half_rn(0)) == one && __half2int_rz(__hneg(pair.x)) == -25);
    __shared__ volatile half kept;
    kept = one;
    const half fetched = kept;
    assert(fetched == one);
    const half nan = __float2half(NAN * X[1]), zero = __float2half(0);
    assert(__hisnan(__hmax_nan(one, nan)) && __hmax(one, nan) == one && __hmin_nan(one, tiny) == tiny);
    assert(__hltu(one, nan) && !__hlt(one, nan) && !__hne(one, nan) && !__hgeu(tiny, one));
    assert(__hgt2_mask(pair, __float2half2_rn(22)) == 0xffff && __high2float(__hisnan2({one, nan})) == 1);
    assert(__hfma_relu(-one, one, tiny) == zero && __hfma_sat(one, one, one) == one);
    assert(__low2half(__hadd2_sat(pair, pair)) == one && __half2char_rz(__float2half(300 * X[1])) == 127);
    half counted = one;
    assert(counted++ == one && float(++counted) == 3 && __half2_raw(half2(one, zero)).x == 0x3c00);
    assert(__bfloat162float(__float2bfloat16(257 * X[1])) == 256);
    assert(__bfloat1622float2(__floats2bfloat162_rn(1, 259)).y == 260);
}

__global__ void use_intrinsics(const float* X) {
    const float one = X[1], three = X[3];
    assert(fabsf(__expf(one) - 2.7182818f) < 1e-6f && __expf(-CUDART_INF_F * one) == 0);
    assert(fabsf(__logf(three) - 1.0986123f) < 1e-6f && fabsf(rsqrtf(X[4]) - 0.5f) < 1e-6f);
    assert(__fdividef(three, X[2]) == 1.5f && __frcp_rn(X[8]) == 0.125f && __saturatef(three) == 1);
    assert(__fdiv_ru(one, three) == nextafterf(__fdiv_rd(one, three), 1));
    assert(__fadd_ru(one, 1e-20f) > 1 && __fadd_rn(one, 1e-20f) == 1 && __fmaf_rn(three, three, one) == 10);
    assert(__float2int_rn(2.5f * one) == 2 && __float2int_rd(-one / 2) == -1);
    assert(__float2int_rz(1e20f * one) == INT_MAX && __int2float_ru((1 << 24) + int(one)) == (1 << 24) + 2);
    assert(max(one, NAN) == 1 && min(3u, 4) == 3 && min(size_t(9), size_t(2)) == 2 && max(one, 2.0) == 2);
    assert(__popc(0xf0) == 4 && __ffs(8) == 4 && __clz(0) == 32 && __brev(1) == 1u << 31);
    assert(__byte_perm(0x33221100, 0x77665544, 0x7140) == 0x77114400 && __umulhi(1u << 31, 6) == 3);
    assert(__float_as_uint(cuda::std::numeric_limits<float>::infinity()) == 0x7f800000);
    assert(__dp4a(int(one) * 0x01ff0203, 0x04030201, 10) == 18 && __dp4a(0xffu, 0xffu, 0u) == 65025);
    assert(__hadd(INT_MAX, int(three)) == (1 << 30) + 1 && __sad(-int(three), 4, 1) == 8);
    assert(__brevll(2) == 1ull << 62 && __funnelshift_rc(1, 2, 40) == 2);
    assert(sinpif(three) == 0 && cospif(one / 2) == 0 && fabsf(norm3df(one, 2, 2) - 3) < 1e-5f);
    asm volatile("" ::: "memory");
}
template <int> __device__ void never_used() { asm volatile("exit;"); }

__device__ void meet(cg::thread_group group) { group.sync(); }
__global__ void use_groups(const float* X) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    auto eighth = cg::tiled_partition<8>(warp);
    const int t = block.thread_rank();
    assert(t == threadIdx.x + 16 * threadIdx.y && block.size() == 64);
    assert(cg::this_grid().thread_rank() == 64 * block.group_index().x + t);
    assert(warp.meta_group_rank() == t / 32 && warp.meta_group_size() == 2 && eighth.meta_group_rank() == t % 32 / 8);
    assert(eighth.shfl(t, 2) == t / 8 * 8 + 2 && eighth.shfl_down(t, 7) == (t % 8 ? t : t + 7));
    assert(eighth.ballot(t % 2) == 0xaa && eighth.any(t % 8 == 1) && !eighth.all(t % 8));
    assert(cg::reduce(warp, float(t % 32), cg::plus<float>()) == 496);
    assert(cg::reduce(eighth, t, cg::greater<int>()) == (t | 7));
    assert(cg::inclusive_scan(eighth, 1) == t % 8 + 1 && cg::exclusive_scan(warp, 2) == t % 32 * 2);
    auto odd = cg::binary_partition(warp, t % 2);
    assert(odd.size() == 16 && odd.thread_rank() == t % 32 / 2 && odd.shfl(t, 1) == t / 32 * 32 + 2 + t % 2);
    __shared__ float staged[100];
    cg::memcpy_async(block, staged, X, sizeof staged);
    cg::wait(block);
    assert(staged[99 - t] == 99 - t);
    int alike;
    assert(eighth.match_all(t / 8, alike) == 0xff && alike);
    meet(block);
    meet(eighth);
}

void check_runtime(const float* X, float* Y) {
    cudaStream_t stream;
    cudaEvent_t done;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreate(&done);
    float *scratch, *managed, *pinned;
    cudaMallocAsync(&scratch, 64, stream);
    cudaMemsetAsync(scratch, 0, 64, stream);
    cudaMemcpy2DAsync(scratch, 16, X, 32, 8, 4, cudaMemcpyDeviceToDevice, stream);
    cudaMallocHost(&pinned, 64);
    cudaMemcpyAsync(pinned, scratch, 64, cudaMemcpyDeviceToHost, stream);
    cudaFreeAsync(scratch, stream);
    cudaEventRecord(done, stream);
    cudaEventSynchronize(done);
    assert(pinned[5] == 9 && pinned[6] == 0 && pinned[12] == 24);
    cudaLaunchHostFunc(stream, [](void* first) { *(float*)first = -1; }, pinned);
    cudaStreamCaptureStatus capture;
    cudaStreamIsCapturing(stream, &capture);
    cudaStreamSynchronize(stream);
    assert(pinned[0] == -1 && capture == cudaStreamCaptureStatusNone);
    cudaFreeHost(pinned);
    cudaMallocManaged(&managed, 4);
    put<<<1, 1>>>(managed, 6);
    assert(cudaDeviceSynchronize() == cudaSuccess && *managed == 6);
    cudaFree(managed);

    cudaDeviceProp card;
    cudaFuncAttributes kernel;
    int most, blocks;
    cudaGetDeviceProperties(&card, 0);
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
    assert(card.sharedMemPerBlock == 49152 && card.sharedMemPerBlockOptin == most && card.warpSize == 32);
    cudaFuncGetAttributes(&kernel, use_vectors);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, ranks, 1024, 0);
    assert(kernel.sharedSizeBytes == 1024 && blocks == card.maxThreadsPerMultiProcessor / 1024);
    cudaOccupancyMaxPotentialBlockSize(&blocks, &most, inner::scale<5, float>);
    assert(most == 64);  // Its launch bounds.

    put<<<1, 1025>>>(Y, 1);
    assert(cudaPeekAtLastError() != cudaSuccess && cudaGetLastError() != cudaSuccess);
    assert(cudaGetLastError() == cudaSuccess && !strcmp(cudaGetErrorString(cudaSuccess), "no error"));
    printf("the host says %d\n", blocks > 0);
}

__global__ void wait_for_a_later_warp() {
    __shared__ volatile int ready, message;
    __shared__ int lock, total;
    ready = lock = total = 0;
    __syncthreads();
    if (threadIdx.x == 63) {
        message = 42;
        __threadfence_block();
        ready = 1;
    } else if (threadIdx.x < 32) {
        while (!ready) {}
        assert(message == 42);
    }
    while (atomicCAS(&lock, 0, 1)) {}
    __threadfence_block();
    *(volatile int*)&total += 1;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    assert(total == 64);
}

__global__ void use_heap(int count) {
    int *some = new int[count], *more = (int*)malloc(4 * count);
    for (int i = 0; i < count; ++i) some[i] = more[i] = i + threadIdx.x;
    __syncthreads();
    assert(some[count - 1] + more[count / 2] == 14 + 2 * threadIdx.x);
    delete[] some;
    free(more);
}

// Nothing calls it, so what it uses need not be emulated.
int main() {
    cudaGraph_t graph;
    return cudaGraphCreate(&graph, 0) || cudaDeviceReset();
}

// Not extern "C", and with types that differ harmlessly from the signature's.
void solve(float* X, float* Y, size_t N, const int mode) {
    assert(N == 256);
    switch (mode) {
        case launches: check_launches(X, Y); break;
        case shared_memory: check_shared(); break;
        case variables: check_variables(); break;
        case barriers: use_barriers<<<2, 100>>>(); break;
        case shuffles: use_shuffles<<<1, 64>>>(); break;
        case votes: use_votes<<<1, 40>>>(); break;
        case atomics: check_atomics(); break;
        case vectors: use_vectors<<<1, 64>>>(X, Y); break;
        case halves: use_halves<<<1, 32>>>(X); break;
        case intrinsics: use_intrinsics<<<1, 1>>>(X); break;
        case groups: use_groups<<<2, dim3(16, 4)>>>(X); break;
        case runtime_calls: check_runtime(X, Y); break;
        case waiting_warps: wait_for_a_later_warp<<<2, 64>>>(); break;
        case kernel_heap: use_heap<<<1, 8>>>(10); break;
        case launches_by_address: check_launches_by_address(X, Y); break;
        case clocks: check_clocks(Y); break;
    }
    put<<<1, 1>>>(Y, 1000 + mode);
}
