// Cooperative groups: blocks, tiles and coalesced lanes. A grid can be measured but not awaited.
#pragma once

#include "warp.h"

namespace judge_cpu::groups {

void wait_for_grid()
    __attribute__((error("a grid-wide barrier, where blocks wait for each other,")));

// Some lanes of one warp.
struct lane_set {
    unsigned mask, rank_in_parent = 0, count_in_parent = 1;

    JUDGE_INLINE void sync() const { __syncwarp(mask); }
    JUDGE_INLINE unsigned thread_rank() const {
        return __builtin_popcount(mask & ((1u << lane()) - 1));
    }
    JUDGE_INLINE unsigned size() const { return __builtin_popcount(mask); }
    JUDGE_INLINE unsigned num_threads() const { return size(); }
    JUDGE_INLINE unsigned meta_group_rank() const { return rank_in_parent; }
    JUDGE_INLINE unsigned meta_group_size() const { return count_in_parent; }
    JUDGE_INLINE int any(int predicate) const { return __any_sync(mask, predicate); }
    JUDGE_INLINE int all(int predicate) const { return __all_sync(mask, predicate); }
    JUDGE_INLINE unsigned ballot(int predicate) const {
        return by_rank(__ballot_sync(mask, predicate));
    }
    template <class T> JUDGE_INLINE unsigned match_any(T value) const {
        return by_rank(__match_any_sync(mask, value));
    }
    template <class T> JUDGE_INLINE unsigned match_all(T value, int& alike) const {
        return by_rank(__match_all_sync(mask, value, &alike));
    }
    template <class T> JUDGE_INLINE T shfl(T value, unsigned rank) const {
        return shuffle(mask, value, lane_of(rank % size()));
    }
    template <class T> JUDGE_INLINE T shfl_up(T value, unsigned delta) const {
        return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
    }
    template <class T> JUDGE_INLINE T shfl_down(T value, unsigned delta) const {
        return shfl(value, thread_rank() + (thread_rank() + delta < size() ? delta : 0));
    }

    JUDGE_INLINE unsigned lane_of(unsigned rank) const {
        unsigned rest = mask;
        while (rank--) rest &= rest - 1;
        return __builtin_ctz(rest);
    }
    JUDGE_INLINE unsigned by_rank(unsigned by_lane) const {
        unsigned packed = 0, rank = 0;
        for (unsigned rest = mask; rest; rest &= rest - 1)
            packed |= bool(by_lane & rest & -rest) << rank++;
        return packed;
    }
};

JUDGE_INLINE lane_set lanes_of_tile(unsigned width, unsigned rank, unsigned parent_size) {
    return {~0u >> (32 - width) << (lane() & -width), rank / width,
            (parent_size + width - 1) / width};
}

// The whole block, or else some lanes.
struct thread_group {
    unsigned mask = 0;

