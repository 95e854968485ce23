"""Consistent: each starter compiles, and is rejected."""

from collections.abc import Iterator

from judge.challenge.manifest import Manifest
from judge.forms.submission import Submission
from judge.forms.table import starters_of
from judge.records.report import Report, Status
from judge.records.verdict import Verdict
from judge.validation.records import Finding, Graded, Kind, Record, Skipped


def starters(manifest: Manifest) -> list[Submission]:
    return [
        Submission.from_bytes(
            starter.render(manifest).encode(), starter.file_name(f"starter_{name}")
        )
        for name, starter in starters_of(manifest).items()
    ]


def check_starter(submission: Submission, report: Report) -> Iterator[Record]:
    yield Graded(submission.name, report.verdict)
    if report.verdict.undecided and all(case.status is Status.SKIPPED for case in report.cases):
        yield Skipped(submission.name, None, report.message)
    elif report.verdict is not Verdict.WRONG_ANSWER:
        message = f"{submission.name} must compile and get wrong_answer, but got {report.verdict}"
        yield Finding(Kind.BAD_STARTER, None, f"{message}: {report.message}")
