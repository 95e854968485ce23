// Where threads meet. As on sm_70 and later, one that has exited is not waited for.
#pragma once

namespace judge_cpu {

static void pass_barrier_if_full(Block& block) {
    if (!block.live || unsigned(block.arriving.arrived) < block.live) return;
    block.released = std::exchange(block.arriving, {});
    barrier_passed = ++now;
    release(block, &Warp::at_barrier);
}

Tally barrier(bool predicate) {
    Thread& self = *current;
    Block& block = *self.block;
    self.waiting_at = CALLER;
    self.phase = Access::none;
    block.arriving.arrived += 1;
    block.arriving.agreed += predicate;
    warp_of(self).at_barrier |= bit_of(self);
    pass_barrier_if_full(block);
    suspend();
    return block.released;
}

// CUDA leaves undefined what a shuffle reads from a lane that takes no part. Here it is zero, or,
// to see whether it matters, a number that is large and finite in every type.
constexpr uint64_t large_number = 0x7B7B7B7B7B7B7B7B;
constexpr size_t most_undefined_shuffles = 8;
static std::vector<Address> undefined_shuffles;

static uint64_t from_absent_lane(const Thread& self) {
    auto& known = undefined_shuffles;
    if (known.size() < most_undefined_shuffles &&
        std::find(known.begin(), known.end(), self.waiting_at) == known.end())
        known.push_back(self.waiting_at);
    return order.absent_lanes_large ? large_number : 0;
}

static uint64_t outcome(const Thread* lanes, unsigned members, const Thread& self) {
    if (self.operation == Collective::shuffle)
        return members >> self.source & 1 ? lanes[self.source].value : from_absent_lane(self);
    if (self.operation == Collective::sync) return 0;
    unsigned equal = 0;
    for (unsigned rest = members; rest; rest &= rest - 1) {
        if (lanes[__builtin_ctz(rest)].value == self.value) equal |= rest & -rest;
    }
    if (self.operation == Collective::ballot) return self.value ? equal : members & ~equal;
    return self.operation == Collective::match ? equal : equal == members;
}

__attribute__((noinline)) static void complete(Block& block, unsigned number, unsigned members) {
    Warp& warp = block.warps[number];
    Thread* lanes = block.threads + 32 * number;
    for (unsigned rest = members; rest; rest &= rest - 1) {
        // A member may still be at an earlier operation, with other lanes.
        if ((lanes[__builtin_ctz(rest)].mask & warp.live) != members) return;
    }
    for (unsigned rest = members; rest; rest &= rest - 1) {
        Thread& member = lanes[__builtin_ctz(rest)];
        member.result = outcome(lanes, members, member);
    }
    if (members == warp.live) warp.synchronised = ++now;
    warp.in_collective &= ~members;
    make_ready(block, number, members);
}

static inline void complete_if_full(const Thread& member) {
    Warp& warp = warp_of(member);
    unsigned members = member.mask & warp.live;
    if (!(members & ~warp.in_collective)) complete(*member.block, member.rank / 32, members);
}

uint64_t collective(Collective operation, unsigned mask, uint64_t value, unsigned source) {
    Thread& self = *current;
    self.operation = operation;
    self.mask = mask & bit_of(self) ? mask : bit_of(self);  // A lane outside its own mask is alone.
    self.value = value;
    self.source = source % 32;
    self.waiting_at = CALLER;
    self.phase = Access::none;
    warp_of(self).in_collective |= bit_of(self);
    complete_if_full(self);
    suspend();
    return self.result;
}

unsigned converged_lanes(int line) {
    current->value = line;
    wait_in(&Warp::converging);
    return current->result;
}

unsigned thread_rank() { return current->rank; }

static void thread_main() {
    kernel_body(kernel_arguments);
    Thread& self = *current;
    Warp& warp = warp_of(self);
    warp.live &= ~bit_of(self);
    self.block->live -= 1;
    for (unsigned rest = warp.in_collective; rest; rest &= rest - 1) {
        if (warp.in_collective & rest & -rest)
            complete_if_full(self.block->threads[self.rank / 32 * 32 + __builtin_ctz(rest)]);
    }
    pass_barrier_if_full(*self.block);
    suspend();
}

// Called when no thread of the block can run, so some lane waits for one that waits elsewhere.
[[noreturn]] static void report_deadlock(Block& block) {
    blockIdx = block.index;
    for (unsigned rank = 0;; ++rank) {
        Thread& stuck = block.threads[rank];
        Warp& warp = warp_of(stuck);
        if (!(warp.in_collective & bit_of(stuck))) continue;
        for (unsigned rest = stuck.mask & warp.live; rest; rest &= rest - 1) {
            Thread& other = block.threads[rank / 32 * 32 + __builtin_ctz(rest)];
            bool at_barrier = warp.at_barrier & bit_of(other);
            if (!at_barrier && !((other.mask ^ stuck.mask) & warp.live)) continue;
            current = &stuck;
            std::string elsewhere =
                at_barrier ? "at the barrier" : format("with the mask 0x%08x", other.mask);
            stop("time_limit",
                 format("%s: this warp operation can never complete: %s names lane %u in its mask "
                        "0x%08x, but that lane waits %s at %s",
                        place(stuck.waiting_at).c_str(), who().c_str(), other.rank % 32, stuck.mask,
                        elsewhere.c_str(), place(other.waiting_at).c_str()));
        }
    }
}

}  // namespace judge_cpu
