"""What every submission is built against, made once: the headers and the runtime."""

import functools
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from judge.forms.cache import cached
from judge.forms.cuda.toolchain import find_toolkit, host_compiler, run_compiler
from judge.records.errors import CompileError, JudgeError

SOURCES = Path(__file__).resolve().parent

# The sanitizers only put in calls; runtime/hooks.h answers them. ThreadSanitizer's report each
# load and store, trace-pc counts steps, and the rest see what is gone once values are split up.
SUBMISSION_FLAGS = (
    *("-O1", "-g1", "-w", "-fpermissive", "-fno-pie", "-fno-diagnostics-show-caret"),
    *("-fno-strict-aliasing", "-fwrapv", "-fno-finite-loops", "-fno-aggressive-loop-optimizations"),
    *("-fno-math-errno", "-ffp-contract=off", "-fno-lifetime-dse", "-fno-threadsafe-statics"),
    *("-fsanitize=thread,alignment,bounds,return", "-fsanitize-coverage=trace-pc"),
    "-fsanitize=shift-exponent,float-cast-overflow",
    *("--param=tsan-instrument-func-entry-exit=0", "--param=tsan-distinguish-volatile=1"),
    *("-fstack-protector-strong", "-fcf-protection=none", "-U_FORTIFY_SOURCE"),
    *("-ftrack-macro-expansion=0", "-fmax-errors=1"),
    # Static arrays of over 2 GiB need it.
    *(["-mcmodel=medium"] if platform.machine() == "x86_64" else []),
)
_RUNTIME_FLAGS = ("-std=c++17", "-O2", "-fno-pie", "-fcf-protection=none", "-U_FORTIFY_SOURCE")

# Each header that CUDA code includes, by the one that stands for it. The prelude has the rest.
_STAND_INS = {
    "": "cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h "
    "device_atomic_functions.h driver_types.h builtin_types.h vector_types.h vector_functions.h "
    "math_functions.h cuda_pipeline.h cuda_pipeline_primitives.h cuda_profiler_api.h solve.h "
    "device_types.h cuda_device_runtime_api.h sm_20_atomic_functions.h sm_60_atomic_functions.h "
    "sm_20_intrinsics.h sm_30_intrinsics.h sm_32_intrinsics.h sm_61_intrinsics.h",
    "toolkit/cuda.h": "cuda.h",
    "toolkit/math_constants.h": "math_constants.h",
    "cooperative_groups.h": "cooperative_groups/reduce.h cooperative_groups/scan.h "
    "cooperative_groups/memcpy_async.h",
    "libraries.h": "mma.h cub/cub.cuh cub/block/block_reduce.cuh cub/warp/warp_reduce.cuh "
    "cuda/pipeline cuda/barrier cuda_fp8.h",
}
_STANDARD_HEADERS = (
    "algorithm array bit cassert cfloat climits cmath cstddef cstdint cstdlib cstring functional "
    "limits tuple type_traits utility"
)


def include_flags(headers: Path) -> list[str]:
    folders = (headers, SOURCES / "include", SOURCES / "include" / "named")
    return [f"-I{folder}" for folder in folders]


@functools.cache
def _identity() -> tuple[bytes | str, ...]:
    compiler = host_compiler().resolve()
    files = sorted(path for path in SOURCES.rglob("*.*") if path.suffix != ".pyc")
    versions = f"{compiler} {compiler.stat().st_mtime_ns} {find_toolkit().identity} {SOURCES}"
    return (versions, *(path.read_bytes() for path in files))


def build_support(standard: str) -> Path:
    """A directory with the stand-in headers, prelude.h.gch and runtime.o."""

    def make(workdir: Path) -> None:
        _write_headers(workdir)
        prelude = [f"-std={standard}", *SUBMISSION_FLAGS, "-xc++-header", "prelude.h"]
        runtime = [*_RUNTIME_FLAGS, str(SOURCES / "runtime" / "runtime.cpp")]
        with ThreadPoolExecutor() as pool:
            list(pool.map(functools.partial(_compile, workdir), (prelude, runtime)))

    return cached(["cpu support", standard, *_identity()], make)


def _write_headers(workdir: Path) -> None:
    includes = {name: [source] for source, names in _STAND_INS.items() for name in names.split()}
    includes |= {f"cuda/std/{name}": [name, "libcudacxx.h"] for name in _STANDARD_HEADERS.split()}
    includes["prelude.h"] = [str(SOURCES / "include" / "prelude.h")]
    for name in ("vector_functions.h", "math_constants.h", "cuda.h"):
        includes[f"toolkit/{name}"] = [str(find_toolkit().include / name)]
    for name, sources in includes.items():
        (workdir / name).parent.mkdir(parents=True, exist_ok=True)
        (workdir / name).write_text("".join(f"#include <{path}>\n" for path in sources if path))


def _compile(workdir: Path, arguments: list[str]) -> None:
    command = [str(host_compiler()), "-c", *include_flags(workdir), *arguments]
    try:
        finished = run_compiler(command, workdir, [SOURCES])
    except CompileError as error:
        raise JudgeError(f"the CPU emulator does not build: {error.message}") from None
    if finished.returncode:
        cause = next((line for line in finished.output.splitlines() if "error" in line), "")
        raise JudgeError(f"the CPU emulator needs g++ 11 or later, and does not build: {cause}")
