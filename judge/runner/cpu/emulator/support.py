"""What every submission is built against, made once: the prelude and the runtime."""

import functools
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from judge.forms.cache import cached
from judge.forms.cuda.toolchain import find_toolkit, host_compiler, run_compiler
from judge.records.errors import CompileError, JudgeError
from judge.runner.cpu.emulator.headers import OWN, include_flags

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
    *("-ftrack-macro-expansion=0", "-fmax-errors=1", "-ffunction-sections"),
    # Static arrays of over 2 GiB need it.
    *(["-mcmodel=medium"] if platform.machine() == "x86_64" else []),
)
_RUNTIME_FLAGS = ("-std=c++17", "-O2", "-fno-pie", "-fcf-protection=none", "-U_FORTIFY_SOURCE")


@functools.cache
def _identity() -> tuple[bytes | str, ...]:
    compiler = host_compiler().resolve()
    files = sorted(path for path in SOURCES.rglob("*.*") if path.suffix != ".pyc")
    versions = f"{compiler} {compiler.stat().st_mtime_ns} {find_toolkit().identity} {SOURCES}"
    return (versions, *(path.read_bytes() for path in files))


def build_support(standard: str) -> Path:
    """A directory with prelude.h, prelude.h.gch and runtime.o."""

    def make(workdir: Path) -> None:
        (workdir / "prelude.h").write_text(f"#include <{OWN / 'prelude.h'}>\n", "utf-8")
        prelude = [f"-std={standard}", *SUBMISSION_FLAGS, "-xc++-header", "prelude.h"]
        runtime = [*_RUNTIME_FLAGS, str(SOURCES / "runtime" / "runtime.cpp")]
        with ThreadPoolExecutor() as pool:
            list(pool.map(functools.partial(_compile, workdir), (prelude, runtime)))

    return cached(["cpu support", standard, *_identity()], make)


def _compile(workdir: Path, arguments: list[str]) -> None:
    command = [str(host_compiler()), "-c", *include_flags(), *arguments]
    try:
        finished = run_compiler(command, workdir, [SOURCES])
    except CompileError as error:
        raise JudgeError(f"the CPU emulator does not build: {error.message}") from None
    if finished.returncode:
        cause = next((line for line in finished.output.splitlines() if "error" in line), "")
        raise JudgeError(f"the CPU emulator needs g++ 11 or later, and does not build: {cause}")
