// Ends the run with a reason. In a message, {address,...} stands for a line of the submission.
#pragma once

namespace judge_cpu {

static FILE* replies;

__attribute__((format(printf, 1, 2))) static std::string format(const char* pattern, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    return text;
}

// One before a return address lies within the call.
static std::string place(Address return_address) { return format("{%zx}", return_address - 1); }

static std::string here() {
    void* frames[24];
    std::string places;
    for (int i = 0, count = backtrace(frames, 24); i < count; ++i) {
        places += format("%s%zx", i ? "," : "", Address(frames[i]) - 1);
    }
    return "{" + places + "}";
}

static std::string coordinates(uint3 index, dim3 extent) {
    if (extent.z > 1) return format("(%u, %u, %u)", index.x, index.y, index.z);
    return extent.y > 1 ? format("(%u, %u)", index.x, index.y) : format("%u", index.x);
}

static std::string who() {
    if (!current) return "host code";
    return "thread " + coordinates(current->index, blockDim) + " of block " +
           coordinates(blockIdx, gridDim);
}

// `kind` is a verdict, or "steps" or "blocks" for the work limit.
[[noreturn]] static void stop(const char* kind, std::string message) {
    std::replace(message.begin(), message.end(), '\n', ' ');
    steps_left = INT64_MAX;  // Printing takes steps.
    fflush(stdout);
    fprintf(replies, "stop %s %s\n", kind, message.c_str());
    fflush(replies);
    _exit(0);
}

[[noreturn]] static void fault(const char* kind, const std::string& what) {
    stop(kind, here() + ": " + who() + " " + what);
}

static bool doubted;

// For what C++ leaves undefined, and the card and the CPU each settle in their own way. The result
// may go unused, so the call goes on; but if it then fails, the submission is not blamed.
static void doubt(const char* what) {
    if (!current || std::exchange(doubted, true)) return;
    fprintf(replies, "doubt %s: %s %s\n", here().c_str(), who().c_str(), what);
    fflush(replies);
}

// A grid is finite, so steps spread over its many short blocks are no sign of an endless loop.
[[noreturn]] __attribute__((noinline, cold)) static void out_of_steps() {
    bool wide = steps_left_at_launch > step_limit / 2 && steps_left_at_block < step_limit / 16;
    stop(wide ? "blocks" : "steps", here());
}

static inline void spend(int64_t steps) {
    if (__builtin_expect((steps_left -= steps) < 0, 0)) out_of_steps();
}

static char* reserve(size_t size, int protection = PROT_READ | PROT_WRITE) {
    void* pages =
        mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        stop("needs_gpu", format("this machine cannot reserve %zu bytes", size));
    return static_cast<char*>(pages);
}

static uint64_t steps_taken() { return step_limit - steps_left; }

// Each reading is well after the last, so a kernel that waits on the clock takes few steps.
uint64_t cycles() {
    constexpr double per_reading = 1000, per_second = 2e9;
    static uint64_t count;
    if (current && ++current->clock_readings * per_reading > card.time_limit * per_second) {
        fault("time_limit",
              format("waits on the clock for longer than the time limit of %g s", card.time_limit));
    }
    return count += per_reading;
}

void trap() { fault("runtime_error", "called __trap()"); }

}  // namespace judge_cpu
