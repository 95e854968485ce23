"""Zip and tar archives, read in memory. Nothing is unpacked onto the disk."""

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from judge.batch.entries import Entry, Parts
from judge.challenge.folders import is_hidden
from judge.forms.submission import MAX_SOURCE_BYTES
from judge.records.errors import BadInput
from judge.records.text import byte_size

MAX_DEPTH = 3
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_MEMBERS = 50_000
MAX_SOURCES = 100
"""These four hold for all the archives of one student together."""

_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, ValueError, OverflowError, NotImplementedError, RecursionError),
)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LINK = "is a link, which is not followed"


@contextmanager
def open_export(path: Path) -> Iterator[list[Entry]]:
    if path.suffix.lower() != ".zip":
        raise BadInput(f"{path} is not a zip; unpack it, and give the folder")
    with _reading(str(path)):
        archive = zipfile.ZipFile(path)
    with archive:
        entries = _distinct(_zip_members(archive, ()))
        if entries and all(entry.fault or not entry.read for entry in entries):
            for entry in (entry for entry in entries if entry.fault):
                raise BadInput(f"no file in {path} can be read: {entry.label} {entry.fault}")
        yield entries


@dataclass
class Unpacker:
    """Opens one student's archives, and keeps count of what they hold."""

    bytes_left: int = MAX_UNPACKED_BYTES
    members_left: int = MAX_MEMBERS
    sources_left: int = MAX_SOURCES

    def unpack(self, entry: Entry, depth: int = 1) -> list[Entry]:
        """An archive's files. Any other entry stays, as does a bad archive, with its fault."""
        if not entry.is_archive or entry.fault:
            return [entry]
        try:
            if depth > MAX_DEPTH:
                raise _Refused(f"is an archive within {MAX_DEPTH} others, which is the limit")
            members = _distinct(self._members(entry))
            for member in (m for m in members if m.is_python and not m.fault):
                self._counted(member.content(MAX_SOURCE_BYTES))  # `is_source` will read it.
            if (sources := sum(member.is_source for member in members)) > self.sources_left:
                raise _Refused(f"passes the limit of {MAX_SOURCES} files to grade")
        except _Refused as refusal:
            return [replace(entry, fault=str(refusal))]
        except (BadInput, *_DAMAGE) as error:
            return [replace(entry, fault=f"cannot be opened, and may be damaged ({error})")]
        self.sources_left -= sources
        files = (member for member in members if member.read)
        return [inner for file in files for inner in self.unpack(file, depth + 1)] or [entry]

    def _members(self, entry: Entry) -> Iterator[Entry | None]:
        """Goes by the content, since students rename a .rar to .zip where only that is taken."""
        data = self._counted(entry.content(self.bytes_left))
        if data.startswith((b"Rar!", b"7z\xbc\xaf")):
            raise _Refused("is a RAR or 7z archive, which cannot be opened; it must be a zip")
        for magic, decompressed in _DECOMPRESSORS.items():
            if data.startswith(magic):
                data = self._counted(decompressed(io.BytesIO(data)).read(self.bytes_left + 1))
        if data[257:262] == b"ustar":
            archive = tarfile.TarFile(fileobj=io.BytesIO(data), encoding="utf-8")
            for info in archive:
                self._count_members(1)
                yield _tar_member(archive, info, entry.parts)
        else:
            # Before the list is read, which takes ten times its size in memory.
            self._count_members(data.count(b"PK\x01\x02"))
            yield from _zip_members(zipfile.ZipFile(io.BytesIO(data)), entry.parts)

    def _counted(self, data: bytes) -> bytes:
        too_large = len(data) > self.bytes_left
        # Even a refused archive counts, or a thousand of them would each take the time allowed.
        self.bytes_left = max(self.bytes_left - len(data), min(self.bytes_left, MAX_SOURCE_BYTES))
        if too_large:
            raise _Refused(f"passes the limit of {byte_size(MAX_UNPACKED_BYTES)}, once unpacked")
        return data

    def _count_members(self, count: int) -> None:
        self.members_left -= count
        if self.members_left < 0:
            raise _Refused(f"passes the limit of {MAX_MEMBERS:,} entries")


class _Refused(Exception):
    """The message follows the archive's name."""


def _zip_members(archive: zipfile.ZipFile, above: Parts) -> Iterator[Entry | None]:
    def read(info: zipfile.ZipInfo, most: int) -> bytes:
        with _reading(info.filename), archive.open(info) as member:
            return member.read(most + 1)

    for info in archive.infolist():
        name, fault = info.filename, ""
        if not info.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):  # macOS and Linux write UTF-8 without saying so.
                name = name.encode("cp437").decode()
        if stat.S_ISLNK(info.external_attr >> 16):
            fault = _LINK
        elif info.flag_bits & _ENCRYPTED:
            fault = "is protected by a password; it must be zipped without one"
        # zipfile puts no bound on what one read of bzip2 or LZMA unpacks to.
        elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            fault = "is compressed by an unusual method; it must be zipped with Deflate"
        yield _member(
            above, name, None if name.endswith(("/", "\\")) else partial(read, info), fault
        )


def _tar_member(archive: tarfile.TarFile, info: tarfile.TarInfo, above: Parts) -> Entry | None:
    def read(most: int) -> bytes:
        with _reading(info.name):
            member = archive.extractfile(info)
            return member.read(most + 1) if member else b""

    fault = _LINK if info.issym() or info.islnk() else ""
    return _member(above, info.name, None if info.isdir() else read, fault)


def _member(
    above: Parts, name: str, read: Callable[[int], bytes] | None, fault: str
) -> Entry | None:
    name = unicodedata.normalize("NFC", name).replace("\\", "/")
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    shown = tuple(takewhile(lambda part: part == ".." or not is_hidden(part), parts))
    if shown != parts:  # Its folder stays, or a student who sent nothing else would vanish.
        parts, read = shown, None
    if not parts:
        return None
    if ".." in parts or re.match(r"/|[A-Za-z]:/", name):
        # As one part, so that it can pass for no one else's file.
        fault = "has a path that leads out of its folder"
        return Entry((*above, name), read, fault=fault) if read else None
    return Entry((*above, *parts), read, fault=fault if read else "")


def _distinct(members: Iterable[Entry | None]) -> list[Entry]:
    """Of two with one name the later stands, as when an archive is unpacked."""
    return list({member.parts: member for member in members if member}.values())


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise BadInput(f"cannot unpack {name}, which may be damaged: {error}") from None
