"""The files and folders that a batch finds, on the disk or in an archive."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from judge.challenge.folders import is_hidden
from judge.forms.python.package import LANGUAGE, is_script
from judge.forms.submission import HEADER_SUFFIXES, MAX_SOURCE_BYTES, read_source
from judge.forms.table import SUFFIXES
from judge.records.errors import BadInput

MAX_ENTRIES = 2_000_000
"""Of a folder and all that is under it or linked from it."""
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".rar", ".7z")
# Notepad adds .txt, and so do students whose course system refuses other types.
_SOURCE_SUFFIXES = tuple(suffix + added for suffix in SUFFIXES for added in ("", ".txt"))
_WORK_SUFFIXES = (*_SOURCE_SUFFIXES, *ARCHIVE_SUFFIXES)

Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Entry:
    parts: Parts
    """Its path in the batch. An archive counts as a folder: ada/hw1.zip/sum.cu."""
    read: Callable[[int], bytes] | None
    """Gives at most one byte more than it is asked for, or raises BadInput. None for a folder."""
    path: Path | None = None
    """Where it is on the disk."""
    fault: str = ""
    """Why it is not to be read."""

    @classmethod
    def at(cls, path: Path, parts: Parts, fault: str = "") -> "Entry":
        return cls(parts, partial(read_source, path), path, fault)

    @property
    def label(self) -> str:
        return "/".join(self.parts)

    @property
    def is_source(self) -> bool:
        """A Python file must be read, since most are only scripts."""
        if self.is_python:
            with suppress(BadInput):  # Its job will say why.
                return not is_script(self.content(MAX_SOURCE_BYTES))
        return self._ends(_SOURCE_SUFFIXES)

    @property
    def is_python(self) -> bool:
        return self._ends((LANGUAGE.suffix, f"{LANGUAGE.suffix}.txt"))

    @property
    def is_header(self) -> bool:
        return self._ends(HEADER_SUFFIXES)

    @property
    def is_archive(self) -> bool:
        return self._ends(ARCHIVE_SUFFIXES)

    def content(self, most: int) -> bytes:
        if self.fault or not self.read:
            raise BadInput(f"{self.parts[-1]} {self.fault or 'is a folder'}")
        return self.read(most)

    def _ends(self, suffixes: Parts) -> bool:
        return self.read is not None and self.parts[-1].lower().endswith(suffixes)


def stem(name: str) -> str:
    """Without the suffix of a source or an archive."""
    return next((name[: -len(s)] for s in _WORK_SUFFIXES if name.lower().endswith(s)), name)


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def list_folder(root: Path, confined: bool, outputs: Collection[Path] = ()) -> Iterator[Entry]:
    """Not `rglob`, which passes over linked and unreadable folders without a word.

    If `confined`, a link is followed only at the top, where the teacher has put it.
    """
    folders: list[tuple[Path, Parts, list[Path]]] = [(root, (), [root.resolve()])]
    seen = 0
    while folders:
        folder, above, real_parents = folders.pop()
        try:
            entries = {p: p.is_dir() for p in folder.iterdir() if not is_hidden(p.name)}
        except OSError as error:
            raise BadInput(f"cannot search {folder}: {error.strerror}") from None
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise BadInput(f"{root} holds more than the limit of {MAX_ENTRIES:,} entries")
        for path, is_folder in entries.items():
            parts = (*above, path.name)
            if path in outputs:
                continue
            if not is_folder:
                yield Entry.at(path, parts)
            elif confined and above and path.is_symlink():
                yield Entry(parts, None, path, "is a link to a folder, which is not followed")
            else:
                real = path.resolve()
                if not any(parent.is_relative_to(real) for parent in real_parents):
                    folders.append((path, parts, [*real_parents, real]))
                    yield Entry(parts, None, path)
