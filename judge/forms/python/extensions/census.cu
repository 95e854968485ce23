// Preprocessed with torch's headers and with the light ones, to list the names that only torch's have.
#include <torch/extension.h>

#include <c10/cuda/CUDAGuard.h>
#include <cuda.h>
#if __has_include(<cusparse.h>)
#include <ATen/cuda/CUDAContext.h>
#endif
