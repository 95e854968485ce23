// Where a file with a launch plan differs from one that nvcc builds.
#pragma once

// NVRTC has no C library, so its 64-bit integers are long long, and a file may say so itself.
typedef long long judge_int64_t;
typedef unsigned long long judge_uint64_t;
namespace std {
using ::judge_int64_t;
using ::judge_uint64_t;
}  // namespace std
// Its prelude has these of libcu++, and <limits> and the like are libcu++'s too.
namespace cuda::std {
using namespace ::std;
}
#define int64_t judge_int64_t
#define uint64_t judge_uint64_t
#define intptr_t judge_int64_t
#define uintptr_t judge_uint64_t
