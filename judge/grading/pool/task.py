"""One grading that is asked of a pool, and what the pool and its workers say about it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from judge.challenge.catalogue import name_of
from judge.forms.submission import Submission
from judge.grading.findings import Findings
from judge.grading.options import Options
from judge.records.errors import BadInput, JudgeError
from judge.records.report import Report


@dataclass(eq=False)
class Task:
    challenge: Path
    read: Callable[[], Submission]
    """Called when a worker is about to get it, so that a long queue need not hold its sources."""
    options: Options
    """They name a seed."""
    future: Future[Report] = field(default_factory=Future)
    failures: dict[int, Report] = field(default_factory=dict)
    """By worker: the `judge_error` that it gave."""


@dataclass(frozen=True)
class Order:
    number: int
    challenge: Path
    submission: Submission
    options: Options

    @property
    def seed(self) -> int:
        assert self.options.seed is not None
        return self.options.seed

    def failed(self, cause: str) -> Report:
        findings = Findings(self.options.precision, faults=[JudgeError(cause)])
        return findings.report(name_of(self.challenge), "", self.submission, self.seed, None)


@dataclass(frozen=True)
class News:
    number: int
    outcome: Report | BadInput | None = None
    """None when the grading begins."""
    last: bool = False
    """The worker can no longer use its card, and is to be replaced."""
