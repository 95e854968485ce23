// The CUDA runtime's memory calls. Every stream's work is done at once, in the order of the calls.
#pragma once

namespace judge_cpu {

static Region& allocate_scratch(size_t size, Space space, std::string name) {
    hold(size, name);
    spend(10000);
    Region& region = allocate(size, space, std::move(name));
    fill_when_touched(region);
    return region;
}

static cudaError_t allocate_for_caller(void** address, size_t size, Space space) {
    std::string name = "the allocation from " + here();
    *address = size ? reinterpret_cast<void*>(allocate_scratch(size, space, name).begin) : nullptr;
    return cudaSuccess;
}

static void free_scratch(Region& region) {
    held_bytes -= region.size;
    settle_suspect();
    forget_windows();
    release(region);
}

static Region* device_region(const void* pointer) {
    Region* region = region_near(Address(pointer));
    return region && region->space != Space::shared ? region : nullptr;
}

// The card's runtime refuses a range that passes its allocation. The judge's buffers have guards
// there, so a short overrun of those goes through and is a memory error.
static cudaError_t check_range(const void* pointer, size_t size, Access access,
                               bool must_be_device) {
    Address address = Address(pointer);
    if (must_be_device && named_by_host(address)) {
        return refuse(cudaErrorInvalidValue,
                      "the call is given " + twin_of(*region_near(on_device(address))));
    }
    Region* region = device_region(pointer);
    if (!region) {
        if (pointer && (!must_be_device || (in_program(address) && addresses_reach_host)))
            return cudaSuccess;
        return refuse(cudaErrorInvalidValue,
                      "the call is given an address that is not device memory");
    }
    if (!region->holds(address, size))
        fault("memory_error", verb(access) + outside(*region, address, size));
    touch(*region, address, size);
    if (access == Access::write) note_write(*region);
    return cudaSuccess;
}

static cudaError_t copy(void* to, const void* from, size_t size, bool to_device, bool from_device) {
    if (!size) return cudaSuccess;
    spend(100 + size / bytes_per_step);
    if (cudaError_t error = check_range(to, size, Access::write, to_device)) return error;
    if (cudaError_t error = check_range(from, size, Access::read, from_device)) return error;
    addresses_reach_host |= !device_region(to);
    memmove(to, from, size);
    return cudaSuccess;
}

// Turns the host's name for a variable into the device's address.
static cudaError_t find_symbol(const void*& symbol, size_t size, size_t offset) {
    symbol = reinterpret_cast<void*>(on_device(Address(symbol)));
    if (!in_program(Address(symbol)))
        return refuse(cudaErrorInvalidSymbol, "the call is not given a device variable");
    Region* region = device_region(symbol);
    if (region && !region->holds(Address(symbol) + offset, size)) {
        return refuse(cudaErrorInvalidValue,
                      "the call asks for " + outside(*region, Address(symbol) + offset, size));
    }
    return cudaSuccess;
}

}  // namespace judge_cpu

using namespace judge_cpu;

cudaError_t cudaMalloc(void** address, size_t size) {
    return allocate_for_caller(address, size, Space::allocation);
}
cudaError_t cudaMallocAsync(void** address, size_t size, cudaStream_t) {
    return cudaMalloc(address, size);
}
cudaError_t cudaMallocManaged(void** address, size_t size, unsigned) {
    return allocate_for_caller(address, size, Space::managed);
}
cudaError_t cudaMallocPitch(void** address, size_t* pitch, size_t width, size_t height) {
    *pitch = (width + 511) / 512 * 512;
    return cudaMalloc(address, *pitch * height);
}

cudaError_t cudaFree(void* address) {
    if (!address) return cudaSuccess;
    Region* region = device_region(address);
    bool allocated = region && !in_program(region->begin) &&
                     (region->space == Space::allocation || region->space == Space::managed);
    if (!allocated || region->freed || region->begin != Address(address)) {
        return refuse(cudaErrorInvalidValue,
                      "cudaFree is given an address that is not a live allocation of this file");
    }
    free_scratch(*region);
    return cudaSuccess;
}
cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }

