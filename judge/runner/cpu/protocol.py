"""The words that cross to the emulating process, and the lines that come back.

The other side is emulator/runtime/serve.h. It shares its process with the submission, so a reply
is only ever a claim: the judge checks outputs and inputs for itself.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from judge.challenge.call import Call
from judge.challenge.manifest import Manifest
from judge.challenge.signature import Role
from judge.forms.form import CudaProgram
from judge.forms.messages import ScalarArgument
from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.runner.cpu.emulator.executable import Executable
from judge.runner.cpu.schedules import Conflict, CpuSchedule, Reach
from judge.runner.interface import Memory

STUCK, BUSY = "stuck", "busy"
"""How a call was found when its steps ran out; see emulator/runtime/steps.h."""
_VERDICTS = "memory_limit|memory_error|runtime_error|time_limit|needs_gpu"
_LINE = re.compile(
    rf"stop (?P<stop>{STUCK}|{BUSY}|{_VERDICTS}) (?P<message>.*)"
    r"|holds (?P<held>\d{1,18})"
    r"|doubt (?P<doubt>.+)"
    r"|wrote (?P<tensor>\d{1,4}) (?P<place>.*)"
    r"|conflict (?P<reach>[123]) (?P<distance>\d{1,18}) (?P<updates>[01]) (?P<witness>.*)"
    r"|absent (?P<shuffle>\{[0-9a-f]{1,16}\})"
    r"|done (?P<steps>\d{1,18}) (?P<peak>\d{1,18})"
)


@dataclass
class Reply:
    ended: bool = False
    stop: str = ""
    message: str = ""
    steps: int = 0
    peak_bytes: int = 0
    held_bytes: int = 0
    """Device memory that is about to be used, told ahead where it is much."""
    doubt: str = ""
    input_writes: dict[int, str] = field(default_factory=dict)
    """Where each tensor, by its position, was first written."""
    conflicts: dict[Reach, Conflict] = field(default_factory=dict)
    undefined_shuffles: list[str] = field(default_factory=list)
    """The places of shuffles that read a lane which took no part."""

    def add(self, line: str) -> None:
        if not (found := _LINE.fullmatch(line)):
            raise Stop(Verdict.RUNTIME_ERROR, "wrote to a descriptor that belongs to the judge")
        if found["held"]:
            self.held_bytes = int(found["held"])
        elif found["doubt"]:
            self.doubt = found["doubt"]
        elif found["tensor"]:
            self.input_writes[int(found["tensor"])] = found["place"]
        elif found["reach"]:
            conflict = Conflict(int(found["distance"]), found["witness"], found["updates"] == "1")
            self.conflicts[Reach(int(found["reach"]))] = conflict
        elif found["shuffle"]:
            self.undefined_shuffles.append(found["shuffle"])
        elif found["stop"]:
            self.ended, self.stop, self.message = True, found["stop"], found["message"]
        else:
            self.ended, self.steps, self.peak_bytes = True, int(found["steps"]), int(found["peak"])


def layout(call: Call) -> dict[str, slice]:
    """Where each tensor's bytes lie in the file that both sides hold."""
    spans, offset = {}, 0
    for tensor in call.signature.tensors:
        size = call.byte_size(tensor)
        spans[tensor.name] = slice(offset, offset := offset + size)
    return spans


def greeting(
    executable: Executable, program: CudaProgram, manifest: Manifest, steps: int
) -> Iterator[object]:
    target = program.target
    yield from divmod(int(target.architecture.removeprefix("sm_").rstrip("af")), 10)
    yield from (target.sm_count, target.max_shared_bytes, manifest.device_memory_limit)
    yield from (round(manifest.time_limit * 1e6), steps)
    yield len(executable.kernels)
    for address, kernel in executable.kernels.items():
        yield from (address, kernel.shared_bytes, kernel.registers)
    yield len(executable.twins)
    for twin in executable.twins:
        yield from twin


def request(
    program: CudaProgram,
    manifest: Manifest,
    call: Call,
    schedule: CpuSchedule,
    zeroed: Memory,
    steps: int,
) -> Iterator[object]:
    yield from ("call", int(schedule.order), schedule.block_stride, zeroed.value, steps)
    spans = layout(call)
    for tensor in call.signature.tensors:
        span, role = spans[tensor.name], "in" if tensor.role is Role.IN else "out"
        yield from ("tensor", _word(tensor.name), role, span.start, span.stop - span.start)
        # A conversion to fp8 yields the card's NaN by itself.
        marked = tensor.type.floating and tensor.type.size > 1 and tensor.role is not Role.IN
        yield tensor.type.size if marked else 0
    buffers = {name: position for position, name in enumerate(spans)}
    work = program.form.work(program, manifest, call.scalars)
    for name, size in work.scratch.items():
        buffers[name] = len(buffers)
        yield from ("scratch", _word(name), size)
    for entry in work.entries:
        yield from _enter(list(program.emulation.entries).index(entry.symbol), entry.args, buffers)
        if launch := entry.launch:
            yield from ("launch", *launch.grid, *launch.block, launch.shared)
    yield "end"


def _word(name: str) -> str:
    return name[:60]


def _enter(
    entry: int, arguments: tuple[ScalarArgument | str, ...], buffers: Mapping[str, int]
) -> Iterator[object]:
    yield from ("enter", entry, len(arguments))
    for argument in arguments:
        if isinstance(argument, str):
            yield from ("buffer", buffers[argument])
        else:
            with np.errstate(over="ignore"):
                value = np.array(argument.value, argument.type.value)
            yield from ("bits", int.from_bytes(value.tobytes(), "little"))
