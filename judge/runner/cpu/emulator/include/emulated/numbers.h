// CUDA's additions to the C library's mathematics.
#pragma once

#include "kernel.h"

// C libraries may declare some of these themselves, so runtime/numbers.h defines them as C.
extern "C" {
#define JUDGE_PURE noexcept __attribute__((const))
float __expf(float) JUDGE_PURE, __exp10f(float) JUDGE_PURE, __exp2f(float) JUDGE_PURE;
float __logf(float) JUDGE_PURE, __log2f(float) JUDGE_PURE, __log10f(float) JUDGE_PURE;
float __sinf(float) JUDGE_PURE, __cosf(float) JUDGE_PURE, __tanf(float) JUDGE_PURE;
float __tanhf(float) JUDGE_PURE, __powf(float, float) JUDGE_PURE;
float rsqrtf(float) JUDGE_PURE, sinpif(float) JUDGE_PURE, cospif(float) JUDGE_PURE;
double rsqrt(double) JUDGE_PURE, sinpi(double) JUDGE_PURE, cospi(double) JUDGE_PURE;
void __sincosf(float, float*, float*) noexcept;
#undef JUDGE_PURE
}

inline float rsqrt(float x) { return rsqrtf(x); }
inline float exp10(float x) { return exp10f(x); }
inline void sincospi(double x, double* s, double* c) { *s = sinpi(x), *c = cospi(x); }
inline void sincospif(float x, float* s, float* c) { *s = sinpif(x), *c = cospif(x); }

#define JUDGE_BOTH_WIDTHS(T, f)                                                          \
    inline T rcbrt##f(T x) { return 1 / cbrt(double(x)); }                               \
    inline T normcdf##f(T x) { return erfc(-x * M_SQRT1_2) / 2; }                        \
    inline T rhypot##f(T a, T b) { return 1 / hypot(double(a), b); }                     \
    inline T norm3d##f(T a, T b, T c) { return hypot(hypot(double(a), b), c); }          \
    inline T norm4d##f(T a, T b, T c, T d) { return hypot(norm3d(a, b, c), double(d)); } \
    inline T rnorm3d##f(T a, T b, T c) { return 1 / norm3d(a, b, c); }                   \
    inline T rnorm4d##f(T a, T b, T c, T d) { return 1 / norm4d(a, b, c, d); }
JUDGE_BOTH_WIDTHS(double, )
JUDGE_BOTH_WIDTHS(float, f)
#undef JUDGE_BOTH_WIDTHS

inline float fdividef(float a, float b) { return a / b; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
// It multiplies by the reciprocal, which is flushed to zero for a divisor above 2^126.
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126f ? a * (0 / b) : a / b; }

#define JUDGE_EXTREMES(R, A, B)                                     \
    constexpr R min(A a, B b) { return (R)a < (R)b ? (R)a : (R)b; } \
    constexpr R max(A a, B b) { return (R)a > (R)b ? (R)a : (R)b; }
#define JUDGE_INTEGER_EXTREMES(T)                      \
    JUDGE_EXTREMES(T, T, T)                            \
    JUDGE_EXTREMES(unsigned T, unsigned T, unsigned T) \
    JUDGE_EXTREMES(unsigned T, T, unsigned T)          \
    JUDGE_EXTREMES(unsigned T, unsigned T, T)
JUDGE_INTEGER_EXTREMES(int)
JUDGE_INTEGER_EXTREMES(long)
JUDGE_INTEGER_EXTREMES(long long)
#undef JUDGE_INTEGER_EXTREMES
#undef JUDGE_EXTREMES

#define JUDGE_EXTREMES(R, A, B)                               \
    JUDGE_INLINE R min(A a, B b) { return fmin(R(a), R(b)); } \
    JUDGE_INLINE R max(A a, B b) { return fmax(R(a), R(b)); }
