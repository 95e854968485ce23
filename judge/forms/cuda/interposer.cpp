// Stands between host code and the CUDA runtime (see --wrap in solve/compiler.py, and detour.c).
// It counts and caps allocations, poisons them, and puts guard bands around them.
#include <cuda_runtime_api.h>
#include <fatbinary_section.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

extern "C" {
void** __cudaRegisterFatBinary(void* wrapper);
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void**, size_t, cudaStream_t);
}

namespace {

enum Mode { POISONED, ZEROED, TIMED };  // As in messages.py.
enum Source { DEVICE, STREAM, HOST };
constexpr size_t GUARD = 64 * 1024;
constexpr unsigned char POISON = 0xFF;

struct Allocation {
    size_t size;
    size_t guard;  // 0 in a timed call, which must not pay for the checks.
    Source source;
    int number;
};

std::recursive_mutex lock;
std::map<char*, Allocation> live;
Mode mode = POISONED;
size_t allowance, held, peak;
int allocations;
void (*refused)(size_t peak, bool over_limit);
const void* replacement_code;
cudaStream_t own_stream;
char overrun[256], failed_launch[256];

bool capturing(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(stream, &status);
    return status != cudaStreamCaptureStatusNone;
}

cudaError_t allocate(void** result, size_t size, Source source, cudaStream_t stream) {
    std::lock_guard hold(lock);
    if (size > allowance - held) refused(size + std::min(held, ~size), true);
    *result = nullptr;
    if (size == 0) return cudaSuccess;
    const bool bare = mode == TIMED || (source == STREAM && capturing(stream));
    const size_t guard = bare ? 0 : GUARD, whole = size + 2 * guard;
    void* start;
    const cudaError_t status = source == DEVICE   ? cudaMalloc(&start, whole)
                               : source == STREAM ? cudaMallocAsync(&start, whole, stream)
                                                  : cudaMallocHost(&start, whole);
    if (status == cudaErrorMemoryAllocation) refused(held + size, false);
    if (status != cudaSuccess) return status;

    char* address = static_cast<char*>(start) + guard;
    if (!bare) {
        cudaMemsetAsync(start, POISON, whole, stream);
        if (mode == ZEROED) cudaMemsetAsync(address, 0, size, stream);
        if (source != STREAM) cudaStreamSynchronize(stream);
    }
    live[address] = {size, guard, source, ++allocations};
    peak = std::max(peak, held += size);
    *result = address;
    return cudaSuccess;
}

// Returns the offset, within the guard at `start`, of its first changed byte; or GUARD.
size_t first_change(const char* start) {
    static unsigned char copy[GUARD];
    cudaMemcpyAsync(copy, start, GUARD, cudaMemcpyDefault, own_stream);
    if (cudaStreamSynchronize(own_stream) != cudaSuccess) return GUARD;
    return std::find_if(copy, copy + GUARD, [](auto byte) { return byte != POISON; }) - copy;
}

void check_guards(char* address, const Allocation& allocation) {
    if (!allocation.guard || overrun[0]) return;
    const size_t after = first_change(address + allocation.size);
    const size_t before = first_change(address - GUARD);
    if (after == GUARD && before == GUARD) return;
    snprintf(overrun, sizeof overrun,
             "wrote %s of its own allocation number %d, at byte offset %lld (it has %zu bytes)",
             after < GUARD ? "past the end" : "before the start", allocation.number,
             static_cast<long long>(after < GUARD ? allocation.size + after : before - GUARD),
             allocation.size);
}

cudaError_t release(void* pointer, bool ordered, cudaStream_t stream) {
    std::lock_guard hold(lock);
    char* address = static_cast<char*>(pointer);
    const auto found = live.find(address);
    if (found == live.end()) return ordered ? cudaFreeAsync(pointer, stream) : cudaFree(pointer);
    const Allocation allocation = found->second;
    live.erase(found);
    held -= allocation.size;
    if (allocation.guard && !(ordered && capturing(stream))) {
        ordered ? cudaStreamSynchronize(stream) : cudaDeviceSynchronize();
        check_guards(address, allocation);
    }
    char* start = address - allocation.guard;
    if (allocation.source == HOST) return cudaFreeHost(start);
    return ordered ? cudaFreeAsync(start, stream) : cudaFree(start);
}

}  // namespace

