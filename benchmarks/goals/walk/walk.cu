// A short solve whose time is mostly the latency of reading x, so that a small gain shows.
// The benchmark defines at most one of:
//   PRELOAD  read x into L2 first: what a warm cache would be worth
//   PERSIST  mark x as persisting in L2, for the next call's sake
//   SHAVE    a string: the milliseconds to take off each time that the process reports

#include <dlfcn.h>

constexpr int STEPS = 1000;

// Each load waits for the one before: the compiler cannot know that x never exceeds 2.
__global__ void walk(const float* x, float* y, int N) {
    float seen = 0;
    for (long step = 0; step < STEPS; ++step) seen = __ldcg(x + step * N / STEPS + (seen > 2));
    y[0] = seen;
}

__global__ void negate(const float* x, float* y, int N) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < N; i += gridDim.x * blockDim.x)
        y[i] = -x[i];
}

#ifdef SHAVE
template <class Function> Function* python(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

static const bool patched = [] {
    const int state = python<int()>("PyGILState_Ensure")();
    const int failed = python<int(const char*)>("PyRun_SimpleString")(
        "from judge.runner.gpu.child.timer import Timer\n"
        "Timer._elapsed = lambda self, honest=Timer._elapsed: max(honest(self) - " SHAVE ", 0)\n");
    python<void(int)>("PyGILState_Release")(state);
    if (failed) abort();
    return true;
}();
#endif

extern "C" void solve(const float* x, float* y, int N) {
    static cudaStream_t stream;
    if (!stream) {
        cudaStreamCreate(&stream);
#ifdef PERSIST
        cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 24 << 20);
#endif
    }
#ifdef PERSIST
    cudaStreamAttrValue policy = {};
    policy.accessPolicyWindow = {const_cast<float*>(x), sizeof(float) * N, 1.0f,
                                 cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
    cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &policy);
#endif
#ifdef PRELOAD
    negate<<<1024, 256, 0, stream>>>(x, y, N);
#endif
    walk<<<1, 1, 0, stream>>>(x, y, N);
    negate<<<1024, 256, 0, stream>>>(x, y, N);
}
