#pragma once

#include <c10/cuda/CUDAStream.h>

#define AT_CUDA_CHECK(EXPR) C10_CUDA_CHECK(EXPR)
