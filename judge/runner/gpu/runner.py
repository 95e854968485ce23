"""The runner interface on a card."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import torch

from judge.challenge.call import Call
from judge.challenge.manifest import Manifest
from judge.forms.cuda.pauses import build_paused
from judge.forms.program import Program
from judge.records.errors import Skip, Stop
from judge.records.report import SkippedCheck
from judge.records.verdict import Verdict
from judge.runner.cards import Card
from judge.runner.gpu import tools
from judge.runner.gpu.cold import ColdCache
from judge.runner.gpu.link import PLAIN_BUILD, KernelFault, Link
from judge.runner.gpu.messages import Mode
from judge.runner.gpu.process import Process
from judge.runner.gpu.spares import Spares
from judge.runner.gpu.stopwatch import PlanStopwatch, SolveStopwatch
from judge.runner.gpu.usage import Usage
from judge.runner.interface import PLAIN, Run, Schedule, Stopwatch, ToolRun

AGAIN = Schedule("again", "The same build gave two answers, so threads race on some memory.")
PAUSED = Schedule(
    "random pauses",
    "The answer changes when warps pause at random, so a barrier is missing or blocks share "
    "memory that they should not.",
)

# Pauses slow a kernel many times over, so of the slow calls only the first few are repeated.
_QUICK_SECONDS = 0.002
_SLOW_SECONDS = 0.05
_SLOW_REPEATS = 3
_PAUSED_SLOWDOWN = 4
_PAUSED_BUILD = "paused"


class GpuRunner:
    def __init__(
        self, card: Card, spares: Spares, usage: Usage, program: Program, manifest: Manifest
    ) -> None:
        self._card, self._spares, self._usage = card, spares, usage
        self._program, self._manifest = program, manifest
        self._link: Link | None = None
        self._printed = ""
        self._skipped: dict[str, str] = {}
        self._slow_repeats = 0

    @property
    def card(self) -> Card:
        return self._card

    @property
    def printed(self) -> str:
        return self._printed + (self._link.process.confined.output if self._link else "")

    @property
    def skipped_checks(self) -> Sequence[SkippedCheck]:
        return [SkippedCheck(*entry) for entry in self._skipped.items()]

    def close(self) -> None:
        self._printed, link, self._link = self.printed, self._link, None
        if link:
            self._spares.retire(link.process)
            link.release_memory()

    def _abort(self) -> None:
        """Its context may be lost, or a kernel still running, so nothing goes on until it ends."""
        if self._link:
            self._link.process.close()
        self.close()

    def run(self, call: Call, schedule: Schedule = PLAIN, zeroed: bool = False) -> Run:
        mode = Mode.ZEROED if zeroed else Mode.POISONED
        if schedule is not PAUSED:
            return self._run(call, mode, PLAIN_BUILD)
        try:
            return self._run(call, mode, _PAUSED_BUILD)
        except Stop as stop:
            # The pauses take registers and time, and a second copy of the library takes memory.
            # But no pause makes a correct kernel fault or leave its buffers.
            decisive = stop.verdict in (Verdict.MEMORY_ERROR, Verdict.JUDGE_ERROR)
            if decisive or isinstance(stop, KernelFault):
                raise
            reason = f"only the build with pauses failed: {stop.message}"
        except Skip as skip:
            reason = str(skip)
        self._skipped[PAUSED.name] = reason
        raise Skip(reason)

    def repeats(self, first: Run, failed: bool) -> Sequence[Schedule]:
        if first.cost > _SLOW_SECONDS:
            self._slow_repeats += 1
            if (left_out := self._slow_repeats - _SLOW_REPEATS) > 0:
                reason = f"{left_out} of the cases that take over {1e3 * _SLOW_SECONDS:g} ms a call"
                self._skipped["repeats"] = f"{reason} ran only once"
                return []
        if first.cost > _QUICK_SECONDS:
            schedules = [AGAIN, PAUSED]
        else:
            schedules = [AGAIN, PAUSED, PAUSED] if failed else [PAUSED]
        return [AGAIN if s.name in self._skipped else s for s in schedules]

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        if not self._program.plan:
            self.close()  # The clock's overhead is measured where no submitted code has run.
        link = self._connected()
        self._spares.settle()
        try:
            if self._program.plan:
                yield PlanStopwatch(link, self._cache)
            else:
                yield SolveStopwatch(link, self._cache, call)
        except Stop:
            self._abort()
            raise

    def time_torch(self, function: Callable[[], object]) -> float:
        return self._cache.time(function)

    @functools.cached_property
    def _cache(self) -> ColdCache:
        return ColdCache(self._card)

    def under_tool(self, tool: str, calls: Sequence[Call]) -> ToolRun:
        with closing(self._new_link(Process(self._card, tools.tool_command(tool)))) as link:
            with suppress(Stop):  # A tool ends the child at a fault, and says more than we could.
                link.connect()
                link.load()
                for call in calls:
                    staged = link.stage(call, Mode.POISONED)
                    staged.buffers.write_inputs()
                    torch.cuda.synchronize()
                    request = {**staged.request, "private": True}
                    private = dataclasses.replace(staged, request=request)
                    link.call(private, watched=False, slowdown=tools.SLOWDOWN)
            return tools.read_tool_output(tool, link.process.finish(tools.SLOWDOWN))

    def _run(self, call: Call, mode: Mode, build: str) -> Run:
        paused = build == _PAUSED_BUILD
        try:
            link = self._connected()
            if build not in link.builds:
                link.load(build, build_paused(self._program) if paused else None)
            staged = link.stage(call, mode, build)
            staged.buffers.write_inputs()
            torch.cuda.synchronize()
            reply = link.call(staged, slowdown=_PAUSED_SLOWDOWN if paused else 1)
            staged.buffers.copy_outputs()
            link.inspect(staged)
        except Stop:
            self._abort()
            raise
        return Run(staged.buffers.outputs, link.peak_bytes(staged, reply), reply.milliseconds / 1e3)

    def _connected(self) -> Link:
        if not self._link:
            self._link = self._new_link(self._spares.take())
            self._link.connect()
            if not self._link.watches_memory:
                self._skipped["device memory"] = (
                    "the driver does not report each process's memory here, so only scratch, "
                    "static arrays and allocation calls were counted"
                )
        return self._link

    def _new_link(self, process: Process) -> Link:
        return Link(process, self._card, self._usage, self._program, self._manifest)
