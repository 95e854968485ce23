// Serves the judge's requests, which are words on one descriptor; runner/cpu/protocol.py writes
// them.
#pragma once

namespace judge_cpu {

static FILE* requests;
static int tensor_file;

static std::string word() {
    char text[256];
    if (fscanf(requests, "%255s", text) != 1) _exit(0);
    return text;
}
static uint64_t number() { return strtoull(word().c_str(), nullptr, 10); }
static dim3 extent() { return {unsigned(number()), unsigned(number()), unsigned(number())}; }

// One call of the submission.
class Call {
public:
    Call() {
        uint64_t bits = number();
        order = {bool(bits & 1), bool(bits & 2),  bool(bits & 4),
                 bool(bits & 8), bool(bits & 32), number()};
        finding_conflicts = !bits || bits & 16;
        zeroed = number();
        allow_steps(number());
        std::fill(std::begin(conflicts), std::end(conflicts), Conflict{});
        peak_bytes = held_bytes;
        slept = worked = 0;
        doubted = false;
        undefined_shuffles.clear();
    }

    void serve() {
        for (std::string command; (command = word()) != "end";) {
            if (command == "tensor") add_tensor();
            if (command == "scratch") add_scratch();
            if (command == "enter") enter();
            if (command == "launch") launch_staged();
        }
        if (pending_error) stop("runtime_error", pending_cause);
        reply();
    }

private:
    struct Buffer {
        Region* region;
        off_t offset;        // In the file of tensors; negative for scratch.
        size_t float_bytes;  // Of each element; zero unless it is an output of floats.
    };
    std::vector<Buffer> buffers;

    template <class Transfer> static void transfer(const Buffer& buffer, Transfer move) {
        char* bytes = reinterpret_cast<char*>(buffer.region->begin);
        for (size_t done = 0; done < buffer.region->size;) {
            ssize_t moved =
                move(tensor_file, bytes + done, buffer.region->size - done, buffer.offset + done);
            if (moved <= 0)
                stop("runtime_error",
                     "the submission has damaged the descriptor that holds its tensors");
            done += moved;
        }
    }

    // The card's arithmetic turns any NaN into 0x7F...F, and a CPU's passes its bits on. Left so,
    // a result that was computed from poison would be reported as never written.
    static void mark_computed_nans(const Buffer& buffer) {
        const Region& region = *buffer.region;
        if (!buffer.float_bytes || !region.cells) return;
        auto bytes = reinterpret_cast<uint8_t*>(region.begin);
        for (size_t at = 0; at < region.size; at += buffer.float_bytes) {
            uint8_t* end = bytes + at + buffer.float_bytes;
            bool poisoned = std::all_of(bytes + at, end, [](int byte) { return byte == poison; });
            if (poisoned && region.cells[at / 4].write.time) end[-1] = 0x7F;
        }
    }

    void add_tensor() {
        std::string name = "'" + word() + "'";
        Space space = word() == "in" ? Space::input : Space::output;
        off_t offset = number();
        buffers.push_back({&allocate(number(), space, name), offset, number()});
        transfer(buffers.back(), pread);
    }

    void add_scratch() {
        std::string name = "scratch '" + word() + "'";
        buffers.push_back({&allocate_scratch(number(), Space::allocation, name), -1});
    }

    void enter() {
        judge_entry entry = judge_entries[number()];
        std::vector<uint64_t> values(number());
        std::vector<void*> slots;
        for (uint64_t& value : values) {
            value = word() == "buffer" ? buffers[number()].region->begin : number();
            slots.push_back(&value);
        }
        entry(slots.data());
    }

    void launch_staged() {
        opt_in_always = true;
        dim3 grid = extent(), block = extent();
        launch(grid, block, number());
    }

    void reply() {
        for (const Buffer& buffer : buffers) {
            Region& region = *buffer.region;
            if (buffer.offset < 0) {
                free_scratch(region);
                continue;
            }
            mark_computed_nans(buffer);
            transfer(buffer, pwrite);
            if (!region.first_write.empty()) {
                fprintf(replies, "wrote %td %s\n", &buffer - buffers.data(),
                        region.first_write.c_str());
            }
            release(region);
        }
        for (Reach reach : {lanes, warps, blocks}) {
            const Conflict& conflict = conflicts[reach];
            if (!conflict.possible) continue;
            fprintf(replies, "conflict %d %zu %d %s\n", reach, conflict.block_distance,
                    conflict.updates, conflict.witness.c_str());
        }
        for (Address shuffle : undefined_shuffles)
            fprintf(replies, "absent %s\n", place(shuffle).c_str());
        fflush(stdout);
        fprintf(replies, "done %zu %zu\n", steps_taken(), peak_bytes);
        fflush(replies);
    }
};

// Before the submission's own static constructors, which may already allocate or launch. Those of
// this file have run: it comes first in the link.
static struct Startup {
    Startup() {
        requests = fdopen(atoi(getenv("JUDGE_CHANNEL")), "r");
        replies = fdopen(atoi(getenv("JUDGE_CHANNEL")), "w");
        tensor_file = atoi(getenv("JUDGE_TENSORS"));
        stacks = Address(reserve(most_fibers * stack_spacing, PROT_NONE));
        dynamic_region = &add_region(Address(dynamic_shared.bytes), dynamic_capacity, margin,
                                     Space::shared, "dynamic shared memory");
        catch_endings();
        count_printing();
        card = {int(number()), int(number()), int(number()), number(), number(), number() * 1e-6};
        allow_steps(number());
        for (uint64_t count = number(); count; --count) {
            Address function = number();
            kernels[function] = {number(), unsigned(number())};
        }
        for (uint64_t count = number(); count; --count) {
            Twin twin{number(), number()};
            twins[twin.on_host + number()] = twin;
        }
    }
} startup;

}  // namespace judge_cpu

int main() {
    while (word() == "call") Call().serve();
}
