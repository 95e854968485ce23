// __half and __nv_bfloat16, alone and in pairs. Each operation is made in double and rounded once:
// double has more than twice their precision, so that equals rounding the exact result.
#pragma once

#include "atomics.h"
#include "numbers.h"
#include "warp.h"

#define JUDGE_NARROW_OPERATOR(H, H2, op, name)                                       \
    JUDGE_INLINE H operator op(H a, H b) { return H(double(float(a)) op float(b)); } \
    JUDGE_INLINE H2 operator op(H2 a, H2 b) { return {a.x op b.x, a.y op b.y}; }     \
    JUDGE_INLINE H& operator op##=(H& a, H b) { return a = a op b; }                 \
    JUDGE_INLINE H2& operator op##=(H2& a, H2 b) { return a = a op b; }              \
    JUDGE_INLINE H name(H a, H b) { return a op b; }                                 \
    JUDGE_INLINE H name##_rn(H a, H b) { return a op b; }                            \
    JUDGE_INLINE H name##_sat(H a, H b) { return __saturatef(a op b); }              \
    JUDGE_INLINE H2 name##2_sat(H2 a, H2 b) {                                        \
        return {name##_sat(a.x, b.x), name##_sat(a.y, b.y)};                         \
    }                                                                                \
    JUDGE_INLINE H2 name##2(H2 a, H2 b) { return a op b; }                           \
    JUDGE_INLINE H2 name##2_rn(H2 a, H2 b) { return a op b; }

#define JUDGE_NARROW_PREDICATE(H, H2, name, result)                                \
    JUDGE_INLINE bool __h##name(H a, H b) { return result; }                       \
    JUDGE_INLINE H2 __h##name##2(H2 a, H2 b) {                                     \
        return {H(__h##name(a.x, b.x)), H(__h##name(a.y, b.y))};                   \
    }                                                                              \
    JUDGE_INLINE unsigned __h##name##2_mask(H2 a, H2 b) {                          \
        return 0xFFFFu * __h##name(a.x, b.x) + 0xFFFF0000u * __h##name(a.y, b.y);  \
    }                                                                              \
    JUDGE_INLINE bool __hb##name##2(H2 a, H2 b) {                                  \
        return __h##name(a.x, b.x) && __h##name(a.y, b.y);                         \
    }

// Each has an unordered twin, which is true where either side is NaN.
#define JUDGE_NARROW_COMPARISON(H, H2, op, name, result)                           \
    JUDGE_INLINE bool operator op(H a, H b) { return float(a) op float(b); }       \
    JUDGE_INLINE bool operator op(H2 a, H2 b) { return a.x op b.x && a.y op b.y; } \
    JUDGE_NARROW_PREDICATE(H, H2, name, result)                                    \
    JUDGE_NARROW_PREDICATE(H, H2, name##u, result || __builtin_isunordered(float(a), float(b)))

#define JUDGE_NARROW_EXTREME(H, H2, name, suffix, result)                          \
    JUDGE_INLINE H name##suffix(H a, H b) { return result; }                       \
    JUDGE_INLINE H2 name##2##suffix(H2 a, H2 b) {                                  \
        return {name##suffix(a.x, b.x), name##suffix(a.y, b.y)};                   \
    }

#define JUDGE_NARROW_FUSED(H, H2, suffix, result)                                  \
    JUDGE_INLINE H __hfma##suffix(H a, H b, H c) {                                 \
        double x = double(float(a)) * float(b) + float(c);                         \
        return result;                                                             \
    }                                                                              \
    JUDGE_INLINE H2 __hfma2##suffix(H2 a, H2 b, H2 c) {                            \
        return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};     \
    }

#define JUDGE_NARROW_FUNCTION(H, H2, name, result) \
    JUDGE_INLINE H h##name(H a) {                  \
        double x = float(a);                       \
        return H(result);                          \
    }                                              \
    JUDGE_INLINE H2 h2##name(H2 a) { return {h##name(a.x), h##name(a.y)}; }

#define JUDGE_TO_NARROW(r, mode, H, From, name) \
    JUDGE_INLINE H name##_##r(From x) { return H(double(x), mode); }
