// CUDA's intrinsics on integers and their bits.
#pragma once

#include "kernel.h"

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned __int128>(a) * b >> 64;
}
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) << shift % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) >> shift % 32;
}
inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned picked = 0;
    for (int i = 0; i < 4; ++i) {
        picked |= ((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
    }
    return picked;
}
inline unsigned long long __brevll(unsigned long long x) {
    return uint64_t(__brev(x)) << 32 | __brev(x >> 32);
}
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}

#define JUDGE_EITHER_SIGN(T, u, Byte, Bytes)                                           \
    inline T __##u##hadd(T a, T b) { return (int64_t(a) + b) >> 1; }                   \
    inline T __##u##rhadd(T a, T b) { return (int64_t(a) + b + 1) >> 1; }              \
    inline unsigned __##u##sad(T a, T b, unsigned sum) {                               \
        return sum + (a < b ? b - a : a - b);                                          \
    }                                                                                  \
    inline T __dp4a(T a, T b, T sum) {                                                 \
        for (int bit = 0; bit < 32; bit += 8) sum += Byte(a >> bit) * Byte(b >> bit);  \
        return sum;                                                                    \
    }                                                                                  \
    inline T __dp4a(Bytes a, Bytes b, T sum) {                                         \
        return __dp4a(judge_cpu::from_bits<T>(a), judge_cpu::from_bits<T>(b), sum);    \
    }
JUDGE_EITHER_SIGN(int, , int8_t, char4)
JUDGE_EITHER_SIGN(unsigned, u, uint8_t, uchar4)
#undef JUDGE_EITHER_SIGN