    thread_group() = default;
    JUDGE_INLINE thread_group(lane_set some) : mask(some.mask) {}
    JUDGE_INLINE void sync() const { mask ? __syncwarp(mask) : __syncthreads(); }
    JUDGE_INLINE unsigned thread_rank() const {
        return mask ? lane_set{mask}.thread_rank() : judge_cpu::thread_rank();
    }
    JUDGE_INLINE unsigned size() const {
        return mask ? lane_set{mask}.size() : blockDim.x * blockDim.y * blockDim.z;
    }
    JUDGE_INLINE unsigned num_threads() const { return size(); }
};

struct thread_block : thread_group {
    static JUDGE_INLINE dim3 group_index() { return blockIdx; }
    static JUDGE_INLINE dim3 thread_index() { return threadIdx; }
    static JUDGE_INLINE dim3 group_dim() { return blockDim; }
    static JUDGE_INLINE dim3 dim_threads() { return blockDim; }
};

struct coalesced_group : lane_set {};

template <unsigned width, class Parent = void> struct thread_block_tile : lane_set {
    static_assert(width <= 32, "a tile of more than 32 threads");
    JUDGE_INLINE thread_block_tile(lane_set some) : lane_set(some) {}

    static constexpr unsigned size() { return width; }
    static constexpr unsigned num_threads() { return width; }
    static JUDGE_INLINE unsigned thread_rank() { return lane() % width; }
    template <class T> JUDGE_INLINE T shfl(T value, unsigned rank) const {
        return shuffle(mask, value, lane_at(rank, width));
    }
    template <class T> JUDGE_INLINE T shfl_up(T value, unsigned delta) const {
        return shuffle(mask, value, lane_up(delta, width));
    }
    template <class T> JUDGE_INLINE T shfl_down(T value, unsigned delta) const {
        return shuffle(mask, value, lane_down(delta, width));
    }
    template <class T> JUDGE_INLINE T shfl_xor(T value, unsigned bits) const {
        return shuffle(mask, value, lane_xor(bits, width));
    }
};

struct grid_group {
    static JUDGE_INLINE void sync() { wait_for_grid(); }
    static JUDGE_INLINE unsigned long long num_blocks() {
        return 1ull * gridDim.x * gridDim.y * gridDim.z;
    }
    static JUDGE_INLINE unsigned long long block_rank() {
        return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
    }
    static JUDGE_INLINE unsigned long long size() { return num_blocks() * thread_group().size(); }
    static JUDGE_INLINE unsigned long long num_threads() { return size(); }
    static JUDGE_INLINE unsigned long long thread_rank() {
        return block_rank() * thread_group().size() + judge_cpu::thread_rank();
    }
    static JUDGE_INLINE dim3 block_index() { return blockIdx; }
    static JUDGE_INLINE dim3 dim_blocks() { return gridDim; }
};

JUDGE_INLINE thread_block this_thread_block() { return {}; }
JUDGE_INLINE grid_group this_grid() { return {}; }
JUDGE_INLINE thread_block_tile<1> this_thread() { return lanes_of_tile(1, 0, 1); }
JUDGE_INLINE coalesced_group coalesced_threads(int line = __builtin_LINE()) {
    return {{__activemask(line)}};
}

template <unsigned width, class Parent>
JUDGE_INLINE thread_block_tile<width, Parent> tiled_partition(const Parent& parent) {
    return lanes_of_tile(width, parent.thread_rank(), parent.size());
}
JUDGE_INLINE thread_group tiled_partition(const thread_group& parent, unsigned width) {
    return lanes_of_tile(width, parent.thread_rank(), parent.size());
}
JUDGE_INLINE coalesced_group labeled_partition(const lane_set& parent, int label) {
    return {{__match_any_sync(parent.mask, label)}};
}
JUDGE_INLINE coalesced_group binary_partition(const lane_set& parent, bool side) {
    return labeled_partition(parent, side);
}
template <class Group> JUDGE_INLINE void sync(const Group& group) { group.sync(); }

#define JUDGE_FUNCTOR(name, result)                                  \
    template <class T> struct name {                                 \
        JUDGE_INLINE T operator()(T a, T b) const { return result; } \
    };
JUDGE_FUNCTOR(plus, a + b)
JUDGE_FUNCTOR(less, b < a ? b : a)
JUDGE_FUNCTOR(greater, a < b ? b : a)
JUDGE_FUNCTOR(bit_and, a& b)
JUDGE_FUNCTOR(bit_or, a | b)
JUDGE_FUNCTOR(bit_xor, a ^ b)
#undef JUDGE_FUNCTOR

template <class T, class Op> JUDGE_INLINE T reduce(const coalesced_group& group, T value, Op op) {
    return fold(group.mask, value, op);
}
template <unsigned width, class Parent, class T, class Op>
JUDGE_INLINE T reduce(const thread_block_tile<width, Parent>& group, T value, Op op) {
    for (unsigned bits = width / 2; bits; bits /= 2) value = op(value, group.shfl_xor(value, bits));
    return value;
}
template <class T, class Op = plus<T>>
JUDGE_INLINE T inclusive_scan(const lane_set& group, T value, Op op = {}) {
    return fold(group.mask, value, op, lane() + 1);
}
template <class T, class Op = plus<T>>
JUDGE_INLINE T exclusive_scan(const lane_set& group, T value, Op op = {}) {
    return fold(group.mask, value, op, lane());
}

template <class Group>
JUDGE_INLINE void memcpy_async(const Group& group, void* to, const void* from, size_t size) {
    size_t begin = 16 * group.thread_rank();
    for (; begin < size; begin += 16 * group.size()) {
        judge_memcpy((char*)to + begin, (const char*)from + begin,
                     size - begin < 16 ? size - begin : 16);
    }
}
template <class Group, class T>
JUDGE_INLINE void memcpy_async(const Group& group, T* to, size_t room, const T* from,
                               size_t count) {
    memcpy_async(group, to, from, sizeof(T) * (room < count ? room : count));
}
template <class Group> JUDGE_INLINE void wait(const Group& group) { group.sync(); }
template <unsigned stage, class Group> JUDGE_INLINE void wait_prior(const Group& group) {
    group.sync();
}

}  // namespace judge_cpu::groups
