"""What the server and its workers tell each other. All of it crosses as JSON."""

from msgspec import Struct

from judge.records.precision import Precision
from judge.records.report import Progress, Report


class Assignment(Struct, frozen=True):
    attempt: str
    challenge: str
    challenge_hash: str
    file: str
    source: bytes
    example_only: bool
    precision: Precision = Precision.FLOAT32


class Heartbeat(Struct, frozen=True):
    """A worker's whole state, so that only its latest one matters."""

    worker: str
    """New each time the process starts."""
    name: str
    device: str
    on_gpu: bool
    judge_version: str
    versions: dict[str, str]
    """The hash of each challenge that it can grade."""
    missing_layers: tuple[str, ...] = ()
    attempt: str | None = None
    """The one that it holds, from taking the assignment until the reply is in the queue."""
    progress: Progress | None = None
    leaving: bool = False

    @property
    def card(self) -> str | None:
        return self.device if self.on_gpu else None


class Graded(Struct, frozen=True, tag=True):
    report: Report
    seconds: float


class Declined(Struct, frozen=True, tag=True):
    """The worker's copy of the challenge is not the one that the assignment names."""


class Failed(Struct, frozen=True, tag=True):
    reason: str


Reply = Graded | Declined | Failed
