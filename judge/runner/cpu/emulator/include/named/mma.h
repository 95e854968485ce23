// Tensor cores need a GPU, but a file that only includes this still runs.
#pragma once

#include "cuda_bf16.h"

namespace nvcuda::wmma {}
