"""One grading while it is under way: what its checks work with."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch

from judge.challenge.cases import Case
from judge.grading.case_bank import CaseBank
from judge.grading.findings import Findings
from judge.records.errors import Stop
from judge.records.report import Progress
from judge.runner.interface import Run, Runner


class Halt(Exception):
    """A fault has been recorded, after which no more calls are made."""


@dataclass(frozen=True)
class FailedRun:
    draw: int
    """The index of the inputs' draw, as CaseBank counts them."""
    outputs: Mapping[str, torch.Tensor]


@dataclass
class Grading:
    bank: CaseBank
    cases: tuple[Case, ...]
    runner: Runner
    findings: Findings
    progress: Callable[[Progress], None]
    first_runs: dict[str, Run] = field(default_factory=dict)
    draws: dict[str, int] = field(default_factory=dict)
    """By case: the draw of its first run. It is 0 unless near-ties spread through that one."""
    failed_runs: dict[str, FailedRun] = field(default_factory=dict)
    """By case: the first run that gave a wrong answer, which may be a repeat or a timed call."""
    reads_unwritten_shared: bool = False
    left_open: set[str] = field(default_factory=set)
    """The cases whose answers were off, in a way that may be honest."""

    def release_outputs(self) -> None:
        """Of the cases that are too large to keep."""
        for case in self.cases:
            if (run := self.first_runs.get(case.name)) and not self.bank.keeps(case):
                self.first_runs[case.name] = replace(run, outputs={})

    @contextmanager
    def blaming(self, case: Case) -> Iterator[None]:
        """Records a Stop as this case's failure, and halts."""
        try:
            yield
        except Stop as stop:
            self.findings.fail(case.name, stop.verdict, stop.message, stop.log)
            raise Halt from stop
