// Is loaded before torch, so that torch's and its extensions' calls of cudaMalloc come here.
// They go on to the CUDA runtime until judge_detour sends them through interposer.cpp.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

enum { MALLOC, MALLOC_ASYNC, FREE, FREE_ASYNC, FUNCTIONS, MOST_DEFERRED = 4096 };
static const char* const names[] = {"cudaMalloc", "cudaMallocAsync", "cudaFree", "cudaFreeAsync"};
// The two functions that take no stream ignore the last argument.
typedef int Allocate(void** result, size_t size, void* stream);
typedef int Release(void* pointer, void* stream);

static void* detours[FUNCTIONS];
static _Thread_local int depth;  // The interposer's own calls come here too.
static void (*on_last)(void);
static atomic_long left;
static void* deferred[MOST_DEFERRED];
static atomic_int deferring, deferred_count;

static void* enter(int function) {
    if (!depth++ && detours[function]) return detours[function];
    void* runtime = dlopen("libcudart.so.13", RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(runtime ? runtime : dlopen("libcudart.so.12", RTLD_LAZY), names[function]);
}

static int leave(int status) {
    depth--;
    return status;
}

int cudaMalloc(void** result, size_t size) {
    if (!depth && left > 0 && --left == 0) on_last();
    return leave(((Allocate*)enter(MALLOC))(result, size, NULL));
}

int cudaMallocAsync(void** result, size_t size, void* stream) {
    return leave(((Allocate*)enter(MALLOC_ASYNC))(result, size, stream));
}

int cudaFree(void* pointer) {
    if (!depth && deferring) {
        const int place = deferred_count++;
        if (place < MOST_DEFERRED) deferred[place] = pointer;
        if (place < MOST_DEFERRED) return 0;
    }
    return leave(((Release*)enter(FREE))(pointer, NULL));
}

int cudaFreeAsync(void* pointer, void* stream) {
    return leave(((Release*)enter(FREE_ASYNC))(pointer, stream));
}

// In the order of `names`.
void judge_detour(void* const functions[FUNCTIONS], void (*callback)(void)) {
    for (int function = 0; function < FUNCTIONS; function++) detours[function] = functions[function];
    on_last = callback;
}

// The callback runs at the last of so many more calls of cudaMalloc; never, for 0.
void judge_count_down(long calls) { left = calls; }

// cudaFree waits for the card, which CUDA forbids while a graph is captured.
void judge_defer_frees(int on) {
    deferring = on;
    if (on) return;
    const int count = atomic_exchange(&deferred_count, 0);
    for (int place = 0; place < count && place < MOST_DEFERRED; place++) cudaFree(deferred[place]);
}
