// The CUDA runtime's calls that launch a kernel by its address.
#pragma once

namespace judge_cpu {

static cudaError_t stage_by_address(const void* function, void** slots) {
    if (cudaError_t error = describe(function)) return error;
    Caller caller = kernels[Address(function)].caller;
    if (!caller) fault("needs_gpu", "launches a kernel whose parameters the CPU cannot make out");
    caller(function, slots);
    return cudaSuccess;
}

}  // namespace judge_cpu

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* function, void** slots) {
    if (!stage_by_address(function, slots)) launch(*how);
    return pending_error;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** slots,
                             size_t shared, cudaStream_t stream) {
    cudaLaunchConfig_t how{grid, block, shared, stream};
    return cudaLaunchKernelExC(&how, function, slots);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** slots,
                                        size_t shared, cudaStream_t stream) {
    int each = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, block.x * block.y * block.z,
                                                  shared);
    uint64_t blocks = uint64_t(grid.x) * grid.y * grid.z, most = each * card.multiprocessors;
    if (most && blocks > most) {
        return refuse(cudaErrorCooperativeLaunchTooLarge,
                      format("the launch failed: a cooperative grid has %zu blocks, and the card "
                             "holds %zu at once",
                             blocks, most));
    }
    return cudaLaunchKernel(function, grid, block, slots, shared, stream);
}
