// The buffers that device code may touch, and a cache that finds an address's buffer quickly.
#pragma once

extern "C" char __executable_start[];

namespace judge_cpu {

// Where in the code an access is (zero if it cannot be a witness), and which halves of the word it
// uses.
struct Site {
    uint32_t place : 30, halves : 2;
};

// The latest access to a word; see conflicts.h.
struct __attribute__((packed, aligned(4))) Trace {
    uint64_t time : 52, rank : 10, spread : 2;
    Site site;
};
struct Cell {
    Trace write, read;
};

constexpr int window_bits = 16;

struct Region {
    Address begin;
    size_t size, margin;
    Space space;
    std::string name;
    Cell* cells = nullptr;            // One for each 4 bytes, once the region may be written.
    std::vector<bool> awaiting_fill;  // By window: scratch is filled only where it is touched.
    std::string first_write;          // The code that first wrote to an input.
    bool freed = false, in_launch = false;

    Address end() const { return begin + size; }
    bool holds(Address address, size_t count) const {
        return !freed && address >= begin && address <= end() && count <= end() - address;
    }
};

// The part of a region within one aligned 64 KiB.
struct Window {
    Address begin, end;
    Cell* cells;  // Of `begin`. Null for memory that no thread writes.
    Region* region;
};

static std::map<Address, Region> regions;  // By where their margin ends.
constexpr size_t window_count = 1024;
static Window windows[window_count];
static std::vector<Region*> launch_shared;  // The shared regions that this launch has touched.
static bool addresses_reach_host;  // Host code may have learnt where a __device__ variable lies.

DynamicShared dynamic_shared;
static Region* dynamic_region;

static inline Window& window_of(Address address) {
    return windows[(address >> window_bits) % window_count];
}
static void forget_windows() { memset(windows, 0, sizeof windows); }

// Not `_end`, which gold puts before the large arrays.
static const Address program_end = [] {
    Address end = 0;
    auto segments = reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR));
    for (size_t i = 0; i < getauxval(AT_PHNUM); ++i)
        end = std::max<Address>(end, segments[i].p_vaddr + segments[i].p_memsz);
    return end;
}();

static bool in_program(Address address) {
    return address >= Address(__executable_start) && address < program_end;
}

static Region& add_region(Address begin, size_t size, size_t margin, Space space,
                          std::string name) {
    addresses_reach_host |= space == Space::managed;
    return regions[begin + size + margin] = Region{begin, size, margin, space, std::move(name)};
}

// The region that holds an address, or in whose margin it lies.
static Region* region_near(Address address) {
    auto next = regions.upper_bound(address);
    return next != regions.end() && address + next->second.margin >= next->second.begin
               ? &next->second
               : nullptr;
}

// Where host code is built apart from the kernels, it has a twin of each variable.
struct Twin {
    Address on_host, on_device;
};
static std::map<Address, Twin> twins;  // By where the host's ends.

static Address on_device(Address address) {
    auto next = twins.upper_bound(address);
    if (next == twins.end() || address < next->second.on_host) return address;
    return next->second.on_device + (address - next->second.on_host);
}

// In host code, the name of a __device__ variable stands for a twin in host memory. Here the two
// are mostly one, so its address is told for the twin's only while the host has had no way to learn
// the real one. A kernel that is given it gets it this far off, where nothing lies.
constexpr Address host_twin = Address(1) << 60;

static bool named_by_host(Address address) {
    Address real = on_device(address);
    Region* region = addresses_reach_host && real == address ? nullptr : region_near(real);
    return region && region->space == Space::variable && region->begin == real;
}

static std::string twin_of(const Region& region) {
    return region.name + " by an address that host code took, which is not the card's; use the "
                         "variable's name in the kernel, or cudaGetSymbolAddress";
}

static size_t held_bytes, peak_bytes;

// Counts device memory. The judge is told as it grows, since here it is host memory too.
static void hold(size_t size, const std::string& taker) {
    if (size > card.memory_limit - held_bytes) {
        stop("memory_limit",
             format("%s takes device memory to %.0f MiB; the limit is %zu MiB", taker.c_str(),
                    (double(held_bytes) + size) / (1 << 20), card.memory_limit >> 20));
    }
    peak_bytes = std::max(peak_bytes, held_bytes += size);
    static size_t announced = 16 << 20;
    if (held_bytes <= announced) return;
    fprintf(replies, "holds %zu\n", announced = held_bytes + held_bytes / 4);
    fflush(replies);
}

