"""How one grading is to be done."""

import secrets
from dataclasses import dataclass
from pathlib import Path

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

    def __post_init__(self) -> None:
        object.__setattr__(self, "precision", Precision.named(self.precision))
        if self.seed is not None and not (
            isinstance(self.seed, int) and 0 <= self.seed <= MAX_SEED
        ):
            raise BadInput(f"the seed must be a whole number from 0 to {MAX_SEED}")
