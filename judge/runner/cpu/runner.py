"""The runner interface on the CPU."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np
import torch

from judge.challenge.call import POISON, Call, bytes_of
from judge.challenge.manifest import Manifest
from judge.challenge.signature import Role
from judge.forms.form import CudaProgram
from judge.records.errors import OverWorkLimit, Skip, Stop
from judge.records.report import SkippedCheck
from judge.records.verdict import Verdict
from judge.runner.cpu import protocol
from judge.runner.cpu.emulator.executable import Executable
from judge.runner.cpu.places import Places
from judge.runner.cpu.process import Process
from judge.runner.cpu.schedules import (
    BACKWARDS,
    OTHER_SHUFFLES,
    SECOND_OPINION,
    Conflict,
    CpuSchedule,
    Reach,
    schedules_for,
)
from judge.runner.interface import PLAIN, Memory, Run, Schedule

STEP_LIMIT = 400_000_000
"""For one call. A step is a basic block, a load or a store; see docs/cpu.md for the rest."""
OVERRUNS = 3
"""Once so many calls have passed the limit, those that are no smaller get a tenth of it."""
REPEAT_STEPS = 300_000_000
"""For all the repeats of one grading, going by the cost of each case's first run."""
QUICK_STEPS = 1_000_000
"""A case this cheap is repeated even if nothing in it conflicts."""
MOST_SLOWDOWN = 8
"""Of another order against the plain one. The catalogue's kernels stay within 1.1."""
SHUFFLE_TRIALS = 16
"""So many calls may be run again, to see whether what an undefined shuffle reads is used."""
_MOST_PRINTED = 256 << 10


@dataclass(frozen=True)
class CpuRun(Run):
    conflicts: Mapping[Reach, Conflict]
    undefined_shuffles: Sequence[str] = ()


