"""How one grading is to be done."""

import operator
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judge.records.errors import BadInput
from judge.records.precision import Precision

MAX_SEED = 2**53 - 1
"""The largest integer that every JSON reader keeps exact."""


def new_seed() -> int:
    """Too many for a submission to search for the one that made its inputs."""
    return secrets.randbelow(MAX_SEED + 1)


@dataclass(frozen=True)
class Options:
    seed: int | None = None
    """None draws a new one."""
    case: str | None = None
    """Runs only this case; a pass is then provisional."""
    dump: Path | None = None
    sanitize: bool = False
    profile: bool = False
    precision: Precision = Precision.FLOAT32
    torch_compile: bool = False
    """Also times the baseline under `torch.compile`."""
    stock_build: bool = False
    """Builds torch's extensions with torch's own headers."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "precision", Precision.named(self.precision))
        if self.seed is not None:
            object.__setattr__(self, "seed", _as_seed(self.seed))
        if not isinstance(self.case, str | None):
            raise BadInput(f"case must be one case's name, not a {type(self.case).__name__}")
        if self.dump is not None:
            require_writable(self.dump, folder=True)


def _as_seed(seed: Any) -> int:
    """Takes numpy's and torch's integers too."""
    with suppress(TypeError):
        if 0 <= (whole := int(operator.index(seed))) <= MAX_SEED:
            return whole
    raise BadInput(f"the seed must be a whole number from 0 to {MAX_SEED}")


def as_path(given: Any, argument: str) -> Path:
    try:
        return Path(os.fsdecode(given))
    except TypeError:
        raise BadInput(
            f"{argument} must be a name or a path, not a {type(given).__name__}"
        ) from None


def require_writable(path: Path, folder: bool = False) -> None:
    """Refuses a wrong place before the grading. A full disk, found after it, costs no verdict."""
    nearest = next(filter(os.path.exists, (path, *path.absolute().parents)))
    if (folder or nearest != path) and not nearest.is_dir():
        raise BadInput(f"cannot write {path}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK) or "\0" in str(path):
        raise BadInput(f"cannot write {path}: that is not allowed")
