// The CUDA runtime's calls for errors, streams, events, and the attributes of the card and kernels.
#pragma once

namespace judge_cpu {

constexpr int threads_per_multiprocessor = 2048, blocks_per_multiprocessor = 32,
              reserved_shared = 1024;

struct ErrorText {
    cudaError_t error;
    const char *name, *meaning;
};

static ErrorText text_of(cudaError_t error) {
#define TEXT(error, meaning) \
    ErrorText { error, #error, meaning }
    for (ErrorText text :
         {TEXT(cudaSuccess, "no error"), TEXT(cudaErrorInvalidValue, "invalid argument"),
          TEXT(cudaErrorMemoryAllocation, "out of memory"),
          TEXT(cudaErrorInvalidConfiguration, "invalid configuration argument"),
          TEXT(cudaErrorInvalidPitchValue, "invalid pitch argument"),
          TEXT(cudaErrorInvalidSymbol, "invalid device symbol"),
          TEXT(cudaErrorInvalidDevice, "invalid device ordinal"),
          TEXT(cudaErrorInvalidDeviceFunction, "invalid device function"),
          TEXT(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
          TEXT(cudaErrorLaunchOutOfResources, "too many resources requested for launch")}) {
        if (text.error == error) return text;
    }
#undef TEXT
    return {error, "unrecognized error code", "unrecognized error code"};
}

static cudaError_t check_device(int device) {
    return device ? refuse(cudaErrorInvalidDevice, format("there is no device %d", device))
                  : cudaSuccess;
}

template <class Handle> static cudaError_t make_handle(Handle* handle) {
    static Address count;
    *handle = reinterpret_cast<Handle>(++count << 8);
    return cudaSuccess;
}

}  // namespace judge_cpu

cudaError_t cudaGetLastError() { return std::exchange(pending_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return pending_error; }
const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).meaning; }

// All work is done when its call returns, and caches are not modelled.
#define NOTHING_TO_DO(name, ...) \
    cudaError_t name(__VA_ARGS__) { return cudaSuccess; }
NOTHING_TO_DO(cudaDeviceSynchronize)
NOTHING_TO_DO(cudaStreamSynchronize, cudaStream_t)
NOTHING_TO_DO(cudaStreamQuery, cudaStream_t)
NOTHING_TO_DO(cudaStreamDestroy, cudaStream_t)
NOTHING_TO_DO(cudaStreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned)
NOTHING_TO_DO(cudaStreamSetAttribute, cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*)
NOTHING_TO_DO(cudaEventSynchronize, cudaEvent_t)
NOTHING_TO_DO(cudaEventQuery, cudaEvent_t)
NOTHING_TO_DO(cudaProfilerStart)
NOTHING_TO_DO(cudaProfilerStop)
NOTHING_TO_DO(cudaDeviceSetLimit, cudaLimit, size_t)
NOTHING_TO_DO(cudaDeviceSetCacheConfig, cudaFuncCache)
NOTHING_TO_DO(cudaFuncSetCacheConfig, const void*, cudaFuncCache)
NOTHING_TO_DO(cudaSetDeviceFlags, unsigned)
NOTHING_TO_DO(cudaMemAdvise, const void*, size_t, cudaMemoryAdvise, cudaMemLocation)
NOTHING_TO_DO(cudaMemPrefetchAsync, const void*, size_t, cudaMemLocation, unsigned, cudaStream_t)
NOTHING_TO_DO(cudaCtxResetPersistingL2Cache)
NOTHING_TO_DO(cudaMemPoolSetAttribute, cudaMemPool_t, cudaMemPoolAttr, void*)

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return make_handle(stream); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
    return make_handle(stream);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
    return make_handle(stream);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
    return *status = cudaStreamCaptureStatusNone, cudaSuccess;
}
cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
    return function(data), cudaSuccess;
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return cudaSuccess;
}
cudaError_t cudaEventCreate(cudaEvent_t* event) { return make_handle(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return make_handle(event); }
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int) { return make_handle(pool); }

cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return check_device(device); }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// X(the attribute, its field of cudaDeviceProp, its value)
#define PROPERTIES(X)                                                                       \
    X(MaxThreadsPerBlock, maxThreadsPerBlock, 1024)                                         \
    X(MaxBlockDimX, maxThreadsDim[0], 1024)                                                 \
    X(MaxBlockDimY, maxThreadsDim[1], 1024)                                                 \
    X(MaxBlockDimZ, maxThreadsDim[2], 64)                                                   \
    X(MaxGridDimX, maxGridSize[0], INT32_MAX)                                               \
    X(MaxGridDimY, maxGridSize[1], 65535)                                                   \
    X(MaxGridDimZ, maxGridSize[2], 65535)                                                   \
    X(WarpSize, warpSize, 32)                                                               \
    X(ComputeCapabilityMajor, major, card.major)                                            \
    X(ComputeCapabilityMinor, minor, card.minor)                                            \
    X(MultiProcessorCount, multiProcessorCount, card.multiprocessors)                       \
    X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, threads_per_multiprocessor) \
    X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor, blocks_per_multiprocessor)    \
    X(MaxSharedMemoryPerBlock, sharedMemPerBlock, default_shared)                           \
    X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin, card.most_shared)               \
    X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor,                         \
      card.most_shared + reserved_shared)                                                   \
    X(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock, reserved_shared)             \
    X(MaxRegistersPerBlock, regsPerBlock, 65536)                                            \
    X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, 65536)                          \
    X(TotalConstantMemory, totalConstMem, 65536)                                            \
    X(L2CacheSize, l2CacheSize, 50 << 20)                                                   \
    X(UnifiedAddressing, unifiedAddressing, 1)                                              \
    X(ManagedMemory, managedMemory, 1)                                                      \
    X(ConcurrentKernels, concurrentKernels, 1)                                              \
    X(CooperativeLaunch, cooperativeLaunch, 1)                                              \
    X(MemoryPoolsSupported, memoryPoolsSupported, 1)

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    *properties = {"CPU emulation"};
    properties->totalGlobalMem = card.memory_limit;
#define FILL(attribute, field, value) properties->field = value;
    PROPERTIES(FILL)
    return check_device(device);
}

cudaError_t cudaDeviceGetAttribute(int* answer, cudaDeviceAttr which, int device) {
#define ANSWER(attribute, field, value) \
    if (which == cudaDevAttr##attribute) return *answer = value, check_device(device);
    PROPERTIES(ANSWER)
    fault("needs_gpu", format("asks for device attribute %d, which only a card can tell", which));
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute which, int value) {
    if (which != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
    Kernel& kernel = kernels[Address(function)];
    if (value < 0 || value + kernel.static_shared > card.most_shared) {
        return refuse(cudaErrorInvalidValue,
                      format("cudaFuncSetAttribute asks for %d bytes of shared memory beside %zu "
                             "static; the most is %zu",
                             value, kernel.static_shared, card.most_shared));
    }
    kernel.opted_shared = value;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
    if (cudaError_t error = describe(function)) return error;
    const Kernel& kernel = kernels[Address(function)];
    *attributes = {};
    attributes->sharedSizeBytes = kernel.static_shared;
    attributes->numRegs = kernel.registers;
    attributes->maxThreadsPerBlock = std::min(kernel.most_threads, 32 * most_warps(kernel));
    attributes->maxDynamicSharedSizeBytes = most_dynamic_shared(kernel);
    attributes->ptxVersion = attributes->binaryVersion = 10 * card.major + card.minor;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t shared) {
    if (threads < 1) return refuse(cudaErrorInvalidValue, "a block has at least one thread");
    const Kernel& kernel = kernels[Address(function)];
    size_t by_warps = std::min<size_t>(most_warps(kernel), threads_per_multiprocessor / 32) /
                      ((threads + 31) / 32);
    size_t by_shared =
        (card.most_shared + reserved_shared) / (kernel.static_shared + shared + reserved_shared);
    bool fits = threads <= 1024 && shared <= most_dynamic_shared(kernel);
    *blocks = fits ? std::min({by_warps, by_shared, size_t(blocks_per_multiprocessor)}) : 0;
    return cudaSuccess;
}
