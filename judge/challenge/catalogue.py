"""Finds a challenge by name or by path, and identifies its version."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from judge.challenge.manifest import Manifest, read_manifest
from judge.records.errors import BadInput, BrokenChallenge, did_you_mean

if TYPE_CHECKING:
    from judge.challenge.definition import Challenge

PACKAGE = Path(__file__).resolve().parents[1]
DATA_ROOT = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
"""Holds challenges/ and reference/: the wheel's data, or else the checkout."""
CATALOGUE = DATA_ROOT / "challenges"


def challenge_names() -> list[str]:
    return sorted(path.parent.name for path in CATALOGUE.glob("*/challenge.yaml"))


def folded_name(name: str) -> str:
    """A challenge's name as people type it, in any letter case and with - or _, made one."""
    return name.strip().lower().replace("-", "_")


def locate(challenge: str | Path) -> Path:
    """The directory of a catalogue name or of a path."""
    name = folded_name(str(challenge))
    if name in challenge_names():
        return CATALOGUE / name
    try:
        path = Path(challenge).resolve()
        directory = path.parent if path.stem == "challenge" and path.is_file() else path
        if (directory / "challenge.py").is_file() or (directory / "challenge.yaml").is_file():
            return directory
        if directory.is_dir():
            raise BadInput(f"'{challenge}' is not a challenge: it holds no challenge.py")
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot open the challenge '{challenge}': {error}") from None
    hint = did_you_mean(Path(challenge).name, challenge_names())
    raise BadInput(f"unknown challenge '{challenge}'; {hint}")


def _in_leetgpu_format(directory: Path) -> bool:
    if (directory / "challenge.yaml").exists():
        return False
    return b"ChallengeBase" in _read(directory / "challenge.py")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BrokenChallenge(f"{path}: {error.strerror}") from None


def load_manifest(challenge: str | Path) -> Manifest:
    """Needs no torch, except in LeetGPU's format, whose signature is written in Python."""
    directory = locate(challenge)
    if _in_leetgpu_format(directory):
        return load_challenge(directory).manifest
    return read_manifest(directory)


def load_challenge(challenge: str | Path) -> "Challenge":
    directory = locate(challenge)
    if _in_leetgpu_format(directory):
        from judge.challenge.formats.leetgpu import load_leetgpu

        return load_leetgpu(directory)
    from judge.challenge.definition import load_definition

    return load_definition(read_manifest(directory))


def challenge_hash(directory: Path) -> str:
    """Covers all that decides a verdict, shared code included; the statement decides none."""
    # Hidden files are editors' and copiers' own, such as the dangling link .#challenge.py.
    files = sorted([*directory.glob("[!.]*.py"), *directory.glob("challenge.yaml")])
    shared = re.compile(rb"^[ \t]*(from|import)\s+reference\b", re.MULTILINE)
    if any(shared.search(_read(path)) for path in files):
        files += sorted((DATA_ROOT / "reference").rglob("[!.]*.py"))
    digest = hashlib.sha256()
    for path in files:
        digest.update(b"\0".join([path.name.encode(), *_read(path).splitlines(), b""]))
    return digest.hexdigest()
