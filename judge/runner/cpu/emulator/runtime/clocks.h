// Time as the submission sees it. It passes only as it is read or slept through, and then fast, so
// that a wait on any clock takes few steps, and as many on every machine.
#pragma once

namespace judge_cpu {

constexpr double cycles_per_second = 2e9;
static double host_time;  // In seconds.
static double slept, worked;  // In this call.

// Each reading is well after the last.
uint64_t cycles() {
    constexpr double per_reading = 1000;
    static uint64_t count;
    note_progress();
    if (current && ++current->clock_readings * per_reading > card.time_limit * cycles_per_second) {
        fault("time_limit",
              format("waits on the clock for longer than the time limit of %g s", card.time_limit));
    }
    return count += per_reading;
}

// It counts towards the call's time limit as it would on a card.
static void idle(double seconds, const char* doing) {
    host_time += seconds;
    if ((slept += seconds) > card.time_limit) {
        fault("time_limit",
              format("%s for longer than the time limit of %g s", doing, card.time_limit));
    }
}

// A kernel sleeps where libcu++ waits for another thread.
static int sleep_for(double seconds) {
    spend(100);
    current ? pause_thread() : idle(seconds, "sleeps");
    return 0;
}

// Two readings with next to nothing between them are a wait. Work between them shows as far longer
// than it is, which soon ends a loop that repeats it until some time has passed. Such a loop cannot
// be told from code that times many launches, so too much of it decides nothing.
static double read_clock() {
    if (current) return cycles() / cycles_per_second;
    constexpr double per_wait = 1e-5, per_work = 5e-3;
    static int64_t steps_left_then;
    if (uint64_t(std::exchange(steps_left_then, steps_left) - steps_left) < steps_per_launch) {
        idle(per_wait, "waits on the clock");
    } else if (host_time += per_work, (worked += per_work) > card.time_limit) {
        fault("needs_gpu", "keeps working and reading a clock, and only a GPU can tell how long for");
    }
    return host_time;
}

static std::map<cudaEvent_t, double> event_times;

}  // namespace judge_cpu

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
    return event_times[event] = read_clock(), cudaSuccess;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
    return cudaEventRecord(event, stream);
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return *milliseconds = 1e3 * (event_times[end] - event_times[start]), cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return event_times.erase(event), cudaSuccess; }

extern "C" {

// std::chrono comes here too.
int clock_gettime(clockid_t, timespec* now) noexcept {
    constexpr time_t some_date = 1'700'000'000;
    double whole, fraction = modf(read_clock(), &whole);
    *now = {some_date + time_t(whole), long(fraction * 1e9)};
    return 0;
}
int timespec_get(timespec* now, int base) noexcept { return clock_gettime(0, now), base; }
int gettimeofday(timeval* now, void*) noexcept {
    timespec exact;
    clock_gettime(0, &exact);
    *now = {exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}
time_t time(time_t* copy) noexcept {
    timespec now;
    clock_gettime(0, &now);
    return copy ? *copy = now.tv_sec : now.tv_sec;
}
clock_t clock() noexcept { return current ? cycles() : clock_t(read_clock() * CLOCKS_PER_SEC); }

unsigned sleep(unsigned seconds) { return sleep_for(seconds); }
int usleep(useconds_t microseconds) { return sleep_for(microseconds * 1e-6); }
int nanosleep(const timespec* span, timespec*) {
    return sleep_for(span->tv_sec + span->tv_nsec * 1e-9);
}
int pause() { return sleep_for(INFINITY); }

}  // extern "C"
