"""What the judge and a submission's process say to each other, on a socket of their own.

A reply holds no verdict. Whatever a submission forges there, it can only accuse itself.
"""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from judge.challenge.signature import ElementType, Shape
from judge.records.report import KernelResources

Dim3 = tuple[int, int, int]
Places = dict[str, tuple[int, int]]
"""Where each buffer starts, and its size in bytes."""

MAX_PACKET = 2**17
REHEARSAL = "rehearsal"
"""A build with no submitted code in it, by which the judge measures its own clock's overhead."""
AHEAD = "ahead"
"""A build whose calls only note the kernels that they would compile. To load it compiles those."""


class ScalarArgument(Struct, frozen=True):
    type: ElementType
    value: bool | int | float


class Layout(Struct, frozen=True):
    """Of a contiguous tensor."""

    type: ElementType
    shape: Shape


class Launch(Struct, frozen=True):
    label: str
    grid: Dim3
    block: Dim3
    shared: int
    cooperative: bool


class Entry(Struct, frozen=True):
    """One entry into the submission's code: a kernel's launch, or a host function's call."""

    symbol: str
    args: tuple[ScalarArgument | str, ...]
    """A string names a tensor or a scratch buffer."""
    launch: Launch | None = None


class Mode(StrEnum):
    POISONED = "poisoned"
    ZEROED = "zeroed"
    TIMED = "timed"


class Install(Struct, tag=True):
    """Gets ready for a form. Its support files come as descriptors."""

    form: str
    allowance: int


class Load(Struct, tag=True):
    """The binary comes as a descriptor, and any device code that replaces its own as another."""

    build: str


class MapArena(Struct, tag=True):
    size: int
    owner: str = ""
    """The one buffer that it is for, if any."""


class TakeBaton(Struct, tag=True):
    pass


class TakeGauge(Struct, tag=True):
    pass


class HandOn(Struct, tag=True):
    """Packs what the submission has compiled into the descriptor that comes with it."""


class TakeOver(Struct, tag=True):
    """Unpacks what an earlier process of this grading has handed on."""


class Invoke(Struct, tag=True):
    build: str
    mode: Mode
    buffers: Places
    entries: tuple[Entry, ...]
    private: bool = False
    """Gives each buffer an allocation of its own, whose ends a tool can see."""
    apart: bool = False
    """Each buffer's place is within the arena that it owns."""
    layouts: dict[str, Layout] = {}
    traced: bool = False
    """Finds the share of the card's time that the submission's own kernels take."""


Request = Install | Load | MapArena | TakeBaton | TakeGauge | HandOn | TakeOver | Invoke


class Fault(StrEnum):
    NONE = "none"
    LOAD = "load"
    LAUNCH = "launch"
    """Refused by the driver; the context is still good."""
    DEVICE = "device"
    """A kernel faulted, and the context is lost."""
    GUARD = "guard"
    OVER_LIMIT = "over_limit"
    CARD_FULL = "card_full"
    COMPILE = "compile"
    """Python's import, or a compiler that it started, rejected the file."""
    EXCEPTION = "exception"
    WRONG_RESULT = "wrong_result"
    """What was returned cannot be the outputs."""
    NEEDS_GPU = "needs_gpu"


class Unchecked(StrEnum):
    """What a loader could not do for this submission."""

    PAUSES = "pauses"
    PAUSES_IN_EXTENSIONS = "pauses_in_extensions"
    ALLOCATIONS = "allocations"
    LATER_ALLOCATIONS = "later_allocations"


class Reply(Struct, frozen=True):
    ticket: int = 0
    fault: Fault = Fault.NONE
    status: int = 0
    """CUDA's error code."""
    detail: str = ""
    milliseconds: Annotated[float, Meta(ge=0)] = 0.0
    peak_bytes: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    log: str = ""
    """A compiler's output or a traceback, with only the user's own lines."""
    kernels: tuple[KernelResources, ...] = ()
    """Those that were compiled as it ran."""
    tf32_lines: tuple[int, ...] = ()
    """Where a `tl.dot` multiplied float32 operands in TF32."""
    notes: tuple[str, ...] = ()
    unchecked: frozenset[Unchecked] = frozenset()
    defines_kernels: bool = False
    """Such as are compiled at their first launch."""
    own_share: Annotated[float, Meta(ge=0, le=1)] | None = None


class RequestFailed(Exception):
    """Ends a request in the child, with the fault to report."""

    def __init__(self, fault: Fault, detail: str, status: int = 0, log: str = "") -> None:
        super().__init__(detail)
        self.reply = Reply(fault=fault, status=status, detail=detail, log=log)
