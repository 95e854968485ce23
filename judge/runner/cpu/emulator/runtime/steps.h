// Counts a call's steps. When they run out, it says whether they seem to go on an endless loop.
#pragma once

namespace judge_cpu {

static int64_t steps_left_at_progress;
// The pieces of memory, of 64 KiB each, that this call has used.
static std::bitset<1 << 16> pieces_used;

static void allow_steps(int64_t count) {
    steps_left = step_limit = steps_left_at_progress = count;
    pieces_used.reset();
}

static uint64_t steps_taken() { return step_limit - steps_left; }

// A block has ended, or a kernel has read the clock, which has a limit of its own.
static void note_progress() { steps_left_at_progress = steps_left; }

static inline void note_use(Address address) {
    pieces_used[(address >> 16) % pieces_used.size()] = true;
}

// A large grid, many launches and the filling of megabytes all take a card no time to speak of.
[[noreturn]] __attribute__((noinline, cold)) static void out_of_steps() {
    constexpr size_t few_pieces = 64;
    bool stuck = steps_left_at_progress > step_limit / 2 && pieces_used.count() < few_pieces;
    stop(stuck ? "stuck" : "busy", here());
}

static inline void spend(int64_t steps) {
    if (__builtin_expect((steps_left -= steps) < 0, 0)) out_of_steps();
}

}  // namespace judge_cpu
