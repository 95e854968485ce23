"""The CPU as a Device."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from judge.challenge.manifest import Manifest
from judge.forms.form import H100, CudaProgram, Program
from judge.runner.cpu.emulator.executable import build_executable
from judge.runner.interface import Runner, WorkLimit


class CpuDevice:
    name = "CPU emulation"
    emulated, target = True, H100
    tensor_device = "cpu"
    work_limit = WorkLimit(elements=400_000, operations=40_000_000)

    def turn(self) -> nullcontext[None]:
        return nullcontext()

    def prepare(self, program: Program, manifest: Manifest) -> None:
        assert isinstance(program, CudaProgram)
        build_executable(program)

    @contextmanager
    def open(self, program: Program, manifest: Manifest) -> Iterator[Runner]:
        from judge.runner.cpu.runner import CpuRunner

        assert isinstance(program, CudaProgram)
        executable = build_executable(program)
        with closing(CpuRunner(executable, program, manifest)) as runner:
            yield runner

    def close(self) -> None:
        """No process is started ahead: each is the submission's own program."""
