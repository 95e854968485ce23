"""The file of results: one JSON line for each job, kept so that a killed batch can go on."""

import fcntl
import functools
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from judge.batch.jobs import Job
from judge.challenge.catalogue import challenge_hash, name_of
from judge.records.errors import BadInput
from judge.records.precision import Precision
from judge.records.verdict import Verdict
from judge.runner.cpu.device import CpuDevice

Line = dict[str, Any]
"""A report with the job's `path` and `student`; or, where there is nothing to grade, an `error`."""

_OPENING = b'{"path": '


def result_line(job: Job, outcome: Line) -> Line:
    return {
        "path": job.label,
        "challenge": name_of(job.challenge),
        "student": job.student,
        **outcome,
    }


class Results:
    def __init__(self, path: Path, file: BinaryIO, folder: str, verdicts: dict[Job, str]) -> None:
        self._path, self._file, self._folder = path, file, folder
        self.verdicts = verdicts
        """Of the jobs that are done; `error` where there is none."""

    def add(self, job: Job, line: Line) -> None:
        text = json.dumps({**line, "folder": self._folder}, allow_nan=False)
        with _writing(self._path):
            self._file.write(text.encode() + b"\n")
            self._file.flush()
        self.verdicts[job] = line.get("verdict", "error")

    def read_back(self) -> Iterator[tuple[Job, Line]]:
        """The line of each job that is done, whichever run wrote it."""
        by_key = {_key(job): job for job in self.verdicts}
        with self._path.open("rb") as file:
            for line in map(json.loads, file):
                job = by_key.get((line["path"], line["challenge"]))
                if job and line.get("folder") == self._folder:
                    yield job, line


def _key(job: Job) -> tuple[str, str]:
    return job.label, name_of(job.challenge)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def open_results(
    path: Path,
    base: Path,
    jobs: Sequence[Job],
    on_gpu: bool = False,
    seed: int | None = None,
    precision: Precision = Precision.FLOAT32,
) -> Iterator[Results]:
    """Keeps the lines that still hold, and those of files that this batch does not grade.

    The jobs' labels are relative to `base`. A GPU grades again what the CPU has graded, and a
    `seed` or a `precision` what another has.
    """

    def settles(line: Line) -> bool:
        emulated = line.get("device") == CpuDevice.name
        alike = line.get("precision", Precision.FLOAT32) == precision
        return alike and not (on_gpu and emulated) and seed in (None, line.get("seed"))

    # Relative, so that results and files can be moved together.
    folder = os.path.relpath(base, path.resolve().parent)
    rewritten = path.resolve().with_name(f".{path.resolve().name}.new")
    with ExitStack() as files:
        with _writing(path):
            if path.exists() and not path.is_file():
                raise BadInput(f"{path} is not a regular file")
            old = files.enter_context(path.open("ab+"))
            try:
                fcntl.flock(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(f"another batch is writing to {path}") from None
            old.seek(0)
            new = rewritten.open("wb")
            files.callback(_writing(path)(new.close))
            fcntl.flock(new, fcntl.LOCK_EX)
            try:
                shutil.copymode(path, rewritten)
                verdicts = _carry_over(old, new, folder, jobs, path, settles)
                new.flush()
                os.fsync(new.fileno())
                rewritten.replace(path.resolve())
            finally:
                rewritten.unlink(missing_ok=True)
        yield Results(path, new, folder, verdicts)


def _carry_over(
    old: BinaryIO,
    new: BinaryIO,
    folder: str,
    jobs: Sequence[Job],
    path: Path,
    settles: Callable[[Line], bool],
) -> dict[Job, str]:
    by_key = {_key(job): job for job in jobs}
    sent = {(job.student, name) for job in jobs for name in (name_of(job.challenge), "")}
    version = functools.cache(challenge_hash)
    verdicts = {}
    for number, text in enumerate(old, start=1):
        if not text.strip():
            continue
        try:
            line = json.loads(text)
            job = by_key.get((line["path"], line["challenge"]))
            # An error that no longer applies, such as that of a .rar which is now a .zip.
            mended = "error" in line and (line.get("student"), line["challenge"]) in sent
        except (ValueError, KeyError, TypeError, RecursionError):
            if not text.endswith(b"\n") and _OPENING.startswith(text[: len(_OPENING)]):
                break  # The line that a kill cut short.
            raise BadInput(
                f"{path}:{number} is not a batch's result; choose another --out"
            ) from None
        if (job or mended) and line.get("folder") == folder:
            if not (job and settles(line) and _still_holds(line, job, version)):
                continue
            verdicts[job] = line["verdict"]
            if line.get("student", job.student) != job.student:
                text = json.dumps({**line, "student": job.student}).encode()
        new.write(text.rstrip() + b"\n")
    return verdicts


def _still_holds(line: Line, job: Job, version: Callable[[Path], str]) -> bool:
    if line.get("verdict") not in list(Verdict) or line["verdict"] == Verdict.JUDGE_ERROR:
        return False
    try:
        hashes = (job.read().hash, version(job.challenge))
    except BadInput:
        return False
    return (line.get("source_hash"), line.get("challenge_hash")) == hashes
