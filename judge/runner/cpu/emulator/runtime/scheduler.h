// Chooses which thread runs. A thread runs until it must wait, so every schedule is repeatable.
#pragma once

namespace judge_cpu {

static void* launcher;  // The context of the launch, which chooses among blocks.
static void (*kernel_body)(const void*);
alignas(128) static char kernel_arguments[32 << 10];
static unsigned warp_count;

static inline Warp& warp_of(const Thread& thread) { return thread.block->warps[thread.rank / 32]; }
static inline unsigned bit_of(const Thread& thread) { return 1u << thread.rank % 32; }
static inline unsigned first_of(unsigned set) {
    return order.threads_reversed ? 31 - __builtin_clz(set) : __builtin_ctz(set);
}

static inline void make_ready(Block& block, unsigned warp, unsigned lanes) {
    block.warps[warp].ready |= lanes;
    block.ready_warps |= unsigned(lanes != 0) << warp;
}

static bool release(Block& block, unsigned Warp::* waiting) {
    for (unsigned warp = 0; warp < warp_count; ++warp) {
        make_ready(block, warp, std::exchange(block.warps[warp].*waiting, 0));
    }
    return block.ready_warps;
}

// Lanes at the same __activemask() count as converged once nothing else in the block can run.
static bool release_converged(Block& block) {
    for (unsigned warp = 0; warp < warp_count; ++warp) {
        Thread* lanes = block.threads + 32 * warp;
        unsigned& waiting = block.warps[warp].converging;
        if (!waiting) continue;
        uint64_t earliest = UINT64_MAX;
        unsigned together = 0;
        for (unsigned rest = waiting; rest; rest &= rest - 1) {
            uint64_t line = lanes[__builtin_ctz(rest)].value;
            if (line < earliest) earliest = line, together = 0;
            if (line == earliest) together |= rest & -rest;
        }
        for (unsigned rest = together; rest; rest &= rest - 1)
            lanes[__builtin_ctz(rest)].result = together;
        waiting &= ~together;
        make_ready(block, warp, together);
    }
    return block.ready_warps;
}

static void thread_main();

// Local arrays start poisoned, and not with what an earlier thread left on that stack. A launch's
// first thread measures how much that takes.
constexpr size_t unmeasured_frame = 64 << 10;
static size_t frame_bytes;

void measure_frame() {
    frame_bytes = current->stack - static_cast<char*>(__builtin_frame_address(0));
}

static void start(Thread& thread) {
    if (!thread.stack) make_stack(thread);
    memset(thread.stack - frame_bytes, fill_byte(Memory::local), frame_bytes);
    steps_left -= frame_bytes / (8 * bytes_per_step);
    thread.context = first_context(thread, thread_main);
}

// Leaves the context that `from` will hold for the block's next ready thread.
static inline void run_next(Block& block, void** from) {
    unsigned warp = first_of(block.ready_warps);
    unsigned& ready = block.warps[warp].ready;
    unsigned lane = first_of(ready);
    if (!(ready &= ~(1u << lane))) block.ready_warps &= ~(1u << warp);
    Thread& next = block.threads[32 * warp + lane];
    if (&next == current) return;
    current = &next;
    threadIdx = next.index;
    if (!next.context) start(next);
    judge_switch(from, next.context);
}

// The caller has put the current thread in one of its warp's sets, or ended it.
static inline void suspend() {
    spend(steps_per_switch);
    settle_suspect();
    Thread& self = *current;
    if (self.block->ready_warps) return run_next(*self.block, &self.context);
    current = nullptr;
    judge_switch(&self.context, launcher);
}

static inline void wait_in(unsigned Warp::* set) {
    warp_of(*current).*set |= bit_of(*current);
    suspend();
}

}  // namespace judge_cpu
