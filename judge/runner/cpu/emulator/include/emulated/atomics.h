// Atomic operations, in all three scopes.
#pragma once

#include "kernel.h"

#define JUDGE_ATOMIC_NAMED(T, name, result, ...)                                                \
    JUDGE_INLINE T name(T* address, __VA_ARGS__) {                                              \
        T old = judge_cpu::from_bits<T>(judge_cpu::atomic_load(address, sizeof(T)));            \
        judge_cpu::atomic_store(address, sizeof(T), judge_cpu::from_bits<uint64_t, T>(result)); \
        return old;                                                                             \
    }
#define JUDGE_ATOMIC_SCOPES(T, name, ...)            \
    JUDGE_ATOMIC_NAMED(T, name, __VA_ARGS__)         \
    JUDGE_ATOMIC_NAMED(T, name##_block, __VA_ARGS__) \
    JUDGE_ATOMIC_NAMED(T, name##_system, __VA_ARGS__)
#define JUDGE_ATOMIC(T, name, result) JUDGE_ATOMIC_SCOPES(T, name, result, T value)

#define JUDGE_ATOMIC_EXTREMES(T)                          \
    JUDGE_ATOMIC(T, atomicMin, value < old ? value : old) \
    JUDGE_ATOMIC(T, atomicMax, value > old ? value : old)
#define JUDGE_ATOMIC_CAS(T) \
    JUDGE_ATOMIC_SCOPES(T, atomicCAS, old == expected ? value : old, T expected, T value)
#define JUDGE_ATOMIC_INTEGER(T)             \
    JUDGE_ATOMIC(T, atomicAdd, old + value) \
    JUDGE_ATOMIC(T, atomicExch, value)      \
    JUDGE_ATOMIC(T, atomicAnd, old& value)  \
    JUDGE_ATOMIC(T, atomicOr, old | value)  \
    JUDGE_ATOMIC(T, atomicXor, old ^ value) \
    JUDGE_ATOMIC_EXTREMES(T)                \
    JUDGE_ATOMIC_CAS(T)

JUDGE_ATOMIC_INTEGER(int)
JUDGE_ATOMIC_INTEGER(unsigned)
JUDGE_ATOMIC_INTEGER(unsigned long long)
JUDGE_ATOMIC_EXTREMES(long long)
JUDGE_ATOMIC_CAS(unsigned short)
JUDGE_ATOMIC(int, atomicSub, old - value)
JUDGE_ATOMIC(unsigned, atomicSub, old - value)
JUDGE_ATOMIC(unsigned, atomicInc, old >= value ? 0 : old + 1)
JUDGE_ATOMIC(unsigned, atomicDec, old == 0 || old > value ? value : old - 1)
JUDGE_ATOMIC(float, atomicAdd, old + value)
JUDGE_ATOMIC(float, atomicExch, value)
JUDGE_ATOMIC(double, atomicAdd, old + value)
JUDGE_ATOMIC(float2, atomicAdd, make_float2(old.x + value.x, old.y + value.y))

// Vector sums are atomic element by element.
JUDGE_INLINE float4 atomicAdd(float4* address, float4 value) {
    return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y),
            atomicAdd(&address->z, value.z), atomicAdd(&address->w, value.w)};
}
