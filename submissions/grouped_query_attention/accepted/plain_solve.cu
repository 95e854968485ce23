// One block per query and head, with a row of scores in dynamic shared memory.
// `solve` returns without synchronising: the judge waits for the device.

#include <cuda_runtime.h>
#include <cfloat>

const int WARPS = 4;

__global__ void attend(const float* __restrict__ Q, const float* __restrict__ K,
                       const float* __restrict__ V, float* __restrict__ output, int group,
                       int seq_len, int head_dim) {
    extern __shared__ float shared[];
    float* query = shared;
    float* weights = shared + head_dim;
    __shared__ float warp_largest[WARPS];

    const int tid = threadIdx.x;
    const size_t row = ((size_t)blockIdx.y * seq_len + blockIdx.x) * head_dim;
    const size_t kv_head = (size_t)(blockIdx.y / group) * seq_len * head_dim;

    for (int c = tid; c < head_dim; c += blockDim.x) query[c] = Q[row + c];
    __syncthreads();

    // score = q · k / √head_dim
    float largest = -FLT_MAX;
    for (int key = tid; key < seq_len; key += blockDim.x) {
        const float* k = K + kv_head + key * head_dim;
        float dot = 0.0f;
        for (int c = 0; c < head_dim; c++) dot += query[c] * k[c];
        weights[key] = dot / sqrtf((float)head_dim);
        largest = fmaxf(largest, weights[key]);
    }
    for (int offset = 16; offset > 0; offset >>= 1)
        largest = fmaxf(largest, __shfl_down_sync(0xffffffff, largest, offset));
    if (tid % 32 == 0) warp_largest[tid / 32] = largest;
    __syncthreads();

    for (int warp = 0; warp < WARPS; warp++) largest = fmaxf(largest, warp_largest[warp]);
    for (int key = tid; key < seq_len; key += blockDim.x) weights[key] = expf(weights[key] - largest);
    __syncthreads();

    for (int c = tid; c < head_dim; c += blockDim.x) {
        float total = 0.0f, sum = 0.0f;
        for (int key = 0; key < seq_len; key++) {
            total += weights[key];
            sum += weights[key] * V[kv_head + key * head_dim + c];
        }
        output[row + c] = sum / total;
    }
}

extern "C" void solve(const float* Q, const float* K, const float* V, float* output,
                      int num_q_heads, int num_kv_heads, int seq_len, int head_dim) {
    dim3 grid(seq_len, num_q_heads);
    size_t shared = (head_dim + seq_len) * sizeof(float);
    attend<<<grid, 32 * WARPS, shared>>>(Q, K, V, output, num_q_heads / num_kv_heads, seq_len,
                                         head_dim);
}
