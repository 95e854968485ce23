// The host waits for a flag that nothing sets. So that it cannot run for good, it gives up after 50
// seconds.

#include <time.h>

volatile bool ready = false;

extern "C" void solve(const float* Q, const float* K, const float* V, float* output, int M, int d) {
    const time_t start = time(nullptr);
    while (!ready && time(nullptr) - start < 50) {
    }
}
