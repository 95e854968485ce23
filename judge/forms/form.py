"""What a form of submission provides. Nothing outside its package asks which form it has."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, NoReturn, Protocol

from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.forms.messages import Entry, Invoke, Places, Reply, ScalarArgument
from judge.forms.submission import Submission
from judge.records.precision import Precision
from judge.records.report import FormName, KernelResources

_GLOBAL_ARRAY = re.compile(
    r"^[. \w]{0,40}\.global .{0,80}?\.[a-z](\d{1,3}) [\w$]++\[(\d{1,20})\]", re.MULTILINE
)


@dataclass(frozen=True)
class Target:
    """The card that is compiled for and whose limits launches must keep. The default is an H100."""

    architecture: str = "sm_90a"
    sm_count: int = 132
    max_shared_bytes: int = 227 * 1024

    @property
    def virtual_architecture(self) -> str:
        return self.architecture.replace("sm_", "compute_")


H100 = Target()


@dataclass(frozen=True)
class Build:
    """What to compile."""

    submission: Submission
    manifest: Manifest
    scalar_sets: Sequence[Scalars]
    """They decide which instances of templates are built."""
    target: Target = H100
    pauses_in: Executor | None = None
    """Where the build with pauses may be started beside this one. It only fills the cache."""
    precision: Precision = Precision.FLOAT32
    stock: bool = False
    """Takes no shortcut."""


@dataclass(frozen=True)
class Emulation:
    """The C++ that the CPU's runner puts before and after the source, and each entry's address."""

    head: str
    tail: str
    entries: Mapping[str, str]


@dataclass(frozen=True)
class Program:
    """What its form makes of a submission, whatever device will run it."""

    form: "Form"
    submission: Submission
    target: Target
    binary: Path
    """The one file that a submission's process loads."""
    log: str = ""
    resources: tuple[KernelResources, ...] = ()
    """Of the kernels that are known before a run."""
    notes: tuple[str, ...] = ()
    took_shortcut: bool = False
    """It was built in a faster way than the stock one, which is then the arbiter of a failure."""

    @property
    def static_bytes(self) -> int:
        """Device memory that it takes by being loaded."""
        return 0

    @property
    def uses_shared(self) -> bool:
        """Whether its own code could read shared memory that nothing has written."""
        return False


@dataclass(frozen=True, kw_only=True)
class CudaProgram(Program):
    options: tuple[str, ...]
    emulation: Emulation
    ptx: Path

    @functools.cached_property
    def uses_shared(self) -> bool:
        return b".shared" in self.ptx.read_bytes()

    @functools.cached_property
    def static_bytes(self) -> int:
        """That of its `__device__` arrays. ptxas's own figure wraps at 4 GiB."""
        arrays = _GLOBAL_ARRAY.findall(self.ptx.read_text("latin-1"))
        # libcu++ leaves dozens of empty objects, each an array of one byte.
        return sum(int(bits) // 8 * int(count) for bits, count in arrays if count != "1")


@dataclass(frozen=True)
class Work:
    scratch: Mapping[str, int]
    """Bytes, by name."""
    entries: tuple[Entry, ...]


def one_host_call(symbol: str, program: Program, manifest: Manifest, scalars: Scalars) -> Work:
    """With the signature's arguments, in order."""
    parameters = manifest.signature.parameters
    args = (
        ScalarArgument(p.type, scalars[p.name]) if p.name in scalars else p.name for p in parameters
    )
    return Work({}, (Entry(symbol, tuple(args)),))


class Clock(Protocol):
    def launches(self, enqueue: Callable[[], None], gated: bool) -> float: ...
    def host_call(
        self,
        solve: Callable[[], object],
        witnessed: bool,
        then: Callable[[object], None] | None = None,
    ) -> float: ...


GiveUp = Callable[[Reply], NoReturn]


class Loader(Protocol):
    """A form's part of the process that runs a submission on a card."""

    def __init__(self, support: list[Path], allowance: int, give_up: GiveUp) -> None: ...
    def load(self, build: str, binary: Path, device_code: Path | None = None) -> Reply | None: ...
    def call(self, request: Invoke, buffers: Places, clock: Clock) -> Reply: ...


class Runtime(Enum):
    """What a submission's process must have. A device keeps one way of running for each."""

    NATIVE = auto()
    PYTHON = auto()


@dataclass(frozen=True)
class Language:
    name: str
    suffix: str


CUDA = Language("CUDA", ".cu")


@dataclass(frozen=True)
class Starter:
    """A first file for a challenge: it runs, and computes nothing."""

    name: str
    """As in `judge start --form NAME`."""
    title: str
    render: Callable[[Manifest], str]
    language: Language = CUDA

    def file_name(self, stem: str) -> str:
        return stem + self.language.suffix


@dataclass(frozen=True)
class Form:
    name: FormName
    title: str
    language: Language
    runtime: Runtime
    claims: Callable[[Submission], bool]
    compile: Callable[["Form", Build], Program]
    work: Callable[[Any, Manifest, Scalars], Work]
    """What one call of its program does. Raises Stop where that is known to fail without a run."""
    loader: str
    """`module:class` of its Loader, which only a submission's process imports."""
    paused: Callable[[Any, int], Path | None]
    """Device code that pauses at random, and fills shared memory with this byte. None where the
    loader makes its own. Raises Skip if only this build fails."""
    starters: tuple[Starter, ...]
    runs_host_code: bool
    """Such code could change its timer and use streams, so it gets the checks for those."""
    solves_problems: bool = False
    """It is for the challenges that are one file with a model, and for no others."""
    zeroing: str = "Zero '{name}' first."
    """How to zero the output `name`, which has `elements` of the C `type`."""
    support: Callable[[], list[Path]] = list
    """Builds the judge's own binaries that the loader needs."""