void declare(const volatile void* address, size_t size, size_t margin, Space space,
             const char* name) {
    if (space != Space::shared) hold(size, format("'%s'", name));
    add_region(Address(address), size, margin, space,
               format("%s'%s'", space == Space::shared ? "shared " : "", name));
}

static size_t cell_bytes(const Region& region) {
    return ((&region == dynamic_region ? dynamic_capacity : region.size) / 4 + 2) * sizeof(Cell);
}

constexpr size_t allocation_margin = 16 << 20;

static size_t reserved_bytes(size_t size) {
    return (((size >> window_bits) + 1) << window_bits) + 2 * allocation_margin;
}

static Region& allocate(size_t size, Space space, std::string name) {
    // Consecutive buffers get consecutive entries of the cache, wherever the system maps them.
    constexpr size_t span = window_count << window_bits;
    static size_t next_window = window_count / 2;
    size_t extent = reserved_bytes(size);
    char* pages = reserve(extent + span, PROT_NONE);
    size_t skipped = ((next_window << window_bits) - Address(pages + allocation_margin)) % span;
    next_window += (size >> window_bits) + 1;
    char* begin = pages + skipped + allocation_margin;
    munmap(pages, skipped);
    munmap(pages + skipped + extent, span - skipped);
    if (mprotect(begin, size, PROT_READ | PROT_WRITE))
        stop("needs_gpu", "this machine cannot hold its allocations");
    return add_region(Address(begin), size, allocation_margin, space, std::move(name));
}

static void fill_when_touched(Region& region) {
    region.awaiting_fill.assign((region.size >> window_bits) + 2, true);
}

static void touch(Region& region, Address address, size_t count) {
    if (!count) return;
    for (Address window = address >> window_bits; window <= (address + count - 1) >> window_bits;
         ++window) {
        note_use(window << window_bits);
        if (region.awaiting_fill.empty()) continue;
        auto awaiting = region.awaiting_fill[window - (region.begin >> window_bits)];
        if (!awaiting) continue;
        Address begin = std::max(region.begin, window << window_bits);
        Address end = std::min(region.end(), (window + 1) << window_bits);
        memset(reinterpret_cast<void*>(begin), fill_byte(Memory::scratch), end - begin);
        awaiting = false;
        spend((end - begin) / bytes_per_step);
    }
}

// Its addresses stay reserved for a while, so that a later use is reported as such.
static void release(Region& region) {
    static std::deque<Region*> quarantine;
    if (region.cells) munmap(region.cells, cell_bytes(region));
    madvise(reinterpret_cast<void*>(region.begin), region.size, MADV_DONTNEED);
    mprotect(reinterpret_cast<void*>(region.begin), region.size, PROT_NONE);
    region.freed = true;
    quarantine.push_back(&region);
    if (quarantine.size() > 256) {
        Region& oldest = *quarantine.front();
        munmap(reinterpret_cast<void*>(oldest.begin - oldest.margin), reserved_bytes(oldest.size));
        regions.erase(oldest.end() + oldest.margin);
        quarantine.pop_front();
    }
}

static void fill_shared(Region& region) {
    memset(reinterpret_cast<void*>(region.begin), fill_byte(Memory::shared), region.size);
    spend(region.size / (2 * bytes_per_step));
}

// Blocks share the addresses of shared memory, so its contents move when the block changes.
static void save_shared(Block& block) {
    block.shared.clear();
    for (Region* region : launch_shared) {
        const char* begin = reinterpret_cast<char*>(region->begin);
        block.shared.insert(block.shared.end(), begin, begin + region->size);
    }
}

static void restore_shared(const Block& block) {
    size_t offset = 0;
    for (Region* region : launch_shared) {
        if (offset < block.shared.size()) {
            memcpy(reinterpret_cast<void*>(region->begin), &block.shared[offset], region->size);
            spend(region->size / bytes_per_step);
        } else {
            fill_shared(*region);
        }
        offset += region->size;
    }
}

static std::string outside(const Region& region, Address address, size_t count) {
    const char* name = region.name.c_str();
    if (region.freed) return format("%zu bytes of %s, which has been freed", count, name);
    return format("%zu bytes at offset %td of %s, which has %zu bytes", count,
                  ptrdiff_t(address - region.begin), name, region.size);
}

}  // namespace judge_cpu
