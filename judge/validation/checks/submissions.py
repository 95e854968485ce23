"""Consistent: each file in submissions/ gets its folder's verdict."""

from collections.abc import Iterator
from pathlib import Path

from judge.forms.table import SUFFIXES
from judge.records.precision import Precision
from judge.records.report import Report, Status
from judge.records.verdict import Verdict
from judge.validation.expectations import submissions_folder
from judge.validation.records import Finding, Graded, Kind, Record, Skipped


def submission_files(directory: Path) -> list[Path]:
    return sorted(p for p in submissions_folder(directory).rglob("*") if p.suffix in SUFFIXES)


def listed_name(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def check_verdict(path: Path, expected: frozenset[Verdict], report: Report) -> Iterator[Record]:
    file = listed_name(path)
    yield Graded(file, report.verdict)
    allowed = report.verdict.passed and report.precision_needed is not Precision.FLOAT32
    if allowed and expected == {Verdict.WRONG_ANSWER}:
        yield Skipped(file, None, f"it is wrong in float32, but passes at {report.precision}")
    elif report.verdict not in expected:
        wanted = " or ".join(sorted(expected - {Verdict.PROVISIONAL}))
        failed = next((case.name for case in report.cases if case.status is Status.FAILED), None)
        message = f"{file} must get {wanted}, but got {report.verdict}: {report.message}"
        yield Finding(Kind.WRONG_VERDICT, failed, message)
    elif report.verdict.undecided or (report.verdict.passed and path.parent.name not in expected):
        yield Skipped(file, None, f"this device cannot decide it, and gave {report.verdict}")
