// Shuffles, votes and the other operations of a warp.
#pragma once

#include "kernel.h"

namespace judge_cpu {

JUDGE_INLINE unsigned lane() { return thread_rank() % 32; }

// Of any size, eight bytes at a time.
template <class T> JUDGE_INLINE T shuffle(unsigned mask, T value, unsigned source) {
    if constexpr (sizeof(T) <= 8) {
        return from_bits<T>(
            collective(Collective::shuffle, mask, from_bits<uint64_t>(value), source));
    } else {
        struct Words {
            uint64_t word[(sizeof(T) + 7) / 8];
        } words = from_bits<Words>(value);
        for (uint64_t& word : words.word)
            word = collective(Collective::shuffle, mask, word, source);
        return from_bits<T>(words);
    }
}

// The lane that each kind of shuffle reads, as PTX defines shfl.sync: five bits of the operand
// count, and a lane whose source is outside its segment of `width` lanes keeps its own value.
JUDGE_INLINE unsigned lane_at(unsigned index, unsigned width) {
    return (lane() & -width) | (index & (width - 1) & 31);
}
JUDGE_INLINE unsigned lane_up(unsigned delta, unsigned width) {
    return (lane() & (width - 1)) >= delta % 32 ? lane() - delta % 32 : lane();
}
JUDGE_INLINE unsigned lane_down(unsigned delta, unsigned width) {
    return (lane() & (width - 1)) + delta % 32 < width ? lane() + delta % 32 : lane();
}
JUDGE_INLINE unsigned lane_xor(unsigned bits, unsigned width) {
    unsigned source = lane() ^ bits % 32;
    return source <= (lane() | (width - 1)) ? source : lane();
}

// Over the lanes of `mask` that have not exited, in rising order, up to but not including `end`.
template <class T, class Op> JUDGE_INLINE T fold(unsigned mask, T value, Op op, unsigned end = 32) {
    unsigned present = collective(Collective::ballot, mask, true);
    T total{};
    bool first = true;
    for (unsigned rest = present; rest; rest &= rest - 1) {
        unsigned source = __builtin_ctz(rest);
        T next = shuffle(mask, value, source);
        if (source < end) total = first ? next : op(total, next);
        first = false;
    }
    return total;
}

}  // namespace judge_cpu

#define JUDGE_SHUFFLE(T, name, source)                                              \
    JUDGE_INLINE T name(unsigned mask, T value, unsigned operand, int width = 32) { \
        return judge_cpu::shuffle(mask, value, judge_cpu::source(operand, width));  \
    }
#define JUDGE_SHUFFLES(T)                         \
    JUDGE_SHUFFLE(T, __shfl_sync, lane_at)        \
    JUDGE_SHUFFLE(T, __shfl_up_sync, lane_up)     \
    JUDGE_SHUFFLE(T, __shfl_down_sync, lane_down) \
    JUDGE_SHUFFLE(T, __shfl_xor_sync, lane_xor)
JUDGE_SHUFFLES(int)
JUDGE_SHUFFLES(unsigned)
JUDGE_SHUFFLES(long)
JUDGE_SHUFFLES(unsigned long)
JUDGE_SHUFFLES(long long)
JUDGE_SHUFFLES(unsigned long long)
JUDGE_SHUFFLES(float)
JUDGE_SHUFFLES(double)

JUDGE_INLINE void __syncwarp(unsigned mask = ~0u) {
    judge_cpu::collective(judge_cpu::Collective::sync, mask);
}
JUDGE_INLINE unsigned __activemask(int line = __builtin_LINE()) {
    return judge_cpu::converged_lanes(line);
}
JUDGE_INLINE unsigned __ballot_sync(unsigned mask, int predicate) {
    return judge_cpu::collective(judge_cpu::Collective::ballot, mask, predicate != 0);
}
JUDGE_INLINE int __any_sync(unsigned mask, int predicate) {
    return __ballot_sync(mask, predicate) != 0;
}
JUDGE_INLINE int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }
JUDGE_INLINE int __uni_sync(unsigned mask, int predicate) {
    return judge_cpu::collective(judge_cpu::Collective::alike, mask, predicate != 0);
}

template <class T> JUDGE_INLINE unsigned __match_any_sync(unsigned mask, T value) {
    using namespace judge_cpu;
    return collective(Collective::match, mask, from_bits<uint64_t>(value));
}
template <class T> JUDGE_INLINE unsigned __match_all_sync(unsigned mask, T value, int* alike) {
    using namespace judge_cpu;
    *alike = collective(Collective::alike, mask, from_bits<uint64_t>(value));
    return *alike ? mask : 0;
}

#define JUDGE_REDUCE(T, name, result)                                         \
    JUDGE_INLINE T name(unsigned mask, T value) {                             \
        return judge_cpu::fold(mask, value, [](T a, T b) { return result; }); \
    }
JUDGE_REDUCE(int, __reduce_add_sync, a + b)
JUDGE_REDUCE(unsigned, __reduce_add_sync, a + b)
JUDGE_REDUCE(int, __reduce_min_sync, a < b ? a : b)
JUDGE_REDUCE(unsigned, __reduce_min_sync, a < b ? a : b)
JUDGE_REDUCE(int, __reduce_max_sync, a > b ? a : b)
JUDGE_REDUCE(unsigned, __reduce_max_sync, a > b ? a : b)
JUDGE_REDUCE(unsigned, __reduce_and_sync, a& b)
JUDGE_REDUCE(unsigned, __reduce_or_sync, a | b)
JUDGE_REDUCE(unsigned, __reduce_xor_sync, a ^ b)
#undef JUDGE_REDUCE
