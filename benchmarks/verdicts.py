"""Grades the files in submissions/ again and again, each round under a new seed.

Shows that a fault gets its verdict every time, that a correct kernel is never rejected, and how
much of the budget the correct ones use.
"""

import argparse
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from judge.build.submission import Submission  # noqa: E402
from judge.grading.options import Options  # noqa: E402
from judge.grading.report import Report  # noqa: E402
from judge.grading.session import Session, new_seed  # noqa: E402
from judge.validation.expectations import expected_verdicts  # noqa: E402

MOST_BUDGET_USED = 0.6


def grade_rounds(rounds: list[list[Path]]) -> list[tuple[Path, Report]]:
    reports = []
    with Session("gpu", warm=True) as session:
        for files in rounds:
            options = Options(new_seed())
            for path in files:
                report = session.grade(path.parts[-3], Submission.read(path), options)
                print(
                    f"{path}, seed {report.seed}: {report.verdict}: {report.message}",
                    file=sys.stderr,
                )
                reports.append((path, report))
    return reports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*/*/*.cu"], help="within submissions/")
    parser.add_argument("--correct-rounds", type=int, default=20)
    parser.add_argument("--faulty-rounds", type=int, default=5)
    parser.add_argument("--processes", type=int, default=4, help="they share the first card")
    arguments = parser.parse_args()
    files = sorted(
        {f for pattern in arguments.patterns for f in (ROOT / "submissions").glob(pattern)}
    )
    correct = [path for path in files if path.parent.name == "accepted"]
    faulty = [path for path in files if path not in correct]
    rounds = [faulty] * arguments.faulty_rounds + [correct] * arguments.correct_rounds
    # A run of one challenge's files shares a seed; the longest runs are dealt out first.
    runs = [list(run) for paths in rounds for _, run in groupby(paths, lambda p: p.parts[-3])]
    shares: list[list[list[Path]]] = [[] for _ in range(arguments.processes)]
    for run in sorted(runs, key=len, reverse=True):
        min(shares, key=lambda share: sum(map(len, share))).append(run)

    by_file: dict[Path, list[Report]] = defaultdict(list)
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        for reports in pool.map(grade_rounds, shares):
            for path, report in reports:
                by_file[path].append(report)

    failed = False
    for path, graded in sorted(by_file.items()):
        verdicts = Counter(report.verdict for report in graded)
        failed |= not verdicts.keys() <= expected_verdicts(path, on_gpu=True)
        line = f"{path.relative_to(ROOT / 'submissions')}: "
        line += ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        if path in correct:
            used = [(case.budget_used or 0, case.name) for r in graded for case in r.cases]
            share, case = max(used, default=(0, ""))
            line += f"; at most {share:.2f} of the budget ({case})"
            failed |= share > MOST_BUDGET_USED
        print(line)
    sys.exit(failed)


if __name__ == "__main__":
    main()
