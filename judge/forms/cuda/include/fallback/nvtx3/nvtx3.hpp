#pragma once

#include "nvToolsExt.h"

namespace nvtx3 {
struct scoped_range {
    template <class... _Label> explicit scoped_range(const _Label&...) {}
    ~scoped_range() {}
};
template <class... _Label> void mark(const _Label&...) {}
}  // namespace nvtx3

#define NVTX3_FUNC_RANGE()
