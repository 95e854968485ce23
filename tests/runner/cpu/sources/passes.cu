// Each mode asserts that host code and kernels each read this file as their own pass does.
#include <assert.h>

#include <nv/target>
#include <vector>

enum Mode { functions, constants, variables, kernel_addresses, host_state, past_shared, by_name };

#ifdef __CUDA_ARCH__
#define SIDE 'd'
constexpr char side_constant = 'd';
typedef double Wide;
__device__ char defined_twice() { return 'd'; }
#else
#define SIDE 'h'
constexpr char side_constant = 'h';
typedef float Wide;
__host__ __device__ char defined_twice() { return 'h'; }
#endif

__host__ __device__ inline char side() { return SIDE; }
__host__ __device__ __noinline__ char by_target() {
    NV_IF_ELSE_TARGET(NV_IS_DEVICE, (return 'd';), (return 'h';))
}
template <class T> struct Sided {
    static constexpr char value = SIDE;
    __host__ __device__ __noinline__ T get() const { return side(); }
};
template <char side> __host__ __device__ __noinline__ char echo() { return side; }
__host__ __device__ int warps() {
#if __CUDA_ARCH__ >= 700
    return blockDim.x / 32;
#else
    return 4;
#endif
}
__device__ int neighbour(int value) {
#if __CUDA_ARCH__ >= 700
    return __shfl_down_sync(0xffffffff, value, 1);
#else
    return __shfl_down(value, 1);
#endif
}

__host__ __device__ void check_functions(char own) {
    assert(side() == own && by_target() == own && defined_twice() == own);
    assert(Sided<int>().get() == own);
}
__host__ __device__ void check_constants(char own) {
    assert(side_constant == own && Sided<int>::value == own && echo<SIDE>() == own);
    assert(sizeof(Wide) == (own == 'd' ? 8 : 4));
}

static __global__ void put(float* to, int value) { *to = value; }
namespace {
template <int WARPS> __global__ void __launch_bounds__(32 * WARPS) use_functions() {
    check_functions('d');
    __shared__ int kept[32 * WARPS];
    kept[threadIdx.x] = neighbour(threadIdx.x);
    __syncthreads();
    assert(WARPS == 4 && warps() == 4 && kept[5] == 6);
}
}  // namespace
template <class F> __global__ void apply(F function) { function(); }

namespace {
__device__ float hidden[4];
}
__constant__ int scale = 3;
static __constant__ const float* source;
__device__ struct { int count; } record;
__device__ float twice(float x) { return 2 * x; }
__device__ float (*chosen)(float) = twice;
__global__ void use_variables(float (*function)(float), const float* address) {
    assert(address == hidden && hidden[1] == 1);
    record.count = function(source[5] * scale);
}

void check_variables(const float* X) {
    const int seven = 7;
    float (*function)(float), *address;
    int count;
    cudaMemcpyToSymbol(scale, &seven, sizeof seven);
    cudaMemcpyToSymbol(source, &X, sizeof X);
    cudaMemcpyToSymbol(hidden, X, sizeof hidden, 0, cudaMemcpyDeviceToDevice);
    cudaMemcpyFromSymbol(&function, chosen, sizeof function);
    cudaGetSymbolAddress((void**)&address, hidden);
    use_variables<<<1, 1>>>(function, address);
    cudaMemcpyFromSymbol(&count, record, sizeof count);
    assert(count == 70);
}

__global__ void make_a_mistake(float* address, int index) {
    __shared__ float few[4];
    (address ? address : few)[index] = 1;  // the mistake
}

// In the device's pass this would divide by zero.
static const std::vector<int> made_at_start(128 / warps(), side());

extern "C" void solve(const float* X, float* Y, int N, int mode) {
    switch (mode) {
        case functions:
            check_functions('h');
            if (side() == 'h') use_functions<4><<<2, 32 * warps()>>>();
            break;
        case constants:
            check_constants('h');
            apply<<<1, 1>>>([=] __host__ __device__() { check_constants(N ? 'd' : 0); });
            break;
        case variables: check_variables(X); break;
        case kernel_addresses: {
            const void* kernel = (const void*)use_functions<4>;
            cudaFuncAttributes attributes;
            cudaFuncGetAttributes(&attributes, kernel);
            assert(attributes.maxThreadsPerBlock == 128 && attributes.sharedSizeBytes == 512);
            cudaLaunchKernel(kernel, 1, 128, nullptr, 0, 0);
            break;
        }
        case past_shared: make_a_mistake<<<1, 1>>>(nullptr, 4); break;
        case by_name: make_a_mistake<<<1, 1>>>(hidden, 0); break;
        case host_state: assert(made_at_start == std::vector<int>(32, 'h')); break;
    }
    put<<<1, 1>>>(Y, 1000 + mode);
}
