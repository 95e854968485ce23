"""The one small interface that the GPU and the CPU both implement."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    import torch

    from judge.challenge.call import Call
    from judge.challenge.manifest import Manifest
    from judge.forms.form import Program, Target
    from judge.records.report import KernelResources, SkippedCheck
    from judge.runner.cards import Card


@dataclass(frozen=True)
class Schedule:
    """An order of execution that CUDA permits."""

    name: str
    meaning: str = ""
    """What it shows about the code if the answer changes under this schedule."""


PLAIN = Schedule("plain")


class Memory(Flag):
    """The kinds that a submission must write before it reads them, apart from its outputs."""

    SCRATCH = auto()
    SHARED = auto()
    LOCAL = auto()


@dataclass(frozen=True)
class Run:
    outputs: Mapping[str, torch.Tensor]
    """The judge's own copies, on the device that the call's tensors are on."""
    scratch_bytes: int
    """The most device memory held at once, beyond the arguments."""
    cost: float
    """In the runner's own unit: seconds on a GPU, counted steps on the CPU."""
    doubt: str = field(default="", kw_only=True)
    """Why a card may have computed other outputs, so that wrong ones decide nothing."""
    repeatable: bool = field(default=False, kw_only=True)
    """Nothing was left to chance: neither the order of threads nor what any memory held."""
    notes: Sequence[str] = field(default=(), kw_only=True)
    kernels: Sequence[KernelResources] = field(default=(), kw_only=True)
    """Those that were compiled as it ran."""
    tf32_lines: Sequence[int] = field(default=(), kw_only=True)
    """Where a `tl.dot` multiplied float32 operands in TF32."""


@dataclass(frozen=True)
class WorkLimit:
    """Counts beyond which a case is skipped before the submission sees it."""

    elements: int
    """In all of the case's tensors."""
    operations: int
    """Of the reference, as the budget counts them."""


class Runner(Protocol):
    def run(self, call: Call, schedule: Schedule = PLAIN, zeroed: Memory | None = None) -> Run:
        """Calls the submission once, with scratch and the outputs that it does not fill poisoned.

        Given `zeroed`, those kinds start as zeros, and all others that can be are poisoned.

        Raises Stop with the verdict for a fault, and Skip where this run cannot be made. The
        runner stays usable after either.
        """

    def repeats(self, first: Run, failed: bool) -> Sequence[Schedule]:
        """The schedules under which to repeat a call, given its first run and how that fared."""

    @property
    def printed(self) -> str:
        """What the submission has printed, capped."""

    @property
    def skipped_checks(self) -> Sequence[SkippedCheck]:
        """What this runner could not look for."""


@dataclass(frozen=True)
class TimedRun:
    outputs: Mapping[str, torch.Tensor]
    milliseconds: float
    """By the card's events, as the child reports them."""
    witnessed: float | None = None
    """By the judge's own clock; None where no submitted host code ran."""
    slack: float = 0.0
    """How far above an honest report that clock may read."""

    @property
    def trusted(self) -> float:
        """The figure that a submission has no say in."""
        return self.milliseconds if self.witnessed is None else self.witnessed


class Stopwatch(Protocol):
    def time(self, call: Call) -> TimedRun:
        """One call from a cold L2. Raises Stop as `Runner.run` does."""

    def saw_stranger(self) -> bool:
        """Whether a program that takes no turns was using the card before the calls, or is now."""


@dataclass(frozen=True)
class ToolRun:
    output: str
    errors: int


@runtime_checkable
class CardRunner(Runner, Protocol):
    """What only a real card adds."""

    card: Card

    def compile_ahead(
        self, calls: Iterable[Call], meanwhile: Callable[[Callable[[], bool]], None]
    ) -> None:
        """Compiles side by side what these calls would compile one by one. They need no contents.

        `meanwhile` may work for as long as its argument says so. Raises Stop if the submission
        does not load.
        """

    def own_share(self, call: Call) -> float | None:
        """Of the call's time on the card, that in the submission's own kernels.

        None for a form that has no library to call, and where it cannot be found.
        """

    def stopwatch(self, call: Call) -> AbstractContextManager[Stopwatch]:
        """For calls of this one's sizes. Meanwhile no other judge uses the card."""

    def probe_edges(self, call: Call, first: Run) -> None:
        """Raises Stop if the call, whose first run is given, reads outside its buffers."""

    def time_torch(self, function: Callable[[], object]) -> float:
        """Milliseconds for a PyTorch way, by the same method."""

    def under_tool(self, tool: str, calls: Sequence[Call]) -> ToolRun:
        """Runs calls under `memcheck`, `racecheck` or `profile`. Raises Skip if it is missing."""


class Device(Protocol):
    """Making one imports no torch."""

    name: str
    target: Target
    emulated: bool
    """Then it has no clock and no real schedules, so a pass is only provisional."""
    tensor_device: str
    """Where torch keeps inputs and budgets."""

    @property
    def work_limit(self) -> WorkLimit | None: ...

    @property
    def memory_bytes(self) -> float: ...

    def turn(self) -> AbstractContextManager[None]:
        """Surrounds torch's work on `tensor_device`, which must not overlap a judge's timing."""

    def warm_up(self) -> None:
        """Once torch has loaded: starts in the background what its first work would wait for."""

    def prepare(self, program: Program, manifest: Manifest) -> None:
        """Builds whatever else the device needs, into the cache. Safe in a thread, without torch.

        Raises Stop where the program cannot run on this device.
        """

    def open(self, program: Program, manifest: Manifest) -> AbstractContextManager[Runner]:
        """A runner for one grading, prepared if need be. Leaving it leaves nothing behind."""

    def close(self) -> None:
        """Ends the processes that were started ahead."""
