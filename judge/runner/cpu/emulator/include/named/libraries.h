// Stands for each library that needs a GPU, so that a file which only includes one still runs.
#pragma once

#include "cuda_bf16.h"

namespace nvcuda::wmma {}
namespace cub {}
namespace thrust {}
