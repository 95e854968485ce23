// The emulator's runtime, as one translation unit so that its hot paths inline into the hooks.
// The hooks take no context, so its state is global; one process serves one submission.
#include <elf.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <bitset>
#include <cfenv>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <cuda.h>
#include <cuda_profiler_api.h>

#include "emulated/runtime.h"

// Each part uses only those above it.
#include "state.h"
#include "faults.h"
#include "steps.h"
#include "fibers.h"
#include "regions.h"
#include "conflicts.h"
#include "scheduler.h"
#include "collectives.h"
#include "accesses.h"
#include "hooks.h"
#include "launches.h"
#include "api_memory.h"
#include "api_device.h"
#include "api_launch.h"
#include "clocks.h"
#include "numbers.h"
#include "process.h"
#include "serve.h"
