// Each mode asserts what a part of the toolkit's libraries promises. X holds 0, 1, ..., 255.
#include <assert.h>
#include <cooperative_groups.h>
#include <cuComplex.h>
#include <cuda_fp8.h>
#include <cuda_profiler_api.h>
#include <curand_kernel.h>
#include <nvtx3/nvToolsExt.h>

#include <thrust/version.h>

#include <cub/detail/nvtx.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/cmath>
#include <cuda/pipeline>
#include <cuda/std/array>
#include <cuda/std/limits>
#include <cuda/std/span>

enum Mode { containers, atomic_types, arrival_barrier, staged_copy, narrow_types, profilers };

__global__ void put(float* to, int value) { *to = value; }

__global__ void use_containers(cuda::std::span<const float> values) {
    cuda::std::array<float, 2> ends = {values.front(), values.subspan(10, 5).back()};
    assert(ends[0] == 0 && ends[1] == 14 && cuda::ceil_div(values.size(), 100) == 3);
    assert(float(cuda::std::numeric_limits<half>::lowest()) == -65504);
    const cuFloatComplex z = cuCmulf(make_cuComplex(values[1], 2), make_cuComplex(3, 4));
    assert(cuCrealf(z) == -5 && cuCimagf(z) == 10);
}

__device__ cuda::atomic<int, cuda::thread_scope_device> tickets;
__global__ void use_atomic_types(float* sum) {
    __shared__ cuda::atomic<int, cuda::thread_scope_block> ready, highest;
    if (threadIdx.x == 0) ready = highest = 0;
    __syncthreads();
    highest.fetch_max(threadIdx.x);
    if (threadIdx.x == 63) ready.store(1, cuda::memory_order_release), ready.notify_all();
    if (threadIdx.x == 0) while (!ready.load(cuda::memory_order_acquire)) {}
    if (threadIdx.x == 1) ready.wait(0);
    __syncthreads();
    assert(highest == 63);
    cuda::atomic_ref<float, cuda::thread_scope_device>(*sum).fetch_add(tickets++ % 128);
}
__global__ void expect(const float* found, float value) { assert(*found == value); }

__global__ void use_arrival_barrier(const float* X) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int seen[64];
    __shared__ float staged[100];
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    seen[threadIdx.x] = threadIdx.x;
    cuda::memcpy_async(cooperative_groups::this_thread_block(), staged, X, sizeof staged, barrier);
    barrier.arrive_and_wait();
    assert(seen[63 - threadIdx.x] == 63 - threadIdx.x && staged[99 - threadIdx.x] == 99 - threadIdx.x);
}

__global__ void use_staged_copy(const float* X) {
    __shared__ float staged[64];
    auto pipeline = cuda::make_pipeline();
    pipeline.producer_acquire();
    cuda::memcpy_async(&staged[threadIdx.x], &X[threadIdx.x], sizeof(float), pipeline);
    pipeline.producer_commit();
    pipeline.consumer_wait();
    __syncthreads();
    assert(staged[63 - threadIdx.x] == 63 - threadIdx.x);
    pipeline.consumer_release();
}

__global__ void use_narrow_types(const float* X) {
    const float one = X[1];
    const __nv_fp8_e4m3 large(1000 * one), from_half(__float2half(17 * one));
    assert(float(large) == 448 && large.__x == 0x7e && int(from_half) == 16);
    assert(float(__nv_fp8_e5m2(__float2bfloat16(1e6f * one))) == 57344);
    assert(__nv_cvt_float_to_fp8(1e6f * one, __NV_NOSAT, __NV_E5M2) == 0x7c);
    const __nv_fp8x2_e5m2 pair(make_float2(one, -3));
    assert(pair.__x == 0xc23c && __high2float(__half2(pair)) == -3 && float2(pair).x == 1);
    const __nv_fp8x4_e4m3 four(__floats2half2_rn(one, 2), __floats2half2_rn(3, 4));
    assert(float4(four).z == 3 && __bfloat162float(__nv_bfloat16(large)) == 448);
    __shared__ __nv_fp8_e4m3 bytes[64];
    __shared__ bool odd[64];
    bytes[threadIdx.x] = __nv_fp8_e4m3(threadIdx.x % 16), odd[threadIdx.x] = threadIdx.x % 2;
    __syncthreads();
    assert(float4(reinterpret_cast<__nv_fp8x4_e4m3*>(bytes)[1]).w == 7 && odd[63] && !odd[62]);
}

extern "C" void solve(const float* X, float* Y, int N, int mode) {
    switch (mode) {
        case containers: use_containers<<<cuda::ceil_div(N, 200), 1>>>({X, size_t(N)}); break;
        case atomic_types:
            put<<<1, 1>>>(Y, 0);
            use_atomic_types<<<2, 64>>>(Y);
            expect<<<1, 1>>>(Y, 127 * 64);
            break;
        case arrival_barrier: use_arrival_barrier<<<2, 64>>>(X); break;
        case staged_copy: use_staged_copy<<<1, 64>>>(X); break;
        case narrow_types: use_narrow_types<<<1, 64>>>(X); break;
        case profilers:
            nvtxRangePushA("nothing");
            assert(cudaProfilerStart() == cudaSuccess && cudaProfilerStop() == cudaSuccess);
            nvtxRangePop();
            break;
    }
    put<<<1, 1>>>(Y, 1000 + mode);
}
