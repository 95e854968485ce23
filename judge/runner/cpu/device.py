"""The CPU as a Device."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from judge.challenge.manifest import Manifest
from judge.forms.form import H100, CudaProgram, Program, Runtime
from judge.forms.python.server import torch_server
from judge.runner.cpu.emulator.executable import build_executable
from judge.runner.interface import Runner, WorkLimit


def _emulating(program: CudaProgram, manifest: Manifest) -> AbstractContextManager[Runner]:
    from judge.runner.cpu.runner import CpuRunner

    return closing(CpuRunner(build_executable(program), program, manifest))


def _interpreting(program: Program, manifest: Manifest) -> AbstractContextManager[Runner]:
    from judge.runner.cpu.python.runner import InterpretingRunner

    return closing(InterpretingRunner(program, manifest))


_PREPARERS: dict[Runtime, Callable[[Any], object]] = {
    Runtime.NATIVE: build_executable,
    Runtime.PYTHON: lambda _: torch_server(),
}
_OPENERS: dict[Runtime, Callable[[Any, Manifest], AbstractContextManager[Runner]]] = {
    Runtime.NATIVE: _emulating,
    Runtime.PYTHON: _interpreting,
}


class CpuDevice:
    name = "CPU emulation"
    emulated, target = True, H100
    tensor_device = "cpu"
    work_limit = WorkLimit(elements=400_000, operations=40_000_000)
    memory_bytes = math.inf

    def turn(self) -> nullcontext[None]:
        return nullcontext()

    def warm_up(self) -> None:
        """torch's kernels for the CPU are loaded with it."""

    def prepare(self, program: Program, manifest: Manifest) -> None:
        _PREPARERS[program.form.runtime](program)

    def open(self, program: Program, manifest: Manifest) -> AbstractContextManager[Runner]:
        return _OPENERS[program.form.runtime](program, manifest)

    def close(self) -> None:
        """No process is started ahead: each is the submission's own."""
