// With nvcc, <cmath> brings these along, and files rely on it.
#pragma once

#include <cuda/std/__algorithm/max.h>
#include <cuda/std/__algorithm/min.h>
