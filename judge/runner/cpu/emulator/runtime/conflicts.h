// Finds pairs of accesses to one word, one of them a write, that no barrier puts in order.
//
// A conflict is never a verdict: it may be harmless. It tells the judge which other schedules are
// worth running, and which lines to name if the answer then changes. Blocks run one after another
// while this is on, so one clock orders everything; it ticks at each launch, block and barrier.
#pragma once

namespace judge_cpu {

// How far apart two unordered threads are. The values of runner/cpu/schedules.py's Reach.
enum Reach { ordered, lanes, warps, blocks };

struct Conflict {
    bool possible;
    uint64_t block_distance;
    std::string
        witness;  // Empty if it showed only in atomics, neighbouring bytes or unchanged values.
    bool reads;   // The witness has a read; two writes alone say less.
};

static bool finding_conflicts;
static Conflict conflicts[4];
static uint64_t now, launch_began, block_began, barrier_passed;
static std::vector<uint64_t> block_beginnings;

// A conflicting write becomes a witness only if it turns out to have changed the word.
static struct {
    const uint32_t* word;
    uint32_t before;
    Reach reach;
    Trace earlier;
    Access earlier_access;
    Address place;
    const Region* region;
} suspect;

static void witness(Reach reach, Trace earlier, Access first, Address later, Access second,
                    const Region& region) {
    auto verb = [](Access access) { return access == Access::write ? "writes" : "reads"; };
    Conflict& conflict = conflicts[reach];
    conflict.reads = first == Access::read || second == Access::read;
    conflict.witness = format("%s %s %s where %s %s it", place(earlier.site.place).c_str(),
                              verb(first), region.name.c_str(), place(later).c_str(), verb(second));
}

static inline void settle_suspect() {
    if (!suspect.word) return;
    if (*suspect.word != suspect.before) {
        witness(suspect.reach, suspect.earlier, suspect.earlier_access, suspect.place,
                Access::write, *suspect.region);
    }
    suspect.word = nullptr;
}

static inline Reach reach_of(const Trace& earlier, bool shared) {
    if (earlier.time < barrier_passed) {
        if (shared || earlier.time < launch_began) return ordered;
        return earlier.time < block_began || earlier.spread == blocks ? blocks : ordered;
    }
    if (earlier.spread == blocks) return blocks;
    if (earlier.spread == warps || earlier.rank / 32 != current->rank / 32) return warps;
    if (earlier.time < current->block->warps[current->rank / 32].synchronised) return ordered;
    return earlier.spread == lanes || earlier.rank != current->rank ? lanes : ordered;
}

__attribute__((noinline)) static void note(Reach reach, Trace earlier, Access first,
                                           Address address, Site site, Access second,
                                           const Region& region) {
    Conflict& conflict = conflicts[reach];
    conflict.possible = true;
    bool reads = first == Access::read || second == Access::read;
    if (conflict.reads || (!reads && !conflict.witness.empty())) return;
    if (reach == blocks) {
        auto later = std::upper_bound(block_beginnings.begin(), block_beginnings.end(),
                                      uint64_t(earlier.time));
        if (later != block_beginnings.end())
            conflict.block_distance = block_beginnings.end() - later;
    }
    if (!site.place || !earlier.site.place || !(site.halves & earlier.site.halves)) return;
    if (second == Access::read) return witness(reach, earlier, first, site.place, second, region);
    settle_suspect();
    auto word = reinterpret_cast<const uint32_t*>(address & -4);
    suspect = {word, *word, reach, earlier, first, site.place, &region};
}

static inline void trace(Cell& cell, Access access, Address address, Site site,
                         const Region& region) {
    bool shared = region.space == Space::shared;
    if (Reach reach = reach_of(cell.write, shared))
        note(reach, cell.write, Access::write, address, site, access, region);
    Reach from_readers = reach_of(cell.read, shared);
    Trace mine{now, current->rank, ordered, site};
    if (access == Access::write) {
        if (from_readers)
            note(from_readers, cell.read, Access::read, address, site, access, region);
        cell.write = mine;
    } else if (from_readers) {
        cell.read.spread = from_readers;  // One record stands for all the unordered readers.
    } else {
        cell.read = mine;
    }
}

}  // namespace judge_cpu
