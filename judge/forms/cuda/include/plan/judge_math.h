// <cmath> as nvcc has it: the names in std are CUDA's own functions. libcu++'s <cmath> declares a
// second set, which makes every call ambiguous after `using namespace std`.
#pragma once

// NVRTC has these for float and double only, so sqrt(d) of an int, or fmax(x, 0), is ambiguous.
// C++ computes such a call in double. Only integers have `%`, and an exact match beats a template.
#define JUDGE_UNARY(name) \
    template <class _Tp, class = decltype(_Tp() % 1)> \
    __device__ double name(_Tp __x) { return name(static_cast<double>(__x)); }
#define JUDGE_BINARY(name) \
    template <class _Tp, class _Up, class = decltype(_Tp() * _Up() * 1.0)> \
    __device__ double name(_Tp __x, _Up __y) { \
        return name(static_cast<double>(__x), static_cast<double>(__y)); \
    }
JUDGE_UNARY(sqrt) JUDGE_UNARY(rsqrt) JUDGE_UNARY(exp) JUDGE_UNARY(exp2) JUDGE_UNARY(log)
JUDGE_UNARY(log2) JUDGE_UNARY(log10) JUDGE_UNARY(ceil) JUDGE_UNARY(floor) JUDGE_UNARY(fabs)
JUDGE_UNARY(sin) JUDGE_UNARY(cos) JUDGE_BINARY(pow) JUDGE_BINARY(fmax) JUDGE_BINARY(fmin)
#undef JUDGE_UNARY
#undef JUDGE_BINARY

namespace std {
using ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::ceilf,
    ::copysign, ::cos, ::cosf, ::cosh, ::erf, ::erfc, ::erff, ::exp, ::exp2, ::exp2f, ::expf,
    ::expm1, ::fabs, ::fabsf, ::fdim, ::floor, ::floorf, ::fma, ::fmaf, ::fmax, ::fmaxf, ::fmin,
    ::fminf, ::fmod, ::frexp, ::hypot, ::ilogb, ::isfinite, ::isinf, ::isnan, ::ldexp, ::lgamma,
    ::llrint, ::llround, ::log, ::log10, ::log1p, ::log2, ::log2f, ::logb, ::logf, ::lrint,
    ::lround, ::modf, ::nearbyint, ::nextafter, ::pow, ::powf, ::remainder, ::rint, ::round,
    ::scalbn, ::signbit, ::sin, ::sinf, ::sinh, ::sqrt, ::sqrtf, ::tan, ::tanh, ::tanhf, ::tgamma,
    ::trunc;
}
