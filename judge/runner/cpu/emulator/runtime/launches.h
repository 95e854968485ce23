// Runs a grid, or refuses it as the card would.
#pragma once

namespace judge_cpu {

static std::map<Address, Kernel> kernels;  // By the function's address.
static Address staged;
static bool describing;

static cudaError_t pending_error;
static std::string pending_cause;
static bool opt_in_always;  // As for a plan's launches.

static cudaError_t refuse(cudaError_t error, const std::string& cause) {
    pending_cause = here() + ": " + cause;
    return pending_error = error;
}

bool only_describing(unsigned most_threads, Caller caller) {
    if (current) fault("needs_gpu", "launches a kernel from a kernel");
    Address function = Address(_Unwind_FindEnclosingFunction(__builtin_return_address(0)));
    kernels[function].most_threads = std::min(most_threads, 1024u);
    kernels[function].caller = caller;
    if (std::exchange(describing, false)) return true;
    staged = function;
    return false;
}

void stage(void (*thread)(const void*), const void* closure, size_t size) {
    kernel_body = thread;
    size = std::min(size, sizeof kernel_arguments);
    memcpy(kernel_arguments, closure, size);
    auto words = reinterpret_cast<Address*>(kernel_arguments);
    for (Address* word = words; word < words + size / sizeof *word; ++word) {
        if (named_by_host(*word)) *word = on_device(*word) + host_twin;
    }
}

// Has the kernel at an address tell what only its own code knows.
static cudaError_t describe(const void* function) {
    describing = true;
    if (in_program(Address(function))) reinterpret_cast<void (*)()>(function)();
    if (!std::exchange(describing, false)) return cudaSuccess;
    return refuse(cudaErrorInvalidDeviceFunction, "the call is not given a __global__ function");
}

static size_t most_dynamic_shared(const Kernel& kernel) {
    if (opt_in_always) return card.most_shared - kernel.static_shared;
    return kernel.opted_shared >= 0 ? kernel.opted_shared : default_shared - kernel.static_shared;
}

// Each quarter of a multiprocessor has 16384 registers, given to warps in units of 256.
static unsigned most_warps(const Kernel& kernel) {
    return kernel.registers ? 16384 / ((kernel.registers + 7) / 8 * 256) * 4 : 64;
}

static cudaError_t check_launch(const Kernel& kernel, dim3 grid, dim3 block, size_t shared) {
    auto refused = [](cudaError_t error, std::string cause) {
        return refuse(error, "the launch failed: " + cause);
    };
    struct {
        const char* name;
        unsigned size, most;
    } dimensions[] = {{"grid.x", grid.x, INT32_MAX}, {"grid.y", grid.y, 65535},
                      {"grid.z", grid.z, 65535},     {"block.x", block.x, 1024},
                      {"block.y", block.y, 1024},    {"block.z", block.z, 64}};
    for (auto [name, size, most] : dimensions) {
        if (size < 1 || size > most) {
            return refused(cudaErrorInvalidConfiguration,
                           format("%s is %u, and must be from 1 to %u", name, size, most));
        }
    }
    unsigned threads = block.x * block.y * block.z, most = kernel.most_threads;
    if (threads > most) {
        return refused(cudaErrorInvalidConfiguration,
                       format("its block has %u threads, and the most is %u%s", threads, most,
                              most < 1024 ? ", by its __launch_bounds__" : ""));
    }
    if (shared > most_dynamic_shared(kernel)) {
        return refused(cudaErrorInvalidValue,
                       format("it asks for %zu bytes of dynamic shared memory beside %zu static, "
                              "and may have %zu; more "
                              "than 48 KB in all needs cudaFuncSetAttribute(kernel, "
                              "cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)",
                              shared, kernel.static_shared, most_dynamic_shared(kernel)));
    }
    if ((threads + 31) / 32 > most_warps(kernel)) {
        return refused(cudaErrorLaunchOutOfResources,
                       format("%u threads of %u registers each do not fit a multiprocessor",
                              threads, kernel.registers));
    }
    return cudaSuccess;
}

class Grid {
public:
    explicit Grid(bool on_side_stream)
        : on_side_stream(on_side_stream),
          threads(blockDim.x * blockDim.y * blockDim.z),
          count(uint64_t(gridDim.x) * gridDim.y * gridDim.z) {
        warp_count = (threads + 31) / 32;
        stride = order.blocks_interleaved && order.block_stride < count
                     ? std::max<uint64_t>(order.block_stride, 1)
                     : 1;
    }

    void run() {
        while (admitted < count) {
            resident = 0;
            loaded = nullptr;
            for (int i = order.blocks_interleaved ? 4 : 1; i && admitted < count; --i) admit();
            finish_residents();
            note_progress();
        }
    }

private:
    static constexpr unsigned most_resident = most_fibers / 1024;
    // More fruitless polls than this, and no resident thread is taken to be about to end the wait.
    static constexpr uint64_t patience = 1 << 18;

