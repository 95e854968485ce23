"""Grades each of KernelBench's problems with its own Model as the solution.

python -m benchmarks.kernelbench_models CHECKOUT [--full-size] [--jobs N] [LEVEL/NUMBER...]

Problems are shrunk unless --full-size is given. Exits with 1 if any does not pass.
"""

import functools
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import as_completed
from contextlib import suppress
from pathlib import Path

import click

from benchmarks.kernelbench_shrinking import find_problems, label, shrunk
from benchmarks.processes import float32_pool
from judge.challenge.catalogue import load_manifest
from judge.forms.submission import Submission
from judge.grading.session import Session
from judge.records.errors import BadInput
from judge.records.report import Report
from judge.records.text import budget_share
from judge.records.verdict import Verdict


@functools.cache
def _session(device: str) -> Session:
    return Session(device, warm=True)


def write_shrunk(path: Path, folder: Path) -> Path:
    """At the smallest size that torch can run."""
    small = folder / path.parent.name / path.name
    small.parent.mkdir(exist_ok=True)
    for source in shrunk(path):
        small.write_text(source, "utf-8")
        with suppress(BadInput):
            load_manifest(small)
            break
    return small


def grade_itself(path: Path, device: str, folder: Path | None) -> tuple[str, str]:
    """The verdict, and a line about it. The solution is a copy, which must be seeded alike."""
    try:
        problem = write_shrunk(path, folder) if folder else path
        solution = re.sub(rb"\bModel\b", b"ModelNew", problem.read_bytes())
        start = time.monotonic()
        report = _session(device).grade(problem, Submission.from_bytes(solution, "itself.py"))
    except BadInput as error:
        return "error", str(error)
    return report.verdict, f"{time.monotonic() - start:5.1f} s  {_described(report)}"


def _described(report: Report) -> str:
    if report.verdict is not Verdict.ACCEPTED or not report.timing:
        return report.message
    used = max(case.budget_used or 0 for case in report.cases)
    stated = any("own tolerance" in note and "Graded by" in note for note in report.notes)
    basis = "the stated tolerance" if stated else "the budget"
    speed = f"{report.timing.speedup:.2f}× eager torch"
    return f"{len(report.cases)} cases, {budget_share(used)} of {basis}, {speed}"


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("problems", nargs=-1)
@click.option("--device", default="auto")
@click.option("--full-size", is_flag=True)
@click.option("--jobs", default=1, help="Processes to work in. They share the first card.")
def main(
    checkout: Path, problems: tuple[str, ...], device: str, full_size: bool, jobs: int
) -> None:
    verdicts: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder, float32_pool(jobs) as pool:
        small = None if full_size else Path(folder)
        paths = {
            pool.submit(grade_itself, path, device, small): path
            for path in find_problems(checkout, problems)
        }
        for done in as_completed(paths):
            verdict, line = done.result()
            verdicts[paths[done].parent.name, verdict] += 1
            click.echo(f"{label(paths[done])[:40]:40} {verdict:13} {line}")
    for (level, verdict), count in sorted(verdicts.items()):
        click.echo(f"{level}: {count} {verdict}")
    sys.exit(any(name == "error" or not Verdict(name).passed for _, name in verdicts))


if __name__ == "__main__":
    main()
