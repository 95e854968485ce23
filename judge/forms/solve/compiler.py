"""Builds the `solve` form: nvcc makes a shared library, with one entry point added."""

import platform
import re
from pathlib import Path

from judge.challenge.signature import ScalarParameter, Signature
from judge.forms.cache import cached
from judge.forms.cuda.logs import CompilerLog
from judge.forms.cuda.toolchain import (
    CUDART,
    INCLUDE,
    find_toolkit,
    nvcc_command,
    run_compiler,
)
from judge.forms.form import Build, CudaProgram, Emulation, Form
from judge.forms.submission import Submission
from judge.records.errors import CompileError

ENTRY = "judge_solve"
_ENTRY_HEADER = INCLUDE / "solve" / "judge_entry.h"
_ENTRY_FILE = "(the judge's call of solve)"

# The linker sends these to interposer.cpp, which the runner loads first.
_INTERPOSED = (
    "cudaMalloc cudaMallocPitch cudaMallocManaged cudaMallocAsync cudaFree cudaFreeAsync "
    "cuMemAlloc_v2 cuMemFree_v2 __cudaLaunchKernel __cudaRegisterFatBinary"
)
_SUPPLIED_AT_RUN_TIME = re.compile(r"__wrap_\w+|cu[A-Z]\w+")
# The compiler indents the source that it quotes, which may say anything.
_UNDEFINED = re.compile(r"^\S[^`\n]*undefined reference to `(.*)'$", re.MULTILINE)
_LINK_WARNING = re.compile(r"undefined references? to `|: in function `")


def build_solve_form(form: Form, build: Build) -> CudaProgram:
    submission, signature, target = build.submission, build.manifest.signature, build.target
    toolkit = find_toolkit()
    front_end = [
        *nvcc_command(target),
        "-std=c++17",
        "--expt-relaxed-constexpr",
        "--extended-lambda",
        f"-I{INCLUDE / 'common'}",
        *("-isystem", str(INCLUDE / "fallback")),
        "-DCCCL_DISABLE_NVTX",  # Or CUB would take the fallback for all of NVTX.
        *("-include", str(_ENTRY_HEADER)),
    ]
    # The library is loaded twice into one process (plain and paused), so it must share no symbol
    # with its twin. Large static arrays need x86's medium code model.
    code_model = ",-mcmodel=medium" if platform.machine() == "x86_64" else ""
    wraps = ",".join(f"--wrap={name}" for name in _INTERPOSED.split())
    command = [
        *front_end,
        *("-O3", "-shared", "--no-device-link", "--keep", "--keep-dir=steps", "-Xptxas=-v"),
        f"-Xcompiler=-fPIC,-fno-gnu-unique{code_model}",
        f"-Xlinker=-Bsymbolic,--no-undefined,--warn-unresolved-symbols,{wraps}",
        *("--cudart=none", "--cudadevrt=none", f"-L{toolkit.lib}", f"-l:{CUDART}"),
        *("submission.cu", "-o", "solve.so"),
    ]
    source = submission.numbered + _entry_point(signature)

    def make(workdir: Path) -> None:
        (workdir / "steps").mkdir()
        (workdir / "submission.cu").write_bytes(source.encode())
        submission.write_headers(workdir)
        finished = run_compiler(command, workdir)
        if finished.returncode and _ENTRY_FILE in finished.output:
            # The added lines may only have tripped over an open brace: see the file by itself.
            (workdir / "submission.cu").write_bytes(submission.numbered.encode())
            finished = run_compiler([*front_end, "-ptx", "submission.cu"], workdir)
            if not finished.returncode:
                raise _no_entry(submission, signature)
        if finished.returncode:
            raise CompilerLog(finished.output).error(submission)
        log = _without_link_warnings(finished.output, submission, signature)
        (workdir / "log").write_bytes(log.encode())
        (workdir / "steps" / "submission.ptx").rename(workdir / "kernels.ptx")
        for step in (workdir / "steps").iterdir():
            step.unlink()

    entry = cached(["solve", toolkit.identity, source, *command], make)
    log = CompilerLog((entry / "log").read_text("utf-8"))
    return CudaProgram(
        form,
        submission,
        target,
        entry / "solve.so",
        log.messages,
        tuple(log.resources.values()),
        options=(),
        emulation=Emulation(f'#include "{_ENTRY_HEADER}"', _entry_point(signature), {ENTRY: ENTRY}),
        ptx=entry / "kernels.ptx",
    )


def _entry_point(signature: Signature) -> str:
    arguments = ", ".join(
        f"*static_cast<judge_{parameter.type}*>(judge_slots[{index}])"
        if isinstance(parameter, ScalarParameter)
        else f"judge_pointer{{judge_slots[{index}]}}"
        for index, parameter in enumerate(signature.parameters)
    )
    return (
        f'\n#line 1 "{_ENTRY_FILE}"\n'
        f'extern "C" void {ENTRY}(void** judge_slots) {{ solve({arguments}); }}\n'
    )


def _no_entry(submission: Submission, signature: Signature) -> CompileError:
    return CompileError(
        f"{submission.name} has neither a launch plan (a comment that opens with '/* judge') "
        f"nor the host function {signature.declaration}"
    )


def _without_link_warnings(log: str, submission: Submission, signature: Signature) -> str:
    """Refuses a function that nothing defines, unless the driver or the runner will."""
    for symbol in _UNDEFINED.findall(log):
        if symbol.partition("(")[0] == "solve":
            raise _no_entry(submission, signature)
        if symbol.startswith(("cublas", "cudnn")):
            raise CompileError(f"cuBLAS and cuDNN are not allowed, and the file calls {symbol}")
        if not _SUPPLIED_AT_RUN_TIME.fullmatch(symbol):
            raise CompileError(f"{submission.name} uses {symbol}, which it does not define")
    return "".join(line for line in log.splitlines(True) if not _LINK_WARNING.search(line))
