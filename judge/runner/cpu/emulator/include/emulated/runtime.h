// All that a translated submission may ask of the runtime. Both sides include this file.
#pragma once

#include <cstddef>
#include <cstdint>

// The toolkit's plain C declarations: vector types, enumerations and the runtime's prototypes.
// A prototype that runtime/ does not define fails at link time, and is reported by name.
#include <vector_functions.h>

// The runtime takes a caller's source line from its return address, so wrappers leave no frame.
#define JUDGE_INLINE inline __attribute__((always_inline))

namespace judge_cpu {

enum class Space { input, output, allocation, managed, variable, shared };

// Unused bytes on each side of a buffer, so that an overrun is still attributed to it.
constexpr size_t margin = 1 << 18;

constexpr size_t dynamic_capacity = 1 << 20;
extern struct DynamicShared {
    char before[margin];
    alignas(1024) char bytes[dynamic_capacity];
    char after[margin];
} dynamic_shared;

void declare(const volatile void* address, size_t size, size_t margin, Space, const char* name);

// Calls a kernel of some type, given the address of each argument.
using Caller = void (*)(const void* kernel, void** slots);

// A kernel says this first. It returns at once, with no look at its arguments, if the runtime has
// only called it to hear this.
bool only_describing(unsigned most_threads, Caller);
// Otherwise it stages its body, with the arguments captured; `launch` then runs it.
void stage(void (*thread)(const void*), const void* closure, size_t size);
void launch(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = nullptr);
void launch(const cudaLaunchConfig_t&);
void measure_frame();  // Of its caller, which holds the kernel's local arrays.

struct Tally {
    int arrived, agreed;
};
Tally barrier(bool predicate);

enum class Collective { sync, shuffle, alike, ballot, match };
uint64_t collective(Collective, unsigned mask, uint64_t value = 0, unsigned source = 0);
unsigned converged_lanes(int line);
unsigned thread_rank() __attribute__((const));
void pause_thread();

// No other thread runs between the two halves of an atomic operation.
uint64_t atomic_load(const volatile void* address, size_t size);
void atomic_store(volatile void* address, size_t size, uint64_t bits);

uint64_t cycles();
[[noreturn]] void trap();

// Rounding modes are those of cudaRoundMode. A format is given by its fraction's width.
enum class Arithmetic { add, multiply, divide, root, fused };
float rounded(Arithmetic, cudaRoundMode, float a, float b, float c) __attribute__((const));
double rounded(Arithmetic, cudaRoundMode, double a, double b, double c) __attribute__((const));
float to_float(long double value, cudaRoundMode) __attribute__((const));
long double to_integer(double, cudaRoundMode, long double low, long double high)
    __attribute__((const));
template <int fraction> uint16_t narrow(double value, cudaRoundMode) __attribute__((const));
template <int fraction> float widen(uint16_t bits) __attribute__((const));

}  // namespace judge_cpu

// Generated for each submission: the call of `solve`, or the kernels that its plan names. The table
// follows the submission, so it uses only names that its macros will not have taken.
using judge_entry = void (*)(void** slots);
extern judge_entry judge_entries[];

// The translator renames memcpy and its kin to these, which check their ranges.
void* judge_memcpy(void* to, const void* from, size_t size);
void* judge_memmove(void* to, const void* from, size_t size);
void* judge_memset(void* to, int byte, size_t size);
