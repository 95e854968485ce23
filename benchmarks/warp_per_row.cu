// Causal attention as most people first write it well: a warp per row, and an online softmax.
// Its five shuffles for every key make it the emulator's slowest kind of plain kernel.

__global__ void attend(const float* Q, const float* K, const float* V, float* output, int M, int d) {
    const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= M) return;
    float largest = -INFINITY, total = 0.0f, weighted[4] = {};
    for (int key = 0; key <= row; ++key) {
        float score = 0.0f;
        for (int c = lane; c < d; c += 32) score += Q[row * d + c] * K[key * d + c];
        for (int apart = 16; apart; apart /= 2) score += __shfl_xor_sync(0xffffffff, score, apart);
        score /= sqrtf(d);
        const float previous = largest;
        largest = fmaxf(largest, score);
        const float rescale = expf(previous - largest), weight = expf(score - largest);
        total = total * rescale + weight;
        for (int c = lane; c < d; c += 32) {
            weighted[c / 32] = weighted[c / 32] * rescale + weight * V[key * d + c];
        }
    }
    for (int c = lane; c < d; c += 32) output[row * d + c] = weighted[c / 32] / total;
}

extern "C" void solve(const float* Q, const float* K, const float* V, float* output, int M, int d) {
    attend<<<(M + 3) / 4, 128>>>(Q, K, V, output, M, d);
}
