"""The runner interface on a card."""

import functools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import torch

from judge.challenge.call import POISON, Call
from judge.challenge.manifest import MIB, Manifest
from judge.forms.cuda.driver import DriverError
from judge.forms.form import Program
from judge.forms.messages import AHEAD, Mode, Unchecked
from judge.records.errors import Skip, Stop
from judge.records.report import SkippedCheck
from judge.records.verdict import Verdict
from judge.runner.cards import Card
from judge.runner.gpu import tools
from judge.runner.gpu.buffers import buffer_sizes
from judge.runner.gpu.builds import Builds
from judge.runner.gpu.caller import PLAIN_BUILD, Caller
from judge.runner.gpu.cold import ColdCache
from judge.runner.gpu.edges import Edges, Placement
from judge.runner.gpu.faults import KernelFault
from judge.runner.gpu.process import Meanwhile, Process
from judge.runner.gpu.runtimes import NEEDS
from judge.runner.gpu.spares import Spares
from judge.runner.gpu.stopwatch import Unwitnessed, Witnessed
from judge.runner.gpu.strangers import stretch
from judge.runner.gpu.turns import Turns
from judge.runner.gpu.usage import Usage
from judge.runner.interface import PLAIN, Memory, Run, Schedule, Stopwatch, ToolRun
from judge.runner.replies import observed

AGAIN = Schedule(
    "again",
    "The same build gave two answers, so a barrier is missing or threads update one word without "
    "an atomic.",
)
PAUSED = Schedule(
    "random pauses",
    "The answer changes when warps pause at random, so a barrier is missing, threads update one "
    "word without an atomic, or blocks share memory that they should not.",
)

# Pauses slow a kernel many times over, so of the slow calls only the first few are repeated.
_QUICK_SECONDS = 0.002
_SLOW_SECONDS = 0.05
_SLOW_REPEATS = 3
_GIVING_WAY_SECONDS = 0.01
_PAUSED_SLOWDOWN = 4
_TRACED_SLOWDOWN = 4
_PAUSED_BUILD, _ZEROED_BUILD = "paused", "zeroed"
_SHARED_BYTES = {_PAUSED_BUILD: POISON, _ZEROED_BUILD: 0}
"""What the builds with pauses fill shared memory with."""
_MOST_PROBED_BYTES = 256 * MIB
"""A probe takes as much device memory again."""
_EDGES = "reads outside buffers"
_OWN_SHARE = "the share of its own kernels"
_UNCHECKED = {
    Unchecked.PAUSES: (PAUSED.name, "only Triton's kernels can be given them, and it has none"),
    Unchecked.PAUSES_IN_EXTENSIONS: (
        f"{PAUSED.name} in its extensions",
        "only Triton's kernels can be given them",
    ),
    Unchecked.ALLOCATIONS: (
        "poison and guard bands for torch's allocations",
        "this build of torch does not let the judge see them",
    ),
    Unchecked.LATER_ALLOCATIONS: (
        "poison and guard bands for some allocations",
        "a call made hundreds of them or captured a CUDA graph, and then had torch's own cache",
    ),
}


