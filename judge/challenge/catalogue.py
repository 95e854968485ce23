"""Finds a challenge by name or by path, and identifies its version."""

import hashlib
import os
import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from judge.challenge import DATA_ROOT
from judge.challenge.formats import format_of
from judge.challenge.manifest import PLACING, Manifest
from judge.challenge.sources import code_file, find_sources, read_source
from judge.records.errors import BadInput, BrokenChallenge, did_you_mean
from judge.records.version import BUDGET_VERSION

if TYPE_CHECKING:
    from judge.challenge.model import Challenge

CATALOGUE = DATA_ROOT / "challenges"
# A second colon may begin another key, as in {topic: Sums, time_limit: 1}.
_PLACING_LINE = re.compile(rf"({'|'.join(PLACING)}) *:[^:]*".encode(), re.IGNORECASE)


def challenge_names() -> list[str]:
    return sorted(path.parent.name for path in CATALOGUE.glob("*/challenge.yaml"))


def folded_name(name: str) -> str:
    """A challenge's name as people type it, in any letter case and with - or _, made one."""
    return name.strip().lower().replace("-", "_")


def locate(challenge: str | Path) -> Path:
    """The directory, or the one file, of a catalogue name or of a path."""
    if not isinstance(challenge, str | os.PathLike):
        raise BadInput(f"challenge must be a name or a path, not a {type(challenge).__name__}")
    name = folded_name(str(challenge))
    if name in challenge_names():
        return CATALOGUE / name
    try:
        path = Path(challenge).resolve()
        if is_problem_file(path):
            return _unless_a_submission(path)
        directory = path.parent if path.stem == "challenge" and path.is_file() else path
        if (directory / "challenge.py").is_file() or (directory / "challenge.yaml").is_file():
            return directory
        if directory.is_dir():
            raise BadInput(f"'{challenge}' is not a challenge: it holds no challenge.py")
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot open the challenge '{challenge}': {error}") from None
    hint = did_you_mean(Path(challenge).name, challenge_names())
    raise BadInput(f"unknown challenge '{challenge}'; {hint}")


def is_problem_file(path: Path) -> bool:
    """Whether it is to be read as a whole challenge, and not as part of a directory."""
    if path.suffix.lower() != ".py" or not path.is_file():
        return False
    return path.stem != "challenge" or (
        b"get_init_inputs" in read_source(path) and not path.with_suffix(".yaml").exists()
    )


def _unless_a_submission(path: Path) -> Path:
    """Given in a challenge's place by mistake, one would be run outside the sandbox."""
    source = read_source(path)
    names = (b"Model", b"get_inputs", b"get_init_inputs")
    if missing := [name for name in names if not re.search(rb"\b%b\b" % name, source)]:
        raise BrokenChallenge(
            f"{path} does not define {missing[0].decode()}. A challenge in one file defines Model, "
            "get_inputs and get_init_inputs. If this is a solution, put the challenge first"
        )
    return path


def name_of(location: Path) -> str:
    return location.stem if location.suffix.lower() == ".py" else location.name


def load_manifest(challenge: str | Path) -> Manifest:
    """Needs no torch, except in a format whose signature is written in Python."""
    read = format_of(location := locate(challenge)).read_manifest
    return read(location) if read else load_challenge(location).manifest


def load_challenge(challenge: str | Path, seed: int = 0) -> "Challenge":
    """`seed` sets the weights of a challenge that has some."""
    from judge.challenge.authors_code import run_module

    format = format_of(location := locate(challenge))
    module = run_module(path := code_file(location), format.import_roots(location))
    return import_module(f"judge.challenge.formats.{format.module}").load(path, module, seed)


def challenge_hash(location: Path) -> str:
    """Its version: covers all that decides a verdict, and so not the statement or the topic."""
    files = find_sources(code_file(location), format_of(location).import_roots(location))
    files |= {path.name: path for path in location.glob("challenge.yaml")}
    digest = hashlib.sha256(f"budget {BUDGET_VERSION}".encode())
    for name, path in sorted(files.items()):
        lines = read_source(path).splitlines()
        if name == "challenge.yaml":
            lines = [line for line in lines if not _PLACING_LINE.fullmatch(line)]
        digest.update(b"\0".join([os.fsencode(name), *lines, b""]))
    return digest.hexdigest()
