"""The formats of challenge. A directory or a file has the first that claims it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from judge.challenge import DATA_ROOT
from judge.challenge.manifest import Manifest, read_manifest
from judge.challenge.sources import read_source
from judge.records.errors import BrokenChallenge


@dataclass(frozen=True)
class Format:
    module: str
    """Of this package. It defines `load`, and is imported only on need, since it needs torch."""
    claims: Callable[[Path], bool]
    import_roots: Callable[[Path], list[Path]]
    read_manifest: Callable[[Path], Manifest] | None = None
    """For a format that has one without running its Python."""


def _is_leetgpu(directory: Path) -> bool:
    native = (directory / "challenge.yaml").exists()
    return not native and b"ChallengeBase" in read_source(directory / "challenge.py")


def _checkout(directory: Path) -> list[Path]:
    base = "core/challenge_base.py"
    if not (roots := [root for root in directory.parents if (root / base).is_file()]):
        raise BrokenChallenge(
            f"{directory} is in LeetGPU's format, but no directory above it holds {base}; "
            "give its path inside a whole checkout"
        )
    return roots[:1]


FORMATS = (
    Format("kernelbench", Path.is_file, lambda _: []),
    Format("leetgpu", _is_leetgpu, _checkout),
    Format("native", lambda _: True, lambda directory: [directory, DATA_ROOT], read_manifest),
)


def format_of(location: Path) -> Format:
    return next(format for format in FORMATS if format.claims(location))
