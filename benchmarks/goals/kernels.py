"""Each numbered row of kernels against PyTorch, and against the card where memory sets the pace."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.goals.figure import Figure
from benchmarks.goals.files import CAUSAL, ROOT, grade, timing
from judge.grading.session import Session

SPEEDUPS = {
    CAUSAL: 2.5,
    "attention_with_sinks": 4.0,
    "grouped_query_attention": 1.3,
    "flash_attention_bf16": 0.9,
    "paged_attention": 1.0,
}
SHARES_OF_MEMORY_RATE = {"paged_attention": 0.75}


def kernels(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        for challenge, goal in SPEEDUPS.items():
            share = SHARES_OF_MEMORY_RATE.get(challenge)
            yield from row(session, challenge, "[0-9]_*.cu", goal, share)


def row(
    session: Session, challenge: str, pattern: str, speedup: float, share: float | None = None
) -> Iterator[Figure]:
    """The goals are those of its last file."""
    paths = sorted((ROOT / "submissions" / challenge / "accepted").glob(pattern))
    for path in paths:
        timed = timing(grade(session, path))
        times = f"{timed.median_ms:.4f} ms, {timed.baseline} {timed.baseline_ms:.4f} ms"
        name = f"{challenge} {path.stem} ({times})"
        yield Figure(name, timed.speedup, at_least=speedup if path == paths[-1] else None)
    if share:
        name = f"{challenge} {path.stem}, as a share of the memory's rate"
        yield Figure(name, timed.share_of_limit or 0, at_least=share)