class GpuRunner:
    def __init__(
        self,
        card: Card,
        spares: Spares,
        turns: Turns,
        usage: Usage,
        program: Program,
        manifest: Manifest,
    ) -> None:
        self.card, self._spares, self._turns, self._usage = card, spares, turns, usage
        self._program, self._manifest = program, manifest
        self._caller: Caller | None = None
        self._printed = ""
        self._skipped: dict[str, str] = {}
        self._slow_repeats = self._left_out = 0
        self._seemed_slow = False
        self._edges = Edges()
        self._builds = Builds()

    @property
    def _compiles(self) -> bool:
        return NEEDS[self._program.form.runtime].compiles

    @property
    def printed(self) -> str:
        return self._printed + (self._caller.process.confined.output if self._caller else "")

    @property
    def skipped_checks(self) -> Sequence[SkippedCheck]:
        return [SkippedCheck(*entry) for entry in self._skipped.items()]

    def close(self) -> None:
        self._retire()
        self._builds.close()

    def _retire(self) -> None:
        self._printed, caller, self._caller = self.printed, self._caller, None
        if caller:
            self._spares.retire(caller.process)
            caller.release_memory()

    def _abort(self) -> None:
        """Its context may be lost, or a kernel still running, so nothing goes on until it ends."""
        if self._caller:
            self._caller.process.close()
        self._retire()

    def compile_ahead(self, calls: Iterable[Call], meanwhile: Meanwhile) -> None:
        if not self._compiles:
            return
        with self._turns.sharing():
            try:
                caller = self._connected()
                defines_kernels = caller.load().defines_kernels
                caller.hand_on()
            except Stop:
                self._abort()
                raise
            if not defines_kernels:
                return
            self._spares.fill_soon(awake=1, asleep=0)  # For the calls that follow.
            try:
                for call in calls:
                    with suppress(DriverError):  # The card has no room for so large a case.
                        caller.call_ahead(call)
                caller.load(AHEAD, meanwhile=functools.partial(self._giving_way, meanwhile))
                caller.hand_on()
            except Stop:  # A real call will meet it, unless it came of the kernels not running.
                self._abort()
            self._retire()  # It may remember what kernels that never ran have left.
            self._printed = ""

    def _giving_way(self, meanwhile: Meanwhile, compiling: Callable[[], bool]) -> None:
        """Compiling takes seconds and needs no card, so other judges may time meanwhile."""

        def still_compiling() -> bool:
            with self._turns.sharing():
                return compiling()

        meanwhile(still_compiling)
        while still_compiling():
            time.sleep(_GIVING_WAY_SECONDS)

    def run(self, call: Call, schedule: Schedule = PLAIN, zeroed: Memory | None = None) -> Run:
        mode = Mode.ZEROED if zeroed and Memory.SCRATCH in zeroed else Mode.POISONED
        build = _ZEROED_BUILD if zeroed and Memory.SHARED in zeroed else _PAUSED_BUILD
        with self._turns.sharing():
            fills = zeroed is not None and self._program.uses_shared
            if schedule is PAUSED or (fills and PAUSED.name not in self._skipped):
                return self._run_paused(call, mode, build)
            run = self._run_plain(call, mode)
        if schedule is AGAIN and self._seemed_slow:
            # Once may have been a library's start, or other judges' work on the card.
            self._slow_repeats += run.cost > _SLOW_SECONDS
            self._seemed_slow = False
        return run

    def _run_plain(self, call: Call, mode: Mode) -> Run:
        """A call that ran out of time on a card that others were using gets a fair try."""
        try:
            return self._run(call, mode, PLAIN_BUILD)
        except Stop as stop:
            if stop.verdict is not Verdict.TIME_LIMIT or not (
                self._turns.in_company or stretch() > 1
            ):
                raise
        with self._alone():
            return self._run(call, mode, PLAIN_BUILD)

    def _run_paused(self, call: Call, mode: Mode, build: str) -> Run:
        try:
            return self._run(call, mode, build)
        except KernelFault as fault:
            occasion = "with warps pausing at random and shared memory filled beforehand"
            raise KernelFault(fault.verdict, f"{occasion}, {fault.message}") from None
        except Stop as stop:
            # The pauses take registers and time, and a second copy of the library takes memory.
            # But no pause makes a correct kernel fault or leave its buffers.
            if stop.verdict in (Verdict.MEMORY_ERROR, Verdict.JUDGE_ERROR):
                raise
            reason = f"only the build with pauses failed: {stop.message}"
        except Skip as skip:
            reason = str(skip)
        self._skipped[PAUSED.name] = reason
        raise Skip(reason)

    def repeats(self, first: Run, failed: bool) -> Sequence[Schedule]:
        self._seemed_slow = first.cost > _SLOW_SECONDS
        if self._seemed_slow and self._slow_repeats >= _SLOW_REPEATS:
            self._left_out += 1
            slow = f"the cases that take over {1e3 * _SLOW_SECONDS:g} ms a call"
            self._skipped["repeats"] = f"{self._left_out} of {slow} ran only once"
            return []
        if first.cost > _QUICK_SECONDS:
            schedules = [AGAIN, PAUSED]
        else:
            schedules = [AGAIN, PAUSED, PAUSED] if failed else [PAUSED]
        return [AGAIN if s.name in self._skipped else s for s in schedules]

    def probe_edges(self, call: Call, first: Run) -> None:
        scratch = self._program.form.work(self._program, self._manifest, call.scalars).scratch
        sizes = buffer_sizes(call, scratch)
        if first.cost > _SLOW_SECONDS or sum(sizes.values()) > _MOST_PROBED_BYTES:
            if not self._edges.probes:
                self._skipped[_EDGES] = "every case is too large or too slow to run once more"
            return
        if self._edges.probes and _EDGES in self._skipped:  # One has failed without a verdict.
            return
        self._skipped.pop(_EDGES, None)
        try:
            with self._turns.sharing():
                self._edges.probe(functools.partial(self._fault_apart, call), sizes)
        except Skip as skip:
            self._skipped[_EDGES] = str(skip)

    def _fault_apart(self, call: Call, placement: Placement) -> Stop | None:
        try:
            self._loaded(PLAIN_BUILD).call_apart(call, placement)
        except Stop as stop:
            self._abort()
            if stop.verdict is Verdict.JUDGE_ERROR:
                raise
            return stop
        return None

    @contextmanager
    def stopwatch(self, call: Call) -> Iterator[Stopwatch]:
        if witnessed := self._program.form.runs_host_code:
            if self._caller:
                self._caller.hand_on()
            self._retire()  # The clock's overhead is measured where no submitted code has run.
        with self._alone() as caller:
            try:
                cache = self._cache
                clock = Witnessed(caller, cache, call) if witnessed else Unwitnessed(caller, cache)
                del call  # Its inputs may take gigabytes, and the timed calls have their own.
                yield clock
            except Stop:
                self._abort()
                raise
        self._builds.seconds = 0  # A sweep goes on to its next size, which has a limit of its own.

    def own_share(self, call: Call) -> float | None:
        if not self._compiles:
            return None
        try:
            with self._turns.alone():
                caller = self._loaded(PLAIN_BUILD)
                staged = caller.stage(call, Mode.TIMED)
                staged.request.traced = True
                staged.buffers.write_inputs()
                torch.cuda.synchronize()
                share = caller.call(staged, watched=False, slowdown=_TRACED_SLOWDOWN).own_share
            reason = "CUPTI recorded no work on the card"
        except Stop as stop:
            self._abort()
            share, reason = None, f"only the call under CUPTI failed: {stop.message}"
        if share is None:
            self._skipped[_OWN_SHARE] = reason
        return share

    def time_torch(self, function: Callable[[], object]) -> float:
        with self._turns.alone():
            time = self._cache.time_as_host_code if self._compiles else self._cache.time
            return time(function)

    @contextmanager
    def _alone(self) -> Iterator[Caller]:
        """With a child in which no submitted host code has run, and so none poses as a stranger."""
        caller = self._connected()
        with self._turns.alone():
            caller.stretch = stretch()
            yield caller

    @functools.cached_property
    def _cache(self) -> ColdCache:
        return ColdCache(self.card)

    def under_tool(self, tool: str, calls: Sequence[Call]) -> ToolRun:
        process = Process(self.card, self._program.form.runtime, tools.tool_command(tool))
        with closing(self._new_caller(process)) as caller:
            with suppress(Stop):  # A tool ends the child at a fault, and says more than we could.
                caller.connect()
                caller.load()
                for call in calls:
                    staged = caller.stage(call, Mode.POISONED, private=True)
                    staged.buffers.write_inputs()
                    torch.cuda.synchronize()
                    caller.call(staged, watched=False, slowdown=tools.SLOWDOWN)
            return tools.read_tool_output(tool, caller.process.finish(tools.SLOWDOWN))

    def _run(self, call: Call, mode: Mode, build: str) -> Run:
        paused = build in _SHARED_BYTES
        try:
            caller = self._loaded(build)
            staged = caller.stage(call, mode, build)
            staged.buffers.write_inputs()
            torch.cuda.synchronize()
            reply = caller.call(staged, slowdown=_PAUSED_SLOWDOWN if paused else 1)
            staged.buffers.copy_outputs()
            caller.inspect(staged)
        except Stop:
            self._abort()
            raise
        peak = caller.memory.peak(staged.scratch_bytes, reply.peak_bytes)
        self._skipped |= dict(_UNCHECKED[check] for check in sorted(caller.unchecked))
        return Run(staged.buffers.outputs, peak, reply.milliseconds / 1e3, **observed(reply))

    def _loaded(self, build: str) -> Caller:
        caller = self._connected()
        if self._compiles and not caller.builds:
            caller.load()  # Its other builds are made from this one.
        if build not in caller.builds:
            program, byte = self._program, _SHARED_BYTES.get(build)
            caller.load(build, None if byte is None else program.form.paused(program, byte))
        return caller

    def _connected(self) -> Caller:
        if not self._caller:
            self._caller = self._new_caller(self._spares.take())
            self._caller.connect()
            if not self._caller.memory.own_bytes:
                self._skipped["device memory"] = (
                    "the driver does not report each process's memory here, so only scratch, "
                    "static arrays and allocation calls were counted"
                )
        return self._caller

    def _new_caller(self, process: Process) -> Caller:
        return Caller(process, self._usage, self._program, self._manifest, self._builds)
