"""Finds the challenges in a folder: one's own, or a checkout of another suite."""

import re
from collections.abc import Sequence
from pathlib import Path

from judge.challenge.catalogue import locate
from judge.challenge.sources import read_source
from judge.records.errors import BadInput

_LEVELS = 4
"""A checkout of LeetGPU's has challenges/easy/1_vector_add/challenge.py, and KernelBench's
has KernelBench/level1/19_ReLU.py."""
_MOST_BYTES = 2**20
_DEFINED = re.compile(rb"(?:^|\r|\xef\xbb\xbf)(?:class|def)[ \t]+(\w+)", re.MULTILINE)
_PROBLEM = {b"Model", b"get_inputs", b"get_init_inputs"}
_SAMPLE = "level_*_sample_*_kernel.py"


def is_hidden(name: str) -> bool:
    """Copies and metadata: .ipynb_checkpoints/a.cu, or macOS's __MACOSX/._a.cu."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def challenges_in(folder: Path) -> list[Path]:
    """Only the nearest. Further down may lie students' work, and a challenge's code is trusted."""
    for level in range(_LEVELS):
        files = [*folder.glob("*/" * level + "challenge.py")]
        files += filter(_is_problem, folder.glob("*/" * (level - 1) + "*.py")) if level else ()
        if shown := [f for f in files if not any(map(is_hidden, f.relative_to(folder).parts))]:
            return sorted({locate(f.parent.resolve() / f.name) for f in shown}, key=_by_number)
    raise BadInput(
        f"{folder} holds no challenge: no folder in it has a challenge.py, and no file defines "
        "Model, get_inputs and get_init_inputs"
    )


def with_those_in(folders: Sequence[Path], named: Sequence[str]) -> tuple[str, ...]:
    return (*named, *(str(found) for folder in folders for found in challenges_in(folder)))


def _is_problem(path: Path) -> bool:
    """A solution often repeats its problem's code, and must not be run as a challenge's is."""
    try:
        if path.match(_SAMPLE) or not path.is_file() or path.stat().st_size > _MOST_BYTES:
            return False
        source = read_source(path)
    except (OSError, BadInput):
        return False
    return set(_DEFINED.findall(source)) >= _PROBLEM and b"ModelNew" not in source


def _by_number(path: Path) -> str:
    """So 2_Matmul.py comes before 10_Tensor_product.py."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), str(path))
