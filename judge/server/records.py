"""The documents of the JSON API. docs/api.md describes each field."""

from dataclasses import dataclass
from enum import StrEnum

from judge.records.report import FormName, Progress, Report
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


@dataclass(frozen=True, kw_only=True)
class Detail(Summary):
    place: int | None
    worker_available: bool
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
