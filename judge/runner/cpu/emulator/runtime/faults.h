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

// `kind` is a verdict, or "stuck" or "busy" for the work limit.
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

static char* reserve(size_t size, int protection = PROT_READ | PROT_WRITE) {
    void* pages =
        mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        stop("needs_gpu", format("this machine cannot reserve %zu bytes", size));
    return static_cast<char*>(pages);
}

void trap() { fault("runtime_error", "called __trap()"); }

}  // namespace judge_cpu
