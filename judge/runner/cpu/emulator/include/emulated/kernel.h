// What the translator turns kernels into, and what all of them use.
#pragma once

#include "runtime.h"

// Constant for each thread; the runtime rewrites them whenever it changes thread.
extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
constexpr int warpSize = 32;

// A compile error only where a call survives, so unused assembly does no harm.
void judge_inline_assembly() __attribute__((error("inline PTX")));

namespace std {
using ::judge_memcpy;
using ::judge_memmove;
using ::judge_memset;
}  // namespace std

namespace judge_cpu {

template <class To, class From> JUDGE_INLINE To from_bits(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

// Each thread works on its own copy of the arguments.
template <class Body> void run_thread(const void* closure) {
    measure_frame();
    Body own = *static_cast<const Body*>(closure);
    own();
}

template <class Body> JUDGE_INLINE void kernel(const Body& body) {
    stage(run_thread<Body>, &body, sizeof body);
}

constexpr unsigned launch_bounds(unsigned threads = 1024, unsigned = 0, unsigned = 0) {
    return threads;
}

template <class... P, size_t... i>
void invoke(void (*function)(P...), void** slots, std::index_sequence<i...>) {
    function(*static_cast<P*>(slots[i])...);
}
template <class... P> void invoke(void (*function)(P...), void** slots) {
    invoke(function, slots, std::index_sequence_for<P...>{});
}
template <class Function> void call_as(const void* kernel, void** slots) {
    invoke(reinterpret_cast<Function*>(kernel), slots);
}

}  // namespace judge_cpu

template <auto kernel> void judge_kernel_entry(void** slots) { judge_cpu::invoke(kernel, slots); }

JUDGE_INLINE void __syncthreads() { judge_cpu::barrier(false); }
JUDGE_INLINE int __syncthreads_count(int predicate) { return judge_cpu::barrier(predicate).agreed; }
JUDGE_INLINE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) > 0; }
JUDGE_INLINE int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }

// Memory is sequentially consistent here, so a fence only lets other threads run.
JUDGE_INLINE void __threadfence() { judge_cpu::pause_thread(); }
JUDGE_INLINE void __threadfence_block() { judge_cpu::pause_thread(); }
JUDGE_INLINE void __threadfence_system() { judge_cpu::pause_thread(); }
JUDGE_INLINE void __nanosleep(unsigned) { judge_cpu::pause_thread(); }
JUDGE_INLINE void __trap() { judge_cpu::trap(); }
JUDGE_INLINE void __brkpt() { judge_cpu::trap(); }
JUDGE_INLINE long long clock64() { return judge_cpu::cycles(); }

// Only inline PTX has a use for these.
inline size_t __cvta_generic_to_shared(const void* address) { return size_t(address); }
inline size_t __cvta_generic_to_global(const void* address) { return size_t(address); }

#define JUDGE_LOAD(name) \
    template <class T> JUDGE_INLINE T name(const T* address) { return *address; }
JUDGE_LOAD(__ldg)
JUDGE_LOAD(__ldca)
JUDGE_LOAD(__ldcg)
JUDGE_LOAD(__ldcs)
JUDGE_LOAD(__ldlu)
JUDGE_LOAD(__ldcv)
#undef JUDGE_LOAD

#define JUDGE_STORE(name)                                                          \
    template <class T> JUDGE_INLINE void name(T* address, std::decay_t<T> value) { \
        *address = value;                                                          \
    }
JUDGE_STORE(__stwb)
JUDGE_STORE(__stcg)
JUDGE_STORE(__stcs)
JUDGE_STORE(__stwt)
#undef JUDGE_STORE

// An asynchronous copy may finish at any time before its wait; here it finishes at once.
JUDGE_INLINE void __pipeline_memcpy_async(void* to, const void* from, size_t size,
                                          size_t zeros = 0) {
    if (zeros) {
        judge_memcpy(to, from, size - zeros);
        judge_memset(static_cast<char*>(to) + size - zeros, 0, zeros);
    } else if (size == 16) {
        *static_cast<int4*>(to) = *static_cast<const int4*>(from);
    } else if (size == 8) {
        *static_cast<int2*>(to) = *static_cast<const int2*>(from);
    } else {
        *static_cast<int*>(to) = *static_cast<const int*>(from);
    }
}
JUDGE_INLINE void __pipeline_commit() {}
JUDGE_INLINE void __pipeline_wait_prior(size_t) {}