extern "C" {

void judge_configure(size_t bytes, void (*on_refusal)(size_t, bool)) {
    allowance = bytes;
    refused = on_refusal;
    cudaStreamCreateWithFlags(&own_stream, cudaStreamNonBlocking);
}

void judge_allow(size_t bytes) {
    std::lock_guard hold(lock);
    allowance = std::max(bytes, held);
}

void judge_replace_device_code(const void* fatbin) { replacement_code = fatbin; }

void judge_begin(int next_mode) {
    std::lock_guard hold(lock);
    mode = static_cast<Mode>(next_mode);
    peak = held;
    allocations = 0;
    overrun[0] = failed_launch[0] = 0;
}

size_t judge_peak_bytes() { return peak; }

const char* judge_overrun() {
    std::lock_guard hold(lock);
    for (const auto& [address, allocation] : live) check_guards(address, allocation);
    return overrun;
}

// The error that the submission left unread, as nearly all do.
const char* judge_pending_error(int* status) {
    static char message[512];
    const cudaError_t error = cudaGetLastError();
    *status = error;
    if (error == cudaSuccess || error == cudaErrorNotReady) return nullptr;
    snprintf(message, sizeof message, "%s failed: %s",
             failed_launch[0] ? failed_launch : "a CUDA call", cudaGetErrorString(error));
    return message;
}

cudaError_t __wrap_cudaMalloc(void** result, size_t size) {
    return allocate(result, size, DEVICE, own_stream);
}

cudaError_t __wrap_cudaMallocAsync(void** result, size_t size, cudaStream_t stream) {
    return allocate(result, size, STREAM, stream);
}

// Pinned memory is as reachable from both sides, and cannot oversubscribe the card.
cudaError_t __wrap_cudaMallocManaged(void** result, size_t size, unsigned) {
    return allocate(result, size, HOST, own_stream);
}

cudaError_t __wrap_cudaMallocPitch(void** result, size_t* pitch, size_t width, size_t height) {
    *pitch = (width + 511) / 512 * 512;
    return allocate(result, *pitch * height, DEVICE, own_stream);
}

cudaError_t __wrap_cudaFree(void* pointer) { return release(pointer, false, nullptr); }

cudaError_t __wrap_cudaFreeAsync(void* pointer, cudaStream_t stream) {
    return release(pointer, true, stream);
}

int __wrap_cuMemAlloc_v2(void** result, size_t size) { return __wrap_cudaMalloc(result, size); }
int __wrap_cuMemFree_v2(void* pointer) { return __wrap_cudaFree(pointer); }

cudaError_t __wrap___cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                                      size_t shared, cudaStream_t stream) {
    const cudaError_t status = __cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
    if (status != cudaSuccess && !failed_launch[0]) {
        const char* hint =
            1ull * block.x * block.y * block.z > 1024 ? " (a block has at most 1024 threads)"
            : grid.y > 65535 || grid.z > 65535        ? " (grid.y and grid.z are at most 65535)"
            : !grid.x || !grid.y || !grid.z           ? " (a grid cannot be empty)"
            : shared > 48 * 1024 ? " (over 48 KB needs cudaFuncSetAttribute first)"
                                 : "";
        snprintf(failed_launch, sizeof failed_launch,
                 "a launch with grid (%u, %u, %u), block (%u, %u, %u) and %zu bytes of dynamic "
                 "shared memory%s",
                 grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, hint);
    }
    return status;
}

// Gives the second copy of a library the device code with pauses, under the same kernel names.
void** __wrap___cudaRegisterFatBinary(void* original) {
    if (!replacement_code) return __cudaRegisterFatBinary(original);
    auto* wrapper = new __fatBinC_Wrapper_t(*static_cast<__fatBinC_Wrapper_t*>(original));
    wrapper->data = static_cast<const unsigned long long*>(replacement_code);
    return __cudaRegisterFatBinary(wrapper);
}

}  // extern "C"
