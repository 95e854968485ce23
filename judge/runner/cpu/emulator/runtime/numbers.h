// Rounding, the 16-bit formats and the fast intrinsics.
#pragma once

namespace judge_cpu {

// `compute` reads and writes volatile values, so that it stays between the two changes of mode.
template <class Compute> static inline auto in_mode(cudaRoundMode mode, Compute compute) {
    if (mode == cudaRoundNearest) return compute();
    fesetround(mode == cudaRoundZero     ? FE_TOWARDZERO
               : mode == cudaRoundPosInf ? FE_UPWARD
                                         : FE_DOWNWARD);
    volatile auto result = compute();
    fesetround(FE_TONEAREST);
    return +result;
}

template <class T>
static T arithmetic(Arithmetic how, cudaRoundMode mode, volatile T a, volatile T b, volatile T c) {
    return in_mode(mode, [&]() -> T {
        switch (how) {
            case Arithmetic::add: return a + b;
            case Arithmetic::multiply: return a * b;
            case Arithmetic::divide: return a / b;
            case Arithmetic::root: return std::sqrt(T(a));
            default: return std::fma(T(a), T(b), T(c));
        }
    });
}

float rounded(Arithmetic how, cudaRoundMode mode, float a, float b, float c) {
    return arithmetic(how, mode, a, b, c);
}
double rounded(Arithmetic how, cudaRoundMode mode, double a, double b, double c) {
    return arithmetic(how, mode, a, b, c);
}

float to_float(long double value, cudaRoundMode mode) {
    volatile long double held = value;
    return in_mode(mode, [&] { return float(held); });
}

static inline double whole(double x, cudaRoundMode mode) {
    if (mode == cudaRoundNearest) return std::rint(x);
    return mode == cudaRoundZero     ? std::trunc(x)
           : mode == cudaRoundPosInf ? std::ceil(x)
                                     : std::floor(x);
}

// The card saturates, and takes NaN to zero.
long double to_integer(double x, cudaRoundMode mode, long double low, long double high) {
    return std::isnan(x) ? 0 : std::clamp<long double>(whole(x, mode), low, high);
}

static inline double power_of_two(int exponent) {
    return __builtin_bit_cast(double, uint64_t(1023 + exponent) << 52);
}

template <int fraction> constexpr int bias = (1 << (14 - fraction)) - 1;
template <int fraction> constexpr int infinity = 0x7FFF >> fraction << fraction;

// Rounds to a whole count of the format's spacing at that size. The count includes the leading 1,
// so adding it to the exponent's field handles subnormals and a carry alike.
template <int fraction> uint16_t narrow(double value, cudaRoundMode mode) {
    if (std::isnan(value)) return 0x7FFF;
    int sign = std::signbit(value) << 15;
    if (std::isinf(value)) return sign | infinity<fraction>;
    int exponent =
        std::max(int(__builtin_bit_cast(uint64_t, value) >> 52 & 0x7FF) - 1023, 1 - bias<fraction>);
    int count = std::fabs(whole(value * power_of_two(fraction - exponent), mode));
    int bits = ((exponent + bias<fraction> - 1) << fraction) + count;
    bool away = mode == cudaRoundNearest || mode == (sign ? cudaRoundMinInf : cudaRoundPosInf);
    return sign | std::min(bits, infinity<fraction> - !away);
}

template <int fraction> float widen(uint16_t bits) {
    int field = (bits & 0x7FFF) >> fraction, low = bits & ((1 << fraction) - 1);
    float size = (field ? low | 1 << fraction : low) *
                 power_of_two(std::max(field, 1) - bias<fraction> - fraction);
    if ((bits & 0x7FFF) >= infinity<fraction>) size = low ? NAN : INFINITY;
    return __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, size) | uint32_t(bits >> 15)
                                                                              << 31);
}

template uint16_t narrow<10>(double, cudaRoundMode);
template uint16_t narrow<7>(double, cudaRoundMode);
template float widen<10>(uint16_t);
template float widen<7>(uint16_t);

}  // namespace judge_cpu

// The card builds these from its base-2 functions, and rounding the argument is most of their
// error.
extern "C" {
float __exp2f(float x) noexcept { return exp2f(x); }
float __expf(float x) noexcept { return exp2f(x * float(M_LOG2E)); }
float __exp10f(float x) noexcept { return exp2f(x * float(M_LN10 * M_LOG2E)); }
float __log2f(float x) noexcept { return log2f(x); }
float __logf(float x) noexcept { return log2f(x) * float(M_LN2); }
float __log10f(float x) noexcept { return log2f(x) * float(M_LN2 / M_LN10); }
float __powf(float x, float y) noexcept { return exp2f(y * log2f(x)); }
float __sinf(float x) noexcept { return sinf(x); }
float __cosf(float x) noexcept { return cosf(x); }
float __tanf(float x) noexcept { return tanf(x); }
float __tanhf(float x) noexcept { return tanhf(x); }
void __sincosf(float x, float* sine, float* cosine) noexcept { sincosf(x, sine, cosine); }
// Folded exactly into [-1/2, 1/2], so that the zeros are exact.
double sinpi(double x) noexcept {
    double turn = remainder(x, 2.0);
    return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn));
}
double cospi(double x) noexcept { return sinpi(0.5 - fabs(remainder(x, 2.0))); }
float sinpif(float x) noexcept { return sinpi(x); }
float cospif(float x) noexcept { return cospi(x); }
float rsqrtf(float x) noexcept { return 1 / sqrt(double(x)); }
double rsqrt(double x) noexcept { return 1 / sqrt(x); }
}