class CpuRunner:
    def __init__(self, executable: Executable, program: CudaProgram, manifest: Manifest) -> None:
        self._executable, self._program, self._manifest = executable, program, manifest
        self._places = Places(executable.path, program.submission)
        self._process: Process | None = None
        self._printed = ""
        self._repeat_steps_left = float(REPEAT_STEPS)
        self._repeated: set[tuple[Reach, str]] = set()
        self._unrepeated = 0
        self._overrun_sizes: list[int] = []
        self._shuffle_trials_left = SHUFFLE_TRIALS

    @property
    def printed(self) -> str:
        return self._printed + (self._process.confined.output if self._process else "")

    @property
    def skipped_checks(self) -> Sequence[SkippedCheck]:
        checks = []
        if self._program.form.runs_host_code:
            reason = "the CPU does all streams' work in the order of the calls"
            checks.append(SkippedCheck("races between streams", reason))
        if self._unrepeated:
            reason = f"{self._unrepeated} of the cases took too many steps to repeat"
            checks.append(SkippedCheck("other schedules", reason))
        return checks

    def close(self) -> None:
        if self._process:
            self._printed = self.printed[:_MOST_PRINTED]
            self._process.close()
            self._process = None

    def run(self, call: Call, schedule: Schedule = PLAIN, zeroed: Memory | None = None) -> Run:
        try:
            run = self._call(call, schedule, zeroed)
        except Stop as stop:
            if stop.verdict is Verdict.MEMORY_ERROR and (why := self._race(call, schedule, zeroed)):
                raise Stop(Verdict.RACE, f"{stop.message}, in some orders only. {why}") from None
            raise
        if run.undefined_shuffles and schedule == PLAIN and zeroed is None:
            return replace(run, notes=self._shuffle_notes(call, run))
        return run

    def _shuffle_notes(self, call: Call, run: CpuRun) -> list[str]:
        """None if the value goes unused, as it does in many a correct reduction."""
        if not self._shuffle_trials_left:
            return []
        self._shuffle_trials_left -= 1
        other = self._afresh(call, OTHER_SHUFFLES, None)
        if other and all(
            torch.equal(bytes_of(output), bytes_of(other.outputs[name]))
            for name, output in run.outputs.items()
        ):
            return []
        self._shuffle_trials_left = 0
        lines = dict.fromkeys(self._places.name("\n".join(run.undefined_shuffles)).split("\n"))
        return [
            f"{', '.join(lines)}: this shuffle is undefined, and the answer depends on it. It "
            "reads a lane that does not exist, has returned or is not in the mask. Keep whole "
            "warps running, or ignore what comes from such a lane."
        ]

    def _race(self, call: Call, schedule: Schedule, zeroed: Memory | None) -> str:
        """What is amiss, if a stray access comes of the order and not of an earlier call."""
        if self._afresh(call, schedule, zeroed):
            return ""
        if schedule != PLAIN:
            return schedule.meaning
        second = self._afresh(call, SECOND_OPINION, zeroed)
        schedules = schedules_for(second.conflicts) if second else []
        return self._places.name(schedules[0].meaning) if schedules else ""

    def _afresh(self, call: Call, schedule: Schedule, zeroed: Memory | None) -> CpuRun | None:
        """In a process of its own. None if it does not finish."""
        runner = CpuRunner(self._executable, self._program, self._manifest)
        with closing(runner), suppress(Stop, Skip):
            return runner._call(call, schedule, zeroed)
        return None

    def _call(self, call: Call, schedule: Schedule, zeroed: Memory | None) -> CpuRun:
        order = schedule if isinstance(schedule, CpuSchedule) else CpuSchedule(schedule.name)
        spans = protocol.layout(call)
        before = bytearray([POISON]) * max((span.stop for span in spans.values()), default=0)
        for name, tensor in call.contents.items():
            before[spans[name]] = bytes_of(tensor).numpy().tobytes()
        after = before.copy()
        subject = (self._program, self._manifest)
        hopeless = sum(size <= len(before) for size in self._overrun_sizes) >= OVERRUNS
        steps = STEP_LIMIT // 10 if hopeless else STEP_LIMIT
        request = list(protocol.request(*subject, call, order, zeroed or Memory(0), steps))
        try:
            if not self._process:
                self._process = Process(self._executable.path, self._manifest)
                self._process.send(protocol.greeting(self._executable, *subject, STEP_LIMIT))
            reply = self._process.call(request, after)
        except Stop:
            self.close()
            raise
        if reply.stop:
            self.close()
            if reply.stop in (protocol.STUCK, protocol.BUSY):
                self._overrun_sizes.append(len(before))
                self._unrepeated += schedule != PLAIN
            raise self._stopped(reply, schedule, steps)
        outputs, doubt = self._outputs(call, before, after, reply), self._doubt(reply)
        return CpuRun(
            outputs,
            reply.peak_bytes,
            reply.steps,
            reply.conflicts,
            reply.undefined_shuffles,
            doubt=doubt,
            repeatable=True,
        )

    def _outputs(
        self, call: Call, before: bytearray, after: bytearray, reply: protocol.Reply
    ) -> dict[str, torch.Tensor]:
        """Raises Stop if an input has changed."""
        spans = protocol.layout(call)
        outputs = {}
        for position, parameter in enumerate(call.signature.tensors):
            old, new = before[spans[parameter.name]], after[spans[parameter.name]]
            if parameter.role is not Role.IN:
                raw = torch.from_numpy(np.frombuffer(new, np.uint8))
                outputs[parameter.name] = call.output(parameter, raw)
            elif old != new:
                changed = np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8)
                offset = int(changed.argmax()) // parameter.type.size
                place = self._places.name(reply.input_writes.get(position, "{0}"))
                cause = f"changed its input '{parameter.name}', at element offset {offset}"
                raise Stop(Verdict.MEMORY_ERROR, f"{place}: {cause}")
        return outputs

    def repeats(self, first: Run, failed: bool) -> Sequence[Schedule]:
        assert isinstance(first, CpuRun)
        if not first.conflicts:
            return [replace(BACKWARDS, plain_steps=first.cost)] if first.cost <= QUICK_STEPS else []
        schedules = schedules_for(first.conflicts)
        # Conflicts between lines that no repeat has tried yet are worth any cost.
        found = {(reach, conflict.witness) for reach, conflict in first.conflicts.items()}
        cost = len(schedules) * first.cost
        if found <= self._repeated and cost > self._repeat_steps_left:
            self._unrepeated += 1
            return []
        self._repeated |= found
        self._repeat_steps_left -= cost
        return [
            replace(schedule, meaning=self._places.name(schedule.meaning), plain_steps=first.cost)
            for schedule in schedules
        ]

    def _doubt(self, reply: protocol.Reply) -> str:
        if not reply.doubt:
            return ""
        return f"{self._places.name(reply.doubt)}, which gives another value on a card"

    def _stopped(self, reply: protocol.Reply, schedule: Schedule, steps: int) -> Exception:
        message, doubt = self._places.name(reply.message), self._doubt(reply)
        if reply.stop in (protocol.STUCK, protocol.BUSY):
            message = f"still at {message} after the CPU's limit of {steps:,} steps"
            if isinstance(schedule, CpuSchedule) and steps > MOST_SLOWDOWN * schedule.plain_steps:
                cause = f"it ends in the plain order, but under '{schedule.name}' it is {message}"
                return Stop(Verdict.NEEDS_GPU, f"{cause}. {schedule.meaning}")
            if doubt:
                message = f"{doubt}; on the CPU it is then {message}"
            return OverWorkLimit(message, steps, stuck=reply.stop == protocol.STUCK and not doubt)
        if doubt:
            return Stop(Verdict.NEEDS_GPU, f"{doubt}; on the CPU it then fails ({message})")
        occasion = "" if schedule == PLAIN else f" (schedule: {schedule.name})"
        return Stop(Verdict(reply.stop), message + occasion)
