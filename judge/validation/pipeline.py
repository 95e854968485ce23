"""Validates one challenge: the checks, in order."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from judge.challenge.catalogue import load_manifest, name_of
from judge.challenge.model import Challenge
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.errors import BadInput
from judge.records.precision import Precision
from judge.records.report import Progress
from judge.records.verdict import Verdict
from judge.validation.case_checks import check_cases
from judge.validation.checks.audit import audit
from judge.validation.checks.sizes import check_sizes
from judge.validation.checks.starters import check_starter, starters
from judge.validation.checks.statement import check_statement
from judge.validation.checks.submissions import check_verdict, listed_name, submission_files
from judge.validation.expectations import PASSES, expected_verdicts, unmet_need
from judge.validation.records import Finding, Kind, Record, Skipped, Validation
from judge.validation.work import work_on

_UNGRADABLE = (Kind.BROKEN, Kind.BAD_REFERENCE)


@dataclass(frozen=True)
class _File:
    path: Path
    submission: Submission
    expected: frozenset[Verdict]


def validate(
    directory: Path,
    session: Session,
    seed: int = 0,
    with_submissions: bool = True,
    progress: Callable[[Progress], None] = lambda _: None,
    precision: Precision = Precision.FLOAT32,
) -> Validation:
    """A challenge that is broken gets a finding, so that the others are still validated."""
    records: list[Record] = []
    options = Options(seed, precision=precision)
    compilers = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        bank = session.bank(load_manifest(directory), seed, options.precision)
        challenge = bank.challenge
        records += check_sizes(challenge, bank.suite)

        files = _read_files(directory, session, records) if with_submissions else []
        blanks = starters(challenge.manifest) if with_submissions else []
        for submission in (*blanks, *(file.submission for file in files)):
            compilers.submit(session.build_ahead, submission, bank)

        work = work_on(session.device.tensor_device)
        if challenge.manifest.problem:
            progress(Progress(f"auditing {challenge.manifest.name}"))
            records += audit(bank, work)
        else:
            records += check_cases(bank, work, progress, keep=with_submissions)
        if any(isinstance(record, Finding) and record.kind in _UNGRADABLE for record in records):
            reason = "they need a reference and cases that work"
            records.append(Skipped("the statement, starters and submissions", None, reason))
        else:
            records += check_statement(challenge)
            records += _grade(challenge, session, blanks, files, options, progress)
        if not with_submissions:
            records.append(Skipped("starters and submissions", None, "--no-submissions was given"))
    except BadInput as error:
        records.append(Finding(Kind.BROKEN, None, str(error)))
    finally:
        compilers.shutdown(cancel_futures=True)
    return Validation.of(name_of(directory), records)


def _read_files(directory: Path, session: Session, records: list[Record]) -> list[_File]:
    on_gpu = not session.device.emulated
    files = []
    if directory.is_file():  # A problem's own Model is its one known solution.
        own = Submission.from_bytes(b"ModelNew = Model\n", "model.py")
        files.append(_File(Path(Verdict.ACCEPTED, own.name), own, PASSES))
    for path in submission_files(directory):
        try:
            file = _File(path, Submission.read(path), expected_verdicts(path, on_gpu))
            if lack := unmet_need(path, session.device.target):
                records.append(Skipped(listed_name(path), None, lack))
            else:
                files.append(file)
        except BadInput as error:
            records.append(Finding(Kind.WRONG_VERDICT, None, str(error)))
    return files


def _grade(
    challenge: Challenge,
    session: Session,
    blanks: list[Submission],
    files: list[_File],
    options: Options,
    progress: Callable[[Progress], None],
) -> Iterator[Record]:
    manifest = challenge.manifest
    stage = f"grading the submissions of {manifest.name}"
    failed = None  # No starter computes anything, so a case that rejects one must reject them all.
    for blank in blanks:
        progress(Progress(stage, blank.name))
        report = session.grade(manifest.location, blank, replace(options, case=failed))
        failed = failed or (report.mismatch.case if report.mismatch else None)
        yield from check_starter(blank, report)
    for done, file in enumerate(files):
        progress(Progress(stage, file.path.name, done, len(files)))
        report = session.grade(manifest.location, file.submission, options)
        yield from check_verdict(file.path, file.expected, report)
