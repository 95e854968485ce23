"""One grading while it is under way: what its checks work with."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from judge.challenge.cases import Case
from judge.errors import Stop
from judge.grading.exam import Exam
from judge.grading.findings import Findings
from judge.grading.report import Progress
from judge.runner.interface import Run, Runner


class Halt(Exception):
    """A fault has been recorded, after which no more calls are made."""


@dataclass
class Grading:
    exam: Exam
    cases: tuple[Case, ...]
    runner: Runner
    findings: Findings
    progress: Callable[[Progress], None]
    first_runs: dict[str, Run] = field(default_factory=dict)

    @contextmanager
    def blaming(self, case: Case) -> Iterator[None]:
        """Records a Stop as this case's failure, and halts."""
        try:
            yield
        except Stop as stop:
            self.findings.fail(case.name, stop.verdict, stop.message)
            raise Halt from stop
