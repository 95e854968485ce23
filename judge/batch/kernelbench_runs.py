"""KernelBench's file names: a problem's number, and which problem a run's file is for."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_SAMPLE = re.compile(
    r"level_(\d{1,9})_problem_(\d{1,9})_sample_(\d{1,9})_kernel\.py", re.IGNORECASE
)
_PROBLEM = re.compile(r"level_?(\d{1,9})/(\d{1,9})_.*", re.IGNORECASE)

Number = tuple[int, int]
"""A problem's level, and its id within that."""


@dataclass(frozen=True)
class Sample:
    level: int
    problem: int
    sample: int

    @classmethod
    def named(cls, label: str) -> "Sample | None":
        match = _SAMPLE.fullmatch(PurePosixPath(label).name)
        return cls(*map(int, match.groups())) if match else None


def problem_number(path: Path) -> Number | None:
    """(1, 19) for level1/19_ReLU.py."""
    match = _PROBLEM.fullmatch(f"{path.parent.name}/{path.name}")
    return (int(match[1]), int(match[2])) if match else None
