"""Each numbered row of kernels against PyTorch."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.goals.figure import Figure
from benchmarks.goals.files import CAUSAL, ROOT, grade, timing
from judge.grading.session import Session

SPEEDUPS = {CAUSAL: 2.5, "attention_with_sinks": 4.0, "grouped_query_attention": 1.3}


def kernels(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        for challenge, goal in SPEEDUPS.items():
            row = sorted((ROOT / "submissions" / challenge / "accepted").glob("[0-9]_*.cu"))
            for path in row:
                timed = timing(grade(session, path))
                times = f"{timed.median_ms:.4f} ms, {timed.baseline} {timed.baseline_ms:.4f} ms"
                name = f"{challenge} {path.stem} ({times})"
                yield Figure(name, timed.speedup, at_least=goal if path == row[-1] else None)
