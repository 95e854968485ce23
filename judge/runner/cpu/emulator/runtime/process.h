// The ways in which a submission can end or stall its process, each turned into a reason.
#pragma once

namespace judge_cpu {

static void on_signal(int number, siginfo_t* details, void*) {
    Address address = Address(details->si_addr);
    if (number == SIGABRT) fault("runtime_error", "aborted");
    if (!current) {
        Region* region = number == SIGSEGV && !in_program(address) ? region_near(address) : nullptr;
        fault("runtime_error",
              format("crashed (%s)", strsignal(number)) + (region ? " near " + region->name : ""));
    }
    // The card raises none of these, or would have stopped at an access that was checked first.
    if (number == SIGFPE)
        fault("needs_gpu",
              "divides an integer by zero, which gives an unspecified value on a card");
    if (on_a_stack(address))
        fault("memory_error", "overflows its stack, or goes far outside a local array");
    fault("needs_gpu", format("does something that the CPU cannot follow (%s)", strsignal(number)));
}

// A loop with nothing in it is one jump to itself, in which g++ counts no step.
static void on_tick(int, siginfo_t*, void* context) {
    const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
    auto next = reinterpret_cast<const volatile uint8_t*>(machine.gregs[REG_RIP]);
    if (next[0] == 0xEB && next[1] == 0xFE) out_of_steps();
#else
    if (*reinterpret_cast<const uint32_t*>(machine.pc) == 0x14000000) out_of_steps();
#endif
}

// Printing takes steps too, so that a loop of it ends as soon as any other.
static void count_printing() {
    auto print = [](void*, const char* text, size_t size) {
        return write(STDOUT_FILENO, text, size);
    };
    stdout = stderr = fopencookie(nullptr, "w", {nullptr, print});
    setvbuf(stdout, nullptr, _IOLBF, 0);
}

static void catch_endings() {
    constexpr size_t size = 1 << 18;
    stack_t own_stack{reserve(size), 0, size};
    sigaltstack(&own_stack, nullptr);
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
        sigaction(number, &action, nullptr);
    action.sa_sigaction = on_tick;
    action.sa_flags |= SA_RESTART;
    sigaction(SIGVTALRM, &action, nullptr);
    constexpr timeval tick{0, 50'000};
    const itimerval ticking{tick, tick};
    setitimer(ITIMER_VIRTUAL, &ticking, nullptr);
    on_exit([](int status, void*) { fault("runtime_error", format("called exit(%d)", status)); },
            nullptr);
    here();  // The first backtrace loads a library, which a signal handler must not.
}

}  // namespace judge_cpu

extern "C" {

void __assert_fail(const char* condition, const char*, unsigned, const char*) noexcept {
    fault("runtime_error", format("failed the assertion `%s`", condition));
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
    spend(1000 + std::min<size_t>(size, 1 << 20));
    return syscall(SYS_write, descriptor, bytes, size);
}

int pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) noexcept {
    fault("needs_gpu", "starts a host thread, which is not emulated");
}

}  // extern "C"
