// The C++ overloads that cuda_runtime.h lays over the runtime's C interface.
#pragma once

#include "kernel.h"

template <class T> JUDGE_INLINE cudaError_t cudaMalloc(T** address, size_t size) {
    return cudaMalloc((void**)address, size);
}
template <class T>
JUDGE_INLINE cudaError_t cudaMallocAsync(T** address, size_t size, cudaStream_t stream) {
    return cudaMallocAsync((void**)address, size, stream);
}
template <class T>
JUDGE_INLINE cudaError_t cudaMallocManaged(T** address, size_t size, unsigned flags = 1) {
    return cudaMallocManaged((void**)address, size, flags);
}
template <class T>
JUDGE_INLINE cudaError_t cudaMallocPitch(T** address, size_t* pitch, size_t width, size_t height) {
    return cudaMallocPitch((void**)address, pitch, width, height);
}
template <class T>
JUDGE_INLINE cudaError_t cudaMallocHost(T** address, size_t size, unsigned flags = 0) {
    return cudaHostAlloc((void**)address, size, flags);
}
template <class T>
JUDGE_INLINE cudaError_t cudaHostAlloc(T** address, size_t size, unsigned flags) {
    return cudaHostAlloc((void**)address, size, flags);
}
template <class T>
JUDGE_INLINE cudaError_t cudaHostGetDevicePointer(T** address, void* host, unsigned flags) {
    return cudaHostGetDevicePointer((void**)address, host, flags);
}
JUDGE_INLINE cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) {
    return cudaEventCreateWithFlags(event, flags);
}

template <class T>
JUDGE_INLINE cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t size,
                                            size_t offset = 0,
                                            cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
    return cudaMemcpyToSymbol((const void*)&symbol, from, size, offset, kind);
}
template <class T>
JUDGE_INLINE cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t size,
                                              size_t offset = 0,
                                              cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
    return cudaMemcpyFromSymbol(to, (const void*)&symbol, size, offset, kind);
}
template <class T>
JUDGE_INLINE cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t size,
                                                 size_t offset = 0,
                                                 cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                                 cudaStream_t = 0) {
    return cudaMemcpyToSymbol(symbol, from, size, offset, kind);
}
template <class T>
JUDGE_INLINE cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t size,
                                                   size_t offset = 0,
                                                   cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                                   cudaStream_t = 0) {
    return cudaMemcpyFromSymbol(to, symbol, size, offset, kind);
}
template <class T> JUDGE_INLINE cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
    return cudaGetSymbolAddress(address, (const void*)&symbol);
}

template <class T>
JUDGE_INLINE cudaError_t cudaFuncSetAttribute(T* kernel, cudaFuncAttribute which, int value) {
    return cudaFuncSetAttribute((const void*)kernel, which, value);
}
template <class T>
JUDGE_INLINE cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, T* kernel) {
    return cudaFuncGetAttributes(attributes, (const void*)kernel);
}
template <class T>
JUDGE_INLINE cudaError_t cudaFuncSetCacheConfig(T* kernel, cudaFuncCache preference) {
    return cudaFuncSetCacheConfig((const void*)kernel, preference);
}
template <class T>
JUDGE_INLINE cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, T kernel,
                                                                       int threads, size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads,
                                                         shared);
}

// The block size that keeps the most threads on a multiprocessor; the largest, of equals.
template <class T>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block, T kernel, size_t shared = 0,
                                               int most = 0) {
    int multiprocessors, best = 0;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    *grid = *block = 0;
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, kernel);
    if (most <= 0 || most > attributes.maxThreadsPerBlock) most = attributes.maxThreadsPerBlock;
    for (int threads = most; threads > 0; threads = (threads - 1) / 32 * 32) {
        int blocks;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared);
        if (blocks * threads > best)
            best = blocks * threads, *block = threads, *grid = blocks * multiprocessors;
    }
    return cudaSuccess;
}

#define JUDGE_LAUNCH(name)                                                          \
    template <class T>                                                              \
    JUDGE_INLINE cudaError_t name(T* kernel, dim3 grid, dim3 block, void** slots,   \
                                  size_t shared = 0, cudaStream_t stream = 0) {     \
        return name((const void*)kernel, grid, block, slots, shared, stream);       \
    }
JUDGE_LAUNCH(cudaLaunchKernel)
JUDGE_LAUNCH(cudaLaunchCooperativeKernel)
#undef JUDGE_LAUNCH

template <class... P, class... A>
JUDGE_INLINE cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* how, void (*kernel)(P...),
                                            A&&... arguments) {
    kernel(std::forward<A>(arguments)...);
    judge_cpu::launch(*how);
    return cudaPeekAtLastError();
}
