// A kernel waits for a flag that nothing sets. So that it cannot hold a card for good, it gives up
// after 5e10 cycles, about half a minute.

/* judge
launches:
  - kernel: attend
    grid: [1]
    block: [1]
    args: [output]
*/

__device__ volatile int ready = 0;

__global__ void attend(float* output) {
    const long long start = clock64();
    while (!ready && clock64() - start < 50'000'000'000) {
    }
    output[0] = 0.0f;
}