#define JUDGE_NARROW_INTEGER(H, stem, T, name)                    \
    JUDGE_EACH_ROUNDING(JUDGE_TO_NARROW, H, T, __##name##2##stem) \
    JUDGE_EACH_ROUNDING(JUDGE_TO_INTEGER, H, T, __##stem##2##name)

#define JUDGE_NARROW_TYPE(H, H2, stem, fraction)                                            \
    struct alignas(2) H##_raw {                                                             \
        unsigned short x;                                                                   \
    };                                                                                      \
    struct alignas(2) H {                                                                   \
        unsigned short __x; /* By the toolkit's name, which libcu++ uses. */                \
        H() = default;                                                                      \
        constexpr H(H##_raw raw) : __x(raw.x) {}                                            \
        JUDGE_INLINE H(double x, cudaRoundMode mode)                                        \
            : __x(judge_cpu::narrow<fraction>(x, mode)) {}                                  \
        template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>               \
        JUDGE_INLINE H(T x) : H(double(x), cudaRoundNearest) {}                             \
        JUDGE_INLINE operator float() const { return judge_cpu::widen<fraction>(__x); }     \
        JUDGE_INLINE operator H##_raw() const { return {__x}; }                             \
        /* Templates, so that plain copies stay trivial. */                                 \
        template <class = void>                                                             \
        JUDGE_INLINE H(const volatile H& other) : __x(other.__x) {}                         \
        template <class = void>                                                             \
        JUDGE_INLINE void operator=(const H& other) volatile { __x = other.__x; }           \
        template <class = void>                                                             \
        JUDGE_INLINE void operator=(const volatile H& other) volatile { __x = other.__x; }  \
    };                                                                                      \
    struct alignas(4) H2##_raw {                                                            \
        unsigned short x, y;                                                                \
    };                                                                                      \
    struct alignas(4) H2 {                                                                  \
        H x, y;                                                                             \
        H2() = default;                                                                     \
        constexpr H2(H2##_raw raw) : x(H##_raw{raw.x}), y(H##_raw{raw.y}) {}                \
        constexpr operator H2##_raw() const { return {x.__x, y.__x}; }                      \
        constexpr H2(H low, H high) : x(low), y(high) {}                                    \
    };                                                                                      \
    JUDGE_NARROW_OPERATOR(H, H2, +, __hadd)                                                 \
    JUDGE_NARROW_OPERATOR(H, H2, -, __hsub)                                                 \
    JUDGE_NARROW_OPERATOR(H, H2, *, __hmul)                                                 \
    JUDGE_NARROW_OPERATOR(H, H2, /, __hdiv)                                                 \
    JUDGE_NARROW_COMPARISON(H, H2, ==, eq, a == b)                                          \
    JUDGE_NARROW_COMPARISON(H, H2, <, lt, a < b)                                            \
    JUDGE_NARROW_COMPARISON(H, H2, >, gt, a > b)                                            \
    JUDGE_NARROW_COMPARISON(H, H2, <=, le, a <= b)                                          \
    JUDGE_NARROW_COMPARISON(H, H2, >=, ge, a >= b)                                          \
    JUDGE_NARROW_COMPARISON(H, H2, !=, ne, a < b || a > b)                                  \
    JUDGE_NARROW_FUNCTION(H, H2, exp, exp(x))                                               \
    JUDGE_NARROW_FUNCTION(H, H2, exp2, exp2(x))                                             \
    JUDGE_NARROW_FUNCTION(H, H2, exp10, exp10(x))                                           \
    JUDGE_NARROW_FUNCTION(H, H2, log, log(x))                                               \
    JUDGE_NARROW_FUNCTION(H, H2, log2, log2(x))                                             \
    JUDGE_NARROW_FUNCTION(H, H2, log10, log10(x))                                           \
    JUDGE_NARROW_FUNCTION(H, H2, sqrt, sqrt(x))                                             \
    JUDGE_NARROW_FUNCTION(H, H2, rsqrt, rsqrt(x))                                           \
    JUDGE_NARROW_FUNCTION(H, H2, rcp, 1 / x)                                                \
    JUDGE_NARROW_FUNCTION(H, H2, tanh, tanh(x))                                             \
    JUDGE_NARROW_FUNCTION(H, H2, tanh_approx, tanh(x))                                      \
    JUDGE_NARROW_FUNCTION(H, H2, sin, sin(x))                                               \
    JUDGE_NARROW_FUNCTION(H, H2, cos, cos(x))                                               \
    JUDGE_NARROW_FUNCTION(H, H2, floor, floor(x))                                           \
    JUDGE_NARROW_FUNCTION(H, H2, ceil, ceil(x))                                             \
    JUDGE_NARROW_FUNCTION(H, H2, trunc, trunc(x))                                           \
    JUDGE_NARROW_FUNCTION(H, H2, rint, rint(x))                                             \
    JUDGE_NARROW_INTEGER(H, stem, short, short)                                             \
    JUDGE_NARROW_INTEGER(H, stem, int, int)                                                 \
    JUDGE_NARROW_INTEGER(H, stem, unsigned short, ushort)                                   \
    JUDGE_NARROW_INTEGER(H, stem, unsigned, uint)                                           \
    JUDGE_NARROW_INTEGER(H, stem, long long, ll)                                            \
    JUDGE_NARROW_INTEGER(H, stem, unsigned long long, ull)                                  \
    JUDGE_TO_INTEGER(rz, cudaRoundZero, H, signed char, __##stem##2char)                    \
    JUDGE_TO_INTEGER(rz, cudaRoundZero, H, unsigned char, __##stem##2uchar)                 \
    JUDGE_EACH_ROUNDING(JUDGE_TO_NARROW, H, float, __float2##stem)                          \
    JUDGE_INLINE H __float2##stem(float x) { return x; }                                    \
    JUDGE_INLINE H __double2##stem(double x) { return x; }                                  \
    JUDGE_INLINE float __##stem##2float(H a) { return a; }                                  \
    JUDGE_INLINE H2 __float2##stem##2_rn(float x) { return {x, x}; }                        \
    JUDGE_INLINE H2 __floats2##stem##2_rn(float x, float y) { return {x, y}; }              \
    JUDGE_INLINE H2 __float22##stem##2_rn(float2 a) { return {a.x, a.y}; }                  \
    JUDGE_INLINE float2 __##stem##22float2(H2 a) { return {a.x, a.y}; }                     \
    JUDGE_INLINE H2 __##stem##2##stem##2(H a) { return {a, a}; }                            \
    JUDGE_INLINE H2 __halves2##stem##2(H a, H b) { return {a, b}; }                         \
    JUDGE_INLINE H2 make_##stem##2(H a, H b) { return {a, b}; }                             \
    JUDGE_INLINE float __low2float(H2 a) { return a.x; }                                    \
    JUDGE_INLINE float __high2float(H2 a) { return a.y; }                                   \
    JUDGE_INLINE H __low2##stem(H2 a) { return a.x; }                                       \
    JUDGE_INLINE H __high2##stem(H2 a) { return a.y; }                                      \
    JUDGE_INLINE H2 __low2##stem##2(H2 a) { return {a.x, a.x}; }                            \
    JUDGE_INLINE H2 __high2##stem##2(H2 a) { return {a.y, a.y}; }                           \
    JUDGE_INLINE H2 __lows2##stem##2(H2 a, H2 b) { return {a.x, b.x}; }                     \
    JUDGE_INLINE H2 __highs2##stem##2(H2 a, H2 b) { return {a.y, b.y}; }                    \
    JUDGE_INLINE H2 __lowhigh2highlow(H2 a) { return {a.y, a.x}; }                          \
    JUDGE_INLINE short __##stem##_as_short(H a) { return a.__x; }                           \
    JUDGE_INLINE unsigned short __##stem##_as_ushort(H a) { return a.__x; }                 \
    JUDGE_INLINE H __ushort_as_##stem(unsigned short bits) { return H##_raw{bits}; }        \
    JUDGE_INLINE H __short_as_##stem(short bits) { return __ushort_as_##stem(bits); }       \
    JUDGE_INLINE H operator+(H a) { return a; }                                             \
    JUDGE_INLINE H operator-(H a) { return __ushort_as_##stem(a.__x ^ 0x8000); }            \
    JUDGE_INLINE H2 operator-(H2 a) { return {-a.x, -a.y}; }                                \
    JUDGE_INLINE H __hneg(H a) { return -a; }                                               \
    JUDGE_INLINE H2 __hneg2(H2 a) { return -a; }                                            \
    JUDGE_INLINE H __habs(H a) { return __ushort_as_##stem(a.__x & 0x7FFF); }               \
    JUDGE_INLINE H2 __habs2(H2 a) { return {__habs(a.x), __habs(a.y)}; }                    \
    JUDGE_INLINE H2 __h2div(H2 a, H2 b) { return a / b; }                                   \
    JUDGE_NARROW_EXTREME(H, H2, __hmax, , fmaxf(a, b))                                      \
    JUDGE_NARROW_EXTREME(H, H2, __hmin, , fminf(a, b))                                      \
    JUDGE_NARROW_EXTREME(H, H2, __hmax, _nan, a != a || b != b ? NAN : fmaxf(a, b))         \
    JUDGE_NARROW_EXTREME(H, H2, __hmin, _nan, a != a || b != b ? NAN : fminf(a, b))         \
    JUDGE_NARROW_FUSED(H, H2, , x)                                                          \
    JUDGE_NARROW_FUSED(H, H2, _relu, x < 0 ? 0 : x)                                         \
    JUDGE_NARROW_FUSED(H, H2, _sat, __saturatef(H(x)))                                      \
    JUDGE_INLINE H& operator++(H& a) { return a += H(1); }                                  \
    JUDGE_INLINE H& operator--(H& a) { return a -= H(1); }                                  \
    JUDGE_INLINE H operator++(H& a, int) { return std::exchange(a, a + H(1)); }             \
    JUDGE_INLINE H operator--(H& a, int) { return std::exchange(a, a - H(1)); }             \
    JUDGE_INLINE bool __hisnan(H a) { return a != a; }                                      \
    JUDGE_INLINE H2 __hisnan2(H2 a) { return __hneu2(a, a); }                               \
    JUDGE_INLINE int __hisinf(H a) { return __builtin_isinf_sign(float(a)); }               \
    JUDGE_SHUFFLES(H)                                                                       \
    JUDGE_SHUFFLES(H2)                                                                      \
    JUDGE_ATOMIC(H, atomicAdd, old + value)                                                 \
    JUDGE_ATOMIC(H2, atomicAdd, old + value)

JUDGE_NARROW_TYPE(__half, __half2, half, 10)
JUDGE_NARROW_TYPE(__nv_bfloat16, __nv_bfloat162, bfloat16, 7)
