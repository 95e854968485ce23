// Every load and store of the submission comes here first.
#pragma once

namespace judge_cpu {

static const char* verb(Access access) { return access == Access::write ? "writes " : "reads "; }

// Threads in step all finish writing before any reads, and all finish reading before any writes.
static inline void keep_step(Access access, const Region& region) {
    if (!order.threads_in_step && !(order.blocks_interleaved && region.space != Space::shared))
        return;
    if (std::exchange(current->phase, access) != access) {
        wait_in(access == Access::write ? &Warp::to_write : &Warp::to_read);
    }
}

static inline void watch(Cell* cells, Address address, size_t size, Access access, Address place,
                         const Region& region) {
    size_t words = (address % 4 + size + 3) / 4;
    if (!finding_conflicts) {
        for (size_t word = 0; access == Access::write && word < words; ++word)
            cells[word].write.time = now;
        return keep_step(access, region);
    }
    keep_step(access, region);
    spend(2 * words);
    Site site{size > 1 ? uint32_t(place) : 0, size >= 4 ? 3u : 1u << (address / 2 % 2)};
    for (size_t word = 0; word < words; ++word)
        trace(cells[word], access, address + 4 * word, site, region);
}

static Cell* cells_at(const Region& region, Address address) {
    return region.cells ? region.cells + (address / 4 - region.begin / 4) : nullptr;
}

static void note_write(Region& region) {
    if (region.space == Space::input && region.first_write.empty()) region.first_write = here();
}

// Arguments, literals and constant tables: the part of the program between two regions.
static void remember_program_window(Address address) {
    Address begin = address >> window_bits << window_bits, end = begin + (1 << window_bits);
    auto next = regions.upper_bound(address);
    if (next != regions.end()) end = std::min(end, next->second.begin - next->second.margin);
    if (next != regions.begin()) begin = std::max(begin, std::prev(next)->first);
    window_of(address) = {begin, end};
}

static void host_access(Address address, size_t size, Access access) {
    spend(3);
    note_use(address);
    Region* region = region_near(address);
    if (!region || in_program(address)) return;
    if (region->space != Space::managed) {
        fault("runtime_error", verb(access) + region->name +
                                   ", which is device memory; only a kernel or cudaMemcpy can");
    }
    if (!region->holds(address, size))
        fault("memory_error", verb(access) + outside(*region, address, size));
    touch(*region, address, size);
}

__attribute__((noinline)) static void uncached_access(Address address, size_t size, Access access,
                                                      Address place) {
    if (!current) return host_access(address, size, access);
    Region* region = region_near(address);
    if (!region) {
        if (in_program(address)) return remember_program_window(address);
        if (Region* variable = region_near(address - host_twin))
            fault("memory_error", verb(access) + twin_of(*variable));
        fault("memory_error",
              verb(access) + format("%zu bytes at %s, which is not device memory", size,
                                    address < 1 << 20 ? "a null pointer" : "an address"));
    }
    if (!region->holds(address, size))
        fault("memory_error", verb(access) + outside(*region, address, size));
    touch(*region, address, size);
    if (region->space == Space::shared && !std::exchange(region->in_launch, true)) {
        launch_shared.push_back(region);
        fill_shared(*region);
    }
    if (access == Access::write) note_write(*region);
    if (!region->cells && (region->space != Space::input || access == Access::write)) {
        region->cells = reinterpret_cast<Cell*>(reserve(cell_bytes(*region)));
        forget_windows();
    }
    Address aligned = address >> window_bits << window_bits,
            begin = std::max(region->begin, aligned);
    window_of(address) = {begin, std::min(region->end(), aligned + (1 << window_bits)),
                          cells_at(*region, begin), region};
    if (region->cells) watch(cells_at(*region, address), address, size, access, place, *region);
}

template <Access access>
__attribute__((noinline)) static void watched_access(Address address, size_t size, Address place) {
    const Window& window = window_of(address);
    watch(window.cells + (address / 4 - window.begin / 4), address, size, access, place,
          *window.region);
}

// The windows are empty while host code runs.
template <Access access>
static inline void check(const volatile void* pointer, size_t size, Address place) {
    Address address = Address(pointer);
    const Window& window = window_of(address);
    steps_left -= 1;
    if (address >= window.begin && address < window.end && size <= window.end - address) {
        if (window.cells) return watched_access<access>(address, size, place);
        if (access == Access::read) return;
    } else if (on_a_stack(address)) {
        return;
    }
    uncached_access(address, size, access, place);
}

// Re-reads of one global address since a volatile or atomic write last changed anything.
static uint64_t idle_polls;
static Address polling_at;
static const Block* polling_block;

// A thread that keeps looking at one address is waiting for another, which must get its turn.
static void poll(Address address, Address place) {
    if (!current || on_a_stack(address)) return;
    Thread& self = *current;
    if (address != self.polled) {
        if (++self.polls % 64 == 0) self.polled = address;
    } else if (++self.polls % 8 == 0) {
        const Region* region = region_near(address);
        if (!region || region->space != Space::shared) {
            idle_polls += 8;
            polling_at = place;
            polling_block = self.block;
        }
        wait_in(&Warp::pausing);
    }
}

void pause_thread() { poll(current->polled, CALLER); }

uint64_t atomic_load(const volatile void* address, size_t size) {
    if (Address(address) % size)
        fault("memory_error", "makes an atomic operation on a misaligned address");
    poll(Address(address), CALLER);
    check<Access::write>(address, size, 0);
    uint64_t bits = 0;
    memcpy(&bits, const_cast<const void*>(address), size);
    return bits;
}

void atomic_store(volatile void* address, size_t size, uint64_t bits) {
    if (memcmp(const_cast<void*>(address), &bits, size)) idle_polls = 0;
    memcpy(const_cast<void*>(address), &bits, size);
}

}  // namespace judge_cpu

void* judge_memmove(void* to, const void* from, size_t size) {
    using namespace judge_cpu;
    if (!size) return to;
    check<Access::read>(from, size, CALLER);
    check<Access::write>(to, size, CALLER);
    spend(size / bytes_per_step);
    return memmove(to, from, size);
}

void* judge_memcpy(void* to, const void* from, size_t size) {
    return judge_memmove(to, from, size);
}

void* judge_memset(void* to, int byte, size_t size) {
    using namespace judge_cpu;
    if (!size) return to;
    check<Access::write>(to, size, CALLER);
    spend(size / bytes_per_step);
    return memset(to, byte, size);
}
