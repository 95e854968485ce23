// Each mode makes one mistake, on the line that ends with its name.
#include <assert.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum Mode {
    read_past_input, write_before_output, past_static_shared, past_dynamic_shared, past_variable,
    past_local_array, through_local_pointer, in_called_function, after_free, host_pointer,
    misaligned_load, misaligned_reference, misaligned_ldg, unset_local,
    misaligned_shared_store, long_memset, changed_input, variable_as_argument,
    variable_to_memset, after_wide_shift, wide_shift, large_float, computed_from_poison,
    too_many_threads, over_launch_bounds, grid_too_tall, empty_grid, no_opt_in, static_and_dynamic,
    opt_in_too_large, freed_twice, failed_assertion, trapped, exits, aborts, host_reads_device,
    too_much_scratch, too_much_host_memory, shuffle_against_barrier, masks_disagree, long_sleep,
    waits_on_clock, grid_barrier, divides_by_zero,
    endless_kernel, endless_barriers, endless_host, endless_printing, unanswered_wait, wide_grid,
    host_waits_on_clock, works_for_a_minute, many_launches, host_fills, one_block_fills,
    all_wait_on_clock, ends_in_order,
    restored_input, large_scratch, poison, none
};

__device__ float variable[100];
__device__ unsigned arrived;
__device__ volatile int never_set;

__device__ __noinline__ float element(const float* values, int index) {
    return values[index];  // in_called_function
}
__device__ __noinline__ void fill(float* values, int count) {
    for (int i = 0; i < count; ++i) values[i] = i;
}
__device__ __noinline__ float overrun(int count) {
    float few[8];
    fill(few, count);
    return few[1];
}  // through_local_pointer

__global__ void kernel(float* X, float* Y, int N, int mode, float* other) {
    __shared__ float tile[16][16];
    extern __shared__ float dynamic[];
    const int t = threadIdx.x;
    float own[4] = {};
    switch (mode) {
        case read_past_input: Y[t] = X[N - 63 + t]; break;  // read_past_input
        case write_before_output: Y[t - 1] = 0; break;  // write_before_output
        case past_static_shared: tile[t][0] = 1; break;  // past_static_shared
        case past_dynamic_shared: dynamic[t] = 1; break;  // past_dynamic_shared
        case past_variable: (variable + 90)[t] = 1; break;  // past_variable
        case past_local_array: own[t] = 1, Y[t] = own[N % 4]; break;  // past_local_array
        case through_local_pointer: Y[t] = overrun(N / 16); break;
        case in_called_function: Y[t] = element(X, N); break;
        case after_free: Y[t] = *other; break;  // after_free
        case host_pointer: *other = 1; break;  // host_pointer
        case misaligned_load: { float4 v = *(float4*)(X + 2 * t); Y[t] = v.x + v.w; } break;  // misaligned_load
        case misaligned_reference: { float4 v = (const float4&)X[t]; Y[t] = v.x + v.w; } break;  // misaligned_reference
        case misaligned_ldg: Y[t] = __ldg((float2*)(X + t)).y; break;  // misaligned_ldg
        case unset_local: { float sums[64]; for (int i = 0; i < 64; ++i) sums[(i + N) % 64] += 1; Y[t] = sums[t]; } break;
        case misaligned_shared_store: *(float2*)&tile[0][t] = {1, 2}; break;  // misaligned_shared_store
        case changed_input: if (t == 9) X[t] = -1; break;  // changed_input
        case restored_input: X[t] += 1, __syncthreads(), X[t] -= 1; break;
        case failed_assertion: assert(t < 40); break;  // failed_assertion
        case trapped: __trap();  // trapped
        case shuffle_against_barrier:
            if (t < 8) Y[t] = __shfl_down_sync(0xffffffff, X[t], 1);  // shuffle_against_barrier
            __syncthreads();  // the barrier
            break;
        case masks_disagree: __syncwarp(t == 1 ? 0x7 : t ? 0x6 | 1 << t % 32 | 8 : 0x3); break;  // masks_disagree
        case waits_on_clock: for (long long start = clock64(); clock64() - start < 1e11;) {} break;  // waits_on_clock
        case grid_barrier:
            if (t == 0) atomicAdd(&arrived, 1);
            while (*(volatile unsigned*)&arrived < gridDim.x) {}  // grid_barrier
            break;
        case divides_by_zero: Y[t] = N / t; break;  // divides_by_zero
        case endless_kernel: while (N) Y[t] += X[t]; break;  // endless_kernel
        case endless_barriers: while (N) __syncthreads(); break;  // endless_barriers
        case unanswered_wait: while (!never_set) {} break;  // unanswered_wait
        case one_block_fills: for (int i = t; i < 1 << 24; i += 64) other[i] = 1; break;
        case all_wait_on_clock: for (long long start = clock64(); clock64() - start < 2e9;) {} break;
        case ends_in_order:
            if (t == 0) tile[0][0] = 1;
            for (float ready = tile[0][0]; ready != 1;) Y[t] += 1;  // ends_in_order
            break;
        case variable_as_argument: other[t] = 1; break;  // variable_as_argument
        case after_wide_shift: Y[1 - 2 * int(1u << N / 8)] = 0; break;  // after_wide_shift
        case wide_shift: Y[t] = (1u << N / 8) - 1; break;  // wide_shift
        case large_float: Y[t] = int(1e20f * N); break;  // large_float
        case computed_from_poison: if (!blockIdx.x) Y[t] += X[t]; break;
        case poison: if (t == 0) Y[0] = tile[3][3], Y[1] = dynamic[3], Y[2] = other[3]; break;
    }
}

