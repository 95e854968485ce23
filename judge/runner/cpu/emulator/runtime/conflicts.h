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
    bool updates;  // The witness reads what another thread wrote, and changes it. That says most.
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
    bool updates;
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
    if (*suspect.word != suspect.before && suspect.updates) {
        Conflict& conflict = conflicts[suspect.reach];
        conflict.reads = conflict.updates = true;
        conflict.witness =
            format("%s reads and changes %s where %s changes it", place(suspect.place).c_str(),
                   suspect.region->name.c_str(), place(suspect.earlier.site.place).c_str());
    } else if (*suspect.word != suspect.before) {
        witness(suspect.reach, suspect.earlier, suspect.earlier_access, suspect.place,
                Access::write, *suspect.region);
    }
    suspect.word = nullptr;
}

static bool can_witness(Site one, Site other) {
    return one.place && other.place && one.halves & other.halves;
}

static void suspect_write(Reach reach, Trace earlier, Access first, Address address, Site site,
                          const Region& region, bool updates) {
    settle_suspect();
    auto word = reinterpret_cast<const uint32_t*>(address & -4);
    suspect = {word, *word, reach, earlier, first, site.place, &region, updates};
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
    if (!can_witness(site, earlier.site)) return;
    if (second == Access::read) return witness(reach, earlier, first, site.place, second, region);
    suspect_write(reach, earlier, first, address, site, region, false);
}

static inline void trace(Cell& cell, Access access, Address address, Site site,
                         const Region& region) {
    bool shared = region.space == Space::shared;
    Reach from_writer = reach_of(cell.write, shared);
    if (from_writer) {
        note(from_writer, cell.write, Access::write, address, site, access, region);
        if (access == Access::read) current->read_unordered = &cell;
    }
    Reach from_readers = reach_of(cell.read, shared);
    Trace mine{now, current->rank, ordered, site};
    if (access == Access::write) {
        if (from_readers)
            note(from_readers, cell.read, Access::read, address, site, access, region);
        if (from_writer && std::exchange(current->read_unordered, nullptr) == &cell &&
            !conflicts[from_writer].updates && can_witness(site, cell.write.site))
            suspect_write(from_writer, cell.write, Access::write, address, site, region, true);
        cell.write = mine;
    } else if (from_readers) {
        cell.read.spread = from_readers;  // One record stands for all the unordered readers.
    } else {
        cell.read = mine;
    }
}

}  // namespace judge_cpu
