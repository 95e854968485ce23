// The calls that g++ puts in the submission for its sanitizers, whose own libraries are not linked.
#pragma once

using judge_cpu::Access;
using judge_cpu::Address;

// Generated, in rising order and ending in zero: lines on which a subscript may rightly pass its
// array's bound, as in &row[n] or tile[0][i].
extern "C" const unsigned judge_loose_lines[];

namespace judge_cpu {

// The layouts of g++'s descriptions.
struct SourceLocation {
    const char* file;
    uint32_t line, column;
};
struct TypeDescriptor {
    uint16_t kind, info;
    char name[1];
};
struct TypeMismatch {
    SourceLocation location;
    const TypeDescriptor* type;
    uint8_t log_alignment, use;
};
struct OutOfBounds {
    SourceLocation location;
    const TypeDescriptor *array, *index;
};

}  // namespace judge_cpu

extern "C" {

void __sanitizer_cov_trace_pc() { judge_cpu::spend(1); }

#define ACCESS_HOOKS(size)                                      \
    void __tsan_read##size(void* address) {                     \
        judge_cpu::check<Access::read>(address, size, CALLER);  \
    }                                                           \
    void __tsan_write##size(void* address) {                    \
        judge_cpu::check<Access::write>(address, size, CALLER); \
    }                                                           \
    void __tsan_volatile_read##size(void* address) {            \
        judge_cpu::poll(Address(address), CALLER);              \
        judge_cpu::check<Access::read>(address, size, CALLER);  \
    }                                                           \
    void __tsan_volatile_write##size(void* address) {           \
        judge_cpu::idle_polls = 0;                              \
        judge_cpu::check<Access::write>(address, size, CALLER); \
    }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

void __tsan_read_range(void* address, size_t size) {
    judge_cpu::check<Access::read>(address, size, CALLER);
}
void __tsan_write_range(void* address, size_t size) {
    judge_cpu::check<Access::write>(address, size, CALLER);
}
void __tsan_init() {}
void __tsan_vptr_update(void*, void*) {}

// The compiler's own atomics, on which cuda::atomic and the standard library are built.
#define ATOMIC_UPDATE(bits, T, name, result)                          \
    T __tsan_atomic##bits##_##name(T* address, T value, int) {        \
        T old = judge_cpu::atomic_load(address, sizeof(T));           \
        judge_cpu::atomic_store(address, sizeof(T), result);          \
        return old;                                                   \
    }
#define ATOMIC_COMPARISON(bits, T, name)                                              \
    bool __tsan_atomic##bits##_##name(T* address, T* expected, T value, int, int) {   \
        T old = judge_cpu::atomic_load(address, sizeof(T));                           \
        if (old == *expected) judge_cpu::atomic_store(address, sizeof(T), value);     \
        return std::exchange(*expected, old) == old;                                  \
    }
#define ATOMIC_HOOKS(bits, T)                                \
    T __tsan_atomic##bits##_load(T* address, int) {          \
        return judge_cpu::atomic_load(address, sizeof(T));   \
    }                                                        \
    ATOMIC_UPDATE(bits, T, store, value)                     \
    ATOMIC_UPDATE(bits, T, exchange, value)                  \
    ATOMIC_UPDATE(bits, T, fetch_add, old + value)           \
    ATOMIC_UPDATE(bits, T, fetch_sub, old - value)           \
    ATOMIC_UPDATE(bits, T, fetch_and, old & value)           \
    ATOMIC_UPDATE(bits, T, fetch_or, old | value)            \
    ATOMIC_UPDATE(bits, T, fetch_xor, old ^ value)           \
    ATOMIC_COMPARISON(bits, T, compare_exchange_strong)      \
    ATOMIC_COMPARISON(bits, T, compare_exchange_weak)
ATOMIC_HOOKS(8, uint8_t)
ATOMIC_HOOKS(16, uint16_t)
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)
void __tsan_atomic_thread_fence(int) {
    if (judge_cpu::current) judge_cpu::pause_thread();
}
void __tsan_atomic_signal_fence(int) {}

// A thread's own arrays are not checked: on the card they are usually registers.
void __ubsan_handle_type_mismatch_v1(judge_cpu::TypeMismatch* data, Address address) {
    using namespace judge_cpu;
    // A load, a store, a reference or a member. g++ checks only the reference where a copy has one.
    constexpr int last_access_kind = 3;
    size_t alignment = std::min(size_t(1) << data->log_alignment, size_t(16));
    Region* region = current ? region_near(address) : nullptr;
    if (!region || address % alignment == 0 || data->use > last_access_kind) return;
    fault("memory_error", format("makes a misaligned access: %s needs a multiple of %zu bytes, and "
                                 "is at offset %td of %s",
                                 data->type->name, alignment, ptrdiff_t(address - region->begin),
                                 region->name.c_str()));
}

void __ubsan_handle_out_of_bounds(judge_cpu::OutOfBounds* data, intptr_t index) {
    using namespace judge_cpu;
    const unsigned* loose = judge_loose_lines;
    while (*loose && *loose < data->location.line) ++loose;
    if (!current || *loose == data->location.line || strstr(data->array->name, "][")) return;
    bool is_signed_int = data->index->info == (5 << 1 | 1);
    fault("memory_error", format("uses the index %td in an array of type %s",
                                 is_signed_int ? int(index) : index, data->array->name));
}

// The card shifts every bit out, and takes a float to the nearest integer of the type.
void __ubsan_handle_shift_out_of_bounds(void*, void*, void*) {
    judge_cpu::doubt("shifts an integer by its whole width or more");
}
void __ubsan_handle_float_cast_overflow(void*, void*) {
    judge_cpu::doubt("converts a float to an integer type that cannot hold it");
}

void __ubsan_handle_missing_return(void*) {
    judge_cpu::fault(
        "needs_gpu",
        "leaves a function without returning its value; C++ does not define what follows");
}

// The stack is damaged, so there is no backtrace.
void __stack_chk_fail() {
    using namespace judge_cpu;
    stop(current ? "memory_error" : "runtime_error",
         place(CALLER) + ": " + who() +
             " has written past the end of a local array in this function");
}

}  // extern "C"
