"""`judge.Grader`: gradings as futures, for programs that have many."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Self

from judge.challenge.catalogue import locate
from judge.forms.submission import Submission
from judge.grading.options import Options, as_path, new_seed
from judge.grading.pool.dealer import Dealer, count_workers
from judge.grading.pool.task import Task
from judge.records.errors import BadInput, JudgeError
from judge.records.precision import Precision
from judge.records.report import Report

log = logging.getLogger("judge")


class _Announced(Future[Report]):
    """Calls `before` while nobody can read its report yet. A done callback comes too late."""

    def __init__(self, before: Callable[[], None]) -> None:
        super().__init__()
        self._before = before

    def set_result(self, result: Report) -> None:
        self._before()
        super().set_result(result)


class Grader:
    """Keeps a warm process on each card, or without one on each core. Safe from threads."""

    def __init__(self, device: str = "auto", *, precision: str = "float32") -> None:
        self._precision = Precision.named(precision)
        try:
            workers = count_workers(device)
        except JudgeError as error:
            raise BadInput(error.message) from None
        self._dealer = Dealer(device, workers, log.warning)
        self._lock = threading.Lock()
        self._unseen: dict[Path, int] = {}
        """By challenge: a seed that no report has shown yet."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(cancel=error is not None)

    def submit(
        self,
        challenge: str | Path,
        file: str | Path,
        *,
        source: str | bytes | None = None,
        seed: int | None = None,
        case: str | None = None,
        precision: str | None = None,
    ) -> Future[Report]:
        """As `judge.grade`. BadInput comes from here, or else from the future's `result`."""
        directory, submission = locate(challenge), Submission.given(as_path(file, "file"), source)
        chosen = self._precision if precision is None else Precision.named(precision)
        seed = self._shared_seed(directory) if seed is None else seed
        future = _Announced(partial(self._retire, directory, seed))
        options = Options(seed, case, precision=chosen)
        self._dealer.add([Task(directory, lambda: submission, options, future)])
        return future

    def close(self, cancel: bool = False) -> None:
        """Waits for what has been submitted, unless told to cancel it, and ends the workers."""
        self._dealer.close(cancel)

    def _shared_seed(self, challenge: Path) -> int:
        """Files that share a seed share inputs and budgets. Each was written before it was seen."""
        with self._lock:
            return self._unseen.setdefault(challenge, new_seed())

    def _retire(self, challenge: Path, seed: int) -> None:
        with self._lock:
            if self._unseen.get(challenge) == seed:
                del self._unseen[challenge]
