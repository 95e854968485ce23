"""The submissions that the benchmark grades."""

import sys
from itertools import count
from pathlib import Path

from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.report import Report, Timing

ROOT = Path(__file__).resolve().parents[2]
CAUSAL = "causal_attention"
ACCEPTED = ROOT / "submissions" / CAUSAL / "accepted"
FAST = ACCEPTED / "4_wgmma.cu"
PLAIN = ACCEPTED / "1_naive.cu"
PLAIN_SOLVE = ACCEPTED / "plain_solve.cu"
TRITON = ACCEPTED / "triton_2_tuned.py"

_edits = count(1)


def edited(source: Path, copy: Path) -> Path:
    """A copy that the cache has not seen: an added line moves all the line numbers in its code."""
    copy.write_text("\n" * next(_edits) + source.read_text())
    return copy


def grade(session: Session, path: Path, seed: int | None = 1, profile: bool = False) -> Report:
    return session.grade(path.parts[-3], Submission.read(path), Options(seed, profile=profile))


def timing(report: Report) -> Timing:
    """Ends the benchmark if the file was not accepted."""
    return report.timing or sys.exit(f"{report.file} got {report.verdict}: {report.message}")
