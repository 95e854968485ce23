// Stacks, and the switch between them. swapcontext would make two system calls for each.
#pragma once

// Saves the callee-saved registers on this stack and its top in *from, then resumes `to`.
extern "C" void judge_switch(void** from, void* to);
// A new fiber's first return address. It calls the function in the first saved register.
extern "C" void judge_fiber_base();

#if defined(__x86_64__)
asm(R"(
    .text
judge_switch:
    push %rbp; push %r15; push %r14; push %r13; push %r12; push %rbx
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %rbx; pop %r12; pop %r13; pop %r14; pop %r15; pop %rbp
    ret
    .cfi_startproc
    .cfi_undefined rip
    nop
judge_fiber_base:
    call *%rbx
    ud2
    .cfi_endproc
)");
constexpr int frame_words = 7, return_word = 6;
#elif defined(__aarch64__)
asm(R"(
    .text
    .balign 4
judge_switch:
    sub sp, sp, #160
    stp x19, x20, [sp, #0];  stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]
    stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]
    stp d8, d9, [sp, #96];   stp d10, d11, [sp, #112]
    stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #0];  ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]
    ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]
    ldp d8, d9, [sp, #96];   ldp d10, d11, [sp, #112]
    ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
    add sp, sp, #160
    ret
    .cfi_startproc
    .cfi_undefined x30
    nop
judge_fiber_base:
    blr x19
    brk #0
    .cfi_endproc
)");
constexpr int frame_words = 20, return_word = 11;
#else
#error CUDA 13 exists only for x86-64 and AArch64
#endif

namespace judge_cpu {

// A thread may have 512 KiB of local memory. The guard is a whole page at any page size.
constexpr size_t stack_guard = 64 << 10, stack_size = 704 << 10;
constexpr size_t stack_spacing = stack_guard + stack_size;
constexpr size_t most_fibers = 8192;

static Address stacks;
static Thread fibers[most_fibers];

static inline bool on_a_stack(Address address) {
    return address - stacks < most_fibers * stack_spacing;
}

static void make_stack(Thread& thread) {
    size_t number = &thread - fibers;
    char* bottom = reinterpret_cast<char*>(stacks + number * stack_spacing + stack_guard);
    mprotect(bottom, stack_size, PROT_READ | PROT_WRITE);
    // Staggered, or every stack's top would compete for the same sets of the cache.
    thread.stack = bottom + stack_size - number * 9 % 1024 * 64;
}

static void* first_context(Thread& thread, void (*function)()) {
    void** frame = reinterpret_cast<void**>(thread.stack) - frame_words;
    frame[0] = reinterpret_cast<void*>(function);
    frame[return_word] = reinterpret_cast<void*>(judge_fiber_base);
    return frame;
}

}  // namespace judge_cpu
