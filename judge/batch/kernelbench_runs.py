"""KernelBench's folders: which files are its problems, and which problem a run's file is for."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from judge.forms.submission import read_source

_SAMPLE = re.compile(
    r"level_(\d{1,9})_problem_(\d{1,9})_sample_(\d{1,9})_kernel\.py", re.IGNORECASE
)
_PROBLEM = re.compile(r"level_?(\d{1,9})/(\d{1,9})_.*", re.IGNORECASE)
_DEFINED = re.compile(rb"^(?:class|def)[ \t]+(\w+)", re.MULTILINE)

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


def is_problem(path: Path) -> bool:
    """A solution often repeats its problem's code, and must not be run as a challenge's is."""
    if Sample.named(path.name) or not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
        return False
    source = read_source(path)
    defined = set(_DEFINED.findall(source))
    return {b"Model", b"get_inputs", b"get_init_inputs"} <= defined and b"ModelNew" not in defined
