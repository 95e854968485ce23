// The parts of libcu++ that CUB and Thrust bring along. They are slow to read, so only a file that
// names the namespace gets them.
#pragma once

#include "host_view_begin.h"

#include <cuda/cmath>
#include <cuda/functional>
#include <cuda/std/array>
#include <cuda/std/functional>
#include <cuda/std/limits>
#include <cuda/std/span>
#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

#include "host_view_end.h"