    const bool on_side_stream;
    const unsigned threads;
    const uint64_t count;
    uint64_t stride, admitted = 0, next = 0;
    unsigned resident = 0;
    Block blocks[most_resident];
    Block* loaded = nullptr;  // Whose shared memory is in place.

    static uint3 unflatten(uint64_t flat, dim3 extent) {
        return {unsigned(flat % extent.x), unsigned(flat / extent.x % extent.y),
                unsigned(flat / extent.x / extent.y)};
    }

    void admit() {
        Block& block = blocks[resident];
        block.threads = fibers + resident++ * threads;
        block.index = unflatten(order.blocks_reversed ? count - 1 - next : next, gridDim);
        if ((next += stride) >= count) next = next % stride + 1;
        ++admitted;
        block.live = threads;
        block.arriving = {};
        block.ready_warps = 0;
        block.shared.clear();
        for (unsigned warp = 0; warp < warp_count; ++warp) {
            unsigned lanes = ~0u >> (32 - std::min(32u, threads - 32 * warp));
            block.warps[warp] = {lanes};
            make_ready(block, warp, lanes);
        }
        uint3 index{};
        for (unsigned rank = 0; rank < threads; ++rank) {
            Thread& thread = block.threads[rank];
            thread.context = nullptr, thread.block = &block, thread.index = index,
            thread.rank = rank;
            thread.phase = Access::none, thread.polled = 0,
            thread.polls = thread.clock_readings = 0;
            if (++index.x == blockDim.x && (index.x = 0, ++index.y == blockDim.y))
                index.y = 0, ++index.z;
        }
        spend(threads * steps_per_switch);
        block_began = barrier_passed = ++now;
        if (finding_conflicts) block_beginnings.push_back(now);
        idle_polls = 0;
    }

    void resume(Block& block) {
        if (loaded != &block) {
            if (loaded && loaded->live) save_shared(*loaded);
            restore_shared(*(loaded = &block));
        }
        blockIdx = block.index;
        run_next(block, &launcher);
    }

    template <class Release> bool resume_each(Release release) {
        bool any = false;
        for (Block* block = blocks; block < blocks + resident; ++block) {
            if (block->live && release(*block)) any = true, resume(*block);
        }
        return any;
    }

    bool resume_waiting(unsigned Warp::* set) {
        return resume_each([set](Block& block) { return release(block, set); });
    }

    void finish_residents() {
        Address waited_at = 0;
        const Block* waiter = nullptr;
        while (resume_each([](Block& block) { return block.ready_warps; }) ||
               resume_waiting(&Warp::to_write) || resume_waiting(&Warp::to_read) ||
               resume_each(release_converged) || resume_waiting(&Warp::pausing)) {
            if (waiter && !waiter->live) blocks_wait(waited_at);
            if (idle_polls > patience && admitted == count && on_side_stream) {
                stop("needs_gpu", place(polling_at) +
                                      ": this may wait for another stream, and the CPU runs one "
                                      "kernel at a time");
            }
            // A wait that the rest of the grid does not end is an endless loop, and runs out of
            // steps.
            if (idle_polls > patience && admitted < count) {
                if (!waiter) waiter = polling_block, waited_at = polling_at;
                if (resident == most_resident) blocks_wait(waited_at);
                admit();
            }
        }
        for (Block* block = blocks; block < blocks + resident; ++block) {
            if (block->live) report_deadlock(*block);
        }
    }

    [[noreturn]] static void blocks_wait(Address where) {
        stop("needs_gpu",
             place(where) +
                 ": blocks wait for each other here, and the CPU runs only a few at a time");
    }
};

void launch(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    Address function = std::exchange(staged, 0);
    if (!function || check_launch(kernels[function], grid, block, shared)) return;
    spend(steps_per_launch);
    gridDim = grid;
    blockDim = block;
    dynamic_region->size = shared;
    frame_bytes = unmeasured_frame;
    launch_began = ++now;
    block_beginnings.clear();
    Grid(stream != nullptr).run();
    for (Region* region : std::exchange(launch_shared, {})) region->in_launch = false;
    forget_windows();
}

// The other attributes only ask for speed, or allow an overlap.
void launch(const cudaLaunchConfig_t& how) {
    for (unsigned i = 0; i < how.numAttrs; ++i) {
        if (how.attrs[i].id == cudaLaunchAttributeClusterDimension)
            fault("needs_gpu", "launches thread block clusters, which are not emulated");
    }
    launch(how.gridDim, how.blockDim, how.dynamicSmemBytes, how.stream);
}

}  // namespace judge_cpu