__global__ void __launch_bounds__(128) bounded() {}

extern "C" void solve(float* X, float* Y, int N, int mode) {
    float on_host = 0, *other = &on_host;
    auto opt_in = cudaFuncAttributeMaxDynamicSharedMemorySize;
    switch (mode) {
        case after_free: cudaMalloc(&other, 16), cudaFree(other); break;  // the allocation
        case variable_as_argument: other = variable; break;
        case variable_to_memset: cudaMemset(variable, 0, 4); return;  // variable_to_memset
        case long_memset: cudaMemset(Y, 0, 4 * N + 4); return;  // long_memset
        case too_many_threads: bounded<<<1, dim3(64, 32)>>>(); return;  // too_many_threads
        case over_launch_bounds: bounded<<<1, 256>>>(); return;  // over_launch_bounds
        case grid_too_tall: bounded<<<dim3(1, 65536), 1>>>(); return;  // grid_too_tall
        case empty_grid: bounded<<<N / 512, 1>>>(); break;  // empty_grid
        case no_opt_in: bounded<<<1, 1, 49153>>>(); return;  // no_opt_in
        case static_and_dynamic: kernel<<<1, 1, 49152>>>(X, Y, N, none, 0); return;  // static_and_dynamic
        case opt_in_too_large: cudaFuncSetAttribute(bounded, opt_in, 228 << 10); return;  // opt_in_too_large
        case freed_twice: cudaMalloc(&other, 16), cudaFree(other), cudaFree(other); return;  // freed_twice
        case exits: exit(0);  // exits
        case aborts: abort();  // aborts
        case host_reads_device: printf("%f", X[0]); return;  // host_reads_device
        case too_much_scratch: for (;;) cudaMallocAsync(&other, 100 << 20, 0);  // too_much_scratch
        case too_much_host_memory: for (;;) printf("%p", memset(malloc(1 << 24), 1, 1 << 24));
        case long_sleep: sleep(60); return;  // long_sleep
        case endless_host: for (volatile int i = 0; N; i = 0) {}  // endless_host
        case endless_printing: for (;;) puts("again");
        case wide_grid: bounded<<<1 << 30, 128>>>(); return;
        case many_launches: for (int i = 0; i < 50000; ++i) bounded<<<1, 1>>>(); return;
        case host_fills: other = new float[1 << 24]; for (int i = 0; i < 1 << 24; ++i) other[i] = i; break;
        case one_block_fills: cudaMalloc(&other, 4 << 24); break;
        case host_waits_on_clock: for (time_t start = time(0); time(0) < start + 60;) {} return;  // host_waits_on_clock
        case works_for_a_minute: for (time_t start = time(0); time(0) < start + 60;) bounded<<<1, 1>>>(); return;  // works_for_a_minute
        case large_scratch: cudaMalloc(&other, 480 << 20), cudaMemset(other, 1, 480 << 20), cudaFree(other); return;
        case poison: cudaMalloc(&other, 16); break;
    }
    kernel<<<mode == grid_barrier ? 20 : 2, 64, 128>>>(X, Y, N, mode, other);
}
