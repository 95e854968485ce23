"""The documents of the JSON API. docs/api.md describes each field.

A field that is added needs a default, so that the client can still read an older server's.
"""

from dataclasses import dataclass
from enum import StrEnum

from judge.records.precision import Precision
from judge.records.report import FormName, Progress, Report
from judge.records.text import counted
from judge.records.verdict import Verdict


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"


@dataclass(frozen=True, kw_only=True)
class Summary:
    id: int
    challenge: str
    mode: str
    file: str
    form: FormName
    created: float
    state: State
    verdict: Verdict | None
    finished: float | None
    card: str | None
    median_ms: float | None
    outdated: bool
    """Whether the challenge has changed since the result."""
    worker_available: bool
    precision: Precision = Precision.FLOAT32
    cancelled: bool = False
    wanted_card: str | None = None
    """While unfinished: the only kind of card that may grade it."""


@dataclass(frozen=True, kw_only=True)
class Detail(Summary):
    place: int | None
    failed_attempts: int
    progress: Progress | None
    grading_seconds: float | None
    report: Report | None


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    device: str
    on_gpu: bool
    busy: bool
    stage: str | None
    silent_seconds: float
    judge_version: str
    unavailable: list[str]
    """The server's challenges that this worker lacks, or has in another version."""
    missing_layers: tuple[str, ...]
    responding: bool = True


@dataclass(frozen=True)
class Stranded:
    """Jobs that wait for a worker that is not there."""

    challenge: str
    card: str | None
    jobs: int

    def __str__(self) -> str:
        worker = f"worker with {self.card}" if self.card else "worker"
        return f"There is no {worker} for {counted(self.jobs, 'waiting job')} of {self.challenge}."


@dataclass(frozen=True)
class Fleet:
    waiting: int
    running: int
    workers: list[WorkerStatus]
    stranded: tuple[Stranded, ...] = ()


@dataclass(frozen=True, kw_only=True)
class BestResult:
    """The fields after `submissions` are those of the best one."""

    user: str
    challenge: str
    precision: Precision | None = None
    submissions: int = 0
    id: int | None = None
    created: float | None = None
    verdict: Verdict | None = None
    median_ms: float | None = None
    card: str | None = None
    outdated: bool = False


@dataclass(frozen=True)
class NewPassword:
    name: str
    password: str


@dataclass(frozen=True)
class OperatorAccess:
    url: str
    key: str


@dataclass(frozen=True)
class RejudgeRequest:
    challenges: tuple[str, ...] = ()
    submissions: tuple[int, ...] = ()
    everything: bool = False
    any_card: bool = False