JUDGE_EXTREMES(float, float, float)
JUDGE_EXTREMES(double, double, double)
JUDGE_EXTREMES(double, float, double)
JUDGE_EXTREMES(double, double, float)
#undef JUDGE_EXTREMES

inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

// Calls X(suffix, mode, ...) for each rounding mode.
#define JUDGE_EACH_ROUNDING(X, ...)      \
    X(rn, cudaRoundNearest, __VA_ARGS__) \
    X(rz, cudaRoundZero, __VA_ARGS__)    \
    X(ru, cudaRoundPosInf, __VA_ARGS__)  \
    X(rd, cudaRoundMinInf, __VA_ARGS__)

#define JUDGE_ROUNDED(how, mode, ...) \
    judge_cpu::rounded(judge_cpu::Arithmetic::how, mode, __VA_ARGS__)
#define JUDGE_ARITHMETIC(r, mode, T, prefix, fused_name)                                    \
    inline T prefix##add_##r(T a, T b) { return JUDGE_ROUNDED(add, mode, a, b, T()); }      \
    inline T prefix##sub_##r(T a, T b) { return JUDGE_ROUNDED(add, mode, a, -b, T()); }     \
    inline T prefix##mul_##r(T a, T b) { return JUDGE_ROUNDED(multiply, mode, a, b, T()); } \
    inline T prefix##div_##r(T a, T b) { return JUDGE_ROUNDED(divide, mode, a, b, T()); }   \
    inline T prefix##rcp_##r(T a) { return JUDGE_ROUNDED(divide, mode, T(1), a, T()); }     \
    inline T prefix##sqrt_##r(T a) { return JUDGE_ROUNDED(root, mode, a, T(), T()); }       \
    inline T fused_name##_##r(T a, T b, T c) { return JUDGE_ROUNDED(fused, mode, a, b, c); }
JUDGE_EACH_ROUNDING(JUDGE_ARITHMETIC, float, __f, __fmaf)
JUDGE_EACH_ROUNDING(JUDGE_ARITHMETIC, double, __d, __fma)
#define JUDGE_IEEE(r, mode, T) \
    inline T __fmaf_ieee_##r(T a, T b, T c) { return __fmaf_##r(a, b, c); }
JUDGE_EACH_ROUNDING(JUDGE_IEEE, float)
#undef JUDGE_IEEE
#undef JUDGE_ARITHMETIC
#undef JUDGE_ROUNDED

#define JUDGE_TO_FLOAT(r, mode, From, name) \
    inline float name##_##r(From x) { return judge_cpu::to_float(x, mode); }
#define JUDGE_TO_INTEGER(r, mode, From, To, name)                            \
    inline To name##_##r(From x) {                                           \
        using Limits = std::numeric_limits<To>;                              \
        return judge_cpu::to_integer(x, mode, Limits::min(), Limits::max()); \
    }
#define JUDGE_CONVERSIONS(T, name)                                    \
    JUDGE_EACH_ROUNDING(JUDGE_TO_FLOAT, T, __##name##2float)          \
    JUDGE_EACH_ROUNDING(JUDGE_TO_INTEGER, float, T, __float2##name)   \
    JUDGE_EACH_ROUNDING(JUDGE_TO_INTEGER, double, T, __double2##name) \
    inline double __##name##2double_rn(T x) { return x; }
JUDGE_CONVERSIONS(int, int)
JUDGE_CONVERSIONS(unsigned, uint)
JUDGE_CONVERSIONS(long long, ll)
JUDGE_CONVERSIONS(unsigned long long, ull)
JUDGE_EACH_ROUNDING(JUDGE_TO_FLOAT, double, __double2float)
#undef JUDGE_CONVERSIONS

// Constant expressions, as kernels initialise their constants with them.
constexpr int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
constexpr unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
constexpr float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
constexpr float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
constexpr long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
constexpr double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
    return __longlong_as_double(uint64_t(high) << 32 | unsigned(low));
}
