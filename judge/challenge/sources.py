"""The files that a challenge depends on, found by reading its code: to run it would need torch."""

import ast
import functools
import importlib.util
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from os.path import isdir, isfile
from pathlib import Path

from judge.records.errors import BrokenChallenge

_FINDS_FILES = re.compile(rb"__file__|sys\.path|importlib|__import__|runpy")


def read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BrokenChallenge(f"{path}: {error.strerror}") from None


def source_text(path: Path) -> str:
    """As Python reads it: in the encoding that it declares, without a BOM, lines ending in LF."""
    return importlib.util.decode_source(read_source(path))


def code_file(location: Path) -> Path:
    """Of a challenge's directory, or of a challenge that is one file."""
    return location if location.is_file() else location / "challenge.py"


def find_sources(start: Path, roots: Sequence[Path]) -> dict[str, Path]:
    """`start` and all that it imports or names, each by its path under the root that holds it."""
    named = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    roots = [*roots, *(root for root in named if not any(root.glob("*.dist-info")))]
    found, waiting = {start.name: start}, [(start.name, start)]
    for name, path in waiting:
        modules, texts = _mentions(read_source(path), name.rpartition("/")[0].replace("/", "."))
        files: dict[str, Path] = {}
        if texts is not None:  # It may load its siblings, or what it spells, here or further up.
            texts = (*texts, *(sibling.name for sibling in path.parent.glob("[!.]*.py")), ".")
            spelled = [(text, place / text) for place in path.parents[:3] for text in texts]
            roots += [folder for _, folder in spelled if isdir(folder)]  # noqa: PTH112
            files = {text: file for text, file in reversed(spelled) if isfile(file)}  # noqa: PTH113
        for module in (*modules, *(texts or ())):
            files |= _module_files(module.split("."), roots)
        waiting += [(key, files[key]) for key in files if key not in found and key.endswith(".py")]
        found = files | found
    return found


def _module_files(parts: list[str], roots: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    if parts[0] == "judge" or not all(map(str.isidentifier, parts)):
        return
    stems = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    names = [stem + ending for stem in stems for ending in (".py", "/__init__.py")]
    for root in roots:
        if present := [name for name in names if isfile(root / name)]:  # noqa: PTH113
            yield from ((name, root / name) for name in present)
            return


@functools.lru_cache(256)
def _mentions(source: bytes, package: str) -> tuple[list[str], Sequence[str] | None]:
    """The modules that it imports and, if it finds files for itself, the strings that it holds."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return [], None  # Loading it says why.
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        base = package.rsplit(".", node.level - 1)[0] if node.level else ""
        modules += [
            ".".join(filter(None, [base, node.module, a.name.strip("*")])) for a in node.names
        ]
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    return modules, texts if _FINDS_FILES.search(source) else None
