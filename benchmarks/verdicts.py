"""Grades the files in submissions/ again and again on a GPU, each round under a new seed.

Shows that a fault gets its verdict every time, and that a correct kernel is never rejected.

    python -m benchmarks.verdicts [--rounds N] [PATTERN...]
"""

from collections import Counter, defaultdict
from pathlib import Path

import click

from judge.forms.submission import Submission
from judge.grading.options import Options, new_seed
from judge.grading.session import Session
from judge.records.verdict import Verdict
from judge.validation.expectations import expected_verdicts

SUBMISSIONS = Path(__file__).resolve().parents[1] / "submissions"


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--rounds", default=5)
def main(patterns: tuple[str, ...], rounds: int) -> None:
    files = sorted({f for pattern in patterns or ["*/*/*.cu"] for f in SUBMISSIONS.glob(pattern)})
    verdicts: dict[Path, Counter[Verdict]] = defaultdict(Counter)
    with Session("gpu", warm=True) as session:
        for _ in range(rounds):
            options = Options(new_seed())
            for path in files:
                report = session.grade(path.parts[-3], Submission.read(path), options)
                verdicts[path][report.verdict] += 1
                click.echo(
                    f"{path}, seed {report.seed}: {report.verdict}: {report.message}", err=True
                )
    for path, counts in verdicts.items():
        listed = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        click.echo(f"{path.relative_to(SUBMISSIONS)}: {listed}")
    raise SystemExit(
        any(not got.keys() <= expected_verdicts(p, on_gpu=True) for p, got in verdicts.items())
    )


if __name__ == "__main__":
    main()
