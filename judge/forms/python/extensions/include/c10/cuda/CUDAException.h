#pragma once

#include <cuda_runtime_api.h>

#include <torch/types.h>

#define C10_CUDA_CHECK(EXPR) \
    do { \
        const cudaError_t __err = EXPR; \
        ::judge_light::check_cuda(__err, __FILE__, __func__, __LINE__); \
    } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
