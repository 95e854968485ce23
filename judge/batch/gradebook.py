"""A batch's results by student: a table for the teacher, and a report for each student."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from judge.batch.jobs import NO_CHALLENGE, Job
from judge.batch.results import Line
from judge.challenge.catalogue import name_of
from judge.present.report_page import report_document
from judge.present.spreadsheet import spreadsheet_csv
from judge.records.report import Origin, Report, Status
from judge.records.text import counted, listed, one_line
from judge.records.verdict import Verdict

_COLUMNS = ("verdict", "cases passed", "cases", "time (ms)", "file", "note")
_MISSING = "missing"
_NOT_IN_A_NAME = re.compile(r'[/\\:*?"<>|]|^\.|[. ]$')
Cell = str | float | None


@dataclass(frozen=True)
class _Result:
    job: Job
    line: Line

    @property
    def statuses(self) -> list[str]:
        """Of the written cases, which are the same for all students and on every seed."""
        cases = self.line.get("cases", ())
        return [case["status"] for case in cases if case.get("origin") != Origin.DRAWN]

    @property
    def passed_cases(self) -> int:
        return self.statuses.count(Status.PASSED)

    @property
    def milliseconds(self) -> float | None:
        return (self.line.get("timing") or {}).get("median_ms")

    @property
    def rank(self) -> tuple[float, ...]:
        """The latest attempt; then a pass, no decision, a rejection, an error; then the figures."""
        verdict = Verdict(self.line["verdict"]) if "verdict" in self.line else None
        rejected = verdict is None or verdict.exit_code == 1
        precedence = verdict.precedence if verdict else -1
        return (
            -self.job.later_attempts,
            0 if rejected else precedence,
            self.passed_cases,
            precedence,
            -(self.milliseconds or 0),
        )


@dataclass
class _Row:
    ids: set[str] = field(default_factory=set)
    counting: dict[Path, _Result] = field(default_factory=dict)
    labels: dict[Path, list[str]] = field(default_factory=lambda: defaultdict(list))
    unmatched: list[str] = field(default_factory=list)
    """What is wrong with each file that is for no challenge."""


class Gradebook:
    def __init__(self, results: Iterable[tuple[Job, Line]], expected: Sequence[Path]) -> None:
        rows: dict[str, _Row] = defaultdict(_Row)
        for job, line in results:
            result = _Result(job, line)
            for student in job.students:
                row = rows[student.name]
                row.ids.add(student.id)
                if job.challenge == NO_CHALLENGE:
                    row.unmatched.append(f"{job.label}: {line['error']}")
                    continue
                row.labels[job.challenge].append(job.label)
                rivals = (row.counting.get(job.challenge, result), result)
                row.counting[job.challenge] = max(rivals, key=lambda r: (r.rank, r.job.label))
        self._rows = dict(sorted(rows.items(), key=lambda item: (_sort_key(item[0]), item[0])))
        sent = {challenge for row in rows.values() for challenge in row.counting}
        self._challenges = [*expected, *sorted(sent - {*expected}, key=name_of)]

    def __len__(self) -> int:
        return len(self._rows)

    def table(self) -> bytes:
        columns = [f"{name_of(path)} {column}" for path in self._challenges for column in _COLUMNS]
        table: list[Sequence[Cell]] = [["student", *columns, "id", "notes"]]
        for name, row in self._rows.items():
            cells = [cell for challenge in self._challenges for cell in _cells(row, challenge)]
            ids, notes = " ".join(sorted(row.ids - {""})), "; ".join(sorted(row.unmatched))
            table.append([name, *cells, ids, notes])
        return spreadsheet_csv(table)

    def write_reports(self, folder: Path) -> None:
        """A folder for each student: a page for each challenge, and in words what has no page."""
        taken: set[str] = set()
        for name, row in self._rows.items():
            own = folder / _folder_name(name, taken)
            own.mkdir(parents=True, exist_ok=True)
            remarks = sorted(row.unmatched)
            for challenge in self._challenges:
                page, result = own / f"{name_of(challenge)}.html", row.counting.get(challenge)
                if result and "verdict" in result.line:
                    page.write_text(report_document(msgspec.convert(result.line, Report)), "utf-8")
                else:
                    page.unlink(missing_ok=True)
                    why = result.line["error"] if result else "no file was found for it"
                    remarks.append(f"{name_of(challenge)}: {why}")
            (not_graded := own / "not_graded.txt").unlink(missing_ok=True)
            if remarks:
                not_graded.write_text("".join(f"{one_line(each)}\n" for each in remarks), "utf-8")


def _cells(row: _Row, challenge: Path) -> list[Cell]:
    if not (result := row.counting.get(challenge)):
        return [_MISSING, *[None] * (len(_COLUMNS) - 1)]
    job, line = result.job, result.line
    notes = ["sent late"] if job.late else []
    notes.append(line.get("message") or line.get("error", ""))
    if job.later_attempts:
        notes.append("a later attempt has no file for this challenge")
    if others := sorted(set(row.labels[challenge]) - {job.label}):
        notes.append(f"{counted(len(others), 'other file')} did not count: {listed(others)}")
    milliseconds = result.milliseconds and float(f"{result.milliseconds:.4g}")
    figures = [result.passed_cases, len(result.statuses) or None, milliseconds]
    return [line.get("verdict", "error"), *figures, job.label, "; ".join(notes)]


def _sort_key(name: str) -> str:
    """Émile stands among the Es."""
    return unicodedata.normalize("NFKD", name.casefold())


def _folder_name(student: str, taken: set[str]) -> str:
    """One that any system accepts, and that differs from the others even in another letter case."""
    short = one_line(student).encode()[:200].decode(errors="ignore")
    name = plain = _NOT_IN_A_NAME.sub("_", short) or "_"
    copies = 1
    while name.casefold() in taken:
        copies += 1
        name = f"{plain} ({copies})"
    taken.add(name.casefold())
    return name
