#pragma once

#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {

class OptionalCUDAGuard {
  public:
    explicit OptionalCUDAGuard(std::optional<Device> device)
        : guard_(::judge_light::enter_device(device)) {}
    OptionalCUDAGuard(const OptionalCUDAGuard&) = delete;
    OptionalCUDAGuard& operator=(const OptionalCUDAGuard&) = delete;
    ~OptionalCUDAGuard() { ::judge_light::leave_device(guard_); }

  private:
    void* guard_;
};

class CUDAGuard {
  public:
    explicit CUDAGuard(Device device) : guard_(device) {}
    explicit CUDAGuard(DeviceIndex index) : guard_(Device(kCUDA, index)) {}

  private:
    OptionalCUDAGuard guard_;
};

}  // namespace c10::cuda
