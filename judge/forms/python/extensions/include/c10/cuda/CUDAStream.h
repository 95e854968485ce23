#pragma once

#include <c10/cuda/CUDAException.h>

namespace c10::cuda {

class CUDAStream {
  public:
    CUDAStream(DeviceIndex device, bool current)
        : stream_(static_cast<cudaStream_t>(::judge_light::cuda_stream(device, current))) {}
    operator cudaStream_t() const { return stream_; }
    cudaStream_t stream() const { return stream_; }

  private:
    cudaStream_t stream_;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) { return {device, true}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) { return {device, false}; }

}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
}