// Pinned memory is the host's, and kernels can reach it.
cudaError_t cudaHostAlloc(void** address, size_t size, unsigned) {
    spend(10000);
    Region& region = allocate(size, Space::managed, "the pinned memory from " + here());
    fill_when_touched(region);
    *address = reinterpret_cast<void*>(region.begin);
    return cudaSuccess;
}
cudaError_t cudaMallocHost(void** address, size_t size) { return cudaHostAlloc(address, size, 0); }
cudaError_t cudaHostGetDevicePointer(void** address, void* host, unsigned) {
    return *address = host, cudaSuccess;
}
cudaError_t cudaFreeHost(void* address) {
    Region* region = device_region(address);
    if (region && region->space == Space::managed && !region->freed)
        return release(*region), cudaSuccess;
    return address ? refuse(cudaErrorInvalidValue,
                            "cudaFreeHost is given an address that is not pinned")
                   : cudaSuccess;
}

// With unified addressing, the runtime goes by the addresses where a kind calls device memory the
// host's.
cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    bool both = kind == cudaMemcpyDeviceToDevice;
    return copy(to, from, size, both || kind == cudaMemcpyHostToDevice,
                both || kind == cudaMemcpyDeviceToHost);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t) {
    return cudaMemcpy(to, from, size, kind);
}
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
    if (width > to_pitch || width > from_pitch)
        return refuse(cudaErrorInvalidPitchValue, "a row is wider than its pitch");
    for (size_t row = 0; row < height && width; ++row) {
        cudaError_t error = cudaMemcpy((char*)to + row * to_pitch,
                                       (const char*)from + row * from_pitch, width, kind);
        if (error) return error;
    }
    return cudaSuccess;
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t) {
    return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}

cudaError_t cudaMemset(void* to, int byte, size_t size) {
    if (!size) return cudaSuccess;
    spend(100 + size / bytes_per_step);
    if (cudaError_t error = check_range(to, size, Access::write, true)) return error;
    memset(to, byte, size);
    return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t) {
    return cudaMemset(to, byte, size);
}
cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
    for (size_t row = 0; row < height && width; ++row) {
        if (cudaError_t error = cudaMemset((char*)to + row * pitch, byte, width)) return error;
    }
    return cudaSuccess;
}
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t) {
    return cudaMemset2D(to, pitch, byte, width, height);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind) {
    if (cudaError_t error = find_symbol(symbol, size, offset)) return error;
    return copy((char*)symbol + offset, from, size, false, false);
}
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                 cudaMemcpyKind) {
    if (cudaError_t error = find_symbol(symbol, size, offset)) return error;
    return copy(to, (const char*)symbol + offset, size, false, false);
}
cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
    if (cudaError_t error = find_symbol(symbol, 0, 0)) return error;
    addresses_reach_host = true;
    return *address = const_cast<void*>(symbol), cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    *total = card.memory_limit;
    *free = card.memory_limit - held_bytes;
    return cudaSuccess;
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    return CUresult(cudaMalloc((void**)address, size));
}
CUresult cuMemFree(CUdeviceptr address) { return CUresult(cudaFree((void*)address)); }

// link.sh sends the submission's malloc, free, new and delete here: in a kernel they are device
// memory.
extern "C" {
void* judge_malloc(size_t size) {
    if (!current) return malloc(size);
    void* address;
    cudaMalloc(&address, size);
    return address;
}
void judge_free(void* address) { current ? void(cudaFree(address)) : free(address); }
void* judge_new(size_t size) { return current ? judge_malloc(size) : operator new(size); }
void* judge_new_array(size_t size) { return judge_new(size); }
void judge_delete(void* address) { judge_free(address); }
void judge_delete_array(void* address) { judge_free(address); }
void judge_sized_delete(void* address, size_t) { judge_free(address); }
void judge_sized_delete_array(void* address, size_t) { judge_free(address); }
}
