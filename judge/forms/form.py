"""What a form of submission provides. Nothing outside its package asks which form it has."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Protocol

from judge.challenge.expressions import Scalars
from judge.challenge.manifest import Manifest
from judge.forms.messages import Entry, Invoke, Places, Reply
from judge.forms.submission import Submission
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


@dataclass(frozen=True)
class Emulation:
    """The C++ that the CPU's runner puts before and after the source, and each entry's address."""

    head: str
    tail: str
    entries: Mapping[str, str]


@dataclass(frozen=True)
class Program:
    """What the real compiler makes of a submission, whatever device will run it."""

    form: "Form"
    submission: Submission
    target: Target
    options: tuple[str, ...]
    emulation: Emulation
    binary: Path
    ptx: Path
    log: str
    resources: tuple[KernelResources, ...]

    @functools.cached_property
    def static_bytes(self) -> int:
        """Device memory taken by `__device__` arrays. ptxas's own figure wraps at 4 GiB."""
        arrays = _GLOBAL_ARRAY.findall(self.ptx.read_text("latin-1"))
        # libcu++ leaves dozens of empty objects, each an array of one byte.
        return sum(int(bits) // 8 * int(count) for bits, count in arrays if count != "1")


@dataclass(frozen=True)
class Work:
    scratch: Mapping[str, int]
    """Bytes, by name."""
    entries: tuple[Entry, ...]


class Clock(Protocol):
    def launches(self, enqueue: Callable[[], None], gated: bool) -> float: ...
    def host_call(self, solve: Callable[[], object], witnessed: bool) -> float: ...


GiveUp = Callable[[Reply], NoReturn]


class Loader(Protocol):
    """A form's part of the process that runs a submission on a card."""

    def __init__(self, support: list[Path], allowance: int, give_up: GiveUp) -> None: ...
    def load(self, build: str, binary: Path, device_code: Path | None = None) -> None: ...
    def call(self, request: Invoke, buffers: Places, clock: Clock) -> Reply: ...


@dataclass(frozen=True)
class Form:
    name: FormName
    title: str
    suffix: str
    claims: Callable[[Submission], bool]
    compile: Callable[["Form", Build], Program]
    work: Callable[[Any, Manifest, Scalars], Work]
    """What one call of its program does. Raises Stop where that is known to fail without a run."""
    loader: str
    """`module:class` of its Loader, which only a submission's process imports."""
    starter: Callable[[Manifest], str]
    runs_host_code: bool
    """Such code could change its timer and use streams, so it gets the checks for those."""
    zeroing: str = "Zero '{name}' first."
    """How to zero the output `name`, which has `elements` of the C `type`."""
    support: Callable[[], list[Path]] = list
    """Builds the judge's own binaries that the loader needs."""
