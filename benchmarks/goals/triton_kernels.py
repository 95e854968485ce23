"""The Triton kernels against PyTorch's SDPA."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.goals.figure import Figure
from benchmarks.goals.files import CAUSAL, ROOT
from benchmarks.goals.kernels import row
from judge.challenge.catalogue import load_manifest
from judge.forms.submission import Submission
from judge.grading.session import Session
from judge.grading.sweep import Kind, run_sweep

ROWS = (CAUSAL, "attention_with_sinks", "grouped_query_attention")
BIASED = "distance_bias_attention"
LONG = 16384
"""From this length on, the bias may cost at most half as much again as SDPA without one."""


def triton_kernels(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        for challenge in ROWS:
            yield from row(session, challenge, "triton_[0-9]_*.py", speedup=1)
        yield from _biased(session)


def _biased(session: Session) -> Iterator[Figure]:
    path = ROOT / "submissions" / BIASED / "accepted" / "triton_fused.py"
    bank = session.bank(load_manifest(BIASED), seed=1)
    sweep = run_sweep(bank, session.device, {path.name: Submission.read(path)}, lambda _: None)
    for size in (size for size in sweep.sizes if size.scalars["L"] >= LONG):
        entries = {entry.kind: entry for entry in size.entries}
        ours, unbiased = entries[Kind.FILE], entries[Kind.YARDSTICK]
        if not (ours.median_ms and unbiased.median_ms):
            raise SystemExit(f"{size.name} was not timed: {ours.message or unbiased.message}")
        name = f"{BIASED} {path.stem} at {size.name}, over {unbiased.name}"
        times = f"{ours.median_ms:.4f} and {unbiased.median_ms:.4f} ms"
        yield Figure(f"{name} ({times})", ours.median_ms / unbiased.median_ms, at_most=1.5)
