"""What the real CUDA compiler makes of a submission, on any device."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from judge.challenge.signature import ElementType
from judge.forms.plan.syntax import Plan
from judge.forms.submission import Submission
from judge.records.report import KernelResources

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


class Kind(IntEnum):
    """The values are those of the hundreds in include/plan/judge_parameters.h."""

    OTHER = 0
    FLOAT = 1
    SIGNED = 2
    UNSIGNED = 3
    BOOL = 4


@dataclass(frozen=True)
class KernelParameter:
    """The kind and size are those of the value, or of what a pointer points to."""

    pointer: bool
    kind: Kind
    size: int

    @property
    def type(self) -> ElementType:
        """Of a scalar."""
        family = {Kind.FLOAT: "float", Kind.SIGNED: "int"}.get(self.kind, "uint")
        return ElementType(f"{family}{8 * self.size}")


@dataclass(frozen=True)
class Kernel:
    symbol: str
    parameters: tuple[KernelParameter, ...]
    static_shared_bytes: int


@dataclass(frozen=True)
class Program:
    submission: Submission
    target: Target
    plan: Plan | None
    """None in the `solve` form."""
    kernels: Mapping[str, Kernel]
    """A plan's kernels, by their C++ names with template arguments, such as `attend<64>`."""
    binary: Path
    """A cubin in the plan form, a shared library in the `solve` form."""
    ptx: Path
    log: str
    resources: tuple[KernelResources, ...]

    @functools.cached_property
    def static_bytes(self) -> int:
        """Device memory taken by `__device__` arrays. ptxas's own figure wraps at 4 GiB."""
        arrays = _GLOBAL_ARRAY.findall(self.ptx.read_text("latin-1"))
        # libcu++ leaves dozens of empty objects, each an array of one byte.
        return sum(int(bits) // 8 * int(count) for bits, count in arrays if count != "1")
