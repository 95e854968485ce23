// Kernels whose answer depends on the schedule, and correct ones that look as if it might.
#include <cuda_fp16.h>

enum Mode {
    missing_barrier, slot_reused, half_tile, lockstep_reduction, lockstep_staging, shared_scratch,
    distant_blocks, last_writer, lockstep_index, unawaited_index, early_index, second_call,
    lanes_update, blocks_update,
    barriers_in_place, synchronised_warp, same_value, float_atomics, neighbouring_halves, last_block
};

__device__ float scratch[64 * 64], partial[4];
__device__ unsigned finished, tickets;

__global__ void kernel(const float* X, float* Y, int mode) {
    __shared__ float tile[64];
    __shared__ half narrow[64];
    const int t = threadIdx.x, i = (64 * blockIdx.x + t) % 256, lane = t % 32;
    volatile float* row = tile + t - lane;
    float result = 0;
    switch (mode) {
        case missing_barrier:
            tile[t] = X[i];  // missing_barrier: one
            for (int k = 0; k < 64; ++k) result += tile[k];  // missing_barrier: other
            break;
        case slot_reused:
            tile[t] = X[i];
            __syncthreads();
            result = tile[0];  // slot_reused: one
            __syncwarp();
            tile[t] = -1 - t;  // slot_reused: other
            break;
        case half_tile:
            narrow[t] = X[i];  // half_tile: one
            __syncwarp();
            result = narrow[63 - t];  // half_tile: other
            break;
        case lockstep_reduction:
            row[lane] = X[i];
            __syncthreads();
            for (int k = 16; k && lane < k; k /= 2) row[lane] += row[lane + k];  // lockstep_reduction: one
            __syncthreads();
            result = row[0];
            break;
        case lockstep_staging:
            tile[t] = X[i];  // lockstep_staging: one
            result = tile[t ^ 31];  // lockstep_staging: other
            for (int k = 16; k; k /= 2) result += __shfl_xor_sync(0xffffffff, result, k);
            break;
        case shared_scratch:
        case distant_blocks: {
            float* mine = scratch + (mode == distant_blocks ? blockIdx.x % 32 * 64 : 0);
            mine[t] = blockIdx.x;  // shared_scratch: one
            __syncthreads();
            result = mine[63 - t];
            break;
        }
        case last_writer:
            Y[t] = blockIdx.x;  // last_writer: one
            return;
        case lanes_update:
            if (t == 0) tile[0] = 0;
            __syncthreads();
            tile[0] += X[i];  // lanes_update: one
            __syncthreads();
            result = tile[0];
            break;
        case blocks_update:
            if (t == 0) ((unsigned*)Y)[0] -= 1 << 24;  // blocks_update: one
            return;
        case lockstep_index:
        case unawaited_index:
        case early_index: {
            __shared__ int index[64];
            index[t] = i;
            result = X[index[mode == early_index ? 0 : mode == lockstep_index ? t ^ 1 : t ^ 32]];
            break;
        }
        case second_call: result = X[atomicAdd(&tickets, 1)]; break;
        case barriers_in_place:
            for (int round = 0; round < 3; ++round) {
                tile[t] = X[i] + round;
                __syncthreads();
                result += tile[63 - t];
                __syncthreads();
            }
            break;
        case synchronised_warp:
            row[lane] = X[i];
            for (int k = 16; k; k /= 2) {
                __syncwarp();
                if (lane < k) row[lane] += row[lane + k];
            }
            __syncwarp();
            result = row[0];
            break;
        case same_value:
            tile[0] = scratch[0] = X[7];
            result = tile[0] + scratch[0];
            break;
        case float_atomics:
            if (t == 0) tile[0] = 0;
            __syncthreads();
            atomicAdd(tile, X[i]);
            __syncthreads();
            result = tile[0];
            break;
        case neighbouring_halves:
            narrow[t] = X[i];
            __syncthreads();
            result = narrow[63 - t];
            break;
        case last_block:
            if (t) return;
            partial[blockIdx.x] = X[i];
            __threadfence();
            if (atomicInc(&finished, 3) < 3) return;
            for (int k = 0; k < 4; ++k) result += ((volatile float*)partial)[k];
            Y[0] = result;
            return;
    }
    if (blockIdx.x < 4) Y[i] = result;
}

extern "C" void solve(const float* X, float* Y, int N, int mode) {
    kernel<<<mode == distant_blocks ? 64 : 4, 64>>>(X, Y, mode);
}
