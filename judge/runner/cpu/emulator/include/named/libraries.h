// Stands for CUB and Thrust, which need a GPU, so that a file which only includes them still runs.
#pragma once

// They bring these along, and files rely on it.
#include <algorithm>
#include <iostream>
#include <memory>
#include <vector>

#include "cuda_bf16.h"

namespace cub {}
namespace thrust {}
