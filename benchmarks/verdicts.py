"""Grades the files in submissions/ again and again, each round under a new seed.

Shows that a fault gets its verdict every time, and that a correct kernel is never rejected.
With --fast-math, every file is compiled with `--use_fast_math`, and must keep its verdict.

    python -m benchmarks.verdicts [--rounds N] [--device cpu] [--fast-math] [PATTERN...]
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click

from judge.challenge.catalogue import load_manifest
from judge.forms.cuda.toolchain import nvcc_command
from judge.forms.plan.syntax import Plan, parse_plan
from judge.forms.submission import Submission
from judge.grading.options import Options, new_seed
from judge.grading.session import Session
from judge.records.verdict import Verdict
from judge.validation.expectations import expected_verdicts, unmet_need

SUBMISSIONS = Path(__file__).resolve().parents[1] / "submissions"
FAST_MATH = "--use_fast_math"


@contextmanager
def with_fast_math() -> Iterator[None]:
    """A plan may ask for the option, but a `solve` file cannot, so this reaches into both."""

    def plan(*args: Any) -> Plan:
        written = parse_plan(*args)
        return replace(written, options=tuple(dict.fromkeys((*written.options, FAST_MATH))))

    def command(*args: Any) -> list[str]:
        return [*nvcc_command(*args), FAST_MATH]

    with (
        patch("judge.forms.plan.compiler.parse_plan", plan),
        patch("judge.forms.solve.compiler.nvcc_command", command),
    ):
        yield


def compile_ahead(session: Session, files: Sequence[Path]) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as compilers:
        for path in files:
            bank = session.bank(load_manifest(path.parts[-3]), 0)
            compilers.submit(session.build_ahead, Submission.read(path), bank)


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--rounds", default=5)
@click.option("--device", type=click.Choice(["gpu", "cpu"]), default="gpu")
@click.option("--fast-math", is_flag=True)
def main(patterns: tuple[str, ...], rounds: int, device: str, fast_math: bool) -> None:
    files = sorted({f for pattern in patterns or ["*/*/*.cu"] for f in SUBMISSIONS.glob(pattern)})
    verdicts: dict[Path, Counter[Verdict]] = defaultdict(Counter)
    most_used: dict[Path, float] = defaultdict(float)
    with with_fast_math() if fast_math else nullcontext(), Session(device, warm=True) as session:
        for path in list(files):
            if lack := unmet_need(path, session.device.target):
                click.echo(f"{path.relative_to(SUBMISSIONS)}: skipped, since {lack}")
                files.remove(path)
        compile_ahead(session, files)
        for _ in range(rounds):
            options = Options(new_seed())
            for path in files:
                report = session.grade(path.parts[-3], Submission.read(path), options)
                verdicts[path][report.verdict] += 1
                shares = (out.budget_used or 0 for case in report.cases for out in case.outputs)
                most_used[path] = max([most_used[path], *shares])
                click.echo(
                    f"{path}, seed {report.seed}: {report.verdict}: {report.message}", err=True
                )
    on_gpu = device == "gpu"
    unexpected = [p for p in files if not verdicts[p].keys() <= expected_verdicts(p, on_gpu)]
    for path, counts in verdicts.items():
        listed = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        mark = "; UNEXPECTED" if path in unexpected else ""
        name = path.relative_to(SUBMISSIONS)
        click.echo(f"{name}: {listed}; at most {most_used[path]:.3g} of the budget{mark}")
    click.echo(f"{len(files) - len(unexpected)} of {len(files)} files got their verdict")
    raise SystemExit(bool(unexpected))


if __name__ == "__main__":
    main()
