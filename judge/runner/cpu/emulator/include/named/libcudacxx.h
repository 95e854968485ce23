// cuda::std is the standard library, made callable from kernels. Here it already is.
#pragma once

namespace cuda::std {
using namespace ::std;
}
