"""The record of one grading. Its fields are the JSON document's, name for name.

A figure that is not finite is None, since strict JSON has no NaN. Text that came from a
submission is stored as it came; whoever shows it must keep it text.
"""

import dataclasses
import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from judge.records.precision import Precision
from judge.records.verdict import SkipReason, Verdict
from judge.records.version import VERSION

SCHEMA = 1


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Origin(StrEnum):
    WRITTEN = "written"
    DRAWN = "drawn"


class FormName(StrEnum):
    PLAN = "plan"
    SOLVE = "solve"
    PYTHON = "python"
    MODEL = "model"


@dataclass(frozen=True)
class GateResult:
    metric: str
    value: float | None
    limit: float
    passed: bool


@dataclass(frozen=True)
class OutputResult:
    name: str
    passed: bool
    max_abs_diff: float | None
    budget_used: float | None
    gates: tuple[GateResult, ...] = ()
    stated_tolerance_passed: bool | None = None
    """Whether another suite's own atol and rtol would pass; None where none are stated."""
    by_checker: bool = False
    """Whether the challenge's checker judged it. Its figures then measure nothing."""


@dataclass(frozen=True)
class CaseResult:
    name: str
    status: Status
    reason: str
    """What the case probes."""
    scalars: dict[str, bool | int | float]
    max_abs_diff: float | None = None
    budget_used: float | None = None
    outputs: tuple[OutputResult, ...] = ()
    message: str = ""
    """Why it failed or was skipped."""
    origin: Origin = Origin.WRITTEN
    skip_reason: SkipReason | None = None


@dataclass(frozen=True)
class Element:
    index: tuple[int, ...]
    value: str
    """Text, as it may be nan or inf."""
    exact: str
    tolerance: float | None


@dataclass(frozen=True)
class HeatMap:
    """The output as a matrix (last dimension across), each cell its patch's worst budget share."""

    rows: int
    columns: int
    cells: tuple[tuple[float | None, ...], ...]


@dataclass(frozen=True)
class Mismatch:
    """The first failed comparison, explained."""

    case: str
    output: str
    expected: str
    """A preview, such as [-0.0172, 0.0216, ..., 0.0275]."""
    got: str
    max_abs_diff: float | None
    worst: Element
    failed_elements: int
    elements: int
    where: str
    """Where the failed elements cluster."""
    suggests: str
    """What their pattern suggests."""
    heat_map: HeatMap


@dataclass(frozen=True)
class RunHash:
    schedule: str
    hash: str
    passed: bool


@dataclass(frozen=True)
class Race:
    case: str
    output: str
    runs: tuple[RunHash, ...]
    differing_elements: int
    where: str


@dataclass(frozen=True)
class Diagnostic:
    """One message of the compiler about a line of the submission."""

    line: int
    severity: str
    message: str


@dataclass(frozen=True)
class KernelResources:
    name: str
    registers: int
    shared_bytes: int
    """What the compiler has fixed: static shared memory, or all that a Triton kernel has."""
    stack_bytes: int
    spill_bytes: int


@dataclass(frozen=True)
class Timing:
    median_ms: float
    low_ms: float
    """With high_ms, a 95% confidence interval of the median."""
    high_ms: float
    calls: int
    baseline_ms: float
    baseline: str
    speedup: float
    method: str
    tflops: float | None = None
    share_of_limit: float | None = None
    """The card's least possible time over the median."""
    limit_method: str = ""
    own_kernel_share: float | None = None
    """Of a Python submission's time on the card, that in its own kernels and not a library's."""
    compiled_ms: float | None = None
    """The baseline under `torch.compile`, where that was asked for."""


@dataclass(frozen=True)
class SuiteCheck:
    """What KernelBench's own check would say, on one draw."""

    passed: bool | None
    """None where that could not be found out."""
    detail: str


@dataclass(frozen=True)
class SkippedCheck:
    check: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Report:
    schema: int = SCHEMA
    challenge: str
    verdict: Verdict
    message: str
    device: str
    seed: int
    precision: Precision = Precision.FLOAT32
    precision_needed: Precision | None = None
    """The strictest at which all the answers pass; None if none does, or for another fault."""
    cases: tuple[CaseResult, ...] = ()
    timing: Timing | None = None
    judge_version: str = VERSION
    challenge_hash: str = ""
    source_hash: str = ""
    file: str = ""
    form: FormName | None = None
    skipped_checks: tuple[SkippedCheck, ...] = ()
    notes: tuple[str, ...] = ()
    mismatch: Mismatch | None = None
    race: Race | None = None
    compiler_output: str = ""
    diagnostics: tuple[Diagnostic, ...] = ()
    output: str = ""
    """What the submission printed, capped."""
    kernels: tuple[KernelResources, ...] = ()
    peak_scratch_bytes: int | None = None
    tool_output: dict[str, str] = field(default_factory=dict)
    """By tool: what compute-sanitizer and Nsight Compute said, where asked for."""
    suite_check: SuiteCheck | None = None

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    def to_text(self) -> str:
        """What `judge run` prints, without colour."""
        from judge.present.terminal import report_text

        return report_text(self)


@dataclass(frozen=True)
class Progress:
    """Where a grading stands. `total` is 0 for a stage that has no steps to count."""

    stage: str
    detail: str = ""
    done: int = 0
    total: int = 0
