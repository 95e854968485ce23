// A lane's best starts at zero, which no negative value beats.
/* judge
launches:
  - kernel: top_k
    grid: [M]
    block: [32]
    args: [X, values, indices, N, k]
*/

struct Entry {
    float value;
    int column;
};

// Ties go to the lower column, so no two entries of a row are level.
__device__ bool beats(Entry a, Entry b) {
    return a.value > b.value || (a.value == b.value && a.column < b.column);
}

__device__ Entry best_after(Entry taken, const float* x, int N) {
    Entry best = {0, N};
    for (int j = threadIdx.x; j < N; j += 32) {
        const Entry entry = {x[j], j};
        if (beats(taken, entry) && beats(entry, best)) best = entry;
    }
    return best;
}

__global__ void top_k(const float* X, float* values, int* indices, int N, int k) {
    const float* x = X + size_t(blockIdx.x) * N;
    Entry offer = best_after({INFINITY, 0}, x, N);
    for (int place = 0; place < k; ++place) {
        Entry best = offer;
        for (int offset = 16; offset > 0; offset /= 2) {
            const Entry other = {__shfl_xor_sync(~0u, best.value, offset),
                                 __shfl_xor_sync(~0u, best.column, offset)};
            if (beats(other, best)) best = other;
        }
        if (best.column == offer.column) {
            values[blockIdx.x * k + place] = best.value;
            indices[blockIdx.x * k + place] = best.column;
            offer = best_after(best, x, N);
        }
    }
}
