// The records that the runtime's parts share.
#pragma once

// The submission sees these as constants.
uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace judge_cpu {

using Address = uintptr_t;
#define CALLER (Address(__builtin_return_address(0)))

// The bits of runner/cpu/schedules.py's Order.
struct Order {
    bool threads_reversed, threads_in_step, blocks_reversed, blocks_interleaved, absent_lanes_large;
    uint64_t block_stride;  // Interleaved blocks are this far apart in the grid.
};

enum class Access : uint8_t { none, read, write };

struct Block;
struct Cell;

struct alignas(64) Thread {
    void* context;  // Null until it first runs.
    Block* block;
    uint3 index;
    uint16_t rank;
    Access phase;  // Of its latest access since it last synchronised.
    Collective operation;
    unsigned mask, source;
    uint64_t value;
    Address waiting_at;
    uint64_t result;
    char* stack;
    Address polled;
    unsigned polls, clock_readings;
    const Cell* read_unordered;  // The last word that it read with no barrier after another's write.
};

// Sets of lanes. A live lane is running or in exactly one of the others.
struct Warp {
    unsigned live, ready, in_collective, at_barrier, converging, to_write, to_read, pausing;
    uint64_t synchronised;  // When all its lanes last met.
};

struct Block {
    uint3 index;
    unsigned live, ready_warps;
    Tally arriving, released;
    Warp warps[32];
    Thread* threads;
    std::vector<char> shared;  // Its shared memory, while another block has the real addresses.
};

struct Card {
    int major, minor, multiprocessors;
    size_t most_shared, memory_limit;
    double time_limit;
};

// What the real compiler says of a kernel, and what the submission has set for it.
struct Kernel {
    size_t static_shared = 0;
    unsigned registers = 0;
    long opted_shared = -1;
    // Known once it has been called.
    unsigned most_threads = 1024;  // By its __launch_bounds__.
    Caller caller = nullptr;
};

static Card card;
static Order order;
static Thread* current;  // Null in host code.
static int64_t steps_left = INT64_MAX, step_limit;

// A step is about the cost of one basic block; a change of thread costs several.
constexpr int steps_per_switch = 6, steps_per_launch = 1000;
constexpr int bytes_per_step = 32;
constexpr size_t default_shared = 48 << 10;
constexpr int poison = 0xFF;

// The bits of runner/interface.py's Memory, and those of the kinds that start as zeros.
enum class Memory { scratch = 1, shared = 2, local = 4 };
static unsigned zeroed;
static int fill_byte(Memory kind) { return zeroed & unsigned(kind) ? 0 : poison; }

}  // namespace judge_cpu
